"""Turns the aligner's output into examples and a prior to learn from. Workers run this, so it needs no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from sslsdata.alignment.aligner import UNCUED_MARGIN_FRAMES, Alignment, align
from sslsdata.alignment.content import Content, Scores
from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.grid import Grid, Problem
from sslsdata.alignment.lattice import forward
from sslsdata.alignment.prior import Prior, fit_prior
from sslsdata.alignment.timing import Likelihoods, TimingModel, TimingPrior, fit_timing
from sslsdata.records import FRAMES_PER_SECOND, Piece, Span
from sslsdata.runner.workers import Device
from sslsdata.train.examples import Example

# A shorter gap is mostly the prior's guess. Taught as a pause, it would come back as evidence for itself.
_LEAST_PAUSE_FRAMES = FRAMES_PER_SECOND
# A caption that is judged unsigned is never learnt, and so stays unsigned. The upper limit stops that from spreading.
_MISMATCH_RANGE = (0.01, 0.05)


@dataclass(frozen=True)
class AlignTask:
    """`piece` has no labels. `known` holds the spans that a person gave, by position."""

    piece: Piece
    known: Mapping[int, Span]
    evidence: Evidence
    prior: Prior
    faults: TimingPrior = field(default_factory=TimingPrior)


@dataclass(frozen=True)
class Reordered:
    content: Content
    order: np.ndarray

    @property
    def stride(self) -> float:
        return self.content.stride

    @property
    def steps(self) -> int:
        return self.content.steps

    def scores(self, sentence: int, first: int, last: int, duration_steps: float) -> Scores:
        return self.content.scores(self.order[sentence], first, last, duration_steps)


def align_task(task: AlignTask, device: Device) -> Alignment:
    timing = fit_timing(task.evidence, task.piece.cues, task.known, task.faults)
    return align(task.evidence, task.piece.texts, task.prior, timing, task.known)


def weigh_timings_task(task: AlignTask, device: Device) -> Likelihoods:
    return TimingModel(task.evidence, task.piece.cues, task.known).likelihoods


def explain_task(task: AlignTask, device: Device) -> float:
    """Return the log likelihood of the captions, from one coarse pass. The cues only say where to look."""
    cues = task.piece.cues
    problem = Problem.of(task.evidence, task.piece.texts, task.prior, list(range(len(cues))), [None] * len(cues), {})
    (lows, highs), margin = replace(problem, cues=cues).first_guess(), UNCUED_MARGIN_FRAMES * (1 if any(cues) else 3)
    grid = Grid(problem, problem.coarse_pooling, lows - margin, highs + margin)
    return forward(grid.lattice(problem.first_parameters)).log_likelihood


def example_from(piece: Piece, known: Mapping[int, Span], alignment: Alignment) -> Example:
    """Every placed sentence, weighted by its confidence, with short gaps closed."""
    placed = {position: each.span for position, each in enumerate(alignment.placements) if each}
    spans = {-1: Span(0, 0)} | placed | {len(piece.sentences): Span(piece.frames, piece.frames)}
    for earlier, later in pairwise(spans):
        end, start = spans[earlier].end, spans[later].start
        may_move = [position in placed and position not in known for position in (earlier, later)]
        if start - end < _LEAST_PAUSE_FRAMES and any(may_move):
            edge = (start + end) // 2 if all(may_move) else start if may_move[0] else end
            spans[earlier], spans[later] = replace(spans[earlier], end=edge), replace(spans[later], start=edge)
    weights = [(each and each.confidence) or 0.0 for each in alignment.placements]
    return Example(piece, [spans.get(position) for position in range(len(weights))], weights)


def refit(base: Prior, examples: Sequence[Example], alignments: Sequence[Alignment]) -> Prior:
    """`base` with this corpus's pace, pauses and mismatch.

    The spread of durations stays, since spans that the prior itself chose would make it ever narrower.
    """
    fitted = fit_prior([example.timed_text for example in examples], base)
    sentences, (least, most) = sum(len(example.spans) for example in examples), _MISMATCH_RANGE
    return replace(
        fitted,
        durations=replace(base.durations, frames_at_reference=fitted.durations.frames_at_reference),
        unsigned=min(max(sum(each.unsigned for each in alignments) / sentences, least), most),
        uncaptioned=min(max(sum(each.uncaptioned for each in alignments) / sentences, least), most),
    )
