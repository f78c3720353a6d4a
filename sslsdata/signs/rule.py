"""The built-in tags, which need no training: a sign begins where the features change most."""

import numpy as np
from scipy.signal import find_peaks

from sslsdata.signs.tags import BEGIN, INSIDE, OUTSIDE

# The change at a frame is the distance between the mean features of this many frames before it and after it.
_SIDE_FRAMES = 5
# A peak counts if it stands out by this share of the clip's median change. docs/signs.md has the method.
_PROMINENCE = 0.15
_SHORTEST_SIGN_FRAMES, _LONGEST_SIGN_FRAMES = 5, 25


def rule_tags(frame_features: np.ndarray) -> np.ndarray:
    """Tags for one clip. Frames that are far from the last begin tag are outside, so a still is not one long sign."""
    frames, side = len(frame_features), _SIDE_FRAMES
    padded = np.pad(frame_features.astype(np.float32), ((side, side), (0, 0)), mode="edge")
    steps = sum(padded[side + shift :][:frames] - padded[shift:][:frames] for shift in range(side))
    change = np.linalg.norm(steps, axis=1)
    peaks, _ = find_peaks(change, distance=_SHORTEST_SIGN_FRAMES, prominence=_PROMINENCE * np.median(change))
    peaks = peaks[(peaks >= _SHORTEST_SIGN_FRAMES) & (peaks <= frames - _SHORTEST_SIGN_FRAMES)]
    begins = np.zeros(frames, int)
    begins[peaks] = peaks
    age = np.arange(frames) - np.maximum.accumulate(begins)
    return np.select([age == 0, age < _LONGEST_SIGN_FRAMES], [BEGIN, INSIDE], OUTSIDE).astype(np.int8)
