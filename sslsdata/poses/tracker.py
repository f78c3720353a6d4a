"""Follows one signer from picture to picture."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from sslsdata.poses.layout import BODY, CONFIDENCE, DEPTH, FACE, FACE_NUMBERS, LEFT_HAND, POINTS, RIGHT_HAND
from sslsdata.poses.networks import Region, require_networks
from sslsdata.poses.parts import find_body, find_face, find_hand, find_people

if TYPE_CHECKING:
    from PIL.Image import Image

# Pictures from one look for other people to the next. Motion is remembered for about as long.
_REVIEW_PICTURES = 25
_MOTION_CELLS = 48
_NOISE_GREY_LEVELS = 4
# Someone else is taken for the signer once they move this many times as much.
_LIVELIER = 2.0
# A region's half side is about the distance from the hips to above the head, and the arms reach this share of it.
_ARMS = 0.5


def track(pictures: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The landmarks of each RGB picture. Of several people, the one who moves most is followed."""
    require_networks()
    from PIL.Image import fromarray

    region, face, motion, last = None, None, _Motion(), np.zeros((POINTS, 4), np.float32)
    for number, pixels in enumerate(pictures):
        picture, points = fromarray(pixels), np.zeros((POINTS, 4), np.float32)
        motion.add(pixels)
        # The first review comes early, since nobody has moved in the first picture.
        if region and number % _REVIEW_PICTURES == 3:
            region = _livelier(find_people(picture), region, motion)
        found = (region and find_body(picture, region)) or _find_anew(picture, motion)
        if not found:
            region, face, last = None, None, points
            yield points
            continue
        body, region = found
        face = find_face(picture, body, face)
        points[BODY] = body
        if face is not None:
            points[FACE] = face[list(FACE_NUMBERS)]
        for part, side in ((LEFT_HAND, "LEFT"), (RIGHT_HAND, "RIGHT")):
            if (hand := find_hand(picture, body, side, last[part] if last[part].any() else None)) is not None:
                points[part] = hand
        points[:, DEPTH] /= picture.width
        last = points * (points[:, CONFIDENCE:] > 0)
        yield last


class _Motion:
    """How much each cell of a coarse grid has changed lately."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None

    def add(self, pixels: np.ndarray) -> None:
        self._step = max(1, len(pixels) // _MOTION_CELLS)
        green = pixels[:: self._step, :: self._step, 1].astype(np.float32)
        if self._last is None:
            self._changes = np.zeros_like(green)
        else:
            self._changes *= 1 - 1 / _REVIEW_PICTURES
            self._changes += np.abs(green - self._last) > _NOISE_GREY_LEVELS
        self._last = green

    def of(self, person: Region) -> float:
        """The mean over the space in which the person would sign."""
        rows, columns = self._step * np.indices(self._changes.shape)
        x, y = _chest(person)
        is_near = np.hypot(columns - x, rows - y) < _ARMS * person.side / 2
        return float(self._changes[is_near].sum() / max(is_near.sum(), 1))


def _chest(person: Region) -> np.ndarray:
    return person.raised(0.15).centre


def _livelier(people: list[Region], followed: Region, motion: _Motion) -> Region:
    others = [each for each in people if math.dist(_chest(each), _chest(followed)) > _ARMS * followed.side / 2]
    rival = max(others, key=motion.of, default=None)
    return rival if rival and motion.of(rival) > _LIVELIER * motion.of(followed) else followed


def _find_anew(picture: "Image", motion: _Motion) -> tuple[np.ndarray, Region] | None:
    people = sorted(find_people(picture), key=motion.of, reverse=True)
    return next(filter(None, (find_body(picture, person) for person in people)), None)
