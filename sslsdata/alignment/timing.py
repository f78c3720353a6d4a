"""The caption timing model: the offset, rate and drift that lie between a video's cues and its signing.

The signing of a sentence lies at `rate * cue + lag`, give or take the cues' precision.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.prior import log_student
from sslsdata.records import FRAMES_PER_SECOND, Span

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
_SHARED_FACTOR = 5


@dataclass(frozen=True)
class Likelihoods:
    """One video's log likelihoods, with the axes precision, course of the lag, rate and kind of end.

    `unrelated` is that of cues which say nothing about this video.
    """

    table: np.ndarray
    unrelated: float


@dataclass(frozen=True)
class TimingPrior:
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

    def is_usual(self, rate: float) -> bool:
        """Return whether the rate is 1, or one that several videos of the corpus have."""
        return rate == 1 or self.rates[RATES.index(rate)] > _SHARED_FACTOR * TimingPrior.rates[RATES.index(rate)]

    def log_likelihood(self, likelihoods: Likelihoods, precisions: slice = slice(None)) -> float:
        """Return the log likelihood of the video, given that its cues have one of these precisions."""
        table, cells = likelihoods.table[precisions], self._cells()[precisions]
        return float(table.max() + np.log((np.exp(table - table.max()) * cells).sum() / cells.sum()))

    @classmethod
    def learn(cls, videos: Sequence[Likelihoods]) -> Self:
        """Expectation and maximisation. A fault must be in more than one video to count as the corpus's."""
        default = cls()
        if len(videos) < 2:
            return default
        peaks = np.array([max(video.table.max(), video.unrelated) for video in videos])
        tables = np.exp(np.array([video.table.ravel() for video in videos]) - peaks[:, None])
        unrelated = np.exp(np.array([video.unrelated for video in videos]) - peaks)

        def climb(faults: TimingPrior) -> tuple[float, list[np.ndarray]]:
            for _ in range(_ROUNDS):
                cells, apart = faults._cells(), faults.precisions[-1] * unrelated
                weights = 1 / (tables @ cells.ravel() + apart)
                found = cells * (weights @ tables).reshape(cells.shape)
                counts = [np.einsum(f"pcre->{axis}", found) for axis in "pcre"]
                counts[0] = np.append(counts[0], weights @ apart)
                faults = cls(*map(_shares, counts, astuple(default)))
            return -float(np.log(weights).sum()), counts

        # Partial captions explain a wrong rate nearly as well, so from the defaults a shared rate may never be found.
        usual, open_minded = climb(default), climb(replace(default, rates=(1 / len(RATES),) * len(RATES)))
        counts = open_minded[1] if open_minded[0] > usual[0] + _LEAST_LEAD else usual[1]
        return cls(*map(_shares, map(_less_one_video, counts, astuple(default)), astuple(default)))

    def _cells(self) -> np.ndarray:
        return np.einsum("p,c,r,e->pcre", self.precisions[:-1], self.courses, self.rates, self.ends)


# Speech is on the video's own clock. All that may be left is an interpreter's steady lag.
_NEVER = 1e-9
SPEECH_TIMING = TimingPrior(
    precisions=(*TimingPrior.precisions[:-1], _NEVER),
    courses=(*TimingPrior.courses[:2], _NEVER, _NEVER),
    rates=(1.0, *(_NEVER for _ in RATES[1:])),
)


def _shares(counts: np.ndarray, defaults: tuple[float, ...]) -> tuple[float, ...]:
    shares = counts + _PRIOR_VIDEOS * np.array(defaults)
    return tuple((shares / shares.sum()).tolist())


def _less_one_video(counts: np.ndarray, defaults: tuple[float, ...]) -> np.ndarray:
    """Up to one video more than expected is no sign, or a video's doubtful fault would vouch for itself."""
    return counts - np.clip(counts - counts.sum() * np.array(defaults), 0, 1)


