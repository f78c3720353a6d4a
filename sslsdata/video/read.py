"""Frames as arrays: upright, cropped and scaled, one at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Literal

import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.records import FRAMES_PER_SECOND, Box, Clip
from sslsdata.video.container import Size
from sslsdata.video.convert import Converter
from sslsdata.video.decode import decode_pictures
from sslsdata.video.timeline import UNITS_PER_SECOND, UNITS_PER_TICK, Timeline, load_timeline

# Three frames at 23.976 a second. A longer blend would smear the hands' short holds.
_LONGEST_BLEND_UNITS = 0.13 * UNITS_PER_SECOND


def read_frames(
    clips: Sequence[Clip],
    *,
    size: Size | Callable[[int, int], Size],
    pixel_format: Literal["rgb24", "gray"],
    every: int = 1,
    fps: float | None = None,
    threads: int = 1,
    rough: bool = False,
) -> Iterator[np.ndarray]:
    """Yield uint8 of (height, width, 3), or for gray (height, width), from the clips played one after another.

    They are the frames on screen at every `every`-th tick of the 25 fps clock, or else at `fps` a second.
    `size` is (width, height), or a function of the first clip's displayed, cropped size: all arrays have one shape.
    A frame that stays on screen comes as the same array again, so copy an array before changing it.
    `rough` is for measuring motion in tiny frames, and about halves the cost of large H.264.
    """
    converter, length = None, sum(clip.span.length for clip in clips)
    for place, own in ticks_by_clip(clips, ticks_at(fps, length) if fps else np.arange(0, length, every)):
        timeline, box = clip_timeline(clips[place]), clips[place].box
        if converter is None:
            converter = Converter(
                size(*timeline.geometry.displayed_size(box)) if callable(size) else size, pixel_format
            )
        read = partial(read_arrays, timeline, converter=converter, box=box, threads=threads, rough=rough)
        numbers = timeline.on_screen(own)
        yield from _from_references(timeline, numbers, read) if rough and timeline.is_costly else read(numbers)


def ticks_at(fps: float, length: int) -> np.ndarray:
    """Return the times, in ticks from 0, of the frames that fill `length` ticks at this rate. There is at least one."""
    count = max(1, round(length * fps / FRAMES_PER_SECOND))
    # A frame's own time is rounded to a unit, and may so lie just after the time that is meant for it.
    return np.arange(count) * FRAMES_PER_SECOND / fps + 0.5 / UNITS_PER_TICK


def ticks_by_clip(clips: Sequence[Clip], ticks: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Share out rising ticks of a piece. Yield each clip's position with its own ticks, on its video's clock."""
    position = 0
    for place, clip in enumerate(clips):
        first, last = ticks.searchsorted([position, position + clip.span.length])
        if first < last:
            yield place, ticks[first:last] - position + clip.span.start
        position += clip.span.length


def _from_references(
    timeline: Timeline, numbers: np.ndarray, read: Callable[[np.ndarray], Iterator[np.ndarray]]
) -> Iterator[np.ndarray]:
    """A frame that no other needs is not decoded, but blended from the two around it that others do need."""
    if timeline.unreferenced is None:
        yield from read(numbers)
        return
    kept, times = np.union1d(np.flatnonzero(~timeline.unreferenced), [0, timeline.pictures - 1]), timeline.times
    around = kept[kept.searchsorted(numbers, side="right") - 1], kept[kept.searchsorted(numbers)]
    befores, afters = np.where(times[around[1]] - times[around[0]] <= _LONGEST_BLEND_UNITS, around, numbers)
    needed = np.union1d(befores, afters)
    arrays, held = zip(needed.tolist(), read(needed), strict=True), dict[int, np.ndarray]()
    for number, before, after in zip(numbers.tolist(), befores.tolist(), afters.tolist(), strict=True):
        while after not in held:
            held.update([next(arrays)])
        held = {before: held[before], after: held[after]}
        if before == after:
            yield held[before]
        else:
            share = (times[number] - times[before]) / (times[after] - times[before])
            yield np.rint((1 - share) * held[before] + share * held[after]).astype(np.uint8)


def read_arrays(
    timeline: Timeline,
    numbers: np.ndarray,
    converter: Converter,
    *,
    box: Box | None = None,
    threads: int = 1,
    rough: bool = False,
) -> Iterator[np.ndarray]:
    with closing(decode_pictures(timeline, numbers, threads=threads, rough=rough)) as pictures:
        previous = None
        for picture in pictures:
            if picture is not previous:
                previous, array = picture, np.ascontiguousarray(converter.convert(picture, box).to_ndarray())
            yield array


def clip_timeline(clip: Clip) -> Timeline:
    if clip.video is None:
        raise BadFileError(f"{clip.name} has features but no video")
    return load_timeline(clip.video.path)
