"""Pictures as arrays: upright, cropped and scaled, one at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Literal

import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.records import Box, Clip
from sslsdata.video.convert import Converter
from sslsdata.video.decode import decode_pictures
from sslsdata.video.geometry import Size
from sslsdata.video.timeline import Timeline, load_timeline


def read_frames(
    clips: Sequence[Clip],
    *,
    size: Size | Callable[[int, int], Size],
    pixel_format: Literal["rgb24", "gray"],
    every: int = 1,
    threads: int = 1,
) -> Iterator[np.ndarray]:
    """The picture on screen at every `every`-th tick of the clips, played one after another.

    `size` is (width, height), or a function of the first clip's displayed, cropped size: all arrays have one shape.
    A picture that stays on screen comes as the same array again, so copy an array before changing it.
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
        yield from read_arrays(timeline, timeline.on_screen(ticks), converter, box=clip.box, threads=threads)


def read_arrays(
    timeline: Timeline, numbers: np.ndarray, converter: Converter, *, box: Box | None = None, threads: int = 1
) -> Iterator[np.ndarray]:
    with closing(decode_pictures(timeline, numbers, threads=threads)) as pictures:
        previous = None
        for picture in pictures:
            if picture is not previous:
                previous, array = picture, np.ascontiguousarray(converter.convert(picture, box).to_ndarray())
            yield array


def clip_timeline(clip: Clip) -> Timeline:
    if clip.video is None:
        raise BadFileError(f"{clip.name} has features but no video")
    return load_timeline(clip.video.path)
