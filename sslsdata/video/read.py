"""Decodes chosen frames of a video, and no more than they need, and gives them as arrays."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Literal

import av
import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.records import FRAMES_PER_SECOND, Box, Clip, count_frames, on_piece_clock
from sslsdata.video.container import DecodedFrame, Size, as_fraction, damage_near, open_video
from sslsdata.video.convert import Converter, deinterlaced
from sslsdata.video.folder import decode_image
from sslsdata.video.timeline import UNITS_PER_SECOND, UNITS_PER_TICK, Timeline, load_timeline

# Three frames at 23.976 a second. A longer blend would smear the hands' short holds.
_LONGEST_BLEND_UNITS = 0.13 * UNITS_PER_SECOND
# A seek opens the file and the decoder again, which costs about as much as this many small frames.
_FRAMES_WORTH_A_SEEK = 50
# Some packets give no frame of their own: second fields, VP8's hidden frames. Longer runs mean damage.
_MOST_PACKETS_WITHOUT_FRAME = 8

_Frames = Generator[DecodedFrame, None, None]
_Arrays = Iterator[np.ndarray]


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
    converter, length = None, count_frames(clips)
    for place, own in ticks_by_clip(clips, ticks_at(fps, length) if fps else np.arange(0, length, every)):
        timeline, box = clip_timeline(clips[place]), clips[place].box
        size = size(*timeline.geometry.displayed_size(box)) if callable(size) else size
        converter, numbers = converter or Converter(size, pixel_format), timeline.on_screen(own)
        read = partial(read_arrays, timeline, converter=converter, box=box, threads=threads, rough=rough)
        can_blend = rough and timeline.is_costly and timeline.unreferenced is not None
        yield from _from_references(timeline, numbers, read) if can_blend else read(numbers)


def ticks_at(fps: float, length: int) -> np.ndarray:
    """Return the times, in ticks from 0, of the frames that fill `length` ticks at this rate. There is at least one."""
    count = max(1, round(length * fps / FRAMES_PER_SECOND))
    # A frame's own time is rounded to a unit, and may so lie just after the time that is meant for it.
    return np.arange(count) * FRAMES_PER_SECOND / fps + 0.5 / UNITS_PER_TICK


def ticks_by_clip(clips: Sequence[Clip], ticks: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Share out rising ticks of a piece. Yield each clip's position with its own ticks, on its video's clock."""
    for place, (clip, at) in enumerate(on_piece_clock(clips)):
        first, last = ticks.searchsorted([at.start, at.end])
        if first < last:
            yield place, ticks[first:last] - at.start + clip.span.start


def _from_references(timeline: Timeline, numbers: np.ndarray, read: Callable[..., _Arrays]) -> _Arrays:
    """A frame that no other needs is not decoded, but blended from the two around it that others do need."""
    assert timeline.unreferenced is not None
    kept, times = np.union1d(np.flatnonzero(~timeline.unreferenced), [0, len(timeline.pts) - 1]), timeline.times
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
    timeline: Timeline, numbers: np.ndarray, converter: Converter, box: Box | None = None, **how: Any
) -> _Arrays:
    """The frames of these numbers. `how` is for `decode_frames`."""
    with closing(decode_frames(timeline, numbers, **how)) as frames:
        previous = None
        for decoded in frames:
            if decoded is not previous:
                previous, array = decoded, np.ascontiguousarray(converter.convert(decoded, box).to_ndarray())
            yield array


def clip_timeline(clip: Clip) -> Timeline:
    if clip.video is None:
        raise BadFileError(f"{clip.name} has features but no video")
    return load_timeline(clip.video.path)


def displayed_size(clip: Clip) -> Size:
    """Return its width and height in pixels, upright and cropped."""
    return clip_timeline(clip).geometry.displayed_size(clip.box)


