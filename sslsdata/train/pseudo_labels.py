"""Aligns a corpus that has no labels, and turns the result into examples. Workers import this, so it needs no torch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, pairwise
from typing import TypeVar

import numpy as np

from sslsdata.alignment.aligner import UNCUED_MARGIN_FRAMES, Alignment, align
from sslsdata.alignment.evidence import Evidence, added
from sslsdata.alignment.grid import Grid, Problem
from sslsdata.alignment.lattice import forward
from sslsdata.alignment.prior import Prior, fit_prior
from sslsdata.alignment.timing import Likelihoods, TimingModel, TimingPrior, fit_timing
from sslsdata.errors import SslsdataError
from sslsdata.messages import track
from sslsdata.records import FRAMES_PER_SECOND, Piece, Span, count_sentences
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.train.examples import Example

# A shorter gap is mostly the prior's guess. Taught as a pause, it would come back as evidence for itself.
_LEAST_PAUSE_FRAMES = FRAMES_PER_SECOND
# A caption that is judged unsigned is never learnt, and so stays unsigned. The upper limit stops that from spreading.
_MISMATCH_RANGE = (0.01, 0.05)
_FRAMES_HELD_AT_ONCE = 20 * 3600 * FRAMES_PER_SECOND
_SENTENCES_WORTH_WORKERS = 1000
_SENTENCES_FOR_TIMING = 600

Result = TypeVar("Result")
EvidenceOf = Callable[[Piece], Evidence]
# A piece without labels, the spans that a person gave for it, and its evidence.
_Task = tuple[Piece, Mapping[int, Span], Evidence]


@dataclass(frozen=True)
class Unlabelled:
    """Pieces without labels. `known` has the spans that a person gave, by `piece_id` and position.

    `others` gives the evidence that the workspace has already. The methods add a model's to it.
    """

    train: Sequence[Piece]
    held_out: Sequence[Piece]
    known: Mapping[str, Mapping[int, Span]]
    others: EvidenceOf

    def label(self, evidence_of: EvidenceOf, prior: Prior) -> tuple[list[Example], Prior]:
        """Align the training pieces. Return an example for each, and the prior as it fits them."""
        cued = [piece for piece in self.train if any(piece.cues)]
        sample = cued[:: max(count_sentences(cued) // _SENTENCES_FOR_TIMING, 1)]
        timing_prior = TimingPrior.learn(self._for_each(_weigh_timings, sample, evidence_of, "Weighing the cues"))
        alignments = self._for_each(partial(_align, prior, timing_prior), self.train, evidence_of, "Aligning")
        examples = [
            example_from(piece, self.known[piece.piece_id], alignment)
            for piece, alignment in zip(self.train, alignments, strict=True)
        ]
        return examples, _refit(prior, examples, alignments)

    def log_likelihood(self, pieces: Sequence[Piece], evidence_of: EvidenceOf, prior: Prior) -> float:
        """Return that of the pieces' captions, from one coarse pass. The cues only say where to look."""
        return sum(self._for_each(partial(_log_likelihood, prior), pieces, evidence_of, "Judging"))

    def _for_each(
        self, body: Callable[[_Task, Device], Result], pieces: Sequence[Piece], evidence_of: EvidenceOf, title: str
    ) -> list[Result]:
        """The network scores here, and workers align. Only some hours of evidence are held at a time."""

        def task_for(piece: Piece) -> _Task:
            own = evidence_of(piece)
            return piece, self.known[piece.piece_id], added([own, self.others(piece)], stride=own.stride)

        workers = Workers(None if count_sentences(pieces) >= _SENTENCES_WORTH_WORKERS else 1)
        part_of = np.cumsum([piece.frames for piece in pieces]) // _FRAMES_HELD_AT_ONCE
        parts = (list(map(task_for, compress(pieces, part_of == part))) for part in np.unique(part_of))
        finished, results = (pair for tasks in parts for pair in run_tasks(body, tasks, workers)), {}
        for (piece, _, _), result in track(finished, title, len(pieces)):
            if isinstance(result, Failure):
                raise SslsdataError(f"{piece.piece_id} could not be aligned: {result.reason}")
            results[piece.piece_id] = result
        return [results[piece.piece_id] for piece in pieces]


def _align(prior: Prior, timing_prior: TimingPrior, task: _Task, device: Device) -> Alignment:
    piece, known, evidence = task
    return align(evidence, piece.texts, prior, fit_timing(evidence, piece.cues, known, timing_prior), known)


def _weigh_timings(task: _Task, device: Device) -> Likelihoods:
    piece, known, evidence = task
    return TimingModel(evidence, piece.cues, known).likelihoods


def _log_likelihood(prior: Prior, task: _Task, device: Device) -> float:
    piece, _, evidence = task
    cues = piece.cues
    problem = Problem.of(evidence, piece.texts, prior, list(range(len(cues))), [None] * len(cues), {})
    (lows, highs), margin = replace(problem, cues=cues).first_guess(), UNCUED_MARGIN_FRAMES * (1 if any(cues) else 3)
    grid = Grid(problem, problem.coarse_pooling, lows - margin, highs + margin)
    return forward(grid.lattice(problem.first_pace)).log_likelihood


def example_from(piece: Piece, known: Mapping[int, Span], alignment: Alignment) -> Example:
    """Return every placed sentence, weighted by its confidence, with short gaps closed."""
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


def _refit(base: Prior, examples: Sequence[Example], alignments: Sequence[Alignment]) -> Prior:
    """Return `base` with this corpus's pace, pauses and mismatch.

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
