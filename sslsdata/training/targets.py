"""Turns crops into a batch, stretched in time at random, and into what the network should say about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sslsdata.models.batch import Batch, Labels, pool
from sslsdata.records import Span
from sslsdata.segmentation.labels import LabelScheme, step_labels
from sslsdata.training.examples import Crop
from sslsdata.training.inputs import Inputs
from sslsdata.training.options import TrainOptions

_BATCHES_PER_BUCKET = 16


@dataclass(frozen=True)
class Targets:
    """Per step, padded like the batch: the paper's class, the edge head's three targets, and a weight.

    `sentences` numbers the batch's sentences and is -1 in a pause. `distances` are steps from the sentence's first
    and last step. `frames` and `sentence_weights` have one value per sentence.
    """

    classes: Tensor
    edges: Tensor
    weights: Tensor
    sentences: Tensor
    distances: Tensor
    frames: Tensor
    sentence_weights: Tensor


def shuffled_batches(crops: Sequence[Crop], size: int, random: np.random.Generator) -> list[list[Crop]]:
    """Batches in random order, each of crops that are about as long, so that little is padding."""
    shuffled = [crops[index] for index in random.permutation(len(crops))]
    batches = []
    for first in range(0, len(shuffled), size * _BATCHES_PER_BUCKET):
        bucket = sorted(shuffled[first : first + size * _BATCHES_PER_BUCKET], key=lambda crop: crop.frames.length)
        batches += [bucket[start : start + size] for start in range(0, len(bucket), size)]
    return [batches[index] for index in random.permutation(len(batches))]


def load_batch(
    crops: Sequence[Crop],
    inputs: Inputs,
    options: TrainOptions,
    stride: int,
    device: torch.device,
    *,
    random: np.random.Generator | None = None,
) -> tuple[Batch, Targets]:
    """With `random`, each crop is stretched in time and takes any of its piece's views."""
    steps, per_step, weights = [], [], []
    frames: list[int] = []
    for crop in crops:
        scale = 1 + options.time_scaling * random.uniform(-1, 1) if random else 1.0
        per_step.append(step_targets(crop, scale, options.scheme(), stride, first_sentence=len(frames)))
        edge_frames = crop.frames.start + np.arange(len(per_step[-1][0]) + 1) * stride / scale
        steps.append(pool(inputs.features(crop.example.piece, random=random), inputs.spec, edge_frames))
        for sentence in crop.sentences:
            span = crop.example.spans[sentence]
            frames.append(span.length if span else 1)
            weights.append(crop.example.weights[sentence] if span else 0.0)
    classes, edges, step_weights, sentences, distances = (
        pad_sequence([torch.from_numpy(piece) for piece in column], batch_first=True).to(device)
        for column in zip(*per_step, strict=True)
    )
    per_sentence = torch.tensor([frames, weights], dtype=torch.float32, device=device)
    batch = Batch.of(steps, [inputs.sentence_tokens(crop.texts) for crop in crops], device)
    batch = replace(batch, labels=Labels(classes, step_weights))
    return batch, Targets(classes, edges, step_weights, sentences, distances, *per_sentence)


def step_targets(
    crop: Crop, scale: float, scheme: LabelScheme, stride: int, *, first_sentence: int
) -> tuple[np.ndarray, ...]:
    example, frames = crop.example, max(round(crop.frames.length * scale), 1)
    steps = -(-frames // stride)
    edges = np.zeros((steps + 1, 2), np.float32)
    weights, sentences, distances = np.ones(steps, np.float32), np.full(steps, -1), np.zeros((steps, 2), int)
    spans, reached, pause_weight = [], 0, 1.0
    for number, sentence in enumerate(crop.sentences, first_sentence):
        pause_weight = min(pause_weight, example.weights[sentence])
        if not (span := example.spans[sentence]):
            continue
        span = span.shifted(-crop.frames.start)
        start = min(round(span.start * scale), frames - 1)
        spans.append(Span(start, max(round(span.end * scale), start + 1)))
        positions = np.array([spans[-1].start, spans[-1].end]) / stride
        # An edge between two positions is shared by them.
        edges += np.maximum(1 - np.abs(np.arange(steps + 1)[:, None] - positions), 0)
        first, last = np.rint(positions).astype(int).clip(0, steps)
        weights[reached:first], weights[first:last] = pause_weight, example.weights[sentence]
        sentences[first:last] = number
        distances[first:last] = np.stack([np.arange(last - first), np.arange(last - first)[::-1]], axis=1)
        reached, pause_weight = last, example.weights[sentence]
    weights[reached:] = pause_weight
    edge_targets = np.stack([edges[:-1, 0], edges[1:, 1], sentences < 0], axis=1, dtype=np.float32).clip(0, 1)
    return step_labels(spans, frames, scheme, stride).astype(int), edge_targets, weights, sentences, distances
