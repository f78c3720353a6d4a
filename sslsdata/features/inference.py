"""Feeds video to a pretrained network: decodes ahead of it, and preprocesses frames on its CPU or GPU."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sslsdata.errors import BadFileError, GpuError
from sslsdata.features.backbone import WHOLE, View
from sslsdata.records import Clip, Span, clips_within, count_frames
from sslsdata.video.container import Size
from sslsdata.video.read import displayed_size, read_frames

RESIZED_PIXELS = 256
CROP_PIXELS = 224
# Larger blocks are slower on a CPU, since their tensors leave its cache.
CPU_BLOCK_FRAMES = 16
GPU_BLOCK_FRAMES = 256
MAX_DECODERS = 8
# With the three blocks that are on their way to the network, a worker holds at most 1 GiB of frames.
STRETCHES_BYTES = 640 << 20
BLOCK_BYTES = 128 << 20
# Each stretch costs a seek, and so half a group of frames. Rather than go shorter, fewer decoders get more threads.
SHORTEST_STRETCH_FRAMES = 256
LONGEST_STRETCH_FRAMES = 512


@dataclass(frozen=True)
class Preprocessing:
    """Resize to 256, crop 224, and map each channel's 0..1 to `(value - mean) / deviation`.

    With `keeps_shape` the shorter side becomes 256, and otherwise both sides do. With `fits_tall`, a frame that is
    taller than wide gets the height of the crop, between black bars if it keeps its shape.
    """

    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]
    keeps_shape: bool
    is_bgr: bool = False
    interpolation: str = "bilinear"
    fits_tall: bool = False

    def resized(self, width: int, height: int) -> tuple[int, int]:
        if self.fits_tall and height > width:
            return max(1, round(CROP_PIXELS * width / height)) if self.keeps_shape else CROP_PIXELS, CROP_PIXELS
        if not self.keeps_shape:
            return RESIZED_PIXELS, RESIZED_PIXELS
        scale = RESIZED_PIXELS / min(width, height)
        return round(width * scale), round(height * scale)

    def decoded(self, width: int, height: int) -> tuple[int, int]:
        """Return the size to ask of the decoder. It shrinks large frames by a whole factor, to keep transfers small."""
        resized_width, resized_height = self.resized(width, height)
        return width // max(1, width // resized_width), height // max(1, height // resized_height)


_HALF, _ONE = (0.5, 0.5, 0.5), (1.0, 1.0, 1.0)
PREPROCESSING = {
    "kinetics": Preprocessing(_HALF, _HALF, keeps_shape=True),
    "bsl1k": Preprocessing(_HALF, _ONE, keeps_shape=False),
    "bsl5k": Preprocessing(_HALF, _ONE, keeps_shape=False),
    "wlasl": Preprocessing(_HALF, _HALF, keeps_shape=False, is_bgr=True),
    "imagenet": Preprocessing((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), keeps_shape=True, interpolation="bicubic"),
}


def preprocessing_of(name: str) -> Preprocessing:
    """Return the preprocessing that a FeatureSpec names."""
    return replace(PREPROCESSING[name.removesuffix(WHOLE)], fits_tall=name.endswith(WHOLE))


@dataclass
class Inference:
    """A worker's device. `block_frames` shrinks when memory runs out, and stays so for its later videos."""

    name: str
    dtype: torch.dtype
    block_frames: int
    decoding_threads: int

    def frames(
        self, clips: tuple[Clip, ...], preprocessing: Preprocessing, view: View, *, every: int = 1
    ) -> Iterator[Tensor]:
        """Yield the network's input in blocks of (time, 224, 224, 3). Frames travel as bytes, and are resized here."""
        displayed = displayed_size(clips[0])
        width, height = preprocessing.resized(*displayed)
        bars = max(0, RESIZED_PIXELS - width)
        rows, columns = view.crop(width + bars, height, pixels=CROP_PIXELS, margin=(RESIZED_PIXELS - CROP_PIXELS) // 2)
        mean, deviation = 255 * torch.tensor([preprocessing.mean, preprocessing.deviation], device=self.name)
        size = preprocessing.decoded(*displayed)
        decoded = decode(clips, size=size, every=every, threads=self.decoding_threads)
        for block in self._prefetched(decoded, min(self.block_frames, _frames_in(BLOCK_BYTES, size))):
            pixels = block.to(self.name, non_blocking=True).movedim(3, 1)
            # Only the CPU can resize bytes, and that is its fastest way.
            pixels = pixels if pixels.is_cpu else pixels.to(self.dtype)
            pixels = functional.interpolate(pixels, (height, width), mode=preprocessing.interpolation, antialias=True)
            if bars:
                pixels = functional.pad(pixels, (bars // 2, bars - bars // 2))
            pixels = pixels.movedim(1, 3)[:, rows, columns]
            if view.flipped:
                pixels = pixels.flip(2)
            if preprocessing.is_bgr:
                pixels = pixels.flip(3)
            yield pixels.to(self.dtype).sub_(mean).div_(deviation)

    def _prefetched(self, frames: Iterator[np.ndarray], count: int) -> Iterator[Tensor]:
        """Yield blocks of `count` frames and a last, shorter one. Each is made while the one before it is in use."""

        def next_block() -> Tensor | None:
            if not (taken := list(islice(frames, count))):
                return None
            block = torch.empty(len(taken), *taken[0].shape, dtype=torch.uint8, pin_memory=self.name != "cpu")
            np.stack(taken, out=block.numpy())
            return block

        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(next_block)
            while (block := coming.result()) is not None:
                coming = thread.submit(next_block)
                yield block


@cache
def open_device(name: str, threads: int) -> Inference:
    torch.set_num_threads(threads)
    if name == "cpu":
        return Inference(name, torch.float32, CPU_BLOCK_FRAMES, decoding_threads=1)
    torch.cuda.set_device(name)
    return Inference(name, torch.float16, GPU_BLOCK_FRAMES, decoding_threads=threads)


def run_network(compute: Callable[[Inference], np.ndarray], device: str, threads: int) -> np.ndarray:
    """Return the rows of `compute`, which is called again with half the block whenever the GPU's memory runs out."""
    inference = open_device(device, threads)
    while True:
        with suppress(torch.OutOfMemoryError), torch.inference_mode():
            if np.isfinite((rows := compute(inference)).sum()):
                return rows
            if device != "cpu":
                raise GpuError("its results are not finite, from a fault or from overflow in half precision")
            raise BadFileError("the features are not finite: the weights are damaged")
        if inference.block_frames == 1:
            raise GpuError("its memory is too full for even one frame at a time")
        inference.block_frames //= 2
        torch.cuda.empty_cache()


def _frames_in(budget_bytes: int, size: Size) -> int:
    return max(1, budget_bytes // (3 * size[0] * size[1]))


def decode(clips: tuple[Clip, ...], *, size: Size, every: int, threads: int) -> Iterator[np.ndarray]:
    """Yield RGB frames in order. With several threads, consecutive stretches of the clips are decoded side by side."""
    if threads == 1:
        yield from read_frames(clips, size=size, pixel_format="rgb24", every=every)
        return
    # Each decoder fills a stretch while one more is being handed on.
    room = _frames_in(STRETCHES_BYTES, size)
    decoders = max(1, min(threads, MAX_DECODERS, room // SHORTEST_STRETCH_FRAMES - 1))
    length = every * max(1, min(LONGEST_STRETCH_FRAMES, room // (decoders + 1)))

    def read(stretch: Span) -> list[np.ndarray]:
        part = clips_within(clips, stretch)
        return list(read_frames(part, size=size, pixel_format="rgb24", every=every, threads=threads // decoders))

    with ThreadPoolExecutor(decoders) as pool:
        ahead: deque[Future[list[np.ndarray]]] = deque()
        for start in range(0, count_frames(clips), length):
            ahead.append(pool.submit(read, Span(start, start + length)))
            if len(ahead) > decoders:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()
