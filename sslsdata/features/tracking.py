"""Finds and stores the poses of whole pieces. Each is tracked in parts, which workers share and a stopped run keeps."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from PIL.Image import Resampling, fromarray

from sslsdata.features import pose_finder as finder
from sslsdata.features.imported import read_landmarks
from sslsdata.features.landmarks import CONFIDENCE, DEPTH, POINTS, USUAL_STRIDE, landmark_stores, stored_landmarks
from sslsdata.features.pose import KEPT, kept_features, pose_features, pose_spec
from sslsdata.features.pose_files import has_landmarks
from sslsdata.features.quick_poses import track_quickly
from sslsdata.records import Clip, Piece, Span, clips_within
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.cache import ArrayFiles
from sslsdata.store.features import FeatureStore
from sslsdata.store.keys import key_of
from sslsdata.store.pieces import read_pieces
from sslsdata.store.shards import Entry
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace
from sslsdata.video.container import Size
from sslsdata.video.read import displayed_size, read_frames

QUICK_POSES = replace(pose_spec(USUAL_STRIDE), mode="quick")
_PART_FRAMES = 1600
# Pieces share a shard until it has about an hour, since every later run reads the index of each shard.
_SHARD_FRAMES = 90_000

# Takes a part's RGB frames and the size at which they are displayed, and gives the arrays to keep.
_Tracker = Callable[[Iterator[np.ndarray], Size], dict[str, Any]]
# Gives one of those arrays, by its name, for each part of a piece in turn.
_Parts = Callable[[str], Iterator[np.ndarray]]


@dataclass(frozen=True)
class Watcher:
    """Takes small grey copies of the frames, so that whatever else needs them need not decode the video again."""

    size: Callable[[int, int], Size]
    take: Callable[[Piece, Iterator[np.ndarray]], None]


def find_quick_poses(
    workspace: Workspace, pieces: Sequence[Piece], workers: Workers, watcher: Watcher | None = None
) -> dict[str, Failure | None]:
    """Store the `QUICK_POSES` that are missing. By `piece_id`, the result has each of those, and why it failed.

    A piece that has landmarks already, of the full tracker or from a file, gets its features from those.
    """
    known = (store := FeatureStore(workspace, QUICK_POSES)).entries(pieces)
    if not (missing := [piece for piece in pieces if piece.piece_id not in known]):
        return {}
    stored = stored_landmarks(workspace, missing)
    ready = {piece.piece_id: piece for piece in missing if piece.piece_id in stored or has_landmarks(piece.clips)}
    store.write((piece, 0, features_of(piece, stored, USUAL_STRIDE)) for piece in ready.values())

    def join(piece: Piece, parts: _Parts) -> np.ndarray:
        if watcher:
            watcher.take(piece, itertools.chain.from_iterable(map(_repeated, parts("small"), parts("is_new"))))
        return np.concatenate(list(_features_by_part(parts("points"))))

    videos = [piece for piece in missing if piece.has_video and piece.piece_id not in ready]
    tracker = partial(_track_quickly, watcher.size if watcher else None)
    return dict.fromkeys(ready) | _in_parts(store, videos, workers, tracker, join, variant=bool(watcher))


def find_landmarks(workspace: Workspace, pieces: Sequence[Piece], stride: int, workers: Workers) -> dict[str, str]:
    """Run the full tracker on each piece that has no landmarks yet. Return the reasons for failures, by `piece_id`."""
    stored, store = stored_landmarks(workspace, pieces, stride), landmark_stores(workspace, stride)[-1]
    if not (missing := [each for each in pieces if each.piece_id not in stored and not has_landmarks(each.clips)]):
        return {}
    results = _in_parts(store, missing, workers, _track_fully, lambda _, parts: np.concatenate(list(parts("points"))))
    store.settle(read_pieces(workspace))
    return {name: failure.reason for name, failure in results.items() if failure}


def features_of(piece: Piece, stored: Mapping[str, tuple[Entry, int]], stride: int) -> np.ndarray:
    """Return the pose features of the piece's `stored_landmarks`, or else of those that it was imported with."""
    if found := stored.get(piece.piece_id):
        return pose_features(found[0].mapped().reshape(-1, POINTS, 4)[:: stride // found[1]], stride)
    return pose_features(read_landmarks(piece.clips, stride), stride)


@dataclass(frozen=True)
class _Part:
    """Some `clips` of the piece whose first clip is `opening`. They are kept under `key` until the piece is stored."""

    piece_id: str
    key: str
    clips: tuple[Clip, ...]
    opening: Clip


def _in_parts(
    store: FeatureStore,
    pieces: Sequence[Piece],
    workers: Workers,
    tracker: _Tracker,
    join: Callable[[Piece, _Parts], np.ndarray],
    *,
    variant: object = None,
) -> dict[str, Failure | None]:
    """Have workers run the `tracker` on every part, and store the rows that `join` makes of each piece's."""
    files, by_id = ArrayFiles(store.workspace.root / "cache/poses"), {piece.piece_id: piece for piece in pieces}
    parts = {
        name: [
            _Part(name, key_of("part", store.key(piece), start, variant), clips, piece.clips[0])
            for start in range(0, piece.frames, _PART_FRAMES)
            if (clips := clips_within(piece.clips, Span(start, start + _PART_FRAMES)))
        ]
        for name, piece in by_id.items()
    }
    if tasks := [part for own in parts.values() for part in own if files.read(part.key) is None]:
        finder.require_networks()
    left, results = Counter(part.piece_id for part in tasks), dict[str, Failure | None]()

    def tracked() -> Iterator[Piece]:
        yield from [piece for name, piece in by_id.items() if not left[name]]
        body = partial(_track_part, store, files, tracker)
        for part, failure in run_tasks(body, tasks, replace(workers, gpus=0), "Finding poses"):
            left[part.piece_id] -= 1
            results[part.piece_id] = results.get(part.piece_id) or failure
            if not left[part.piece_id] and not results[part.piece_id]:
                yield by_id[part.piece_id]

    def arrays(piece: Piece, name: str) -> Iterator[np.ndarray]:
        return ((files.read(part.key) or {})[name] for part in parts[piece.piece_id])

    def shard(first: Piece, written: list[Piece]) -> Iterator[tuple[Piece, int, np.ndarray]]:
        for piece in itertools.chain([first], waiting):
            written.append(piece)
            yield piece, 0, join(piece, partial(arrays, piece))
            if sum(each.frames for each in written) >= _SHARD_FRAMES:
                return

    for first in (waiting := tracked()):
        store.write(shard(first, written := list[Piece]()))
        for part in (part for piece in written for part in parts[piece.piece_id]):
            files.delete(part.key)
    return dict.fromkeys(by_id) | results


def _track_part(store: FeatureStore, files: ArrayFiles, tracker: _Tracker, part: _Part, device: Device) -> None:
    displayed, stride = displayed_size(part.opening), store.spec.stride
    size = finder.reduced(*displayed)
    with unchanged_videos(store.workspace, part.clips):
        frames = read_frames(part.clips, size=size, pixel_format="rgb24", every=stride, threads=device.threads)
        arrays = tracker(frames, displayed)
    files.write(part.key, arrays)


def _track_fully(frames: Iterator[np.ndarray], displayed: Size) -> dict[str, Any]:
    points = np.array(list(finder.track(frames)))
    points[..., :DEPTH] *= np.divide(displayed, finder.reduced(*displayed))
    return {"points": points.reshape(len(points), -1)}


def _track_quickly(
    small_size: Callable[[int, int], Size] | None, frames: Iterator[np.ndarray], displayed: Size
) -> dict[str, Any]:
    small, is_new = [], []

    def watched() -> Iterator[np.ndarray]:
        last = None
        for pixels in frames:
            is_new.append(pixels is not last)
            if small_size and pixels is not last:
                small.append(np.asarray(fromarray(pixels).convert("L").resize(small_size(*displayed), Resampling.BOX)))
            yield (last := pixels)

    points = np.array([each[KEPT][:, [0, 1, CONFIDENCE]] for each in track_quickly(watched())])
    return {"points": points, "small": np.array(small), "is_new": is_new}


def _features_by_part(parts: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Each part is normalised between its neighbours, so that no seam shows and a long video needs no more memory."""
    own = next(parts)
    before = own[:0]
    for after in itertools.chain(parts, [before]):
        yield kept_features(np.concatenate([before, own, after]), USUAL_STRIDE)[len(before) :][: len(own)].copy()
        before, own = own, after


def _repeated(frames: np.ndarray, is_new: np.ndarray) -> list[np.ndarray]:
    """A frame that stays on screen comes as the same array again, as it does from `read_frames`."""
    each = list(frames)
    return [each[number] for number in np.cumsum(is_new) - 1]
