"""Weighs every clock that a video's cues may run on, and moves the cues onto the likeliest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sslsdata.records import FRAMES_PER_SECOND, Span
from sslsdata.segmentation.clock.courses import Course
from sslsdata.segmentation.clock.ends import Ends
from sslsdata.segmentation.clock.faults import (
    FOLLOWS_SIGNING,
    GIVEN,
    GROSS_RATES,
    JUMPS,
    OFFSET,
    PRECISION_FRAMES,
    RATES,
    WANDER,
    Faults,
    Likelihoods,
)
from sslsdata.segmentation.clock.fits import Fits, fit_cues, with_known_lags
from sslsdata.segmentation.evidence import Evidence

# A gross rate is tried only if it brings the last cue this near to the end of the signing.
_GROSS_RATE_REACH = 0.1
_NEGLIGIBLE = 0.005
_CONFIRMED = 0.95
# However good the other videos' cues are, this one's must be borne out by its own picture.
_MOST_PRIOR_TRUST = 0.7
_LEAST_TOLERANCE_FRAMES = FRAMES_PER_SECOND
# Cues stay as they are unless the clock moves them by more than this, or by a second where it is unconfirmed.
_CONFIRMED_SLACK_FRAMES = 6


@dataclass(frozen=True)
class Clock:
    """The cues on the clock of the signing, which may put some outside the video.

    `holds` is, for each sentence, the chance that the clock is right there. `precisions` has the chance of each
    of `PRECISION_FRAMES`. The clock `is_confirmed` if the evidence bears it out, and not just the video's length.
    """

    cues: Sequence[Span | None]
    holds: np.ndarray
    precisions: np.ndarray
    course: int
    rate: float
    is_confirmed: bool

    @property
    def spread_frames(self) -> float:
        return float(np.sqrt(self.precisions @ np.square(PRECISION_FRAMES)))


@dataclass(frozen=True)
class _Track:
    """One clock's lag at each cue, against the cue as given, and the chance that the lag is near that."""

    chance: float
    course: int
    rate: float
    shifts: np.ndarray
    holds: np.ndarray


