"""A video's fingerprint: the brightness of an 8 x 8 grid at every second frame, and how it moves.

Videos of one signer in one studio look alike in any still picture. Only their movement tells them apart.
"""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

GRID = 8
FRAMES_PER_STEP = 2
# The lowest rows are not compared for movement, since that is where captions are burnt in.
MOVING_CELLS = 6 * GRID
# In grey levels. A smaller change may be the encoder's.
_NOISE = 2.5
# A slope over half a second, which hardly changes with the frame rate or with a trim of one frame.
_SLOPE = np.array([-1, -2, -2, 0, 2, 2, 1], np.float32) / 5


class Fingerprinter:
    """Looks at grey pictures on their way to another reader."""

    def __init__(self) -> None:
        self._cells = bytearray()

    def watch(self, pictures: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for picture in pictures:
            cells = _shares(picture.shape[0]) @ picture @ _shares(picture.shape[1]).T
            self._cells += np.rint(cells).astype(np.uint8).tobytes()
            yield picture

    def result(self) -> np.ndarray:
        """uint8, steps by cells."""
        return np.array(self._cells, np.uint8).reshape(-1, GRID * GRID)


def movement(fingerprint: np.ndarray) -> np.ndarray:
    """Each step's direction of change. Its length is near 1 where something moves, and near 0 in a still picture."""
    cells, steps = fingerprint[:, :MOVING_CELLS].astype(np.float32), len(fingerprint)
    padded = np.pad(cells, ((len(_SLOPE) // 2,) * 2, (0, 0)), "edge")
    slopes = np.sum([weight * padded[at : at + steps] for at, weight in enumerate(_SLOPE)], axis=0)
    # A fade is the same in any video.
    slopes -= slopes.mean(axis=1, keepdims=True)
    return slopes / np.sqrt(np.square(slopes).sum(axis=1, keepdims=True) + _NOISE**2)


def is_moving(moves: np.ndarray) -> np.ndarray:
    return np.square(moves).sum(axis=1) > 0.5


@cache
def _shares(pixels: int) -> np.ndarray:
    """Cells by pixels: how much each pixel of a row or a column counts for each cell."""
    return np.eye(GRID, dtype=np.float32).repeat(pixels, axis=1).reshape(GRID, pixels, GRID).sum(axis=2) / pixels
