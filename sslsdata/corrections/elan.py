"""Corrected ELAN files. The properties that `export elan` writes tell what was moved, deleted or left alone."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from unicodedata import normalize

import pympi

from sslsdata.captions.cues import check_count
from sslsdata.captions.elan import read_annotations
from sslsdata.corrections.decision import Correction
from sslsdata.corrections.log import Finder, is_replaced
from sslsdata.corrections.reading import Reading, saved_at, tied_to
from sslsdata.corrections.transcripts import Texts, Transcript
from sslsdata.errors import BadFileError
from sslsdata.records import Pair, Span, normal_text, to_seconds
from sslsdata.store.keys import pair_id


@dataclass(frozen=True)
class _Entry:
    """An annotation, or a pair as it was exported. The text of that is None if its sentence has since changed."""

    text: str | None
    span: Span
    id: str | None = None


@dataclass(frozen=True)
class _Properties:
    video: str | None
    recording: str | None
    duration: float | None
    exported: dict[str, Span]


class ElanReader:
    """Files without properties are compared with `pairs`, and with what `log` noted of earlier imports."""

    def __init__(
        self, finder: Finder, pairs: Iterable[Pair], log: Sequence[Correction], *, tier: str, accept_unchanged: bool
    ) -> None:
        self._finder, self._tier, self._accept_unchanged = finder, tier, accept_unchanged
        self._pairs = {pair.id: Span.from_seconds(pair.start, pair.end) for pair in pairs}
        self._noted = {(row.video, row.text, row.span) for row in log if row.verdict == "unchanged"}
        from_elan = [row for row in log if row.source.lower().endswith(".eaf") and row.verdict != "unchanged"]
        self._last = {(row.video, row.text, row.id): row for row in from_elan}
        self._videos: dict[str, list[str]] = defaultdict(list)
        for video in finder.transcripts:
            self._videos[normalize("NFC", PurePosixPath(video).name)].append(video)

    def read(self, path: Path) -> Reading:
        cues = read_annotations(path, self._tier)
        check_count(len(cues), "it")
        written = _read_properties(path)
        video = written.video or self._video_named(path)
        base = Correction(video, None, "moved", saved_at(path), recording=written.recording, duration=written.duration)
        transcript = self._finder.transcript_of(base) or Transcript(video, ())
        annotations = [_Entry(normal_text(cue.text), Span.from_seconds(*cue.seconds)) for cue in cues if cue.seconds]
        exported = {span: _Entry(_text_of(name, transcript), span, name) for name, span in written.exported.items()}
        broken = {normal_text(cue.text): cue.problem or "it has no times" for cue in cues if not cue.seconds}
        deleted = [each for each in _deleted(exported.values(), annotations, transcript) if each.text not in broken]
        entries = sorted([*annotations, *deleted], key=lambda entry: entry.span)
        texts = Texts(entry.text or "" for entry in entries)
        places = [self._place(entry, texts, at, transcript, written.exported) for at, entry in enumerate(entries)]
        claims, rows, problems = Counter(places), [], [f"{text!r}: {problem}" for text, problem in broken.items()]
        for at, (entry, place) in enumerate(zip(entries, places, strict=True)):
            row = replace(base, text=entry.text, id=entry.id, context=texts.context(at) if entry.text else None)
            if place is not None and not is_replaced(base, transcript):
                row = tied_to(row, transcript, place)
            timed = replace(row, start=to_seconds(entry.span.start), end=to_seconds(entry.span.end))
            if entry.id:
                rows.append(replace(row, verdict="rejected"))
            elif self._is_unchanged(timed, entry, exported):
                rows.append(replace(timed, verdict="accepted" if self._accept_unchanged and row.text else "unchanged"))
            elif not entry.text:
                problems.append(f"the annotation at {timed.start:g} s has no text. To reject a pair, delete it")
            elif entry.span in exported and not transcript.sentences.places_of(entry.text):
                problems.append(f"{row.title}: only its text was changed. Correct the text in the caption file")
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
        last = self._last.get((row.video, row.text, row.id))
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


def _read_properties(path: Path) -> _Properties:
    values = dict(pympi.Elan.Eaf(str(path), suppress_version_warning=True).properties)
    try:
        pairs = [json.loads(value) for name, value in values.items() if str(name).startswith("sslsdata:pair:")]
        exported = {str(name): Span.from_seconds(start / 1000, end / 1000) for name, start, end in pairs}
        recording, duration = json.loads(values.get("sslsdata:recording", "[null, null]"))
        return _Properties(
            values.get("sslsdata:video"), recording and str(recording), duration and float(duration), exported
        )
    except (ValueError, TypeError, OverflowError) as error:
        raise BadFileError(f"its sslsdata properties are damaged ({error}), so its edits cannot be told") from None


def _text_of(pair_id: str, transcript: Transcript) -> str | None:
    place = transcript.places_by_id.get(pair_id)
    return None if place is None else transcript.sentences.texts[place]


def _deleted(exported: Iterable[_Entry], annotations: Sequence[_Entry], transcript: Transcript) -> list[_Entry]:
    """The exported pairs that no annotation stands for. One that was retyped or merged is not among them."""
    remaining: dict[str | None, list[Span]] = defaultdict(list)
    for annotation in annotations:
        remaining[annotation.text].append(annotation.span)
    by_text: dict[str | None, list[_Entry]] = defaultdict(list)
    for entry in exported:
        by_text[entry.text].append(entry)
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