def decode_frames(timeline: Timeline, numbers: np.ndarray, *, threads: int = 1, rough: bool = False) -> _Frames:
    """One frame for each of the rising numbers, which may repeat. A packet without one gets the one before.

    `rough` frames are for shrinking to a few pixels, where the edges of blocks and fields do not show.
    """
    if timeline.files or not len(numbers):
        for number in numbers.tolist():
            frame = decode_image(timeline.files[number])
            yield DecodedFrame(number, frame, replace(timeline.geometry, width=frame.width, height=frame.height))
        return
    decode = partial(_decode_packets, timeline, set(numbers.tolist()), threads, rough)
    key_frames = timeline.keys[timeline.keys.searchsorted(numbers, side="right") - 1]
    for run in np.split(numbers, np.flatnonzero(key_frames[1:] - numbers[:-1] > _FRAMES_WORTH_A_SEEK) + 1):
        with closing(_decode_from(timeline, int(run[0]), decode, rough)) as frames:
            current, ahead = next(frames), None
            for number in run.tolist():
                while current.number < number and (ahead := ahead or next(frames, None)) and ahead.number <= number:
                    current, ahead = ahead, None
                if number - current.number > _MOST_PACKETS_WITHOUT_FRAME:
                    raise _damage(timeline, number)
                yield current


def _decode_from(timeline: Timeline, number: int, decode: Callable[[int], _Frames], rough: bool) -> _Frames:
    """A frame no later than `number`, and those after it. Seeks can overshoot, so each is checked."""
    earlier = timeline.keys[timeline.keys <= number][::-1].tolist()
    for start in dict.fromkeys([*(earlier[2**power - 1] for power in range(len(earlier).bit_length())), 0]):
        with closing(decode(start)) as decoded:
            frames, first = decoded if rough else deinterlaced(decoded), None
            with suppress(BadFileError) if start else nullcontext():
                first = next(frames, None)
            if first and first.number <= number:
                yield from chain([first], frames)
                return
    raise _damage(timeline, number)


def _decode_packets(timeline: Timeline, wanted: set[int], threads: int, rough: bool, start: int) -> _Frames:
    def number_at(pts: int | None) -> int:
        return int(timeline.pts.searchsorted(pts or 0, side="right")) - 1

    with open_video(timeline.path) as (container, stream):
        decoder = stream.codec_context
        decoder.thread_count, decoder.thread_type = threads, "AUTO"
        if rough and timeline.is_costly:
            decoder.options = {"skip_loop_filter": "all"}
        if start:
            container.seek(int(timeline.pts[start]), stream=stream)
        packets = container.demux(stream)
        if (key := next((packet for packet in packets if packet.is_keyframe), None)) is None:
            return
        # In an open GOP, the frames shown before the key frame need the GOP before it.
        number = number_at(key.pts) - 1 if start and key.pts is not None else -1
        geometry, can_skip = timeline.geometry, timeline.unreferenced is not None
        for packet in chain([key], packets):
            if can_skip and packet.pts is not None:
                decoder.skip_frame = "DEFAULT" if number_at(packet.pts) in wanted else "NONREF"
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError as error:
                if packet.pts is not None and packet.pts == timeline.ragged_pts:
                    continue
                raise _damage(timeline, number + 1) from error
            for frame in frames:
                found = number_at(frame.pts) if timeline.timestamps_in_order and frame.pts is not None else number + 1
                if found <= number:
                    continue
                number = found
                if frame.is_corrupt and frame.pts != timeline.ragged_pts:
                    raise _damage(timeline, number)
                if (frame.width, frame.height) != (geometry.width, geometry.height):
                    aspect = as_fraction(decoder.sample_aspect_ratio)
                    geometry = replace(geometry, width=frame.width, height=frame.height, pixel_aspect=aspect)
                if can_skip and frame.interlaced_frame:
                    can_skip, decoder.skip_frame = False, "DEFAULT"
                yield DecodedFrame(number, frame, geometry)


def _damage(timeline: Timeline, number: int) -> BadFileError:
    return damage_near(timeline.times[min(number, len(timeline.pts))] / UNITS_PER_SECOND)
