"""Raw measures of motion, made comparable between signers, framings and lights.

Each signal is relative to the half minute around it, so nothing here depends on how large or bright the signer is.
Lengths are in steps of two frames.
"""

from dataclasses import dataclass

import numpy as np

from sslsdata.segmentation.labels import runs_of

# The columns of `measure_motion`. A moment is the same sum with each pixel weighted by its row, from 0 to 1 downwards.
MEASURES = ("motion", "motion_moment", "rise", "texture", "texture_moment", "oddness", "head_oddness")

_SURROUNDINGS_STEPS = 375
_SMOOTHING_STEPS = 13
_LARGEST_SCORE = 2.5
_LARGEST_ACTIVITY = 1.5
# Keeps the log finite, and makes all motion below this share of the usual alike.
_REST_SHARE = 0.1
# Interpreters wait up to about five seconds within a sentence.
_IDLE_STEPS = 100
_IDLE_SHARE = 0.08
# In grey levels per pixel. Less is no movement. More is usual only in other footage, beside which signing looks still.
_LEAST_MOTION = 0.02
_MOST_USUAL_MOTION = 1.0
# A signer who takes up a hundredth of the picture still moves it by more than this.
_FROZEN_MOTION = 0.002
_FROZEN_STEPS = 25
# The spread of motion over its floor. Noise and steady pans stay below the first, and signing lies above the second.
_CONTRASTS = (0.1, 0.25)
_FEWEST_STEPS = 13


@dataclass(frozen=True)
class Signals:
    """One value per step, near zero in ordinary signing and of about unit spread.

    `activity` is the log of the amount of motion, `rise` its upward direction, `lowness` how low the hands are, and
    `oddness` how far the posture is from the usual one (`head_oddness` for the head alone). `is_idle` marks
    stillness too long to be within a sentence. `trust` falls from 1 to 0 for a video in which movement and rest do
    not alternate.
    """

    activity: np.ndarray
    rise: np.ndarray
    lowness: np.ndarray
    oddness: np.ndarray
    head_oddness: np.ndarray
    is_idle: np.ndarray
    trust: float


def read_signals(measures: np.ndarray) -> Signals:
    motion, motion_moment, rise, texture, texture_moment, oddness, head_oddness = measures.T.astype(float)
    smooth = smoothed(motion, _SMOOTHING_STEPS)
    # Noise and a moving backdrop lift even the stillest moments.
    floor = np.quantile(smooth, 0.01)
    trust = float(np.interp(smooth.std() / (floor + _LEAST_MOTION), _CONTRASTS, (0.0, 1.0)))
    if len(motion) < _FEWEST_STEPS or not trust:
        still = np.zeros(len(motion))
        return Signals(still, still, still, still, still, is_idle=still.astype(bool), trust=0.0)
    own, usual = np.maximum(motion - floor, 0.0), usual_motion(np.maximum(smooth - floor, 0.0))
    is_idle = idle_steps(own, min(usual, _MOST_USUAL_MOTION), _IDLE_STEPS)
    is_busy = ~is_idle
    level = np.maximum(around(np.minimum(own, 4 * usual), is_busy), _IDLE_SHARE * min(usual, _MOST_USUAL_MOTION))
    # Hands carry texture with them whether they are lighter or darker than what is behind.
    signing_row = around(motion_moment, is_busy) / np.maximum(around(motion, is_busy), _LEAST_MOTION)
    lowness = _centred(texture_moment, is_busy) - signing_row * _centred(texture, is_busy)
    return Signals(
        activity=np.minimum(np.log(own / level + _REST_SHARE), _LARGEST_ACTIVITY),
        rise=standardised(rise * own / (own + 0.2 * level), is_busy),
        lowness=standardised(lowness, is_busy),
        oddness=standardised(oddness, is_busy),
        head_oddness=standardised(head_oddness, is_busy),
        is_idle=is_idle,
        trust=trust,
    )


def frozen_steps(measures: np.ndarray) -> np.ndarray:
    """True where the picture stands for two seconds or more, or from start to end. A change of slide is no motion."""
    is_frozen = measures[:, MEASURES.index("motion")] < _FROZEN_MOTION
    return long_runs(is_frozen, min(_FROZEN_STEPS, len(is_frozen)))


def usual_motion(motion: np.ndarray) -> float:
    """The median, with weights that keep both a long wait and a short burst from deciding it."""
    return float(np.quantile(motion, 0.5, weights=np.sqrt(motion), method="inverted_cdf"))


def idle_steps(motion: np.ndarray, usual: float, shortest_steps: int) -> np.ndarray:
    """True in long stretches with next to no motion. A twitch does not end one."""
    is_still = smoothed(np.minimum(motion, 4 * _IDLE_SHARE * usual), shortest_steps // 8 | 1) < _IDLE_SHARE * usual
    return long_runs(is_still, shortest_steps)


def window_means(values: np.ndarray, first: int, last: int) -> np.ndarray:
    """For each position, the mean of the steps from `first` up to `last` after it. The ends stay level."""
    margin = max(abs(first), abs(last))
    sums = np.concatenate([[0.0], np.cumsum(np.pad(values, margin, mode="edge"), dtype=float)])
    positions = np.arange(len(values) + 1) + margin
    return (sums[positions + last] - sums[positions + first]) / (last - first)


def smoothed(values: np.ndarray, odd_steps: int) -> np.ndarray:
    return window_means(values, -(odd_steps // 2), odd_steps // 2 + 1)[:-1]


def long_runs(marks: np.ndarray, shortest_steps: int) -> np.ndarray:
    kept = np.zeros(len(marks), dtype=bool)
    for run in runs_of(marks):
        kept[run.start : run.end] = run.length >= shortest_steps
    return kept


def around(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean of the surrounding steps that count, so that a title card does not shift the signing beside it."""
    steps, half = np.arange(len(values)), _SURROUNDINGS_STEPS // 2
    totals = np.pad(np.cumsum([values * counts, counts], axis=1), ((0, 0), (1, 0)))
    sums, numbers = totals[:, np.minimum(steps + half + 1, len(values))] - totals[:, np.maximum(steps - half, 0)]
    return sums / np.maximum(numbers, 1)


def _centred(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return values - around(values, counts)


def standardised(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    deviations = _centred(values, counts) * counts
    # The mean absolute deviation of a normal curve is 0.8 of its spread.
    spread = around(np.abs(deviations), counts) / 0.8
    return np.clip(deviations / (spread + 1e-6), -_LARGEST_SCORE, _LARGEST_SCORE)
