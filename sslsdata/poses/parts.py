"""Finds each part of a person in one picture. The regions and thresholds are those of MediaPipe Holistic's graph.

Points come as rows of x, y and depth in pixels, and a confidence. None says that the part is not there.
"""

import math
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from sslsdata.poses import networks
from sslsdata.poses.layout import BODY_NAMES, CONFIDENCE, body_points
from sslsdata.poses.networks import Region

if TYPE_CHECKING:
    from PIL.Image import Image

_LIKELY = 0.5
_BODY_MARGIN = 1.25
_HEAT_REACH = 3
_LEAST_WRIST_VISIBILITY = 0.1
_WRIST_MARGIN = 2.7
_HAND_RAISE = 0.1
_HAND_DEPTH_UNIT = 0.4
_HAND_MARGIN = 2.0
_HAND_MOVE = 0.2
_KNUCKLES = [5, 9, 13]
# All but the outer joints of the fingers, which move too much to hold a region steady.
_PALM = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
_HEAD = (("RIGHT_EYE", "LEFT_EYE"), ("MOUTH_RIGHT", "MOUTH_LEFT"), ("RIGHT_EAR", "LEFT_EAR"))
_FACE_MARGIN = 1.5
_OUTER_EYE_CORNERS = [33, 263]


def find_people(picture: "Image") -> list[Region]:
    """The surest first."""
    whole = Region(np.array(picture.size) / 2, max(picture.size), np.array([0.0, -1.0]))
    boxes, logits = networks.PEOPLE(picture, whole)
    chances = expit(logits[:, 0])
    found = np.flatnonzero(chances >= _LIKELY)
    found = found[np.argsort(-chances[found])]
    # Each box gives the middle of a face, its size, the middle of the hips and a point above the head.
    pairs = boxes.reshape(len(boxes), -1, 2) / networks.PEOPLE.pixels
    people = []
    while len(found):
        faces = pairs[found, 0] + _anchors()[found]
        is_same = np.hypot(*(faces - faces[0]).T) <= abs(pairs[found[0], 1, 0]) / 2
        same, found = found[is_same], found[~is_same]
        hips, top = np.average(pairs[same, 2:4] + _anchors()[same, None], axis=0, weights=chances[same])
        people.append(Region.towards(whole.to_picture(hips), whole.to_picture(top), _BODY_MARGIN))
    return people


def find_body(picture: "Image", region: Region) -> tuple[np.ndarray, Region] | None:
    """Also gives the region in which to look next."""
    raw, presence, heat = networks.BODY(picture, region)
    if presence[0] < _LIKELY:
        return None
    raw = raw.reshape(-1, 5)
    shares = raw[:, :3] / networks.BODY.pixels
    shares[:, :2] = _on_the_heat(shares[:, :2], heat)
    points, count = _in_picture(shares, region, expit(raw[:, 3])), len(BODY_NAMES)
    return points[:count], Region.towards(points[count, :2], points[count + 1, :2], _BODY_MARGIN)


def find_hand(picture: "Image", body: np.ndarray, side: str, last_hand: np.ndarray | None) -> np.ndarray | None:
    """One that has hardly moved is looked for where it last was, and any other at the end of the arm."""
    wrist, pinky, index = body[body_points(f"{side}_WRIST", f"{side}_PINKY", f"{side}_INDEX")]
    if wrist[CONFIDENCE] <= _LEAST_WRIST_VISIBILITY:
        return None
    knuckles = (2 * index[:2] + pinky[:2]) / 3
    if last_hand is not None:
        region = _around_hand(last_hand)
        moves = math.dist(last_hand[0, :2], wrist[:2]), math.dist(last_hand[_KNUCKLES, :2].mean(axis=0), knuckles)
        if max(moves) < _HAND_MOVE * region.side and (hand := _hand(picture, region)) is not None:
            return hand
    rough = Region.towards(knuckles, 2 * knuckles - wrist[:2], _WRIST_MARGIN).raised(_HAND_RAISE)
    (ends,) = networks.HAND_REGION(picture, rough)
    middle, base = rough.to_picture(ends.reshape(2, 2) / networks.HAND_REGION.pixels)
    return _hand(picture, Region.towards(middle, 2 * middle - base, 1.0).raised(_HAND_RAISE))


