"""Forward-backward over every way to lay sentences on a grid of positions.

A path is gap, sentence, gap, ..., sentence, gap. A sentence may be skipped as unsigned, and a gap may hold signing
that has no caption. Gap `i` comes before sentence `i` and stays within band `i`, which keeps the cost linear.
All scores are logarithms.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sslsdata.alignment.prior import Pauses

_FLOAT_RANGE = 600.0
# Uncaptioned signing is mostly one sentence, and sometimes a whole programme.
_LONG_UNCAPTIONED_SHARE = 0.15
_LONG_UNCAPTIONED_FRAMES = 1500


@dataclass(frozen=True)
class Terms:
    """One sentence's scores, over the positions from the start of the band before it to the end of the band after.

    A span scores `start[s] + log(durations[e - s]) + end[e]`, and leaving the sentence out scores `skip`.
    """

    start: np.ndarray
    end: np.ndarray
    durations: np.ndarray
    skip: float


@dataclass(frozen=True)
class Gaps:
    """How gaps score. `start`, `end` and `pause_sums` (a running total) have one value per position."""

    stride: int
    start: np.ndarray
    end: np.ndarray
    pause_sums: np.ndarray
    between: Pauses
    outer: Pauses
    uncaptioned: float
    uncaptioned_durations: np.ndarray


@dataclass(frozen=True)
class Lattice:
    """Band `i` runs from position `lows[i]` to `highs[i]`, both included. Neither ever decreases.

    Paths end at the last position, or anywhere in the last band if the lattice `is_open`.
    """

    lows: np.ndarray
    highs: np.ndarray
    gaps: Gaps
    terms: Sequence[Terms]
    is_open: bool = False


@dataclass(frozen=True)
class Forward:
    """For each band, the total score of the paths that enter its gap at each position, and that leave it there."""

    entering: list[np.ndarray]
    leaving: list[np.ndarray]
    log_likelihood: float


@dataclass(frozen=True)
class Posterior:
    """Where one sentence lies. Arrays begin at position `first`.

    `starts` and `ends` each sum to the chance that it is signed. `reached` sums to one: it is where the path stands
    once the sentence is over or skipped. A span's chance is `exp(before[s] + after[e]) * durations[e - s]`.
    """

    sentence: int
    first: int
    starts: np.ndarray
    ends: np.ndarray
    reached: np.ndarray
    before: np.ndarray
    after: np.ndarray
    durations: np.ndarray
    uncaptioned_after: float

    @property
    def signed(self) -> float:
        return min(float(self.starts.sum()), 1.0)


def forward(lattice: Lattice) -> Forward:
    lows, highs = lattice.lows, lattice.highs
    origin = np.full(highs[0] + 1, -np.inf)
    origin[0] = 0.0
    entering, leaving = [origin], [np.logaddexp(*_cross_gap(lattice, 0, origin))]
    for sentence, terms in enumerate(lattice.terms):
        size = len(terms.end)
        ended = _log_convolve(leaving[-1] + terms.start[: len(leaving[-1])], terms.durations, size) + terms.end
        skipped = _padded(entering[-1] + terms.skip, size)
        entering.append(np.logaddexp(ended, skipped)[lows[sentence + 1] - lows[sentence] :])
        leaving.append(np.logaddexp(*_cross_gap(lattice, sentence + 1, entering[-1])))
    total = np.logaddexp.reduce(leaving[-1]) if lattice.is_open else leaving[-1][-1]
    return Forward(entering, leaving, float(total))


def backward(lattice: Lattice, passed: Forward) -> Iterator[Posterior]:
    """Each sentence's posterior, the last one first. It is the forward pass with time reversed."""
    total = passed.log_likelihood
    from_leaving = np.full(len(passed.leaving[-1]), 0.0 if lattice.is_open else -np.inf)
    from_leaving[-1] = 0.0
    from_skipping = np.full(len(from_leaving), -np.inf)
    for sentence in reversed(range(len(lattice.lows) - 1)):
        plain, filled = (part[::-1] for part in _cross_gap(lattice, sentence + 1, from_leaving[::-1], reverse=True))
        from_entering = np.logaddexp(np.logaddexp(plain, filled), from_skipping)
        terms = lattice.terms[sentence]
        size, leaving, entering = len(terms.end), passed.leaving[sentence], passed.entering[sentence + 1]
        onward = _padded(from_entering[::-1], size)[::-1]
        after = onward + terms.end
        from_start = _log_convolve(after[::-1][: len(entering)], terms.durations, size)[::-1]
        before = _padded(leaving + terms.start[: len(leaving)] - total, size)
        reached = np.exp(_padded(entering[::-1], size)[::-1] + onward - total)
        skipped = np.exp(_padded(passed.entering[sentence], size) + terms.skip + onward - total)
        yield Posterior(
            sentence=sentence,
            first=int(lattice.lows[sentence]),
            starts=np.exp(before + from_start),
            ends=np.maximum(reached - skipped, 0.0),
            reached=reached,
            before=before,
            after=after,
            durations=terms.durations,
            uncaptioned_after=float(np.exp(entering + filled - total).sum()),
        )
        from_leaving = (from_start + terms.start)[: len(leaving)]
        from_skipping = onward[: len(leaving)] + terms.skip


