"""`.pose` files. pose-format reads their headers, and their frames are read here a block at a time."""

import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sslsdata.errors import BadFileError, UsageError
from sslsdata.poses import layout
from sslsdata.poses.estimators import places_in

# Holistic's, with the whole mesh of the face, takes 15 kB.
_LONGEST_HEADER_BYTES = 256 << 10
# By version: the rate, the number of frames and the number of people.
_BODY_HEADERS = {0.1: struct.Struct("<HHH"), 0.2: struct.Struct("<fIH")}


@dataclass(frozen=True)
class PoseFile:
    """`parts` has the names of each component's points. `whole` holds a file of version 0, which has no fixed rows."""

    path: Path
    parts: list[tuple[str, list[str]]]
    size: tuple[int, int]
    rate: float
    shape: tuple[int, int, int, int]
    offset: int
    whole: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def frames(self) -> int:
        return self.shape[0]

    @cached_property
    def places(self) -> dict[int, int] | None:
        """For our landmarks, their numbers in this file. None if it lacks a body or hands that can be named."""
        return places_in(self.parts)

    def read(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first person's points and confidences in these frames. All frames between them are read too."""
        if self.whole:
            return self.whole[0][numbers, 0], self.whole[1][numbers, 0]
        first, last = int(numbers.min()), int(numbers.max()) + 1

        def block(offset: int, shape: tuple[int, ...]) -> np.ndarray:
            each = math.prod(shape)
            try:
                values = np.fromfile(self.path, "<f4", (last - first) * each, offset=offset + 4 * first * each)
                return values.reshape(last - first, *shape)[numbers - first, 0]
            except (OSError, ValueError) as error:
                raise BadFileError(f"{self.path.name} cannot be read: {error}") from None

        return block(self.offset, self.shape[1:]), block(self.offset + 4 * math.prod(self.shape), self.shape[1:3])

    def landmarks(self, numbers: np.ndarray) -> np.ndarray:
        if not self.places:
            raise BadFileError(f"{self.path.name} names no shoulders, wrists and hands")
        (points, confidences), ours, theirs = self.read(numbers), list(self.places), list(self.places.values())
        landmarks, axes = np.zeros((len(numbers), layout.POINTS, 4), np.float32), min(self.shape[3], 3)
        landmarks[:, ours, :axes] = points[:, theirs, :axes]
        landmarks[:, ours, layout.CONFIDENCE] = confidences[:, theirs]
        return np.where(landmarks[..., layout.CONFIDENCE :] > 0, np.nan_to_num(landmarks, posinf=0, neginf=0), 0)


def open_pose(path: Path) -> PoseFile:
    library = require_pose_format(f"Reading {path.name}")
    from pose_format.utils.reader import BufferReader

    try:
        with path.open("rb") as file:
            reader = BufferReader(start := file.read(_LONGEST_HEADER_BYTES))
        header, whole = library.PoseHeader.read(reader), None
        if body := _BODY_HEADERS.get(round(header.version, 3)):
            rate, frames, people = body.unpack_from(start, reader.read_offset)
            offset, shape = reader.read_offset + body.size, (people, header.total_points(), header.num_dims())
            held = (path.stat().st_size - offset) // (4 * people * shape[1] * (shape[2] + 1))
            # Version 0.1 counts in 16 bits, which an hour overflows.
            frames = held if body is _BODY_HEADERS[0.1] and held % 65536 == frames else frames
            if held < frames:
                raise ValueError(f"it ends after {held:,} of its {frames:,} frames")
        else:
            old = library.Pose.read(path.read_bytes()).body
            rate, offset, whole = old.fps, 0, (np.ma.getdata(old.data), np.ma.getdata(old.confidence))
            frames, *shape = old.data.shape
    except OSError as error:
        raise BadFileError(f"{path.name} cannot be read: {error.strerror}") from None
    except Exception as error:  # pose-format has no error of its own, and a damaged file may raise any.
        raise BadFileError(f"{path.name} cannot be read as a pose file: {error}") from None
    if not 0 < rate < math.inf:
        raise BadFileError(f"{path.name} states a rate of {rate} frames a second")
    if shape[2] < 2:
        raise BadFileError(f"{path.name} has no x and y for its points")
    parts = [(part.name, list(part.points)) for part in header.components]
    size = header.dimensions.width, header.dimensions.height
    return PoseFile(path, parts, size, float(rate), (frames, *shape), offset, whole)


def write_pose(path: Path, landmarks: np.ndarray, rate: float, size: tuple[int, int]) -> None:
    """With the components and names that pose-format gives MediaPipe Holistic's points."""
    library = require_pose_format("Writing .pose files")
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeaderComponent, PoseHeaderDimensions

    def component(name: str, points: Iterable[object], lines: Iterable[Iterable[int]], colour: tuple[int, ...]) -> Any:
        limbs = [limb for line in lines for limb in pairwise(line)]
        return PoseHeaderComponent(f"{name}_LANDMARKS", list(map(str, points)), limbs, [colour], "XYZC")

    face_lines = [map(layout.FACE_NUMBERS.index, line) for line in layout.FACE_LINES]
    components = [
        component("POSE", layout.BODY_NAMES, layout.BODY_LINES, (255, 0, 0)),
        component("FACE", layout.FACE_NUMBERS, face_lines, (128, 0, 0)),
        component("LEFT_HAND", layout.HAND_NAMES, layout.HAND_LINES, (0, 160, 0)),
        component("RIGHT_HAND", layout.HAND_NAMES, layout.HAND_LINES, (0, 0, 255)),
    ]
    header = library.PoseHeader(0.2, PoseHeaderDimensions(*size), components)
    body = NumPyPoseBody(rate, landmarks[:, None, :, : layout.CONFIDENCE], landmarks[:, None, :, layout.CONFIDENCE])
    with path.open("wb") as file:
        library.Pose(header, body).write(file)


def require_pose_format(purpose: str) -> Any:
    try:
        import pose_format
    except ImportError:
        raise UsageError(f'{purpose} needs pose-format. In the sslsdata folder, run: pip install ".[pose]"') from None
    return pose_format
