"""Trains a network that finds sentences, with the paper's loss (Eq. 5-7), and makes a checkpoint of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from sslsdata.alignment.labels import LabelScheme, step_labels
from sslsdata.alignment.prior import Prior
from sslsdata.errors import UsageError
from sslsdata.models.architecture import LAYERS, Architecture
from sslsdata.models.checkpoints import Checkpoint
from sslsdata.models.layers import (
    CLASSES,
    EDGES,
    SMOOTHNESS,
    Batch,
    Labels,
    Prediction,
    Words,
    cross_entropy,
    mask_of,
    padded,
    pool,
    smoothness,
    weighted_mean,
)
from sslsdata.models.network import Network
from sslsdata.models.signbd import BANK_TOKENS
from sslsdata.records import Span, to_frames
from sslsdata.train.examples import Crop, Example, Inputs, crops_of
from sslsdata.train.loop import Loop, TrainingConfig, batches_by_length
from sslsdata.train.options import TrainOptions

_BATCHES_PER_BUCKET = 16
# Neighbouring steps show the same sign, so a sample of them teaches nearly as much as all.
_MATCHED_STEPS = 512
_CROPS_FOR_STATISTICS = 48
_WINDOW_PERCENTILE = 95


@dataclass(frozen=True)
class Targets(Labels):
    """The labels, and what the extra heads learn. `edges` has the edge head's three targets for each step.

    `sentences` numbers the batch's sentences and is -1 in a pause. `distances` are steps from the sentence's first
    and last step. `frames` and `sentence_weights` have one value per sentence.
    """

    edges: Tensor
    sentences: Tensor
    distances: Tensor
    frames: Tensor
    sentence_weights: Tensor


def load_batch(
    crops: Sequence[Crop],
    inputs: Inputs,
    options: TrainOptions,
    stride: int,
    device: torch.device,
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
    columns = ([torch.from_numpy(piece) for piece in column] for column in zip(*per_step, strict=True))
    per_sentence = torch.tensor([frames, weights], dtype=torch.float32, device=device)
    targets = Targets(*(pad_sequence(column, batch_first=True).to(device) for column in columns), *per_sentence)
    batch = Batch.of(steps, [inputs.sentence_tokens(crop.texts) for crop in crops], device)
    return replace(batch, labels=targets), targets


def step_targets(
    crop: Crop, scale: float, scheme: LabelScheme, stride: int, *, first_sentence: int
) -> tuple[np.ndarray, ...]:
    """Return the per-step arrays of `Targets` for a crop that is stretched by `scale`. A step is `stride` frames."""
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
    return step_labels(spans, frames, scheme, stride).astype(int), weights, edge_targets, sentences, distances


def boundary_loss(stages: list[Tensor], targets: Labels, mask: Tensor) -> Tensor:
    """Eq. 7: the sum over the encoder and the decoder, or over a baseline's stages."""
    per_stage = [
        cross_entropy(stage[..., CLASSES], targets.classes, targets.weights)
        + SMOOTHNESS * smoothness(stage[..., CLASSES], mask)
        for stage in stages
    ]
    return torch.stack(per_stage).sum()


def all_losses(network: Network, outputs: Prediction, batch: Batch, targets: Targets) -> dict[str, Tensor]:
    """Return by name the scalar losses of the heads that the network has."""
    losses = {"boundary": boundary_loss(outputs.stages, targets, batch.mask), **outputs.losses}
    if network.architecture.edge_head:
        logits = torch.stack(outputs.stages)[..., EDGES]
        errors = functional.binary_cross_entropy_with_logits(logits, targets.edges.expand_as(logits), reduction="none")
        losses["edge"] = weighted_mean(errors.sum((0, -1)), targets.weights)
    if network.match and batch.text and outputs.words and outputs.step_vectors is not None:
        zones = torch.from_numpy(network.match.zones).to(network.device)
        losses["match"] = _match_loss(outputs.step_vectors, outputs.words, batch.text.counts, zones, targets)
        errors = functional.smooth_l1_loss(outputs.words.frames.log(), targets.frames.log(), beta=0.2, reduction="none")
        losses["duration"] = weighted_mean(errors, targets.sentence_weights)
    return losses


def _match_loss(step_vectors: Tensor, words: Words, counts: list[int], zones: Tensor, targets: Targets) -> Tensor:
    """Each step must pick its own sentence from all those of the batch, under each mixture that applies to it."""
    candidates = ((targets.sentences >= 0) & (targets.weights > 0)).nonzero()
    chosen = tuple(candidates[torch.randperm(len(candidates), device=candidates.device)[:_MATCHED_STEPS]].T)
    mask = mask_of(counts, step_vectors.device)
    token_likelihoods = padded((words.vectors @ step_vectors[chosen].T).exp(), mask)
    # Sentences by mixtures by steps.
    likelihoods = padded(words.mixtures, mask).transpose(1, 2) @ token_likelihoods
    count = len(zones) - 1
    after_start, before_end = torch.bucketize(targets.distances[chosen], zones[1:], right=True).T
    mixtures = torch.stack([torch.zeros_like(after_start), 1 + after_start, 1 + count + before_end])
    applies = torch.stack([torch.ones_like(after_start, dtype=torch.bool), after_start < count, before_end < count])
    picked = likelihoods.gather(1, (mixtures * applies).expand(len(counts), -1, -1))
    own = picked.gather(0, targets.sentences[chosen].expand(1, 3, -1))[0]
    return weighted_mean(picked.sum(0).log() - own.log(), applies * targets.weights[chosen])


