"""Turns evidence, text, cues and fixed spans into the scores of a lattice, at a chosen coarseness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.lattice import Gaps, Lattice, Terms
from sslsdata.alignment.prior import Prior, log_student
from sslsdata.records import Span

_LONGEST_IN_EXPECTED_DURATIONS = 5
_ALWAYS_ALLOWED_FRAMES = 300
# Half the variance of the noise, in units of its spread.
_SKEW = 0.8
# Nine in ten sentences are longer than their median less this many spreads.
_SURE_SPREADS = 1.5
_UNCAPTIONED_SPREAD = 0.5
# What rounding to the grid adds to a spread, in cells.
_ROUNDING_SPREAD = 0.4
# Paces beyond these are seldom a signer's own.
_SLACK_PACES = (0.65, 2.0)
# The mean of `-log_student`. With it a sentence near its cues neither gains nor loses against being unsigned.
_TYPICAL_CUE_COST = 0.66


@dataclass(frozen=True)
class Problem:
    """One video to align. `expected_frames` are at the prior's own pace."""

    evidence: Evidence
    prior: Prior
    expected_frames: np.ndarray
    spreads: np.ndarray
    cues: Sequence[Span | None]
    fixed: Mapping[int, Span]

    @property
    def mean_frames(self) -> np.ndarray:
        """Durations are skewed, so their means, which add up to the video, exceed the medians in `expected_frames`."""
        return self.expected_frames * np.exp(_SKEW * self.spreads**2)


@dataclass(frozen=True)
class Habits:
    """What differs from video to video, and is estimated from each."""

    pace: float
    unsigned: float
    uncaptioned: float


