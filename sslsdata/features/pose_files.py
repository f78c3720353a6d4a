"""Reads and writes `.pose` files, whose points are MediaPipe Holistic's, OpenPose's or COCO-WholeBody's."""

import math
import re
import struct
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sslsdata.errors import BadFileError, require_extra
from sslsdata.features import landmarks as layout
from sslsdata.features.landmarks import CONFIDENCE, FACE, FACE_NUMBERS, LEFT_HAND, POINTS, RIGHT_HAND
from sslsdata.records import Clip
from sslsdata.store.features import is_pose
from sslsdata.store.sources import Stamp

# MediaPipe repeats the body in metres, which cannot share a scale with points in the frame.
_IN_METRES = "POSE_WORLD_LANDMARKS"
_NEEDED = layout.body_points("LEFT_SHOULDER", "RIGHT_SHOULDER", "LEFT_WRIST", "RIGHT_WRIST")
_SIDE, _SIDES = "^[LR](?=[A-Z][a-z])", {"L": "LEFT_", "R": "RIGHT_"}  # As in OpenPose's `LWrist`.
# From the usual 68 points of a face, which OpenPose follows with two pupils, to MediaPipe's mesh.
_FACE_SIZES = (68, 70)
_FACE_TWINS = {8: 152, 17: 70, 19: 105, 21: 107, 22: 336, 24: 334, 26: 300}
_FACE_TWINS |= dict(enumerate((33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380), start=36))
_FACE_TWINS |= {48: 61, 51: 0, 54: 291, 57: 17, 62: 13, 66: 14}
_BLOCK_FRAMES = 1024
# Someone else is taken for the signer once they move twice as much over this time.
_MOTION_SECONDS = 10
# Nobody counts as smaller than this share of the largest person, or a bystander's jitter would pass for signing.
_SMALLEST_PERSON = 0.25
# Holistic's, with the whole mesh of the face, takes 15 kB.
_LONGEST_HEADER_BYTES = 256 << 10
# By version: the rate, the number of frames and the number of people.
_BODY_HEADERS = {0.1: struct.Struct("<HHH"), 0.2: struct.Struct("<fIH")}


def _within(part: str, names: Sequence[str]) -> dict[int, int]:
    if "hand" in part:
        # All these estimators list a hand's points in one order.
        hand = LEFT_HAND if "left" in part else RIGHT_HAND
        return {hand.start + at: at for at in range(len(names))} if len(names) == len(layout.HAND_NAMES) else {}
    if "face" in part:
        numbers = _FACE_TWINS.items() if len(names) in _FACE_SIZES else enumerate(names)
        mesh = {str(number): at for at, number in numbers}
        return {ours: mesh[str(n)] for ours, n in enumerate(FACE_NUMBERS, FACE.start) if str(n) in mesh}
    spelt = {re.sub(_SIDE, lambda side: _SIDES[side[0]], name).upper(): at for at, name in enumerate(names)}
    return {ours: spelt[name] for ours, name in enumerate(layout.BODY_NAMES) if name in spelt}


def follow_signer(points: np.ndarray, rate: float) -> np.ndarray:
    """For each frame, the place of the person whose limbs move most for their size, or -1 if not found there.

    `points` is (frames, people, points, 2), with NaN for those not found. Estimators list people in any order, so each
    is first followed from frame to frame by position.
    """
    from scipy.ndimage import uniform_filter1d
    from scipy.optimize import linear_sum_assignment

    is_found = np.isfinite(points).all(axis=3)
    places, motion = np.zeros(points.shape[:2], int), np.zeros(points.shape[:2])
    last, sizes = np.full_like(points[0], np.nan), np.zeros(points.shape[:2])
    with warnings.catch_warnings(action="ignore"):  # numpy warns of the mean of no points.
        for frame, people in enumerate(points):
            distances = np.nanmean(np.linalg.norm(last[:, None] - people, axis=3), axis=2)
            places[frame] = order = linear_sum_assignment(np.nan_to_num(distances, nan=1e9))[1]
            # Someone who walks past moves as a whole, and someone who comes back has not moved in the time away.
            steps, was_found = people[order] - last, is_found[frame - 1, places[frame - 1]].any(axis=1)
            steps -= np.nanmean(steps, axis=1, keepdims=True)
            motion[frame] = np.nan_to_num(np.nanmean(np.linalg.norm(steps, axis=2), axis=1)) * was_found
            last = np.where(is_found[frame, order, :, None], people[order], last)
            sizes[frame] = np.nan_to_num(np.linalg.norm(np.nanstd(last, axis=1), axis=1))
    sizes = np.maximum(sizes, _SMALLEST_PERSON * sizes.max(axis=1, keepdims=True))
    motion = np.divide(motion, sizes, out=np.zeros_like(motion), where=sizes > 0)
    motion = uniform_filter1d(motion, max(round(_MOTION_SECONDS * rate), 1), axis=0)
    # While the signer rests, the jitter of the others must not count.
    least, signer, followed = motion.max(axis=1).mean() / 4, int(motion.sum(axis=0).argmax()), []
    for frame, each in enumerate(motion):
        signer = int(each.argmax()) if each.max() > max(2 * each[signer], least) else signer
        followed.append(places[frame, signer] if is_found[frame, places[frame, signer]].any() else -1)
    return np.array(followed)


