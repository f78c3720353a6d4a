"""BOBSL (Albanie et al., 2021): BBC programmes with an interpreter of British Sign Language.

Each episode is one piece, and each subtitle one sentence, as in the work on subtitle alignment. The subtitles that
follow the sound give cues. Those of the few episodes that were aligned to the signing give labels. Sounds and
lyrics stay, since the published scorer counts them.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from sslsdata.corpus.benchmarks.layout import Layout
from sslsdata.corpus.captions.cues import Cue
from sslsdata.corpus.captions.read import read_verbatim
from sslsdata.corpus.captions.text import read_text
from sslsdata.corpus.contents import Corpus, Measure
from sslsdata.corpus.folder.read import place_sentences, reject_all
from sslsdata.corpus.footage.splits import split_of
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.records import Clip, Piece, Rejection, Sentence, Span, to_frames

# The folders of subtitles, the best first. Later releases write them with underscores.
_LABELS = ("manually-aligned", "manual-annotations/signing-aligned-subtitles")
_CUES = ("audio-aligned-heuristic-correction", "audio-aligned")
_LAYOUT = Layout(
    title="BOBSL",
    expected_tables="ID.vtt or ID/signhd.vtt in folders named audio-aligned or manually-aligned",
    expected_videos="ID.mp4",
    top_folders="subtitles|features|videos|metadata",
    inner_folders="(audio|manually)-aligned.*",
)
_SPLITS = {"train": "train", "val": "dev", "test": "test", "public_test": "test"}


def read(options: BuildOptions, measure: Measure | None) -> Corpus:
    """With no `measure`, every episode is taken to be there, and to end with its last subtitle."""
    files = _LAYOUT.files(options.root, r".*\.vtt")
    cue_files, label_files = _by_episode(files, _CUES), _by_episode(files, _LABELS)
    if not (names := sorted(cue_files | label_files)):
        raise _LAYOUT.not_found(options.root)
    official = _official_splits(options.root)
    if options.splits == "official" and not official:
        raise UsageError(f"--splits official needs BOBSL's subset2episode.json, which is not below {options.root}")
    recordings = _LAYOUT.recordings(options.root, names, measure) if measure else {}
    pieces, rejected = [], []
    for name in names:
        cues, labels = [], []
        try:
            cues = read_verbatim(cue_files[name], labelled=False) if name in cue_files else []
            labels = read_verbatim(label_files[name], labelled=True) if name in label_files else []
            last = to_frames(max(cue.seconds[1] if cue.seconds else 0 for cue in cues + labels))
            if not isinstance(clip := recordings.get(name) or Clip(name, Span(0, last + 1)), Clip):
                raise clip
            if not clip.video and clip.span.length < last / 2:
                remedy = "BOBSL's need --feature-stride 4 --feature-window 16"
                raise BadFileError(f"the features cover under half of the subtitles. {remedy}", Cause.BAD_FEATURES)
            if not (split := official.get(name) if options.splits == "official" else split_of(name)):
                raise BadFileError("the episode is in no official split", Cause.NO_SPLIT)
        except BadFileError as error:
            failed = options.splits != "official" or name in official
            rejected += [replace(row, failed=failed) for row in reject_all(name, labels or cues, error)]
            continue
        sentences, left_out = _sentences(name, cues, labels, clip.span.length)
        rejected += left_out
        if marked := tuple(replace(sentence, official_split=official.get(name)) for sentence in sentences):
            pieces.append(Piece(name, name, split, (clip,), marked))
    return Corpus(tuple(pieces), tuple(rejected))


def _by_episode(files: Sequence[Path], folders: Sequence[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in folders:
        for path in files:
            named = path.parent if path.stem == "signhd" else path.with_suffix("")
            if named.parent.as_posix().replace("_", "-").endswith(f"/{folder}"):
                found.setdefault(named.name, path)
    return found


def _official_splits(root: Path) -> dict[str, str]:
    for path in _LAYOUT.files(root, r"subset2episode\.json"):
        try:
            listed = json.loads(read_text(path))
            return {str(name): split for subset, split in _SPLITS.items() for name in listed.get(subset, ())}
        except (ValueError, AttributeError, TypeError) as error:
            raise UsageError(f"{path} is not a list of episodes for each split: {error}") from None
    return {}


def _sentences(name: str, cues: list[Cue], labels: list[Cue], frames: int) -> tuple[list[Sentence], list[Rejection]]:
    """A labelled episode has the sentences that have labels, in the order of their signing."""
    cued, rejected = place_sentences(name, cues, frames, labelled=False)
    if not labels:
        return cued, rejected
    labelled, rejected = place_sentences(name, labels, frames, labelled=True)
    # Both files have the same texts, but for those that were edited or moved past a neighbour.
    matcher = SequenceMatcher(None, [cue.text for cue in labels], [each.text for each in cued], autojunk=False)
    cue_of = {a + step: cued[b + step].cue for a, b, size in matcher.get_matching_blocks() for step in range(size)}
    return [replace(sentence, cue=cue_of.get(sentence.index)) for sentence in labelled], rejected
