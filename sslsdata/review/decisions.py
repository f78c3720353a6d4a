"""Reads and checks reviewers' decisions, from the files that report.html saves and from ELAN files."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any, Literal
from unicodedata import normalize

import msgspec
import pympi

from sslsdata.corpus.captions.cues import check_count
from sslsdata.corpus.captions.elan import read_annotations
from sslsdata.errors import BadFileError
from sslsdata.records import MAX_SENTENCES_PER_VIDEO, MAX_VIDEO_HOURS, Pair, Span, grouped, normal_text, to_seconds
from sslsdata.review.samples import Sample, as_answers, with_names
from sslsdata.store.corrections import REMARKS, Correction, Finder, Transcript
from sslsdata.store.keys import fits_text, pair_id
from sslsdata.store.texts import Context, Texts

# ELAN takes a video's length from its header, which may be a little more than its frames last.
_OVERSHOOT_FRAMES = 3
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Reading:
    """`problems` name what could not be taken. `unchanged` counts annotations that were left as exported.

    `is_from_page` is true of a file that says whether it answers a sample.
    """

    corrections: list[Correction] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    unchanged: int = 0
    is_from_page: bool = False


def saved_at(path: Path) -> datetime:
    """To the millisecond, as the log holds it. A time in the future would outrank decisions yet to be made."""
    return datetime.fromtimestamp(math.floor(min(path.stat().st_mtime, datetime.now().timestamp()) * 1000) / 1000, UTC)


def tied_to(correction: Correction, transcript: Transcript, place: int) -> Correction:
    """The correction with all that finds this sentence again."""
    piece, position = transcript.homes[place]
    return replace(
        correction,
        video=transcript.video,
        text=piece.sentences[position].text,
        id=transcript.ids[place],
        context=transcript.sentences.context(place),
        recording=transcript.recording,
        duration=to_seconds(transcript.frames),
    )


def checked(reading: Reading, finder: Finder, samples: Sequence[Sample]) -> Reading:
    """Leaves out impossible times, and decisions that contradict each other. One without a sentence is kept."""
    corrections = with_names(reading.corrections, samples)
    faults: dict[int, str] = {}
    for number, row in enumerate(corrections):
        transcript = finder.transcript_of(row)
        if fault := _fault_in_times(row):
            faults[number] = fault
        elif not transcript or not transcript.shows(row) or row.verdict == "unchanged":
            continue
        elif row.span and row.span.end > transcript.frames + _OVERSHOOT_FRAMES:
            faults[number] = (
                f"it ends at {row.end:g} s, past the end of the video at {to_seconds(transcript.frames):g} s"
            )
        else:
            corrections[number] = _completed(row, transcript, finder)
    if not reading.is_from_page:
        corrections = as_answers(corrections, samples)
    # The order of the sentences is that after the file's own edits.
    if any(row.verdict in ("edited", "undone") for row in corrections):
        pieces = (piece for transcript in finder.transcripts.values() for piece in transcript.pieces)
        finder = Finder(pieces, list({row.identity: row for row in (*finder.log, *corrections)}.values()))
    faults |= _contradictions({at: row for at, row in enumerate(corrections) if at not in faults}, finder)
    return replace(
        reading,
        corrections=[correction for number, correction in enumerate(corrections) if number not in faults],
        problems=[*reading.problems, *(f"{corrections[at].title}: {fault}" for at, fault in sorted(faults.items()))],
    )


def _completed(row: Correction, transcript: Transcript, finder: Finder) -> Correction:
    """A script's decision gets its footage, and its neighbours if its text stands in the captions now."""
    found = None if row.context else finder.find(replace(row, verdict="noted", texts=()))
    if isinstance(found, tuple) and found[1] in transcript.sentences.places_of(row.text or ""):
        return tied_to(row, *found)
    return replace(row, recording=row.recording or transcript.recording)


def _fault_in_times(correction: Correction) -> str | None:
    start, end = correction.start, correction.end
    if correction.verdict not in ("accepted", "moved", "unchanged"):
        return None
    if start is None or end is None:
        return f"it is {correction.verdict}, but lacks a start or an end"
    for name, value in (("start", start), ("end", end)):
        if not 0 <= value <= MAX_VIDEO_HOURS * 3600:
            return f"its {name} is {value:g}, but must be seconds from 0 to the end of the video"
    if not correction.span or correction.span.length < 1:
        return f"it ends at {end:g} s, which is not at least a frame after its start at {start:g} s"
    return None


