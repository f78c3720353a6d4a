"""The default decoder: gives each sentence a span, in order, and the probability that it is right.

Coarse passes over wide bands estimate the video's pace, and find where each gap can lie. One fine pass within those
narrow bands gives the edges.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from types import MappingProxyType

import numpy as np

from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.grid import COARSE_STEPS_PER_SENTENCE, SLOWEST_PACE, Grid, Problem
from sslsdata.alignment.lattice import Posterior, backward, forward
from sslsdata.alignment.placement import Placement, outside_reason, proportional_spans
from sslsdata.alignment.prior import DEGREES_OF_FREEDOM, CueErrors, Prior, log_student
from sslsdata.alignment.timing import GIVEN, LONGEST_PAUSE_FRAMES, PRECISION_FRAMES, Timing
from sslsdata.records import FRAMES_PER_SECOND, Span

_CUED_MARGIN_FRAMES = 45 * FRAMES_PER_SECOND
UNCUED_MARGIN_FRAMES = 150 * FRAMES_PER_SECOND
_WIDENING = 3
_SLACK_SENTENCES = 5
_SETTLED_PACE = 0.04
_NEGLIGIBLE = 1e-4
_JOINT_GRID = 100
# With a lower mean probability than this, the aligner does no better than a blind split.
_LOST_BELOW = 0.4
LEAST_SHARE_SHOWN = 0.25
# In a short video the two ends tell the lag of cues that follow speech. In a long one it comes and goes.
_MOST_SENTENCES_AT_ONE_LAG = 40
_LAGS_TRIED = np.arange(-2.0, 3.0)
# Content has helped to time the cues, and knows better than they do where a sentence lies, so they count for less.
_CUE_WIDENING_BESIDE_CONTENT = 2.0


@dataclass(frozen=True)
class Alignment:
    """`placements` has None for a sentence that is more likely unsigned than signed, or that the video cannot show.

    Their confidences are the model's own probabilities, which take the captions and `cues` for granted. `shown` is
    the fraction of each cue during which the video moves. `unsigned` and `uncaptioned` are the expected numbers of
    such captions, and of gaps that hold such signing.
    """

    placements: list[Placement | None]
    cues: Sequence[Span | None]
    shown: np.ndarray
    pace: float = 1.0
    unsigned: float = 0.0
    uncaptioned: float = 0.0


@dataclass(frozen=True)
class CoarsePass:
    """What one pass found: a better pace, and the frames between which each gap lies.

    It is cramped where the path presses on the edge of a band.
    """

    pace: float
    low_frames: np.ndarray
    high_frames: np.ndarray
    is_cramped: bool
    log_likelihood: float


def align(
    evidence: Evidence,
    texts: Sequence[str],
    prior: Prior,
    timing: Timing | None = None,
    fixed: Mapping[int, Span] = MappingProxyType({}),
) -> Alignment:
    """Place the sentences. Those in `fixed` keep exactly the span given for their position, and the others move."""
    cues: Sequence[Span | None] = timing.cues if timing else [None] * len(texts)
    if timing and evidence.content:
        # Content places a sentence by itself, so beside it a cue that is likely wrong would only do harm.
        cues = [cue if chance >= 0.5 else None for cue, chance in zip(cues, timing.probabilities, strict=True)]
    shown = _shares_shown(evidence, cues, timing.spread_frames if timing else 0)
    shown[list(fixed)] = 1
    result = Alignment([None] * len(texts), cues, shown)
    if not (kept := np.flatnonzero(shown >= LEAST_SHARE_SHOWN).tolist()):
        return result
    problem = Problem.of(evidence, texts, prior, kept, cues, fixed)
    problem = _with_cue_errors(problem, timing) if timing and any(problem.cues) else problem
    found = _search(problem)
    grid = Grid(problem, 1, found.low_frames, found.high_frames)
    lattice = grid.lattice(found.pace)
    placements, unsigned, uncaptioned = [], 0.0, 0.0
    for posterior in backward(lattice, forward(lattice)):
        placements.append(_place(posterior, grid))
        unsigned += 1 - posterior.signed
        uncaptioned += posterior.uncaptioned_after
    placements = _untangle(placements[::-1], problem.fixed)
    is_lost = np.mean([(each and each.confidence) or 0 for each in placements]) < _LOST_BELOW
    if is_lost and not (evidence.content or any(cues) or fixed):
        placements = _in_proportion(evidence, texts, placements)
    for sentence, placement in zip(kept, placements, strict=True):
        result.placements[sentence] = placement
    return replace(result, pace=found.pace, unsigned=unsigned, uncaptioned=uncaptioned)


def _in_proportion(
    evidence: Evidence, texts: Sequence[str], found: Sequence[Placement | None]
) -> list[Placement | None]:
    """Share out the time in which the video moves. Deep in a long one, edges alone only add noise to that."""
    moving = np.flatnonzero(~evidence.is_still.repeat(evidence.stride)[: evidence.frames])
    if len(moving) < len(texts):
        return list(found)
    return [
        Placement(Span(int(moving[span.start]), int(moving[span.end - 1]) + 1), each.confidence if each else 0.0)
        for span, each in zip(proportional_spans(texts, len(moving)), found, strict=True)
    ]


def _shares_shown(evidence: Evidence, cues: Sequence[Span | None], tolerance_frames: float) -> np.ndarray:
    """Return the fraction of each cue during which the video shows motion.

    Cues are widened by `tolerance_frames` on both sides. A sentence without a cue gets 1 if the video moves at all.
    """
    positions = np.minimum(np.arange(evidence.steps + 1) * evidence.stride, evidence.frames).astype(float)
    moving = np.append(0, np.cumsum(np.diff(positions) * ~evidence.is_still))
    shares = np.full(len(cues), float(moving[-1] > 0))
    for sentence, cue in enumerate(cues):
        if outside_reason(cue, evidence.frames):
            shares[sentence] = 0
        elif cue:
            before, after = np.interp((cue.start - tolerance_frames, cue.end + tolerance_frames), positions, moving)
            shares[sentence] = min((after - before) / cue.length, 1)
    return shares


def _with_cue_errors(problem: Problem, timing: Timing) -> Problem:
    """The prior knows cues that follow speech. Those that follow the signing stray less, and do not lead it.

    The cues also show how often the captions leave a long gap.
    """
    errors, scale = problem.prior.cues, timing.spread_frames / PRECISION_FRAMES[-1]
    wide = _CUE_WIDENING_BESIDE_CONTENT if problem.evidence.content and not timing.follows_signing else 1
    narrowed = CueErrors(wide * scale * errors.start_spread_frames, wide * scale * errors.end_spread_frames)
    gaps = [later.start - cue.end > LONGEST_PAUSE_FRAMES for cue, later in pairwise(problem.cues) if cue and later]
    uncaptioned = max(problem.prior.uncaptioned, sum(gaps) / (len(gaps) + 2))
    unsigned = problem.prior.unsigned * scale**2  # An unsigned caption would hardly fit so precise a cue.
    problem = replace(problem, prior=replace(problem.prior, cues=narrowed, uncaptioned=uncaptioned, unsigned=unsigned))
    if timing.follows_signing:
        return problem
    lag, spread = timing.precisions[-1] * errors.lag_frames * (timing.course == GIVEN), scale * errors.lag_spread_frames

    def lagging(frames: float) -> Problem:
        return replace(problem, cues=[cue and cue.shifted(round(frames)) for cue in problem.cues])

    if len(problem.cues) <= _MOST_SENTENCES_AT_ONE_LAG and not problem.evidence.content:
        lows, highs = problem.first_guess()
        bands = (lows - _CUED_MARGIN_FRAMES, highs + _CUED_MARGIN_FRAMES)
        grids = [Grid(lagging(lag + each * spread), problem.coarse_pooling, *bands) for each in _LAGS_TRIED]
        scores = np.array([forward(grid.lattice(problem.first_pace)).log_likelihood for grid in grids])
        scores += log_student(_LAGS_TRIED)
        lag += spread * np.average(_LAGS_TRIED, weights=np.exp(scores - scores.max()))
    return lagging(lag)


def _search(problem: Problem) -> CoarsePass:
    pooling, (lows, highs) = problem.coarse_pooling, problem.first_guess()
    margin = _CUED_MARGIN_FRAMES if all(problem.cues) else UNCUED_MARGIN_FRAMES
    grid = Grid(problem, pooling, lows - margin, highs + margin)
    while (found := _coarse_pass(grid, problem.first_pace)).is_cramped and margin < problem.evidence.frames:
        margin *= _WIDENING
        grid = Grid(problem, pooling, lows - margin, highs + margin)
    pace, spread = problem.first_pace, problem.prior.durations.pace_spread
    # The spare time may be pauses, or signing without captions, and not a slow signer.
    if problem.evidence.content and np.log(pace) > spread:
        usual, odds = _coarse_pass(grid, 1.0), log_student(np.log(pace) / spread)
        if usual.log_likelihood > found.log_likelihood + odds:
            found, pace = usual, 1.0
    if abs(np.log(found.pace / pace)) < _SETTLED_PACE:
        return found
    slack = _SLACK_SENTENCES * COARSE_STEPS_PER_SENTENCE * grid.stride
    return _coarse_pass(Grid(problem, pooling, found.low_frames - slack, found.high_frames + slack), found.pace)


def _coarse_pass(grid: Grid, pace: float) -> CoarsePass:
    problem, lattice = grid.problem, grid.lattice(pace)
    count = len(problem.expected_frames)
    lows, highs = np.zeros(count + 1), np.zeros(count + 1)
    signed, frames = np.zeros(count), np.ones(count)
    for posterior in backward(lattice, passed := forward(lattice)):
        sentence, positions = posterior.sentence, posterior.first + np.arange(len(posterior.starts))
        reached = positions[_support(posterior.reached)]
        lows[sentence + 1], highs[sentence + 1] = reached[0], max(highs[sentence + 1], reached[-1])
        highs[sentence] = positions[_support(posterior.starts)].max(initial=0)
        signed[sentence] = posterior.signed
        frames[sentence] = (posterior.ends - posterior.starts) @ positions * grid.stride / max(signed[sentence], 1e-6)
    presses_low = (lows <= grid.lows) & (grid.lows > 0)
    presses_high = (highs >= grid.highs) & (grid.highs < grid.last)
    highs[-1] = grid.last
    return CoarsePass(
        pace=_estimate_pace(problem, pace, np.maximum(frames, 1.0), signed),
        low_frames=(lows - 2) * grid.stride,
        high_frames=(highs + 2) * grid.stride,
        is_cramped=bool((presses_low | presses_high)[1:-1].any()),
        log_likelihood=passed.log_likelihood,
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
    return min(float(np.average(paces, weights=weights)), SLOWEST_PACE)


def _place(posterior: Posterior, grid: Grid) -> Placement | None:
    if posterior.sentence in grid.problem.fixed:
        return Placement(grid.problem.fixed[posterior.sentence], 1.0)
    if posterior.signed < 0.5:
        return None
    starts, ends = _likely(posterior.starts), _likely(posterior.ends)
    start, end = _median(posterior.starts), _median(posterior.ends)
    lengths = ends[None, :] - starts[:, None]
    possible = (lengths > 0) & (lengths < len(posterior.durations))
    scores = np.where(possible, posterior.before[starts, None] + posterior.after[None, ends], -np.inf)
    chance = 0.0
    if scores.max() > -np.inf:
        joint = np.exp(scores - scores.max()) * posterior.durations[np.where(possible, lengths, 0)]
        shared = np.minimum(ends, end)[None, :] - np.maximum(starts, start)[:, None]
        # IoU >= 1/2, without dividing.
        chance = posterior.signed * joint[3 * shared >= lengths + end - start].sum() / joint.sum()
    edges = np.rint(grid.to_frames(posterior.first + np.array([start, end]))).astype(int).tolist()
    return Placement(Span(*edges), min(float(chance), 1.0))


def _median(chances: np.ndarray) -> float:
    """Each position's chance is spread over its cell, so that edges are finer than the grid."""
    totals = np.cumsum(chances)
    cell = int(np.searchsorted(totals, totals[-1] / 2))
    return max(cell + 0.5 - (totals[cell] - totals[-1] / 2) / chances[cell], 0.0) if cell else 0.0


def _likely(chances: np.ndarray) -> np.ndarray:
    """Positions that stand for a distribution: the likely ones, thinned evenly where they are many."""
    positions = np.flatnonzero(chances >= 1e-4 * chances.max())
    return positions[:: -(-len(positions) // _JOINT_GRID)]


def _untangle(placements: list[Placement | None], fixed: Mapping[int, Span]) -> list[Placement | None]:
    """Medians of neighbours can cross where one may be unsigned. Fixed spans win, and then the likelier sentence."""
    result: list[Placement | None] = [None] * len(placements)
    placed = {sentence: placement for sentence, placement in enumerate(placements) if placement}
    earliest, latest = np.zeros(len(placements)), np.full(len(placements), np.inf)
    for sentence in sorted(placed, key=lambda sentence: (sentence not in fixed, -(placed[sentence].confidence or 0))):
        span = placed[sentence].span
        if sentence not in fixed:
            span = Span(int(max(span.start, earliest[sentence])), int(min(span.end, latest[sentence])))
        if span.length > 0:
            result[sentence] = replace(placed[sentence], span=span)
            np.maximum(earliest[sentence:], span.end, out=earliest[sentence:])
            np.minimum(latest[:sentence], span.start, out=latest[:sentence])
    return result
