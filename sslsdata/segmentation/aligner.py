"""The default decoder: gives each sentence a span, in order, and the chance that it is right.

Coarse passes over wide bands estimate the video's lag, pace and share of mismatched captions, and find where each
gap can lie. One fine pass within those narrow bands then gives the edges.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np

from sslsdata.records import FRAMES_PER_SECOND, Span
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.grid import Grid, Habits, Problem
from sslsdata.segmentation.habits import Survey, estimate_lag, initial_habits, signing_clock, survey
from sslsdata.segmentation.lattice import Posterior, backward, forward
from sslsdata.segmentation.placement import Placement
from sslsdata.segmentation.prior import Prior, text_lengths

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


@dataclass(frozen=True)
class Alignment:
    """`placements` has None for a sentence that is more likely unsigned than signed.

    `unsigned` and `uncaptioned` are the expected numbers of such captions, and of gaps that hold such signing.
    """

    placements: list[Placement | None]
    log_likelihood: float
    habits: Habits
    unsigned: float = 0.0
    uncaptioned: float = 0.0


def align(
    evidence: Evidence,
    texts: Sequence[str],
    prior: Prior,
    *,
    cues: Sequence[Span | None] = (),
    fixed: Mapping[int, Span] = MappingProxyType({}),
) -> Alignment:
    """Sentences in `fixed` keep exactly the span given for their position, and the others move to fit."""
    if not texts:
        return Alignment([], 0.0, Habits(1.0, 0.0, prior.unsigned, prior.uncaptioned))
    problem = _pose(evidence, texts, prior, cues or [None] * len(texts), fixed)
    found = _search(problem)
    grid = _grid(problem, 1, found.low_frames, found.high_frames)
    lattice = grid.lattice(found.habits)
    passed = forward(lattice)
    placements, unsigned, uncaptioned = [], 0.0, 0.0
    for posterior in backward(lattice, passed):
        placements.append(_place(posterior, grid))
        unsigned += 1 - posterior.signed
        uncaptioned += posterior.uncaptioned_after
    return Alignment(_untangle(placements[::-1], fixed), passed.log_likelihood, found.habits, unsigned, uncaptioned)


def log_likelihood(evidence: Evidence, texts: Sequence[str], prior: Prior, *, cues: Sequence[Span | None]) -> float:
    """How well the evidence suits these sentences, from one coarse pass. It is for comparing evidence on one video."""
    problem = _pose(evidence, texts, prior, cues, {})
    habits, (lows, highs) = initial_habits(problem), _first_guess(problem)
    margin = _WIDENING * _first_margin(problem)
    grid = _grid(problem, _coarse_pooling(problem, habits), lows - margin, highs + margin)
    if any(cues):
        habits = replace(habits, lag_frames=estimate_lag(grid, habits))
    return forward(grid.lattice(habits)).log_likelihood


def _pose(
    evidence: Evidence, texts: Sequence[str], prior: Prior, cues: Sequence[Span | None], fixed: Mapping[int, Span]
) -> Problem:
    lengths = text_lengths(texts)
    expected = prior.durations.expected_frames(lengths)
    if evidence.match:
        expected *= (evidence.match.expected_frames / expected) ** _LEARNT_DURATION_WEIGHT
    return Problem(evidence, prior, expected, prior.durations.spreads(lengths), cues, fixed)


def _search(problem: Problem) -> Survey:
    habits = initial_habits(problem)
    pooling, margin = _coarse_pooling(problem, habits), _first_margin(problem)
    lows, highs = _first_guess(problem)
    grid = _grid(problem, pooling, lows - margin, highs + margin)
    if any(problem.cues):
        habits = replace(habits, lag_frames=estimate_lag(grid, habits))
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
