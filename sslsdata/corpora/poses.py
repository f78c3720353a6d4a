"""Body points from `.pose` files, as features."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np

from sslsdata.errors import BadFileError, UsageError

# MediaPipe repeats the body in metres, which cannot share a scale with points in the picture.
_NOT_IN_THE_PICTURE = "POSE_WORLD_LANDMARKS"


def is_pose(path: Path) -> bool:
    return path.suffix.lower() == ".pose"


def read_pose(path: Path) -> tuple[np.ndarray, float]:
    """The first person's x and y of every point in each frame, and the frames a second.

    One shift and one scale serve the whole file, so movement is kept while place and size in the picture are not.
    Points that were not found are zeros. The array is shared, and so read-only.
    """
    try:
        status = path.stat()
    except OSError as error:
        raise BadFileError(f"{path.name} cannot be read: {error.strerror}") from None
    return _read_version(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


# The pieces of one long file come one after another, and each would otherwise read all of it.
@lru_cache(maxsize=1)
def _read_version(path: Path, version: tuple[int, ...]) -> tuple[np.ndarray, float]:
    try:
        from pose_format import Pose
    except ImportError:
        raise UsageError(f"Reading {path.name} needs pose-format: pip install 'sslsdata[pose]'") from None
    try:
        pose = Pose.read(path.read_bytes())
        wanted = [part.name != _NOT_IN_THE_PICTURE for part in pose.header.components for _ in part.points]
        points = np.ma.getdata(pose.body.data)[:, 0, wanted, :2].astype(np.float32)
        found = np.asarray(pose.body.confidence)[:, 0, wanted] > 0
    except Exception as error:  # pose-format has no error of its own, and a damaged file may raise any.
        raise BadFileError(f"{path.name} cannot be read as a pose file: {error}") from None
    if not 0 < pose.body.fps < math.inf:
        raise BadFileError(f"{path.name} states a rate of {pose.body.fps} frames a second")
    seen = points[found].astype(np.float64)
    if not seen.size:
        raise BadFileError(f"{path.name} is empty: no point was found in any frame")
    if not np.isfinite(seen).all():
        raise BadFileError(f"{path.name} holds NaN or infinity in points that it marks as found")
    seen -= seen.mean(axis=0)
    points[found] = seen / (seen.std() or 1)
    points[~found] = 0
    points.flags.writeable = False
    return points.reshape(len(points), -1), float(pose.body.fps)
