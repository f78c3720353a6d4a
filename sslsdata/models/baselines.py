"""The multi-stage models that the paper compares with, and a light network of our own. None reads text.

MS-TCN: Abu Farha and Gall, CVPR 2019. MS-TCN++: Li et al., TPAMI 2020. ASFormer: Yi et al., BMVC 2021.
Each has one stage that predicts and three that refine the stage before, and gives the output of all four.
"""

import math

import torch
from torch import Tensor, nn

from sslsdata.models.architecture import Architecture
from sslsdata.models.batch import Batch
from sslsdata.models.layers import (
    CLASSES,
    DilatedConvolution,
    DilatedStack,
    DualDilatedConvolution,
    Pointwise,
    Prediction,
    attend,
    output_head,
)

REFINEMENTS = 3


class TCN(nn.Module):
    """One short stage of MS-TCN."""

    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        self.stack = tcn_stage(architecture, inputs)
        self.head = output_head(architecture.width, edge_head=architecture.edge_head)

    def forward(self, batch: Batch) -> Prediction:
        return Prediction([self.head(self.stack(batch.steps, batch.mask))])


class DualDilatedStack(nn.Module):
    """The first stage of MS-TCN++, which has one layer more than its others."""

    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        width, layers = architecture.width, architecture.layers + 1
        self.project = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(DualDilatedConvolution(width, layer, layers) for layer in range(layers))
        self.dropout = nn.Dropout(architecture.dropout)

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        steps = self.project(steps)
        for layer in self.layers:
            steps = steps + self.dropout(layer(steps, mask).relu())
        return steps


class MultiStageTCN(nn.Module):
    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        first = (DualDilatedStack if architecture.model == "ms-tcn++" else tcn_stage)(architecture, inputs)
        self.stages = nn.ModuleList([first, *(tcn_stage(architecture, CLASSES.stop) for _ in range(REFINEMENTS))])
        self.heads = _heads(architecture)

    def forward(self, batch: Batch) -> Prediction:
        outputs: list[Tensor] = []
        for stage, head in zip(self.stages, self.heads, strict=True):
            outputs.append(head(stage(outputs[-1][..., CLASSES].softmax(-1) if outputs else batch.steps, batch.mask)))
        return Prediction(outputs)


class ASFormerBlock(nn.Module):
    """A feed-forward part, then attention within a window as wide as its dilation.

    In a refining stage the values come from the stage before.
    """

    def __init__(self, architecture: Architecture, layer: int) -> None:
        super().__init__()
        width, self.window = architecture.width, 2**layer
        is_mlp = architecture.model == "asformer-mlp"
        self.feed_forward = Pointwise(width, width) if is_mlp else DilatedConvolution(width, self.window)
        self.queries_and_keys = nn.Linear(width, 2 * (width // 2))
        self.values = nn.Linear(width, width // 2)
        self.widen = nn.Sequential(nn.ReLU(), nn.Linear(width // 2, width))
        self.out = nn.Sequential(nn.Linear(width, width), nn.Dropout(architecture.dropout))

    def forward(self, steps: Tensor, mask: Tensor, distances: Tensor, earlier: Tensor | None, weight: float) -> Tensor:
        local = self.feed_forward(steps, mask).relu()
        normalised = _normalise_over_time(local, mask)
        queries, keys = self.queries_and_keys(normalised).chunk(2, dim=-1)
        values = self.values(normalised if earlier is None else earlier)
        read = attend(queries, keys, values, distances <= self.window // 2)
        return steps + self.out(local + weight * self.widen(read))


class ASFormer(nn.Module):
    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        sizes = [inputs] + [CLASSES.stop] * REFINEMENTS
        self.projections = nn.ModuleList(nn.Linear(size, architecture.width) for size in sizes)
        self.stages = nn.ModuleList(
            nn.ModuleList(ASFormerBlock(architecture, layer) for layer in range(architecture.layers)) for _ in sizes
        )
        self.heads = _heads(architecture)

    def forward(self, batch: Batch) -> Prediction:
        distances = step_distances(batch.mask)
        outputs: list[Tensor] = []
        earlier = None
        for stage, (project, head) in enumerate(zip(self.projections, self.heads, strict=True)):
            steps = project(outputs[-1][..., CLASSES].softmax(-1) if outputs else batch.steps)
            for block in self.stages[stage].children():
                steps = block(steps, batch.mask, distances, earlier, math.exp(-3 * max(stage - 1, 0)))
            outputs.append(head(steps))
            earlier = steps
        return Prediction(outputs)


def step_distances(mask: Tensor) -> Tensor:
    """Pieces by steps by steps. Padding is infinitely far from all but itself."""
    times = torch.arange(mask.shape[1], device=mask.device, dtype=torch.float32)
    distances = (times[:, None] - times).abs()
    return torch.where(mask[:, None] | (distances == 0), distances, torch.inf)


def tcn_stage(architecture: Architecture, inputs: int) -> DilatedStack:
    dilations = [2**layer for layer in range(architecture.layers)]
    return DilatedStack(inputs, architecture.width, dilations, architecture.dropout)


def _heads(architecture: Architecture) -> nn.ModuleList:
    width, edge_head = architecture.width, architecture.edge_head
    return nn.ModuleList(output_head(width, edge_head=edge_head) for _ in range(1 + REFINEMENTS))


def _normalise_over_time(steps: Tensor, mask: Tensor) -> Tensor:
    shares = (mask / mask.sum(1, keepdim=True))[:, None]
    # Padding is no part of the variance, so dividing by that would make it grow without bound.
    centred = (steps - shares @ steps) * mask[..., None]
    return centred * (shares @ centred.square() + 1e-5).rsqrt()
