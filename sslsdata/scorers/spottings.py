"""Word spottings as evidence: each draws the sentences that hold its word."""

import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sslsdata.alignment.evidence import Evidence, Source, no_evidence
from sslsdata.alignment.labels import LabelScheme
from sslsdata.alignment.prior import text_lengths
from sslsdata.corpus.captions.tables import Row, read_table
from sslsdata.corpus.folder.files import VideoNames
from sslsdata.errors import BadFileError, UsageError
from sslsdata.messages import counted
from sslsdata.records import FRAMES_PER_SECOND, Piece, to_frames, to_seconds
from sslsdata.runner.workers import Device
from sslsdata.scorers.motion import FRAME_STEP, builtin_prior
from sslsdata.scorers.scorer import EvidenceOptions
from sslsdata.store.keys import key_of, pictures_of
from sslsdata.store.parquet import read_rows, write_rows
from sslsdata.store.pieces import read_pieces
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace

# The usual endings of English and German. Taking too much off only makes a word commoner, and so weaker.
_ENDING = re.compile(r"(?<=\w{3})(ing|ied|ies|ed|es|en|em|er|ly|e|s|y)$")
_DOUBLED = re.compile(r"(?<=\w{2})(\w)\1$")
_RIGHT_SHARE, _MOST_RIGHT_SHARE = 0.5, 0.8
# Spotters err most near the right place, so no word counts as rarer than one sentence in about sixteen.
_LEAST_FREQUENCY = 0.06
# Signs roughly follow the words. In PHOENIX-2014T train, the place of a gloss grows by this much with that of its word.
_ORDER_SLOPE = 0.86
_SAME_SIGN_FRAMES = FRAMES_PER_SECOND


class Spotting(NamedTuple):
    """`frame` is on the clock of a piece."""

    frame: int
    word: str
    probability: float


