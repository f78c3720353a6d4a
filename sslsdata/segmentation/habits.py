"""Estimates a video's pace and share of mismatched captions from coarse passes over it."""

from dataclasses import dataclass, replace

import numpy as np

from sslsdata.records import FRAMES_PER_SECOND
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.grid import Grid, Habits, Problem
from sslsdata.segmentation.lattice import backward, forward
from sslsdata.segmentation.prior import DEGREES_OF_FREEDOM

_SLOWEST_PACE = 3.0
_STILL_WINDOW_FRAMES = 5 * FRAMES_PER_SECOND
_STILL_LOG_ODDS = 3.0
_NEGLIGIBLE = 1e-4
# The prior's shares of mismatch count as this many sentences of the video itself.
_PRIOR_SENTENCES = 30
# Were skipping cheap, a slower pace and the best-fitting captions alone would explain any video.
_MAX_UNSIGNED = 0.05
_MAX_UNCAPTIONED = 0.15


@dataclass(frozen=True)
class Survey:
    """What one pass found: better habits, and the frames between which each gap lies.

    It is cramped where the path presses on the edge of a band, and settled where the habits hardly changed.
    """

    habits: Habits
    low_frames: np.ndarray
    high_frames: np.ndarray
    is_cramped: bool
    is_settled: bool


def signing_clock(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Each position's frame, and the frames of signing before it. Long still stretches hardly count."""
    half = max(1, _STILL_WINDOW_FRAMES // evidence.stride // 2)
    sums, steps = np.concatenate([[0.0], np.cumsum(evidence.pause)]), np.arange(evidence.steps)
    is_still = sums[np.minimum(steps + half, evidence.steps)] - sums[np.maximum(steps - half, 0)] > _STILL_LOG_ODDS
    positions = np.minimum(np.arange(evidence.steps + 1) * evidence.stride, evidence.frames)
    return positions, np.concatenate([[0.0], np.cumsum(np.diff(positions) * np.where(is_still, 0.02, 1.0))])


def initial_habits(problem: Problem) -> Habits:
    prior, expected = problem.prior, problem.mean_frames
    pauses = prior.between
    pause_frames = (len(expected) - 1) * pauses.short_share * pauses.short_frames
    available = signing_clock(problem.evidence)[1][-1]
    pace = available / (expected.sum() + pause_frames)
    if cued := [(cue.length, frames) for cue, frames in zip(problem.cues, expected, strict=True) if cue]:
        cue_frames, text_frames = np.sum(cued, axis=0)
        pace = min(pace, cue_frames / text_frames)
    if len(expected) * problem.evidence.stride > available / 2:
        pace = problem.evidence.frames / expected.sum()
    return Habits(float(np.clip(pace, 0.02, _SLOWEST_PACE)), prior.unsigned, prior.uncaptioned)


def survey(grid: Grid, habits: Habits) -> Survey:
    problem, lattice = grid.problem, grid.lattice(habits)
    count = len(problem.expected_frames)
    lows, highs = np.zeros(count + 1), np.zeros(count + 1)
    signed, frames, uncaptioned = np.zeros(count), np.ones(count), 0.0
    for posterior in backward(lattice, forward(lattice)):
        sentence, positions = posterior.sentence, posterior.first + np.arange(len(posterior.starts))
        reached = positions[_support(posterior.reached)]
        lows[sentence + 1], highs[sentence + 1] = reached[0], max(highs[sentence + 1], reached[-1])
        highs[sentence] = positions[_support(posterior.starts)].max(initial=0)
        signed[sentence] = posterior.signed
        frames[sentence] = (posterior.ends - posterior.starts) @ positions * grid.stride / max(posterior.signed, 1e-6)
        uncaptioned += posterior.uncaptioned_after
    presses_low = (lows <= grid.lows) & (grid.lows > 0)
    presses_high = (highs >= grid.highs) & (grid.highs < grid.last)
    better = replace(
        habits,
        pace=_estimate_pace(problem, habits.pace, np.maximum(frames, 1.0), signed),
        unsigned=min(_estimate_share(count - signed.sum(), count, problem.prior.unsigned), _MAX_UNSIGNED),
        uncaptioned=min(_estimate_share(uncaptioned, count, problem.prior.uncaptioned), _MAX_UNCAPTIONED),
    )
    mismatch_change = abs(better.unsigned - habits.unsigned) + abs(better.uncaptioned - habits.uncaptioned)
    highs[-1] = grid.last
    return Survey(
        habits=better,
        low_frames=(lows - 2) * grid.stride,
        high_frames=(highs + 2) * grid.stride,
        is_cramped=bool((presses_low | presses_high)[1:-1].any()),
        is_settled=abs(np.log(better.pace / habits.pace)) < 0.04 and mismatch_change < 0.03,
    )


def _support(chances: np.ndarray) -> np.ndarray:
    """True from where the chances stop being negligible to where they are so again."""
    totals = np.cumsum(chances)
    return (totals > _NEGLIGIBLE) & (totals - chances < totals[-1] - _NEGLIGIBLE)


def _estimate_pace(problem: Problem, pace: float, frames: np.ndarray, signed: np.ndarray) -> float:
    """One reweighted step towards the most likely pace. Sentences far from it, and a far prior, weigh less."""
    paces = np.append(frames / problem.mean_frames, 1.0)
    spreads = np.append(problem.spreads, problem.prior.durations.pace_spread)
    deviations = np.log(paces / pace) / spreads
    weights = np.append(signed, 1.0) / spreads**2 / (DEGREES_OF_FREEDOM + deviations**2)
    return min(float(np.average(paces, weights=weights)), _SLOWEST_PACE)


def _estimate_share(found: float, count: int, prior_share: float) -> float:
    return float(found + _PRIOR_SENTENCES * prior_share) / (count + _PRIOR_SENTENCES)
