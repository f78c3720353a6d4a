"""The first alignment of `train --no-labels`, by a regression from a sentence's mean token vector to its features.

Far from the ends of a long video, the first spans miss their sentence but share its topic. A network learns only noise
from them, while a regression still finds the topic, and that is enough to pull the next alignment into place.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sslsdata.alignment.content import Similarity
from sslsdata.alignment.evidence import Evidence, no_evidence
from sslsdata.alignment.prior import Prior, default_prior
from sslsdata.models.layers import pool
from sslsdata.records import Piece
from sslsdata.train.examples import Example, Inputs
from sslsdata.train.pseudo_labels import Unlabelled

_COMPONENTS = 64
_PIECES_FOR_COMPONENTS = 200
_FOLDS = 10
_STEPS_PER_SENTENCE = 5
# Steps of this many frames are taken as independent.
_LONGEST_STEP_FRAMES = 24
_MAX_ROUNDS = 4
# A round is followed by another while it at least doubles the gain.
_LEAST_GROWTH = 2.0


def first_alignment(corpus: Unlabelled, inputs: Inputs, stride: int) -> tuple[list[Example], Prior]:
    """Return pseudo-labels on a grid of `stride` frames, and the prior that fits them.

    Wrong cues mislead it more than having none, so it is made with and without them, and the greater gain wins.
    """
    regression, starts, results = _Regression(corpus.train, inputs, stride), [corpus], []
    if any(any(piece.cues) for piece in corpus.train):
        starts.append(replace(corpus, train=[piece.without_cues() for piece in corpus.train]))
    for start in starts:
        examples, prior = start.label(lambda piece: no_evidence(piece.frames, regression.stride), default_prior())
        gain, is_last, rounds = 0.0, False, 0
        while not is_last:
            before, (expected, gain), rounds = gain, regression.fit(examples), rounds + 1
            is_last = rounds == _MAX_ROUNDS or gain <= _LEAST_GROWTH * before
            evidence_of = partial(regression.evidence, expected, stride if is_last else regression.stride)
            examples, prior = start.label(evidence_of, prior)
        results.append((gain, (examples, prior)))
    return max(results, key=lambda result: result[0])[1]


class _Regression:
    """Holds, by `piece_id`, whitened features for each step of `stride` frames and a vector for each sentence."""

    def __init__(self, pieces: Sequence[Piece], inputs: Inputs, fine_stride: int) -> None:
        sentence_frames = np.median([piece.frames / len(piece.sentences) for piece in pieces])
        step_frames = min(sentence_frames / _STEPS_PER_SENTENCE, _LONGEST_STEP_FRAMES)
        self.stride = fine_stride * max(1, round(step_frames / fine_stride))

        def steps(piece: Piece) -> np.ndarray:
            return pool(inputs.features(piece), inputs.spec, np.arange(0, piece.frames + self.stride, self.stride))

        def sentences(piece: Piece) -> np.ndarray:
            return np.stack([each.mean(axis=0, dtype=np.float32) for each in inputs.sentence_tokens(piece.texts)])

        self._steps, self._sentences = _whitened(pieces, steps), _whitened(pieces, sentences)

    def fit(self, examples: Sequence[Example]) -> tuple[dict[str, np.ndarray], float]:
        """Return by `piece_id` the features expected of each sentence, and the gain in nats for each sentence.

        It is least squares, cross-validated by piece. Predictions shrink to nothing unless the folds agree.
        """
        names = [example.piece.piece_id for example in examples]
        width, outputs = self._sentences[names[0]].shape[1], self._steps[names[0]].shape[1]
        grams, products = np.zeros((_FOLDS, width, width)), np.zeros((_FOLDS, width, outputs))
        for number, (name, example) in enumerate(zip(names, examples, strict=True)):
            steps, sentences = self._steps[name], self._sentences[name]
            frames = np.array([(span.start, span.end) if span else (0, 0) for span in example.spans])
            first, last = np.rint(frames / self.stride).astype(int).clip(0, len(steps)).T
            totals = np.concatenate([np.zeros((1, outputs)), steps.cumsum(axis=0)])
            grams[number % _FOLDS] += (sentences.T * (last - first)) @ sentences
            products[number % _FOLDS] += sentences.T @ (totals[last] - totals[first])
        fits = np.linalg.solve(grams.sum(axis=0) - grams + np.eye(width), products.sum(axis=0) - products)
        # The weakest directions of the text show how large a fit is by chance alone.
        power = (fits**2).sum(axis=2, keepdims=True) + 1e-12
        fits *= np.maximum(1 - np.quantile(power, 0.25, axis=1, keepdims=True) / power, 0)
        agreement, size = float((fits * products).sum()), float((fits * (grams @ fits)).sum())
        scale = max(agreement, 0) / (size + 1e-12)
        expected = {name: min(scale, 1) * self._sentences[name] @ fits[n % _FOLDS] for n, name in enumerate(names)}
        return expected, scale * agreement / 2 / sum(len(example.spans) for example in examples)

    def evidence(self, expected: Mapping[str, np.ndarray], stride: int, piece: Piece) -> Evidence:
        """Steps are normal around their sentence's prediction. `stride` is that of the grid to align on."""
        steps, means = self._steps[piece.piece_id], expected[piece.piece_id]
        table = np.vstack([steps.T, np.ones(len(steps))])
        vectors = np.column_stack([means, -(means**2).sum(axis=1) / 2])
        content = self.stride / _LONGEST_STEP_FRAMES, Similarity(self.stride, table, vectors)
        return replace(no_evidence(piece.frames, stride), content=(content,))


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
