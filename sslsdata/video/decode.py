"""Decodes chosen frames of a video, and no more than they need. Interlaced frames become whole ones."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from typing import TypeVar

import av
import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.video.container import Geometry, as_fraction, damage_near, open_video
from sslsdata.video.folder import decode_picture_file
from sslsdata.video.timeline import UNITS_PER_SECOND, Timeline

Label = TypeVar("Label")


def deinterlaced(labelled: Iterator[tuple[av.VideoFrame, Label]]) -> Iterator[tuple[av.VideoFrame, Label]]:
    """Consecutive frames. A broadcast may change between interlaced and progressive, and change its size."""
    for kind, run in groupby(labelled, lambda each: each[0].interlaced_frame and buffer_arguments(each[0])):
        if kind:
            yield from _through_filter(run)
        else:
            yield from run


def buffer_arguments(frame: av.VideoFrame) -> str:
    """What a graph of filters must be told of the frames that it gets."""
    return (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1:pixel_aspect=1/1:"
        f"colorspace={frame.colorspace}:range={frame.color_range}"
    )


def _through_filter(run: Iterator[tuple[av.VideoFrame, Label]]) -> Iterator[tuple[av.VideoFrame, Label]]:
    """The filter looks one frame ahead, so it answers one late."""
    graph, (frame, label) = av.filter.Graph(), next(run)
    graph.threads = 1
    steps = ("buffer", buffer_arguments(frame)), ("bwdif", "mode=send_frame"), ("buffersink", "")
    graph.link_nodes(*(graph.add(*step) for step in steps)).configure()
    graph.vpush(frame)
    for frame, next_label in run:
        graph.vpush(frame)
        yield graph.vpull(), label
        label = next_label
    graph.vpush(None)
    yield graph.vpull(), label


# A seek opens the file and the decoder again, which costs about as much as this many small frames.
_PICTURES_WORTH_A_SEEK = 50
# Some packets give no frame of their own: second fields, VP8's hidden frames. Longer runs mean damage.
_PICTURELESS_PACKETS_ALLOWED = 8


@dataclass(frozen=True, slots=True)
class DecodedFrame:
    number: int
    frame: av.VideoFrame
    geometry: Geometry


def decode_pictures(
    timeline: Timeline, numbers: np.ndarray, *, threads: int = 1, rough: bool = False
) -> Generator[DecodedFrame, None, None]:
    """One frame for each of the rising numbers, which may repeat. A packet without one gets the one before.

    `rough` frames are for shrinking to a few pixels, where the edges of blocks and fields do not show.
    """
    if timeline.files:
        yield from _decode_folder(timeline, numbers)
        return
    wanted = np.zeros(timeline.pictures, bool)
    wanted[numbers] = True
    decode_from = partial(_decode_from, timeline, wanted, threads, rough)
    keys = np.searchsorted(timeline.keys, numbers, side="right") - 1
    with ExitStack() as stack:
        pictures: Iterator[DecodedFrame] = iter(())
        current: DecodedFrame | None = None
        ahead: DecodedFrame | None = None
        for number, key in zip(map(int, numbers), keys, strict=True):
            if current is None or timeline.keys[key] - current.number > _PICTURES_WORTH_A_SEEK:
                stack.close()
                current, pictures = _start(timeline, number, key, decode_from, stack)
                ahead = None
            while current.number < number:
                ahead = ahead or next(pictures, None)
                if ahead is None or ahead.number > number:
                    break
                current, ahead = ahead, None
            if not 0 <= number - current.number <= _PICTURELESS_PACKETS_ALLOWED:
                raise _damage(timeline, number)
            yield current


def _decode_folder(timeline: Timeline, numbers: np.ndarray) -> Iterator[DecodedFrame]:
    for number in map(int, numbers):
        frame = decode_picture_file(timeline.files[number])
        yield DecodedFrame(number, frame, replace(timeline.geometry, width=frame.width, height=frame.height))


def _start(
    timeline: Timeline,
    number: int,
    key: int,
    decode_from: Callable[[int], Generator[DecodedFrame, None, None]],
    stack: ExitStack,
) -> tuple[DecodedFrame, Iterator[DecodedFrame]]:
    """A frame no later than `number`, and those after it. Seeks can overshoot, so each is checked."""
    step = 1
    while True:
        pictures = stack.enter_context(closing(decode_from(int(timeline.keys[key]))))
        try:
            first = next(pictures, None)
        except BadFileError:
            if key == 0:
                raise
            first = None
        if first and first.number <= number:
            return first, pictures
        if key == 0:
            raise _damage(timeline, number)
        stack.close()
        key, step = max(key - step, 0), step * 2


def _decode_from(
    timeline: Timeline, wanted: np.ndarray, threads: int, rough: bool, start: int
) -> Generator[DecodedFrame, None, None]:
    with closing(_decode_frames(timeline, wanted, threads, rough, start)) as frames:
        for frame, (number, geometry) in frames if rough else deinterlaced(frames):
            yield DecodedFrame(number, frame, geometry)


def _decode_frames(
    timeline: Timeline, wanted: np.ndarray, threads: int, rough: bool, start: int
) -> Generator[tuple[av.VideoFrame, tuple[int, Geometry]], None, None]:
    with open_video(timeline.path) as (container, stream):
        decoder = stream.codec_context
        decoder.thread_count, decoder.thread_type = threads, "AUTO"
        if rough and timeline.is_costly:
            decoder.options = {"skip_loop_filter": "all"}
        if start:
            container.seek(int(timeline.pts[start]), stream=stream)
        packets = container.demux(stream)
        key = next((packet for packet in packets if packet.is_keyframe), None)
        if key is None:
            return
        # In an open GOP, the frames shown before the key frame need the GOP before it.
        first_sound = _number(timeline, key.pts) if start and key.pts is not None else 0
        can_skip = timeline.unreferenced is not None
        geometry, number = timeline.geometry, first_sound - 1
        for packet in chain([key], packets):
            if can_skip and packet.pts is not None:
                decoder.skip_frame = "DEFAULT" if wanted[_number(timeline, packet.pts)] else "NONREF"
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError as error:
                if packet.pts is not None and packet.pts == timeline.ragged_pts:
                    continue
                raise _damage(timeline, number + 1) from error
            for frame in frames:
                has_time = timeline.timestamps_in_order and frame.pts is not None
                found = _number(timeline, frame.pts) if has_time else number + 1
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
                yield frame, (number, geometry)


def _number(timeline: Timeline, pts: int | None) -> int:
    return int(timeline.pts.searchsorted(pts or 0, side="right")) - 1


def _damage(timeline: Timeline, number: int) -> BadFileError:
    return damage_near(timeline.times[min(number, timeline.pictures)] / UNITS_PER_SECOND)