def log_total(before: np.ndarray, durations: np.ndarray, after: np.ndarray) -> float:
    """Return the log of the sum of `exp(before[s] + after[e]) * durations[e - s]` over all spans."""
    scores = _log_convolve(before, durations, len(after)) + after
    peak = scores.max()
    return float(peak + np.log(np.exp(scores - peak).sum())) if peak > -np.inf else -np.inf


def _cross_gap(
    lattice: Lattice, gap: int, scores: np.ndarray, *, reverse: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Scores after a gap that is only a pause, and after one with uncaptioned signing between two pauses."""
    gaps, band = lattice.gaps, slice(lattice.lows[gap], lattice.highs[gap] + 1)
    start, end, pause_sums = gaps.start[band], gaps.end[band], gaps.pause_sums[band]
    if reverse:
        start, end, pause_sums = end[::-1], start[::-1], -pause_sums[::-1]
    pauses = gaps.outer if gap in (0, len(lattice.lows) - 1) else gaps.between
    paused = _pause(scores, pauses, pause_sums, gaps.stride)
    one_sentence = _log_convolve(paused + start, gaps.uncaptioned_durations, len(scores))
    many = _linger(paused + start, _LONG_UNCAPTIONED_FRAMES / gaps.stride, 0.0)
    signed = np.logaddexp(one_sentence + np.log1p(-_LONG_UNCAPTIONED_SHARE), many + np.log(_LONG_UNCAPTIONED_SHARE))
    filled = _pause(signed + end, pauses, pause_sums, gaps.stride)
    return paused + np.log1p(-gaps.uncaptioned), filled + np.log(gaps.uncaptioned)


def _pause(scores: np.ndarray, pauses: Pauses, pause_sums: np.ndarray, stride: int) -> np.ndarray:
    stays, visible = [], 0.0
    for share, frames in ((pauses.short_share, pauses.short_frames), (pauses.long_share, pauses.long_frames)):
        # A pause of less than half a step does not show on this grid.
        shows = share * np.exp(-0.5 * stride / frames)
        stays.append(_linger(scores, frames / stride, pause_sums) + np.log(shows))
        visible += shows
    return np.logaddexp(scores + np.log1p(-visible), np.logaddexp(*stays))


def _linger(scores: np.ndarray, mean_steps: float, sums: np.ndarray | float) -> np.ndarray:
    """Scores after a stay of one step or more, of geometric length, which collects the evidence in `sums`."""
    drift = sums - np.arange(len(scores)) / mean_steps
    result = np.full(len(scores), -np.inf)
    result[1:] = _log_cumsum(scores - drift)[:-1] + drift[1:] + np.log(np.expm1(1 / mean_steps))
    return result


def _log_cumsum(scores: np.ndarray) -> np.ndarray:
    """numpy's own is several times slower, so it serves only where a float cannot hold the range."""
    if not (peak := scores.max()) < scores[0] + _FLOAT_RANGE:
        return np.logaddexp.accumulate(scores)
    return np.log(np.cumsum(np.exp(scores - peak))) + peak


def _log_convolve(scores: np.ndarray, kernel: np.ndarray, size: int) -> np.ndarray:
    """`log(convolve(exp(scores), kernel))`, in blocks whose scores lie close enough together for a float to hold."""
    result = np.full(size, -np.inf)
    possible = np.flatnonzero(scores > -np.inf)
    if not len(possible):
        return result
    finite, firsts = scores[possible], [possible[0]]
    if finite.max() - finite.min() > _FLOAT_RANGE:
        levels = np.append(0, np.cumsum(np.abs(np.diff(finite))) // _FLOAT_RANGE)
        firsts += possible[1:][np.diff(levels) > 0].tolist()
    for first, last in pairwise([*firsts, possible[-1] + 1]):
        peak = scores[first:last].max()
        spread = np.convolve(np.exp(scores[first:last] - peak), kernel[: size - first])
        target = result[first : first + len(spread)]
        with np.errstate(divide="ignore"):
            logs = np.log(spread[: len(target)]) + peak
        target[:] = logs if first == firsts[0] else np.logaddexp(target, logs)
    return result


def _padded(scores: np.ndarray, size: int) -> np.ndarray:
    result = np.full(size, -np.inf)
    result[: len(scores)] = scores
    return result
