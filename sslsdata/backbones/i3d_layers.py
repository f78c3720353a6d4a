"""The layers of Inception-I3D, for inference. Tensors are (batch, time, height, width, channels) throughout.

No layer pads along time. A `Stream` hands each one its new steps with the context that they need.
"""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

TIME, HEIGHT, WIDTH, CHANNELS = 1, 2, 3, 4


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
        """`stride` and `padding` are within the picture, and `dilation` is along time."""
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
# Every pool follows a ReLU, so leaving out the taps beyond the picture's edge is the same as padding with zeros.


def pool_time(steps: Tensor, taps: Taps) -> Tensor:
    first, second, *others = taps.split(steps)
    result = torch.maximum(first, second)
    for other in others:
        torch.maximum(result, other, out=result)
    return result


def pool_halving(steps: Tensor, *, size: int) -> Tensor:
    """Max pooling of each picture, `size` (2 or 3) wide, with stride 2."""
    for axis in (HEIGHT, WIDTH):
        lines = steps.movedim(axis, 0)
        result = torch.maximum(lines[0::2], lines[1::2])
        if size == 3:
            torch.maximum(result[:-1], lines[2::2], out=result[:-1])
        steps = result.movedim(0, axis)
    return steps


def pool_neighbours(steps: Tensor) -> Tensor:
    """Max pooling of each picture, 3 wide, with stride 1."""
    for axis in (HEIGHT, WIDTH):
        lines = steps.movedim(axis, 0)
        result = torch.empty_like(lines)
        result[-1] = lines[-1]
        torch.maximum(lines[:-1], lines[1:], out=result[:-1])
        torch.maximum(result[1:], lines[:-1], out=result[1:])
        steps = result.movedim(0, axis)
    return steps
