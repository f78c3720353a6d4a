"""What may be wrong with a video's cues, and how common each fault is in a corpus.

The signing of a sentence lies at `rate * cue + lag`, give or take the cues' precision.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np

# The spread of a cue's error in frames: set on the signing, near it, or on the speech that it interprets.
PRECISION_FRAMES = (3.0, 12.0, 30.0)
FOLLOWS_SIGNING = slice(0, 2)
# What the lag does: stay near zero, stay anywhere, jump now and then, or wander.
GIVEN, OFFSET, JUMPS, WANDER = range(4)
# Ratios of the usual frame rates. The slight ones are PAL against film.
_SLIGHT_RATES = (25 / 23.976, 25 / 24)
_GROSS_RATES = (6 / 5, 5 / 4, 4 / 3, 3 / 2, 2.0)
RATES = (1.0, *(each for rate in _SLIGHT_RATES + _GROSS_RATES for each in (rate, 1 / rate)))
GROSS_RATES = range(1 + 2 * len(_SLIGHT_RATES), len(RATES))

# The defaults count as this many videos of the corpus.
_PRIOR_VIDEOS = 5
_ROUNDS = 200
_LEAST_LEAD = 4.0


@dataclass(frozen=True)
class Likelihoods:
    """One video's log likelihoods, with the axes precision, course of the lag, rate and kind of end.

    `unrelated` is that of cues which say nothing about this video.
    """

    table: np.ndarray
    unrelated: float


@dataclass(frozen=True)
class Faults:
    """The share of videos with each value of an axis of `Likelihoods`. The last of `precisions` is for unrelated cues.

    The defaults are cautious: it takes clear evidence to move a cue.
    """

    precisions: tuple[float, ...] = (0.15, 0.15, 0.65, 0.05)
    courses: tuple[float, ...] = (0.77, 0.08, 0.12, 0.03)
    rates: tuple[float, ...] = (0.981, *(0.004,) * 2 * len(_SLIGHT_RATES), *(0.0003,) * len(GROSS_RATES))
    ends: tuple[float, ...] = (0.6, 0.17, 0.06, 0.05, 0.04, 0.03, 0.05)

    def posterior(self, likelihoods: Likelihoods) -> tuple[np.ndarray, float]:
        """The chance of each cell of the table, and that the cues are unrelated."""
        peak = max(likelihoods.table.max(), likelihoods.unrelated)
        table = np.exp(likelihoods.table - peak) * self._cells()
        unrelated = np.exp(likelihoods.unrelated - peak) * self.precisions[-1]
        return table / (table.sum() + unrelated), float(unrelated / (table.sum() + unrelated))

    @classmethod
    def learn(cls, videos: Sequence[Likelihoods]) -> Self:
        """Expectation and maximisation. A fault must be in more than one video to count as the corpus's."""
        default = cls()
        if len(videos) < 2:
            return default
        peaks = np.array([max(video.table.max(), video.unrelated) for video in videos])
        tables = np.exp(np.array([video.table.ravel() for video in videos]) - peaks[:, None])
        unrelated = np.exp(np.array([video.unrelated for video in videos]) - peaks)

        def climb(faults: Faults) -> tuple[float, list[np.ndarray]]:
            for _ in range(_ROUNDS):
                cells, apart = faults._cells(), faults.precisions[-1] * unrelated
                weights = 1 / (tables @ cells.ravel() + apart)
                found = cells * (weights @ tables).reshape(cells.shape)
                counts = [np.einsum(f"pcre->{axis}", found) for axis in "pcre"]
                counts[0] = np.append(counts[0], weights @ apart)
                faults = cls(*map(_shares, counts, astuple(default)))
            return -float(np.log(weights).sum()), counts

        # Partial captions explain a slow clock nearly as well, so from the defaults a shared rate may never be found.
        usual, open_minded = climb(default), climb(replace(default, rates=(1 / len(RATES),) * len(RATES)))
        counts = open_minded[1] if open_minded[0] > usual[0] + _LEAST_LEAD else usual[1]
        return cls(*map(_shares, map(_less_one_video, counts, astuple(default)), astuple(default)))

    def _cells(self) -> np.ndarray:
        return np.einsum("p,c,r,e->pcre", self.precisions[:-1], self.courses, self.rates, self.ends)


def _shares(counts: np.ndarray, defaults: tuple[float, ...]) -> tuple[float, ...]:
    shares = counts + _PRIOR_VIDEOS * np.array(defaults)
    return tuple((shares / shares.sum()).tolist())


def _less_one_video(counts: np.ndarray, defaults: tuple[float, ...]) -> np.ndarray:
    """Up to one video more than expected is no sign, or a video's doubtful fault would vouch for itself."""
    return counts - np.clip(counts - counts.sum() * np.array(defaults), 0, 1)
