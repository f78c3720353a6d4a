"""Aligns a whole corpus for training without labels, and judges a model on held-out videos without any truth."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from sslsdata.errors import SslsdataError
from sslsdata.models.checkpoints import Checkpoint
from sslsdata.models.scoring import score
from sslsdata.progress import track
from sslsdata.records import FRAMES_PER_SECOND, Piece, Span, count_sentences
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers
from sslsdata.segmentation.clock.faults import Faults
from sslsdata.segmentation.evidence import Evidence, combined, no_evidence
from sslsdata.segmentation.prior import Calibration, Prior
from sslsdata.training.examples import Example
from sslsdata.training.inputs import Inputs
from sslsdata.training.no_labels.pseudo_labels import (
    AlignTask,
    align_task,
    example_from,
    explain_task,
    refit,
    weigh_clocks_task,
)
from sslsdata.training.no_labels.rough import Summary, regress, summarise

Result = TypeVar("Result")

_MAX_ROUGH_ROUNDS = 4
# A rough round is followed by another while it at least doubles the gain.
_ROUGH_GROWTH = 2.0
_FRAMES_HELD_AT_ONCE = 20 * 3600 * FRAMES_PER_SECOND
_SENTENCES_WORTH_WORKERS = 1000
_SENTENCES_FOR_CLOCKS = 600


@dataclass(frozen=True)
class Labelling:
    """The examples to learn from, and the prior as it fits them."""

    examples: list[Example]
    prior: Prior


@dataclass(frozen=True)
class Unlabelled:
    """Pieces have no labels. `known` has the spans that a person gave, by `piece_id` and position.

    `builtin` gives the built-in scorer's evidence, to which all other evidence is added, and `prior` is its prior.
    """

    train: Sequence[Piece]
    held_out: Sequence[Piece]
    known: Mapping[str, Mapping[int, Span]]
    inputs: Inputs
    builtin: Callable[[Piece], Evidence]
    prior: Prior

    def label_roughly(self, stride: int) -> Labelling:
        """Wrong cues lead the first guess further astray than none do, so it is made both ways and the better kept."""
        summary, starts = summarise(self.train, self.inputs, stride), [self]
        if any(any(piece.cues) for piece in self.train):
            starts.append(replace(self, train=[piece.without_cues() for piece in self.train]))
        return max((start._regress(summary, stride) for start in starts), key=lambda found: found[1])[0]

    def _regress(self, summary: Summary, stride: int) -> tuple[Labelling, float]:
        """From cues and durations, and then from a regression on those spans for as long as it keeps gaining."""
        labelling, gain = self._label(lambda piece: no_evidence(piece.frames, summary.stride), self.prior), 0.0
        for rounds_left in reversed(range(_MAX_ROUGH_ROUNDS)):
            regression = regress(summary, labelling.examples)
            print(f"Rough alignment: gain {regression.gain:.2f}", file=sys.stderr)
            is_last, gain = not rounds_left or regression.gain <= _ROUGH_GROWTH * gain, regression.gain
            evidence = partial(regression.evidence, prior=labelling.prior, stride=stride if is_last else summary.stride)
            labelling = self._label(evidence, labelling.prior)
            if is_last:
                break
        return labelling, gain

    def label_with(self, model: Checkpoint, device: str) -> Labelling:
        return self._label(partial(self._score, model, device), model.prior)

    def gain_of(self, model: Checkpoint, pieces: Sequence[Piece], device: str) -> float:
        """How much better the captions fit in their real order than shuffled, in nats for each sentence.

        A model that knows only signers or topics gains nothing.
        """

        def task_for(piece: Piece, *, shuffled: bool) -> AlignTask:
            evidence = combined(self._score(model, device, piece), self.builtin(piece))
            if shuffled and evidence.match:
                order = np.random.default_rng(0).permutation(len(piece.sentences))
                # Each sentence takes the words of its neighbour in a random cycle, so that none keeps its own.
                words = evidence.match.of_sentences(np.roll(order, 1)[np.argsort(order)])
                evidence = replace(evidence, match=replace(words, expected_frames=evidence.match.expected_frames))
            return AlignTask(piece, {}, evidence, model.prior)

        real, shuffled = (
            sum(_for_each(explain_task, pieces, partial(task_for, shuffled=each), "Judging")) for each in (False, True)
        )
        return (real - shuffled) / max(count_sentences(pieces), 1)

    def _label(self, evidence_of: Callable[[Piece], Evidence], prior: Prior) -> Labelling:
        def task_for(piece: Piece) -> AlignTask:
            evidence = combined(evidence_of(piece), self.builtin(piece))
            return AlignTask(piece, self.known[piece.piece_id], evidence, replace(prior, calibration=Calibration()))

        cued = [piece for piece in self.train if any(piece.cues)]
        sample = cued[:: max(count_sentences(cued) // _SENTENCES_FOR_CLOCKS, 1)]
        faults = Faults.learn(_for_each(weigh_clocks_task, sample, task_for, "Weighing the cues") if sample else [])
        alignments = _for_each(align_task, self.train, lambda each: replace(task_for(each), faults=faults), "Aligning")
        examples = [
            example_from(piece, self.known[piece.piece_id], alignment)
            for piece, alignment in zip(self.train, alignments, strict=True)
        ]
        return Labelling(examples, refit(self.prior, examples, alignments))

    def _score(self, model: Checkpoint, device: str, piece: Piece) -> Evidence:
        texts, cues = piece.texts, piece.cues
        tokens = self.inputs.sentence_tokens(texts)
        return score(model, self.inputs.features(piece), piece.frames, texts, tokens, cues=cues, device=device)


def _for_each(
    body: Callable[[AlignTask, Seat], Result],
    pieces: Sequence[Piece],
    task_for: Callable[[Piece], AlignTask],
    description: str,
) -> list[Result]:
    """The network scores here, and workers align. Only some hours of evidence are held at a time."""
    workers = Workers(None if count_sentences(pieces) >= _SENTENCES_WORTH_WORKERS else 1)
    finished = (pair for part in _parts(pieces) for pair in run_tasks(body, list(map(task_for, part)), workers))
    results = {}
    for task, result in track(finished, description, len(pieces)):
        if isinstance(result, Failure):
            raise SslsdataError(f"{task.piece.piece_id} could not be aligned: {result.reason}")
        results[task.piece.piece_id] = result
    return [results[piece.piece_id] for piece in pieces]


def _parts(pieces: Sequence[Piece]) -> Iterator[list[Piece]]:
    part_of = np.cumsum([piece.frames for piece in pieces]) // _FRAMES_HELD_AT_ONCE
    for part in np.unique(part_of):
        yield [pieces[position] for position in np.flatnonzero(part_of == part).tolist()]
