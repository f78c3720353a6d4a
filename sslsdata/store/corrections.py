"""corrections.parquet: what people decided about pairs, and which sentences their decisions apply to now.

It is a log that only grows. A row names its sentence by text and neighbours, and gives seconds of the video, so it
depends on no id, chunking or clock of ours. Which rows are in force is worked out afresh for each corpus.
Later releases may add columns, but must read these.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property
from itertools import combinations, takewhile
from typing import Literal

import msgspec
import pyarrow as pa

from sslsdata.errors import Cause
from sslsdata.records import Pair, Piece, Span, normal_text, to_frames, to_seconds
from sslsdata.store.keys import key_of, safe_name, sentence_ids
from sslsdata.store.parquet import read_rows, write_rows
from sslsdata.store.rejected import read_rejected
from sslsdata.store.workspace import Workspace

NEIGHBOURS = 3


@dataclass(frozen=True)
class Context:
    """Where a sentence stood: which of how many with its text, and the texts on each side, nearest first."""

    occurrence: int
    occurrences: int
    before: tuple[str, ...]
    after: tuple[str, ...]


class Texts:
    """A run of sentences. A place is a position in it."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = [normal_text(text) for text in texts]
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, text in enumerate(self.texts):
            self._places[text].append(place)

    def places_of(self, text: str) -> Sequence[int]:
        return self._places.get(normal_text(text), ())

    def context(self, place: int) -> Context:
        places = self._places[self.texts[place]]
        return Context(places.index(place), len(places), *self._sides(place))

    def find(self, text: str, context: Context) -> list[int]:
        """The places that may be this sentence: none if it is gone, and several if its repeats look alike."""
        places = self.places_of(text)
        if len(places) == context.occurrences == 1:
            return list(places)
        low, high = self._anchor(context.before, text), self._anchor(context.after, text)
        between = [place for place in places if (low is None or low < place) and (high is None or place < high)]
        agreements = {place: self._agreement(place, context) for place in between}
        best = max(agreements.values(), default=0)
        likeliest = [place for place in between if agreements[place] == best]
        if len(places) == context.occurrences and places[context.occurrence] in likeliest:
            return [places[context.occurrence]]
        return likeliest if best or (low is not None and high is not None) else []

    def _sides(self, place: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
        before = self.texts[max(place - NEIGHBOURS, 0) : place]
        return tuple(reversed(before)), tuple(self.texts[place + 1 : place + 1 + NEIGHBOURS])

    def _anchor(self, neighbours: Sequence[str], text: str) -> int | None:
        """The nearest former neighbour that still stands once, and only once."""
        found = (self.places_of(other) for other in neighbours if normal_text(other) != normal_text(text))
        return next((places[0] for places in found if len(places) == 1), None)

    def _agreement(self, place: int, context: Context) -> int:
        """How many neighbours are as they were, counting outwards to the first that differs."""
        return sum(
            len(list(takewhile(lambda pair: pair[0] == normal_text(pair[1]), zip(now, then, strict=False))))
            for now, then in zip(self._sides(place), (context.before, context.after), strict=True)
        )


@dataclass(frozen=True, eq=False)
class Transcript:
    """One video's pieces, in order of time. All else is worked out when it is first needed."""

    video: str
    pieces: tuple[Piece, ...]

    @property
    def identity(self) -> str:
        return self.pieces[0].identity if self.pieces else self.video

    @cached_property
    def sentences(self) -> Texts:
        return Texts(sentence.text for piece in self.pieces for sentence in piece.sentences)

    @cached_property
    def homes(self) -> list[tuple[Piece, int]]:
        """For each place, the piece that holds it and its position there."""
        return [(piece, position) for piece in self.pieces for position in range(len(piece.sentences))]

    @cached_property
    def places_by_id(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.ids)}

    @cached_property
    def ids(self) -> list[str]:
        return [name for names in sentence_ids(self.pieces).values() for name in names]

    @cached_property
    def recording(self) -> str:
        """Stored corrections hold this digest, so the way to work it out must never change."""
        files = (clip.video or clip.features for piece in self.pieces for clip in piece.clips)
        return key_of("recording", list(dict.fromkeys(file.digest for file in files if file)))

    @cached_property
    def frames(self) -> int:
        return max(piece.offset + piece.frames for piece in self.pieces)


def transcripts_of(pieces: Iterable[Piece]) -> dict[str, Transcript]:
    by_video = defaultdict(list)
    for piece in pieces:
        by_video[piece.video].append(piece)
    return {video: Transcript(video, tuple(sorted(own, key=lambda p: p.offset))) for video, own in by_video.items()}


# "withdrawn" hands a sentence back to the decoder. "undone" cancels the decisions that it replaces, as if they had
# never been made. "unchanged" decides nothing: it notes an ELAN annotation that agreed with its pair, so that it is
# not taken for a correction once the pair has moved.
Verdict = Literal["accepted", "moved", "rejected", "withdrawn", "undone", "unchanged"]


