"""The built-in tags, which need no training: a sign begins where the features change most."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import find_peaks

from sslsdata.signs.tags import BEGIN, INSIDE, OUTSIDE


@dataclass(frozen=True)
class Rule:
    """The change at a frame is the distance between the mean features of the `side_frames` before and after it.

    A peak counts if it stands out by `prominence` times the clip's median change. docs/signs.md has the method.
    """

    side_frames: int = 5
    shortest_sign_frames: int = 5
    prominence: float = 0.15
    longest_sign_frames: int = 25


DEFAULT_RULE = Rule()


def rule_tags(frame_features: np.ndarray, rule: Rule = DEFAULT_RULE) -> np.ndarray:
    """Tags for one clip. Frames that are far from the last begin tag are outside, so a still is not one long sign."""
    frames, side = len(frame_features), rule.side_frames
    padded = np.pad(frame_features.astype(np.float32), ((side, side), (0, 0)), mode="edge")
    steps = sum(padded[side + shift :][:frames] - padded[shift:][:frames] for shift in range(side))
    change = np.linalg.norm(steps, axis=1)
    peaks, _ = find_peaks(change, distance=rule.shortest_sign_frames, prominence=rule.prominence * np.median(change))
    peaks = peaks[(peaks >= rule.shortest_sign_frames) & (peaks <= frames - rule.shortest_sign_frames)]
    begins = np.zeros(frames, int)
    begins[peaks] = peaks
    age = np.arange(frames) - np.maximum.accumulate(begins)
    return np.select([age == 0, age < rule.longest_sign_frames], [BEGIN, INSIDE], OUTSIDE).astype(np.int8)