_STUDENT_AREA = 2.634
_FLUSH_FRAMES = 1.0 * FRAMES_PER_SECOND
_FLUSH_SPREAD_FRAMES = 2.5 * FRAMES_PER_SECOND
# Shares of the video. Learnt band by band, so that partial captions of a like length do not pass for a wrong rate.
_UNCAPTIONED_BANDS = np.array([0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])
_LONGEST_OVERRUN_FRAMES = 3600 * FRAMES_PER_SECOND


class Ends:
    """Densities per frame for where the first sentence starts and the last one ends, a row for each kind of end.

    The kinds are flush with the signing, short of it by each band, and beyond it. A still video is no signing.
    """

    def __init__(self, evidence: Evidence) -> None:
        moving = np.flatnonzero(~evidence.is_still)
        first, last = (moving[0], moving[-1] + 1) if len(moving) else (0, evidence.steps)
        self.first, self.last = first * evidence.stride, min(last * evidence.stride, evidence.frames)

    def before(self, frames: np.ndarray) -> np.ndarray:
        return self._densities(frames - self.first)

    def after(self, frames: np.ndarray) -> np.ndarray:
        return self._densities(self.last - frames)

    def _densities(self, left_over: np.ndarray) -> np.ndarray:
        flush = np.exp(log_student((left_over - _FLUSH_FRAMES) / _FLUSH_SPREAD_FRAMES))
        edges = _UNCAPTIONED_BANDS[:, None] * (self.last - self.first) + _FLUSH_SPREAD_FRAMES
        below = 0.5 + 0.5 * np.tanh((edges - left_over) / _FLUSH_SPREAD_FRAMES)
        # An overrun is as likely to be of seconds as of minutes.
        octaves = np.log(_LONGEST_OVERRUN_FRAMES / _FLUSH_SPREAD_FRAMES)
        beyond = (left_over < 0) / (np.abs(left_over) + _FLUSH_SPREAD_FRAMES) / octaves
        bands = np.diff(below, axis=0) / np.diff(edges, axis=0)
        return np.vstack([flush / _STUDENT_AREA / _FLUSH_SPREAD_FRAMES, bands, beyond]) + 1e-30


LARGEST_LAG_FRAMES = 150 * FRAMES_PER_SECOND
# A longer gap between cues may hold signing without captions.
LONGEST_PAUSE_FRAMES = 3 * FRAMES_PER_SECOND
# By precision. Speech and signing pause at different moments, so the edges say little about cues that follow speech.
_STRAY_SHARES = (0.1, 0.1, 0.8)
# A cell and its two neighbours blur by this many cells.
_BLUR_CELLS = 0.76
_BLOCK = 128


@dataclass(frozen=True)
class Fits:
    """Likelihood ratios for one precision, a row for each cue and a column for each of `lags`, which are in frames.

    Each row averages one. So cues that were placed at random gain nothing, however sure of itself the evidence is.
    """

    lags: np.ndarray
    ratios: np.ndarray

    @property
    def cell_frames(self) -> float:
        return float(self.lags[1] - self.lags[0])


