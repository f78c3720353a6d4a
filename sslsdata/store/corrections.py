"""corrections.parquet: what people decided about pairs, and which sentences their decisions apply to now.

It is a log that only grows. A row names its sentence by text and neighbours, and gives seconds of the video, so it
depends on no id, chunking or clock of ours. Which rows are in force is worked out afresh for each corpus.
Later releases may add columns, but must read these.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from enum import Enum
from functools import cached_property
from itertools import accumulate, combinations, pairwise
from typing import Literal

import msgspec
import pyarrow as pa

from sslsdata.errors import Cause
from sslsdata.messages import counted
from sslsdata.records import Pair, Piece, Released, Sentence, Span, normal_text
from sslsdata.store.keys import key_of, pair_id, safe_name, sentence_ids
from sslsdata.store.parquet import read_rows, write_rows
from sslsdata.store.rejected import read_rejected
from sslsdata.store.texts import Context, Texts, is_mended
from sslsdata.store.workspace import Workspace

RIGHT_IOU = 0.5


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
    def ids_by_piece(self) -> dict[str, list[str]]:
        return sentence_ids(self.pieces)

    @cached_property
    def ids(self) -> list[str]:
        return [name for names in self.ids_by_piece.values() for name in names]

    @cached_property
    def recording(self) -> str:
        """Stored corrections hold this digest, so the way to work it out must never change."""
        files = (clip.video or clip.features for piece in self.pieces for clip in piece.clips)
        return key_of("recording", list(dict.fromkeys(file.digest for file in files if file)))

    @cached_property
    def recordings(self) -> set[str]:
        """Its own digest, and those of all other files that show the same frames at the same times."""
        return {self.recording, *(key_of("recording", [digest]) for digest in self.pieces[0].encodings)}

    def shows(self, correction: "Correction") -> bool:
        """Whether it has the frames that the reviewer saw. A correction that names no recording goes by name."""
        return correction.recording in (None, self.recording) or correction.recording in self.recordings

    def places(self, text: str | None, correction: "Correction") -> list[int]:
        """The places with just this text that the correction may be about."""
        if text is not None and correction.context:
            return self.sentences.find(text, correction.context)
        named = [self.places_by_id[correction.id]] if correction.id in self.places_by_id else []
        places = named if text is None else list(self.sentences.places_of(text))
        return [place for place in named if place in places] or places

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
# not taken for a correction once the pair has moved. "edited" and "noted" stand beside a sentence's other decisions.
Verdict = Literal["accepted", "moved", "rejected", "withdrawn", "undone", "unchanged", "edited", "noted"]
REMARKS = ("edited", "noted")


@dataclass(frozen=True)
class Correction:
    """One decision. `recording` and `duration` describe the video as it was seen, and `source` names the file.

    `id` finds the sentence only where there is no `context`. `text` is None where only the id is known.
    `claimed` is the time that the file gave, if that lay in the future. `replaces` holds the stamps of the decisions
    on this sentence that the reviewer knew of. `sample` names the draw that this answers. An edit puts `texts` in the
    place of this sentence and of those after it that it `joins`.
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
    texts: tuple[str, ...] = ()
    joins: tuple[str, ...] = ()
    note: str | None = None

    @property
    def name(self) -> str:
        """What `--take-back` knows it by while its sentence is not found."""
        return self.id or pair_id(self.video, self.text or "", 0)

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


def in_effect(log: Iterable[Correction]) -> list[Correction]:
    """The decisions that were neither taken back nor undone, in order of time."""
    rows = [row for row in log if not row.taken_back and row.verdict != "unchanged"]
    # A script may give all its decisions one stamp, so it takes the text too to name one.
    undone = {(stamp, row.text) for row in rows if row.verdict == "undone" for stamp in row.replaces}
    rows.sort(key=lambda row: (row.decided, row.stamp))
    return [row for row in rows if row.verdict != "undone" and (row.stamp, row.text) not in undone]


