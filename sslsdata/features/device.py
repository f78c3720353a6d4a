"""A worker's CPU or GPU: its precision, the pictures that it takes at once, and getting them there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sslsdata.errors import BadFileError, GpuError
from sslsdata.features.backbone import Backbone
from sslsdata.features.preprocessing import (
    BLOCK_BYTES,
    CROP_PIXELS,
    RESIZED_PIXELS,
    Preprocessing,
    View,
    blocks_ahead,
    decode,
    displayed_size,
    pictures_in,
)
from sslsdata.records import Clip, FeatureSpec, File

# Larger blocks are slower on a CPU, since their tensors leave its cache.
CPU_BLOCK_FRAMES = 16
GPU_BLOCK_FRAMES = 256


@dataclass
class Inference:
    """`block_frames` shrinks when memory runs out, and stays so for the worker's later videos."""

    name: str
    dtype: torch.dtype
    block_frames: int
    decoding_threads: int

    def pictures(
        self, clips: tuple[Clip, ...], preprocessing: Preprocessing, view: View, *, every: int = 1
    ) -> Iterator[Tensor]:
        """The network's input in blocks of (time, 224, 224, 3). Pictures travel as bytes, and are resized here."""
        displayed = displayed_size(clips)
        width, height = preprocessing.resized(*displayed)
        bars = max(0, RESIZED_PIXELS - width)
        rows, columns = view.crop(width + bars, height, pixels=CROP_PIXELS, margin=(RESIZED_PIXELS - CROP_PIXELS) // 2)
        mean, deviation = 255 * torch.tensor([preprocessing.mean, preprocessing.deviation], device=self.name)
        size = preprocessing.decoded(*displayed)
        decoded = decode(clips, size=size, every=every, threads=self.decoding_threads)
        for block in blocks_ahead(decoded, min(self.block_frames, pictures_in(BLOCK_BYTES, size)), self._stack):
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

    def within_memory(self, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Calls `compute`, and again with half the block each time that the GPU's memory runs out."""
        while True:
            try:
                with torch.inference_mode():
                    return compute()
            except torch.OutOfMemoryError:
                if self.block_frames == 1:
                    raise GpuError("its memory is too full for even one frame at a time") from None
                self.block_frames //= 2
            # Only now has the exception let go of the failed block's tensors.
            torch.cuda.empty_cache()

    def _stack(self, pictures: list[np.ndarray]) -> Tensor:
        block = torch.empty(len(pictures), *pictures[0].shape, dtype=torch.uint8, pin_memory=self.name != "cpu")
        np.stack(pictures, out=block.numpy())
        return block


@cache
def open_device(name: str, threads: int) -> Inference:
    torch.set_num_threads(threads)
    if name == "cpu":
        return Inference(name, torch.float32, CPU_BLOCK_FRAMES, decoding_threads=1)
    torch.cuda.set_device(name)
    return Inference(name, torch.float16, GPU_BLOCK_FRAMES, decoding_threads=threads)


def on_device(
    compute: Callable[[FeatureSpec, File, tuple[Clip, ...], View, Inference], np.ndarray],
) -> Callable[[Backbone, tuple[Clip, ...], View, str, int], np.ndarray]:
    """Makes a network's `features` of a function that needs its device opened."""

    def features(backbone: Backbone, clips: tuple[Clip, ...], view: View, device: str, threads: int) -> np.ndarray:
        opened, weights = open_device(device, threads), backbone.weights
        assert weights
        rows = opened.within_memory(lambda: compute(backbone.spec, weights, clips, view, opened))
        if not np.isfinite(rows.sum()):
            if device != "cpu":
                raise GpuError("its results are not finite, from a fault or from overflow in half precision")
            raise BadFileError("the features are not finite: the weights are damaged")
        return rows

    return features
