"""Inception-I3D (Carreira and Zisserman, 2017) up to Mixed_5c, for inference, with channels last.

No layer pads along time. A `Stream` hands each one its new steps with the context that they need.

The published network halves time three times. Here a halving can be left out, and the layers after it are then
dilated, so that each still reads the frames that it was trained on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

TIME, HEIGHT, WIDTH, CHANNELS = 1, 2, 3, 4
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


@dataclass(frozen=True)
class Taps:
    """How a layer reads along time. It has `before` taps ahead of the video's first step, which see zeros."""

    count: int
    before: int
    stride: int = 1
    dilation: int = 1

    @property
    def reach(self) -> int:
        return (self.count - 1) * self.dilation

    def split(self, steps: Tensor) -> list[Tensor]:
        """What each tap sees, for every output."""
        length = steps.shape[TIME] - self.reach
        return [steps[:, start : start + length : self.stride] for start in range(0, self.reach + 1, self.dilation)]


class Stream:
    """What the layers remember of one video between blocks. Set `ending` before the last block."""

    def __init__(self, *, ending: bool = False) -> None:
        self.ending = ending
        self._kept: dict[object, Tensor] = {}

    def with_context(self, layer: object, steps: Tensor, taps: Taps) -> Tensor | None:
        """The new steps behind the ones that `layer` still needs, or None if they are too few for an output."""

        def zeros(count: int) -> Tensor:
            return steps.new_zeros(steps.shape[0], count * taps.dilation, *steps.shape[HEIGHT:])

        parts = [self._kept.pop(layer) if layer in self._kept else zeros(taps.before), steps]
        if self.ending:
            return torch.cat([*parts, zeros(taps.count - 1 - taps.before)], TIME)
        joined = torch.cat(parts, TIME)
        outputs = max(0, -(-(joined.shape[TIME] - taps.reach) // taps.stride))
        # A view would keep the whole block alive.
        self._kept[layer] = joined[:, outputs * taps.stride :].clone()
        return joined if outputs else None


class Convolution:
    """A convolution and its ReLU. Batch norm is already folded into `weight` and `bias`."""

    def __init__(self, weight: Tensor, bias: Tensor, *, stride: int = 1, padding: int = 0, dilation: int = 1) -> None:
        """`stride` and `padding` are within the frame, and `dilation` is along time."""
        self._weight, self._bias = weight.contiguous(memory_format=torch.channels_last_3d), bias
        self._stride, self._padding, self._dilation = (1, stride, stride), (0, padding, padding), (dilation, 1, 1)
        self._packed, self._packed_for = self._weight, torch.Size()

    def __call__(self, steps: Tensor) -> Tensor:
        steps = steps.movedim(CHANNELS, 1)
        if steps.is_cpu and torch.backends.mkldnn.is_available() and _onednn_calls_work():
            result = self._with_onednn(steps)
        else:
            result = functional.conv3d(steps, self._weight, self._bias, self._stride, self._padding, self._dilation)
            result.relu_()
        return result.movedim(1, CHANNELS)

    def _with_onednn(self, steps: Tensor) -> Tensor:
        """conv3d rearranges the weights on every call, and sends small inputs to a much slower kernel."""
        geometry = self._padding, self._stride, self._dilation, 1
        # The best arrangement depends on the input's shape, and using another one costs more than the convolution.
        if steps.shape != self._packed_for:
            self._packed = torch.ops.mkldnn._reorder_convolution_weight(self._weight, *geometry, steps.shape)
            self._packed_for = steps.shape
        return torch.ops.mkldnn._convolution_pointwise(steps, self._packed, self._bias, *geometry, "relu", [], "")


@cache
def _onednn_calls_work() -> bool:
    """They are private, so a release of torch may drop or change them. conv3d then takes their place."""
    weight, bias, steps = torch.arange(8.0).view(2, 1, 1, 2, 2), torch.tensor([-9.0, 1.0]), torch.ones(1, 1, 2, 3, 3)
    try:
        found = Convolution(weight, bias, padding=1)._with_onednn(steps)
        return torch.allclose(found, functional.conv3d(steps, weight, bias, padding=(0, 1, 1)).relu())
    except (AttributeError, RuntimeError, TypeError):
        return False


# Pooling goes one axis at a time, with `maximum`: torch's own pooling is several times slower on a CPU.
# Every pool follows a ReLU, so leaving out the taps beyond the frame's edge is the same as padding with zeros.


def pool_time(steps: Tensor, taps: Taps) -> Tensor:
    first, second, *others = taps.split(steps)
    result = torch.maximum(first, second)
    for other in others:
        torch.maximum(result, other, out=result)
    return result


def pool_halving(steps: Tensor, *, size: int) -> Tensor:
    """Max pooling of each frame, `size` (2 or 3) wide, with stride 2."""
    for axis in (HEIGHT, WIDTH):
        lines = steps.movedim(axis, 0)
        result = torch.maximum(lines[0::2], lines[1::2])
        if size == 3:
            torch.maximum(result[:-1], lines[2::2], out=result[:-1])
        steps = result.movedim(0, axis)
    return steps


def pool_neighbours(steps: Tensor) -> Tensor:
    """Max pooling of each frame, 3 wide, with stride 1."""
    for axis in (HEIGHT, WIDTH):
        lines = steps.movedim(axis, 0)
        result = torch.empty_like(lines)
        result[-1] = lines[-1]
        torch.maximum(lines[:-1], lines[1:], out=result[:-1])
        torch.maximum(result[1:], lines[:-1], out=result[1:])
        steps = result.movedim(0, axis)
    return steps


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

    Three channels are too few to fill a processor's vectors, so the seven frames become 21 channels of one frame.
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
