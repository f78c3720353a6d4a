"""Pictures as arrays: upright, cropped and scaled, one at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Literal

import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.records import Box, Clip
from sslsdata.video.container import Size
from sslsdata.video.convert import Converter
from sslsdata.video.decode import decode_pictures
from sslsdata.video.timeline import UNITS_PER_SECOND, Timeline, load_timeline

# Three pictures at 23.976 a second. A longer blend would smear the hands' short holds.
_LONGEST_BLEND_UNITS = 0.13 * UNITS_PER_SECOND


def read_frames(
    clips: Sequence[Clip],
    *,
    size: Size | Callable[[int, int], Size],
    pixel_format: Literal["rgb24", "gray"],
    every: int = 1,
    threads: int = 1,
    rough: bool = False,
) -> Iterator[np.ndarray]:
    """The picture on screen at every `every`-th tick of the clips, played one after another.

    `size` is (width, height), or a function of the first clip's displayed, cropped size: all arrays have one shape.
    A picture that stays on screen comes as the same array again, so copy an array before changing it.
    `rough` is for measuring motion in tiny pictures, and about halves the cost of large H.264.
    """
    converter, position = None, 0
    for clip in clips:
        ticks = np.arange(clip.span.start + -position % every, clip.span.end, every)
        position += clip.span.length
        if not len(ticks):
            continue
        timeline = clip_timeline(clip)
        if converter is None:
            converter = Converter(
                size(*timeline.geometry.displayed_size(clip.box)) if callable(size) else size, pixel_format
            )
        read = partial(read_arrays, timeline, converter=converter, box=clip.box, threads=threads, rough=rough)
        numbers = timeline.on_screen(ticks)
        yield from _from_references(timeline, numbers, read) if rough and timeline.is_costly else read(numbers)


def _from_references(
    timeline: Timeline, numbers: np.ndarray, read: Callable[[np.ndarray], Iterator[np.ndarray]]
) -> Iterator[np.ndarray]:
    """A picture that no other needs is not decoded, but blended from the two around it that others do need."""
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
