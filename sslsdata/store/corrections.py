"""corrections.parquet: what people decided about pairs, and which sentences their decisions apply to now.

It is a log that only grows. A row names its sentence by text and neighbours, and gives seconds of the video, so it
depends on no id, chunking or clock of ours. Which rows are in force is worked out afresh for each corpus.
Later releases may add columns, but must read these.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from enum import Enum
from functools import cache, cached_property
from itertools import accumulate, combinations, pairwise
from typing import Literal

import msgspec
import pyarrow as pa
from rapidfuzz.distance import Indel

from sslsdata.errors import Cause
from sslsdata.messages import counted
from sslsdata.records import Pair, Piece, Released, Sentence, Span, grouped, normal_text
from sslsdata.store.keys import key_of, pair_id, safe_name, sentence_ids
from sslsdata.store.parquet import read_rows, schema_of, write_rows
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
        return Texts(normal_text(sentence.text) for piece in self.pieces for sentence in piece.sentences)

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
        return correction.recording is None or correction.recording in self.recordings

    @cached_property
    def frames(self) -> int:
        return max(piece.offset + piece.frames for piece in self.pieces)


def transcripts_of(pieces: Iterable[Piece]) -> dict[str, Transcript]:
    by_video = grouped((piece.video, piece) for piece in pieces)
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
    def identity(self) -> tuple[object, ...]:
        """Equal for a decision that is imported twice."""
        sentence = (normal_text(self.text), self.context.occurrence if self.context else 0) if self.text else self.id
        return self.video, sentence, self.verdict, self.span, self.stamp, self.reviewer, self.texts, self.note

    @property
    def order(self) -> tuple[datetime, datetime]:
        return self.decided, self.stamp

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
    rows.sort(key=lambda row: row.order)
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
        if row.span:
            return f"has it at {clock(row.start)} to {clock(row.end)}"
        return f"wrote {typed!r}" if (typed := " | ".join(row.texts) or row.note) else f"{row.verdict} it"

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
    EDITED = "another edit in review has changed its sentence", "Review the sentence as it now stands."
    OUTSIDE = "it lies outside the part of the video that holds its sentence", "Review those sentences again."
    OVERLAPS = "it overlaps, or is out of order with, a later decision on another sentence", "Move one of the two."

    def __init__(self, reason: str, remedy: str) -> None:
        self.reason, self.remedy = reason, remedy


@dataclass(frozen=True)
class Applied:
    """`span` is on the piece's clock, and None for a rejected pair. `opinions` agree with it, and include it."""

    correction: Correction
    piece_id: str
    position: int
    span: Span | None
    opinions: tuple[Correction, ...]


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
        return f"{self.cause.reason} ({describe_opinions(self.opinions)}). Its id is {self.correction.name}"


