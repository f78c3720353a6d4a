"""A hidden Markov model of the lag from one cue to the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sslsdata.records import FRAMES_PER_SECOND
from sslsdata.segmentation.clock.faults import GIVEN, JUMPS, OFFSET, WANDER
from sslsdata.segmentation.clock.fits import Fits
from sslsdata.segmentation.prior import log_student

_GIVEN_SPREAD_FRAMES = 20.0
_FAR_FRAMES = 25.0 * FRAMES_PER_SECOND
# Between jumps the lag creeps by this much a cue, which covers 24 against 23.976 frames a second.
_CREEP_FRAMES = 1.0
# A wandering lag moves by the cues' own precision, which is this variance in cells.
_WANDER_VARIANCE = 0.5
_JUMP_CHANCE = 0.01
# Where footage was cut out, it leaves a hole in the cues.
_JUMP_CHANCE_AT_HOLES = 0.2
_HOLE_FRAMES = 4 * FRAMES_PER_SECOND
_PAUSE_FRAMES = 15.0
_LOST_CHANCE = 0.005
_FOUND_CHANCE = 0.05


@dataclass(frozen=True)
class Course:
    """One way for the lag to run. `gaps` holds the frames before each cue, and `lead` the density of its first lag.

    A lag that moves can also be lost, for a stretch of cues that fit nowhere. Arrays then end with that chance.
    """

    kind: int
    fits: Fits
    gaps: np.ndarray
    lead: np.ndarray

    def last_lag(self) -> tuple[float, np.ndarray]:
        """The log likelihood of all the cues, and the chance of each lag at the last one."""
        if self.kind in (GIVEN, OFFSET):
            logs = np.log(self._first()) + np.log(self.fits.ratios).sum(axis=0, dtype=float)
            chances = np.exp(logs - logs.max())
            return float(logs.max() + np.log(chances.sum())), chances / chances.sum()
        total = 0.0
        for scale, chances in self._forward():  # noqa: B007
            total += np.log(scale)
        return float(total), chances[:-1] + chances[-1] * self._far

    def lags(self, tail: np.ndarray) -> np.ndarray:
        """The chance of each lag at each cue, given the density of the last one. Rows lack the chance of being lost."""
        if self.kind in (GIVEN, OFFSET):
            chances = self.last_lag()[1] * tail
            return np.broadcast_to(chances / chances.sum(), self.fits.ratios.shape)
        rows = np.array([chances for _, chances in self._forward()], dtype=np.float32)
        onward = np.append(tail, tail @ self._far)
        for cue in reversed(range(len(rows))):
            both = rows[cue] * onward
            rows[cue] = both / both.sum()
            onward[:-1] *= self.fits.ratios[cue]
            onward = self._step(onward / onward.max(), cue, backwards=True)
        return rows[:, :-1]

    def _forward(self) -> Iterator[tuple[float, np.ndarray]]:
        chances = np.append(self._first(), 0.0)
        for cue, ratios in enumerate(self.fits.ratios):
            chances = self._step(chances, cue) if cue else chances
            chances[:-1] *= ratios
            scale = chances.sum()
            chances /= scale
            yield scale, chances

    def _first(self) -> np.ndarray:
        near = np.exp(log_student(self.fits.lags / _GIVEN_SPREAD_FRAMES))
        share = {GIVEN: 1.0, OFFSET: 0.0, JUMPS: 0.7, WANDER: 0.3}[self.kind]
        return (share * near / near.sum() + (1 - share) * self._far) * self.lead

    @cached_property
    def _growth(self) -> np.ndarray:
        return np.exp(self.fits.lags / _FAR_FRAMES)

    @cached_property
    def _far(self) -> np.ndarray:
        chances = np.minimum(self._growth, 1 / self._growth)
        return chances / chances.sum()

    def _step(self, chances: np.ndarray, cue: int, *, backwards: bool = False) -> np.ndarray:
        """Carries chances from the cue before to this one, or likelihoods the other way."""
        cell, held, lost = self.fits.cell_frames, chances[:-1], chances[-1]
        variance = _WANDER_VARIANCE if self.kind == WANDER else min((_CREEP_FRAMES / cell) ** 2, _WANDER_VARIANCE)
        moved = np.convolve(held, (variance / 2, 1 - variance, variance / 2), "same")
        if self.kind == JUMPS:
            gap = self.gaps[cue]
            chance = _JUMP_CHANCE_AT_HOLES if abs(gap) > _HOLE_FRAMES else _JUMP_CHANCE
            jumped = self._jump(held[::-1], gap)[::-1] if backwards else self._jump(held, gap)
            moved = (1 - chance) * moved + chance * jumped
        moved *= 1 - _LOST_CHANCE
        if backwards:
            stays_lost = _FOUND_CHANCE * held @ self._far + (1 - _FOUND_CHANCE) * lost
            return np.append(moved + _LOST_CHANCE * lost, stays_lost)
        stays_lost = _LOST_CHANCE * held.sum() + (1 - _FOUND_CHANCE) * lost
        return np.append(moved + _FOUND_CHANCE * lost * self._far, stays_lost)

    def _jump(self, chances: np.ndarray, gap: float) -> np.ndarray:
        """Half of all jumps close the gap between the cues to an ordinary pause. The rest go anywhere."""
        cell, size = self.fits.cell_frames, len(chances)
        pauses = np.exp(-np.arange(0, 4 * _PAUSE_FRAMES, cell) / _PAUSE_FRAMES)
        closed = np.convolve(chances, pauses / pauses.sum())
        origins = np.arange(size) + round(gap / cell)
        closed = np.where((origins >= 0) & (origins < len(closed)), closed.take(origins, mode="clip"), 0.0)
        growth = self._growth
        anywhere = np.cumsum(chances * growth) / growth + np.cumsum((chances / growth)[::-1])[::-1] * growth - chances
        return (closed + anywhere * np.tanh(cell / _FAR_FRAMES / 2)) / 2
