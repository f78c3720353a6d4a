"""Batches, layers and losses that the networks share. Tensors are (batch, steps, channels). Padding never counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from sslsdata.models.architecture import Architecture
from sslsdata.records import FeatureSpec

# What each stage of a network says about a step. The first two are the classes of the paper: inner and boundary.
CLASSES = slice(0, 2)
EDGES = slice(2, 5)  # A sentence starts with this step; one ends with it; it is a pause.
SMOOTHNESS = 0.15


def pool(features: np.ndarray, spec: FeatureSpec, edge_frames: np.ndarray) -> np.ndarray:
    """Return float32 of (edges - 1, dimensions): the mean of the features between each two neighbouring edges.

    `features` is (rows, dimensions), on the clock of `spec`. An edge is in frames, and may fall inside a row.
    """
    edges = (edge_frames - spec.offset - 0.5) / spec.stride + 0.5
    whole = np.floor(edges).astype(int)
    # The first and last rows stand for whatever lies beyond them.
    rows = torch.from_numpy(features[np.arange(whole[0], whole[-1] + 1).clip(0, len(features) - 1)]).double()
    within = torch.from_numpy(whole - whole[0])
    totals = rows.cumsum(0)[within] - rows[within] * torch.from_numpy(1 - edges + whole)[:, None]
    return (np.diff(totals.numpy(), axis=0) / np.diff(edges)[:, None]).astype(np.float32)


@dataclass(frozen=True)
class Text:
    """Every token of every sentence, end to end. `counts` are tokens per sentence, and `sentences` per piece."""

    vectors: Tensor
    counts: list[int]
    sentences: list[int]

    @classmethod
    def of(cls, pieces: Sequence[Sequence[np.ndarray]], device: torch.device) -> Self:
        tokens = [sentence for piece in pieces for sentence in piece]
        vectors = torch.from_numpy(np.concatenate(tokens)).to(device).float()
        return cls(vectors, [len(sentence) for sentence in tokens], [len(piece) for piece in pieces])


@dataclass(frozen=True)
class Labels:
    """The paper's class for each step, and a weight that is 0 in padding and where the class is unknown."""

    classes: Tensor
    weights: Tensor

    @property
    def segments(self) -> Tensor:
        """For each step, the number of the run of one class that it lies in."""
        return (self.classes.diff(dim=1, prepend=self.classes[:, :1]) != 0).cumsum(1)


@dataclass(frozen=True)
class Batch:
    """`steps` is (batch, steps, dimensions), and `mask` (batch, steps) is true where it is not padding.

    Only a training batch has `labels`, for the models that have losses of their own.
    """

    steps: Tensor
    mask: Tensor
    text: Text | None
    labels: Labels | None = None

    @classmethod
    def of(cls, steps: Sequence[np.ndarray], tokens: Sequence[Sequence[np.ndarray]], device: torch.device) -> Self:
        """Pad each piece's (steps, dimensions), and join its (tokens, dimensions). All have text, or none."""
        padded = pad_sequence([torch.from_numpy(piece) for piece in steps], batch_first=True).to(device)
        return cls(padded, mask_of(list(map(len, steps)), device), Text.of(tokens, device) if any(tokens) else None)


def mask_of(sizes: Sequence[int], device: torch.device) -> Tensor:
    """Return (groups, longest). Its `nonzero()` has each item's group, and its position in that."""
    return torch.arange(max(sizes), device=device) < torch.tensor(sizes, device=device)[:, None]


def padded(rows: Tensor, mask: Tensor, *, fill: float = 0.0) -> Tensor:
    """Return (groups, longest, channels), with the (items, channels) of all groups where `mask` is true."""
    return rows.new_full((*mask.shape, rows.shape[-1]), fill).index_put((mask,), rows)


@dataclass(frozen=True)
class Words:
    """The match head's `vectors` (tokens, width) and `mixtures` (tokens, mixtures), and each sentence's `frames`."""

    vectors: Tensor
    mixtures: Tensor
    frames: Tensor


