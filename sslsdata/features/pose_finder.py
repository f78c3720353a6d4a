"""The pose finder: follows one signer with the networks of MediaPipe Holistic (Google, Apache-2.0).

Points come as rows of x, y and depth in pixels, and a confidence. None says that the part is not there.
"""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image, Resampling, Transform, fromarray, new

from sslsdata.errors import require_extra
from sslsdata.features.landmarks import (
    BODY,
    BODY_NAMES,
    CONFIDENCE,
    DEPTH,
    FACE,
    FACE_NUMBERS,
    LEFT_HAND,
    POINTS,
    RIGHT_HAND,
    body_points,
)
from sslsdata.features.pose_models import pose_models
from sslsdata.video.container import Size


@dataclass(frozen=True)
class Region:
    """A square, in pixels. `up` is the unit vector that points to its top."""

    centre: np.ndarray
    side: float
    up: np.ndarray

    @classmethod
    def towards(cls, centre: np.ndarray, top: np.ndarray, margin: float) -> "Region":
        """With a `margin` of 1, `top` is the middle of its upper edge."""
        reach = max(math.dist(centre, top), 1e-3)
        return cls(centre, 2 * reach * margin, (top - centre) / reach)

    @property
    def axes(self) -> np.ndarray:
        """Its top edge from left to right, and its left edge downwards."""
        return self.side * np.array([[-self.up[1], self.up[0]], -self.up])

    def raised(self, share: float) -> "Region":
        return Region(self.centre + share * self.side * self.up, self.side, self.up)

    def to_frame(self, shares: np.ndarray) -> np.ndarray:
        return self.centre + (shares - 0.5) @ self.axes


@dataclass(frozen=True)
class Network:
    """It takes a square of `pixels`, with black as `darkest` and white as 1. Only its `outputs` are computed."""

    file: str
    pixels: int
    outputs: tuple[int, ...]
    darkest: float = 0.0
    least_presence: float = 0.5

    def __call__(self, frame: Image, region: Region) -> list[np.ndarray]:
        interpreter, entrance, exits = _load(self)
        values = interpreter.tensor(entrance)()[0]
        np.multiply(np.asarray(_cut_out(frame, region, self.pixels)), np.float32((1 - self.darkest) / 255), out=values)
        if self.darkest:
            values += self.darkest
        del values  # The interpreter refuses to run while its memory is held.
        interpreter.invoke()
        return [interpreter.get_tensor(each)[0] for each in exits]


PEOPLE = Network("pose_detection/pose_detection", 224, (0, 1), darkest=-1.0)
# Its silhouette, which is left out, would take two fifths of its time.
BODY_NETWORK = Network("pose_landmark/pose_landmark_full", 256, (0, 1, 3))
HAND_REGION = Network("holistic_landmark/hand_recrop", 256, (0,))
HAND_NETWORK = Network("hand_landmark/hand_landmark_full", 224, (0, 1))
FACE_NETWORK = Network("face_landmark/face_landmark", 192, (0, 1))