def find_face(picture: "Image", body: np.ndarray, last_face: np.ndarray | None) -> np.ndarray | None:
    """The whole mesh. It is looked for where it last was, and failing that where the body has its head."""
    if last_face is not None:
        region = _around_face(last_face)
        if math.dist(region.centre, body[0, :2]) < region.side / 3 and (face := _mesh(picture, region)) is not None:
            return face
    eyes, mouth, ears = (body[body_points(*names), :2] for names in _HEAD)
    centre = (eyes.mean(axis=0) + mouth.mean(axis=0)) / 2
    side = max(1.8 * math.dist(*ears), 4 * math.dist(eyes.mean(axis=0), mouth.mean(axis=0)))
    rough = _mesh(picture, Region(centre, side, _upright(eyes)))
    return None if rough is None else _mesh(picture, _around_face(rough))


def _hand(picture: "Image", region: Region) -> np.ndarray | None:
    raw, presence = networks.HAND(picture, region)
    if presence[0] < _LIKELY:
        return None
    return _in_picture(raw.reshape(-1, 3) / networks.HAND.pixels / (1, 1, _HAND_DEPTH_UNIT), region, presence[0])


def _around_hand(hand: np.ndarray) -> Region:
    frame = Region.towards(hand[0, :2], hand[_KNUCKLES, :2].mean(axis=0), 1.0)
    turn = frame.axes / frame.side
    upright = hand[_PALM, :2] @ turn.T
    low, high = upright.min(axis=0), upright.max(axis=0)
    centre = (low + high) / 2 @ turn + _HAND_RAISE * (high - low)[1] * frame.up
    return Region(centre, _HAND_MARGIN * max(*(high - low), 1.0), frame.up)


def _mesh(picture: "Image", region: Region) -> np.ndarray | None:
    raw, logit = networks.FACE(picture, region)
    if (presence := expit(logit.item())) < _LIKELY:
        return None
    return _in_picture(raw.reshape(-1, 3) / networks.FACE.pixels, region, presence)


def _around_face(face: np.ndarray) -> Region:
    low, high = face[:, :2].min(axis=0), face[:, :2].max(axis=0)
    return Region((low + high) / 2, _FACE_MARGIN * max(high - low), _upright(face[_OUTER_EYE_CORNERS, :2]))


def _upright(eyes: np.ndarray) -> np.ndarray:
    across = eyes[1] - eyes[0]
    return np.array([across[1], -across[0]]) / max(np.hypot(*across), 1e-6)


def _in_picture(shares: np.ndarray, region: Region, confidence: float | np.ndarray) -> np.ndarray:
    confidences = np.broadcast_to(confidence, len(shares))
    return np.column_stack([region.to_picture(shares[:, :2]), shares[:, 2] * region.side, confidences])


def _on_the_heat(shares: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Moves each point to the centre of the heat around it, where there is any."""
    size, reach = len(heat), np.arange(-_HEAT_REACH, _HEAT_REACH + 1)
    cells = np.floor(shares * size).astype(int)
    columns, rows = cells[:, 0, None, None] + reach, cells[:, 1, None, None] + reach[:, None]
    is_inside = (columns >= 0) & (columns < size) & (rows >= 0) & (rows < size)
    own = np.arange(len(shares))[:, None, None]
    weights = expit(heat[rows.clip(0, size - 1), columns.clip(0, size - 1), own]) * is_inside
    centres = np.column_stack([(weights * each).sum(axis=(1, 2)) for each in (columns, rows)])
    centres /= size * (weights.sum(axis=(1, 2))[:, None] + 1e-9)
    return np.where(weights.max(axis=(1, 2))[:, None] >= _LIKELY, centres, shares)


@cache
def _anchors() -> np.ndarray:
    """The place that each of the detector's boxes is relative to: several for each cell of three grids."""
    grids = [
        (np.indices((cells, cells)).T.reshape(-1, 2).repeat(boxes, axis=0) + 0.5) / cells
        for cells, boxes in ((28, 2), (14, 2), (7, 6))
    ]
    return np.concatenate(grids)
