"""Inception-I3D (Carreira and Zisserman, 2017) up to Mixed_5c, as a network that takes a video in blocks.

The published network halves time three times. Here a halving can be left out, and the layers after it are then
dilated, so that each still reads the frames that it was trained on.
"""

from collections.abc import Callable, Mapping
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from sslsdata.backbones.i3d_layers import (
    CHANNELS,
    HEIGHT,
    TIME,
    WIDTH,
    Convolution,
    Stream,
    Taps,
    pool_halving,
    pool_neighbours,
    pool_time,
)

DIMENSIONS = 1024
NATIVE_STRIDE = 8
BATCH_NORM_EPSILON = 0.001
BATCH_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")
# The output channels of b0, b1a, b1b, b2a, b2b and b3b.
MIXED_WIDTHS = {
    "Mixed_3b": (64, 96, 128, 16, 32, 32),
    "Mixed_3c": (128, 128, 192, 32, 96, 64),
    "Mixed_4b": (192, 96, 208, 16, 48, 64),
    "Mixed_4c": (160, 112, 224, 24, 64, 64),
    "Mixed_4d": (128, 128, 256, 24, 64, 64),
    "Mixed_4e": (112, 144, 288, 32, 64, 64),
    "Mixed_4f": (256, 160, 320, 32, 128, 128),
    "Mixed_5b": (256, 160, 320, 32, 128, 128),
    "Mixed_5c": (384, 192, 384, 48, 128, 128),
}

Folded = Mapping[str, tuple[Tensor, Tensor]]
Layer = Callable[[Tensor, Stream], Tensor | None]


def tensor_shapes() -> dict[str, tuple[int, ...]]:
    """The tensors that the network reads from a checkpoint, under their published names."""
    units = {"Conv3d_1a_7x7": (3, 64, 7), "Conv3d_2b_1x1": (64, 64, 1), "Conv3d_2c_3x3": (64, 192, 3)}
    inputs = 192
    for name, (b0, b1a, b1b, b2a, b2b, b3b) in MIXED_WIDTHS.items():
        for branch, outputs in {"b0": b0, "b1a": b1a, "b2a": b2a, "b3b": b3b}.items():
            units[f"{name}.{branch}"] = inputs, outputs, 1
        units[f"{name}.b1b"] = b1a, b1b, 3
        units[f"{name}.b2b"] = b2a, b2b, 3
        inputs = b0 + b1b + b2b + b3b
    shapes: dict[str, tuple[int, ...]] = {}
    for unit, (inputs, outputs, size) in units.items():
        shapes[f"{unit}.conv3d.weight"] = outputs, inputs, size, size, size
        shapes |= {f"{unit}.bn.{part}": (outputs,) for part in BATCH_NORM_PARTS}
    return shapes


