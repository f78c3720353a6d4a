"""Interlaced pictures become whole ones, each as it was at the time of its first field."""

from collections.abc import Iterator
from itertools import groupby
from typing import TypeVar

import av

Label = TypeVar("Label")


def deinterlaced(labelled: Iterator[tuple[av.VideoFrame, Label]]) -> Iterator[tuple[av.VideoFrame, Label]]:
    """Consecutive pictures. A broadcast may change between interlaced and progressive, and change its size."""
    for kind, run in groupby(labelled, lambda each: each[0].interlaced_frame and buffer_arguments(each[0])):
        if kind:
            yield from _through_filter(run)
        else:
            yield from run


def buffer_arguments(frame: av.VideoFrame) -> str:
    """What a graph of filters must be told of the pictures that it gets."""
    return (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1:pixel_aspect=1/1:"
        f"colorspace={frame.colorspace}:range={frame.color_range}"
    )


def _through_filter(run: Iterator[tuple[av.VideoFrame, Label]]) -> Iterator[tuple[av.VideoFrame, Label]]:
    """The filter looks one picture ahead, so it answers one late."""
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