def _contradictions(rows: Mapping[int, Correction], finder: Finder) -> dict[int, str]:
    """Nothing tells which of two such decisions is the wrong one, so neither is taken.

    A sample's pairs are judged one by one, and to leave out the moved ones would flatter its estimate.
    """
    latest = {}
    for number, row in sorted(rows.items(), key=lambda entry: entry[1].order):
        transcript = finder.transcript_of(row) if row.verdict not in (*REMARKS, "undone", "unchanged") else None
        if transcript and transcript.shows(row) and isinstance(place := finder.history(transcript).trace(row), int):
            latest[transcript.video, row.reviewer or "", place] = number, row
    timed = [
        (key[:2], at, row, span) for key, (at, row) in sorted(latest.items()) if (span := row.span) and not row.sample
    ]
    faults = {}
    for (run, first, earlier, before), (next_run, second, later, after) in pairwise(timed):
        if run == next_run and before.end > after.start:
            fault = "overlaps" if before.intersection(after) else "is out of the captions' order with"
            for number, one, other in ((first, earlier, later), (second, later, earlier)):
                faults[number] = (
                    f"at {one.start:g} to {one.end:g} s it {fault} {other.text!r} at {other.start:g} to {other.end:g} s"
                )
    return faults


class OtherJsonError(BadFileError):
    """Sound JSON that something else wrote, which is no fault in a folder."""


class _Decision(msgspec.Struct, forbid_unknown_fields=True):
    video: str
    text: str
    verdict: Literal["accepted", "moved", "rejected", "withdrawn", "undone", "edited", "noted"]
    start: float | None = None
    end: float | None = None
    decided: str | None = None
    id: str | None = None
    context: Context | None = None
    recording: str | None = None
    duration: float | None = None
    reviewer: str | None = None
    replaces: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    joins: tuple[str, ...] = ()
    note: str | None = None


def read_review_file(path: Path) -> Reading:
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BadFileError(f"it is not JSON ({error}). Give a file saved from report.html, or an .eaf file") from None
    if not isinstance(document, dict) or document.get("sslsdata") != "review":
        raise OtherJsonError('it is JSON, but not a file saved from report.html, which begins {"sslsdata": "review"')
    if (version := document.get("format_version")) != _FORMAT_VERSION:
        raise BadFileError(f"it has format version {version!r}, and this release reads version {_FORMAT_VERSION}")
    if not isinstance(entries := document.get("decisions"), list):
        raise BadFileError('it has no list of "decisions"')
    sample, reviewer = document.get("sample"), document.get("reviewer")
    if not (isinstance(sample, str | None) and isinstance(reviewer, str | None)):
        raise BadFileError('its "sample" and its "reviewer" must be text, or null')
    reading, saved = Reading(is_from_page="sample" in document), saved_at(path)
    for number, entry in enumerate(entries, 1):
        try:
            decision = msgspec.convert(entry, _Decision)
            decision.reviewer = normal_text(decision.reviewer or reviewer or "") or None
            reading.corrections.append(_correction(decision, saved, sample))
        except (ValueError, OverflowError, msgspec.ValidationError) as error:
            reading.problems.append(f"decision {number}: {error}")
    return reading


def _correction(decision: _Decision, saved: datetime, sample: str | None) -> Correction:
    context = decision.context
    if context and not 0 <= context.occurrence < context.occurrences <= MAX_SENTENCES_PER_VIDEO:
        raise ValueError(f"its context says occurrence {context.occurrence} of {context.occurrences}, counted from 0")
    if decision.duration is not None and not 0 < decision.duration <= MAX_VIDEO_HOURS * 3600:
        raise ValueError(f"its duration is {decision.duration:g}, but must be the video's length in seconds")
    decision.texts = tuple(map(normal_text, decision.texts))
    if (decision.verdict == "edited") != bool(decision.texts and all(decision.texts)):
        raise ValueError('the verdict "edited" goes with "texts", a list of new sentences of which none is empty')
    # JSON can spell half of a character, which no table can hold.
    msgspec.json.encode([decision, sample])
    values: dict[str, Any] = msgspec.structs.asdict(decision)
    values.update(decided=_time(decision.decided) if decision.decided else saved, sample=sample)
    values.update(replaces=tuple(map(_time, decision.replaces)))
    if values["decided"] > datetime.now(UTC):
        values.update(decided=saved, claimed=values["decided"])
    if decision.verdict not in ("accepted", "moved"):
        values.update(start=None, end=None)
    return Correction(**values)