def expit(logits: Any) -> Any:
    """That of scipy would slow every command's start."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def require_networks() -> Path:
    """Return the folder of the model files, which are fetched at first use."""
    require_extra("ai_edge_litert")
    return pose_models()


def _cut_out(frame: Image, region: Region, pixels: int) -> Image:
    """Scaling smoothly and then turning by whole pixels takes half the time of doing both at once."""
    reach = np.abs(region.axes).sum(axis=0) / 2
    low, high = np.clip([region.centre - reach, region.centre + reach], 0, frame.size)
    size = np.rint((high - low) * pixels / region.side)
    if not size.all():
        return new("RGB", (pixels, pixels))
    scaled = frame.resize((int(size[0]), int(size[1])), Resampling.BILINEAR, (*low, *high))
    steps = np.column_stack([region.axes.T / pixels, region.to_frame(np.zeros(2)) - low])
    steps *= (size / (high - low))[:, None]
    return scaled.transform((pixels, pixels), Transform.AFFINE, steps.ravel().tolist())


@cache
def _load(network: Network) -> tuple[Any, int, list[int]]:
    model = (require_networks() / f"{network.file}.tflite").read_bytes()
    from ai_edge_litert.interpreter import Interpreter

    # The networks are too small to gain from threads, so each core follows a video of its own.
    interpreter = Interpreter(model_content=_with_only(network.outputs, model), num_threads=1)
    # LiteRT announces itself on the terminal, and has no setting against that.
    terminal = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            interpreter.allocate_tensors()
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
    exits = [output["index"] for output in interpreter.get_output_details()]
    return interpreter, interpreter.get_input_details()[0]["index"], exits


def _with_only(outputs: tuple[int, ...], packed: bytes) -> bytes:
    """The model without the operations that these outputs do not need."""
    from ai_edge_litert.schema_py_generated import ModelT
    from flatbuffers import Builder

    model = ModelT.InitFromPackedBuf(packed, 0)
    graph, builder, kept = model.subgraphs[0], Builder(len(packed)), []
    graph.outputs = [graph.outputs[each] for each in outputs]
    needed = set(graph.outputs)
    for operation in reversed(graph.operators):
        if needed.intersection(operation.outputs):
            kept.append(operation)
            needed.update(operation.inputs)
    graph.operators = kept[::-1]
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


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


def find_people(frame: Image) -> list[Region]:
    """Return the region of each person, the likeliest first."""
    whole = Region(np.array(frame.size) / 2, max(frame.size), np.array([0.0, -1.0]))
    boxes, logits = PEOPLE(frame, whole)
    chances = expit(logits[:, 0])
    found = np.flatnonzero(chances >= _LIKELY)
    found = found[np.argsort(-chances[found])]
    # Each box gives the middle of a face, its size, the middle of the hips and a point above the head.
    pairs = boxes.reshape(len(boxes), -1, 2) / PEOPLE.pixels
    people = []
    while len(found):
        faces = pairs[found, 0] + _anchors()[found]
        is_same = np.hypot(*(faces - faces[0]).T) <= abs(pairs[found[0], 1, 0]) / 2
        same, found = found[is_same], found[~is_same]
        hips, top = np.average(pairs[same, 2:4] + _anchors()[same, None], axis=0, weights=chances[same])
        people.append(Region.towards(whole.to_frame(hips), whole.to_frame(top), _BODY_MARGIN))
    return people


def find_body(frame: Image, region: Region) -> tuple[np.ndarray, Region] | None:
    """Also gives the region in which to look next."""
    raw, presence, heat = BODY_NETWORK(frame, region)
    if presence[0] < _LIKELY:
        return None
    raw = raw.reshape(-1, 5)
    shares = raw[:, :3] / BODY_NETWORK.pixels
    shares[:, :2] = _on_the_heat(shares[:, :2], heat)
    points, count = _in_frame(shares, region, expit(raw[:, 3])), len(BODY_NAMES)
    return points[:count], Region.towards(points[count, :2], points[count + 1, :2], _BODY_MARGIN)


def find_hand(
    frame: Image, body: np.ndarray, side: str, last_hand: np.ndarray | None, network: Network = HAND_NETWORK
) -> np.ndarray | None:
    """One that has hardly moved is looked for where it last was, and any other at the end of the arm."""
    wrist, knuckles = _end_of_arm(body, side)
    if wrist[CONFIDENCE] <= _LEAST_WRIST_VISIBILITY:
        return None
    is_near = last_hand is not None and is_on_arm(last_hand, body, side)
    if last_hand is not None and is_near and (hand := hand_in(frame, around_hand(last_hand), network)) is not None:
        return hand
    rough = Region.towards(knuckles, 2 * knuckles - wrist[:2], _WRIST_MARGIN).raised(_HAND_RAISE)
    (ends,) = HAND_REGION(frame, rough)
    middle, base = rough.to_frame(ends.reshape(2, 2) / HAND_REGION.pixels)
    return hand_in(frame, Region.towards(middle, 2 * middle - base, 1.0).raised(_HAND_RAISE), network)


def is_on_arm(hand: np.ndarray, body: np.ndarray, side: str, tolerance: float = 1) -> bool:
    wrist, knuckles = _end_of_arm(body, side)
    moves = math.dist(hand[0, :2], wrist[:2]), math.dist(hand[_KNUCKLES, :2].mean(axis=0), knuckles)
    return max(moves) < tolerance * _HAND_MOVE * around_hand(hand).side


def _end_of_arm(body: np.ndarray, side: str) -> tuple[np.ndarray, np.ndarray]:
    wrist, pinky, index = body[body_points(f"{side}_WRIST", f"{side}_PINKY", f"{side}_INDEX")]
    return wrist, (2 * index[:2] + pinky[:2]) / 3


def find_face(frame: Image, body: np.ndarray, last_face: np.ndarray | None) -> np.ndarray | None:
    """The whole mesh. It is looked for where it last was, and failing that where the body has its head."""
    if last_face is not None:
        region = _around_face(last_face)
        if math.dist(region.centre, body[0, :2]) < region.side / 3 and (face := _mesh(frame, region)) is not None:
            return face
    eyes, mouth, ears = (body[body_points(*names), :2] for names in _HEAD)
    centre = (eyes.mean(axis=0) + mouth.mean(axis=0)) / 2
    side = max(1.8 * math.dist(*ears), 4 * math.dist(eyes.mean(axis=0), mouth.mean(axis=0)))
    rough = _mesh(frame, Region(centre, side, _upright(eyes)))
    return None if rough is None else _mesh(frame, _around_face(rough))


def hand_in(frame: Image, region: Region, network: Network) -> np.ndarray | None:
    raw, presence = network(frame, region)
    if presence[0] < network.least_presence:
        return None
    return _in_frame(raw.reshape(-1, 3) / network.pixels / (1, 1, _HAND_DEPTH_UNIT), region, presence[0])


def around_hand(hand: np.ndarray) -> Region:
    upward = Region.towards(hand[0, :2], hand[_KNUCKLES, :2].mean(axis=0), 1.0)
    turn = upward.axes / upward.side
    upright = hand[_PALM, :2] @ turn.T
    low, high = upright.min(axis=0), upright.max(axis=0)
    centre = (low + high) / 2 @ turn + _HAND_RAISE * (high - low)[1] * upward.up
    return Region(centre, _HAND_MARGIN * max(*(high - low), 1.0), upward.up)


def _mesh(frame: Image, region: Region) -> np.ndarray | None:
    raw, logit = FACE_NETWORK(frame, region)
    if (presence := expit(logit.item())) < _LIKELY:
        return None
    return _in_frame(raw.reshape(-1, 3) / FACE_NETWORK.pixels, region, presence)


def _around_face(face: np.ndarray) -> Region:
    low, high = face[:, :2].min(axis=0), face[:, :2].max(axis=0)
    return Region((low + high) / 2, _FACE_MARGIN * max(high - low), _upright(face[_OUTER_EYE_CORNERS, :2]))


def _upright(eyes: np.ndarray) -> np.ndarray:
    across = eyes[1] - eyes[0]
    return np.array([across[1], -across[0]]) / max(np.hypot(*across), 1e-6)


def _in_frame(shares: np.ndarray, region: Region, confidence: float | np.ndarray) -> np.ndarray:
    confidences = np.broadcast_to(confidence, len(shares))
    return np.column_stack([region.to_frame(shares[:, :2]), shares[:, 2] * region.side, confidences])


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


# Frames from one look for other people to the next. Motion is remembered for about as long.
_REVIEW_FRAMES = 25
_MOTION_CELLS = 48
_NOISE_GREY_LEVELS = 4
# Someone else is taken for the signer once they move this many times as much.
_MORE_MOTION = 2.0
# A region's half side is about the distance from the hips to above the head, and the arms reach this share of it.
_ARMS = 0.5


def track(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The landmarks of each RGB frame. Of several people, the one who moves most is followed."""
    region, face, motion, last = None, None, Motion(), np.zeros((POINTS, 4), np.float32)
    for number, pixels in enumerate(frames):
        frame, points = fromarray(pixels), np.zeros((POINTS, 4), np.float32)
        motion.add(pixels)
        # The first review comes early, since nobody has moved in the first frame.
        if region and number % _REVIEW_FRAMES == 3:
            region = likeliest_signer(find_people(frame), region, motion)
        found = (region and find_body(frame, region)) or find_anew(frame, motion)
        if not found:
            region, face, last = None, None, points
            yield points
            continue
        body, region = found
        face = find_face(frame, body, face)
        points[BODY] = body
        if face is not None:
            points[FACE] = face[list(FACE_NUMBERS)]
        for part, side in ((LEFT_HAND, "LEFT"), (RIGHT_HAND, "RIGHT")):
            if (hand := find_hand(frame, body, side, last[part] if last[part].any() else None)) is not None:
                points[part] = hand
        points[:, DEPTH] /= frame.width
        last = points * (points[:, CONFIDENCE:] > 0)
        yield last


