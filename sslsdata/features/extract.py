"""extract-features: the features of every piece, in WebDataset shards."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sslsdata.errors import BadFileError, UsageError
from sslsdata.features.backbone import Backbone, choose_backbone
from sslsdata.features.imported import read_landmarks
from sslsdata.features.landmarks import POINTS, landmark_stores, stored_landmarks
from sslsdata.features.options import ExtractOptions
from sslsdata.features.pose import pose_features, seen_in
from sslsdata.features.pose_files import has_landmarks
from sslsdata.features.pose_finder import require_networks
from sslsdata.features.preprocessing import PLAIN, View, is_tall
from sslsdata.messages import Outcome, counted, track
from sslsdata.records import Piece, Rejection
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers, count_gpus, usable_cores
from sslsdata.store.features import POSE, FeatureStore
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import write_rejected
from sslsdata.store.shards import Entry
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace

STAGE = "extract-features"
# A task writes one shard. With this many, a stopped run loses little, and a large corpus is not a heap of tiny files.
TASKS_PER_RUN = 500
# Each worker holds torch and a network, so a machine with more cores than this gets more threads for each.
MAX_NETWORKS_ON_CPU = 16
FAILURES_SHOWN = 3

Item = tuple[Piece, int]


def extract_features(
    workspace: Workspace, options: ExtractOptions, workers: Workers, *, make_current: bool = True
) -> Outcome:
    """Computes the features that are not stored yet. The current kind is the one that training and exports read."""
    pieces = read_pieces(workspace)
    if not can_extract(options.backbone, pieces):
        raise UsageError(f"The corpus in {workspace.shown()} has no video to extract features from.")
    backbone = choose_backbone(options)
    store = FeatureStore(workspace, backbone.spec)
    stored = store.index()
    wanted = [(piece, view) for piece in pieces for view in range(1 + options.views * (piece.split == "train"))]
    missing = [item for item in wanted if store.key(*item) not in stored]
    if missing and backbone.twin:
        copied = _copy_from_twin(FeatureStore(workspace, backbone.twin), store, missing, replace(workers, gpus=0))
        missing = [item for item in missing if item not in copied]

    if options.backbone == POSE:
        failed = _from_landmarks(store, missing, workers)
    else:
        failed = _compute(backbone, store, missing, _suited_to(backbone, workers))

    store.settle(pieces)
    reasons = {piece.video: reason for (piece, _), reason in failed.items()}
    write_rejected(workspace, STAGE, [Rejection(video, None, reasons[video]) for video in sorted(reasons)])
    if make_current and len(failed) < len(wanted):
        store.make_current()
    computed = [item for item in missing if item not in failed]
    lines = _summary(store, computed, reused=len(wanted) - len(missing), reasons=reasons)
    return Outcome(tuple(lines), len(reasons), {"features": len(computed)})


def can_extract(backbone: str, pieces: Sequence[Piece]) -> bool:
    return any(piece.has_video or (backbone == POSE and has_landmarks(piece.clips)) for piece in pieces)


def find_landmarks(workspace: Workspace, pieces: Sequence[Piece], stride: int, workers: Workers) -> dict[str, str]:
    """Follows the signer in each piece that has no landmarks yet. Gives the reasons for failures, by `piece_id`."""
    stored, store = stored_landmarks(workspace, pieces, stride), landmark_stores(workspace, stride)[-1]
    missing = [(piece, 0) for piece in pieces if piece.piece_id not in stored and not has_landmarks(piece.clips)]
    if not missing:
        return {}
    require_networks()
    failed = _compute(Backbone(store.spec), store, missing, replace(workers, gpus=0))
    store.settle(read_pieces(workspace))
    return {piece.piece_id: reason for (piece, _), reason in failed.items()}


def _from_landmarks(store: FeatureStore, items: Sequence[Item], workers: Workers) -> dict[Item, str]:
    """Once the landmarks are there, an hour takes about a second, so no worker is needed."""
    pieces, stride = list({piece.piece_id: piece for piece, _ in items}.values()), store.spec.stride
    reasons = find_landmarks(store.workspace, pieces, stride, workers)
    stored = stored_landmarks(store.workspace, pieces, stride)

    def samples() -> Iterator[tuple[Piece, int, np.ndarray]]:
        for piece, number in (item for item in items if item[0].piece_id not in reasons):
            if found := stored.get(piece.piece_id):
                landmarks = found[0].mapped().reshape(-1, POINTS, 4)[:: stride // found[1]]
            else:
                landmarks = read_landmarks(piece.clips, stride)
            yield piece, number, seen_in(_view(store, piece, number), pose_features(landmarks, stride))

    store.write(samples())
    return {item: reasons[item[0].piece_id] for item in items if item[0].piece_id in reasons}


def _view(store: FeatureStore, piece: Piece, number: int) -> View:
    return View.random(store.key(piece, number)) if number else PLAIN


def _suited_to(backbone: Backbone, workers: Workers) -> Workers:
    if backbone.weights is None:
        return replace(workers, gpus=0)
    if workers.processes or workers.ray or count_gpus(workers.gpus):
        return workers
    return replace(workers, processes=min(usable_cores(), MAX_NETWORKS_ON_CPU))


def _copy_from_twin(twin: FeatureStore, store: FeatureStore, items: Sequence[Item], workers: Workers) -> set[Item]:
    """The two framings differ only for tall pictures, so no network runs again for the other videos."""
    stored = twin.index(thorough=True)
    found = [item for item in items if twin.key(*item) in stored]
    tasks = [[(item, stored[twin.key(*item)]) for item in task] for task in _into_tasks(found)]
    results = track(run_tasks(partial(_copy_shard, store), tasks, workers), "Copying features", len(tasks))
    return {item for _, copied in results if not isinstance(copied, Failure) for item in copied}


def _copy_shard(store: FeatureStore, task: list[tuple[Item, Entry]], device: Device) -> list[Item]:
    alike = {item: entry for item, entry in task if not is_tall(item[0].clips)}
    store.write((*item, entry.read()) for item, entry in alike.items())
    return list(alike)


def _compute(backbone: Backbone, store: FeatureStore, items: Sequence[Item], workers: Workers) -> dict[Item, str]:
    """Stores the items' features, and gives the reason for each item that failed."""
    failed: dict[Item, str] = {}
    tasks = _into_tasks(items)
    while tasks:
        results = run_tasks(partial(_write_shard, backbone, store), tasks, workers)
        apart: list[tuple[Item, ...]] = []
        for task, result in track(results, f"Extracting {backbone.spec.backbone} features", len(tasks)):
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


def _summary(store: FeatureStore, computed: Sequence[Item], *, reused: int, reasons: dict[str, str]) -> Iterator[str]:
    spec, workspace = store.spec, store.workspace
    kind = ", ".join(filter(None, (spec.backbone, spec.mode, f"stride {spec.stride}")))
    views = sum(view > 0 for _, view in computed)
    made = counted(len(computed) - views, "piece") + (f" and {counted(views, 'extra view')}" if views else "")
    folder = workspace.shown(str(store.folder.relative_to(workspace.root)))
    yield f"Features ({kind}): {made} computed, {reused:,} reused, in {folder}"
    if reasons:
        yield f"{counted(len(reasons), 'video')} gave no features, and {workspace.shown('rejected.parquet')} says why:"
        yield from (f"  {video}: {reasons[video]}" for video in sorted(reasons)[:FAILURES_SHOWN])