def _time(text: str) -> datetime:
    """To the millisecond, as the log holds it."""
    time = datetime.fromisoformat(text).astimezone(UTC)
    return time.replace(microsecond=time.microsecond // 1000 * 1000)


@dataclass(frozen=True)
class _Entry:
    """An annotation, or a pair as it was exported. The text of that is None if its sentence has since changed."""

    text: str | None
    span: Span
    id: str | None = None


class ElanReader:
    """Files without properties are compared with `pairs`, and with what `log` noted of earlier imports."""

    def __init__(
        self, finder: Finder, pairs: Iterable[Pair], log: Sequence[Correction], *, tier: str, accept_unchanged: bool
    ) -> None:
        self._finder, self._tier, self._accept_unchanged = finder, tier, accept_unchanged
        self._pairs = {pair.id: Span.from_seconds(pair.start, pair.end) for pair in pairs}
        self._noted = {(row.video, row.text, row.span) for row in log if row.verdict == "unchanged"}
        from_elan = [row for row in log if row.source.lower().endswith(".eaf") and row.verdict != "unchanged"]
        self._last = {(row.video, row.text, row.id, row.texts): row for row in from_elan}
        self._videos = grouped((normalize("NFC", PurePosixPath(video).name), video) for video in finder.transcripts)

    def read(self, path: Path) -> Reading:
        cues = read_annotations(path, self._tier)
        check_count(len(cues), "it")
        base, spans, wordings = self._read_properties(path)
        transcript = self._finder.transcript_of(base) or Transcript(base.video, ())
        annotations = [_Entry(normal_text(cue.text), Span.from_seconds(*cue.seconds)) for cue in cues if cue.seconds]
        exported = {span: _Entry(_text_of(name, transcript), span, name) for name, span in spans.items()}
        broken = {normal_text(cue.text): cue.problem or "it has no times" for cue in cues if not cue.seconds}
        deleted = [each for each in _deleted(exported.values(), annotations, transcript) if each.text not in broken]
        entries = sorted([*annotations, *deleted], key=lambda entry: entry.span)
        texts = Texts(entry.text or wordings.get(entry.id or "", "") for entry in entries)
        places = [self._place(entry, texts, at, transcript, spans) for at, entry in enumerate(entries)]
        claims, rows, problems = Counter(places), [], [f"{text!r}: {problem}" for text, problem in broken.items()]
        for at, (entry, place) in enumerate(zip(entries, places, strict=True)):
            text = entry.text or wordings.get(entry.id or "", entry.text)
            row = replace(base, text=text, id=entry.id, context=texts.context(at) if text else None)
            if place is not None and transcript.shows(base):
                row = tied_to(row, transcript, place)
            timed = replace(row, start=to_seconds(entry.span.start), end=to_seconds(entry.span.end))
            if entry.id:
                rows.append(replace(row, verdict="rejected"))
            elif _is_retyped_too_late(entry, exported.get(entry.span), transcript):
                problems.append(f"{row.title}: its sentence has changed since the export. Retype it in the report")
            elif self._is_unchanged(timed, entry, exported):
                rows.append(replace(timed, verdict="accepted" if self._accept_unchanged and row.text else "unchanged"))
            elif not entry.text:
                problems.append(f"the annotation at {timed.start:g} s has no text. To reject a pair, delete it")
            elif (retyped := _retyped(row, entry, transcript, exported)) is not None:
                rows.append(tied_to(replace(base, verdict="edited", texts=(entry.text,)), transcript, retyped))
                if entry.span not in exported:
                    rows.append(replace(timed, id=pair_id(transcript.identity, entry.text, 0)))
            elif place is not None and claims[place] > 1:
                problems.append(f"{row.title}: {claims[place]} annotations hold this sentence. Leave one")
            else:
                rows.append(timed)
        decided = [self._earlier(row) or row for row in rows if row.verdict != "unchanged"]
        unchanged = [row for row in rows if row.verdict == "unchanged"]
        notes = [row for row in unchanged if not (exported or self._is_noted(row) or self._earlier(row))]
        return Reading(decided + notes, problems, len(unchanged))

    def _is_unchanged(self, row: Correction, annotation: _Entry, exported: Mapping[Span, _Entry]) -> bool:
        if exported:
            return annotation.span in exported and exported[annotation.span].text in (None, annotation.text)
        return self._is_noted(row) or self._pairs.get(row.id or "") == annotation.span

    def _is_noted(self, row: Correction) -> bool:
        return (row.video, row.text, row.span) in self._noted

    def _earlier(self, row: Correction) -> Correction | None:
        """Saving a file again does not make its old edits new, or they would outrank what was decided since."""
        last = self._last.get((row.video, row.text, row.id, row.texts))
        return last if last and (last.span, last.recording) == (row.span, row.recording) else None

    def _place(
        self, entry: _Entry, texts: Texts, at: int, transcript: Transcript, exported: Mapping[str, Span]
    ) -> int | None:
        """A filtered export may leave a repeated text no neighbours to go by. Then its times decide."""
        if not entry.text:
            return None
        if len(found := transcript.sentences.find(entry.text, texts.context(at))) == 1:
            return found[0]
        spans = exported or self._pairs
        overlaps = [
            (span.iou(entry.span), place)
            for place in found or transcript.sentences.places_of(entry.text)
            if (span := spans.get(transcript.ids[place])) and span.intersection(entry.span)
        ]
        return max(overlaps)[1] if overlaps else None

    def _video_named(self, path: Path) -> str:
        """The video whose name, with its folders, is the longest end of this path; or the only one of its name."""
        namesakes = self._videos.get(normalize("NFC", path.stem), [])
        whole = normalize("NFC", path.with_suffix("").as_posix())
        if fitting := [video for video in namesakes if whole.endswith(f"/{normalize('NFC', video)}")]:
            return max(fitting, key=len)
        if len(namesakes) > 1:
            raise BadFileError(f"it could be {' or '.join(namesakes[:5])}. Put it in the same subfolder as its video")
        return namesakes[0] if namesakes else path.stem.encode(errors="replace").decode()

    def _read_properties(self, path: Path) -> tuple[Correction, dict[str, Span], dict[str, str]]:
        """What all the file's decisions share, and by pair id the spans and the texts as they were exported."""
        values = dict(pympi.Elan.Eaf(str(path), suppress_version_warning=True).properties)
        try:
            pairs = [json.loads(value) for name, value in values.items() if str(name).startswith("sslsdata:pair:")]
            spans = {str(name): Span.from_seconds(start / 1000, end / 1000) for name, start, end in pairs}
            recording, duration = json.loads(values.get("sslsdata:recording", "[null, null]"))
            texts = {name: normal_text(text) for name in spans if (text := values.get(f"sslsdata:text:{name}"))}
            recording, duration = recording and str(recording), duration and float(duration)
        except (ValueError, TypeError, OverflowError) as error:
            raise BadFileError(f"its sslsdata properties are damaged ({error}), so its edits cannot be told") from None
        video = values.get("sslsdata:video") or self._video_named(path)
        return Correction(video, None, "moved", saved_at(path), recording=recording, duration=duration), spans, texts


def _text_of(pair_id: str, transcript: Transcript) -> str | None:
    place = transcript.places_by_id.get(pair_id)
    return None if place is None else transcript.sentences.texts[place]


def _retyped(row: Correction, entry: _Entry, transcript: Transcript, exported: Mapping[Span, _Entry]) -> int | None:
    """The place of the exported sentence that an annotation with a new text stands for, by its times or its text."""
    if not entry.text or transcript.sentences.places_of(entry.text) or not transcript.shows(row):
        return None
    if entry.span in exported:
        return transcript.places_by_id.get(exported[entry.span].id or "")
    names, alike = {each.id for each in exported.values()}, transcript.sentences.find_mended(entry.text, row.context)
    return alike[0] if len(alike) == 1 and transcript.ids[alike[0]] in names else None


def _is_retyped_too_late(entry: _Entry, exported: _Entry | None, transcript: Transcript) -> bool:
    """Whether an annotation has a new text, and stands for a sentence that has been given another in the meantime."""
    if not (exported and exported.id and entry.text) or exported.text or not transcript.pieces:
        return False
    return not (transcript.sentences.places_of(entry.text) or fits_text(exported.id, entry.text, len(transcript.ids)))


def _deleted(exported: Iterable[_Entry], annotations: Sequence[_Entry], transcript: Transcript) -> list[_Entry]:
    """The exported pairs that no annotation stands for. One that was retyped or merged is not among them."""
    remaining = grouped((annotation.text, annotation.span) for annotation in annotations)
    by_text = grouped((entry.text, entry) for entry in exported)
    # Where the captions have changed since, only its id tells which text a pair had.
    present = {pair_id(transcript.identity, text or "", n) for text, own in remaining.items() for n in range(len(own))}
    missing = [entry for entry in by_text.pop(None, []) if entry.id not in present]
    for text, entries in by_text.items():
        entries.sort(key=lambda entry: -max(map(entry.span.iou, remaining[text]), default=0))
        missing += entries[len(remaining[text]) :]
    strangers = [each for each in annotations if not transcript.sentences.places_of(each.text or "")]
    return [
        entry
        for entry in missing
        if not any(_covers(other.span, entry.span) for other in (strangers if entry.text else annotations))
    ]


def _covers(span: Span, other: Span) -> bool:
    shared = span.intersection(other)
    return shared is not None and 2 * shared.length >= min(span.length, other.length)
