"""Another model's words as evidence: a table of spottings or of translations, or those of a sign classifier."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from sslsdata.alignment.content import Words
from sslsdata.alignment.evidence import Evidence, content_evidence, no_evidence
from sslsdata.corpus.captions.tables import NoHeaderError, Row, note_unmatched, read_table
from sslsdata.corpus.captions.text import note, taking_notes
from sslsdata.corpus.footage.lists import VIDEO_HEADINGS, Videos, corpus_options
from sslsdata.corpus.footage.recordings import waiting_times
from sslsdata.errors import BadFileError, UsageError, blaming
from sslsdata.messages import Outcome, counted
from sslsdata.records import FRAMES_PER_SECOND, Piece, grouped, on_piece_clock, to_frames, to_seconds
from sslsdata.runner.workers import Device, Workers
from sslsdata.scorers.scorer import EvidenceOptions, Scorer
from sslsdata.scorers.vocabulary import Vocabulary, language_of, tokens_of
from sslsdata.store.keys import frames_of, key_of
from sslsdata.store.parquet import read_rows, write_rows
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace

FILE = "spottings.parquet"
# Raise this when spottings are weighed differently.
_VERSION = 2
_STRIDE = 4
# A spotting lies within about half a second of its sign.
_BLUR = np.array([1, 2, 3, 4, 3, 2, 1]) / 16
# Spotters err most near the right place, so no word counts as rarer than one sentence in this many.
_RAREST_SENTENCES = 16
_SAME_SIGN_FRAMES = FRAMES_PER_SECOND

_VIDEO = {"video": VIDEO_HEADINGS}
_WORDS = _VIDEO | {"time": ["time", "seconds"], "word": ["word", "gloss", "sign"]}
_WINDOWS = _VIDEO | {
    "start": ["start", "start_time"],
    "end": ["end", "end_time"],
    "word": ["text", "translation", "sentence", "gloss"],
}
_OPTIONAL = {"probability": ["probability", "prob", "confidence", "score"]}
_SCHEMA = pa.schema(
    {"video": pa.string(), "time": pa.float64(), "word": pa.string(), "probability": pa.float64(), "key": pa.string()}
)


class Spotting(NamedTuple):
    frame: int
    word: str
    probability: float


def spotted_words(spottings: Sequence[Spotting], texts: Sequence[str], frames: int, language: str | None) -> Words:
    """Return the spottings as content. A word counts for more the more seldom it is spotted or written."""
    vocabulary = Vocabulary((each.word for each in spottings), language)
    found, steps = [vocabulary.find(text) for text in texts], -(-frames // _STRIDE)
    rows = np.array(
        [(number, each.frame, each.probability) for number, each in zip(vocabulary.numbers, spottings, strict=True)]
    )
    rows = rows.reshape(-1, 3)[np.lexsort(rows.reshape(-1, 3).T[1::-1])]
    words, times, chances = rows[:, 0].astype(int), rows[:, 1], rows[:, 2]
    # One sign that is spotted in several windows counts once.
    sign = np.cumsum((np.diff(words, prepend=-1) > 0) | (np.diff(times, prepend=0) > _SAME_SIGN_FRAMES)) - 1
    shares = 1 / np.bincount(sign)[sign]
    spotted = np.bincount(words, shares)
    counts = np.maximum(spotted, np.bincount([word for each in found for word in each], minlength=len(spotted)))
    # A spotter's probabilities rank its rows, but say little about how many are right.
    ratios = (
        shares
        * chances
        / (chances.mean() if chances.any() else 1)
        * steps
        / (counts[words] + len(texts) / _RAREST_SENTENCES)
    )
    near = (times[:, None] // _STRIDE + np.arange(len(_BLUR)) - len(_BLUR) // 2).clip(0, steps - 1).astype(int)
    return Words.of(_STRIDE, steps, (words[:, None] * steps + near).ravel(), np.outer(ratios, _BLUR).ravel(), found)


def read_spottings(workspace: Workspace, path: Path, pieces: Sequence[Piece]) -> dict[str, list[Spotting]]:
    """Return them by `piece_id`, on its clock. The table's times count from the first frame of a video or a clip."""
    listed, by_clip = defaultdict[str, list[Spotting]](list), defaultdict[str, list[Spotting]](list)
    clips, videos = {clip.name for piece in pieces for clip in piece.clips}, Videos.of(workspace, pieces)
    if not path.exists():
        raise UsageError(f"--spottings {path} does not exist. Give its new place, or `--spottings none`.")
    with blaming(f"--spottings {path}"):
        for row in _rows(path, corpus_options(workspace).decoding["language"]):
            listed[row["video"]] += _spottings_in(row)
        named = {written: [written] if written in clips else videos.named(written) for written in listed}
    if not any(named.values()):
        example = f", such as {next(iter(named))!r}, is one of the corpus" if named else " is named in it"
        raise UsageError(f"--spottings {path}: no video{example}.")
    note_unmatched([written for written, names in named.items() if not names], path)
    for written, names in named.items():
        for name in names:
            by_clip[name] += listed[written]
    for name in sorted(waiting_times(workspace, pieces, by_clip, bind=True)):
        note("These videos now show other frames, so their spottings wait (give --same-times if they hold)", name)
        del by_clip[name]
    found, ends = defaultdict[str, list[Spotting]](list), defaultdict[str, int](int)
    for piece in pieces:
        for clip, at in on_piece_clock(piece.clips):
            inside = (each for each in by_clip[clip.name] if clip.span.start <= each.frame < clip.span.end)
            found[piece.piece_id] += [each._replace(frame=each.frame - clip.span.start + at.start) for each in inside]
            ends[clip.name] = max(ends[clip.name], clip.span.end)
    if outside := sum(each.frame >= end + FRAMES_PER_SECOND for name, end in ends.items() for each in by_clip[name]):
        note(
            f"{counted(outside, 'spotting')} lie past the end of their video. Check that the times are seconds",
            path.name,
        )
    return found