class History:
    """A video's texts as they were read, and after each of the reviewers' `edits` that fits them.

    A decision is looked for in the version that its reviewer saw, and followed from there to the last.
    """

    def __init__(self, transcript: Transcript, edits: Iterable[Correction]) -> None:
        read = [(piece.piece_id, text) for piece in transcript.pieces for text in piece.as_read or piece.texts]
        self._owners = [owner for owner, _ in read]
        self.versions = [Texts(normal_text(text) for _, text in read)]
        # Each leads from one version to the next: an edit, its first place, and how many sentences it replaces.
        self.steps: list[tuple[Correction, int, int]] = []
        # By edit, its version and its first place in that, or why it made none.
        self._results: dict[Correction, tuple[int, int] | Wait] = {}
        for edit in edits:
            old = tuple(normal_text(text or "") for text in (edit.text, *edit.joins))
            if isinstance(place := self._place_for(edit, old), int) and self._step(edit, place, old):
                self._results[edit] = len(self.steps), place
            else:
                self._results[edit] = place if isinstance(place, Wait) else Wait.NO_SENTENCE

    def _place_for(self, edit: Correction, old: tuple[str, ...]) -> int | Wait:
        """An edit may replace its reviewer's own retyping of the sentence, but not another's that they never saw."""
        if not (last := self.versions[-1]).find(old[0], edit.context):
            # Where the captions now say the same, a step back lets decisions on the old text be found.
            done = last.find(edit.texts[0], edit.context)
            if len(done) == 1 and self._step(replace(edit, texts=old), done[0], edit.texts):
                return done[0]
            if edit.reviewer and any(row.text == edit.text and row.reviewer != edit.reviewer for row in self._results):
                return Wait.EDITED
        return self.trace(replace(edit, verdict="moved"))

    def _step(self, edit: Correction, first: int, old: Sequence[str]) -> bool:
        texts, last = self.versions[-1].texts, first + len(old)
        is_in_one_piece = self._owners[first:last] == [self._owners[first]] * len(old)
        if fits := is_in_one_piece and all(map(is_mended, old[1:], texts[first + 1 : last])):
            edit = replace(edit, texts=_with_mends(edit.texts, old, texts[first:last]))
            self._owners[first:last] = [self._owners[first]] * len(edit.texts)
            self.versions.append(Texts([*texts[:first], *edit.texts, *texts[last:]]))
            self.steps.append((edit, first, len(old)))
        return fits

    def trace(self, row: Correction) -> int | Wait:
        """The place in the last version. That of an edit is the place of the first text that it gave."""
        if row.verdict == "edited":
            if isinstance(result := self._results.get(row, Wait.NO_SENTENCE), Wait):
                return result
            version, places = result[0], [result[1]]
        else:
            own = sum(edit.order <= row.order for edit, _, _ in self.steps)
            others = (*range(own, -1, -1), *range(own + 1, len(self.versions)))
            found = ((at, self.versions[at].find(row.text or "", row.context)) for at in others)
            version, places = next((each for each in found if each[1]), (own, []))
            places = places or self.versions[own].find_mended(row.text or "", row.context)
        if len(places) != 1:
            return Wait.AMBIGUOUS if places else Wait.NO_SENTENCE
        place = places[0]
        for edit, first, count in self.steps[version:]:
            if first <= place < first + count and count + len(edit.texts) > 2 and row.verdict not in REMARKS:
                return Wait.EDITED
            place = min(place, first) if place < first + count else place + len(edit.texts) - count
        return place


def _with_mends(texts: tuple[str, ...], then: Sequence[str], now: Sequence[str]) -> tuple[str, ...]:
    """An edit's `texts`. If it only split or joined the sentences `then`, it does the same to their wording `now`."""
    is_retyped = len(texts) == len(then) or "".join(texts).replace(" ", "") != "".join(then).replace(" ", "")
    if is_retyped or list(then) == list(now):
        return texts
    rest, parts = ("" if texts == ("".join(then),) else " ").join(now), list[str]()
    for at, text in enumerate(texts[:-1], 1):
        following, cuts = " ".join(texts[at:]), range(len(rest), 0, -1)
        errors = [Indel.distance(text, rest[:n].strip()) + Indel.distance(following, rest[n:].strip()) for n in cuts]
        cut = cuts[errors.index(min(errors))] if errors else 0
        parts, rest = [*parts, rest[:cut].strip()], rest[cut:].strip()
    return (*parts, rest) if rest else texts


class Finder:
    """Finds the sentence that a correction is about, through the `edits` of the `log`, which are by video."""

    def __init__(self, pieces: Iterable[Piece], log: Sequence[Correction] = ()) -> None:
        self.transcripts, self.log = transcripts_of(pieces), log
        self.edits: dict[Transcript, list[Correction]] = defaultdict(list)
        for row in in_effect(log):
            if row.verdict == "edited" and (transcript := self.transcript_of(row)) and transcript.shows(row):
                self.edits[transcript].append(row)
        self.history = cache(lambda transcript: History(transcript, self.edits.get(transcript, ())))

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
        """The video and the place in it, or why there is none."""
        if not (transcript := self.transcript_of(row)):
            return Wait.NO_VIDEO
        if not transcript.shows(row):
            return Wait.REPLACED
        named = None if row.context or row.texts else transcript.places_by_id.get(row.id or "")
        if named is not None and (row.text is None or named in transcript.sentences.places_of(row.text)):
            return transcript, named
        history = self.history(transcript)
        if isinstance(place := history.trace(row), Wait):
            return place
        if (last := history.versions[-1]).texts == transcript.sentences.texts:
            return transcript, place
        # The pieces were read before the latest edits came or went.
        places = transcript.sentences.find(last.texts[place], last.context(place))
        return (transcript, places[0]) if len(places) == 1 else Wait.NO_SENTENCE


def with_edits(workspace: Workspace, pieces: Sequence[Piece]) -> list[Piece]:
    """The pieces as they were read, with the sentences that reviewers have retyped, split and joined."""
    finder, edited = Finder(pieces, read_corrections(workspace)), dict[str, Piece]()
    for transcript in finder.edits:
        own = [replace(piece, as_read=tuple(piece.texts)) for piece in transcript.pieces]
        for edit, first, count in finder.history(transcript).steps:
            own = list(_edited(own, first, count, edit.texts))
        edited |= {piece.piece_id: piece for piece in own}
    return [edited.get(piece.piece_id, piece) for piece in pieces]