class Clocks:
    """All the clocks of one video, which must have a cue. `fixed` has the spans that a person gave, by position."""

    def __init__(self, evidence: Evidence, cues: Sequence[Span | None], fixed: Mapping[int, Span]) -> None:
        self._evidence, self._given, self._fixed, self._ends = evidence, cues, fixed, Ends(evidence)
        self._sentences = np.flatnonzero([cue is not None for cue in cues])
        self._cues = np.array([(cue.start, cue.end) for cue in cues if cue], dtype=float)
        self._fits: dict[int, list[Fits]] = {}

    @cached_property
    def likelihoods(self) -> Likelihoods:
        default = Faults()
        table = np.full((len(PRECISION_FRAMES), len(default.courses), len(RATES), len(default.ends)), -np.inf)

        def fill(rate: int, kinds: Sequence[int]) -> None:
            for precision in range(len(PRECISION_FRAMES)):
                for kind in kinds:
                    course = self._course(precision, kind, rate)
                    total, chances = course.last_lag()
                    table[precision, kind, rate] = total + np.log(self._tails(course.fits, rate) @ chances)

        fill(0, (GIVEN, OFFSET, JUMPS, WANDER))
        best = None
        for rate in self._plausible_rates():
            fill(rate, (GIVEN, OFFSET))
            best = rate if best is None or table[:, :, rate].max() > table[:, :, best].max() else best
            self._fits = {kept: self._fits[kept] for kept in (0, best)}
        # A lag that moves costs far more to follow, and its longest steady stretch already shows the rate.
        if best is not None:
            fill(best, (JUMPS,))
        # Another video's captions begin as any do, and end anywhere.
        lead, tails = self._lead(np.zeros(1), 1.0), self._ends.after(self._cues[:, 1:].max(axis=0))[1:]
        if self._given[-1] is None:
            tails = np.ones((1, 1))
        return Likelihoods(table, float(np.log(lead[0] * tails.mean())))

    def likeliest(self, faults: Faults) -> Clock:
        posterior, _ = faults.posterior(self.likelihoods)
        cells = self._worth_following(posterior).tolist()
        tracks = [self._track(*cell, chances=posterior[tuple(cell)], faults=faults) for cell in cells]
        support = [sum(each.chance * each.holds * self._agree(each, track) for each in tracks) for track in tracks]
        # Of clocks that agree, the likeliest speaks for all.
        best = int(np.argmax([np.mean(holds) + 0.1 * each.chance for holds, each in zip(support, tracks, strict=True)]))
        track, cues, is_confirmed = tracks[best], list(self._given), self._is_confirmed(faults)
        slack = _CONFIRMED_SLACK_FRAMES if is_confirmed else _LEAST_TOLERANCE_FRAMES
        if is_moved := bool(np.abs(track.shifts).max() > slack):
            starts, lengths = self._cues[:, 0] + track.shifts, track.rate * (self._cues[:, 1] - self._cues[:, 0])
            for sentence, start, length in zip(self._sentences.tolist(), starts, lengths, strict=True):
                cues[sentence] = Span(round(start), round(start + max(length, 1)))
        precisions = posterior.sum(axis=(1, 2, 3)) + 1e-300
        return Clock(
            cues=cues,
            holds=np.interp(np.arange(len(cues)), self._sentences, support[best]),
            precisions=precisions / precisions.sum(),
            course=track.course if is_moved else GIVEN,
            rate=track.rate if is_moved else 1.0,
            is_confirmed=is_confirmed,
        )

    def _is_confirmed(self, faults: Faults) -> bool:
        posterior = faults.posterior(self.likelihoods)[0]
        found, expected = posterior[FOLLOWS_SIGNING].sum(), sum(faults.precisions[FOLLOWS_SIGNING])
        allowed = min(expected, _MOST_PRIOR_TRUST)
        in_favour, against = found * allowed / expected, (1 - found) * (1 - allowed) / (1 - expected)
        return bool(in_favour >= _CONFIRMED * (in_favour + against))

    def _plausible_rates(self) -> list[int]:
        misses = np.abs(np.array(RATES) * self._cues[:, 1].max() / max(self._ends.last, 1) - 1)
        return [rate for rate in range(1, len(RATES)) if rate not in GROSS_RATES or misses[rate] < _GROSS_RATE_REACH]

    def _worth_following(self, posterior: np.ndarray) -> np.ndarray:
        chances = posterior.sum(axis=-1)
        return np.argwhere(chances >= min(_NEGLIGIBLE, chances.max()))

    def _course(self, precision: int, kind: int, rate: int) -> Course:
        cues = RATES[rate] * self._cues
        if rate not in self._fits:
            spans = [self._fixed.get(sentence) for sentence in self._sentences.tolist()]
            known = {row: (span.start + span.end) / 2 - cues[row].mean() for row, span in enumerate(spans) if span}
            self._fits[rate] = [
                with_known_lags(fits, known) for fits in fit_cues(self._evidence, self._sentences, cues)
            ]
        fits = self._fits[rate][precision]
        return Course(kind, fits, np.append(0, cues[1:, 0] - cues[:-1, 1]), self._lead(fits.lags, RATES[rate]))

    def _lead(self, lags: np.ndarray, rate: float) -> np.ndarray:
        if self._given[0] is None:
            return np.ones(len(lags))
        return np.array(Faults().ends) @ self._ends.before(rate * self._cues[:, 0].min() + lags)

    def _tails(self, fits: Fits, rate: int) -> np.ndarray:
        tails = self._ends.after(RATES[rate] * self._cues[:, 1].max() + fits.lags)
        return np.ones_like(tails) if self._given[-1] is None else tails

    def _track(self, precision: int, kind: int, rate: int, *, chances: np.ndarray, faults: Faults) -> _Track:
        course = self._course(precision, kind, rate)
        lags, cell = course.fits.lags, course.fits.cell_frames
        rows = course.lags(np.array(faults.ends) @ self._tails(course.fits, rate))
        found, holds = np.zeros((2, len(rows)))
        for cue, (row, tolerance) in enumerate(zip(rows, self._tolerances, strict=True)):
            near = np.abs(lags - lags[row.argmax()]) <= max(tolerance, 1.5 * cell)
            holds[cue] = row[near].sum()
            found[cue] = row[near] @ lags[near] / max(holds[cue], 1e-30)
        shifts = (RATES[rate] - 1) * self._cues[:, 0] + found
        return _Track(float(chances.sum()), kind, RATES[rate], shifts, holds)

    @cached_property
    def _tolerances(self) -> np.ndarray:
        """A span that is moved by a third of its length still overlaps itself by half."""
        return np.maximum((self._cues[:, 1] - self._cues[:, 0]) / 3, _LEAST_TOLERANCE_FRAMES)

    def _agree(self, one: _Track, other: _Track) -> np.ndarray:
        return np.abs(one.shifts - other.shifts) <= self._tolerances
