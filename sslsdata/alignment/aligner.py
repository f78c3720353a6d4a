"""The default decoder: gives each sentence a span, in order, and the probability that it is right.

The cues are first put on the video's clock. Coarse passes over wide bands then estimate its pace and share of
mismatched captions, and find where each gap can lie. One fine pass within those narrow bands gives the edges.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np

from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.grid import Grid, Habits, Problem
from sslsdata.alignment.lattice import Posterior, backward, forward
from sslsdata.alignment.placement import Placement, outside_reason
from sslsdata.alignment.prior import DEGREES_OF_FREEDOM, CueErrors, Prior, log_student, text_lengths
from sslsdata.alignment.timing import GIVEN, PRECISION_FRAMES, Clock, Clocks, Faults
from sslsdata.records import FRAMES_PER_SECOND, Span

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


_CUED_MARGIN_FRAMES = 45 * FRAMES_PER_SECOND
_UNCUED_MARGIN_FRAMES = 150 * FRAMES_PER_SECOND
_WIDENING = 3
_SLACK_SENTENCES = 5
_LEARNT_DURATION_WEIGHT = 0.6
_COARSE_STEPS_PER_SENTENCE = 6
_MAX_REFINEMENTS = 3
# A path that stays unsure however wide the band must not exhaust the memory.
_MAX_POSITIONS_PER_BAND = 6000
_MAX_POSITIONS = 30_000_000
_JOINT_GRID = 100
# Evidence about content places a sentence by itself, so beside it only a cue that likely holds is kept.
_LEAST_HOLD_BESIDE_MATCH = 0.8
_LEAST_HOLD_BESIDE_SPOTTINGS = 0.5
_LEAST_SHARE_SHOWN = 0.25
# In a short video the two ends tell the lag of cues that follow speech. In a long one it comes and goes.
_MOST_SENTENCES_AT_ONE_LAG = 40
_LAGS_TRIED = np.arange(-2.0, 3.0)


@dataclass(frozen=True)
class Alignment:
    """`placements` has None for a sentence that is more likely unsigned than signed, or that the picture cannot show.

    `shown` is the share of each sentence's cue in which the picture moves. `unsigned` and `uncaptioned` are the
    expected numbers of such captions, and of gaps that hold such signing. `cues` are those of the `clock` that
    were used, and confidences take them for granted.
    """

    placements: list[Placement | None]
    shown: np.ndarray
    habits: Habits
    clock: Clock | None = None
    cues: Sequence[Span | None] = ()
    unsigned: float = 0.0
    uncaptioned: float = 0.0

    @property
    def is_unseen(self) -> np.ndarray:
        return self.shown < _LEAST_SHARE_SHOWN


def align(
    evidence: Evidence,
    texts: Sequence[str],
    prior: Prior,
    *,
    cues: Sequence[Span | None] = (),
    fixed: Mapping[int, Span] = MappingProxyType({}),
    faults: Faults = Faults(),  # noqa: B008
) -> Alignment:
    """Sentences in `fixed` keep exactly the span given for their position, and the others move to fit."""
    clock = Clocks(evidence, cues, fixed).likeliest(faults) if any(cues) else None
    cues = _usable_cues(clock, evidence) if clock else [None] * len(texts)
    shown = _shares_shown(evidence, cues, clock.spread_frames if clock else 0)
    shown[list(fixed)] = 1
    result = Alignment([None] * len(texts), shown, Habits(1.0, prior.unsigned, prior.uncaptioned), clock, cues)
    if not (kept := np.flatnonzero(~result.is_unseen).tolist()):
        return result
    if len(kept) < len(texts):
        evidence = evidence.of_sentences(np.array(kept))
    kept_fixed = {position: fixed[sentence] for position, sentence in enumerate(kept) if sentence in fixed}
    problem = _problem(evidence, [texts[each] for each in kept], prior, [cues[each] for each in kept], kept_fixed)
    problem = _with_cue_errors(problem, clock) if clock and any(problem.cues) else problem
    found = _search(problem)
    grid = _grid(problem, 1, found.low_frames, found.high_frames)
    lattice = grid.lattice(found.habits)
    placements, unsigned, uncaptioned = [], 0.0, 0.0
    for posterior in backward(lattice, forward(lattice)):
        placements.append(_place(posterior, grid))
        unsigned += 1 - posterior.signed
        uncaptioned += posterior.uncaptioned_after
    for sentence, placement in zip(kept, _untangle(placements[::-1], kept_fixed), strict=True):
        result.placements[sentence] = placement
    return replace(result, habits=found.habits, unsigned=unsigned, uncaptioned=uncaptioned)


def log_likelihood(
    evidence: Evidence,
    texts: Sequence[str],
    prior: Prior,
    *,
    near: Sequence[Span | None] = (),
    reach_frames: int = _CUED_MARGIN_FRAMES,
) -> float:
    """How well the evidence suits these sentences, from one coarse pass. It is for comparing evidence on one video.

    Spans in `near` only say where to look, which makes the pass quicker.
    """
    problem = _problem(evidence, texts, prior, [None] * len(texts), {})
    habits, (lows, highs) = initial_habits(problem), _first_guess(replace(problem, cues=near or problem.cues))
    margin = reach_frames if any(near) else _WIDENING * _UNCUED_MARGIN_FRAMES
    grid = _grid(problem, _coarse_pooling(problem, habits), lows - margin, highs + margin)
    return forward(grid.lattice(habits)).log_likelihood


def _usable_cues(clock: Clock, evidence: Evidence) -> list[Span | None]:
    least = _LEAST_HOLD_BESIDE_MATCH if evidence.match else _LEAST_HOLD_BESIDE_SPOTTINGS * evidence.has_content
    return [cue if holds >= least else None for cue, holds in zip(clock.cues, clock.holds, strict=True)]


def _shares_shown(evidence: Evidence, cues: Sequence[Span | None], spread_frames: float) -> np.ndarray:
    """A cue counts what moves within its spread, too. A sentence without one may be wherever anything moves."""
    positions = np.minimum(np.arange(evidence.steps + 1) * evidence.stride, evidence.frames)
    moving = np.append(0, np.cumsum(np.diff(positions) * ~evidence.is_still))
    shares = np.full(len(cues), float(moving[-1] > 0))
    for sentence, cue in enumerate(cues):
        if outside_reason(cue, evidence.frames):
            shares[sentence] = 0
        elif cue:
            before, after = np.interp((cue.start - spread_frames, cue.end + spread_frames), positions, moving)
            shares[sentence] = min((after - before) / cue.length, 1)
    return shares


def _problem(
    evidence: Evidence, texts: Sequence[str], prior: Prior, cues: Sequence[Span | None], fixed: Mapping[int, Span]
) -> Problem:
    lengths = text_lengths(texts)
    expected = prior.durations.expected_frames(lengths)
    if evidence.match:
        expected *= (evidence.match.expected_frames / expected) ** _LEARNT_DURATION_WEIGHT
    return Problem(evidence, prior, expected, prior.durations.spreads(lengths), cues, fixed)


def _with_cue_errors(problem: Problem, clock: Clock) -> Problem:
    """The prior knows cues that follow speech. Those that follow the signing stray less, and do not lead it."""
    errors, scale = problem.prior.cues, clock.spread_frames / PRECISION_FRAMES[-1]
    narrowed = CueErrors(scale * errors.start_spread_frames, scale * errors.end_spread_frames)
    problem = replace(problem, prior=replace(problem.prior, cues=narrowed))
    if clock.is_confirmed:
        return problem
    lag, spread = clock.precisions[-1] * errors.lag_frames * (clock.course == GIVEN), scale * errors.lag_spread_frames

    def lagging(frames: float) -> Problem:
        return replace(problem, cues=[cue and cue.shifted(round(frames)) for cue in problem.cues])

    if len(problem.cues) <= _MOST_SENTENCES_AT_ONE_LAG:
        habits, (lows, highs) = initial_habits(problem), _first_guess(problem)
        bands = (lows - _CUED_MARGIN_FRAMES, highs + _CUED_MARGIN_FRAMES)
        grids = [_grid(lagging(lag + each * spread), _coarse_pooling(problem, habits), *bands) for each in _LAGS_TRIED]
        scores = np.array([forward(grid.lattice(habits)).log_likelihood for grid in grids]) + log_student(_LAGS_TRIED)
        lag += spread * np.average(_LAGS_TRIED, weights=np.exp(scores - scores.max()))
    return lagging(lag)


def _search(problem: Problem) -> Survey:
    habits = initial_habits(problem)
    pooling, margin = _coarse_pooling(problem, habits), _first_margin(problem)
    lows, highs = _first_guess(problem)
    grid = _grid(problem, pooling, lows - margin, highs + margin)
    while (found := survey(grid, habits)).is_cramped and margin < problem.evidence.frames:
        margin *= _WIDENING
        grid = _grid(problem, pooling, lows - margin, highs + margin)
    for _ in range(_MAX_REFINEMENTS):
        if found.is_settled:
            break
        if margin < problem.evidence.frames:
            slack = _SLACK_SENTENCES * _COARSE_STEPS_PER_SENTENCE * grid.stride
            grid = _grid(problem, pooling, found.low_frames - slack, found.high_frames + slack)
        found = survey(grid, found.habits)
    return found


def _coarse_pooling(problem: Problem, habits: Habits) -> int:
    typical_frames = habits.pace * float(np.median(problem.expected_frames))
    return max(1, int(typical_frames / _COARSE_STEPS_PER_SENTENCE / problem.evidence.stride))


def _first_margin(problem: Problem) -> int:
    return _CUED_MARGIN_FRAMES if all(problem.cues) else _UNCUED_MARGIN_FRAMES


def _first_guess(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Where each gap starts and ends: at fixed spans and cues, and between those in proportion to the text."""
    count, frames = len(problem.cues), problem.evidence.frames
    known = {sentence: cue for sentence, cue in enumerate(problem.cues) if cue} | dict(problem.fixed)
    spans = [span for _, span in sorted(known.items())]
    text_clock = np.concatenate([[0.0], np.cumsum(problem.expected_frames)])
    anchor_text = [0.0, *(text_clock[sentence + side] for sentence in sorted(known) for side in (0, 1)), text_clock[-1]]
    anchor_frames = [0, *(edge for span in spans for edge in (span.start, span.end)), frames]
    positions, signing = signing_clock(problem.evidence)
    guess = np.interp(
        np.interp(text_clock, anchor_text, np.interp(anchor_frames, positions, signing)), signing, positions
    )
    starts = np.array([known[gap].start if gap in known else guess[gap] for gap in range(count)] + [frames])
    ends = np.array([0] + [known[gap].end if gap in known else guess[gap + 1] for gap in range(count)])
    return np.minimum(starts, ends), np.maximum(starts, ends)


def _grid(problem: Problem, pooling: int, low_frames: np.ndarray, high_frames: np.ndarray) -> Grid:
    """A grid at least as coarse as asked, and coarser where the bands are too wide for that."""
    evidence = problem.evidence
    steps = np.sum(np.minimum(high_frames, evidence.frames) - np.maximum(low_frames, 0)) / evidence.stride
    allowed = min(_MAX_POSITIONS, _MAX_POSITIONS_PER_BAND * len(low_frames) + evidence.steps)
    return Grid(problem, max(pooling, int(np.ceil(steps / allowed))), low_frames, high_frames)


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
    return Placement(Span(*edges), grid.problem.prior.calibration.apply(chance))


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
    """Medians of neighbours can cross where one may be unsigned. Fixed spans win, and then the surer sentence."""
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
