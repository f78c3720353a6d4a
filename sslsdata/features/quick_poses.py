"""Poses for cutting, at about half of the full tracker's cost.

Hands are followed by the lite network, and not looked at again while they rest. The body is only a frame of reference,
so it is found every two seconds, or sooner when a hand is lost. A video is tracked in parts, which workers share.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sslsdata.features import pose_finder as finder
from sslsdata.features.backbone import displayed_size
from sslsdata.features.imported import read_landmarks
from sslsdata.features.landmarks import (
    BODY,
    CONFIDENCE,
    FACE,
    FACE_NUMBERS,
    LEFT_HAND,
    POINTS,
    RIGHT_HAND,
    USUAL_STRIDE,
    body_points,
    stored_landmarks,
)
from sslsdata.features.pose import KEPT, kept_features, pose_features, pose_spec
from sslsdata.features.pose_files import has_landmarks
from sslsdata.messages import track
from sslsdata.records import Clip, Piece, Span, clips_within
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.cache import ArrayFiles
from sslsdata.store.features import FeatureStore
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace
from sslsdata.video.container import Size
from sslsdata.video.read import read_frames

QUICK_POSES = replace(pose_spec(USUAL_STRIDE), mode="quick")

# It doubts a blurred hand that it still places well.
_NETWORK = finder.Network("hand_landmark/hand_landmark_lite", 224, (0, 1), least_presence=0.05)
_HANDS = {"LEFT": LEFT_HAND, "RIGHT": RIGHT_HAND}
_WRISTS = dict(zip(_HANDS, body_points("LEFT_WRIST", "RIGHT_WRIST"), strict=True))
# The head's points of the body, and their twins in the mesh of the face.
_HEAD, _HEAD_IN_MESH = body_points("NOSE", "LEFT_EYE", "RIGHT_EYE", "LEFT_EAR", "RIGHT_EAR"), [1, 386, 159, 454, 234]
# Steps from one look at the body to the next, at most and when a hand was just lost, and between looks for people.
_BODY_STEPS, _LOST_STEPS, _PEOPLE_STEPS = 25, 2, 100
# Mean changes of a hand's grey levels. Below the first it rests, and below the second every other step is enough.
_REST_LEVELS, _SLOW_LEVELS = 3, 18
_FIRST_FRAMES = 4
_PART_FRAMES = 1600


class _Hand:
    """One hand's track. `points` is None while it is lost, and it `stays_away` once a search has failed too.

    A step that `is_skipped` is left empty, and the pose features fill it in from its neighbours.
    """

    def __init__(self) -> None:
        self.points: np.ndarray | None = None
        self.stays_away = self.is_skipped = False
        self._velocity = self._seen = np.zeros(2)
        self._patch: Any = ()

    def follow(self, frame: "finder.Image", pixels: np.ndarray) -> None:
        if self.points is None:
            return
        change, was_skipped = np.abs(pixels[self._patch] - self._seen).mean(), self.is_skipped
        self.is_skipped = _REST_LEVELS <= change < _SLOW_LEVELS and not was_skipped
        if change < _REST_LEVELS or self.is_skipped:
            self._velocity = np.zeros(2)
            return
        region = finder.around_hand(self.points)
        ahead = replace(region, centre=region.centre + self._velocity / 2)
        self.settle(finder.hand_in(frame, ahead, _NETWORK), pixels)

    def settle(self, points: np.ndarray | None, pixels: np.ndarray) -> None:
        last, self.points, self.is_skipped = self.points, points, False
        self.stays_away = points is None and last is None
        if points is not None:
            self._velocity = np.zeros(2) if last is None else (points - last)[:, :2].mean(axis=0)
            corners = np.clip(
                [points[:, 1::-1].min(axis=0), points[:, 1::-1].max(axis=0)], 0, np.array(pixels.shape[:2]) - 1
            )
            step = max(1, int(np.ptp(corners, axis=0).max()) // 24)
            self._patch = (*(slice(int(low), int(high) + 1, step) for low, high in corners.T), 1)
            self._seen = pixels[self._patch].astype(np.float32)


def track_quickly(frames: Iterable[np.ndarray], *, face: bool = True) -> Iterator[np.ndarray]:
    """Yield the landmarks of each RGB frame. Of several people, the one who moves most is followed."""
    from PIL.Image import fromarray

    frames, motion = iter(frames), finder.Motion()
    for pixels in (opening := list(itertools.islice(frames, _FIRST_FRAMES))):
        motion.add(pixels)
    region = body = mesh = None
    hands, age = {side: _Hand() for side in _HANDS}, _BODY_STEPS
    for number, pixels in enumerate(itertools.chain(opening, frames)):
        frame, points, age = fromarray(pixels), np.zeros((POINTS, 4), np.float32), age + 1
        if number % 2:
            motion.add(pixels)
        for hand in hands.values():
            hand.follow(frame, pixels)
        # A hand that stays away is looked for half as often.
        waits = [_LOST_STEPS * (1 + hand.stays_away) for hand in hands.values() if hand.points is None]
        if age >= min([_BODY_STEPS, *waits]) or (age >= _LOST_STEPS and _are_one(*hands.values())):
            if region and number % _PEOPLE_STEPS < age:
                region = finder.likeliest_signer(finder.find_people(frame), region, motion)
            found = (region and finder.find_body(frame, region)) or finder.find_anew(frame, motion)
            (body, region), age = found or (None, None), 0
            for side, hand in hands.items():
                if body is None or hand.points is None or not finder.is_on_arm(hand.points, body, side, 2):
                    hand.points = None
                    found_hand = None if body is None else finder.find_hand(frame, body, side, None, _NETWORK)
                    hand.settle(found_hand, pixels)
        if body is not None:
            for side, hand in hands.items():
                if hand.points is not None:
                    points[_HANDS[side]] = hand.points * (not hand.is_skipped)
                    body[_WRISTS[side]] = points[_HANDS[side].start]
            if face and (mesh is not None or not age) and (mesh := finder.find_face(frame, body, mesh)) is not None:
                points[FACE], body[_HEAD, :2] = mesh[list(FACE_NUMBERS)], mesh[_HEAD_IN_MESH, :2]
            points[BODY] = body
        yield points


def _are_one(left: _Hand, right: _Hand) -> bool:
    """After the hands have crossed, both tracks may follow the same one."""
    if left.points is None or right.points is None:
        return False
    size = math.dist(left.points[0, :2], left.points[9, :2])
    return bool(np.abs(left.points[:, :2] - right.points[:, :2]).mean() < size / 6)


@dataclass(frozen=True)
class Watcher:
    """Takes small grey copies of the frames, so that whatever else needs them need not decode the video again."""

    size: Callable[[int, int], Size]
    take: Callable[[Piece, Iterator[np.ndarray]], None]


@dataclass(frozen=True)
class _Part:
    """Some `clips` of the piece whose first clip is `opening`. They are stored under `key` until all are tracked."""

    piece_id: str
    key: str
    clips: tuple[Clip, ...]
    opening: Clip


def find_quick_poses(
    workspace: Workspace, pieces: Sequence[Piece], workers: Workers, watcher: Watcher | None = None
) -> dict[str, Failure | None]:
    """Store the `QUICK_POSES` that are missing. By `piece_id`, the result has each of those, and why it failed.

    A piece that has landmarks already, of the full tracker or from a file, gets its features from those.
    """
    store, files = FeatureStore(workspace, QUICK_POSES), ArrayFiles(workspace.root / "cache/poses")
    known = store.entries(pieces)
    if not (missing := {piece.piece_id: piece for piece in pieces if piece.piece_id not in known}):
        return {}
    stored = stored_landmarks(workspace, list(missing.values()))
    ready = [piece for name, piece in missing.items() if name in stored or has_landmarks(piece.clips)]
    store.write((piece, 0, features_of(piece, stored, USUAL_STRIDE)) for piece in ready)
    results: dict[str, Failure | None] = dict.fromkeys(piece.piece_id for piece in ready)
    parts = {
        name: [
            _Part(name, key_of("part", store.key(piece), start, bool(watcher)), clips, piece.clips[0])
            for start in range(0, piece.frames, _PART_FRAMES)
            if (clips := tuple(clips_within(piece.clips, Span(start, start + _PART_FRAMES))))
        ]
        for name, piece in missing.items()
        if piece.has_video and name not in results
    }
    if tasks := [part for own in parts.values() for part in own if files.read(part.key) is None]:
        finder.require_networks()
    left = Counter(part.piece_id for part in tasks)

    def join(name: str) -> None:
        def arrays() -> Iterator[dict[str, np.ndarray]]:
            return (files.read(part.key) or {} for part in parts[name])

        if watcher:
            watcher.take(missing[name], itertools.chain.from_iterable(map(_small_frames, arrays())))
        points = np.concatenate([each["points"] for each in arrays()])
        store.write([(missing[name], 0, kept_features(points, USUAL_STRIDE))])
        results[name] = None
        for part in parts[name]:
            files.delete(part.key)

    for name in parts.keys() - left.keys():
        join(name)
    body = partial(_track_part, workspace, files, watcher.size if watcher else None)
    for part, failure in track(run_tasks(body, tasks, replace(workers, gpus=0)), "Finding poses", len(tasks)):
        left[part.piece_id] -= 1
        if failure:
            results[part.piece_id] = failure
        elif not left[part.piece_id] and part.piece_id not in results:
            join(part.piece_id)
    return results


def features_of(piece: Piece, stored: Mapping[str, tuple[Entry, int]], stride: int) -> np.ndarray:
    """Return the pose features of the piece's `stored_landmarks`, or else of those that it was imported with."""
    if found := stored.get(piece.piece_id):
        return pose_features(found[0].mapped().reshape(-1, POINTS, 4)[:: stride // found[1]], stride)
    return pose_features(read_landmarks(piece.clips, stride), stride)


def _track_part(
    workspace: Workspace, files: ArrayFiles, small_size: Callable[[int, int], Size] | None, part: _Part, device: Device
) -> None:
    from PIL.Image import Resampling, fromarray

    displayed, small, is_new = displayed_size((part.opening,)), [], []

    def frames() -> Iterator[np.ndarray]:
        last, size = None, finder.reduced(*displayed)
        for pixels in read_frames(
            part.clips, size=size, pixel_format="rgb24", every=USUAL_STRIDE, threads=device.threads
        ):
            is_new.append(pixels is not last)
            if small_size and pixels is not last:
                small.append(np.asarray(fromarray(pixels).convert("L").resize(small_size(*displayed), Resampling.BOX)))
            yield (last := pixels)

    with unchanged_videos(workspace, part.clips):
        points = np.array([each[KEPT][:, [0, 1, CONFIDENCE]] for each in track_quickly(frames())])
    files.write(part.key, {"points": points, "small": np.array(small), "is_new": is_new})


def _small_frames(arrays: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """A frame that stays on screen comes as the same array again, as it does from `read_frames`."""
    small = list(arrays["small"])
    return [small[number] for number in np.cumsum(arrays["is_new"]) - 1]
