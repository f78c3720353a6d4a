"""I3D features of a video: `windows` runs the network on each 16 frames alone, and `dense` once along time."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sslsdata.errors import UsageError
from sslsdata.features.backbone import WHOLE, Backbone, ExtractOptions, View, count_frames
from sslsdata.features.i3d_network import DIMENSIONS, I3D, NATIVE_STRIDE, Stream, tensor_shapes
from sslsdata.features.inference import PREPROCESSING, Inference, on_device, preprocessing_of
from sslsdata.features.weights import PUBLISHED, fetch, identify, published_name
from sslsdata.records import Clip, FeatureSpec, File

DEFAULT_WEIGHTS = "kinetics"
WINDOW_FRAMES = 16
# The frame that the network's first output is centred on, given that its padding leans towards the end.
DENSE_OFFSET = 1.0


def window_start(stride: int) -> int:
    """Where the first window begins, so that it is centred on the first `stride` frames."""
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
    """The last layer's weights, a row for each class, and its biases."""
    found = _state_of(path)
    weight, bias = found.get("logits.conv3d.weight"), found.get("logits.conv3d.bias")
    if not isinstance(weight, Tensor) or not isinstance(bias, Tensor) or weight.numel() != len(bias) * DIMENSIONS:
        raise UsageError(f"{path} holds no classifier (logits.conv3d), so it cannot spot the words of --vocabulary.")
    return weight.detach().reshape(-1, DIMENSIONS).float().numpy(), bias.detach().float().numpy()


def _state_of(path: Path) -> dict[str, Any]:
    """From a bare state dict, or from a training checkpoint that holds one."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UsageError(
            f"{path} cannot be read as PyTorch weights. It is damaged, or holds objects other than tensors, "
            "which are never loaded because they can run code."
        ) from error
    state = saved.get("state_dict", saved) if isinstance(saved, dict) else None
    return {str(name).removeprefix("module."): state[name] for name in state} if isinstance(state, dict) else {}


@on_device
def features(spec: FeatureSpec, weights: File, clips: tuple[Clip, ...], view: View, device: Inference) -> np.ndarray:
    is_dense = spec.mode == "dense"
    network = _load(
        weights, math.gcd(spec.stride, NATIVE_STRIDE) if is_dense else NATIVE_STRIDE, device.name, device.dtype
    )
    blocks = device.frames(clips, preprocessing_of(str(spec.preprocessing)), view)
    if is_dense:
        return dense_features(network, blocks, frames=count_frames(clips), stride=spec.stride)
    at_once = max(1, device.block_frames // WINDOW_FRAMES)
    return window_features(network, blocks, frames=count_frames(clips), stride=spec.stride, at_once=at_once)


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
        rows[first : first + at_once] = network.whole(batch).mean(1).cpu().numpy()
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
