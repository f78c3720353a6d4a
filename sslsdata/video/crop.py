"""Where the signer is: named by the user, or found from motion in short bursts of frames.

Three things tell a signer from a programme. Hands move in most bursts, in one place. No shift of the frame
explains their motion, as it does a pan, a ticker or a nodding head. And clothes and backdrop outlast the cuts.
"""

from itertools import product
from pathlib import Path

import numpy as np
import scipy  # It loads `ndimage`, which is slow to import, only when that is first used.

from sslsdata.errors import UsageError
from sslsdata.records import Box
from sslsdata.video.convert import Converter
from sslsdata.video.read import read_arrays
from sslsdata.video.timeline import load_timeline

_EXAMPLE = "0.7,0.5,0.3,0.5 is the lower right corner"
_ROUNDING = 0.011
_BURSTS = 32
_TICKS_IN_BURST = np.array([0, 1, 6, 7, 12, 13])  # pairs of neighbours
_SAMPLE_PIXELS = 192 * 108

Point = tuple[int, int]  # row, column
Region = tuple[slice, slice]

_VISIBLE_CHANGE = 20  # of 255, in any colour
_CELL_PIXELS = 3
_CELLS_SHIFTED_TOGETHER = 5
_SURROUNDING_PIXELS = _CELL_PIXELS * _CELLS_SHIFTED_TOGETHER
_LARGEST_SHIFT_PIXELS = 3
_LEAST_ACTIVITY = 0.05
_LEAST_STEADINESS = 0.3
_SHARE_OF_PEAK = 0.25
# A second person counts who moves this much against the first, in a quarter of the bursts, before a steady backdrop.
_SHARE_OF_FIRST, _TAKING_TURNS_QUANTILE, _LEAST_STEADINESS_OF_OTHERS = 0.25, 0.75, 0.6
# Room around the hands' usual place, in multiples of its size: for the head, the lap and wide signs.
_MARGIN_ABOVE, _MARGIN_BELOW, _MARGIN_BESIDE = 0.6, 0.55, 0.55
_SMALL_SHARE, _LARGE_SHARE = 0.2, 0.7  # of the frame's area


