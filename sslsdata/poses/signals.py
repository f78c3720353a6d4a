"""What the hands and the face do, relative to the half minute around, so that no signer's build or habits count."""

import numpy as np

from sslsdata.poses import features
from sslsdata.segmentation.motion_signals import around, standardised

# Keeps the log finite, and makes all motion below this share of the usual alike.
_REST_SHARE = 0.2
_LARGEST_ACTIVITY = 1.5
# In widths of the shoulders for each step. The points of a person who sits still tremble by about this much.
_LEAST_HAND_SPEED, _LEAST_LIP_SPEED = 0.01, 0.0003
_FINGERTIPS = [part.start + tip for part in (features.LEFT_HAND, features.RIGHT_HAND) for tip in (4, 8, 12, 16, 20)]


def read_signals(rows: np.ndarray) -> dict[str, np.ndarray]:
    """A value for each row of pose features: near zero in ordinary signing, and zero where nothing is seen."""
    points = features.split(rows)[0]

    def at(numbers: list[int]) -> np.ndarray:
        chosen = points[:, numbers].astype(float)
        return np.where(chosen.any(axis=2, keepdims=True), chosen, np.nan)

    def body(*names: str) -> np.ndarray:
        return at([features.BODY_NAMES.index(name) for name in names])

    def face(*numbers: int) -> np.ndarray:
        return at([features.FACE.start + features.FACE_NUMBERS.index(number) for number in numbers])

    wrists, lips = body("LEFT_WRIST", "RIGHT_WRIST"), face(14) - face(13)
    speeds, fingers = _speeds(wrists), np.nan_to_num(_speeds(at(_FINGERTIPS))).sum(axis=1) / 5
    falls = np.diff(wrists[..., 1], axis=0, prepend=wrists[:1, :, 1])
    places = wrists.reshape(len(rows), -1).T
    activity = _activity(speeds.sum(axis=1) + fingers, _LEAST_HAND_SPEED)
    lowness = _relative(wrists[..., 1].mean(axis=1))
    return {
        "activity": activity,
        "lowness": lowness,
        "rest": lowness.clip(0) * (-activity).clip(0),
        "rise": _relative(-falls.clip(-speeds, speeds).sum(axis=1)),
        "oddness": _relative(np.linalg.norm([each - _usual(each) for each in places], axis=0)),
        "hands apart": _relative(_length(wrists[:, :1] - wrists[:, 1:])),
        "head down": _relative((body("NOSE") - body("LEFT_EAR", "RIGHT_EAR"))[..., 1].mean(axis=1)),
        "brows up": _relative(_length(face(334, 105) - face(263, 33))),
        "mouth open": _relative(_length(lips)),
        "mouthing": _activity(_speeds(lips)[:, 0], _LEAST_LIP_SPEED),
    }


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=2).mean(axis=1)


def _speeds(points: np.ndarray) -> np.ndarray:
    """A cut moves a point in one step only. A real movement also shows in the step before or after."""
    steps = np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=2)
    padded = np.pad(steps, ((1, 1), (0, 0)), mode="edge")
    return np.minimum(steps, np.fmax(padded[:-2], padded[2:]))


def _usual(values: np.ndarray) -> np.ndarray:
    return around(np.nan_to_num(values), np.isfinite(values))


def _relative(values: np.ndarray) -> np.ndarray:
    return standardised(np.nan_to_num(values), np.isfinite(values))


def _activity(speeds: np.ndarray, least: float) -> np.ndarray:
    return np.nan_to_num(
        np.minimum(np.log(speeds / np.maximum(_usual(speeds), least) + _REST_SHARE), _LARGEST_ACTIVITY)
    )
