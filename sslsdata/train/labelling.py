"""Aligns a whole corpus for training without labels, and judges a model on held-out videos.

It predicts the mean features of a span from the mean token vector of its sentence. Far from the ends of a long video,
the first spans miss their sentence but share its topic. A network learns only noise from them, while a regression
still finds the topic, and that is enough to pull the next alignment into place.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from sslsdata.alignment.content import Similarity
from sslsdata.alignment.evidence import Evidence, added, no_evidence
from sslsdata.alignment.prior import Prior
from sslsdata.alignment.timing import TimingPrior
from sslsdata.errors import SslsdataError
from sslsdata.messages import track
from sslsdata.models.checkpoints import Checkpoint
from sslsdata.models.layers import pool
from sslsdata.models.scoring import score
from sslsdata.records import FRAMES_PER_SECOND, Piece, Span, count_sentences
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.train.examples import Example, Inputs
from sslsdata.train.pseudo_labels import (
    AlignTask,
    Reordered,
    align_task,
    example_from,
    explain_task,
    refit,
    weigh_timings_task,
)

_COMPONENTS = 64
_PIECES_FOR_COMPONENTS = 200
_FOLDS = 10
_STEPS_PER_SENTENCE = 5
# Steps of this many frames are taken as independent.
_LONGEST_STEP_FRAMES = 24


@dataclass(frozen=True)
class Summary:
    """By `piece_id`: whitened features for each step of `stride` frames, and a whitened vector for each sentence."""

    stride: int
    steps: dict[str, np.ndarray]
    sentences: dict[str, np.ndarray]


@dataclass(frozen=True)
class Regression:
    """By `piece_id`, the features expected of each sentence, from a fit that never saw that piece.

    `gain` is what those predictions add to the log likelihood of the spans, in nats for each sentence.
    """

    summary: Summary
    expected: dict[str, np.ndarray]
    gain: float

    def evidence(self, piece: Piece, stride: int) -> Evidence:
        """Steps are normal around their sentence's prediction. `stride` is that of the grid to align on."""
        steps, means = self.summary.steps[piece.piece_id], self.expected[piece.piece_id]
        table, vectors = (
            np.vstack([steps.T, np.ones(len(steps))]),
            np.column_stack([means, -(means**2).sum(axis=1) / 2]),
        )
        content = self.summary.stride / _LONGEST_STEP_FRAMES, Similarity(self.summary.stride, table, vectors)
        return replace(no_evidence(piece.frames, stride), content=(content,))


def summarise(pieces: Sequence[Piece], inputs: Inputs, fine_stride: int) -> Summary:
    sentence_frames = np.median([piece.frames / len(piece.sentences) for piece in pieces])
    stride = fine_stride * max(1, round(min(sentence_frames / _STEPS_PER_SENTENCE, _LONGEST_STEP_FRAMES) / fine_stride))

    def steps(piece: Piece) -> np.ndarray:
        return pool(inputs.features(piece), inputs.spec, np.arange(0, piece.frames + stride, stride))

    def sentences(piece: Piece) -> np.ndarray:
        tokens = inputs.sentence_tokens(piece.texts)
        return np.stack([vectors.mean(axis=0, dtype=np.float32) for vectors in tokens])

    return Summary(stride, _whitened(pieces, steps), _whitened(pieces, sentences))


def regress(summary: Summary, examples: Sequence[Example]) -> Regression:
    """Least squares, cross-validated by piece. Predictions shrink to nothing unless the folds agree."""
    names = [example.piece.piece_id for example in examples]
    width, outputs = summary.sentences[names[0]].shape[1], summary.steps[names[0]].shape[1]
    grams, products = np.zeros((_FOLDS, width, width)), np.zeros((_FOLDS, width, outputs))
    for number, (name, example) in enumerate(zip(names, examples, strict=True)):
        steps, sentences = summary.steps[name], summary.sentences[name]
        frames = np.array([(span.start, span.end) if span else (0, 0) for span in example.spans])
        first, last = np.rint(frames / summary.stride).astype(int).clip(0, len(steps)).T
        totals = np.concatenate([np.zeros((1, outputs)), steps.cumsum(axis=0)])
        grams[number % _FOLDS] += (sentences.T * (last - first)) @ sentences
        products[number % _FOLDS] += sentences.T @ (totals[last] - totals[first])
    fits = np.linalg.solve(grams.sum(axis=0) - grams + np.eye(width), products.sum(axis=0) - products)
    # The weakest directions of the text show how large a fit is by chance alone.
    power = (fits**2).sum(axis=2, keepdims=True) + 1e-12
    fits *= np.maximum(1 - np.quantile(power, 0.25, axis=1, keepdims=True) / power, 0)
    agreement, size = float((fits * products).sum()), float((fits * (grams @ fits)).sum())
    trust = max(agreement, 0) / (size + 1e-12)
    expected = {name: min(trust, 1) * summary.sentences[name] @ fits[n % _FOLDS] for n, name in enumerate(names)}
    return Regression(summary, expected, trust * agreement / 2 / sum(len(example.spans) for example in examples))


