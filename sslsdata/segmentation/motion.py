"""The built-in scorer: evidence of sentence edges from motion and rest.

A sentence tends to start where a hold gives way to an upward burst into the usual signing posture, and to end with a
turned or tilted head and a last movement. Between sentences the hands are still and low.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Final

import numpy as np

from sslsdata.records import FRAMES_PER_SECOND, FeatureSpec
from sslsdata.segmentation.evidence import Evidence, no_evidence
from sslsdata.segmentation.motion_signals import (
    MEASURES,
    frozen_steps,
    idle_steps,
    read_signals,
    smoothed,
    usual_motion,
    window_means,
)

FRAME_STEP = 2
# At face value the evidence helps the signers that it was fitted on, and harms others.
DEFAULT_WEIGHT = 0.65
PIXEL_FORMAT: Final = "gray"

_PIXELS = 64 * 36
_SHORTEST_SIDE = 8
_BLOCK_STEPS = 80
_NOISE_GREY_LEVELS = 2
_LONGEST_BLEND_STEPS = 3
_HEAD_SHARE_OF_MOTION = 0.12
# Windows around a position, in steps.
_BEFORE, _AT, _AFTER = (-7, -2), (-1, 2), (2, 8)
_BOUNDARY_STEPS = 7
_IDLE_LOG_ODDS_PER_FRAME = 0.15
_IDLE_BOUNDARY = 0.99
# What the fit on video gives ordinary signing.
_BUSY_LOG_ODDS_PER_FRAME = -0.04
_IDLE_FEATURE_FRAMES = 8 * FRAMES_PER_SECOND
_FEATURE_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Terms:
    """What a linear scorer weighs, in columns: by position for `start` and `end`, and by step for `pause`.

    Steps that are `is_idle` are sure pauses, and `trust` scales all the rest.
    """

    start: np.ndarray
    end: np.ndarray
    pause: np.ndarray
    is_idle: np.ndarray
    trust: float = 1.0


@dataclass(frozen=True)
class MotionWeights:
    """The coefficients of the columns of `Terms` and of `boundary_terms`."""

    start: tuple[float, ...]
    end: tuple[float, ...]
    pause: tuple[float, ...]
    boundary: tuple[float, ...]


def frame_size(width: int, height: int) -> tuple[int, int]:
    """The size at which to read pictures: about the same area whatever their shape."""
    rows = round(min(max((_PIXELS * height / width) ** 0.5, _SHORTEST_SIDE), _PIXELS / _SHORTEST_SIDE))
    return round(_PIXELS / rows), rows


def measure_motion(frames: Iterable[np.ndarray]) -> np.ndarray:
    """One row of `MEASURES` for each grey picture. Three blocks of pictures are held at a time."""
    pictures, rows = _blend_repeats(frames), [np.zeros((0, len(MEASURES)), dtype=np.float32)]
    block = np.array(list(islice(pictures, _BLOCK_STEPS)), dtype=np.int16)
    before = block[:1].repeat(2, axis=0)
    while len(block):
        following = np.array(list(islice(pictures, _BLOCK_STEPS)), dtype=np.int16)
        rows.append(_measure_block(before, block, following if len(following) else block[-1:]))
        before, block = block, following
    measures = np.concatenate(rows)
    if len(measures) > 1:  # The first picture has none to differ from.
        measures[0] = measures[1]
    return measures


def motion_evidence(measures: np.ndarray, frames: int, weights: MotionWeights) -> Evidence:
    if not frames:
        return no_evidence(frames, FRAME_STEP)
    evidence = linear_evidence(motion_terms(measures), frames, weights)
    return replace(evidence, still=evidence.is_still | frozen_steps(measures))


def linear_evidence(terms: Terms, frames: int, weights: MotionWeights) -> Evidence:
    evidence = replace(
        no_evidence(frames, FRAME_STEP),
        start=_as_ratio(terms.trust * terms.start @ weights.start),
        end=_as_ratio(terms.trust * terms.end @ weights.end),
        pause=terms.trust * terms.pause @ weights.pause,
    )
    boundary = terms.trust / (1 + np.exp(-boundary_terms(evidence) @ weights.boundary))
    return _with_idle(replace(evidence, boundary=boundary, liveliness=terms.trust), terms.is_idle)


def feature_evidence(features: np.ndarray, spec: FeatureSpec, frames: int) -> Evidence:
    """Evidence from features of unknown meaning: a pause is sure where they freeze, and less likely where they change.

    Nothing general says what a sentence edge does to them, so edges get no evidence. `boundary` guesses at the
    calmer moments, and stays below one half outside the frozen stretches.
    """
    neutral = no_evidence(frames, spec.stride)
    changes = np.zeros(max(len(features) - 1, 0))
    for first in range(0, len(changes), _FEATURE_BLOCK_ROWS):
        differences = np.diff(features[first : first + _FEATURE_BLOCK_ROWS + 1].astype(np.float32), axis=0)
        changes[first : first + _FEATURE_BLOCK_ROWS] = np.nansum(np.abs(differences), axis=1)
    if not changes.any():
        return replace(neutral, still=np.full(neutral.steps, len(changes) > 0))
    usual = usual_motion(changes)
    change_frames = spec.offset + (np.arange(len(changes)) + 0.5) * spec.stride
    changes = np.interp(np.arange(neutral.steps) * spec.stride + (spec.stride - 1) / 2, change_frames, changes)
    activity = smoothed(changes, FRAMES_PER_SECOND // 2 // spec.stride | 1) / usual
    pause = np.interp(activity, (0.5, 1.0), (0.0, _BUSY_LOG_ODDS_PER_FRAME * spec.stride))
    is_idle = idle_steps(changes, usual, max(_IDLE_FEATURE_FRAMES // spec.stride, 2))
    return _with_idle(replace(neutral, pause=pause, boundary=0.5 / (1 + activity)), is_idle)


def motion_terms(measures: np.ndarray) -> Terms:
    signals = read_signals(measures)
    starts = [(signals.activity, _BEFORE), (signals.activity, _AT), (signals.rise, _AT), (signals.oddness, _AFTER)]
    ends = [(signals.activity, _AT), (signals.head_oddness, _BEFORE)]
    start, end = (
        np.column_stack([window_means(signal, *window) for signal, window in each]) for each in (starts, ends)
    )
    pause = np.column_stack([np.ones(len(signals.activity)), signals.activity, signals.lowness])
    return Terms(start, end, pause, signals.is_idle, signals.trust)


def boundary_terms(evidence: Evidence) -> np.ndarray:
    curves = (np.ones(evidence.steps), (evidence.start + evidence.end)[:-1], evidence.pause)
    return np.stack([smoothed(curve, _BOUNDARY_STEPS) for curve in curves], axis=1)


def _blend_repeats(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Fades a briefly repeated picture into the next, or every movement in a slow video would pass for a jump."""
    held, count = np.zeros(0), 0
    for picture in frames:
        if picture is not held:
            for step in range(count):
                share = step / count if count <= _LONGEST_BLEND_STEPS else 0
                yield held * (1 - share) + picture * share if share else held
            held, count = picture, 0
        count += 1
    yield from [held] * count


