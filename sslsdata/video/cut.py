"""Cuts all of a piece's clips in one pass over its video, at the `--size` asked for."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np

from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import Box, Clip, Span, grouped, on_piece_clock, to_seconds
from sslsdata.video.container import DecodedFrame, Size, even_size
from sslsdata.video.convert import BT709, UNTAGGED, Converter, colour_matrix, is_hdr
from sslsdata.video.read import clip_timeline, decode_frames, displayed_size, ticks_at, ticks_by_clip
from sslsdata.video.timeline import UNITS_PER_SECOND, UNITS_PER_TICK, Timeline
from sslsdata.video.write import Mp4Writer

MAX_SIDE_PIXELS = 8192
# An encoder of HD video holds about 100 MB, so cuts that overlap more deeply wait for another pass.
_OPEN_ENCODERS = 4

# A width and a height, or the shorter side of a frame that keeps its shape.
FrameSize = tuple[int, int] | int
_Timelines = Callable[[int], Timeline]


def parse_size(text: str) -> FrameSize:
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[x×X*,:]\s*([0-9]{1,9})\s*)?", text)
    sides = [int(side) for side in match.groups() if side] if match else [0]
    if not all(2 <= side <= MAX_SIDE_PIXELS for side in sides):
        raise UsageError(
            f"The size {text!r} is not WIDTHxHEIGHT, such as 224x224, nor a shorter side, such as 256. "
            f"A side has 2 to {MAX_SIDE_PIXELS} pixels."
        )
    return (sides[0], sides[1]) if len(sides) == 2 else sides[0]


def check_size(text: str | None, *, no_clips: bool, must_be_even: bool = True) -> None:
    if text is None:
        return
    if no_clips:
        raise UsageError("--size is the size of the clips, so it cannot go with --no-clips.")
    sides = size if isinstance(size := parse_size(text), tuple) else (size,)
    if must_be_even and any(side % 2 for side in sides):
        raise UsageError(f"--size is {text}, but the sides of a clip must be even.")


def scaled_size(size: FrameSize | None, width: int, height: int) -> tuple[int, int]:
    if isinstance(size, int):
        scale = size / min(width, height)
        return round(width * scale), round(height * scale)
    return size or (width, height)


@dataclass(frozen=True, eq=False)
class _Plan:
    """One output file. Each of its `frames` is the position of a clip in the piece, and a frame's number there."""

    path: Path
    span: Span
    frames: list[tuple[int, int]]
    times: np.ndarray  # in units from 0, and lastly the end


def cut_clips(
    clips: Sequence[Clip],
    cuts: Sequence[tuple[Span, Path]],
    *,
    size: FrameSize | None = None,
    fps: float | None = None,
    threads: int = 1,
) -> None:
    """Write each span of the piece's clock to its path, with exactly the source's frames that appear in it.

    A span in which none appears gets the frame on screen. `size` scales to exactly that (width, height), or
    the first clip to that shorter side. With `fps`, frames are dropped or repeated to give that constant rate.
    """
    if isinstance(size, int):
        size = even_size(scaled_size(size, *displayed_size(clips[0])))
    if size and tuple(size) != even_size(size):
        raise UsageError(f"a clip's width and height must be even and at least 2, not {size[0]}x{size[1]}")
    timelines = cache(lambda place: clip_timeline(clips[place]))
    plans = [_plan(clips, timelines, span, path, fps) for span, path in sorted(cuts)]
    while plans:
        now, later, open_ends = [], [], list[int]()
        for plan in plans:
            open_ends = [end for end in open_ends if end > plan.span.start]
            if len(open_ends) < _OPEN_ENCODERS:
                now.append(plan)
                open_ends.append(plan.span.end)
            else:
                later.append(plan)
        _write_pass(clips, timelines, now, size, threads)
        plans = later


