"""Where the signer is: named by the user, or found from motion."""

from pathlib import Path

import numpy as np

from sslsdata.errors import UsageError
from sslsdata.records import Box
from sslsdata.video.convert import Converter
from sslsdata.video.read import read_arrays
from sslsdata.video.timeline import load_timeline

_EXAMPLE = "0.7,0.5,0.3,0.5 is the lower right corner"
_ROUNDING = 0.011

_BURSTS = 32
_TICKS_IN_BURST = np.array([0, 1, 6, 7, 12, 13])  # pairs of neighbours
_SAMPLE_PIXELS = 192 * 108


def parse_box(text: str) -> Box:
    """Read `X,Y,W,H`, in fractions of the upright picture from its top left corner."""
    try:
        x, y, width, height = map(float, text.strip().strip("()[]").split(","))
    except ValueError:
        raise UsageError(f"the crop {text!r} is neither 'auto' nor four numbers X,Y,W,H; {_EXAMPLE}") from None
    if max(x, y, width, height) > 1:
        raise UsageError(f"the crop {text!r} must be fractions of the picture from 0 to 1, not pixels; {_EXAMPLE}")
    if not (0 <= x < 1 and 0 <= y < 1 and width > 0 and height > 0):
        raise UsageError(f"the crop {text!r} must start inside the picture and have a width and a height; {_EXAMPLE}")
    if max(x + width, y + height) > 1 + _ROUNDING:
        raise UsageError(f"the crop {text!r} reaches outside the picture: X+W and Y+H are at most 1; {_EXAMPLE}")
    return Box(x, y, width if x + width <= 1 else 1 - x, height if y + height <= 1 else 1 - y)


def find_signer(path: Path, frames: int) -> Box | None:
    """The signer's part of the first `frames` ticks, or None where the whole picture is the best choice."""
    # SciPy is slow to import, and a named box does not need it.
    from sslsdata.video.signer import locate_signer

    bursts = sample_bursts(path, frames)
    return locate_signer(bursts) if len(bursts) else None


def sample_bursts(path: Path, frames: int) -> np.ndarray:
    """Short runs of small RGB pictures, spread evenly: burst, picture, row, column, colour."""
    timeline = load_timeline(path)
    width, height = timeline.geometry.displayed_size()
    scale = (_SAMPLE_PIXELS / (width * height)) ** 0.5
    size = max(1, round(width * scale)), max(1, round(height * scale))
    count = min(_BURSTS, frames // (_TICKS_IN_BURST[-1] + 1))
    starts = np.linspace(0, frames, count, endpoint=False, dtype=int)
    numbers = timeline.on_screen((starts[:, None] + _TICKS_IN_BURST).ravel())
    pictures = np.array(list(read_arrays(timeline, numbers, Converter(size, "rgb24"))), np.uint8)
    return pictures.reshape(count, len(_TICKS_IN_BURST), size[1], size[0], 3)
