"""What a reader makes of one file, and the checks that its decisions must pass to be kept."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from sslsdata.corrections.decision import Correction
from sslsdata.corrections.log import Finder
from sslsdata.corrections.samples.answers import as_answers
from sslsdata.corrections.samples.storage import Sample
from sslsdata.corrections.transcripts import Transcript
from sslsdata.records import MAX_VIDEO_HOURS, to_seconds

# ELAN takes a video's length from its header, which may be a little more than its pictures last.
_OVERSHOOT_FRAMES = 3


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
    corrections = list(reading.corrections)
    faults: dict[int, str] = {}
    latest: dict[tuple[Transcript, str | None], dict[int, int]] = defaultdict(dict)
    for number, correction in sorted(enumerate(corrections), key=lambda entry: entry[1].decided):
        if fault := _fault_in_times(correction):
            faults[number] = fault
        elif correction.verdict != "unchanged" and not isinstance(found := finder.find(correction), str):
            transcript, place = found
            if correction.span and correction.span.end > transcript.frames + _OVERSHOOT_FRAMES:
                faults[number] = (
                    f"it ends at {correction.end:g} s, past the end of the video at {to_seconds(transcript.frames):g} s"
                )
            else:
                latest[transcript, correction.reviewer][place] = number
                corrections[number] = correction if correction.context else tied_to(correction, transcript, place)
    if not reading.is_from_page:
        corrections = as_answers(corrections, samples)
    for numbers in latest.values():
        faults |= _contradictions([(number, corrections[number]) for _, number in sorted(numbers.items())])
    return replace(
        reading,
        corrections=[correction for number, correction in enumerate(corrections) if number not in faults],
        problems=[*reading.problems, *(f"{corrections[at].title}: {fault}" for at, fault in sorted(faults.items()))],
    )


def _fault_in_times(correction: Correction) -> str | None:
    start, end = correction.start, correction.end
    if correction.verdict in ("rejected", "withdrawn", "undone"):
        return None
    if start is None or end is None:
        return f"it is {correction.verdict}, but lacks a start or an end"
    for name, value in (("start", start), ("end", end)):
        if not 0 <= value <= MAX_VIDEO_HOURS * 3600:
            return f"its {name} is {value:g}, but must be seconds from 0 to the end of the video"
    if not correction.span or correction.span.length < 1:
        return f"it ends at {end:g} s, which is not at least a frame after its start at {start:g} s"
    return None


def _contradictions(in_order: list[tuple[int, Correction]]) -> dict[int, str]:
    """Nothing tells which of two such decisions is the wrong one, so neither is taken.

    A sample's pairs are judged one by one, and to leave out the moved ones would flatter its estimate.
    """
    timed = [(number, row, span) for number, row in in_order if (span := row.span) and not row.sample]
    faults = {}
    for (first, earlier, before), (second, later, after) in pairwise(timed):
        if before.end > after.start:
            fault = "overlaps" if before.intersection(after) else "is out of the captions' order with"
            for number, one, other in ((first, earlier, later), (second, later, earlier)):
                faults[number] = (
                    f"at {one.start:g} to {one.end:g} s it {fault} {other.text!r} at {other.start:g} to {other.end:g} s"
                )
    return faults
