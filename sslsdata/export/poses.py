"""A `.pose` file for each pair, at 25 frames a second."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sslsdata.backbones.frames import displayed_size
from sslsdata.corpora.imported import read_landmarks
from sslsdata.corpora.poses import read_pose
from sslsdata.errors import BadFileError
from sslsdata.export.contents import Item
from sslsdata.export.media import Media
from sslsdata.poses.files import require_pose_format, write_pose
from sslsdata.poses.layout import CONFIDENCE, FACE, POINTS, USUAL_STRIDE
from sslsdata.progress import track
from sslsdata.records import FRAMES_PER_SECOND, Span, clips_within
from sslsdata.runner.workers import Workers
from sslsdata.stages.extract.stage import find_landmarks
from sslsdata.store.landmarks import stored_landmarks
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace


def make_poses(workspace: Workspace, items: Sequence[Item], scratch: Path, workers: Workers, *, face: bool) -> Media:
    """Landmarks that are not stored yet are found first, and kept."""
    require_pose_format("Writing .pose files")
    pieces = list({item.piece.piece_id: item.piece for item in items}.values())
    stored_landmarks(workspace, pieces, thorough=True)  # Damaged ones then count as missing.
    reasons = find_landmarks(workspace, pieces, USUAL_STRIDE, workers)
    failures = {piece.video: reasons[piece.piece_id] for piece in pieces if piece.piece_id in reasons}
    stored, paths = stored_landmarks(workspace, pieces), {}
    for item in track(items, "Writing poses", len(items)):
        if item.pair.video in failures:
            continue
        try:
            if found := stored.get(item.piece.piece_id):
                landmarks, size = _at_each_frame(*found, item.span), displayed_size(item.piece.clips)
            else:
                landmarks, size = _imported(item)
        except BadFileError as error:
            failures[item.pair.video] = str(error)
            continue
        if not face:
            landmarks[:, FACE] = 0
        paths[item.pair.id] = scratch / f"{item.pair.id}.pose"
        write_pose(paths[item.pair.id], landmarks, FRAMES_PER_SECOND, size)
    return Media(paths, failures)


def _at_each_frame(entry: Entry, stride: int, span: Span) -> np.ndarray:
    """Between two rows, a point is halfway if both have it, and otherwise as in the earlier."""
    rows, (numbers, rests) = entry.mapped().reshape(-1, POINTS, 4), np.divmod(np.arange(span.start, span.end), stride)
    before, after = rows.take(numbers, axis=0, mode="clip"), rows.take(numbers + 1, axis=0, mode="clip")
    is_in_both = (before[..., CONFIDENCE:] > 0) & (after[..., CONFIDENCE:] > 0)
    return before + is_in_both * (rests / stride).astype(np.float32)[:, None, None] * (after - before)


def _imported(item: Item) -> tuple[np.ndarray, tuple[int, int]]:
    clips = list(clips_within(item.piece.clips, item.span))
    assert clips[0].features
    return read_landmarks(clips, 1), read_pose(clips[0].features.path).file.size
