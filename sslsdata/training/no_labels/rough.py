"""A linear first guess at which stretch of video shows which sentence.

It predicts the mean features of a span from the mean token vector of its sentence. Far from the ends of a long video,
the first spans miss their sentence but share its topic. A network learns only noise from them, while a regression
still finds the topic, and that is enough to pull the next alignment into place.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sslsdata.models.batch import pool
from sslsdata.records import Piece
from sslsdata.segmentation.evidence import Evidence, no_evidence
from sslsdata.segmentation.match import Match
from sslsdata.segmentation.prior import Prior, text_lengths
from sslsdata.training.examples import Example
from sslsdata.training.inputs import Inputs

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

    def evidence(self, piece: Piece, prior: Prior, stride: int) -> Evidence:
        """Steps are normal around their sentence's prediction. `stride` must divide the summary's."""
        silent, means = no_evidence(piece.frames, stride), self.expected[piece.piece_id]
        steps = self.summary.steps[piece.piece_id].repeat(self.summary.stride // stride, axis=0)[: silent.steps]
        match = Match(
            steps=np.column_stack([steps, np.ones(len(steps))]),
            tokens=np.column_stack([means, -(means**2).sum(axis=1) / 2]),
            mixtures=np.ones((len(means), 1)),
            token_offsets=np.arange(len(means) + 1),
            zones=np.zeros(1, int),
            baselines=np.zeros((len(steps), 1)),
            expected_frames=prior.durations.expected_frames(text_lengths(each.text for each in piece.sentences)),
            weight=stride / _LONGEST_STEP_FRAMES,
        )
        return replace(silent, match=match)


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
