"""A stick figure that signs, and the `.pose` files of several estimators for it."""

import numpy as np
import pytest

from sslsdata.features.landmarks import LEFT_HAND, POINTS, RIGHT_HAND, body_points
from sslsdata.features.pose_files import write_pose

SIZE = (640, 360)


def figure(frames, signing=None, seed=0):
    """Landmarks for each frame. Outside the spans in `signing`, the hands lie in the lap."""
    random, times = np.random.default_rng(seed), np.arange(frames)
    is_up = np.ones(frames) if signing is None else sum((times >= a) & (times < b) for a, b in signing)
    up = np.convolve(np.pad(is_up, 3, mode="edge"), np.ones(7) / 7, "valid")[:, None]
    points = np.tile(random.normal((0, -0.7), 0.12, (POINTS, 2)), (frames, 1, 1))
    for side, hand, x in (("LEFT", LEFT_HAND, 0.5), ("RIGHT", RIGHT_HAND, -0.5)):
        shoulder, elbow, wrist = body_points(f"{side}_SHOULDER", f"{side}_ELBOW", f"{side}_WRIST")
        waving = 0.2 * np.sin(times[:, None] * random.uniform(0.3, 0.5, 2))
        points[:, shoulder], points[:, elbow] = (x, 0), (1.3 * x, 0.8)
        points[:, wrist] = (x / 2, 1.4) + up * (waving + np.array([0, -1.1]))
        points[:, hand] = points[:, wrist, None] + random.normal(0, 0.08, (21, 2))
    points += random.normal(0, 0.002, points.shape)
    depth = np.broadcast_to(random.normal(0, 0.1, (POINTS, 1)), (frames, POINTS, 1))
    return np.concatenate([points * 100 + (320, 150), depth, np.full_like(depth, 0.75)], axis=2, dtype=np.float32)


def save_holistic(path, landmarks, rate=25):
    pytest.importorskip("pose_format")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_pose(path, landmarks, rate, SIZE)
    return path


def save_parts(path, components, points, rate=25):
    """`points` is time by points by coordinates and a confidence."""
    from pose_format import Pose, PoseHeader
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeaderDimensions

    body = NumPyPoseBody(rate, points[:, None, :, :-1], points[:, None, :, -1])
    with path.open("wb") as file:
        Pose(PoseHeader(0.2, PoseHeaderDimensions(*SIZE), components), body).write(file)
    return path


def load(path):
    from pose_format import Pose

    return Pose.read(path.read_bytes())