class I3D:
    """Gives one 1024-d vector, the spatial mean of Mixed_5c, for every `stride` (1, 2, 4 or 8) frames."""

    def __init__(self, tensors: Mapping[str, Tensor], *, stride: int, device: str, dtype: torch.dtype) -> None:
        self.stride = stride
        folded = _fold_batch_norm(tensors, device, dtype)

        def taps(count: int, *, before: int, frames_apart: int, halves: bool = False) -> Taps:
            """For a layer whose inputs, in the published network, are `frames_apart`."""
            return Taps(count, before, 2 if halves and frames_apart < stride else 1, max(1, frames_apart // stride))

        def mixed(stage: str, *, frames_apart: int) -> list[Layer]:
            names = [name for name in MIXED_WIDTHS if name.startswith(stage)]
            return [_Mixed(folded, name, taps(3, before=1, frames_apart=frames_apart)) for name in names]

        # `before` is TensorFlow's "same" padding, which leans towards the end.
        self._layers: list[Layer] = [
            _Stem(folded, taps(7, before=2, frames_apart=1, halves=True)),
            _Conv2c(folded, taps(3, before=1, frames_apart=2)),
            *mixed("Mixed_3", frames_apart=2),
            _Pool(taps(3, before=0, frames_apart=2, halves=True)),
            *mixed("Mixed_4", frames_apart=4),
            _Pool(taps(2, before=0, frames_apart=4, halves=True)),
            *mixed("Mixed_5", frames_apart=8),
        ]

    def __call__(self, frames: Tensor, stream: Stream) -> Tensor | None:
        """The (batch, steps, 1024) outputs that these (batch, time, height, width, 3) frames complete, if any."""
        for layer in self._layers:
            if (steps := layer(frames, stream)) is None:
                return None
            frames = steps
        return frames.mean((HEIGHT, WIDTH), dtype=torch.float32)

    def whole(self, frames: Tensor) -> Tensor:
        """The outputs for videos that come as one block."""
        return cast(Tensor, self(frames, Stream(ending=True)))


def _fold_batch_norm(tensors: Mapping[str, Tensor], device: str, dtype: torch.dtype) -> Folded:
    folded = {}
    for name in tensor_shapes():
        if (unit := name.removesuffix(".conv3d.weight")) != name:
            gain, shift, mean, variance = (tensors[f"{unit}.bn.{part}"].float() for part in BATCH_NORM_PARTS)
            scale = gain / (variance + BATCH_NORM_EPSILON).sqrt()
            weight = tensors[name].float() * scale.view(-1, 1, 1, 1, 1)
            folded[unit] = weight.to(device, dtype), (shift - mean * scale).to(device, dtype)
    return folded


class _Stem:
    """Conv3d_1a_7x7, its pool and Conv3d_2b_1x1.

    Three channels are too few to fill a processor's vectors, so the seven frames become 21 channels of one picture.
    """

    def __init__(self, folded: Folded, taps: Taps) -> None:
        weight, bias = folded["Conv3d_1a_7x7"]
        self._taps = taps
        self._wide = Convolution(weight.flatten(1, 2).unsqueeze(2), bias, stride=2)
        self._pointwise = Convolution(*folded["Conv3d_2b_1x1"])

    def __call__(self, frames: Tensor, stream: Stream) -> Tensor | None:
        steps = stream.with_context(self, functional.pad(frames, (0, 0, 2, 3, 2, 3)), self._taps)
        if steps is None:
            return None
        sevens = steps.unfold(TIME, self._taps.count, self._taps.stride)
        # These are the network's largest tensors. A few steps at a time stay in a CPU's cache.
        parts = sevens.split(2, TIME) if sevens.is_cpu else [sevens]
        pooled = [pool_halving(self._wide(part.flatten(CHANNELS)), size=3) for part in parts]
        return self._pointwise(torch.cat(pooled, TIME))


class _Conv2c:
    """Conv3d_2c_3x3 and its pool."""

    def __init__(self, folded: Folded, taps: Taps) -> None:
        self._taps = taps
        self._convolution = Convolution(*folded["Conv3d_2c_3x3"], padding=1, dilation=taps.dilation)

    def __call__(self, new: Tensor, stream: Stream) -> Tensor | None:
        steps = stream.with_context(self, new, self._taps)
        return None if steps is None else pool_halving(self._convolution(steps), size=3)


class _Pool:
    """The cubic pool between two stages."""

    def __init__(self, taps: Taps) -> None:
        self._taps = taps

    def __call__(self, new: Tensor, stream: Stream) -> Tensor | None:
        steps = stream.with_context(self, pool_halving(new, size=self._taps.count), self._taps)
        return None if steps is None else pool_time(steps, self._taps)


class _Mixed:
    """An Inception block. The three 1x1x1 convolutions that read its input run as one."""

    def __init__(self, folded: Folded, name: str, taps: Taps) -> None:
        weights, biases = zip(*(folded[f"{name}.{branch}"] for branch in ("b0", "b1a", "b2a")), strict=True)
        self._taps = taps
        self._entry_widths = [len(bias) for bias in biases]
        self._entries = Convolution(torch.cat(weights), torch.cat(biases))
        self._b1b = Convolution(*folded[f"{name}.b1b"], padding=1, dilation=taps.dilation)
        self._b2b = Convolution(*folded[f"{name}.b2b"], padding=1, dilation=taps.dilation)
        self._b3b = Convolution(*folded[f"{name}.b3b"])

    def __call__(self, new: Tensor, stream: Stream) -> Tensor | None:
        entries = (*self._entries(new).split(self._entry_widths, CHANNELS), pool_neighbours(new))
        # b0 needs no context, but must wait for the branches that do.
        b0, b1, b2, b3 = (stream.with_context((self, n), entry, self._taps) for n, entry in enumerate(entries))
        if b0 is None or b1 is None or b2 is None or b3 is None:
            return None
        branches = self._taps.split(b0)[1], self._b1b(b1), self._b2b(b2), self._b3b(pool_time(b3, self._taps))
        return torch.cat(branches, CHANNELS)
