"""Decodes frames ahead of a network, and prepares them as its weights expect."""

import random
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self, TypeVar

import numpy as np

from sslsdata.records import Clip, Span, clips_within
from sslsdata.video.container import Size
from sslsdata.video.read import clip_timeline, read_frames

RESIZED_PIXELS = 256
CROP_PIXELS = 224
# In a FeatureSpec, this follows the name of a preprocessing that sees tall pictures whole.
WHOLE = "+whole"


@dataclass(frozen=True)
class Preprocessing:
    """Resize to 256, crop 224, and map each channel's 0..1 to `(value - mean) / deviation`.

    With `keeps_shape` the shorter side becomes 256, and otherwise both sides do. With `fits_tall`, a picture that is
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
        """The size to ask of the decoder. It shrinks large pictures by a whole factor, to keep transfers small."""
        resized_width, resized_height = self.resized(width, height)
        return width // max(1, width // resized_width), height // max(1, height // resized_height)


_HALF, _ONE = (0.5, 0.5, 0.5), (1.0, 1.0, 1.0)
I3D_PREPROCESSING = {
    "kinetics": Preprocessing(_HALF, _HALF, keeps_shape=True),
    "bsl1k": Preprocessing(_HALF, _ONE, keeps_shape=False),
    "bsl5k": Preprocessing(_HALF, _ONE, keeps_shape=False),
    "wlasl": Preprocessing(_HALF, _HALF, keeps_shape=False, is_bgr=True),
}
_BY_NAME = I3D_PREPROCESSING | {
    "imagenet": Preprocessing((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), keeps_shape=True, interpolation="bicubic")
}


def name_in_spec(name: str, tall: str | None) -> str:
    """One that stretches pictures loses no more of a tall one than of others, so by default it stays as it is."""
    return name + WHOLE * (tall == "whole" if tall else _BY_NAME[name].keeps_shape)


def preprocessing_of(name: str) -> Preprocessing:
    return replace(_BY_NAME[name.removesuffix(WHOLE)], fits_tall=name.endswith(WHOLE))


@dataclass(frozen=True)
class View:
    """One way to look at a whole piece. The crop moves by -1 to 1 of its margin, so the signer stays in it."""

    right: float = 0
    down: float = 0
    flipped: bool = False

    @classmethod
    def random(cls, seed: str) -> Self:
        dice = random.Random(seed)
        return cls(dice.uniform(-1, 1), dice.uniform(-1, 1), dice.random() < 0.5)

    def crop(self, width: int, height: int, *, pixels: int, margin: int) -> tuple[slice, slice]:
        """The rows and the columns of a square near the picture's centre."""
        top = (height - pixels) // 2 + round(self.down * min(margin, (height - pixels) // 2))
        left = (width - pixels) // 2 + round(self.right * margin)
        return slice(top, top + pixels), slice(left, left + pixels)


PLAIN = View()

Block = TypeVar("Block")

MAX_DECODERS = 8
# With the three blocks that are on their way to the network, a worker holds at most 1 GiB of pictures.
STRETCHES_BYTES = 640 << 20
BLOCK_BYTES = 128 << 20
# Each stretch costs a seek, and so half a group of pictures. Rather than go shorter, fewer decoders get more threads.
SHORTEST_STRETCH_PICTURES = 256
LONGEST_STRETCH_PICTURES = 512


def count_frames(clips: tuple[Clip, ...]) -> int:
    return sum(clip.span.length for clip in clips)


def displayed_size(clips: tuple[Clip, ...]) -> Size:
    return clip_timeline(clips[0]).geometry.displayed_size(clips[0].box)


def is_tall(clips: tuple[Clip, ...]) -> bool:
    width, height = displayed_size(clips)
    return height > width


def pictures_in(budget_bytes: int, size: Size) -> int:
    return max(1, budget_bytes // (3 * size[0] * size[1]))


def decode(clips: tuple[Clip, ...], *, size: Size, every: int, threads: int) -> Iterator[np.ndarray]:
    """RGB pictures in order. With several threads, consecutive stretches of the clips are decoded side by side."""
    if threads == 1:
        yield from read_frames(clips, size=size, pixel_format="rgb24", every=every)
        return
    # Each decoder fills a stretch while one more is being handed on.
    room = pictures_in(STRETCHES_BYTES, size)
    decoders = max(1, min(threads, MAX_DECODERS, room // SHORTEST_STRETCH_PICTURES - 1))
    length = every * max(1, min(LONGEST_STRETCH_PICTURES, room // (decoders + 1)))

    def read(stretch: Span) -> list[np.ndarray]:
        part = tuple(clips_within(clips, stretch))
        return list(read_frames(part, size=size, pixel_format="rgb24", every=every, threads=threads // decoders))

    with ThreadPoolExecutor(decoders) as pool:
        ahead: deque[Future[list[np.ndarray]]] = deque()
        for start in range(0, count_frames(clips), length):
            ahead.append(pool.submit(read, Span(start, start + length)))
            if len(ahead) > decoders:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()


def blocks_ahead(
    pictures: Iterator[np.ndarray], count: int, stack: Callable[[list[np.ndarray]], Block]
) -> Generator[Block, None, None]:
    """Blocks of `count` pictures and a last, shorter one. Each is made while the one before it is in use."""

    def next_block() -> Block | None:
        taken = list(islice(pictures, count))
        return stack(taken) if taken else None

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next_block)
        while (block := coming.result()) is not None:
            coming = thread.submit(next_block)
            yield block