@dataclass(frozen=True)
class Prediction:
    """The logits of a model's stages, of which the last is the answer, and the losses that only this model has.

    A stage is (batch, steps, 2), or 5 with the edge head. The match head adds `step_vectors` and `words`.
    """

    stages: list[Tensor]
    losses: dict[str, Tensor] = field(default_factory=dict)
    step_vectors: Tensor | None = None
    words: Words | None = None


def output_head(architecture: Architecture) -> nn.Linear:
    head = nn.Linear(architecture.width, EDGES.stop if architecture.edge_head else CLASSES.stop)
    # Edges are rare. Starting there saves the first epoch.
    nn.init.constant_(head.bias[EDGES], -3.0)
    return head


class Standardise(nn.Module):
    """Brings each dimension to mean 0 and variance 1, by the statistics of the training data."""

    mean: Tensor
    spread: Tensor

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(dimensions))
        self.register_buffer("spread", torch.ones(dimensions))

    def fit(self, rows: Tensor) -> None:
        spread = rows.std(0, correction=0)
        self.mean.copy_(rows.mean(0))
        # A dimension that hardly varied in training must not explode when it does.
        self.spread.copy_(spread.clamp(min=0.01 * float(spread.mean()) + 1e-6))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.spread


class DilatedConvolution(nn.Module):
    """Kernel 3, as one matrix product. That needs no transposes, and skips taps that reach past the piece."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.taps = nn.Linear(3 * width, width)

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        length, width = steps.shape[1:]
        if self.dilation >= length:
            return functional.linear(steps, self.taps.weight[:, width : 2 * width], self.taps.bias)
        wide = functional.pad(steps * mask[..., None], (0, 0, self.dilation, self.dilation))
        return self.taps(torch.cat([wide[:, :length], steps, wide[:, -length:]], dim=-1))


class DualDilatedConvolution(nn.Module):
    """Eq. 1 and 2: one dilation grows with the layer's depth while the other shrinks, and a 1x1 fuses the two."""

    def __init__(self, width: int, layer: int, layers: int) -> None:
        super().__init__()
        self.growing = DilatedConvolution(width, 2**layer)
        self.shrinking = DilatedConvolution(width, 2 ** (layers - 1 - layer))
        self.fuse = nn.Linear(2 * width, width)

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        return self.fuse(torch.cat([self.growing(steps, mask), self.shrinking(steps, mask)], dim=-1))


class Pointwise(nn.Linear):
    """Takes the place of a convolution, and sees no neighbours."""

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(steps)


class DilatedResidual(nn.Module):
    """The layer of MS-TCN."""

    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.convolution = DilatedConvolution(width, dilation)
        self.out = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.Dropout(dropout))

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        return steps + self.out(self.convolution(steps, mask))


class DilatedStack(nn.Module):
    def __init__(self, inputs: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(DilatedResidual(width, 2**layer, dropout) for layer in range(layers))

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        steps = self.project(steps)
        for layer in self.layers:
            steps = layer(steps, mask)
        return steps


def attend(queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor) -> Tensor:
    """Fused attention with one head. `allowed` is pieces by queries (or 1) by keys."""
    return functional.scaled_dot_product_attention(
        queries[:, None], keys[:, None], values[:, None], attn_mask=allowed[:, None]
    )[:, 0]


def sinusoids(values: Tensor, width: int, *, slowest: float, fastest: float) -> Tensor:
    """Return sines and cosines of the values, at rates between the two given in radians per unit."""
    rates = torch.logspace(math.log10(slowest), math.log10(fastest), (width + 1) // 2, device=values.device)
    angles = values[..., None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=-1)[..., :width]


def positional_encoding(mask: Tensor, width: int) -> Tensor:
    """Return (batch, steps, width): sinusoids of how far through its own piece each step or token is."""
    shares = (mask.cumsum(1) - 0.5) / mask.sum(1, keepdim=True)
    return 1.5 * sinusoids(shares, width, slowest=3, fastest=60)


def cross_entropy(logits: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
    """Eq. 5."""
    return weighted_mean(-logits.log_softmax(-1).gather(-1, classes[..., None])[..., 0], weights)


def smoothness(logits: Tensor, mask: Tensor) -> Tensor:
    """Eq. 6."""
    return weighted_mean(logits.softmax(-1).diff(dim=1).square().sum(-1), mask[:, 1:])


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)
