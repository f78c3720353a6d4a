"""Features that need no weights: on a coarse grid, the change between frames and the difference from the median."""

from itertools import islice

import numpy as np

from sslsdata.features.backbone import PLAIN, Backbone, ExtractOptions, View
from sslsdata.records import Clip, FeatureSpec, count_frames
from sslsdata.video.read import read_frames

GRID_CELLS = 12
CELL_PIXELS = 8
PIXELS = GRID_CELLS * CELL_PIXELS
VIEW_MARGIN_PIXELS = 6
# Divisors that bring both halves of the vector to about 1 where a hand moves.
TYPICAL_CHANGE = 16
TYPICAL_CONTRAST = 64


def choose(options: ExtractOptions) -> Backbone:
    return Backbone(FeatureSpec("motion", 2 * GRID_CELLS**2, options.stride, (options.stride - 1) / 2))


def features(backbone: Backbone, clips: tuple[Clip, ...], view: View, device: str, threads: int) -> np.ndarray:
    """Each row holds the cells' change from frame to frame, and then their brightness, over its `stride` frames."""
    spec = backbone.spec
    rows = np.empty((spec.rows(count_frames(clips)), 2, GRID_CELLS**2), np.float32)
    frames = read_frames(clips, size=(PIXELS, PIXELS), pixel_format="gray")
    previous = None
    for row in rows:
        group = _seen_in(view, np.array(list(islice(frames, spec.stride)), np.int16))
        changes = np.abs(np.diff(group, axis=0, prepend=group[:1] if previous is None else previous))
        row[:] = np.sqrt(_cell_means(changes) / TYPICAL_CHANGE), _cell_means(group) / TYPICAL_CONTRAST
        previous = group[-1:]
    # What is left is the signer's pose, without the studio and the clothes.
    rows[:, 1] -= np.median(rows[:, 1], axis=0)
    return rows.reshape(len(rows), spec.dimensions)


def _seen_in(view: View, frames: np.ndarray) -> np.ndarray:
    if view == PLAIN:
        return frames
    margin = VIEW_MARGIN_PIXELS
    padded = np.pad(frames, ((0, 0), (margin, margin), (margin, margin)), mode="edge")
    rows, columns = view.crop(PIXELS + 2 * margin, PIXELS + 2 * margin, pixels=PIXELS, margin=margin)
    return padded[:, rows, columns][:, :, :: -1 if view.flipped else 1]


def _cell_means(frames: np.ndarray) -> np.ndarray:
    bands = frames.reshape(-1, GRID_CELLS, CELL_PIXELS, PIXELS).sum((0, 2), dtype=np.int32)
    return bands.reshape(-1, CELL_PIXELS).sum(1) / (len(frames) * CELL_PIXELS**2)
