"""A `.pose` file as rows of features. They are read as they are asked for, so a long file is never held whole."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.poses.estimators import NOT_IN_THE_PICTURE
from sslsdata.poses.files import PoseFile, open_pose
from sslsdata.poses.layout import POINTS
from sslsdata.records import Clip

_BLOCK_FRAMES = 1024


@dataclass(frozen=True)
class PlainRows:
    """The first person's x and y of every point, whatever the points are. Those that were not found are zeros.

    One shift and one scale serve the whole file, so movement is kept while place and size in the picture are not.
    """

    file: PoseFile

    @property
    def shape(self) -> tuple[int, int]:
        return self.file.frames, 2 * sum(self._is_wanted)

    def __getitem__(self, numbers: np.ndarray) -> np.ndarray:
        (points, is_found), (mean, deviation) = self._read(numbers), self._spread
        return np.where(is_found[..., None], (points - mean) / deviation, 0).reshape(len(numbers), -1)

    def check(self) -> None:
        """Reads every value."""
        _ = self._spread

    @cached_property
    def _spread(self) -> tuple[np.ndarray, float]:
        """The mean of the points that were found, and their deviation from it."""
        count, sums, squares, name = 0, np.zeros(2), 0.0, self.file.path.name
        for first in range(0, self.file.frames, _BLOCK_FRAMES):
            points, is_found = self._read(np.arange(first, min(first + _BLOCK_FRAMES, self.file.frames)))
            seen = np.where(is_found[..., None], points, 0).reshape(-1, 2).astype(np.float64)
            if not np.isfinite(seen).all():
                raise BadFileError(f"{name} holds NaN or infinity in points that it marks as found")
            count += int(is_found.sum())
            sums += np.einsum("pa->a", seen)
            squares += float(np.vdot(seen, seen))
        if not count:
            raise BadFileError(f"{name} is empty: no point was found in any frame")
        mean = sums / count
        return mean, max((squares / count - float(mean @ mean)) / 2, 0.0) ** 0.5 or 1.0

    @cached_property
    def _is_wanted(self) -> list[bool]:
        return [part != NOT_IN_THE_PICTURE for part, names in self.file.parts for _ in names]

    def _read(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points, confidences = self.file.read(numbers)
        return points[..., :2].compress(self._is_wanted, axis=1), confidences.compress(self._is_wanted, axis=1) > 0


@dataclass(frozen=True)
class LandmarkRows:
    file: PoseFile

    @property
    def shape(self) -> tuple[int, int]:
        return self.file.frames, 4 * POINTS

    def __getitem__(self, numbers: np.ndarray) -> np.ndarray:
        return self.file.landmarks(numbers).reshape(len(numbers), -1)


def is_pose(path: Path) -> bool:
    return path.suffix.lower() == ".pose"


def has_landmarks(clips: Iterable[Clip]) -> bool:
    """Whether each came with a pose file whose body and hands can be named."""
    return all(
        clip.features and is_pose(clip.features.path) and read_pose(clip.features.path).file.places for clip in clips
    )


def read_pose(path: Path) -> PlainRows:
    try:
        status = path.stat()
    except OSError as error:
        raise BadFileError(f"{path.name} cannot be read: {error.strerror}") from None
    return _read_version(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


# The pieces of one long file come one after another, and each would otherwise measure all of it.
@lru_cache(maxsize=1)
def _read_version(path: Path, version: tuple[int, ...]) -> PlainRows:
    return PlainRows(open_pose(path))
