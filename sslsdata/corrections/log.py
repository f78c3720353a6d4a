"""corrections.parquet: what people decided about pairs. It is the only data that cannot be computed again.

It is a log that only grows. A row names its sentence by text and neighbours, and gives seconds of the video, so it
depends on no id, chunking or clock of ours. Which rows are in force is worked out afresh for each corpus.
Later releases may add columns, but must read these.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import msgspec
import pyarrow as pa

from sslsdata.corrections.decision import Correction
from sslsdata.corrections.opinions import agreed, describe_opinions, standing
from sslsdata.corrections.transcripts import Transcript, transcripts_of
from sslsdata.records import Piece, Span, normal_text, to_frames, to_seconds
from sslsdata.store.keys import safe_name
from sslsdata.store.parquet import read_rows, write_rows
from sslsdata.store.workspace import Workspace

# Another encoding of one recording may be this much longer or shorter.
LENGTH_TOLERANCE_FRAMES = 5
_DISPUTED = "reviewers disagree"

_TEXTS = pa.list_(pa.string())
_TIME = pa.timestamp("ms", tz="UTC")
_SCHEMA = pa.schema(
    {
        "video": pa.string(),
        "text": pa.string(),
        "verdict": pa.string(),
        "decided": _TIME,
        "start": pa.float64(),
        "end": pa.float64(),
        "id": pa.string(),
        "context": pa.struct({"occurrence": pa.int32(), "occurrences": pa.int32(), "before": _TEXTS, "after": _TEXTS}),
        "recording": pa.string(),
        "duration": pa.float64(),
        "source": pa.string(),
        "taken_back": pa.bool_(),
        "reviewer": pa.string(),
        "claimed": _TIME,
        "replaces": pa.list_(_TIME),
        "sample": pa.string(),
    }
)


@dataclass(frozen=True)
class Applied:
    """`span` is on the piece's clock, and None for a rejected pair. `opinions` agree with it, and include it."""

    correction: Correction
    piece_id: str
    position: int
    span: Span | None
    opinions: tuple[Correction, ...]

    @property
    def is_shortened(self) -> bool:
        return bool(self.span and self.correction.span and self.span.length < self.correction.span.length)


@dataclass(frozen=True)
class Unapplied:
    """A correction that is kept, but does not fit the corpus as it is now, or that reviewers disagree on.

    `home` is its sentence's `piece_id` and position, if that was found.
    """

    correction: Correction
    reason: str
    opinions: tuple[Correction, ...]
    home: tuple[str, int] | None = None

    @property
    def is_disputed(self) -> bool:
        return self.reason.startswith(_DISPUTED)

    def __str__(self) -> str:
        return f"{self.correction.title}: {self.reason}"


class Finder:
    """Finds the sentence that a correction is about."""

    def __init__(self, pieces: Iterable[Piece]) -> None:
        self.transcripts = transcripts_of(pieces)
        self._by_identity = {safe_name(each.identity): each for each in self.transcripts.values()}

    @cached_property
    def _by_recording(self) -> dict[str, Transcript]:
        """Of identical files, the best copy is the one that was reviewed."""
        best_last = sorted(self.transcripts.values(), key=lambda each: not each.pieces[0].duplicate_of)
        return {each.recording: each for each in best_last}

    def transcript_of(self, correction: Correction) -> Transcript | None:
        """A renamed video is known by its digest, though another may have taken its name.

        Its pairs' ids tell it from an identical file, and find it once it has been downloaded anew.
        """
        owner = self._by_identity.get((correction.id or "").rpartition("-")[0]) if correction.recording else None
        likely = [each for each in (owner, self.transcripts.get(correction.video)) if each]
        same = next((each for each in likely if each.recording == correction.recording), None)
        return same or self._by_recording.get(correction.recording or "") or next(iter(likely), None)

    def find(self, correction: Correction) -> tuple[Transcript, int] | str:
        """The video and the place in it, or why there is none."""
        if not (transcript := self.transcript_of(correction)):
            return "the corpus has no such video"
        if is_replaced(correction, transcript):
            return (
                f"the video was replaced: it lasted {correction.duration:g} s, and now "
                f"{to_seconds(transcript.frames):g} s. If its times still hold, use `import-corrections --same-times`"
            )
        named = transcript.places_by_id.get(correction.id or "") if not correction.context else None
        if correction.text is None:
            places = [] if named is None else [named]
        elif correction.context:
            places = transcript.sentences.find(correction.text, correction.context)
        else:
            places = list(transcript.sentences.places_of(correction.text))
            places = [named] if named is not None and named in places else places
        if len(places) > 1:
            return f"it could be any of {len(places)} sentences with this text; review it again"
        return (transcript, places[0]) if places else "the captions no longer hold this sentence"


