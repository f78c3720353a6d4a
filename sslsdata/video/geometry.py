"""How a stored picture becomes the displayed one."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import av
import numpy as np

from sslsdata.records import Box

Size = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Geometry:
    """The stored size and pixel shape, then the steps that stand the picture up, in this order."""

    width: int
    height: int
    pixel_aspect: Fraction = Fraction(1)
    transposed: bool = False
    flipped_x: bool = False
    flipped_y: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: Fraction | None = None) -> Self:
        # The matrix holds mirroring too, which `frame.rotation` reports as a half turn.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        transposed = abs(b) > abs(a)
        along_x, along_y = (c, b) if transposed else (a, d)
        return cls(frame.width, frame.height, as_fraction(pixel_aspect), transposed, along_x < 0, along_y < 0)

    def stored_region(self, box: Box | None) -> tuple[int, int, int, int]:
        """The x, y, width and height of the stored pixels that a box on the upright picture covers."""
        if box is None:
            return 0, 0, self.width, self.height
        across = (1 - box.x - box.width if self.flipped_x else box.x, box.width)
        down = (1 - box.y - box.height if self.flipped_y else box.y, box.height)
        if self.transposed:
            across, down = down, across
        (x, width), (y, height) = _pixels(*across, self.width), _pixels(*down, self.height)
        return x, y, width, height

    def displayed_size(self, box: Box | None = None) -> Size:
        _, _, width, height = self.stored_region(box)
        width = max(1, round(width * self.pixel_aspect))
        return (height, width) if self.transposed else (width, height)


def as_fraction(ratio: Fraction | None) -> Fraction:
    """One of FFmpeg's ratios, or 1 where the file leaves it out."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(1)


def even_size(size: Size) -> Size:
    """H.264 with halved chroma, the only kind that all browsers play, has no odd sizes."""
    return max(2, size[0] // 2 * 2), max(2, size[1] // 2 * 2)


def _pixels(start: float, length: float, total: int) -> tuple[int, int]:
    first = min(max(round(start * total), 0), total - 1)
    return first, min(max(round(length * total), 1), total - first)
