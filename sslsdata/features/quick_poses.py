"""The quick tracker: poses for cutting, at about half of the full tracker's cost.

Hands are followed by the lite network, and not looked at again while they rest. The body is only a frame of reference,
so it is found every two seconds, or sooner when a hand is lost.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from PIL.Image import Image, fromarray

from sslsdata.features import pose_finder as finder
from sslsdata.features.landmarks import BODY, FACE, FACE_NUMBERS, LEFT_HAND, POINTS, RIGHT_HAND, body_points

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


class _Hand:
    """One hand's track. `points` is None while it is lost, and it `stays_away` once a search has failed too.

    A step that `is_skipped` is left empty, and the pose features fill it in from its neighbours.
    """

    def __init__(self) -> None:
        self.points: np.ndarray | None = None
        self.stays_away = self.is_skipped = False
        self._velocity = self._seen = np.zeros(2)
        self._patch: Any = ()

    def follow(self, frame: Image, pixels: np.ndarray) -> None:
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
