"""The built-in scorer: evidence of sentence edges from motion and rest."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sslsdata.records import FeatureSpec
from sslsdata.segmentation.evidence import Evidence, no_evidence

FRAME_STEP = 2
PIXEL_FORMAT = "gray"
_PIXELS = 64 * 36


@dataclass(frozen=True)
class Weights:
    stillness: float


def frame_size(width: int, height: int) -> tuple[int, int]:
    """The size at which to read pictures: about the same area whatever their shape."""
    scale = (_PIXELS / (width * height)) ** 0.5
    return max(8, round(width * scale)), max(8, round(height * scale))


def measure_motion(frames: Iterable[np.ndarray]) -> np.ndarray:
    """One row of measures for each picture."""
    changes = [np.abs(later.astype(np.int16) - earlier).mean() for earlier, later in pairwise(frames)]
    return np.array([*changes[:1], *changes] or [0.0], dtype=np.float32)[:, None]


def motion_evidence(measures: np.ndarray, frames: int, weights: Weights) -> Evidence:
    neutral = no_evidence(frames, FRAME_STEP)
    motion = np.log(np.resize(measures[:, 0], neutral.steps) + 0.05)
    stillness = np.clip((np.median(motion) - motion) / (motion.std() + 0.1), -2, 2)
    edges = weights.stillness * np.append(stillness, stillness[-1])
    return replace(neutral, start=edges, end=edges, boundary=1 / (1 + np.exp(3 - 2 * stillness)))


def feature_evidence(features: np.ndarray, spec: FeatureSpec, frames: int) -> Evidence:
    return no_evidence(frames, spec.stride)
