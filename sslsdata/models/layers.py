"""Layers and losses that the networks share. Tensors are pieces by steps by channels, and padding never counts."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional

# What each stage of a network says about a step. The first two are the classes of the paper: inner and boundary.
CLASSES = slice(0, 2)
EDGES = slice(2, 5)  # A sentence starts with this step; one ends with it; it is a pause.


@dataclass(frozen=True)
class Prediction:
    """The logits of a model's stages, of which the last is the answer, and the losses that only this model has."""

    stages: list[Tensor]
    losses: dict[str, Tensor] = field(default_factory=dict)


def output_head(width: int, *, edge_head: bool) -> nn.Linear:
    head = nn.Linear(width, EDGES.stop if edge_head else CLASSES.stop)
    # Edges are rare. Starting there saves the first epoch.
    nn.init.constant_(head.bias[EDGES], -3.0)
    return head


def with_chances(logits: Tensor, chances: Tensor) -> Tensor:
    """The logits, with those of the classes replaced so that they give these chances."""
    return torch.cat([chances.clamp(min=1e-12).log(), logits[..., CLASSES.stop :]], dim=-1)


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
    def __init__(self, inputs: int, width: int, dilations: list[int], dropout: float) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(DilatedResidual(width, dilation, dropout) for dilation in dilations)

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
    """Sines and cosines of the values, at rates between the two given in radians per unit."""
    rates = torch.logspace(math.log10(slowest), math.log10(fastest), (width + 1) // 2, device=values.device)
    angles = values[..., None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=-1)[..., :width]


def places(mask: Tensor, width: int) -> Tensor:
    """How far through its own piece each step or token is."""
    shares = (mask.cumsum(1) - 0.5) / mask.sum(1, keepdim=True)
    return 1.5 * sinusoids(shares, width, slowest=3, fastest=60)


SMOOTHNESS = 0.15


def cross_entropy(logits: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
    """Eq. 5."""
    return weighted_mean(-logits.log_softmax(-1).gather(-1, classes[..., None])[..., 0], weights)


def smoothness(logits: Tensor, mask: Tensor) -> Tensor:
    """Eq. 6."""
    return weighted_mean(logits.softmax(-1).diff(dim=1).square().sum(-1), mask[:, 1:])


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)
