"""The verdict on each video's captions, in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sslsdata.alignment.timing import JUMPS, WANDER, Timing
from sslsdata.records import FRAMES_PER_SECOND, Span, to_seconds

State = Literal["confirmed", "repaired", "speech-timed", "unconfirmed", "contradicted", "untimed", "no signer"]

_LAG_POINTS = 60
_LEAST_JUMP_FRAMES = 2 * FRAMES_PER_SECOND
_JUMPS_NAMED = 3
_CHECK = "Check a few pairs in the report."
_ADVICE: dict[State, str] = {
    "unconfirmed": f"{_CHECK} Correcting two or three far apart repairs a wrong timing.",
    "repaired": f"The video could not confirm the repair. {_CHECK}",
    "speech-timed": f"The signing follows the speech by a lag that the video could not confirm. {_CHECK}",
    "untimed": _CHECK,
    "contradicted": "Check that these are this video's captions.",
    "no signer": "Check that the video plays, and that --crop shows the signer.",
}


@dataclass(frozen=True)
class Verdict:
    """`detail` says how the cues were repaired, or what speaks against the captions.

    `lags` has pairs of seconds: a cue's time, and how much later its signing is. It `is_confirmed` if the evidence
    confirms the cues or the captions' words. The sources in `set_aside` were given no weight in this video.
    """

    state: State
    detail: str = ""
    lags: tuple[tuple[float, float], ...] = ()
    is_confirmed: bool = False
    set_aside: tuple[str, ...] = ()

    @property
    def advice(self) -> str:
        """Empty where nothing need be done."""
        return "" if self.is_confirmed else _ADVICE.get(self.state, "")


def lags_between(given: Sequence[Span | None], moved: Sequence[Span | None]) -> tuple[tuple[float, float], ...]:
    """Return enough points of `Verdict.lags` to draw."""
    times, lags = _moves(given, moved)
    chosen = np.unique(np.linspace(0, len(times) - 1, min(len(times), _LAG_POINTS if lags.any() else 2)).round())
    return tuple((to_seconds(int(times[each])), to_seconds(int(lags[each]))) for each in chosen.astype(int))


def describe_repair(given: Sequence[Span | None], timing: Timing) -> str:
    """Say how the cues were moved. It is empty if they were not, or only within their own precision."""
    times, lags = _moves(given, timing.cues)
    if not lags.any() or (
        timing.rate == 1
        and timing.course in (JUMPS, WANDER)
        and np.abs(lags).mean() < timing.spread_frames
        and not timing.follows_signing
    ):
        return ""
    lags = lags - (timing.rate - 1) * times
    parts = [f"cue times multiplied by {timing.rate:.3f}"] * (timing.rate != 1)
    jumps = np.flatnonzero((np.abs(np.diff(lags)) >= _LEAST_JUMP_FRAMES) & (timing.course == JUMPS)) + 1
    if timing.course == WANDER or len(jumps) > _JUMPS_NAMED:
        return ", ".join([*parts, f"cues moved by {to_seconds(lags.min()):+.1f} to {to_seconds(lags.max()):+.1f} s"])
    for first, part in zip([0, *jumps], np.split(lags, jumps), strict=True):
        seconds = to_seconds(float(np.median(part)))
        if first or abs(seconds) >= 0.5 or not (parts or len(jumps)):
            minutes, rest = divmod(max(round(to_seconds(times[first])), 0), 60)
            parts.append(f"cues{f' from {minutes}:{rest:02d}' if first else ''} moved by {seconds:+.1f} s")
    return ", ".join(parts)


def _moves(given: Sequence[Span | None], moved: Sequence[Span | None]) -> np.ndarray:
    moves = [(old.start, new.start - old.start) for old, new in zip(given, moved, strict=True) if old and new]
    return np.array(moves).reshape(-1, 2).T
