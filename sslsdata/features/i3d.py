"""Inception-I3D (Carreira and Zisserman, 2017) up to Mixed_5c, for inference, with channels last.

`windows` runs the network on each 16 frames alone, and `dense` once along time. No layer pads along time: a `Stream`
hands each one its new steps with the context that they need.

The published network halves time three times. Here a halving can be left out, and the layers after it are then
dilated, so that each still reads the frames that it was trained on.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sslsdata.errors import UsageError
from sslsdata.features.backbone import WHOLE, Backbone, ExtractOptions, View
from sslsdata.features.inference import PREPROCESSING, Inference, preprocessing_of, run_network
from sslsdata.features.weights import PUBLISHED, fetch, identify, published_name
from sslsdata.records import Clip, FeatureSpec, File, count_frames

DEFAULT_WEIGHTS = "kinetics"
WINDOW_FRAMES = 16
# The frame that the network's first output is centred on, given that its padding leans towards the end.
DENSE_OFFSET = 1.0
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
        """Return what each tap sees, for every output."""
        length = steps.shape[TIME] - self.reach
        return [steps[:, start : start + length : self.stride] for start in range(0, self.reach + 1, self.dilation)]


class Stream:
    """What the layers remember of one video between blocks. Set `ending` before the last block."""

    def __init__(self, *, ending: bool = False) -> None:
        self.ending = ending
        self._kept: dict[str, Tensor] = {}

    def with_context(self, layer: str, steps: Tensor, taps: Taps) -> Tensor | None:
        """Return the new steps behind the ones that `layer` still needs, or None if they are too few for an output."""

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


def tensor_shapes() -> dict[str, tuple[int, ...]]:
    """Return the tensors that the network reads from a checkpoint, under their published names."""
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
        self.stride, self._units = stride, {}
        for unit in (name.removesuffix(".conv3d.weight") for name in tensor_shapes() if "conv3d" in name):
            # Batch norm is folded into the convolution.
            gain, shift, mean, variance = (tensors[f"{unit}.bn.{part}"].float() for part in BATCH_NORM_PARTS)
            scale = gain / (variance + BATCH_NORM_EPSILON).sqrt()
            weight = tensors[f"{unit}.conv3d.weight"].float() * scale.view(-1, 1, 1, 1, 1)
            weight = weight.flatten(1, 2).unsqueeze(2) if unit == "Conv3d_1a_7x7" else weight
            weight = weight.to(device, dtype, memory_format=torch.channels_last_3d)
            self._units[unit] = weight, (shift - mean * scale).to(device, dtype)

        def taps(count: int, *, before: int, frames_apart: int, halves: bool = False) -> Taps:
            """For a layer whose inputs, in the published network, are `frames_apart`."""
            return Taps(count, before, 2 if halves and frames_apart < stride else 1, max(1, frames_apart // stride))

        def mixed(stage: str, *, frames_apart: int) -> dict[str, Taps]:
            return {name: taps(3, before=1, frames_apart=frames_apart) for name in MIXED_WIDTHS if stage in name}

        # `before` is TensorFlow's "same" padding, which leans towards the end.
        self._layers = {
            "Conv3d_1a_7x7": taps(7, before=2, frames_apart=1, halves=True),
            "Conv3d_2c_3x3": taps(3, before=1, frames_apart=2),
            **mixed("Mixed_3", frames_apart=2),
            "MaxPool3d_4a": taps(3, before=0, frames_apart=2, halves=True),
            **mixed("Mixed_4", frames_apart=4),
            "MaxPool3d_5a": taps(2, before=0, frames_apart=4, halves=True),
            **mixed("Mixed_5", frames_apart=8),
        }

    def __call__(self, frames: Tensor, stream: Stream) -> Tensor | None:
        """Return the (batch, steps, 1024) outputs that these (batch, time, height, width, 3) frames complete."""
        new = frames
        for name, taps in self._layers.items():
            if name in MIXED_WIDTHS:
                # The zeros at a video's ends come after the block's first convolutions.
                entries = [self._convolve(f"{name}.{branch}", new) for branch in ("b0", "b1a", "b2a")]
                new = torch.cat([*entries, _pool_frames(new, 3, stride=1)], CHANNELS)
            if (steps := stream.with_context(name, new, taps)) is None:
                return None
            new = self._layer(name, steps, taps)
        return new.mean((HEIGHT, WIDTH), dtype=torch.float32)

    def _layer(self, name: str, steps: Tensor, taps: Taps) -> Tensor:
        if name == "Conv3d_1a_7x7":
            # Three channels are too few to fill a processor's vectors, so seven frames become 21 channels of one.
            sevens = functional.pad(steps, (0, 0, 2, 3, 2, 3)).unfold(TIME, taps.count, taps.stride)
            # These are the network's largest tensors. A few steps at a time stay in a CPU's cache.
            parts = sevens.split(2, TIME) if sevens.is_cpu else [sevens]
            wide = (self._convolve(name, part.flatten(CHANNELS), stride=(1, 2, 2)) for part in parts)
            return self._convolve("Conv3d_2b_1x1", torch.cat([_pool_frames(each, 3, stride=2) for each in wide], TIME))
        cubic = {"padding": (0, 1, 1), "dilation": (taps.dilation, 1, 1)}
        if name == "Conv3d_2c_3x3":
            return _pool_frames(self._convolve(name, steps, **cubic), 3, stride=2)
        if name not in MIXED_WIDTHS:
            return _pool_frames(reduce(torch.maximum, taps.split(steps)), taps.count, stride=2)
        b0, b1a, _, b2a, _, _ = MIXED_WIDTHS[name]
        first, second, third, pooled = steps.tensor_split([b0, b0 + b1a, b0 + b1a + b2a], CHANNELS)
        branches = [
            taps.split(first)[1],
            self._convolve(f"{name}.b1b", second, **cubic),
            self._convolve(f"{name}.b2b", third, **cubic),
            self._convolve(f"{name}.b3b", reduce(torch.maximum, taps.split(pooled))),
        ]
        return torch.cat(branches, CHANNELS)

    def _convolve(self, unit: str, steps: Tensor, **geometry: Any) -> Tensor:
        result = functional.conv3d(steps.contiguous().movedim(CHANNELS, 1), *self._units[unit], **geometry)
        return result.relu_().movedim(1, CHANNELS)


def _pool_frames(steps: Tensor, size: int, *, stride: int) -> Tensor:
    """Max-pool each frame. Every pool follows a ReLU, so leaving out the taps beyond the edge is as padding with 0."""
    frames = steps.flatten(0, TIME).movedim(-1, 1)
    pooled = functional.max_pool2d(frames, size, stride, padding=int(stride == 1), ceil_mode=True)
    return pooled.movedim(1, -1).unflatten(0, steps.shape[:HEIGHT])


def window_start(stride: int) -> int:
    """Return where the first window begins, so that it is centred on the first `stride` frames."""
    return (stride - WINDOW_FRAMES + 1) // 2


def choose(options: ExtractOptions) -> Backbone:
    name, stride = options.weights or DEFAULT_WEIGHTS, options.stride
    mode = options.mode or ("windows" if options.vocabulary else "dense")
    if name in PUBLISHED:
        preprocessing = _check_preprocessing(name, name, options.preprocessing)
        file = fetch(name, check=load_tensors)
    elif (path := Path(name).expanduser()).is_file():
        file = identify(path)
        load_tensors(path)
        preprocessing = _check_preprocessing(name, published_name(file.digest), options.preprocessing)
    else:
        raise UsageError(
            f"--weights {name!r} is not a file, nor one of {', '.join(PUBLISHED)}. "
            "For other weights, such as WLASL's, download the file and give its path, with --preprocessing."
        )
    # Stretching loses no more of a tall frame than of any other, so by default it stays as it is.
    if options.tall or PREPROCESSING[preprocessing].keeps_shape:
        preprocessing += WHOLE
    return Backbone(describe(weights=file.digest, preprocessing=preprocessing, mode=mode, stride=stride), file)


def describe(*, weights: str, preprocessing: str, mode: str, stride: int) -> FeatureSpec:
    offset = DENSE_OFFSET if mode == "dense" else window_start(stride) + (WINDOW_FRAMES - 1) / 2
    return FeatureSpec("i3d", DIMENSIONS, stride, offset, mode, weights, preprocessing)


def find_weights(spec: FeatureSpec) -> File | None:
    name = published_name(str(spec.weights)) or str(spec.preprocessing).removesuffix(WHOLE)
    # Weights whose digest is not published can be known only once they are here.
    if name not in PUBLISHED or PUBLISHED[name].digest not in (None, spec.weights):
        return None
    return file if (file := fetch(name, check=load_tensors)).digest == spec.weights else None


def _check_preprocessing(weights: str, known_as: str | None, asked: str | None) -> str:
    if known_as and asked and PREPROCESSING[asked] != PREPROCESSING[known_as]:
        raise UsageError(f"--preprocessing {asked} is wrong for the {known_as} weights. Leave it out.")
    if chosen := known_as or asked:
        return chosen
    raise UsageError(
        f"{weights} is not a checkpoint that sslsdata knows, and the wrong input would silently give poor features. "
        "Say which input it was trained on, with --preprocessing kinetics|bsl1k|bsl5k|wlasl."
    )


def load_tensors(path: Path) -> dict[str, Tensor]:
    found = _state_of(path)
    for name, shape in tensor_shapes().items():
        if not isinstance(tensor := found.get(name), Tensor):
            raise UsageError(f"{path} is not an Inception-I3D checkpoint: it lacks {name}.")
        if tensor.shape != shape:
            raise UsageError(f"{path} is not an RGB Inception-I3D: {name} is {tuple(tensor.shape)}, not {shape}.")
    return {name: found[name] for name in tensor_shapes()}


def load_classifier(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the last layer's weights, a row for each class, and its biases."""
    found = _state_of(path)
    weight, bias = found.get("logits.conv3d.weight"), found.get("logits.conv3d.bias")
    if not isinstance(weight, Tensor) or not isinstance(bias, Tensor) or weight.numel() != len(bias) * DIMENSIONS:
        raise UsageError(f"{path} holds no classifier (logits.conv3d), so it cannot spot the words of --vocabulary.")
    return weight.detach().reshape(-1, DIMENSIONS).float().numpy(), bias.detach().float().numpy()


