"""Pose features: landmarks in widths of the signer's shoulders, so that place and size in the frame drop out.

A row holds x and y of the body's points, of each hand's and of the face's, and then whether each of the four was found.
The body and the hands' wrists are measured from between the shoulders, fingers from their wrist, and the face from
between its eyes. Depth is left out, since estimators disagree on it and many give none.
"""

import numpy as np

from sslsdata.features.backbone import PLAIN, Backbone, ExtractOptions, View
from sslsdata.features.landmarks import CONFIDENCE, HAND_NAMES, LEFT_HAND, RIGHT_HAND, body_points, face_points
from sslsdata.records import FRAMES_PER_SECOND, FeatureSpec
from sslsdata.store.features import POSE

# Each part has its left points, then their twins on the right, and then those in the middle.
_BODY_PAIRS = ("SHOULDER", "ELBOW", "WRIST", "EYE", "EAR")
BODY_NAMES = (*(f"{side}_{name}" for side in ("LEFT", "RIGHT") for name in _BODY_PAIRS), "NOSE")
_FACE_PAIRS = ((263, 33), (362, 133), (387, 160), (373, 144), (300, 70), (334, 105), (336, 107), (291, 61))
FACE_NUMBERS = (*(pair[side] for side in (0, 1) for pair in _FACE_PAIRS), 0, 13, 14, 17, 152)
KEPT = [*body_points(*BODY_NAMES), *range(LEFT_HAND.start, RIGHT_HAND.stop), *face_points(FACE_NUMBERS)]

BODY = slice(0, len(BODY_NAMES))
KEPT_LEFT_HAND = slice(BODY.stop, BODY.stop + len(HAND_NAMES))
KEPT_RIGHT_HAND = slice(KEPT_LEFT_HAND.stop, KEPT_LEFT_HAND.stop + len(HAND_NAMES))
FACE = slice(KEPT_RIGHT_HAND.stop, len(KEPT))
PARTS = (BODY, KEPT_LEFT_HAND, KEPT_RIGHT_HAND, FACE)
_SHOULDERS = [0, len(_BODY_PAIRS)]
_EYE_CORNERS = [FACE.start, FACE.start + len(_FACE_PAIRS)]

# Long enough to keep a lean or a turn, and short enough to follow a new shot or a new signer.
_FRAME_SECONDS = 6
_LONGEST_BRIDGE_SECONDS = 0.5
# No arm reaches this far. It bounds the points of someone who stands side on.
_FURTHEST_WIDTHS = 4.0
# The least, usual and greatest height of the nose above the shoulders, which is taken over about 20 seconds.
_NOSE_HEIGHTS, _NOSE_ROWS = (0.4, 0.6, 0.9), 251
# A crop would leave no mark on normalised points, so a view's shift stretches and slants them, by up to this much.
_VARIATION = 0.1


def pose_spec(stride: int) -> FeatureSpec:
    return FeatureSpec(POSE, 2 * len(KEPT) + len(PARTS), stride, 0.0, preprocessing="shoulders")


def pose_features(landmarks: np.ndarray, stride: int) -> np.ndarray:
    """One row for each of the landmarks. A point that is lost for more than a moment is zeros."""
    return kept_features(landmarks[:, KEPT][..., [0, 1, CONFIDENCE]], stride)


def kept_features(kept: np.ndarray, stride: int) -> np.ndarray:
    """The same, from time by the `KEPT` points by x, y and confidence."""
    is_found = kept[..., 2] > 0
    is_found &= is_found[:, _SHOULDERS].all(axis=1, keepdims=True)
    points, is_known = _bridged(kept[..., :2], is_found, _rows_in(_LONGEST_BRIDGE_SECONDS, stride))
    centre, width = _shoulder_frame(points[:, _SHOULDERS], is_found[:, 0], _rows_in(_FRAME_SECONDS, stride) | 1)
    points = (points - centre) / width
    for part, origin in (
        (slice(KEPT_LEFT_HAND.start + 1, KEPT_LEFT_HAND.stop), [KEPT_LEFT_HAND.start]),
        (slice(KEPT_RIGHT_HAND.start + 1, KEPT_RIGHT_HAND.stop), [KEPT_RIGHT_HAND.start]),
        (FACE, _EYE_CORNERS),
    ):
        points[:, part] -= points[:, origin].mean(axis=1, keepdims=True)
        is_known[:, part] &= is_known[:, origin].all(axis=1, keepdims=True)
    points = np.where(is_known[..., None], points.clip(-_FURTHEST_WIDTHS, _FURTHEST_WIDTHS), 0)
    return _joined(points, np.column_stack([is_found[:, part].any(axis=1) for part in PARTS]))


