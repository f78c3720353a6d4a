"""Decoding that runs ahead of a network, in threads: the decoder releases the interpreter's lock while it works."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np

from sslsdata.records import Clip, Span, clips_within
from sslsdata.video.geometry import Size
from sslsdata.video.read import clip_timeline, read_frames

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