@dataclass(frozen=True)
class PoseFile:
    """`parts` has the names of each component's points, and `shape` is (frames, people, points, axes).

    `whole` holds the points and confidences of a file of version 0, which has no fixed rows.
    """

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
        """By landmark, its number in this file. None without shoulders, wrists and both hands."""
        places, first = dict[int, int](), 0
        for part, names in self.parts:
            if part != _IN_METRES:
                places = {ours: first + theirs for ours, theirs in _within(part.lower(), names).items()} | places
            first += len(names)
        return places if places.keys() >= {*_NEEDED, LEFT_HAND.start, RIGHT_HAND.start} else None

    @property
    def plain_dimensions(self) -> int:
        return 2 * sum(len(names) for part, names in self.parts if part != _IN_METRES)

    def landmarks(self, numbers: np.ndarray) -> np.ndarray:
        """The signer's landmarks in these frames, as (frames, POINTS, 4)."""
        if not self.places:
            raise BadFileError(f"{self.path.name} names no shoulders, wrists and hands")
        (points, confidences), ours, theirs = self.read(numbers), list(self.places), list(self.places.values())
        landmarks, axes = np.zeros((len(numbers), POINTS, 4), np.float32), min(self.shape[3], 3)
        landmarks[:, ours, :axes] = points[:, theirs, :axes]
        landmarks[:, ours, CONFIDENCE] = confidences[:, theirs]
        return np.where(landmarks[..., CONFIDENCE:] > 0, np.nan_to_num(landmarks, posinf=0, neginf=0), 0)

    def plain(self, numbers: np.ndarray) -> np.ndarray:
        """The signer's x and y of every point, whatever the points are. Those that were not found are zeros.

        One shift and one scale serve the whole file, so movement is kept while place and size in the frame are not.
        """
        (points, is_found), (mean, deviation) = self._flat(numbers), self.spread
        return np.where(is_found, (points - mean) / deviation, 0)

    @cached_property
    def spread(self) -> tuple[np.ndarray, float]:
        """The mean of the points that were found, and their deviation from it. Every value is checked."""
        count, sums, squares = 0, np.zeros(2), 0.0
        for points, is_found in map(self._flat, self._blocks()):
            seen = np.where(is_found, points, 0).reshape(-1, 2).astype(np.float64)
            if not np.isfinite(seen).all():
                raise BadFileError(f"{self.path.name} holds NaN or infinity in points that it marks as found")
            count += int(is_found.sum())
            sums += np.einsum("pa->a", seen)
            squares += float(np.vdot(seen, seen))
        if not count:
            raise BadFileError(f"{self.path.name} is empty: no point was found in any frame")
        mean = sums / count
        return mean, max((squares / count - float(mean @ mean)) / 2, 0.0) ** 0.5 or 1.0

    def read(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The signer's points and confidences in these frames."""
        (points, confidences), rows = self._everyone(numbers), np.arange(len(numbers))
        if self.shape[1] == 1:
            return points[:, 0], confidences[:, 0]
        person = self._signer[numbers]
        return points[rows, person], confidences[rows, person] * (person >= 0)[:, None]

    def _flat(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points, confidences = self.read(numbers)
        is_wanted = [part != _IN_METRES for part, names in self.parts for _ in names]
        return points[..., :2].compress(is_wanted, axis=1), confidences.compress(is_wanted, axis=1)[..., None] > 0

    def _blocks(self) -> list[np.ndarray]:
        return [np.arange(at, min(at + _BLOCK_FRAMES, self.frames)) for at in range(0, self.frames, _BLOCK_FRAMES)]

    @cached_property
    def _signer(self) -> np.ndarray:
        count = self.shape[2]
        chosen = [self.places[each] for each in _NEEDED] if self.places else list(range(0, count, -(-count // 16)))
        blocks = map(self._everyone, self._blocks())
        found = [
            np.where(scores[:, :, chosen, None] > 0, points[:, :, chosen, :2], np.nan) for points, scores in blocks
        ]
        return follow_signer(np.concatenate(found), self.rate)

    def _everyone(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.whole:
            return self.whole[0][numbers], self.whole[1][numbers]
        try:  # Mapped anew each time, so that the pages of a long file do not stay in memory.
            points = np.memmap(self.path, "<f4", "r", self.offset, self.shape)
            confidences = np.memmap(self.path, "<f4", "r", self.offset + points.nbytes, self.shape[:3])
        except (OSError, ValueError) as error:
            raise BadFileError(f"{self.path.name} cannot be read: {error}") from None
        return points[numbers], confidences[numbers]


def read_pose(path: Path) -> PoseFile:
    return _open(path.absolute(), Stamp.of(path))


# The pieces of one long file come one after another, and each would otherwise measure all of it.
@lru_cache(maxsize=1)
def _open(path: Path, version: Stamp | None) -> PoseFile:
    require_extra("pose_format")
    from pose_format import Pose, PoseHeader
    from pose_format.utils.reader import BufferReader

    try:
        with path.open("rb") as file:
            reader = BufferReader(start := file.read(_LONGEST_HEADER_BYTES))
        header, whole = PoseHeader.read(reader), None
        if body := _BODY_HEADERS.get(round(header.version, 3)):
            rate, frames, people = body.unpack_from(start, reader.read_offset)
            offset, shape = reader.read_offset + body.size, (people, header.total_points(), header.num_dims())
            held = (path.stat().st_size - offset) // (4 * people * shape[1] * (shape[2] + 1))
            # Version 0.1 counts in 16 bits, which an hour overflows.
            frames = held if body is _BODY_HEADERS[0.1] and held % 65536 == frames else frames
            if held < frames:
                raise ValueError(f"it ends after {held:,} of its {frames:,} frames")
        else:
            old = Pose.read(path.read_bytes()).body
            rate, offset, whole = old.fps, 0, (np.ma.getdata(old.data), np.ma.getdata(old.confidence))
            frames, *shape = old.data.shape
        if not 0 < rate < math.inf or shape[2] < 2:
            raise ValueError(f"it states {rate} frames a second, and {shape[2]} coordinates for a point")
    except Exception as error:  # pose-format has no error of its own, and a damaged file may raise any.
        raise BadFileError(f"{path.name} cannot be read as a pose file: {error}") from None
    parts = [(part.name, list(part.points)) for part in header.components]
    size = header.dimensions.width, header.dimensions.height
    return PoseFile(path, parts, size, float(rate), (frames, *shape), offset, whole)


def write_pose(path: Path, landmarks: np.ndarray, rate: float, size: tuple[int, int]) -> None:
    """With the components and names that pose-format gives MediaPipe Holistic's points."""
    from pose_format import Pose, PoseHeader
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeaderComponent, PoseHeaderDimensions

    def component(name: str, points: Iterable[object], lines: Iterable[Iterable[int]], colour: tuple[int, ...]) -> Any:
        limbs = [limb for line in lines for limb in pairwise(line)]
        return PoseHeaderComponent(f"{name}_LANDMARKS", list(map(str, points)), limbs, [colour], "XYZC")

    face_lines = [map(FACE_NUMBERS.index, line) for line in layout.FACE_LINES]
    components = [
        component("POSE", layout.BODY_NAMES, layout.BODY_LINES, (255, 0, 0)),
        component("FACE", FACE_NUMBERS, face_lines, (128, 0, 0)),
        component("LEFT_HAND", layout.HAND_NAMES, layout.HAND_LINES, (0, 160, 0)),
        component("RIGHT_HAND", layout.HAND_NAMES, layout.HAND_LINES, (0, 0, 255)),
    ]
    header = PoseHeader(0.2, PoseHeaderDimensions(*size), components)
    body = NumPyPoseBody(rate, landmarks[:, None, :, :CONFIDENCE], landmarks[:, None, :, CONFIDENCE])
    with path.open("wb") as file:
        Pose(header, body).write(file)


def has_landmarks(clips: Iterable[Clip]) -> bool:
    """Whether each came with a pose file whose body and hands can be named."""
    return all(clip.features and is_pose(clip.features.path) and read_pose(clip.features.path).places for clip in clips)