def _measure_block(before: np.ndarray, block: np.ndarray, after: np.ndarray) -> np.ndarray:
    pictures = np.concatenate([before[-2:], block, after[:1]])
    differences = np.diff(pictures, axis=0)
    changes = _above_noise(differences)
    # A cut changes a pixel in one step only. A moving hand changes it in the step before or after as well.
    moved = np.minimum(changes[1:-1], np.maximum(changes[:-2], changes[2:]))
    # Slopes are central differences, so the outermost rows and columns have none.
    down, across = pictures[1:-1, 2:] - pictures[1:-1, :-2], block[:, 1:-1, 2:] - block[:, 1:-1, :-2]
    moving_slopes = (down[:-1] + down[1:]).astype(np.float32) * moved[:, 1:-1]
    # Where something rises, a pixel takes on the shade of the one below it.
    upwards = _by_row(moving_slopes * np.sign(differences[1:-1, 1:-1])).sum(axis=1)
    rise = upwards / (_by_row(np.abs(moving_slopes)).sum(axis=1) + 1e-6)
    usual, is_head = _usual_posture(np.concatenate([before[::2], block[::2], after[::2]]))
    motion, oddness = _by_row(moved), _by_row(np.abs(block - usual))
    texture = _by_row(np.abs(down[1:, :, 1:-1]) + np.abs(across))
    depths = np.linspace(0, 1, block.shape[1])
    by_row = [motion, motion * depths, rise[:, None], texture, texture * depths[1:-1], oddness, oddness * is_head]
    return np.stack([values.mean(axis=1) for values in by_row], axis=1, dtype=np.float32)


def _above_noise(differences: np.ndarray) -> np.ndarray:
    excess = np.abs(differences) - _NOISE_GREY_LEVELS
    return excess * (excess > 0)


def _usual_posture(pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the pictures that are in motion, which leaves title cards out, and how far each row is head.

    The head is the top of whatever moves.
    """
    changes = _by_row(_above_noise(np.diff(pictures, axis=0)))
    moved = np.minimum(changes[:-1], changes[1:]) + 1e-9
    weights, row_shares = np.sqrt(moved.mean(axis=1)), moved.sum(axis=0) / moved.sum()
    is_head = np.clip((_HEAD_SHARE_OF_MOTION - row_shares.cumsum()) / row_shares + 1, 0, 1)
    return np.einsum("t,tyx->yx", weights / weights.sum(), pictures[1:-1]).round().astype(np.int16), is_head


def _by_row(pictures: np.ndarray) -> np.ndarray:
    """The mean of each row. On rows this short, einsum is several times quicker than `mean`."""
    return np.einsum("tyx->ty", pictures, dtype=np.float32) / pictures.shape[2]


def _as_ratio(scores: np.ndarray) -> np.ndarray:
    """Shifts log scores so that their mean ratio is one. They then say where edges lie, and not how many there are."""
    return scores - np.log(np.exp(scores).mean())


def _with_idle(evidence: Evidence, is_idle: np.ndarray) -> Evidence:
    pause = np.where(is_idle, _IDLE_LOG_ODDS_PER_FRAME * evidence.stride, evidence.pause)
    return replace(evidence, pause=pause, boundary=np.where(is_idle, _IDLE_BOUNDARY, evidence.boundary), still=is_idle)