def is_replaced(correction: Correction, transcript: Transcript) -> bool:
    """Another file of the same name and length is taken for another encoding of the same recording."""
    if correction.duration is None or correction.recording == transcript.recording:
        return False
    return abs(to_frames(correction.duration) - transcript.frames) > LENGTH_TOLERANCE_FRAMES


def read_corrections(workspace: Workspace) -> list[Correction]:
    path = workspace.root / "corrections.parquet"
    return msgspec.convert(read_rows(path), list[Correction]) if path.is_file() else []


def write_corrections(workspace: Workspace, corrections: Iterable[Correction]) -> None:
    write_rows(workspace.root / "corrections.parquet", map(asdict, corrections), _SCHEMA)


def corrected_spans(workspace: Workspace, pieces: Sequence[Piece]) -> dict[str, dict[int, Span | None]]:
    """By `piece_id` and position in the piece: the span on the piece's clock, or None for a rejected pair.

    Give all pieces of a video. The spans are in order and do not overlap.
    """
    spans: dict[str, dict[int, Span | None]] = {piece.piece_id: {} for piece in pieces}
    for applied in resolve(read_corrections(workspace), pieces)[0]:
        spans[applied.piece_id][applied.position] = applied.span
    return spans


def unapplied_corrections(workspace: Workspace, pieces: Sequence[Piece]) -> list[Unapplied]:
    return resolve(read_corrections(workspace), pieces)[1]


def resolve(log: Sequence[Correction], pieces: Sequence[Piece]) -> tuple[list[Applied], list[Unapplied]]:
    """What was decided on each sentence, as the decisions that are in force and those that cannot be."""
    applied, unapplied = [], []
    fixed: dict[str, list[tuple[int, Span]]] = defaultdict(list)
    decided = [(found, tuple(standing(rows))) for found, rows in _by_sentence(log, pieces)]
    decided = [(found, opinions) for found, opinions in decided if opinions]
    for found, opinions in sorted(decided, key=lambda each: max(row.decided for row in each[1]), reverse=True):
        if isinstance(found, str):
            unapplied.append(Unapplied(opinions[0], found, opinions))
            continue
        piece, position = found[0].homes[found[1]]
        home = piece.piece_id, position
        if not (row := agreed(opinions)):
            unapplied.append(Unapplied(opinions[0], f"{_DISPUTED}: {describe_opinions(opinions)}", opinions, home))
            continue
        span = row.span and _fit(row.span.shifted(-piece.offset), piece, position, fixed[piece.piece_id])
        if isinstance(span, str):
            unapplied.append(Unapplied(row, span, opinions, home))
        else:
            applied.append(Applied(row, piece.piece_id, position, span, opinions))
    return applied, unapplied


def _by_sentence(
    log: Sequence[Correction], pieces: Sequence[Piece]
) -> list[tuple[tuple[Transcript, int] | str, list[Correction]]]:
    """Each sentence, or why it is not found, with its decisions in order of time. The last decided comes first."""
    decisions = [row for row in log if not row.taken_back and row.verdict != "unchanged"]
    finder = Finder(pieces if decisions else ())
    groups: dict[object, tuple[tuple[Transcript, int] | str, list[Correction]]] = {}
    answered = set()
    for row in sorted(decisions, key=lambda row: row.decided)[::-1]:
        found = finder.find(row)
        lost = (row.video, normal_text(row.text or row.id or ""), row.context.occurrence if row.context else 0)
        # A new decision also answers for one that no longer finds its sentence, as after the video was replaced.
        if not isinstance(found, str):
            answered.add(lost)
        elif lost in answered:
            continue
        groups.setdefault(lost if isinstance(found, str) else found, (found, []))[1].insert(0, row)
    return list(groups.values())


def _fit(span: Span, piece: Piece, position: int, fixed: list[tuple[int, Span]]) -> Span | str:
    """Adds the span to `fixed`. It yields to the piece's ends and to later decisions, if half of it remains."""
    at = bisect(fixed, position, key=lambda entry: entry[0])
    room = Span(fixed[at - 1][1].end if at else 0, fixed[at][1].start if at < len(fixed) else piece.frames)
    for limit, reason in (
        (Span(0, piece.frames), "it lies outside the part of the video that holds its sentence"),
        (room, "it overlaps, or is out of order with, a later decision on another sentence"),
    ):
        kept = span.intersection(limit)
        if not kept or 2 * kept.length < span.length:
            return reason
    assert kept
    fixed.insert(at, (position, kept))
    return kept