class Grid:
    """Positions that lie `pooling` steps of the evidence apart, with a band for each gap given in frames."""

    def __init__(self, problem: Problem, pooling: int, low_frames: np.ndarray, high_frames: np.ndarray) -> None:
        evidence = problem.evidence
        self.problem = problem
        self.pooling = pooling
        self.stride = evidence.stride * pooling
        self.last = max(1, round(evidence.steps / pooling))
        self._fixed = self._round_fixed()
        self.lows, self.highs = self._connect(np.floor(low_frames / self.stride), np.ceil(high_frames / self.stride))
        self._start, self._end, self._pause_sums = self._pool(
            evidence.start, evidence.end, evidence.pause, 0, self.last
        )
        self._matches: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def to_frames(self, positions: np.ndarray) -> np.ndarray:
        """The last position is the end of the video, even where the last step is shorter or longer."""
        frames = self.problem.evidence.frames
        return np.where(positions >= self.last, frames, np.minimum(positions * self.stride, frames))

    def lattice(self, habits: Habits) -> Lattice:
        prior = self.problem.prior
        typical_frames = habits.pace * float(np.median(self.problem.expected_frames))
        gaps = Gaps(
            stride=self.stride,
            start=self._start,
            end=self._end,
            pause_sums=self._pause_sums,
            between=prior.between,
            outer=prior.outer,
            uncaptioned=habits.uncaptioned,
            uncaptioned_durations=self._durations(typical_frames, _UNCAPTIONED_SPREAD),
        )
        return Lattice(self.lows, self.highs, gaps, lambda sentence: self._terms(sentence, habits))

    def _terms(self, sentence: int, habits: Habits) -> Terms:
        problem, first, last = self.problem, int(self.lows[sentence]), int(self.highs[sentence + 1])
        if span := self._fixed.get(sentence):
            positions = np.arange(first, last + 1)
            start, end = (np.where(positions == edge, 0.0, -np.inf) for edge in (span.start, span.end))
            return Terms(start, end, np.ones(span.length + 1), -np.inf)
        start, end = self._start[first : last + 1], self._end[first : last + 1]
        if problem.evidence.has_content:
            if sentence not in self._matches:
                self._matches[sentence] = self._match(sentence, first, last)
            start, end = start + self._matches[sentence][0], end + self._matches[sentence][1]
        if cue := problem.cues[sentence]:
            errors, frames = problem.prior.cues, np.arange(first, last + 1) * self.stride
            start = start + self._near(frames - cue.start, errors.start_spread_frames)
            end = end + self._near(frames - cue.end, errors.end_spread_frames)
        slack = min(max(habits.pace, _SLACK_PACES[0]), _SLACK_PACES[1]) ** problem.prior.durations.slack_exponent
        durations = self._durations(habits.pace * problem.expected_frames[sentence], slack * problem.spreads[sentence])
        return Terms(start, end, durations * (1 - habits.unsigned), float(np.log(habits.unsigned)))

    def _near(self, error_frames: np.ndarray, spread_frames: float) -> np.ndarray:
        return log_student(error_frames / np.hypot(spread_frames, _ROUNDING_SPREAD * self.stride)) + _TYPICAL_CUE_COST

    def _match(self, sentence: int, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """The sum over a span is a difference of running totals, so it folds into the scores of the two edges."""
        evidence = self.problem.evidence
        first_step = max(first * self.pooling - self.pooling // 2, 0)
        last_step = evidence.steps if last == self.last else min((last + 1) * self.pooling, evidence.steps)
        sure_frames = self.problem.expected_frames[sentence] * np.exp(-_SURE_SPREADS * self.problem.spreads[sentence])
        inside, start, end = evidence.content_scores(
            sentence, first_step, last_step, sure_steps=sure_frames / evidence.stride
        )
        start, end, sums = self._pool(start, end, inside, first, last)
        return (start - sums).astype(np.float32), (end + sums).astype(np.float32)

    def _pool(
        self, start: np.ndarray, end: np.ndarray, per_step: np.ndarray, first: int, last: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Edge scores and running totals at positions `first` to `last`, from arrays that begin half a cell before."""
        origin = max(first * self.pooling - self.pooling // 2, 0)
        centres = np.minimum(np.arange(first, last + 1) * self.pooling - origin, len(per_step))
        cells = np.maximum(centres - self.pooling // 2, 0)
        cell_end = len(start) if last == self.last else cells[-1] + self.pooling
        sizes = np.maximum(np.diff(cells, append=min(cell_end, len(start))), 1)
        start, end = (np.logaddexp.reduceat(edge[:cell_end], cells) - np.log(sizes) for edge in (start, end))
        return start, end, np.concatenate([[0.0], np.cumsum(per_step, dtype=float)])[centres]

    def _durations(self, expected_frames: float, spread: float) -> np.ndarray:
        longest = max(_LONGEST_IN_EXPECTED_DURATIONS * expected_frames, _ALWAYS_ALLOWED_FRAMES)
        frames = np.arange(1, longest // self.stride + 2) * self.stride
        spread = np.hypot(spread, _ROUNDING_SPREAD * self.stride / expected_frames)
        density = np.exp(log_student(np.log(frames / expected_frames) / spread)) / frames
        return np.concatenate([[0.0], density / density.sum()])

    def _round_fixed(self) -> dict[int, Span]:
        """Fixed spans as positions, in order even where the user's overlap."""
        rounded, reached = {}, 0
        for sentence, span in sorted(self.problem.fixed.items()):
            start = min(max(round(span.start / self.stride), reached), self.last)
            reached = min(max(round(span.end / self.stride), start), self.last)
            rounded[sentence] = Span(start, reached)
        return rounded

    def _connect(self, lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Widens bands until a path exists: through both ends and every fixed span, with neighbours touching."""
        lows, highs = np.clip(lows, 0, self.last).astype(int), np.clip(highs, 0, self.last).astype(int)
        lows[0], highs[-1] = 0, self.last
        for sentence, span in self._fixed.items():
            for gap, position in ((sentence, span.start), (sentence + 1, span.end)):
                lows[gap], highs[gap] = min(lows[gap], position), max(highs[gap], position)
        lows = np.minimum.accumulate(lows[::-1])[::-1]
        highs[:-1] = np.maximum(highs[:-1], lows[1:])
        return lows, np.maximum.accumulate(np.maximum(highs, lows))