def _state_of(path: Path) -> dict[str, Any]:
    """Read a bare state dict, or a training checkpoint that holds one."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UsageError(
            f"{path} cannot be read as PyTorch weights. It is damaged, or holds objects other than tensors, "
            "which are never loaded because they can run code."
        ) from error
    state = saved.get("state_dict", saved) if isinstance(saved, dict) else None
    return {str(name).removeprefix("module."): state[name] for name in state} if isinstance(state, dict) else {}


def features(backbone: Backbone, clips: tuple[Clip, ...], view: View, device: str, threads: int) -> np.ndarray:
    spec, frames = backbone.spec, count_frames(clips)

    def compute(on: Inference) -> np.ndarray:
        blocks = on.frames(clips, preprocessing_of(str(spec.preprocessing)), view)
        if spec.mode == "dense":
            network = _load(backbone.weights, math.gcd(spec.stride, NATIVE_STRIDE), on.name, on.dtype)
            return dense_features(network, blocks, frames=frames, stride=spec.stride)
        network, at_once = _load(backbone.weights, NATIVE_STRIDE, on.name, on.dtype), on.block_frames // WINDOW_FRAMES
        return window_features(network, blocks, frames=frames, stride=spec.stride, at_once=max(at_once, 1))

    return run_network(compute, device, threads)


def dense_features(network: I3D, blocks: Iterable[Tensor], *, frames: int, stride: int) -> np.ndarray:
    """Return (ceil(frames / stride), 1024) from blocks of (time, height, width, 3), whatever their lengths.

    `stride` is a multiple of the network's.
    """
    steps = np.empty((-(-frames // network.stride), DIMENSIONS), np.float32)
    stream, seen, filled = Stream(), 0, 0
    for block in blocks:
        seen += len(block)
        stream.ending = seen == frames
        if (new := network(block[None], stream)) is not None:
            steps[filled : filled + new.shape[1]] = new[0].cpu().numpy()
            filled += new.shape[1]
    # As in a window, a feature is the mean of two steps eight frames apart. Going backwards needs no second array.
    apart = NATIVE_STRIDE // network.stride
    for row in reversed(range(apart, len(steps))):
        steps[row] = (steps[row] + steps[row - apart]) / 2
    return steps[:: stride // network.stride]


def window_features(network: I3D, blocks: Iterable[Tensor], *, frames: int, stride: int, at_once: int) -> np.ndarray:
    """Return (ceil(frames / stride), 1024), each row from 16 frames alone. `at_once` windows share a batch."""
    rows = np.empty((-(-frames // stride), DIMENSIONS), np.float32)
    windows = _windows(blocks, frames, stride)
    for first in range(0, len(rows), at_once):
        batch = torch.stack([next(windows) for _ in rows[first : first + at_once]])
        rows[first : first + at_once] = cast(Tensor, network(batch, Stream(ending=True))).mean(1).cpu().numpy()
    return rows


def _windows(blocks: Iterable[Tensor], frames: int, stride: int) -> Iterator[Tensor]:
    """A window that reaches past either end of the video repeats the frame at that end."""
    numbered = enumerate(frame for block in blocks for frame in block)
    held: dict[int, Tensor] = {}
    for start in range(window_start(stride), window_start(stride) + frames, stride):
        wanted = [min(max(number, 0), frames - 1) for number in range(start, start + WINDOW_FRAMES)]
        while wanted[-1] not in held:
            number, held[number] = next(numbered)
        held = {number: held[number] for number in wanted}
        yield torch.stack([held[number] for number in wanted])


@lru_cache(maxsize=1)
def _load(weights: File, stride: int, device: str, dtype: torch.dtype) -> I3D:
    return I3D(load_tensors(weights.path), stride=stride, device=device, dtype=dtype)