def locate_signer(bursts: np.ndarray) -> Box | None:
    """Return the signer's box, or None, from uint8 of (bursts, frames, height, width, 3). Frames come in pairs."""
    height, width = (length // _CELL_PIXELS * _CELL_PIXELS for length in bursts.shape[2:4])
    if min(height, width) < _SURROUNDING_PIXELS:
        return None
    bursts = bursts[:, :, :height, :width]
    gray = scipy.ndimage.gaussian_filter(bursts.mean(axis=-1, dtype=np.float32), (0, 0, 0.7, 0.7))
    steadiness, tickers = _steadiness(bursts[:, 0]), _tickers(gray)
    motion = np.array([_unexplained_motion(burst, ~tickers) for burst in gray])
    usual, frequent = (_in_pixels(np.quantile(motion, share, axis=0)) for share in (0.5, _TAKING_TURNS_QUANTILE))
    if (peak := _busiest_point(usual, steadiness, _LEAST_ACTIVITY, _LEAST_STEADINESS)) is None:
        return None
    kept, least = np.zeros(steadiness.shape, np.uint8), max(_SHARE_OF_FIRST * frequent[peak], _LEAST_ACTIVITY)
    activity = usual
    # Nothing here tells who signs the captions, so everyone whose hands move is kept.
    while peak:
        if (region := _person_at(peak, activity, steadiness, tickers)) is None:
            return None
        kept[region] = kept[peak] = 1
        activity = frequent * ~scipy.ndimage.binary_dilation(kept, iterations=_SURROUNDING_PIXELS // 2)
        peak = _busiest_point(activity, steadiness, least, _LEAST_STEADINESS_OF_OTHERS)
    rows, columns = region = scipy.ndimage.find_objects(kept)[0]
    box = Box(columns.start / width, rows.start / height, kept[region].shape[1] / width, len(kept[region]) / height)
    return None if box.width * box.height > _LARGE_SHARE else box


def _person_at(peak: Point, activity: np.ndarray, steadiness: np.ndarray, tickers: np.ndarray) -> Region | None:
    """None where the frame is this person's own: a crop then gains little, and could lose a wide sign."""
    if inset := _inset_around(peak, steadiness):
        return inset
    hands = _hill_around(peak, activity)
    region, outside = _body_around(hands, (steadiness < 0.9) & ~tickers), np.ones(steadiness.shape, bool)
    outside[region] = False
    share = 1 - outside.mean()
    if share > _LARGE_SHARE or abs((hands[1].start + hands[1].stop) / 2 / steadiness.shape[1] - 0.5) < 0.15:
        return None
    is_alone = steadiness[outside].mean() > 0.98
    return None if is_alone and share > _SMALL_SHARE else region


def _in_pixels(cells: np.ndarray) -> np.ndarray:
    return scipy.ndimage.gaussian_filter(cells.repeat(_CELL_PIXELS, 0).repeat(_CELL_PIXELS, 1), _CELL_PIXELS / 2)


def _steadiness(frames: np.ndarray) -> np.ndarray:
    """For each pixel, the share of the frames in which it has its usual colour."""
    distance = np.abs(frames - np.median(frames, axis=0).astype(np.int16)).max(axis=-1)
    return (distance < _VISIBLE_CHANGE).mean(axis=0)


def _busiest_point(
    activity: np.ndarray, steadiness: np.ndarray, least_activity: float, least_steadiness: float
) -> Point | None:
    steadiness = scipy.ndimage.uniform_filter(steadiness, _SURROUNDING_PIXELS)
    scores = activity * steadiness * (activity >= least_activity) * (steadiness >= least_steadiness)
    y, x = map(int, np.unravel_index(scores.argmax(), activity.shape))
    return (y, x) if scores[y, x] else None


def _hill_around(peak: Point, activity: np.ndarray) -> Region:
    """Where the hands usually are."""
    regions, _ = scipy.ndimage.label(activity > _SHARE_OF_PEAK * activity[peak])
    hill = np.where(regions == regions[peak], activity / activity[peak], 0)
    return _slopes(hill.max(axis=1), peak[0]), _slopes(hill.max(axis=0), peak[1])


def _slopes(heights: np.ndarray, peak: int) -> slice:
    """The stretch around a peak of height 1, down to its foot or to a deep valley before another person."""

    def reach(outwards: np.ndarray) -> int:
        following = np.append(outwards[1:], 0)
        return int(((following == 0) | ((outwards < 0.5) & (following > outwards))).argmax())

    return slice(peak - reach(heights[peak::-1]), peak + reach(heights[peak:]) + 1)


def _tickers(gray: np.ndarray) -> np.ndarray:
    """The pixels whose changes, all through the video, one and the same sideways shift explains."""
    before, after = gray[:, 0], gray[:, 1]
    changes = [
        scipy.ndimage.uniform_filter(np.abs(after - np.roll(before, shift, axis=-1)).mean(axis=0), (1, 15))
        for shift in range(-2 * _LARGEST_SHIFT_PIXELS, 2 * _LARGEST_SHIFT_PIXELS + 1)
    ]
    scrolls = np.min(changes, axis=0) < 0.7 * changes[len(changes) // 2] - 0.5
    return scipy.ndimage.binary_dilation(scrolls, np.ones((3, 15)))


def _unexplained_motion(burst: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """For each cell, the change between frames that is left after the best shift of its surroundings."""
    before, after = burst[0::2], burst[1::2]
    reach, (_, height, width) = _LARGEST_SHIFT_PIXELS, before.shape
    padded = np.pad(before, ((0, 0), (reach, reach), (reach, reach)), mode="edge")
    changes = [
        _around_cells(np.abs(after - padded[:, y : y + height, x : x + width]) * counted)
        for y, x in product(range(2 * reach + 1), repeat=2)
    ]
    unshifted = changes[len(changes) // 2]
    # Whole-pixel shifts leave some of a rigid motion, and noise is left everywhere.
    left = np.min(changes, axis=0) - 0.4 * unshifted
    left -= np.quantile(left, 0.1, axis=(1, 2), keepdims=True).clip(0)
    return left.clip(0).mean(axis=0)


def _around_cells(change: np.ndarray) -> np.ndarray:
    rows = np.add.reduce([change[:, start::_CELL_PIXELS] for start in range(_CELL_PIXELS)])
    cells = np.add.reduce([rows[:, :, start::_CELL_PIXELS] for start in range(_CELL_PIXELS)]) / _CELL_PIXELS**2
    return scipy.ndimage.uniform_filter(cells, (1, _CELLS_SHIFTED_TOGETHER, _CELLS_SHIFTED_TOGETHER))


def _inset_around(peak: Point, steadiness: np.ndarray) -> Region | None:
    """The steady rectangle in which the hands move, if the programme changes around it."""
    regions, _ = scipy.ndimage.label(scipy.ndimage.binary_opening(steadiness > 0.8, np.ones((3, 3))))
    y, x = peak
    for label, (rows, columns) in enumerate(scipy.ndimage.find_objects(regions), 1):
        backdrop = regions[rows, columns] == label
        holds_hands = rows.start < y < rows.stop and columns.start < x < columns.stop
        # The body may cover the lower edge, but the backdrop shows along the other three.
        is_framed = min(backdrop[1].mean(), backdrop[:, 1].mean(), backdrop[:, -2].mean()) > 0.6
        if holds_hands and is_framed and backdrop.size < _LARGE_SHARE * steadiness.size:
            return rows, columns
    return None


def _body_around(hands: Region, changing: np.ndarray) -> Region:
    """The hands' place with margins and, where a steady backdrop sets the figure apart, all of the figure."""
    body = np.zeros(changing.shape, np.uint8)
    body[_with_margins(hands, 1)] = 1
    regions, _ = scipy.ndimage.label(scipy.ndimage.binary_dilation(changing, np.ones((3, 3))))
    if label := np.bincount(regions[hands].ravel(), changing[hands].ravel()).argmax():
        figure = scipy.ndimage.find_objects(regions)[label - 1]
        if body[figure].size < _LARGE_SHARE * body.size:
            body[_with_margins(figure, 0.5)] = 1
    return scipy.ndimage.find_objects(body)[0]


def _with_margins(region: Region, scale: float) -> Region:
    rows, columns = region
    size = scale * max(side.stop - side.start for side in region)
    above, below, beside = (round(size * margin) for margin in (_MARGIN_ABOVE, _MARGIN_BELOW, _MARGIN_BESIDE))
    return (
        slice(max(rows.start - above, 0), rows.stop + below),
        slice(max(columns.start - beside, 0), columns.stop + beside),
    )


def parse_box(text: str) -> Box:
    """Read `X,Y,W,H`, in fractions of the upright frame from its top left corner."""
    try:
        x, y, width, height = map(float, text.strip().strip("()[]").split(","))
    except ValueError:
        raise UsageError(f"the crop {text!r} is neither 'auto' nor four numbers X,Y,W,H; {_EXAMPLE}") from None
    if max(x, y, width, height) > 1:
        raise UsageError(f"the crop {text!r} must be fractions of the frame from 0 to 1, not pixels; {_EXAMPLE}")
    if not (0 <= x < 1 and 0 <= y < 1 and width > 0 and height > 0):
        raise UsageError(f"the crop {text!r} must start inside the frame and have a width and a height; {_EXAMPLE}")
    if max(x + width, y + height) > 1 + _ROUNDING:
        raise UsageError(f"the crop {text!r} reaches outside the frame: X+W and Y+H are at most 1; {_EXAMPLE}")
    return Box(x, y, width if x + width <= 1 else 1 - x, height if y + height <= 1 else 1 - y)


def find_signer(path: Path, frames: int) -> Box | None:
    """The signer's part of the first `frames` ticks, or None where the whole frame is the best choice."""
    if not (count := min(_BURSTS, frames // (_TICKS_IN_BURST[-1] + 1))):
        return None
    width, height = (timeline := load_timeline(path)).geometry.displayed_size()
    scale = (_SAMPLE_PIXELS / (width * height)) ** 0.5
    size = max(1, round(width * scale)), max(1, round(height * scale))
    ticks = np.linspace(0, frames, count, endpoint=False, dtype=int)[:, None] + _TICKS_IN_BURST
    bursts = np.array(list(read_arrays(timeline, timeline.on_screen(ticks.ravel()), Converter(size, "rgb24"))))
    return locate_signer(bursts.reshape(*ticks.shape, *bursts.shape[1:]))