def stems_of(text: str) -> list[str]:
    """Scripts without spaces give each character. The number that tells a gloss's variants apart is dropped."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    spaced = "".join(f" {each} " if unicodedata.east_asian_width(each) == "W" else each for each in folded)
    # Vowel signs are part of their words, though they are no letters.
    words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in spaced).split()
    return [_stem(word.rstrip("0123456789") or word) for word in words]


def tie_to_sentences(spottings: Iterable[Spotting], texts: Sequence[str]) -> np.ndarray:
    """Rows of a sentence, a frame, and the log odds that the sentence gains by covering it, in order of sentence.

    Half of a spotting's gain is for its own frame, and half for where it puts the middle of the sentence.
    """
    places: dict[str, dict[int, float]] = defaultdict(dict)
    for sentence, text in enumerate(texts):
        stems, positions = stems_of(text), defaultdict(list)
        for position, stem in enumerate(stems):
            positions[stem].append((position + 0.5) / len(stems))
        for stem, shares in positions.items():
            places[stem][sentence] = sum(shares) / len(shares)
    distinct, rows = _distinct(spottings), []
    usual = np.mean([each.probability for each in distinct]) if distinct else 1
    durations = builtin_prior().durations.expected_frames(text_lengths(texts))
    for frame, word, probability in distinct:
        # A spotter's probabilities rank its rows, but say little about how many are right.
        right, stems = min(_RIGHT_SHARE * probability / usual, _MOST_RIGHT_SHARE), stems_of(word)
        sentences = set.intersection(*(set(places[stem]) for stem in stems))
        gain = np.log1p(right / (1 - right) / (len(sentences) / len(texts) + _LEAST_FREQUENCY))
        for sentence in sentences:
            middle = frame + _ORDER_SLOPE * (0.5 - places[stems[0]][sentence]) * durations[sentence]
            rows += [(sentence, frame, gain / 2), (sentence, middle, gain / 2)]
    return np.array(sorted(rows), dtype=float).reshape(-1, 3)


def _stem(word: str) -> str:
    for _ in range(2):
        word = _ENDING.sub("", word)
    return _DOUBLED.sub(r"\1", word)


def _distinct(spottings: Iterable[Spotting]) -> list[Spotting]:
    """One sign that is spotted in several windows counts once, where it is likeliest."""
    by_word: dict[frozenset[str], list[list[Spotting]]] = defaultdict(list)
    for spotting in sorted(spottings):
        if spotting.probability and (stems := frozenset(stems_of(spotting.word))):
            if not by_word[stems] or spotting.frame - by_word[stems][-1][-1].frame > _SAME_SIGN_FRAMES:
                by_word[stems].append([])
            by_word[stems][-1].append(spotting)
    return [max(run, key=lambda each: each.probability) for runs in by_word.values() for run in runs]


_REQUIRED = {"video": ["video", "video_name", "file"], "time": ["time", "seconds"], "word": ["word", "gloss", "sign"]}
_OPTIONAL = {"probability": ["probability", "prob", "confidence", "score"]}


def read_spottings(path: Path, pieces: Sequence[Piece]) -> dict[str, list[Spotting]]:
    """By `piece_id`. The table names recordings, and its times count from their first picture."""
    listed = defaultdict(list)
    try:
        for row in read_table(path, required=_REQUIRED, optional=_OPTIONAL):
            if not row["word"]:
                raise BadFileError(f"line {row.line} has no word")
            listed[row["video"]].append(Spotting(to_frames(row.seconds("time")), row["word"], _probability(row)))
    except BadFileError as error:
        raise UsageError(f"--spottings {path}: {error}") from None
    names = VideoNames((clip.name for piece in pieces for clip in piece.clips), path.parent)
    by_clip: dict[str, list[Spotting]] = defaultdict(list)
    unknown = []
    for written, spottings in listed.items():
        if (found := names.match(written, any_folder=True)) and len(found.videos) == 1:
            by_clip[found.videos[0]] += spottings
        else:
            unknown.append(written)
    if not by_clip:
        example = f", such as {unknown[0]!r}, is one of the corpus" if unknown else " is named in it"
        raise UsageError(f"--spottings {path}: no video{example}.")
    if unknown:
        print(
            f"{path.name}: no one video was found for {counted(len(unknown), 'name')}, such as {unknown[0]!r}.",
            file=sys.stderr,
        )
    return {piece.piece_id: _on_its_clock(piece, by_clip) for piece in pieces}


def _probability(row: Row) -> float:
    text = row["probability"] or "1"
    try:
        value = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        value = -1
    if not 0 <= (value := value / (100 if text.endswith("%") else 1)) <= 1:
        raise BadFileError(f"line {row.line}: the probability {text!r} is not a number from 0 to 1")
    return value


def _on_its_clock(piece: Piece, by_clip: dict[str, list[Spotting]]) -> list[Spotting]:
    found, position = [], 0
    for clip in piece.clips:
        inside = (each for each in by_clip[clip.name] if clip.span.start <= each.frame < clip.span.end)
        found += [each._replace(frame=each.frame - clip.span.start + position) for each in inside]
        position += clip.span.length
    return found


FILE = "spottings.parquet"
_SCHEMA = pa.schema(
    {"video": pa.string(), "time": pa.float64(), "word": pa.string(), "probability": pa.float64(), "key": pa.string()}
)


def write_spottings(workspace: Workspace, pieces: Sequence[Piece], found: Mapping[str, Sequence[Spotting]]) -> None:
    rows = (
        dict(zip(_SCHEMA.names, (piece.video, to_seconds(frame + piece.offset), word, chance, key), strict=True))
        for key, piece in {_key(piece): piece for piece in pieces}.items()
        for frame, word, chance in found.get(piece.piece_id, ())
    )
    write_rows(workspace.root / FILE, rows, _SCHEMA)


def has_spottings(workspace: Workspace) -> bool:
    return (workspace.root / FILE).is_file()


def stored_spottings(workspace: Workspace, pieces: Sequence[Piece]) -> dict[str, list[Spotting]]:
    """By `piece_id`. A piece whose pictures have changed since has none."""
    rows = defaultdict(list)
    for row in read_rows(workspace.root / FILE):
        rows[row["key"]].append((to_frames(row["time"]), row["word"], row["probability"]))
    return {
        piece.piece_id: [Spotting(frame - piece.offset, *rest) for frame, *rest in rows[_key(piece)]]
        for piece in pieces
    }


def _key(piece: Piece) -> str:
    return key_of("pictures", pictures_of(piece))[:16]


# Raise this when spottings are weighed differently.
_VERSION = 1


@dataclass(frozen=True)
class SpottingScorer:
    """`spottings` are by `piece_id`. The `digest` names the spotter, so that more rows from it move no other clips."""

    spottings: Mapping[str, Sequence[Spotting]]
    digest: str
    name: str = "word spotter"
    features: None = None
    text_model: None = None
    uses_gpu: bool = False

    @property
    def label_scheme(self) -> LabelScheme:
        return LabelScheme()

    def key(self, piece: Piece, features: Entry | None) -> str:
        return key_of("spottings", _VERSION, piece.frames, piece.texts, sorted(self.spottings[piece.piece_id]))

    def score(self, piece: Piece, features: Entry | None, device: Device) -> Evidence:
        ties = tie_to_sentences(self.spottings[piece.piece_id], piece.texts) if piece.sentences else None
        return replace(no_evidence(piece.frames, FRAME_STEP), spottings=ties)

    def as_source(self, evidence: Evidence) -> Source:
        return Source(self.name, evidence, must_suit=True)


def spotting_scorer(workspace: Workspace, options: EvidenceOptions) -> SpottingScorer | None:
    if options.spottings:
        found = read_spottings(options.spottings, read_pieces(workspace))
        return SpottingScorer(found, key_of("table", _VERSION, options.spottings.name))
    if has_spottings(workspace):
        return SpottingScorer(stored_spottings(workspace, read_pieces(workspace)), key_of("stored", _VERSION))
    return None
