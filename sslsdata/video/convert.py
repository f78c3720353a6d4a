"""Turns decoded frames into whole, upright, cropped and scaled ones, and maps HDR (ITU-R BT.2100) to ordinary colours.

FFmpeg's scaler can map HDR too, but takes seconds to set up, which every clip would pay.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import av
import numpy as np
from av.video.reformatter import ColorRange

from sslsdata.records import Box
from sslsdata.video.container import DecodedFrame, Geometry, Size, even_size

PixelFormat = Literal["rgb24", "gray", "yuv420p"]
# FFmpeg's numbers for colour matrices, and for a tag that the file leaves out.
BT709, UNTAGGED, BT601, BT2020 = 1, 2, 6, 9
_SCALER_MATRICES = {BT709: "bt709", 4: "fcc", 5: "bt470", BT601: "smpte170m", 7: "smpte240m", BT2020: "bt2020"}
_TALLEST_STANDARD_DEFINITION = 576
_ROWS_AVERAGED_FOR_GRAY = 3

# FFmpeg's numbers for the two transfer curves.
PQ, HLG = 16, 18

_POINTS = 33
# White paper in the scene, by ITU-R BT.2408. Light above the knee is squeezed, so that highlights keep some detail.
_WHITE_NITS = 203
_KNEE = 0.7
_DISPLAY_GAMMA = 2.4
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593])
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


@cache
def tone_map_cube(transfer: int, *, is_bt2020: bool) -> str:
    """The text of a .cube file, in which red changes fastest."""
    signal = np.indices((_POINTS,) * 3).reshape(3, -1).T[:, ::-1] / (_POINTS - 1)
    light = (_pq_nits(signal) if transfer == PQ else _hlg_nits(signal)) / _WHITE_NITS
    if is_bt2020:
        light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
    # One factor for the three channels keeps the hue.
    peak = np.maximum(light.max(axis=1, keepdims=True), _KNEE)
    light *= (1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak
    rows = (light ** (1 / _DISPLAY_GAMMA)).tolist()
    return f"LUT_3D_SIZE {_POINTS}\n" + "".join(f"{red:.4f} {green:.4f} {blue:.4f}\n" for red, green, blue in rows)


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    power = signal ** (1 / 78.84375)
    return 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _hlg_nits(signal: np.ndarray) -> np.ndarray:
    """On the reference display of 1,000 nits."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * (scene @ _BT2020_LUMINANCE)[:, None] ** 0.2 * scene


def is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (PQ, HLG)


def colour_matrix(frame: av.VideoFrame) -> int:
    """The matrix that the frame names or, as players assume, the usual one for its size."""
    if frame.colorspace in _SCALER_MATRICES and not frame.format.is_rgb:
        return frame.colorspace
    if is_hdr(frame):
        return BT2020
    return BT709 if min(frame.width, frame.height) > _TALLEST_STANDARD_DEFINITION else BT601


def _filter_graph(frame: av.VideoFrame, steps: Iterable[tuple[str, str]]) -> av.filter.Graph:
    """A chain of FFmpeg's filters, each given by its name and arguments, for frames like this one."""
    source = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1:pixel_aspect=1/1"
    graph = av.filter.Graph()
    graph.threads = 1
    nodes = [graph.add("buffer", f"{source}:colorspace={frame.colorspace}:range={frame.color_range}")]
    for name, arguments in steps:
        if name == "lut3d":  # It takes its table only from a file, which it reads at once.
            with TemporaryDirectory() as folder:
                (table := Path(folder, "table.cube")).write_text(arguments)
                nodes.append(graph.add(name, file=str(table)))
        else:
            nodes.append(graph.add(name, arguments))
    graph.link_nodes(*nodes, graph.add("buffersink")).configure()
    return graph


def _form(frame: av.VideoFrame) -> tuple[object, ...]:
    """One graph of filters takes frames of one form."""
    return frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range


def deinterlaced(frames: Iterator[DecodedFrame]) -> Iterator[DecodedFrame]:
    """Consecutive frames. A broadcast may change between interlaced and progressive, and change its size."""
    for is_interlaced, run in groupby(frames, lambda each: each.frame.interlaced_frame and _form(each.frame)):
        if not is_interlaced:
            yield from run
            continue
        graph = _filter_graph((last := next(run)).frame, [("bwdif", "mode=send_frame")])
        graph.vpush(last.frame)
        for following in chain(run, [None]):  # The filter looks one frame ahead, so it answers one late.
            graph.vpush(following.frame if following else None)
            yield replace(last, frame=graph.vpull())
            last = following or last


