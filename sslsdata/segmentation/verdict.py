"""What became of one video's cues, in words that a user can act on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sslsdata.records import FRAMES_PER_SECOND, Span, to_seconds
from sslsdata.segmentation.aligner import Alignment
from sslsdata.segmentation.clock.faults import JUMPS, WANDER
from sslsdata.segmentation.clock.reading import Clock
from sslsdata.segmentation.evidence import Evidence

State = Literal["confirmed", "repaired", "speech-timed", "unconfirmed", "contradicted", "untimed", "no signer"]

_LAG_POINTS = 60
_LEAST_JUMP_FRAMES = 2 * FRAMES_PER_SECOND
_JUMPS_NAMED = 3
_CHECK = "Check a few pairs in the report."
_ADVICE: dict[State, str] = {
    "unconfirmed": f"{_CHECK} Correcting two or three far apart repairs a wrong clock.",
    "repaired": f"The picture could not confirm the repair. {_CHECK}",
    "speech-timed": f"The signing follows the speech by a lag that the picture could not confirm. {_CHECK}",
    "untimed": f"{_CHECK} Long videos need caption times, --speech, or a trained model that finds their words.",
    "contradicted": "Check that these are this video's captions. If only the times are wrong, use --ignore-cue-times.",
    "no signer": "Check that the video plays, and that --crop shows the signer.",
}


@dataclass(frozen=True)
class Verdict:
    """`detail` says how cues were repaired, or what speaks against them.

    `lags` has pairs of seconds: a cue's time, and how much later its signing is. The cues are `is_confirmed` by the
    evidence, and a source `matches_content`, if that earns a confidence of 0.9. Sources in `set_aside` did not suit.
    """

    state: State
    detail: str = ""
    lags: tuple[tuple[float, float], ...] = ()
    is_confirmed: bool = False
    matches_content: bool = False
    set_aside: tuple[str, ...] = ()

    @property
    def is_borne_out(self) -> bool:
        return self.is_confirmed or self.matches_content

    @property
    def advice(self) -> str:
        """Empty where nothing need be done."""
        return "" if self.is_borne_out else _ADVICE.get(self.state, "")


def verdict_on(
    cues: Sequence[Span | None], alignment: Alignment, evidence: Evidence, holds: np.ndarray, *, matches_content: bool
) -> Verdict:
    """`holds` is the chance, for each sentence, that nothing is wrong with the video or its captions."""
    clock = alignment.clock
    if evidence.is_still.all():
        return Verdict("no signer", "nothing moves in the picture, or no hand is seen")
    if evidence.liveliness < 1 and not matches_content:
        return Verdict("no signer", "what moves in the picture is unlike signing")
    if not clock:
        if holds.mean() >= 0.5:
            return Verdict("untimed", matches_content=matches_content)
        amount = "little" if alignment.habits.pace > 1 else "much"
        return Verdict("contradicted", f"there is far too {amount} text for the length of the signing")
    moves = [(old.start, new.start - old.start) for old, new in zip(cues, clock.cues, strict=True) if old and new]
    times, lags = np.array(moves).T
    verdict = Verdict("unconfirmed", lags=_thinned(times, lags), matches_content=matches_content)
    if not clock.is_confirmed and (unseen := alignment.is_unseen.mean()) > 0.5:
        return replace(verdict, state="contradicted", detail=f"{unseen:.0%} of the cues lie where nobody signs")
    if not clock.is_confirmed and clock.holds.mean() < 0.5:
        ending = ", so they were cut by their content" if matches_content else ""
        return replace(verdict, state="contradicted", detail=f"no one clock fits the cues to the signing{ending}")
    verdict = replace(verdict, is_confirmed=clock.is_confirmed)
    if lags.any():
        return replace(verdict, state="repaired", detail=_repair(clock, times, lags))
    return replace(verdict, state="confirmed") if clock.is_confirmed else verdict


def lags_between(given: Sequence[Span | None], moved: Sequence[Span | None]) -> tuple[tuple[float, float], ...]:
    moves = [(old.start, new.start - old.start) for old, new in zip(given, moved, strict=True) if old and new]
    return _thinned(*np.array(moves).T) if moves else ()


def _repair(clock: Clock, times: np.ndarray, lags: np.ndarray) -> str:
    lags = lags - (clock.rate - 1) * times
    parts = [f"cue times multiplied by {clock.rate:.3f}"] * (clock.rate != 1)
    jumps = np.flatnonzero((np.abs(np.diff(lags)) >= _LEAST_JUMP_FRAMES) & (clock.course == JUMPS)) + 1
    if clock.course == WANDER or len(jumps) > _JUMPS_NAMED:
        return ", ".join([*parts, f"cues moved by {to_seconds(lags.min()):+.1f} to {to_seconds(lags.max()):+.1f} s"])
    for first, part in zip([0, *jumps], np.split(lags, jumps), strict=True):
        seconds = to_seconds(float(np.median(part)))
        if first or abs(seconds) >= 0.5 or not (parts or len(jumps)):
            minutes, rest = divmod(max(round(to_seconds(times[first])), 0), 60)
            parts.append(f"cues{f' from {minutes}:{rest:02d}' if first else ''} moved by {seconds:+.1f} s")
    return ", ".join(parts)


def _thinned(times: np.ndarray, lags: np.ndarray) -> tuple[tuple[float, float], ...]:
    chosen = np.unique(np.linspace(0, len(times) - 1, _LAG_POINTS if lags.any() else 2).round().astype(int))
    return tuple((to_seconds(int(times[each])), to_seconds(int(lags[each]))) for each in chosen)
