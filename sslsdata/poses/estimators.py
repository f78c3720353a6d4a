"""Finds our landmarks among the points of a `.pose` file: MediaPipe Holistic's, OpenPose's or COCO-WholeBody's."""

import re
from collections.abc import Sequence

from sslsdata.poses import layout

# MediaPipe repeats the body in metres, which cannot share a scale with points in the picture.
NOT_IN_THE_PICTURE = "POSE_WORLD_LANDMARKS"
_NEEDED = layout.body_points("LEFT_SHOULDER", "RIGHT_SHOULDER", "LEFT_WRIST", "RIGHT_WRIST")
# From the usual 68 points of a face, which OpenPose follows with two pupils, to MediaPipe's mesh.
_FACE_SIZES = (68, 70)
_FACE_TWINS = {8: 152, 17: 70, 19: 105, 21: 107, 22: 336, 24: 334, 26: 300}
_FACE_TWINS |= dict(enumerate((33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380), start=36))
_FACE_TWINS |= {48: 61, 51: 0, 54: 291, 57: 17, 62: 13, 66: 14}


def places_in(parts: Sequence[tuple[str, Sequence[str]]]) -> dict[int, int] | None:
    """By landmark, its number in a file with these components. None without shoulders, wrists and both hands."""
    places: dict[int, int] = {}
    first = 0
    for part, names in parts:
        if part != NOT_IN_THE_PICTURE:
            places = {ours: first + theirs for ours, theirs in _within(part.lower(), names).items()} | places
        first += len(names)
    return places if places.keys() >= {*_NEEDED, layout.LEFT_HAND.start, layout.RIGHT_HAND.start} else None


def _within(part: str, names: Sequence[str]) -> dict[int, int]:
    if "hand" in part:
        # All these estimators list a hand's points in one order.
        hand = layout.LEFT_HAND if "left" in part else layout.RIGHT_HAND
        return {hand.start + at: at for at in range(len(names))} if len(names) == len(layout.HAND_NAMES) else {}
    if "face" in part:
        numbers = _FACE_TWINS.items() if len(names) in _FACE_SIZES else enumerate(names)
        mesh = {str(number): at for at, number in numbers}
        return {ours: mesh[str(n)] for ours, n in enumerate(layout.FACE_NUMBERS, layout.FACE.start) if str(n) in mesh}
    spelt = {re.sub("^([LR])(?=[A-Z][a-z])", _side, name).upper(): at for at, name in enumerate(names)}
    return {ours: spelt[name] for ours, name in enumerate(layout.BODY_NAMES) if name in spelt}


def _side(letter: re.Match[str]) -> str:
    return "LEFT_" if letter[0] == "L" else "RIGHT_"
