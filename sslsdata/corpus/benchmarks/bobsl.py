"""BOBSL (Albanie et al., 2021): BBC programmes with an interpreter of British Sign Language.

Each episode is one piece, and each subtitle one sentence, as in the work on subtitle alignment. The subtitles that
follow the sound give cues. Those of the few episodes that were aligned to the signing give labels. Sounds and
lyrics stay, since the published scorer counts them.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from sslsdata.corpus.benchmarks.layout import Layout, find_files, measure_recordings, no_tables
from sslsdata.corpus.captions.cues import Cue
from sslsdata.corpus.captions.read import read_verbatim
from sslsdata.corpus.captions.text import read_text
from sslsdata.corpus.contents import Corpus, Measure
from sslsdata.corpus.folder.read import place_sentences
from sslsdata.corpus.footage.splits import split_of
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.records import Clip, Piece, Rejection, Sentence, Span, to_frames, to_seconds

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
    files = find_files(options.root, _LAYOUT, r".*\.vtt")
    cue_files, label_files = _by_episode(files, _CUES), _by_episode(files, _LABELS)
    if not (names := sorted(cue_files | label_files)):
        raise no_tables(options.root, _LAYOUT)
    official = _official_splits(options.root)
    if options.splits == "official" and not official:
        raise UsageError(f"--splits official needs BOBSL's subset2episode.json, which is not below {options.root}")
    recordings = measure_recordings(options.root, _LAYOUT, names, measure) if measure else {}
    pieces, rejected = [], []
    for name in names:
        try:
            cues = read_verbatim(cue_files[name], labelled=False) if name in cue_files else []
            labels = read_verbatim(label_files[name], labelled=True) if name in label_files else []
        except BadFileError as error:
            rejected.append(Rejection(name, None, str(error), code=error.code))
            continue
        last = max(cue.seconds[1] if cue.seconds else 0 for cue in cues + labels)
        clip = recordings.get(name) or Clip(name, Span(0, to_frames(last) + 1))
        split = official.get(name) if options.splits == "official" else split_of(name)
        if isinstance(clip, Clip) and not clip.video and to_seconds(clip.span.length) < last / 2:
            reason = (
                "the features cover under half of the subtitles. BOBSL's need --feature-stride 4 --feature-window 16"
            )
            clip = BadFileError(reason, Cause.BAD_FEATURES)
        if not isinstance(clip, Clip) or not split:
            why = (
                BadFileError("the episode is in no official split", Cause.NO_SPLIT) if isinstance(clip, Clip) else clip
            )
            rejected += [Rejection(name, cue.text, str(why), bool(split), why.code) for cue in labels or cues]
            continue
        sentences, left_out = _sentences(name, cues, labels, clip.span.length)
        rejected += left_out
        if sentences:
            marked = tuple(replace(sentence, official_split=official.get(name)) for sentence in sentences)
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
    for path in find_files(root, _LAYOUT, re.escape("subset2episode.json"))[:1]:
        try:
            listed = json.loads(read_text(path))
            return {str(name): split for subset, split in _SPLITS.items() for name in listed.get(subset, ())}
        except (ValueError, AttributeError, TypeError) as error:
            raise UsageError(f"{path} is not a list of episodes for each split: {error}") from None
    return {}


def _sentences(
    name: str, cues: Sequence[Cue], labels: Sequence[Cue], frames: int
) -> tuple[Sequence[Sentence], list[Rejection]]:
    """A labelled episode has the sentences that have labels, in the order of their signing."""
    cued, rejected = place_sentences(name, cues, frames, labelled=False)
    if not labels:
        return cued, rejected
    labelled, rejected = place_sentences(name, labels, frames, labelled=True)
    cue_of = _cues_by_index(cued, labels)
    sentences = [replace(sentence, cue=cue_of.get(sentence.index)) for sentence in labelled]
    return sentences, rejected


def _cues_by_index(cued: Sequence[Sentence], labels: Sequence[Cue]) -> Mapping[int, Span | None]:
    """Both files have the same texts, but for those that were edited or moved past a neighbour."""
    matcher = SequenceMatcher(None, [cue.text for cue in labels], [each.text for each in cued], autojunk=False)
    return {a + step: cued[b + step].cue for a, b, size in matcher.get_matching_blocks() for step in range(size)}