def standing(decisions: Sequence[Correction]) -> list[Correction]:
    """Each reviewer's last word on the sentence, unless someone who had seen it decided again.

    A decision without a reviewer is the workspace owner's, from a script or ELAN, and replaces all earlier ones.
    """
    live = [row for row in in_effect(decisions) if row.verdict not in REMARKS]
    replaced = {stamp for row in live for stamp in row.replaces}
    last: dict[str | None, Correction] = {}
    for row in live:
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


def clock(seconds: float | None) -> str:
    """A time in a video, as the review page writes it: 1:04.20."""
    minutes, rest = divmod(round(seconds or 0, 2), 60)
    return f"{minutes:.0f}:{rest:05.2f}" if minutes < 60 else f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:05.2f}"


def describe_opinions(opinions: Sequence[Correction]) -> str:
    def said(row: Correction) -> str:
        return f"has it at {clock(row.start)} to {clock(row.end)}" if row.span else f"{row.verdict} it"

    return "; ".join(sorted(f"{row.reviewer or 'the owner'} {said(row)}" for row in opinions))


class Wait(Enum):
    """Why a decision is not in force, and what to do about it."""

    DISPUTED = "reviewers disagree", "Settle them in the report, under Review, Disagreements."
    NO_VIDEO = "the corpus has no such video", "They apply once their footage is back, under any name."
    REPLACED = (
        "the video was replaced by other footage",
        "If their times still hold, run `sslsdata import-corrections --same-times VIDEO`.",
    )
    NO_SENTENCE = "the captions no longer hold this sentence", "They apply once their text is back."
    AMBIGUOUS = "it could be any of several sentences with this text", "Review the right one again."
    REGROUPED = "its sentence has been split or joined in review", "Review the new sentences."
    OUTSIDE = "it lies outside the part of the video that holds its sentence", "Review those sentences again."
    OVERLAPS = "it overlaps, or is out of order with, a later decision on another sentence", "Move one of the two."

    def __init__(self, reason: str, remedy: str) -> None:
        self.reason, self.remedy = reason, remedy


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
        "texts": _TEXTS,
        "joins": _TEXTS,
        "note": pa.string(),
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
    cause: Wait
    opinions: tuple[Correction, ...]
    home: tuple[str, int] | None = None

    @property
    def reason(self) -> str:
        return f"{self.cause.reason} ({describe_opinions(self.opinions)})"

    def __str__(self) -> str:
        return f"{self.correction.title}: {self.reason}"


class Finder:
    """Finds the sentence that a correction is about. It follows the `edits` of the `log`, which are by video."""

    def __init__(self, pieces: Iterable[Piece], log: Iterable[Correction] = ()) -> None:
        self.transcripts = transcripts_of(pieces)
        self.edits: dict[Transcript, list[Correction]] = defaultdict(list)
        self._twins = Counter((row.stamp, row.text) for row in in_effect(log))
        for row in in_effect(log):
            if row.verdict == "edited" and (transcript := self.transcript_of(row)) and transcript.shows(row):
                self.edits[transcript].append(row)

    @cached_property
    def _by_identity(self) -> dict[str, Transcript]:
        return {safe_name(each.identity): each for each in self.transcripts.values()}

    @cached_property
    def _by_recording(self) -> dict[str, Transcript]:
        """Of identical files, the best copy is the one that was reviewed."""
        best_last = sorted(self.transcripts.values(), key=lambda each: not each.pieces[0].duplicate_of)
        encoded = {recording: each for each in best_last for recording in each.recordings}
        return encoded | {each.recording: each for each in best_last}

    def transcript_of(self, correction: Correction) -> Transcript | None:
        """The video that shows its footage, or else the one that has taken that video's place.

        A pair's id and a video's name only choose between copies.
        """
        named = self.transcripts.get(correction.video)
        if not correction.recording:
            return named
        owner = self._by_identity.get((correction.id or "").rpartition("-")[0])
        same = next((each for each in (owner, named) if each and each.shows(correction)), None)
        return same or self._by_recording.get(correction.recording) or owner or named

    def find(self, row: Correction) -> tuple[Transcript, int] | Wait:
        """The video and the place in it, or why there is none. An edit is found by the text that it gave."""
        if not (transcript := self.transcript_of(row)):
            return Wait.NO_VIDEO
        if not transcript.shows(row):
            return Wait.REPLACED
        texts = [row.texts[0] if row.texts else row.text]
        places = transcript.places(texts[0], row)
        for edit in self.edits.get(transcript, ()):
            old = [normal_text(text or "") for text in (edit.text, *edit.joins)]
            is_seen = row.stamp in edit.replaces and any(is_mended(text or "", each) for text in texts for each in old)
            # If its text is found after an edit that saw it, that is another sentence's, unless twins share a stamp.
            is_taken = is_seen and (not places or self._twins[row.stamp, row.text] == 1)
            if is_taken or (not places and edit != row and any(normal_text(text or "") in old for text in texts)):
                if (edit.joins or edit.texts[1:]) and row.verdict not in REMARKS:
                    return Wait.REGROUPED
                texts.append(edit.texts[0])
                places = transcript.places(texts[-1], row)
        if texts[-1] and not places and not row.texts:
            places = transcript.sentences.find_mended(texts[-1], row.context)
        return (transcript, places[0]) if len(places) == 1 else Wait.AMBIGUOUS if places else Wait.NO_SENTENCE


