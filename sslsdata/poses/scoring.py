"""The pose scorer: a linear model of sentence edges and pauses. scripts/fit_poses.py writes its weights."""

import hashlib
import json
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from sslsdata.poses.features import pose_spec, split
from sslsdata.poses.signals import read_signals
from sslsdata.records import FRAMES_PER_SECOND
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.motion import FRAME_STEP, MotionWeights, Terms, linear_evidence
from sslsdata.segmentation.motion_signals import long_runs, smoothed, window_means

FEATURES = pose_spec(FRAME_STEP)
# Poses and motion see much the same, so beside poses motion is trusted less than it is alone.
DEFAULT_WEIGHT, MOTION_WEIGHT = 0.85, 0.5

# Before, at and after a position, in steps.
_WINDOWS = ((-5, -1), (-1, 2), (2, 6))
_UNSEEN_SECONDS = 2
# Interpreters wait up to about this long within a sentence, and their hands may then be below the picture.
_WAIT_SECONDS = 5
# What is found in less than this share of a second's pictures is a slip of the network.
_SLIP_SHARE = 0.2


def pose_terms(rows: np.ndarray) -> Terms:
    signals, (has_body, has_hand) = read_signals(rows).values(), _seen(rows)
    edges = np.column_stack([window_means(signal, *window) for signal in signals for window in _WINDOWS])
    is_idle = _missing(has_body, _UNSEEN_SECONDS) | _missing(has_hand, _WAIT_SECONDS)
    return Terms(edges, edges, np.column_stack([has_body, *signals]), is_idle)


def pose_evidence(rows: np.ndarray, frames: int, weights: MotionWeights) -> Evidence:
    """It is `still` where nobody, or no hand, is seen."""
    evidence = linear_evidence(pose_terms(rows), frames, weights)
    return replace(evidence, still=evidence.is_still | _missing(_seen(rows)[1], _UNSEEN_SECONDS))


def pose_weights() -> MotionWeights:
    return MotionWeights(**{name: tuple(values) for name, values in _fitted()["weights"].items()})


def pose_digest() -> str:
    return hashlib.sha256(json.dumps(_fitted()["weights"], sort_keys=True).encode()).hexdigest()


def describe_pose_accuracy() -> str:
    """For the closing message and the report."""
    figures = [
        f"{_fitted()['accuracy'][setting][whose]:.0f}%"
        for setting in ("without_cues", "phoenix", "with_cues")
        for whose in ("pair_accuracy", "baseline_pair_accuracy")
    ]
    return (
        "The pose scorer sees how the hands and the face move, and not what they say. Without cues, on real videos of "
        "a minute or two, it got {} of How2Sign clips right (blind: {}) and {} of PHOENIX clips (blind: {}), and long "
        "videos fare far worse. With the times of the speech it got {} on How2Sign (cutting at the cues: {}). "
        "A trained model is the way to better, and can read these poses: see `sslsdata train --help`."
    ).format(*figures)


def _seen(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    has_body, has_left_hand, has_right_hand, _ = split(rows)[1].T
    return has_body, has_left_hand | has_right_hand


def _missing(is_seen: np.ndarray, seconds: int) -> np.ndarray:
    """True where it is unseen for so long, or from start to end."""
    steps = FRAMES_PER_SECOND // FRAME_STEP
    return long_runs(~is_seen | (smoothed(is_seen, steps | 1) < _SLIP_SHARE), min(seconds * steps, len(is_seen)))


@cache
def _fitted() -> dict[str, Any]:
    return json.loads(files("sslsdata.poses").joinpath("scorer.json").read_text(encoding="utf-8"))