class Converter:
    """Gives frames of one size and format, and keeps its scaler for as long as the input stays alike.

    With `keep_shape`, a frame of another shape gets black bars and is not stretched. `matrix` is for YUV output.
    """

    def __init__(self, size: Size, pixel_format: PixelFormat, *, matrix: int = BT601, keep_shape: bool = False) -> None:
        self._size, self._pixel_format, self._matrix, self._keep_shape = size, pixel_format, matrix, keep_shape
        self._input: tuple[object, ...] = ()
        self._graph = av.filter.Graph()

    def convert(self, decoded: DecodedFrame, box: Box | None = None) -> av.VideoFrame:
        frame = decoded.frame
        if (kind := (decoded.geometry, box, _form(frame), frame.color_trc)) != self._input:
            self._input, self._graph = kind, _filter_graph(frame, self._filters(frame, decoded.geometry, box))
        self._graph.vpush(frame)
        return self._graph.vpull()

    def _filters(self, frame: av.VideoFrame, geometry: Geometry, box: Box | None) -> list[tuple[str, str]]:
        x, y, width, height = geometry.stored_region(box)
        filters = [("crop", f"{width}:{height}:{x}:{y}:exact=1")] if box else []
        fitted = self._fitted(geometry.displayed_size(box))
        new_width, new_height = fitted[::-1] if geometry.transposed else fitted
        # The scaler's cost goes with the rows that it reads, and `field` drops every other one without a copy.
        while self._pixel_format == "gray" and height // 2 >= _ROWS_AVERAGED_FOR_GRAY * new_height:
            filters.append(("field", "bottom" if len(filters) % 2 else "top"))
            height //= 2
        # For a clip that shrinks this much, averaging does nearly as well at half the cost.
        is_averaged = self._pixel_format == "yuv420p" and width >= 2 * new_width and height >= 2 * new_height
        scaling = self._scaling(frame, f"{new_width}:{new_height}", "area" if is_averaged else "bicubic")
        turns = [
            (geometry.transposed, ("transpose", "cclock_flip")),
            (geometry.flipped_x, ("hflip", "")),
            (geometry.flipped_y, ("vflip", "")),
            (fitted != self._size, ("pad", f"{self._size[0]}:{self._size[1]}:-1:-1")),
        ]
        return [*filters, *scaling, ("format", self._pixel_format), *(step for needed, step in turns if needed)]

    def _scaling(self, frame: av.VideoFrame, size: str, kernel: str) -> list[tuple[str, str]]:
        """Gray frames only serve to measure motion, so they are not tone-mapped."""
        if self._pixel_format == "gray":
            return [("scale", f"{size}:flags=area:out_range=pc")]
        reading, writing = f"{size}:flags={kernel}", ""
        if not frame.format.is_rgb and not frame.format.has_palette:
            reading += f":in_color_matrix={_SCALER_MATRICES[colour_matrix(frame)]}"
            if frame.color_range == ColorRange.UNSPECIFIED and frame.format.name == "yuv420p":
                reading += ":in_range=tv"
        if self._pixel_format == "yuv420p":
            writing = f":out_color_matrix={_SCALER_MATRICES[self._matrix]}:out_range=tv"
        if not is_hdr(frame):
            return [("scale", reading + writing)]
        return [
            ("scale", reading),
            ("format", "gbrp16le"),
            ("lut3d", tone_map_cube(frame.color_trc, is_bt2020=frame.color_primaries != BT709)),
            ("setparams", "color_primaries=bt709:color_trc=bt709"),
            ("scale", f"flags=bicubic{writing}"),
        ]

    def _fitted(self, displayed: Size) -> Size:
        scale = min(self._size[0] / displayed[0], self._size[1] / displayed[1])
        width, height = even_size((round(displayed[0] * scale), round(displayed[1] * scale)))
        is_same_shape = self._size[0] - width <= 4 and self._size[1] - height <= 4
        return (width, height) if self._keep_shape and not is_same_shape else self._size