def with_edits(workspace: Workspace, pieces: Sequence[Piece]) -> list[Piece]:
    """The pieces as they were read, with the sentences that reviewers have retyped, split and joined."""
    edited: dict[str, Piece] = {}
    for transcript, edits in Finder(pieces, read_corrections(workspace)).edits.items():
        for edit in edits:
            transcript = _edited(transcript, edit)
        edited |= {piece.piece_id: piece for piece in transcript.pieces}
    return [edited.get(piece.piece_id, piece) for piece in pieces]


def _edited(transcript: Transcript, edit: Correction) -> Transcript:
    """Unchanged if the edit's sentences are not found, or if the captions now say the same."""
    places = transcript.places(edit.text, edit)
    if not places and not all(transcript.places(text, edit) for text in edit.texts):
        places = transcript.sentences.find_mended(edit.text or "", edit.context)
    if len(places) != 1:
        return transcript
    home, first = transcript.homes[places[0]]
    old = home.sentences[first : (last := first + 1 + len(edit.joins))]
    if len(old) < last - first or not all(map(is_mended, edit.joins, (each.text for each in old[1:]))):
        return transcript
    new, pieces = _regrouped(old, edit.texts), []
    for piece in transcript.pieces:
        sentences = [
            replace(each, index=each.index + len(new) - len(old)) if each.index > old[-1].index else each
            for each in piece.sentences
        ]
        released = list(piece.released)
        if piece is home:
            sentences[first:last] = new
        if piece is home and released:
            released[first:last] = [Released(pair_id(piece.identity, each.text, each.index), None) for each in new]
        pieces.append(replace(piece, sentences=tuple(sentences), released=tuple(released)))
    return Transcript(transcript.video, tuple(pieces))