def _plan(clips: Sequence[Clip], timelines: _Timelines, span: Span, path: Path, fps: float | None) -> _Plan:
    frames, starts, on_screen, last_length = list[tuple[int, int]](), [], None, 0
    for place, (clip, at) in enumerate(on_piece_clock(clips)):
        shift = clip.span.start - at.start
        if not (part := clip.span.intersection(span.shifted(shift))):
            continue
        timeline = timelines(place)
        on_screen = on_screen or (place, int(timeline.on_screen(np.array(part.start))))
        if appearing := timeline.appearing_in(part):
            frames += [(place, number) for number in appearing]
            starts.append(timeline.times[appearing.start : appearing.stop] - shift * UNITS_PER_TICK)
            last_length = timeline.times[appearing.stop] - timeline.times[appearing.stop - 1]
    if on_screen is None:
        raise BadFileError(f"the video has nothing from {to_seconds(span.start)} s to {to_seconds(span.end)} s")
    if fps:
        shares = ticks_by_clip(clips, span.start + ticks_at(fps, span.length))
        frames = [(place, number) for place, own in shares for number in timelines(place).on_screen(own).tolist()]
        return _Plan(path, span, frames, np.rint(np.arange(len(frames) + 1) * UNITS_PER_SECOND / fps).astype(int))
    if not frames:
        return _Plan(path, span, [on_screen], np.array([0, span.length * UNITS_PER_TICK]))
    times = np.concatenate(starts)
    times -= times[0]
    # A still at the end may last long in the source, but must not draw the clip out.
    usual_length = np.median(np.diff(times)) if len(times) > 1 else UNITS_PER_TICK
    last_length = min(last_length, int(max(span.length * UNITS_PER_TICK - times[-1], usual_length)))
    return _Plan(path, span, frames, np.append(times, times[-1] + last_length))


def _write_pass(
    clips: Sequence[Clip], timelines: _Timelines, plans: list[_Plan], size: Size | None, threads: int
) -> None:
    uses = grouped((frame, (plan, at)) for plan in plans for at, frame in enumerate(plan.frames))
    outputs: dict[_Plan, tuple[Mp4Writer, Converter]] = {}
    try:
        for place, wanted in groupby(sorted(uses), lambda each: each[0]):
            timeline, box, numbers = timelines(place), clips[place].box, [number for _, number in wanted]
            # The loop filter of H.264 smooths the edges of blocks, which do not show at a quarter of the size.
            shrinks = size and min(np.divide(timeline.geometry.displayed_size(box), size)) >= 4
            rough = bool(shrinks) and timeline.unreferenced is not None
            with closing(decode_frames(timeline, np.array(numbers), threads=threads, rough=rough)) as frames:
                for number, decoded in zip(numbers, frames, strict=True):
                    for plan, at in uses[place, number]:
                        outputs[plan] = outputs[plan] if at else _open(plan, decoded, box, size, threads)
                        (writer, converter), (start, end) = outputs[plan], plan.times[at : at + 2].tolist()
                        writer.write(converter.convert(decoded, box), start, end - start)
                        if at + 1 == len(plan.frames):
                            writer.finish()
                            del outputs[plan]
    finally:
        for writer, _ in outputs.values():
            writer.discard()


def _open(
    plan: _Plan, first: DecodedFrame, box: Box | None, size: Size | None, threads: int
) -> tuple[Mp4Writer, Converter]:
    """A file's first frame sets its size and colours."""
    frame, new_size = first.frame, size or even_size(first.geometry.displayed_size(box))
    matrix = BT709 if is_hdr(frame) else colour_matrix(frame)
    # Players guess an untagged frame's matrix from its size, so a new size needs the tag.
    is_untagged = frame.colorspace == UNTAGGED and frame.format.name == "yuv420p" and not is_hdr(frame)
    tag = UNTAGGED if is_untagged and new_size == (frame.width, frame.height) else matrix
    rate = Fraction(UNITS_PER_SECOND, int(np.median(np.diff(plan.times))))
    converter = Converter(new_size, "yuv420p", matrix=matrix, keep_shape=size is None)
    return Mp4Writer(plan.path, rate=rate, matrix=tag, threads=threads), converter