class Motion:
    """How much each cell of a coarse grid has changed lately."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None

    def add(self, pixels: np.ndarray) -> None:
        self._step = max(1, len(pixels) // _MOTION_CELLS)
        green = pixels[:: self._step, :: self._step, 1].astype(np.float32)
        if self._last is None:
            self._changes = np.zeros_like(green)
        else:
            self._changes *= 1 - 1 / _REVIEW_FRAMES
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


def likeliest_signer(people: list[Region], followed: Region, motion: Motion) -> Region:
    others = [each for each in people if math.dist(_chest(each), _chest(followed)) > _ARMS * followed.side / 2]
    rival = max(others, key=motion.of, default=None)
    return rival if rival and motion.of(rival) > _MORE_MOTION * motion.of(followed) else followed


def find_anew(frame: Image, motion: Motion) -> tuple[np.ndarray, Region] | None:
    people = sorted(find_people(frame), key=motion.of, reverse=True)
    return next(filter(None, (find_body(frame, person) for person in people)), None)


# A signer's hand is then still about as large as the network's input, and larger frames only cost time.
_MOST_PIXELS = 1280 * 720


def reduced(width: int, height: int) -> Size:
    scale = min(1.0, (_MOST_PIXELS / (width * height)) ** 0.5)
    return max(1, round(width * scale)), max(1, round(height * scale))
