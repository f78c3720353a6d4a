"""Turns evidence, text, cues and fixed spans into the scores of a lattice, at a chosen coarseness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.lattice import Gaps, Lattice, Terms
from sslsdata.alignment.prior import Prior, log_student, text_lengths
from sslsdata.records import FRAMES_PER_SECOND, Span

_LEARNT_DURATION_WEIGHT = 0.6
_STILL_WINDOW_FRAMES = 5 * FRAMES_PER_SECOND
_STILL_LOG_ODDS = 3.0
SLOWEST_PACE = 3.0
COARSE_STEPS_PER_SENTENCE = 6
_LONGEST_IN_EXPECTED_DURATIONS = 5
_ALWAYS_ALLOWED_FRAMES = 300
# Half the variance of the noise, in units of its spread.
_SKEW = 0.8
_UNCAPTIONED_SPREAD = 0.5
# What rounding to the grid adds to a spread, in cells.
_ROUNDING_SPREAD = 0.4
# Paces beyond these are seldom a signer's own.
_SLACK_PACES = (0.65, 2.0)
# A path that stays uncertain however wide the band must not exhaust the memory.
_MAX_POSITIONS_PER_BAND = 6000
_MAX_POSITIONS = 30_000_000


@dataclass(frozen=True)
class Problem:
    """One video to align. `sentences` are those to place, as the evidence numbers them, and `fixed` counts in them.

    `expected_frames` are at the prior's own pace, and `spreads` are those of their logarithms.
    """

    evidence: Evidence
    prior: Prior
    sentences: Sequence[int]
    expected_frames: np.ndarray
    spreads: np.ndarray
    cues: Sequence[Span | None]
    fixed: Mapping[int, Span]

    @classmethod
    def of(
        cls,
        evidence: Evidence,
        texts: Sequence[str],
        prior: Prior,
        sentences: Sequence[int],
        cues: Sequence[Span | None],
        fixed: Mapping[int, Span],
    ) -> Self:
        """`texts`, `cues` and `fixed` are those of the whole video."""
        lengths = text_lengths(texts[each] for each in sentences)
        expected = prior.durations.expected_frames(lengths)
        if evidence.expected_frames is not None:
            expected *= (evidence.expected_frames[sentences] / expected) ** _LEARNT_DURATION_WEIGHT
        own_fixed = {position: fixed[each] for position, each in enumerate(sentences) if each in fixed}
        own_cues = [cues[each] for each in sentences]
        return cls(evidence, prior, sentences, expected, prior.durations.spreads(lengths), own_cues, own_fixed)

    @property
    def mean_frames(self) -> np.ndarray:
        """Durations are skewed, so their means, which add up to the video, exceed the medians in `expected_frames`."""
        return self.expected_frames * np.exp(_SKEW * self.spreads**2)

    @cached_property
    def signing_time(self) -> tuple[np.ndarray, np.ndarray]:
        """Each position's frame, and the frames of signing before it. Long still stretches hardly count."""
        evidence = self.evidence
        half = max(1, _STILL_WINDOW_FRAMES // evidence.stride // 2)
        sums, steps = np.concatenate([[0.0], np.cumsum(evidence.pause)]), np.arange(evidence.steps)
        is_still = sums[np.minimum(steps + half, evidence.steps)] - sums[np.maximum(steps - half, 0)] > _STILL_LOG_ODDS
        positions = np.minimum(np.arange(evidence.steps + 1) * evidence.stride, evidence.frames)
        return positions, np.concatenate([[0.0], np.cumsum(np.diff(positions) * np.where(is_still, 0.02, 1.0))])

    @cached_property
    def first_pace(self) -> float:
        """The pace at which the sentences fill their cues, or else the video."""
        prior, expected, available = self.prior, self.mean_frames, self.signing_time[1][-1]
        pause_frames = (len(expected) - 1) * prior.between.short_share * prior.between.short_frames
        pace = available / (expected.sum() + pause_frames)
        if cued := [(cue.length, frames) for cue, frames in zip(self.cues, expected, strict=True) if cue]:
            cue_frames, text_frames = np.sum(cued, axis=0)
            pace = min(pace, cue_frames / text_frames)
        if len(expected) * self.evidence.stride > available / 2:
            pace = self.evidence.frames / expected.sum()
        return float(np.clip(pace, 0.02, SLOWEST_PACE))

    @cached_property
    def coarse_pooling(self) -> int:
        typical_frames = self.first_pace * float(np.median(self.expected_frames))
        return max(1, int(typical_frames / COARSE_STEPS_PER_SENTENCE / self.evidence.stride))

    def first_guess(self) -> tuple[np.ndarray, np.ndarray]:
        """Return where each gap starts and ends: at fixed spans and cues, and between those in proportion to text."""
        count, frames = len(self.cues), self.evidence.frames
        known = {sentence: cue for sentence, cue in enumerate(self.cues) if cue} | dict(self.fixed)
        spans = [span for _, span in sorted(known.items())]
        text_time = np.concatenate([[0.0], np.cumsum(self.expected_frames)])
        in_text = [0.0, *(text_time[sentence + side] for sentence in sorted(known) for side in (0, 1)), text_time[-1]]
        in_video = [0, *(edge for span in spans for edge in (span.start, span.end)), frames]
        positions, signing = self.signing_time
        guess = np.interp(np.interp(text_time, in_text, np.interp(in_video, positions, signing)), signing, positions)
        starts = np.array([known[gap].start if gap in known else guess[gap] for gap in range(count)] + [frames])
        ends = np.array([0] + [known[gap].end if gap in known else guess[gap + 1] for gap in range(count)])
        return np.minimum(starts, ends), np.maximum(starts, ends)


class Grid:
    """Positions that lie `pooling` steps of the evidence apart, or more where the bands are too wide for that.

    Each gap has a band, given in frames. With fewer bands than gaps, the grid covers only the first sentences.
    """

    def __init__(self, problem: Problem, pooling: int, low_frames: np.ndarray, high_frames: np.ndarray) -> None:
        evidence = problem.evidence
        steps = np.sum(np.minimum(high_frames, evidence.frames) - np.maximum(low_frames, 0)) / evidence.stride
        allowed = min(_MAX_POSITIONS, _MAX_POSITIONS_PER_BAND * len(low_frames) + evidence.steps)
        pooling = max(pooling, int(np.ceil(steps / allowed)))
        self.problem = problem
        self.stride = evidence.stride * pooling
        self.last = max(1, round(evidence.steps / pooling))
        self._is_whole = len(low_frames) > len(problem.sentences)
        self._fixed = self._round_fixed()
        self.lows, self.highs = self._connect(np.floor(low_frames / self.stride), np.ceil(high_frames / self.stride))
        self._start, self._end, self._pause_sums = evidence.at(np.arange(self.last + 1) * self.stride, self.stride)
        self._content: dict[int, np.ndarray] = {}

    def to_frames(self, positions: np.ndarray) -> np.ndarray:
        """The last position is the end of the video, even where the last step is shorter or longer."""
        frames = self.problem.evidence.frames
        return np.where(positions >= self.last, frames, np.minimum(positions * self.stride, frames))

    def lattice(self, pace: float) -> Lattice:
        prior = self.problem.prior
        typical_frames = pace * float(np.median(self.problem.expected_frames))
        gaps = Gaps(
            stride=self.stride,
            start=self._start,
            end=self._end,
            pause_sums=self._pause_sums,
            between=prior.between,
            outer=prior.outer,
            uncaptioned=prior.uncaptioned,
            uncaptioned_durations=self._durations(typical_frames, _UNCAPTIONED_SPREAD),
        )
        terms = [self._terms(sentence, pace) for sentence in range(len(self.lows) - 1)]
        return Lattice(self.lows, self.highs, gaps, terms, is_open=not self._is_whole)

    def durations(self, sentence: int, pace: float) -> np.ndarray:
        """Return the probability that the sentence is signed and lasts 0, 1, 2 or more positions."""
        problem = self.problem
        slack = min(max(pace, _SLACK_PACES[0]), _SLACK_PACES[1]) ** problem.prior.durations.slack_exponent
        expected, spread = pace * problem.expected_frames[sentence], slack * problem.spreads[sentence]
        return self._durations(expected, spread) * (1 - problem.prior.unsigned)

    def _terms(self, sentence: int, pace: float) -> Terms:
        problem, first, last = self.problem, int(self.lows[sentence]), int(self.highs[sentence + 1])
        if span := self._fixed.get(sentence):
            positions = np.arange(first, last + 1)
            start, end = (np.where(positions == edge, 0.0, -np.inf) for edge in (span.start, span.end))
            return Terms(start, end, np.ones(span.length + 1), -np.inf)
        start, end, frames = self._start[first : last + 1], self._end[first : last + 1], np.arange(first, last + 1)
        frames *= self.stride
        if problem.evidence.content:
            if sentence not in self._content:
                duration = problem.first_pace * problem.expected_frames[sentence]
                self._content[sentence] = problem.evidence.span_scores(problem.sentences[sentence], frames, duration)
            start, end = start + self._content[sentence][0], end + self._content[sentence][1]
        if cue := problem.cues[sentence]:
            start = start + self._near(frames - cue.start, problem.prior.cues.start_spread_frames)
            end = end + self._near(frames - cue.end, problem.prior.cues.end_spread_frames)
        return Terms(start, end, self.durations(sentence, pace), float(np.log(problem.prior.unsigned)))

    def _near(self, error_frames: np.ndarray, spread_frames: float) -> np.ndarray:
        return log_student(error_frames / np.hypot(spread_frames, _ROUNDING_SPREAD * self.stride))

    def _durations(self, expected_frames: float, spread: float) -> np.ndarray:
        longest = max(_LONGEST_IN_EXPECTED_DURATIONS * expected_frames, _ALWAYS_ALLOWED_FRAMES)
        frames = np.arange(1, longest // self.stride + 2) * self.stride
        spread = np.hypot(spread, _ROUNDING_SPREAD * self.stride / expected_frames)
        density = np.exp(log_student(np.log(frames / expected_frames) / spread)) / frames
        return np.concatenate([[0.0], density / density.sum()])

    def _round_fixed(self) -> dict[int, Span]:
        """Return the fixed spans as positions, in order even where the user's overlap."""
        rounded, reached = {}, 0
        for sentence, span in sorted(self.problem.fixed.items()):
            start = min(max(round(span.start / self.stride), reached), self.last)
            reached = min(max(round(span.end / self.stride), start), self.last)
            rounded[sentence] = Span(start, reached)
        return rounded

    def _connect(self, lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Widen the bands until a path exists: through both ends and every fixed span, with neighbours touching."""
        lows, highs = np.clip(lows, 0, self.last).astype(int), np.clip(highs, 0, self.last).astype(int)
        lows[0], highs[-1] = 0, self.last if self._is_whole else highs[-1]
        for sentence, span in self._fixed.items():
            for gap, position in ((sentence, span.start), (sentence + 1, span.end)):
                lows[gap], highs[gap] = min(lows[gap], position), max(highs[gap], position)
        lows = np.minimum.accumulate(lows[::-1])[::-1]
        highs[:-1] = np.maximum(highs[:-1], lows[1:])
        return lows, np.maximum.accumulate(np.maximum(highs, lows))
