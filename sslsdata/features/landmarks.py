"""The points that are kept, under MediaPipe Holistic's names: the body, the outlines of the face and both hands.

*Landmarks* are arrays of time by points by x, y, depth and confidence. x and y are pixels, and depth is in widths of
the frame, as pose-format has them. A point that was not found is all zeros.
"""

from collections.abc import Iterable, Sequence

from sslsdata.records import FeatureSpec, Piece
from sslsdata.store.features import LANDMARKS, FeatureStore
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace

# 12.5 frames a second show every hold, at half the cost of all.
USUAL_STRIDE = 2


def _both(*names: str) -> list[str]:
    return [f"{side}_{name}" for name in names for side in ("LEFT", "RIGHT")]


BODY_NAMES = (
    "NOSE",
    *(f"{side}_EYE{part}" for side in ("LEFT", "RIGHT") for part in ("_INNER", "", "_OUTER")),
    *(*_both("EAR"), "MOUTH_LEFT", "MOUTH_RIGHT"),
    *_both("SHOULDER", "ELBOW", "WRIST", "PINKY", "INDEX", "THUMB", "HIP", "KNEE", "ANKLE", "HEEL", "FOOT_INDEX"),
)
HAND_NAMES = (
    *("WRIST", "THUMB_CMC", "THUMB_MCP", "THUMB_IP", "THUMB_TIP"),
    *(
        f"{finger}_{joint}"
        for finger in ("INDEX_FINGER", "MIDDLE_FINGER", "RING_FINGER", "PINKY")
        for joint in ("MCP", "PIP", "DIP", "TIP")
    ),
)
# Lines through the points of each part. Those of the face give numbers in MediaPipe's mesh of 468.
BODY_LINES = (
    *((7, 3, 2, 1, 0, 4, 5, 6, 8), (9, 10), (11, 12, 24, 23, 11)),
    *((11, 13, 15, 17, 19, 15, 21), (12, 14, 16, 18, 20, 16, 22), (23, 25, 27, 29, 31, 27), (24, 26, 28, 30, 32, 28)),
)
HAND_LINES = (
    *((0, 1, 2, 3, 4), (5, 6, 7, 8), (9, 10, 11, 12), (13, 14, 15, 16), (17, 18, 19, 20)),
    (0, 5, 9, 13, 17, 0),
)
FACE_LINES = (
    (61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146, 61),
    (78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95, 78),
    (33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7, 33),
    (263, 466, 388, 387, 386, 385, 384, 398, 362, 382, 381, 380, 374, 373, 390, 249, 263),
    *((46, 53, 52, 65, 55), (70, 63, 105, 66, 107), (276, 283, 282, 295, 285), (300, 293, 334, 296, 336)),
    (10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377, 152),
    (152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109, 10),
)
FACE_NUMBERS = tuple(sorted({number for line in FACE_LINES for number in line}))

BODY = slice(0, len(BODY_NAMES))
FACE = slice(BODY.stop, BODY.stop + len(FACE_NUMBERS))
LEFT_HAND = slice(FACE.stop, FACE.stop + len(HAND_NAMES))
RIGHT_HAND = slice(LEFT_HAND.stop, LEFT_HAND.stop + len(HAND_NAMES))
POINTS = RIGHT_HAND.stop
X, Y, DEPTH, CONFIDENCE = range(4)


def body_points(*names: str) -> list[int]:
    return [BODY_NAMES.index(name) for name in names]


def face_points(numbers: Iterable[int]) -> list[int]:
    return [FACE.start + FACE_NUMBERS.index(number) for number in numbers]


def landmarks_spec(stride: int) -> FeatureSpec:
    """They are stored as features are, with each row flattened."""
    return FeatureSpec(LANDMARKS, 4 * POINTS, stride, 0.0)


def landmark_stores(workspace: Workspace, stride: int) -> list[FeatureStore]:
    """Those that hold every row of features at this stride, the finest first. New landmarks go to the last."""
    return [FeatureStore(workspace, landmarks_spec(each)) for each in (1, USUAL_STRIDE) if stride % each == 0]


def stored_landmarks(
    workspace: Workspace, pieces: Sequence[Piece], stride: int = USUAL_STRIDE, *, thorough: bool = False
) -> dict[str, tuple[Entry, int]]:
    """By `piece_id`, the finest that there are, with their own stride."""
    found: dict[str, tuple[Entry, int]] = {}
    for store in landmark_stores(workspace, stride):
        for piece_id, entry in store.entries(pieces, thorough=thorough).items():
            found.setdefault(piece_id, (entry, store.spec.stride))
    return found