def _edited(pieces: Iterable[Piece], first: int, count: int, texts: Sequence[str]) -> Iterator[Piece]:
    """A video's pieces, with `texts` in the place of `count` sentences from the `first`."""
    for piece in pieces:
        sentences, released = list(piece.sentences), list(piece.released)
        if shift := len(texts) - count:
            sentences = [
                replace(each, index=each.index + shift) if at >= first + count else each
                for at, each in enumerate(sentences)
            ]
        if 0 <= first < len(sentences):
            sentences[first : first + count] = new = _regrouped(sentences[first : first + count], texts)
            released[first : first + count] = [
                Released(pair_id(piece.identity, each.text, each.index), None) for each in new
            ]
        first -= len(piece.sentences)
        yield replace(piece, sentences=tuple(sentences), released=tuple(released) if piece.released else ())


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
    time = pa.timestamp("ms", tz="UTC")
    schema = schema_of(Correction, decided=time, claimed=time, replaces=pa.list_(time))
    write_rows(workspace.root / "corrections.parquet", map(asdict, corrections), schema)


def corrected_spans(workspace: Workspace, pieces: Sequence[Piece]) -> dict[str, dict[int, Span | None]]:
    """By `piece_id` and position in the piece: the span on the piece's clock, or None for a rejected pair.

    Give all pieces of a video. The spans are in order and do not overlap.
    """
    spans: dict[str, dict[int, Span | None]] = {piece.piece_id: {} for piece in pieces}
    for applied in resolve(read_corrections(workspace), pieces)[0]:
        spans[applied.piece_id][applied.position] = applied.span
    return spans


def describe_waiting(workspace: Workspace, pieces: Sequence[Piece]) -> str | None:
    """A sentence on the decisions that are not in force, if there are any. It names no video or file."""
    if not (waiting := resolve(read_corrections(workspace), pieces)[1]):
        return None
    rejections = sum(any(row.verdict == "rejected" for row in each.opinions) for each in waiting)
    return (
        f"Waiting, and so not in force: {counted(len(waiting), 'correction')}, with {counted(rejections, 'rejection')} "
        "among them. `sslsdata import-corrections --waiting` lists them"
    )


def resolve(log: Sequence[Correction], pieces: Sequence[Piece]) -> tuple[list[Applied], list[Unapplied]]:
    """The spans and rejections that are in force, and the decisions, edits and notes that cannot be."""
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
    typed = ((row, finder.find(row)) for row in in_effect(log) if row.texts or row.note)
    return applied, unapplied + [Unapplied(row, found, (row,)) for row, found in typed if isinstance(found, Wait)]


def _by_sentence(
    log: Sequence[Correction], finder: Finder
) -> list[tuple[tuple[Transcript, int] | Wait, list[Correction]]]:
    """Each sentence, or why it is not found, with its decisions in order of time. The last decided comes first."""
    groups: dict[object, tuple[tuple[Transcript, int] | Wait, list[Correction]]] = {}
    rows, answered = in_effect(log), set()
    seen = {stamp for row in rows for stamp in row.replaces}
    for row in (row for row in reversed(rows) if row.verdict not in REMARKS):
        found = finder.find(row)
        lost = (row.video, normal_text(row.text or row.id or ""), row.context.occurrence if row.context else 0)
        # A new decision also answers for one that no longer finds its sentence, as after the video was replaced.
        if not isinstance(found, Wait):
            answered.add(lost)
        elif lost in answered or (found is Wait.EDITED and row.stamp in seen):
            continue
        groups.setdefault(lost if isinstance(found, Wait) else found, (found, []))[1].insert(0, row)
    # Times cannot be shared out, but words that were rejected stay so in whichever sentences they now stand.
    for key, (found, own) in list(groups.items()):
        is_rejected = found is Wait.NO_SENTENCE and {row.verdict for row in standing(own)} == {"rejected"}
        if is_rejected and (transcript := finder.transcript_of(own[-1])):
            for place in transcript.sentences.find_regrouped(own[-1].text or "", own[-1].context):
                home = transcript, place
                groups.pop(key, None)
                groups[home] = home, [*own, *groups.get(home, (home, []))[1]]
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
