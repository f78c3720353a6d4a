"""Computes the features of every piece in workers, and stores them in WebDataset shards."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sslsdata.errors import BadFileError, UsageError
from sslsdata.features.backbone import (
    BACKBONES,
    PLAIN,
    WHOLE,
    Backbone,
    ExtractOptions,
    View,
    backbone_for,
    choose_backbone,
)
from sslsdata.features.landmarks import stored_landmarks
from sslsdata.features.pose import seen_in
from sslsdata.features.pose_files import has_landmarks
from sslsdata.features.spotter import spotter_features
from sslsdata.features.tracking import QUICK_POSES, features_of, find_landmarks, find_quick_poses
from sslsdata.messages import Outcome, counted
from sslsdata.records import FeatureSpec, Piece, Rejection
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers, count_gpus, usable_cores
from sslsdata.store.features import SPOTTER, FeatureStore
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import describe_rejections, write_rejected
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace

STAGE = "extract-features"
# A task writes one shard. With this many, a stopped run loses little, and a large corpus is not a heap of tiny files.
TASKS_PER_RUN = 500
# Each worker holds torch and a network, so a machine with more cores than this gets more threads for each.
MAX_NETWORKS_ON_CPU = 16

# A piece, and the number of one of its views.
Item = tuple[Piece, int]


def extract_features(
    workspace: Workspace, kind: ExtractOptions | FeatureSpec, workers: Workers, *, make_current: bool = True
) -> Outcome:
    """Compute and store the features that are missing, of the `kind` that a user or a trained model asks for.

    The current kind is the one that training and exports read.
    """
    pieces = read_pieces(workspace)
    if not can_extract(kind.backbone, pieces):
        raise UsageError(f"The corpus in {workspace.shown()} has no video to extract features from.")
    if isinstance(kind, ExtractOptions):
        backbone, views = backbone_in(workspace, kind), kind.views
    else:
        backbone, views = Backbone(kind) if kind == QUICK_POSES else backbone_for(kind), 0
    spec, store = backbone.spec, FeatureStore(workspace, backbone.spec)
    stored = store.index()
    wanted = [(piece, view) for piece in pieces for view in range(1 + views * (piece.split == "train"))]
    missing = [item for item in wanted if store.key(*item) not in stored]

    if BACKBONES[spec.backbone].from_landmarks:
        failed = _from_landmarks(store, missing, workers)
    else:
        failed = _compute(backbone, store, missing, _workers_for(backbone, workers))

    store.settle(pieces)
    reasons = {piece.video: reason for (piece, _), reason in failed.items()}
    rejected = [Rejection(video, None, reasons[video]) for video in sorted(reasons)]
    write_rejected(workspace, STAGE, rejected)
    if make_current and len(failed) < len(wanted):
        workspace.remember(features=store.spec)
    new_views = [view for piece, view in missing if (piece, view) not in failed]
    made = counted(new_views.count(0), "piece")
    if extra := len(new_views) - new_views.count(0):
        made += f" and {counted(extra, 'extra view')}"
    title = ", ".join(filter(None, (spec.backbone, spec.mode, f"stride {spec.stride}")))
    reused, folder = len(wanted) - len(missing), workspace.shown(store.folder)
    line = f"Features ({title}): {made} computed, {reused:,} reused, in {folder}"
    return Outcome((line, *describe_rejections(rejected)), len(rejected), {"features": len(new_views)})


def ensure_features(workspace: Workspace, spec: FeatureSpec, pieces: Sequence[Piece], workers: Workers) -> Outcome:
    """Compute the features that a trained model reads, if any are missing and can be. The current kind stays."""
    is_complete = len(FeatureStore(workspace, spec).entries(pieces)) == len(pieces)
    if is_complete or spec.backbone not in BACKBONES or not can_extract(spec.backbone, pieces):
        return Outcome()
    return extract_features(workspace, spec, workers, make_current=not workspace.record.features)


def backbone_in(workspace: Workspace, options: ExtractOptions) -> Backbone:
    """Return the options' backbone. If the workspace's features of that kind crop tall frames, it does so too."""
    backbone = choose_backbone(options)
    cropping = replace(backbone.spec, preprocessing=str(backbone.spec.preprocessing).removesuffix(WHOLE))
    return replace(backbone, spec=cropping) if cropping == workspace.record.features and not options.tall else backbone


def can_extract(backbone: str, pieces: Sequence[Piece]) -> bool:
    from_landmarks = backbone in BACKBONES and BACKBONES[backbone].from_landmarks
    return any(piece.has_video or (from_landmarks and has_landmarks(piece.clips)) for piece in pieces)


def _from_landmarks(store: FeatureStore, items: Sequence[Item], workers: Workers) -> dict[Item, str]:
    """Workers find the poses. The rest is done in this process, where an hour takes about a second."""
    workspace, spec, pieces = store.workspace, store.spec, list({each.piece_id: each for each, _ in items}.values())
    if spec.backbone == SPOTTER or spec == QUICK_POSES:
        failures = find_quick_poses(workspace, pieces, workers)
        poses = FeatureStore(workspace, QUICK_POSES).entries(pieces)
        lacking = (piece.piece_id for piece in pieces if piece.piece_id not in poses)
        reasons = {name: (failures.get(name) or Failure("it has no video")).reason for name in lacking}
    else:
        reasons = find_landmarks(workspace, pieces, spec.stride, workers)
        stored = stored_landmarks(workspace, pieces, spec.stride)

    def rows(piece: Piece, view: View) -> np.ndarray:
        if spec.backbone == SPOTTER:
            return spotter_features(seen_in(view, poses[piece.piece_id].read()), spec.stride)
        return seen_in(view, features_of(piece, stored, spec.stride))

    if spec != QUICK_POSES:
        found = (item for item in items if item[0].piece_id not in reasons)
        store.write((piece, number, rows(piece, _view(store, piece, number))) for piece, number in found)
    return {item: reasons[item[0].piece_id] for item in items if item[0].piece_id in reasons}


def _view(store: FeatureStore, piece: Piece, number: int) -> View:
    return View.random(store.key(piece, number)) if number else PLAIN


def _workers_for(backbone: Backbone, workers: Workers) -> Workers:
    if backbone.weights is None:
        return replace(workers, gpus=0)
    if workers.processes or workers.ray or count_gpus(workers.gpus):
        return workers
    return replace(workers, processes=min(usable_cores(), MAX_NETWORKS_ON_CPU))


def _compute(backbone: Backbone, store: FeatureStore, items: Sequence[Item], workers: Workers) -> dict[Item, str]:
    """Store the items' features, and return the reason for each item that failed."""
    failed: dict[Item, str] = {}
    tasks = _into_tasks(items)
    while tasks:
        apart: list[tuple[Item, ...]] = []
        for task, result in run_tasks(partial(_write_shard, backbone, store), tasks, workers, "Extracting features"):
            if not isinstance(result, Failure):
                failed |= {task[position]: reason for position, reason in result.items()}
            elif len(task) == 1:
                failed[task[0]] = result.reason
            else:
                # A video that crashes its worker must not take the rest of its shard with it.
                apart += [(item,) for item in task]
        tasks = apart
    return failed


def _into_tasks(items: Sequence[Item]) -> list[tuple[Item, ...]]:
    """Neighbours share a task, as they often share a file. The longest task is first, so that workers end together."""
    frames_per_task = sum(piece.frames for piece, _ in items) / TASKS_PER_RUN
    tasks: list[list[Item]] = []
    room = 0.0
    for item in items:
        if item[0].frames >= room:
            tasks.append([])
            room = frames_per_task
        tasks[-1].append(item)
        room -= item[0].frames
    return sorted(map(tuple, tasks), key=lambda task: -sum(piece.frames for piece, _ in task))


def _write_shard(backbone: Backbone, store: FeatureStore, task: tuple[Item, ...], device: Device) -> dict[int, str]:
    """The worker's body. It gives the reasons for the items that it left out, by their position in the task."""
    reasons = {}

    def samples() -> Iterator[tuple[Piece, int, np.ndarray]]:
        for position, (piece, number) in enumerate(task):
            view = _view(store, piece, number)
            try:
                with unchanged_videos(store.workspace, piece.clips):
                    rows = backbone.features(piece.clips, view=view, device=device.name, threads=device.threads)
                yield piece, number, rows
            except BadFileError as error:
                reasons[position] = str(error)

    store.write(samples())
    return reasons
