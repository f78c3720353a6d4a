"""Brings the times of a caption file onto the clock of its video, which starts at the first picture."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

from sslsdata.captions.cues import Cue
from sslsdata.captions.notes import note

# Broadcasters start a programme's timecode at one of these.
BROADCAST_HOURS = (1, 10)
# Live subtitles may be this late, and the aligner copes with that.
_SLACK_SECONDS = 150
# Nobody signs outside these bounds, in seconds for a character of the caption. How2Sign's median is 0.07.
_FASTEST, _SLOWEST = 1 / 60, 0.7


def too_short(text: str, seconds: float) -> str | None:
    """Why so short a time cannot be the truth about this sentence, if it cannot."""
    if seconds < _FASTEST * len(text):
        return f"its time is too short for its text: {seconds:.2f} s for {len(text)} characters"
    return None


def shifted(cues: Sequence[Cue], seconds: float) -> list[Cue]:
    return _retimed(cues, lambda time: time + seconds) if seconds else list(cues)


def from_programme_start(cues: Sequence[Cue], length: float, name: str) -> list[Cue]:
    """Takes a broadcaster's hours off, where only that brings the cues into a video of this length."""
    starts = [cue.seconds[0] for cue in cues if cue.seconds]

    def inside(hours: int) -> int:
        return sum(-_SLACK_SECONDS <= start - 3600 * hours <= 1.05 * length + _SLACK_SECONDS for start in starts)

    # The first subtitle may name the programme, at zero.
    enough = max(inside(0) + 1, len(starts) - 1 - len(starts) // 20)
    for hours in BROADCAST_HOURS if enough <= len(starts) else ():
        if inside(hours) >= enough:
            note(f"Times were counted from {hours:02}:00:00, as broadcasters do", name)
            return shifted(cues, -3600 * hours)
    return list(cues)


def in_seconds(cues: Sequence[Cue], length: float, name: str) -> list[Cue]:
    """For a table, whose numbers have no unit. They are milliseconds if only those suit both the text and the video."""
    timed = [(*cue.seconds, len(cue.text)) for cue in cues if cue.seconds and cue.text]
    if not timed:
        return list(cues)
    last, duration = max(end for _, end, _ in timed), median(end - start for start, end, _ in timed)
    pace = median((end - start) / characters for start, end, characters in timed)
    is_too_slow = last > 1.5 * length and pace > _SLOWEST and duration > 20
    if is_too_slow and duration >= 500 and pace / 1000 >= _FASTEST and last / 1000 <= 1.05 * length + _SLACK_SECONDS:
        note("Times were read as milliseconds", name)
        return _retimed(cues, lambda time: time / 1000)
    if is_too_slow or (len(timed) > 1 and last < _FASTEST / 4 * sum(characters for *_, characters in timed)):
        problem = (
            f"the times of {name} run to {last:g} in a video of {length:g} s, so they may be frames, milliseconds or "
            "some other unit. Give seconds, or name the columns start_ms and end_ms"
        )
        return [Cue(cue.text, problem=problem) for cue in cues]
    return list(cues)


def _retimed(cues: Sequence[Cue], change: Callable[[float], float]) -> list[Cue]:
    return [
        replace(cue, seconds=(round(change(cue.seconds[0]), 6), round(change(cue.seconds[1]), 6)))
        if cue.seconds
        else cue
        for cue in cues
    ]
