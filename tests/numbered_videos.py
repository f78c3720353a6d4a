"""Tiny videos whose pictures show their own number, written and read on PyAV alone.

A picture is a grid of 4 x 4 cells. The top row is a mark that tells which way is up, and the rest are 12 bits.
"""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

_MARK = [1, 1, 0, 0]
_BITS = 12


def draw_number(number, size=(64, 48)):
    """An RGB picture of `size` (width, height)."""
    cells = np.array([*_MARK, *(number >> bit & 1 for bit in range(_BITS))], np.uint8).reshape(4, 4) * 255
    rows, columns = (np.arange(length) * 4 // length for length in size[::-1])
    return np.repeat(cells[rows][:, columns, None], 3, axis=2)


def read_number(array):
    """The number in an upright RGB or gray picture of any size."""
    rows, columns = ((np.arange(4) * 2 + 1) * length // 8 for length in array.shape[:2])
    cells = (np.atleast_3d(array)[rows][:, columns].mean(axis=2) > 127).ravel().tolist()
    assert cells[:4] == _MARK, "the picture is turned, or shows no number"
    return sum(bit << place for place, bit in enumerate(cells[4:]))


def write_numbered_video(path, count, *, rate=25, first=0, size=(64, 48), key_every=50, skip=(), **options):
    """Pictures `first`, `first + 1`, ... in the container that the suffix names. Those in `skip` are left out.

    `options` go to the encoder, and `codec` names another one.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    codec = options.pop("codec", "libvpx-vp9" if path.suffix == ".webm" else "libx264")
    if codec == "libx264":
        options = {"preset": "veryfast", "sc_threshold": "0", **options}
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec, rate=Fraction(rate), options={"g": str(key_every), **options})
        encoder = stream.codec_context
        (encoder.width, encoder.height), encoder.pix_fmt, encoder.thread_count = size, "yuv420p", 1
        reformatter = av.video.reformatter.VideoReformatter()
        for index in range(count):
            if first + index not in skip:
                frame = av.VideoFrame.from_ndarray(draw_number(first + index, size), format="rgb24")
                frame = reformatter.reformat(frame, format="yuv420p", threads=1)
                frame.pts, frame.time_base = index, 1 / Fraction(rate)
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_numbered_folder(folder, count, *, first=0, size=(64, 48)):
    """images0001.png and on, as PHOENIX has them."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        Image.fromarray(draw_number(first + index, size)).save(folder / f"images{index + 1:04d}.png")
    return folder


def decode_video(path):
    """Every picture of a file as stored, in RGB."""
    reformatter = av.video.reformatter.VideoReformatter()
    with av.open(f"file:{path}") as container:
        return [
            reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray() for frame in container.decode(video=0)
        ]


def read_numbers(path):
    return [read_number(array) for array in decode_video(path)]