def fit_cues(evidence: Evidence, sentences: np.ndarray, cues: np.ndarray) -> list[Fits]:
    """One `Fits` for each precision. `cues` has a start and an end in frames for each of `sentences`."""
    stride = evidence.stride
    cells = [max(1, round(frames / _BLUR_CELLS / stride)) for frames in PRECISION_FRAMES]
    reach = min(LARGEST_LAG_FRAMES, evidence.frames) // stride + 2 * max(cells)
    starts, ends = np.rint(cues / stride).astype(int).clip(-reach - 1, evidence.steps + reach + 1).T
    gaps = np.append(0, starts[1:] - ends[:-1]).clip(0)
    gaps[gaps > LONGEST_PAUSE_FRAMES // stride] = 0
    margin = 2 * reach + 2 + int(gaps.max())

    def around(values: np.ndarray, positions: np.ndarray, **padding: str) -> np.ndarray:
        padded = np.pad(values, margin, **padding)  # type: ignore[call-overload]
        return sliding_window_view(padded, 2 * reach + 1)[positions + margin - reach]

    paused = np.append(0, np.cumsum(evidence.pause))
    # The end before a start and the pause between them are judged with it, since they say much the same.
    opening, closing = evidence.start + paused, evidence.end - paused
    shows = np.append(~evidence.is_still, False)
    blocks = []
    for first in range(0, len(starts), _BLOCK):
        block = slice(first, first + _BLOCK)
        scores = around(opening, starts[block], mode="edge") + around(closing, (starts - gaps)[block], mode="edge")
        is_seen = around(shows, starts[block])
        ratios = _against_other_lags(scores, is_seen)
        rows = [_blurred(ratios, size, share) for size, share in zip(cells, _STRAY_SHARES, strict=True)]
        if evidence.content:
            # Content tells a lag, but not an edge, so it speaks alike for every precision.
            spans = zip(sentences[block].tolist(), starts[block].tolist(), ends[block].tolist(), strict=True)
            ratios = _against_other_lags(np.array([_content(evidence, *span, reach) for span in spans]), is_seen)
            rows = [row * _blurred(ratios, size, _STRAY_SHARES[0]) for row, size in zip(rows, cells, strict=True)]
        blocks.append(rows)
    lags = np.arange(-reach, reach + 1.0)[None, :] * stride
    return [
        Fits(_pooled(lags, size)[0], np.concatenate(parts))
        for size, parts in zip(cells, zip(*blocks, strict=True), strict=True)
    ]


def with_known_lags(fits: Fits, known: Mapping[int, float]) -> Fits:
    """Cues whose lag a person has shown, by row. They speak for a lag, and alike for every precision."""
    for row, lag in known.items():
        near = np.exp(log_student((fits.lags - lag) / PRECISION_FRAMES[-1]))
        fits.ratios[row] = near / near.mean()
    return fits


def _content(evidence: Evidence, sentence: int, start: int, end: int, reach: int) -> np.ndarray:
    """Return how well the span shows the sentence's words, at each lag."""
    length = min(max(end - start, 1), reach)
    frames = np.arange(start - reach, start + length + reach + 1) * evidence.stride
    starts, ends = evidence.span_scores(sentence, frames, length * evidence.stride)
    return starts[:-length] + ends[length:]


def _against_other_lags(scores: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """Where nothing is seen, past the video's ends or where it is still, a cue neither gains nor loses."""
    scores = np.where(is_seen, scores, -1e9)
    ratios = np.exp((scores - scores.max(axis=1, keepdims=True)).astype(np.float32))
    means = ratios.sum(axis=1, keepdims=True) / np.maximum(is_seen.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    return np.where(is_seen, ratios / means, np.float32(1))


def _blurred(ratios: np.ndarray, size: int, stray_share: float) -> np.ndarray:
    cells = np.pad(_pooled(ratios, size), ((0, 0), (1, 1)), mode="edge")
    return (1 - stray_share) / 4 * (cells[:, :-2] + 2 * cells[:, 1:-1] + cells[:, 2:]) + stray_share


def _pooled(rows: np.ndarray, size: int) -> np.ndarray:
    """Means over cells of `size` columns, with one cell on the middle column."""
    middle = rows.shape[1] // 2
    each_side = (middle - size // 2) // size
    first = middle - size // 2 - each_side * size
    return np.mean([rows[:, first + part :: size][:, : 2 * each_side + 1] for part in range(size)], axis=0)


_GIVEN_SPREAD_FRAMES = 20.0
_FAR_FRAMES = 25.0 * FRAMES_PER_SECOND
# Between jumps the lag creeps by this much a cue, which covers 24 against 23.976 frames a second.
_CREEP_FRAMES = 1.0
# A wandering lag moves by the cues' own precision, which is this variance in cells.
_WANDER_VARIANCE = 0.5
_JUMP_CHANCE = 0.01
_PAUSE_FRAMES = 15.0
_LOST_CHANCE = 0.005
_FOUND_CHANCE = 0.05


@dataclass(frozen=True)
class LagModel:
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
            jumped = self._jump(held[::-1], gap)[::-1] if backwards else self._jump(held, gap)
            moved = (1 - _JUMP_CHANCE) * moved + _JUMP_CHANCE * jumped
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


# A gross rate is tried only if it brings the last cue this near to the end of the signing.
_GROSS_RATE_REACH = 0.1
# In nats. Where one steady lag fits this many cues, no other rate can.
_CERTAIN_FIT = 100.0
_NEGLIGIBLE = 0.005
_CONFIRMED = 0.97
# However good the other videos' cues are, this one's must be confirmed by its own frames.
_MOST_PRIOR_TRUST = 0.7
_LEAST_TOLERANCE_FRAMES = FRAMES_PER_SECOND
# Cues stay as they are unless the timing moves them by more than this, or by a second where it is unconfirmed.
_CONFIRMED_SLACK_FRAMES = 6


@dataclass(frozen=True)
class Timing:
    """The cues, moved to where their signing is, which may put some outside the video.

    `probabilities` says for each sentence how likely the timing is right there. `precisions` has the probability of
    each of `PRECISION_FRAMES`. It `follows_signing` if the evidence confirms that the cues were set on the signing.
    """

    cues: Sequence[Span | None]
    probabilities: np.ndarray
    precisions: np.ndarray
    course: int
    rate: float
    follows_signing: bool

    @property
    def spread_frames(self) -> float:
        return float(np.sqrt(self.precisions @ np.square(PRECISION_FRAMES)))


@dataclass(frozen=True)
class _Track:
    """One timing's lag at each cue, against the cue as given, and the chance that the lag is near that."""

    chance: float
    course: int
    rate: float
    shifts: np.ndarray
    probabilities: np.ndarray


class TimingModel:
    """All the timings of one video, which must have a cue. `fixed` has the spans that a person gave, by position."""

    def __init__(self, evidence: Evidence, cues: Sequence[Span | None], fixed: Mapping[int, Span]) -> None:
        self._evidence, self._given, self._fixed, self._ends = evidence, cues, fixed, Ends(evidence)
        self._sentences = np.flatnonzero([cue is not None for cue in cues])
        self._cues = np.array([(cue.start, cue.end) for cue in cues if cue], dtype=float)
        self._fits: dict[int, list[Fits]] = {}

    @cached_property
    def likelihoods(self) -> Likelihoods:
        default = TimingPrior()
        table = np.full((len(PRECISION_FRAMES), len(default.courses), len(RATES), len(default.ends)), -np.inf)

        def fill(rate: int, kinds: Sequence[int]) -> None:
            for precision in range(len(PRECISION_FRAMES)):
                for kind in kinds:
                    course = self._course(precision, kind, rate)
                    total, chances = course.last_lag()
                    table[precision, kind, rate] = total + np.log(self._tails(course.fits, rate) @ chances)

        fill(0, (GIVEN, OFFSET, JUMPS, WANDER))
        best, is_steady = None, table[:, (GIVEN, OFFSET)].max() >= max(table.max(), _CERTAIN_FIT)
        for rate in () if is_steady else self._plausible_rates():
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

    def likeliest(self, faults: TimingPrior) -> Timing:
        posterior, _ = faults.posterior(self.likelihoods)
        chances = posterior.sum(axis=-1)
        cells = np.argwhere(chances >= min(_NEGLIGIBLE, chances.max())).tolist()
        tracks = [self._track(*cell, chances=posterior[tuple(cell)], faults=faults) for cell in cells]
        support = [
            sum(each.chance * each.probabilities * self._agree(each, track) for each in tracks) for track in tracks
        ]
        # Of timings that agree, the likeliest speaks for all.
        best = int(np.argmax(np.mean(support, axis=1) + 0.1 * np.array([each.chance for each in tracks])))
        track, cues, follows_signing = tracks[best], list(self._given), self._follows_signing(faults)
        slack = _CONFIRMED_SLACK_FRAMES if follows_signing else _LEAST_TOLERANCE_FRAMES
        if is_moved := bool(np.abs(track.shifts).max() > slack):
            starts, lengths = self._cues[:, 0] + track.shifts, track.rate * (self._cues[:, 1] - self._cues[:, 0])
            for sentence, start, length in zip(self._sentences.tolist(), starts, lengths, strict=True):
                cues[sentence] = Span(round(start), round(start + max(length, 1)))
        precisions = posterior.sum(axis=(1, 2, 3)) + 1e-300
        return Timing(
            cues=cues,
            probabilities=np.interp(np.arange(len(cues)), self._sentences, support[best]),
            precisions=precisions / precisions.sum(),
            course=track.course if is_moved else GIVEN,
            rate=track.rate if is_moved else 1.0,
            follows_signing=follows_signing,
        )

    def _follows_signing(self, faults: TimingPrior) -> bool:
        posterior = faults.posterior(self.likelihoods)[0]
        found, expected = posterior[FOLLOWS_SIGNING].sum(), sum(faults.precisions[FOLLOWS_SIGNING])
        allowed = min(expected, _MOST_PRIOR_TRUST)
        in_favour, against = found * allowed / expected, (1 - found) * (1 - allowed) / (1 - expected)
        return bool(in_favour >= _CONFIRMED * (in_favour + against))

    def _plausible_rates(self) -> list[int]:
        misses = np.abs(np.array(RATES) * self._cues[:, 1].max() / max(self._ends.last, 1) - 1)
        return [rate for rate in range(1, len(RATES)) if rate not in GROSS_RATES or misses[rate] < _GROSS_RATE_REACH]

    def _course(self, precision: int, kind: int, rate: int) -> LagModel:
        cues = RATES[rate] * self._cues
        if rate not in self._fits:
            spans = [self._fixed.get(sentence) for sentence in self._sentences.tolist()]
            known = {row: (span.start + span.end) / 2 - cues[row].mean() for row, span in enumerate(spans) if span}
            self._fits[rate] = [
                with_known_lags(fits, known) for fits in fit_cues(self._evidence, self._sentences, cues)
            ]
        fits = self._fits[rate][precision]
        return LagModel(kind, fits, np.append(0, cues[1:, 0] - cues[:-1, 1]), self._lead(fits.lags, RATES[rate]))

    def _lead(self, lags: np.ndarray, rate: float) -> np.ndarray:
        if self._given[0] is None:
            return np.ones(len(lags))
        return np.array(TimingPrior().ends) @ self._ends.before(rate * self._cues[:, 0].min() + lags)

    def _tails(self, fits: Fits, rate: int) -> np.ndarray:
        tails = self._ends.after(RATES[rate] * self._cues[:, 1].max() + fits.lags)
        return np.ones_like(tails) if self._given[-1] is None else tails

    def _track(self, precision: int, kind: int, rate: int, *, chances: np.ndarray, faults: TimingPrior) -> _Track:
        course = self._course(precision, kind, rate)
        lags, cell = course.fits.lags, course.fits.cell_frames
        rows = course.lags(np.array(faults.ends) @ self._tails(course.fits, rate))
        found, probabilities = np.zeros((2, len(rows)))
        for cue, (row, tolerance) in enumerate(zip(rows, self._tolerances, strict=True)):
            near = np.abs(lags - lags[row.argmax()]) <= max(tolerance, 1.5 * cell)
            probabilities[cue] = row[near].sum()
            found[cue] = row[near] @ lags[near] / max(probabilities[cue], 1e-30)
        shifts = (RATES[rate] - 1) * self._cues[:, 0] + found
        return _Track(float(chances.sum()), kind, RATES[rate], shifts, probabilities)

    @cached_property
    def _tolerances(self) -> np.ndarray:
        """A span that is moved by a third of its length still overlaps itself by half."""
        return np.maximum((self._cues[:, 1] - self._cues[:, 0]) / 3, _LEAST_TOLERANCE_FRAMES)

    def _agree(self, one: _Track, other: _Track) -> np.ndarray:
        return np.abs(one.shifts - other.shifts) <= self._tolerances


def fit_timing(
    evidence: Evidence,
    cues: Sequence[Span | None],
    fixed: Mapping[int, Span] | None = None,
    prior: TimingPrior | None = None,
) -> Timing | None:
    """Return the likeliest timing of the cues, or None if there are none."""
    return TimingModel(evidence, cues, fixed or {}).likeliest(prior or TimingPrior()) if any(cues) else None
