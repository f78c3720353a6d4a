"""The built-in scorer: evidence of sentence edges from motion and rest. scripts/fit_scorers.py fits it.

Each signal is relative to the half minute around it, so nothing here depends on how large or bright the signer is.
Lengths are in steps of two frames.

A sentence tends to start where a hold gives way to an upward burst into the usual signing posture, and to end with a
turned or tilted head and a last movement. Between sentences the hands are still and low.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from itertools import islice

import msgspec
import numpy as np

from sslsdata.alignment.evidence import Evidence, Source, no_evidence
from sslsdata.alignment.labels import runs_of
from sslsdata.corpus.footage.fingerprints import (
    FRAMES_PER_STEP,
    Fingerprinter,
    Fingerprints,
    footage_key,
    small_frames,
)
from sslsdata.errors import BadFileError
from sslsdata.records import FRAMES_PER_SECOND, FeatureSpec, Piece
from sslsdata.runner.workers import Device, Workers
from sslsdata.scorers.scorer import Scorer, Scores
from sslsdata.store.keys import frames_of, key_of
from sslsdata.store.shards import Entry
from sslsdata.store.sources import holding_still
from sslsdata.store.workspace import Workspace

# The columns of `measure_motion`. A moment is the same sum with each pixel weighted by its row, from 0 to 1 downwards.
MEASURES = ("motion", "motion_moment", "rise", "texture", "texture_moment", "oddness", "head_oddness")

_SURROUNDINGS_STEPS = 375
_SMOOTHING_STEPS = 13
_LARGEST_SCORE = 2.5
_LARGEST_ACTIVITY = 1.5
# Keeps the log finite, and makes all motion below this share of the usual alike.
_REST_SHARE = 0.1
# Interpreters wait up to about five seconds within a sentence.
_IDLE_STEPS = 100
_IDLE_SHARE = 0.08
# In grey levels per pixel. Less is no movement. More is usual only in other footage, beside which signing looks still.
_LEAST_MOTION = 0.02
_MOST_USUAL_MOTION = 1.0
# A signer who takes up a hundredth of the frame still moves it by more than this.
_FROZEN_MOTION = 0.002
_FROZEN_STEPS = 25
# The spread of motion over its floor. Noise and steady pans stay below the first, and signing lies above the second.
_CONTRASTS = (0.1, 0.25)
_FEWEST_STEPS = 13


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


def motion_terms(measures: np.ndarray) -> Terms:
    """Return the signals, each near zero in ordinary signing and of about unit spread, in windows around each step.

    `activity` is the log of the amount of motion, `rise` its upward direction, `lowness` how low the hands are, and
    `oddness` how far the posture is from the usual one.
    """
    motion, motion_moment, rise, texture, texture_moment, oddness, head_oddness = measures.T.astype(float)
    smooth = smoothed(motion, _SMOOTHING_STEPS)
    # Noise and a moving backdrop lift even the stillest moments.
    floor = np.quantile(smooth, 0.01)
    trust = float(np.interp(smooth.std() / (floor + _LEAST_MOTION), _CONTRASTS, (0.0, 1.0)))
    if len(motion) < _FEWEST_STEPS or not trust:
        steps = len(motion)
        return Terms(np.zeros((steps + 1, 4)), np.zeros((steps + 1, 2)), np.zeros((steps, 3)), np.zeros(steps, bool), 0)

    own, usual = np.maximum(motion - floor, 0.0), usual_motion(np.maximum(smooth - floor, 0.0))
    is_idle = idle_steps(own, min(usual, _MOST_USUAL_MOTION), _IDLE_STEPS)
    is_busy = ~is_idle
    level = np.maximum(around(np.minimum(own, 4 * usual), is_busy), _IDLE_SHARE * min(usual, _MOST_USUAL_MOTION))
    # Hands carry texture with them whether they are lighter or darker than what is behind.
    signing_row = around(motion_moment, is_busy) / np.maximum(around(motion, is_busy), _LEAST_MOTION)
    lowness = _centred(texture_moment, is_busy) - signing_row * _centred(texture, is_busy)
    activity = np.minimum(np.log(own / level + _REST_SHARE), _LARGEST_ACTIVITY)
    signals = rise * own / (own + 0.2 * level), lowness, oddness, head_oddness
    rise, lowness, oddness, head_oddness = (standardised(each, is_busy) for each in signals)
    starts = [(activity, _BEFORE), (activity, _AT), (rise, _AT), (oddness, _AFTER)]
    ends = [(activity, _AT), (head_oddness, _BEFORE)]
    start, end = (np.column_stack([window_means(each, *window) for each, window in kind]) for kind in (starts, ends))
    return Terms(start, end, np.column_stack([np.ones(len(motion)), activity, lowness]), is_idle, trust)


def frozen_steps(measures: np.ndarray) -> np.ndarray:
    """True where the frame stands for two seconds or more, or from start to end. A change of slide is no motion."""
    is_frozen = measures[:, MEASURES.index("motion")] < _FROZEN_MOTION
    return long_runs(is_frozen, min(_FROZEN_STEPS, len(is_frozen)))


def usual_motion(motion: np.ndarray) -> float:
    """The median, with weights that keep both a long wait and a short burst from deciding it."""
    return float(np.quantile(motion, 0.5, weights=np.sqrt(motion), method="inverted_cdf"))


def idle_steps(motion: np.ndarray, usual: float, shortest_steps: int) -> np.ndarray:
    """True in long stretches with next to no motion. A twitch does not end one."""
    is_still = smoothed(np.minimum(motion, 4 * _IDLE_SHARE * usual), shortest_steps // 8 | 1) < _IDLE_SHARE * usual
    return long_runs(is_still, shortest_steps)


def window_means(values: np.ndarray, first: int, last: int) -> np.ndarray:
    """For each position, the mean of the steps from `first` up to `last` after it. The ends stay level."""
    margin = max(abs(first), abs(last))
    sums = np.concatenate([[0.0], np.cumsum(np.pad(values, margin, mode="edge"), dtype=float)])
    positions = np.arange(len(values) + 1) + margin
    return (sums[positions + last] - sums[positions + first]) / (last - first)


def smoothed(values: np.ndarray, odd_steps: int) -> np.ndarray:
    return window_means(values, -(odd_steps // 2), odd_steps // 2 + 1)[:-1]


def long_runs(marks: np.ndarray, shortest_steps: int) -> np.ndarray:
    kept = np.zeros(len(marks), dtype=bool)
    for run in runs_of(marks):
        kept[run.start : run.end] = run.length >= shortest_steps
    return kept


def around(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean of the surrounding steps that count, so that a title card does not shift the signing beside it."""
    steps, half = np.arange(len(values)), _SURROUNDINGS_STEPS // 2
    totals = np.pad(np.cumsum([values * counts, counts], axis=1), ((0, 0), (1, 0)))
    sums, numbers = totals[:, np.minimum(steps + half + 1, len(values))] - totals[:, np.maximum(steps - half, 0)]
    return sums / np.maximum(numbers, 1)