def _rows(path: Path, language: str | None) -> list[Row]:
    try:
        return read_table(path, required=_WORDS, optional=_OPTIONAL, language=language)
    except NoHeaderError as error:
        try:
            return read_table(path, required=_WINDOWS, optional=_OPTIONAL, language=language)
        except NoHeaderError:
            raise BadFileError(f"{error}. A table of video, start, end and text would do too") from None


def _spottings_in(row: Row) -> list[Spotting]:
    """The words of a translation share out its window."""
    if "time" in row.cells:
        if not row["word"]:
            raise BadFileError(f"line {row.line} has no word")
        return [Spotting(to_frames(row.seconds("time")), row["word"], _probability(row))]
    start, end, words = row.seconds("start"), row.seconds("end"), tokens_of(row["word"], None)
    if end < start:
        raise BadFileError(f"line {row.line} ends before it starts")
    times = start + (end - start) * (np.arange(len(words)) + 0.5) / max(len(words), 1)
    return [Spotting(to_frames(time), word, _probability(row)) for time, (word, _) in zip(times, words, strict=True)]


def _probability(row: Row) -> float:
    text = row["probability"] or "1"
    try:
        value = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        value = -1
    if not 0 <= (value := value / (100 if text.endswith("%") else 1)) <= 1:
        raise BadFileError(f"line {row.line}: the probability {text!r} is not a number from 0 to 1")
    return value


def write_spottings(workspace: Workspace, pieces: Sequence[Piece], found: Mapping[str, Sequence[Spotting]]) -> None:
    rows = (
        dict(zip(_SCHEMA.names, (piece.video, to_seconds(frame + piece.offset), word, chance, key), strict=True))
        for key, piece in {_key(piece): piece for piece in pieces}.items()
        for frame, word, chance in found.get(piece.piece_id, ())
    )
    write_rows(workspace.root / FILE, rows, _SCHEMA)


def stored_spottings(workspace: Workspace, pieces: Sequence[Piece]) -> dict[str, list[Spotting]]:
    """Return those of a sign classifier, by `piece_id`. A piece whose frames have changed since has none."""
    stored = read_rows(workspace.root / FILE)
    rows = grouped((row["key"], (to_frames(row["time"]), row["word"], row["probability"])) for row in stored)
    return {
        piece.piece_id: [Spotting(frame - piece.offset, *rest) for frame, *rest in rows[_key(piece)]]
        for piece in pieces
    }


def _key(piece: Piece) -> str:
    return key_of("pictures", frames_of(piece.clips))[:16]


@dataclass(frozen=True, kw_only=True)
class SpottingScorer(Scorer):
    """`spottings` are by `piece_id`. The `digest` names only the table, so that more rows move no other clips."""

    spottings: Mapping[str, Sequence[Spotting]]
    language: str | None
    is_stored: ClassVar[bool] = False

    def key(self, piece: Piece, features: Entry | None) -> str:
        return key_of("spottings", _VERSION, self._language(piece), sorted(self.spottings[piece.piece_id]))

    def score(self, piece: Piece, features: Entry | None, device: Device) -> Evidence:
        if not self.covers(piece):
            return no_evidence(piece.frames)
        words = spotted_words(self.spottings[piece.piece_id], piece.texts, piece.frames, self._language(piece))
        return content_evidence(piece.frames, words)

    def covers(self, piece: Piece) -> bool:
        return bool(self.spottings[piece.piece_id])

    def _language(self, piece: Piece) -> str | None:
        return language_of((), piece.origin.language or self.language)


def spotting_scorer(
    workspace: Workspace, options: EvidenceOptions, pieces: Sequence[Piece], workers: Workers
) -> list[Scorer]:
    if not options.spottings and not (workspace.root / FILE).is_file():
        return []
    with taking_notes() as notes:
        table = options.spottings
        found = read_spottings(workspace, table, pieces) if table else stored_spottings(workspace, pieces)
    scorer = SpottingScorer(
        name="spottings",
        digest=key_of("spottings", _VERSION, table and table.name),
        notes=Outcome(notes.lines()),
        doubt="Either they are not of these videos and this language, or the captions are not those of the videos.",
        spottings=found,
        language=language_of([text for piece in pieces[:100] for text in piece.texts], None),
    )
    return [scorer]
