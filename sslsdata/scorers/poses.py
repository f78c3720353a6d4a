"""The pose scorer: a linear model of sentence edges and pauses. scripts/fit_scorers.py fits it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sslsdata.alignment.evidence import Evidence, Source
from sslsdata.corpus.footage.fingerprints import small_size
from sslsdata.errors import BadFileError, UsageError
from sslsdata.features.pose import BODY_NAMES, FACE, FACE_NUMBERS, KEPT_LEFT_HAND, KEPT_RIGHT_HAND, split
from sslsdata.features.pose_files import has_landmarks
from sslsdata.features.tracking import QUICK_POSES, Watcher, find_quick_poses
from sslsdata.records import FRAMES_PER_SECOND, Piece
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.scorers.motion import (
    FRAME_STEP,
    MotionWeights,
    Terms,
    around,
    builtin_scorer,
    fitted_weights,
    linear_evidence,
    long_runs,
    smoothed,
    standardised,
    window_means,
)
from sslsdata.scorers.scorer import EvidenceOptions, Scorer, Scores
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace

# Keeps the log finite, and makes all motion below this share of the usual alike.
_REST_SHARE = 0.2
_LARGEST_ACTIVITY = 1.5
# In widths of the shoulders for each step. The points of a person who sits still tremble by about this much.
_LEAST_HAND_SPEED, _LEAST_LIP_SPEED = 0.01, 0.0003
_FINGERTIPS = [part.start + tip for part in (KEPT_LEFT_HAND, KEPT_RIGHT_HAND) for tip in (4, 8, 12, 16, 20)]


def read_signals(rows: np.ndarray) -> dict[str, np.ndarray]:
    """A value for each row of pose features: near zero in ordinary signing, and zero where nothing is seen."""
    points = split(rows)[0]

    def at(numbers: list[int]) -> np.ndarray:
        chosen = points[:, numbers].astype(float)
        return np.where(chosen.any(axis=2, keepdims=True), chosen, np.nan)

    def body(*names: str) -> np.ndarray:
        return at([BODY_NAMES.index(name) for name in names])

    def face(*numbers: int) -> np.ndarray:
        return at([FACE.start + FACE_NUMBERS.index(number) for number in numbers])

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


DEFAULT_WEIGHT = 0.85

# Before, at and after a position, in steps.
_WINDOWS = ((-5, -1), (-1, 2), (2, 6))
_UNSEEN_SECONDS = 2
# Interpreters wait up to about this long within a sentence, and their hands may then be below the frame.
_WAIT_SECONDS = 5
# What is found in less than this share of a second's frames is a slip of the network.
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


def _seen(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    has_body, has_left_hand, has_right_hand, _ = split(rows)[1].T
    return has_body, has_left_hand | has_right_hand


def _missing(is_seen: np.ndarray, seconds: int) -> np.ndarray:
    """True where it is unseen for so long, or from start to end."""
    steps = FRAMES_PER_SECOND // FRAME_STEP
    return long_runs(~is_seen | (smoothed(is_seen, steps | 1) < _SLIP_SHARE), min(seconds * steps, len(is_seen)))


@dataclass(frozen=True, kw_only=True)
class PoseScorer(Scorer):
    def as_source(self, evidence: Evidence) -> Source:
        return Source(self.name, evidence, DEFAULT_WEIGHT, is_builtin=True)

    def key(self, piece: Piece, features: Entry | None) -> str:
        return key_of("pose scores", self.digest, features and features.key)

    def score(self, piece: Piece, features: Entry | None, device: Device) -> Evidence:
        if not features:
            raise BadFileError("its poses could not be found")
        return pose_evidence(features.mapped(), piece.frames, fitted_weights("poses"))


def pose_scorer(
    workspace: Workspace, options: EvidenceOptions, pieces: Sequence[Piece], workers: Workers
) -> list[Scorer]:
    """Imported poses cost nothing more, so they are used unasked."""
    are_imported = bool(workspace.record.imported and pieces) and has_landmarks(pieces[0].clips)
    if (options.poses or options.spotter) and pieces and not (are_imported or any(each.has_video for each in pieces)):
        flag = "--spotter" if options.spotter else "--poses"
        raise UsageError(f"{flag} needs video, or .pose files that name the shoulders, the wrists and both hands.")
    if options.poses is False or not (options.poses or options.spotter or are_imported):
        return []
    return [PoseScorer(name="pose scorer", digest=key_of("poses", fitted_weights("poses")), features=QUICK_POSES)]


def find_poses(workspace: Workspace, pieces: Sequence[Piece], workers: Workers) -> dict[str, Failure | None]:
    """As `find_quick_poses`. The same pass over each video gives its motion and its fingerprint."""
    scores = Scores(workspace, (motion := builtin_scorer(workspace),))

    def take(piece: Piece, frames: Iterable[np.ndarray]) -> None:
        if not scores.has(key := motion.key(piece, None)):
            scores.store(key, motion.watch(piece, frames))

    return find_quick_poses(workspace, pieces, workers, Watcher(small_size, take))