def new_network(examples: Sequence[Example], inputs: Inputs, options: TrainOptions) -> Network:
    """Return a seeded, untrained network that is scaled to these features and token vectors."""
    stride = options.stride or inputs.spec.stride
    batch, _ = _sample(_crops(examples, options), inputs, options, stride)
    text = batch.text
    torch.manual_seed(options.seed)
    network = Network(
        Architecture(
            model=options.model,
            feature_dimensions=inputs.spec.dimensions,
            text_dimensions=text.vectors.shape[1] if text else 0,
            stride=stride,
            width=options.width,
            layers=options.layers or LAYERS[options.model],
            feed_forward=options.feed_forward,
            dropout=options.dropout,
            edge_head=options.edge_head,
            match_head=options.match_head and text is not None,
        )
    )
    network.standard_steps.fit(batch.steps[batch.mask])
    if text:
        network.standard_tokens.fit(text.vectors)
    return network


class Trainer(Loop):
    """Trains a `Network` an epoch at a time. The examples may differ from one epoch to the next."""

    def __init__(self, network: Network, inputs: Inputs, options: TrainOptions, device: str) -> None:
        self.network, self.inputs, self.options = network.to(device), inputs, options
        network.trained_on = tuple(dict.fromkeys([*network.trained_on, inputs.description]))
        network.seen = tuple(sorted({*network.seen, *inputs.seen}))
        super().__init__(network, TrainingConfig.of(options))

    def train_epoch(self, examples: Sequence[Example]) -> dict[str, float]:
        crops, network, size = _crops(examples, self.options), self.network, self.options.batch_size
        lengths, stride = np.array([crop.frames.length for crop in crops]), network.architecture.stride

        def batches(random: np.random.Generator) -> list[np.ndarray]:
            return batches_by_length(random.permutation(len(crops)), lengths, size, random, _BATCHES_PER_BUCKET)

        def losses(chosen: np.ndarray, random: np.random.Generator) -> dict[str, Tensor]:
            own = [crops[at] for at in chosen]
            batch, targets = load_batch(own, self.inputs, self.options, stride, network.device, random)
            return all_losses(network, self.forward(batch), batch, targets)

        return self.run_epoch(batches, losses)

    @torch.no_grad()
    def checkpoint(self, examples: Sequence[Example], prior: Prior) -> Checkpoint:
        """Return the network as it now is, ready to score. It is not copied, so training changes it."""
        network, crops = self.network.eval(), _crops(examples, self.options)
        _, targets = _sample(crops, replace(self.inputs, embeddings=None), self.options, network.architecture.stride)
        shown = torch.cat([targets.classes[..., None], targets.edges], dim=-1) * targets.weights[..., None]
        network.rates.copy_(shown.sum((0, 1)) / targets.weights.sum().clamp(min=1e-6))
        if network.match:
            network.match.fill_bank(network.words(self._bank_sentences(crops)))
        return Checkpoint(
            network=network,
            features=self.inputs.spec,
            text_model=self.inputs.text_model,
            label_scheme=self.options.scheme(),
            prior=prior,
            window_frames=math.ceil(np.percentile([crop.frames.length for crop in crops], _WINDOW_PERCENTILE)),
        )

    def _bank_sentences(self, crops: Sequence[Crop]) -> list[np.ndarray]:
        texts = [text for crop in crops for text in crop.texts]
        sentences, tokens = [], 0
        for index in np.random.default_rng(self.options.seed).permutation(len(texts)):
            sentences += self.inputs.sentence_tokens([texts[index]])
            if (tokens := tokens + len(sentences[-1])) >= BANK_TOKENS:
                break
        return sentences


def _crops(examples: Sequence[Example], options: TrainOptions) -> list[Crop]:
    crops = [crop for example in examples for crop in crops_of(example, to_frames(options.window_seconds))]
    if not crops:
        raise UsageError(f"No sentence fits into window_seconds = {options.window_seconds:g}. Raise it.")
    return crops


def _sample(crops: Sequence[Crop], inputs: Inputs, options: TrainOptions, stride: int) -> tuple[Batch, Targets]:
    chosen = crops[:: -(-len(crops) // _CROPS_FOR_STATISTICS)]
    return load_batch(chosen, inputs, options, stride, torch.device("cpu"))