def split(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Time by points by x and y, and time by `PARTS`."""
    return rows[:, : -len(PARTS)].reshape(len(rows), -1, 2), rows[:, -len(PARTS) :] > 0


def hands_of(rows: np.ndarray) -> np.ndarray:
    """Return time by (left, right) by 21 points by (x, y), in heights of the nose. NaN is no hand."""
    from scipy.ndimage import median_filter

    points = split(rows)[0]
    hands = np.stack([points[:, KEPT_LEFT_HAND], points[:, KEPT_RIGHT_HAND]], axis=1)
    is_seen = np.abs(hands[:, :, 1:]).sum(axis=(2, 3)) > 0
    hands[:, :, 1:] += hands[:, :, :1]
    heights = -points[:, BODY_NAMES.index("NOSE"), 1]
    heights = np.where(heights > 0, heights, np.median(heights[heights > 0]) if heights.max() > 0 else _NOSE_HEIGHTS[1])
    heights = median_filter(heights, min(_NOSE_ROWS, len(rows) | 1), mode="reflect").clip(*_NOSE_HEIGHTS[::2])
    return np.where(is_seen[..., None, None], hands / heights[:, None, None, None], np.nan)


def seen_in(view: View, rows: np.ndarray) -> np.ndarray:
    """Return the rows as a signer of another build, or with the other hand dominant, would give them."""
    if view == PLAIN:
        return rows
    points, is_found = split(rows)
    if view.flipped:
        numbers = np.arange(len(KEPT))
        body, face = _swapped(numbers[BODY], len(_BODY_PAIRS)), _swapped(numbers[FACE], len(_FACE_PAIRS))
        points = points[:, [*body, *numbers[KEPT_RIGHT_HAND], *numbers[KEPT_LEFT_HAND], *face]] * (-1, 1)
        is_found = is_found[:, [0, 2, 1, 3]]
    return _joined(points @ [[1, 0], [_VARIATION * view.right, 1 + _VARIATION * view.down]], is_found)


def _swapped(numbers: np.ndarray, pairs: int) -> list[int]:
    return [*numbers[pairs : 2 * pairs], *numbers[:pairs], *numbers[2 * pairs :]]


def _joined(points: np.ndarray, is_found: np.ndarray) -> np.ndarray:
    return np.concatenate([points.reshape(len(points), -1), is_found], axis=1, dtype=np.float32)


def _rows_in(seconds: float, stride: int) -> int:
    return round(seconds * FRAMES_PER_SECOND / stride)


def _bridged(points: np.ndarray, is_found: np.ndarray, longest_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Fills short gaps by a straight line, so that a blurred hand does not seem to leap away and back."""
    rows, is_known = np.arange(len(points)), is_found.copy()
    for point in np.flatnonzero(is_found.any(axis=0) & ~is_found.all(axis=0)):
        found = np.flatnonzero(is_found[:, point])
        for axis in range(2):
            points[:, point, axis] = np.interp(rows, found, points[found, point, axis])
        gaps = np.concatenate([[np.inf], np.diff(found) - 1, [np.inf]])
        is_known[:, point] |= gaps[np.searchsorted(found, rows)] <= longest_rows
    return points, is_known


def _shoulder_frame(shoulders: np.ndarray, is_found: np.ndarray, odd_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The running medians of the point between the shoulders, and of their distance."""
    from scipy.ndimage import median_filter

    found = np.flatnonzero(is_found)
    frame = np.ones((len(shoulders), 1, 3), np.float32)
    if len(found):
        left, right = shoulders[found, 0], shoulders[found, 1]
        for axis, values in enumerate([*((left + right) / 2).T, np.hypot(*(left - right).T)]):
            medians = median_filter(values, min(odd_rows, len(found) | 1), mode="reflect")
            frame[:, 0, axis] = np.interp(np.arange(len(frame)), found, medians)
    return frame[..., :2], np.maximum(frame[..., 2:], 1e-6)


def choose(options: ExtractOptions) -> Backbone:
    return Backbone(pose_spec(options.stride))