def _regrouped(old: Sequence[Sentence], texts: Sequence[str]) -> list[Sentence]:
    """Parts share the cue by their lengths. They get no label or gloss, since those cannot be divided by a guess."""

    def joined(spans: list[Span | None]) -> Span | None:
        return Span(spans[0].start, max(spans[0].end, spans[-1].end)) if spans[0] and spans[-1] else None

    cue, label = joined([each.cue for each in old]), joined([each.label for each in old])
    whole = replace(old[0], cue=cue, label=label, gloss=" ".join(filter(None, (each.gloss for each in old))) or None)
    if len(texts) == 1:
        return [replace(whole, text=texts[0])]
    ends = [0, *accumulate(map(len, texts))]
    edges = [cue.start + cue.length * end // ends[-1] if cue else 0 for end in ends]
    cues = [cue and Span(start, max(end, start + 1)) for start, end in pairwise(edges)]
    return [
        replace(whole, text=text, index=whole.index + at, id=None, cue=cues[at], label=None, gloss=None)
        for at, text in enumerate(texts)
    ]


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


def describe_waiting(workspace: Workspace, pieces: Sequence[Piece]) -> str | None:
    """A sentence on the decisions that are not in force, if there are any. It names no video or file."""
    if not (waiting := unapplied_corrections(workspace, pieces)):
        return None
    rejections = sum(any(row.verdict == "rejected" for row in each.opinions) for each in waiting)
    return (
        f"Waiting, and so not in force: {counted(len(waiting), 'correction')}, with {counted(rejections, 'rejection')} "
        "among them. `sslsdata import-corrections --waiting` lists them"
    )


def resolve(log: Sequence[Correction], pieces: Sequence[Piece]) -> tuple[list[Applied], list[Unapplied]]:
    """The spans and rejections that are in force, and the decisions and edits that cannot be."""
    finder, applied, unapplied = Finder(pieces if log else (), log), [], []
    fixed: dict[str, list[tuple[int, Span]]] = defaultdict(list)
    decided = [(found, opinions) for found, rows in _by_sentence(log, finder) if (opinions := tuple(standing(rows)))]
    for found, opinions in sorted(decided, key=lambda each: max(row.decided for row in each[1]), reverse=True):
        if isinstance(found, Wait):
            unapplied.append(Unapplied(opinions[0], found, opinions))
            continue
        piece, position = found[0].homes[found[1]]
        home = piece.piece_id, position
        if not (row := agreed(opinions)):
            unapplied.append(Unapplied(opinions[0], Wait.DISPUTED, opinions, home))
            continue
        span = row.span and _fit(row.span.shifted(-piece.offset), piece, position, fixed[piece.piece_id])
        if isinstance(span, Wait):
            unapplied.append(Unapplied(row, span, opinions, home))
        else:
            applied.append(Applied(row, piece.piece_id, position, span, opinions))
    edits = ((row, finder.find(row)) for row in in_effect(log) if row.verdict == "edited")
    return applied, unapplied + [Unapplied(row, found, (row,)) for row, found in edits if isinstance(found, Wait)]


def _by_sentence(
    log: Sequence[Correction], finder: Finder
) -> list[tuple[tuple[Transcript, int] | Wait, list[Correction]]]:
    """Each sentence, or why it is not found, with its decisions in order of time. The last decided comes first."""
    groups: dict[object, tuple[tuple[Transcript, int] | Wait, list[Correction]]] = {}
    rows, answered = in_effect(log), set()
    seen_by_editor = {stamp for row in rows if row.verdict == "edited" for stamp in row.replaces}
    for row in (row for row in reversed(rows) if row.verdict not in REMARKS):
        found = finder.find(row)
        lost = (row.video, normal_text(row.text or row.id or ""), row.context.occurrence if row.context else 0)
        # A new decision also answers for one that no longer finds its sentence, as after the video was replaced.
        if not isinstance(found, Wait):
            answered.add(lost)
        elif lost in answered or (found is Wait.REGROUPED and row.stamp in seen_by_editor):
            continue
        groups.setdefault(lost if isinstance(found, Wait) else found, (found, []))[1].insert(0, row)
    return list(groups.values())


def _fit(span: Span, piece: Piece, position: int, fixed: list[tuple[int, Span]]) -> Span | Wait:
    """Adds the span to `fixed`. It yields to the piece's ends and to later decisions, if half of it remains."""
    at = bisect(fixed, position, key=lambda entry: entry[0])
    room = Span(fixed[at - 1][1].end if at else 0, fixed[at][1].start if at < len(fixed) else piece.frames)
    for limit, cause in ((Span(0, piece.frames), Wait.OUTSIDE), (room, Wait.OVERLAPS)):
        kept = span.intersection(limit)
        if not kept or 2 * kept.length < span.length:
            return cause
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