@dataclass(frozen=True)
class Correction:
    """One decision. `recording` and `duration` describe the video as it was seen, and `source` names the file.

    `id` finds the sentence only where there is no `context`. `text` is None where only the id is known.
    `claimed` is the time that the file gave, if that lay in the future. `replaces` holds the stamps of the decisions
    on this sentence that the reviewer knew of. `sample` names the draw that this answers.
    """

    video: str
    text: str | None
    verdict: Verdict
    decided: datetime
    start: float | None = None
    end: float | None = None
    id: str | None = None
    context: Context | None = None
    recording: str | None = None
    duration: float | None = None
    source: str = ""
    taken_back: bool = False
    reviewer: str | None = None
    claimed: datetime | None = None
    replaces: tuple[datetime, ...] = ()
    sample: str | None = None

    @property
    def stamp(self) -> datetime:
        """The time by the reviewer's own clock, by which files and pages know this decision."""
        return self.claimed or self.decided

    @property
    def span(self) -> Span | None:
        return None if self.start is None or self.end is None else Span.from_seconds(self.start, self.end)

    @property
    def title(self) -> str:
        text = self.text and (self.text if len(self.text) <= 60 else self.text[:59] + "…")
        return f"{self.video}: {text!r}" if text else f"{self.video}: {self.id}"


RIGHT_IOU = 0.5


def standing(decisions: Sequence[Correction]) -> list[Correction]:
    """Each reviewer's last word on the sentence, unless someone who had seen it decided again.

    A decision without a reviewer is the workspace owner's, from a script or ELAN, and replaces all earlier ones.
    """
    undone = {stamp for row in decisions if row.verdict == "undone" for stamp in row.replaces}
    live = [row for row in decisions if row.verdict != "undone" and row.stamp not in undone]
    replaced = {stamp for row in live for stamp in row.replaces}
    last: dict[str | None, Correction] = {}
    for row in sorted(live, key=lambda row: (row.decided, row.stamp)):
        last = (last if row.reviewer else {}) | {row.reviewer: row}
    return [row for row in last.values() if row.verdict != "withdrawn" and row.stamp not in replaced]


def is_same(first: Span | None, second: Span | None) -> bool:
    """By the rule that makes a pair right. None is a sentence that has no span."""
    return first.iou(second) >= RIGHT_IOU if first and second else first == second


def agreed(opinions: Sequence[Correction]) -> Correction | None:
    """None if they differ. Whoever moved an edge looked more closely than one who accepted it."""
    if all(is_same(first.span, second.span) for first, second in combinations(opinions, 2)):
        return min(opinions, key=lambda row: (row.verdict != "moved", row.reviewer or ""))
    return None


def describe_opinions(opinions: Sequence[Correction]) -> str:
    def said(row: Correction) -> str:
        return f"has it at {row.start:g} to {row.end:g} s" if row.span else "rejected it"

    return "; ".join(sorted(f"{row.reviewer or 'the owner'} {said(row)}" for row in opinions))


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


def lacks_corrections(workspace: Workspace, pieces: Sequence[Piece], pairs: Sequence[Pair]) -> bool:
    """Give the pieces that the pairs were cut from. Decisions that were taken back or have been lost count too."""
    by_id = {piece.piece_id: piece for piece in pieces}
    present = {(pair.piece_id, pair.index) for pair in pairs}
    cut = {piece_id for piece_id, _ in present}
    fixed = {(pair.piece_id, pair.index): pair.span_in(by_id[pair.piece_id]) for pair in pairs if pair.corrected}
    rejected = [row for rows in read_rejected(workspace).values() for row in rows]
    in_review = Counter((row.video, row.text) for row in rejected if row.code == Cause.IN_REVIEW)
    failed = {row.video for row in rejected if row.failed}
    for applied in resolve(read_corrections(workspace), pieces)[0]:
        piece = by_id[applied.piece_id]
        sentence = piece.sentences[applied.position]
        place, has_failed = (piece.piece_id, sentence.index), piece.piece_id not in cut and piece.video in failed
        if applied.span is None:
            in_review[piece.video, sentence.text] -= 1
            if place in present:
                return True
        elif fixed.pop(place, None) != applied.span and not has_failed:
            return True
    return bool(fixed or +in_review)


CROWDED_OUT = "no room: a corrected neighbour was moved over its place. Move this sentence too, or take that back"


def is_crowded_out(piece: Piece, position: int, corrections: Mapping[int, Span | None]) -> bool:
    """True if fixed spans shut out the sentence's cue, or leave it under half the time that its text usually gets."""
    fixed = {at: span for at, span in corrections.items() if span}
    before = max((at for at in fixed if at < position), default=-1)
    after = min((at for at in fixed if at > position), default=len(piece.sentences))
    room = Span(fixed[before].end if before in fixed else 0, fixed[after].start if after in fixed else piece.frames)
    cue = piece.sentences[position].cue
    share = sum(map(len, piece.texts[before + 1 : after])) / max(sum(map(len, piece.texts)), 1)
    return bool(cue and not cue.intersection(room)) or room.length < share * piece.frames / 2
