"""Finding the signer in short bursts of pictures.

Three things tell a signer from a programme. Hands move in nearly every burst, in one place. They start and stop,
while pans and tickers move steadily. And clothes and backdrop look the same from one burst to the next.
"""

import numpy as np
from scipy import ndimage

from sslsdata.records import Box

_VISIBLE_CHANGE = 20  # of 255, in any colour
_HAND_PIXELS = 7
_BODY_PIXELS = 21
_LEAST_ACTIVITY = 0.002
_SHARE_OF_PEAK = 0.15
# Room around the hands' usual place, in multiples of its size: for the head, the lap and wide signs.
_MARGIN_ABOVE, _MARGIN_BELOW, _MARGIN_BESIDE = 0.65, 0.5, 0.55
_LARGE_SHARE = 0.3
_NEARLY_ALL = 0.8


def locate_signer(bursts: np.ndarray) -> Box | None:
    """`bursts` has the axes burst, picture, row, column, colour."""
    steadiness = _steadiness(bursts[:, 0])
    activity = np.median([_fitful_motion(burst) for burst in bursts], axis=0)
    score = activity * ndimage.uniform_filter(steadiness, _BODY_PIXELS) ** 2
    if score.max() < _LEAST_ACTIVITY:
        return None
    regions, count = ndimage.label(score > _SHARE_OF_PEAK * score.max())
    strongest = ndimage.sum_labels(score**2, regions, range(1, count + 1)).argmax()
    rows, columns = ndimage.find_objects(regions)[strongest]
    reach = max(rows.stop - rows.start, columns.stop - columns.start)
    is_steady = steadiness > 0.7
    top, bottom = _edges(is_steady[:, columns].mean(axis=1), rows, reach * _MARGIN_ABOVE, reach * _MARGIN_BELOW)
    left, right = _edges(is_steady[rows].mean(axis=0), columns, reach * _MARGIN_BESIDE, reach * _MARGIN_BESIDE)
    height, width = score.shape
    box = Box(left / width, top / height, (right - left) / width, (bottom - top) / height)
    outside = np.ones(score.shape, bool)
    outside[top:bottom, left:right] = False
    if box.width * box.height > _NEARLY_ALL:
        return None
    # With nothing to leave out but a backdrop, a crop could only lose a wide sign that the bursts missed.
    is_alone = steadiness[outside].mean() > 0.98
    return None if is_alone and box.width * box.height > _LARGE_SHARE else box


def _steadiness(pictures: np.ndarray) -> np.ndarray:
    """For each pixel, the share of the pictures in which it has its usual colour."""
    distance = np.abs(pictures - np.median(pictures, axis=0).astype(np.int16)).max(axis=-1)
    return (distance < _VISIBLE_CHANGE).mean(axis=0)


def _fitful_motion(burst: np.ndarray) -> np.ndarray:
    """How much the motion near each pixel varies within a burst."""
    before, after = burst[:-1], burst[1:].astype(np.int16)
    # A colour that was already next door is a sway or a shake, as of a talking head.
    low, high = (extreme(before, (1, 3, 3, 1)) for extreme in (ndimage.minimum_filter, ndimage.maximum_filter))
    moved = np.maximum(low - after, after - high).max(axis=-1) > _VISIBLE_CHANGE
    motion = ndimage.uniform_filter(moved.astype(np.float32), (1, _HAND_PIXELS, _HAND_PIXELS))
    return ndimage.uniform_filter(motion.std(axis=0), _HAND_PIXELS)


def _edges(steady_share: np.ndarray, hands: slice, before: float, after: float) -> tuple[int, int]:
    """The box's two sides along one axis."""
    start = hands.start - _extent(steady_share[: hands.start][::-1], round(before))
    return start, hands.stop + _extent(steady_share[hands.stop :], round(after))


def _extent(steady_share: np.ndarray, margin: int) -> int:
    """How far to go outwards: to the border of an inset, where a steady backdrop ends at once, or else `margin`."""
    for distance in range(1, min(margin * 3 // 2, len(steady_share) - 2)):
        if steady_share[distance - 1] > 0.7 and steady_share[distance + 1 : distance + 4].max() < 0.2:
            return distance + int(steady_share[distance] > 0.5)
    return min(margin, len(steady_share))
