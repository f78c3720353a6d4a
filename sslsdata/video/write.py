"""Encoding: H.264 in MP4 as browsers play it, and single images."""

import io
import os
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import ColorRange
from PIL import Image

from sslsdata.video.container import DecodedFrame, Geometry, even_size, file_url
from sslsdata.video.convert import BT601, UNTAGGED, Converter
from sslsdata.video.timeline import UNITS_PER_SECOND

# x264's quickest search, with the tools put back that cost little time and save most of the size.
# With AVX-512, it gives the same frames other bytes from one run to the next unless it is `cpu-independent`.
X264_OPTIONS = {
    "preset": "ultrafast",
    "crf": "23",
    "x264-params": "cabac=1:deblock=0,0:bframes=3:8x8dct=1:partitions=i8x8,i4x4:cpu-independent=1",
}

_TIME_BASE = Fraction(1, UNITS_PER_SECOND)
_IMAGE_OPTIONS = {"jpeg": {"quality": 85}, "png": {"compress_level": 1}}


class Mp4Writer:
    """Writes under a temporary name. End it with `finish`, which renames, or with `discard`.

    The first frame sets the size and the colour tags. Times are in units, from 0.
    """

    def __init__(self, path: Path, *, rate: Fraction, matrix: int, threads: int = 1) -> None:
        self._path, self._partial = path, path.with_name(path.name + ".partial")
        self._durations: dict[int | None, int] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(file_url(self._partial), "w", format="mp4", options={"movflags": "+faststart"})
        stream = self._container.add_stream("libx264", rate=rate, options=dict(X264_OPTIONS))
        assert isinstance(stream, av.VideoStream)
        self._stream, encoder = stream, stream.codec_context
        stream.time_base = encoder.time_base = _TIME_BASE
        encoder.pix_fmt, encoder.sample_aspect_ratio = "yuv420p", Fraction(1)
        encoder.colorspace, encoder.color_range = matrix, ColorRange.MPEG
        encoder.thread_count, encoder.thread_type = threads, "FRAME"

    def write(self, frame: av.VideoFrame, time: int, duration: int) -> None:
        encoder = self._stream.codec_context
        if not encoder.is_open:
            encoder.width, encoder.height = frame.width, frame.height
            encoder.color_primaries, encoder.color_trc = frame.color_primaries, frame.color_trc
        # The encoder would otherwise copy the source's choice of frame types.
        frame.pts, frame.time_base, frame.pict_type = time, _TIME_BASE, PictureType.NONE
        self._durations[time] = duration
        self._encode(frame)

    def finish(self) -> None:
        self._encode(None)
        with self._partial.open("r+b") as file:
            os.fsync(file.fileno())
        self._partial.replace(self._path)

    def discard(self) -> None:
        """Remove what there is of an unfinished file. A finished one stays."""
        with suppress(av.FFmpegError):
            self._container.close()
        self._partial.unlink(missing_ok=True)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        """None ends the file."""
        try:
            for packet in self._stream.encode(frame):
                packet.duration = self._durations.pop(packet.pts)
                self._container.mux(packet)
            if frame is None:
                self._container.close()
        except av.FFmpegError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from error


def write_video(path: Path, frames: Iterable[np.ndarray], *, rate: Fraction | int = 25) -> None:
    """Write RGB or gray arrays of uint8 at a steady rate, in the even size nearest to the first one's."""
    writer = Mp4Writer(path, rate=Fraction(rate), matrix=BT601)
    interval = UNITS_PER_SECOND / Fraction(rate)
    converter = None
    try:
        for number, array in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(array), "gray" if array.ndim == 2 else "rgb24")
            converter = converter or Converter(even_size((frame.width, frame.height)), "yuv420p", matrix=BT601)
            frame = converter.convert(DecodedFrame(number, frame, Geometry(frame.width, frame.height)))
            frame.color_primaries = frame.color_trc = UNTAGGED
            writer.write(frame, round(number * interval), round(interval))
        if converter is None:
            raise ValueError(f"no frames were given for {path}")
        writer.finish()
    finally:
        writer.discard()


def encode_image(rgb: np.ndarray, format: str) -> bytes:
    """Return the bytes of a "png" or "jpeg" file, from uint8 of (height, width, 3)."""
    Image.fromarray(rgb).save(file := io.BytesIO(), format, **_IMAGE_OPTIONS[format])
    return file.getvalue()