def _centred(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return values - around(values, counts)


def standardised(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    deviations = _centred(values, counts) * counts
    # The mean absolute deviation of a normal curve is 0.8 of its spread.
    spread = around(np.abs(deviations), counts) / 0.8
    return np.clip(deviations / (spread + 1e-6), -_LARGEST_SCORE, _LARGEST_SCORE)


# Stored scores, weights and trainings know the scorer by this. Change it with motion.json or the default prior.
DIGEST = "d1312cddcec49a2e28bc0b50324ab6643d0975b8bb2d0018dd111d27a584695d"
FRAME_STEP = FRAMES_PER_STEP
# At face value the evidence helps the signers that it was fitted on, and harms others.
DEFAULT_WEIGHT = 0.65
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
class MotionWeights:
    """The coefficients of the columns of `Terms` and of `boundary_terms`."""

    start: tuple[float, ...]
    end: tuple[float, ...]
    pause: tuple[float, ...]
    boundary: tuple[float, ...]


@cache
def fitted_weights(name: str) -> MotionWeights:
    """Return those of `motion` or of `poses`."""
    return msgspec.json.decode(files("sslsdata.scorers").joinpath(f"{name}.json").read_bytes(), type=MotionWeights)


def measure_motion(frames: Iterable[np.ndarray]) -> np.ndarray:
    """One row of `MEASURES` for each grey frame. Three blocks of frames are held at a time."""
    frames, rows = _blend_repeats(frames), [np.zeros((0, len(MEASURES)), dtype=np.float32)]
    block = np.array(list(islice(frames, _BLOCK_STEPS)), dtype=np.int16)
    before = block[:1].repeat(2, axis=0)
    while len(block):
        following = np.array(list(islice(frames, _BLOCK_STEPS)), dtype=np.int16)
        rows.append(_measure_block(before, block, following if len(following) else block[-1:]))
        before, block = block, following
    measures = np.concatenate(rows)
    if len(measures) > 1:  # The first frame has none to differ from.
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
    return _with_idle(replace(evidence, boundary=boundary, signing_likelihood=terms.trust), terms.is_idle)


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


def boundary_terms(evidence: Evidence) -> np.ndarray:
    curves = (np.ones(evidence.steps), (evidence.start + evidence.end)[:-1], evidence.pause)
    return np.stack([smoothed(curve, _BOUNDARY_STEPS) for curve in curves], axis=1)


def _blend_repeats(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Fades a briefly repeated frame into the next, or every movement in a slow video would pass for a jump."""
    held, count = np.zeros(0), 0
    for frame in frames:
        if frame is not held:
            for step in range(count):
                share = step / count if count <= _LONGEST_BLEND_STEPS else 0
                yield held * (1 - share) + frame * share if share else held
            held, count = frame, 0
        count += 1
    yield from [held] * count


def _measure_block(before: np.ndarray, block: np.ndarray, after: np.ndarray) -> np.ndarray:
    frames = np.concatenate([before[-2:], block, after[:1]])
    differences = np.diff(frames, axis=0)
    changes = _above_noise(differences)
    # A cut changes a pixel in one step only. A moving hand changes it in the step before or after as well.
    moved = np.minimum(changes[1:-1], np.maximum(changes[:-2], changes[2:]))
    # Slopes are central differences, so the outermost rows and columns have none.
    down, across = frames[1:-1, 2:] - frames[1:-1, :-2], block[:, 1:-1, 2:] - block[:, 1:-1, :-2]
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


def _usual_posture(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the frames that are in motion, which leaves title cards out, and how far each row is head.

    The head is the top of whatever moves.
    """
    changes = _by_row(_above_noise(np.diff(frames, axis=0)))
    moved = np.minimum(changes[:-1], changes[1:]) + 1e-9
    weights, row_shares = np.sqrt(moved.mean(axis=1)), moved.sum(axis=0) / moved.sum()
    is_head = np.clip((_HEAD_SHARE_OF_MOTION - row_shares.cumsum()) / row_shares + 1, 0, 1)
    return np.einsum("t,tyx->yx", weights / weights.sum(), frames[1:-1]).round().astype(np.int16), is_head


def _by_row(frames: np.ndarray) -> np.ndarray:
    """The mean of each row. On rows this short, einsum is several times quicker than `mean`."""
    return np.einsum("tyx->ty", frames, dtype=np.float32) / frames.shape[2]


def _as_ratio(scores: np.ndarray) -> np.ndarray:
    """Shifts log scores so that their mean ratio is one. They then say where edges lie, and not how many there are."""
    return scores - np.log(np.exp(scores).mean())


def _with_idle(evidence: Evidence, is_idle: np.ndarray) -> Evidence:
    pause = np.where(is_idle, _IDLE_LOG_ODDS_PER_FRAME * evidence.stride, evidence.pause)
    return replace(evidence, pause=pause, boundary=np.where(is_idle, _IDLE_BOUNDARY, evidence.boundary), still=is_idle)


@dataclass(frozen=True, kw_only=True)
class BuiltinScorer(Scorer):
    """Motion and rest in the video, or change in the imported features of a piece that has no video.

    It leaves each video's fingerprint in `fingerprints`, since it decodes the frames anyway.
    """

    fingerprints: Fingerprints

    def as_source(self, evidence: Evidence) -> Source:
        return Source(self.name, evidence, DEFAULT_WEIGHT, is_builtin=True)

    def key(self, piece: Piece, features: Entry | None) -> str:
        return key_of("motion", self.digest, frames_of(piece.clips) if piece.has_video else features and features.key)

    def score(self, piece: Piece, features: Entry | None, device: Device) -> Evidence:
        if piece.has_video:
            return self.watch(piece, small_frames(piece.clips, device.threads))
        if not features or not self.features:
            raise BadFileError("there is neither a video nor features")
        return feature_evidence(features.read(), self.features, piece.frames)

    def watch(self, piece: Piece, frames: Iterable[np.ndarray]) -> Evidence:
        """Score a piece from its small grey frames."""
        taker = Fingerprinter()
        with holding_still(clip.video.path for clip in piece.clips if clip.video):
            measures = measure_motion(taker.watch(frames))
        self.fingerprints.write(footage_key(piece), taker.result())
        return motion_evidence(measures, piece.frames, fitted_weights("motion"))


def builtin_scorer(workspace: Workspace) -> BuiltinScorer:
    spec, fingerprints = workspace.record.imported, Fingerprints(workspace)
    return BuiltinScorer(name="built-in scorer", digest=DIGEST, features=spec, fingerprints=fingerprints)


def score_motion(workspace: Workspace, pieces: Sequence[Piece], workers: Workers) -> list[str]:
    """Run the built-in scorer ahead of the cut, for its fingerprints. Return the pieces that it scored."""
    scores = Scores(workspace, (builtin_scorer(workspace),))
    return [name for name, failure in scores.compute(scores.subjects(pieces), workers).items() if not failure]