def _whitened(pieces: Sequence[Piece], rows_of: Callable[[Piece], np.ndarray]) -> dict[str, np.ndarray]:
    """The main components at unit variance. Each piece is centred alone, which takes out its signer and studio."""

    def centred(piece: Piece) -> np.ndarray:
        rows = rows_of(piece)
        return rows - rows.mean(axis=0)

    scatter, count = np.zeros((1, 1)), 0
    for rows in map(centred, pieces[:: -(-len(pieces) // _PIECES_FOR_COMPONENTS)]):
        scatter, count = scatter + rows.T @ rows, count + len(rows)
    variances, directions = np.linalg.eigh(scatter / count)
    variances = np.maximum(variances[-_COMPONENTS:], 1e-4 * variances[-1] + 1e-12)
    projection = (directions[:, -_COMPONENTS:] / np.sqrt(variances)).astype(np.float32)
    return {piece.piece_id: centred(piece) @ projection for piece in pieces}


Result = TypeVar("Result")

_MAX_ROUGH_ROUNDS = 4
# A rough round is followed by another while it at least doubles the gain.
_ROUGH_GROWTH = 2.0
_FRAMES_HELD_AT_ONCE = 20 * 3600 * FRAMES_PER_SECOND
_SENTENCES_WORTH_WORKERS = 1000
_SENTENCES_FOR_TIMING = 600


@dataclass(frozen=True)
class Labelling:
    """The examples to learn from, and the prior as it fits them."""

    examples: list[Example]
    prior: Prior


@dataclass(frozen=True)
class Unlabelled:
    """Pieces have no labels. `known` has the spans that a person gave, by `piece_id` and position.

    `others` gives the evidence that the workspace has already, to which the model's is added, and `prior` is its prior.
    """

    train: Sequence[Piece]
    held_out: Sequence[Piece]
    known: Mapping[str, Mapping[int, Span]]
    inputs: Inputs
    others: Callable[[Piece], Evidence]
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
            evidence = partial(regression.evidence, stride=stride if is_last else summary.stride)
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
            own = self._score(model, device, piece)
            if shuffled:
                order = np.random.default_rng(0).permutation(len(piece.sentences))
                # Each sentence takes the words of its neighbour in a random cycle, so that none keeps its own.
                order = np.roll(order, 1)[np.argsort(order)]
                own = replace(own, content=tuple((weight, Reordered(each, order)) for weight, each in own.content))
            return AlignTask(piece, {}, added([own, self.others(piece)], stride=own.stride), model.prior)

        real, shuffled = (
            sum(_for_each(explain_task, pieces, partial(task_for, shuffled=each), "Judging")) for each in (False, True)
        )
        return (real - shuffled) / max(count_sentences(pieces), 1)

    def _label(self, evidence_of: Callable[[Piece], Evidence], prior: Prior) -> Labelling:
        def task_for(piece: Piece) -> AlignTask:
            own = evidence_of(piece)
            return AlignTask(
                piece, self.known[piece.piece_id], added([own, self.others(piece)], stride=own.stride), prior
            )

        cued = [piece for piece in self.train if any(piece.cues)]
        sample = cued[:: max(count_sentences(cued) // _SENTENCES_FOR_TIMING, 1)]
        faults = TimingPrior.learn(
            _for_each(weigh_timings_task, sample, task_for, "Weighing the cues") if sample else []
        )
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
    body: Callable[[AlignTask, Device], Result],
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
