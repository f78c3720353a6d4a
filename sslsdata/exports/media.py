"""Makes the clips, frames, joined videos and `.pose` files that an export needs and the workspace lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.exports.contents import Item, file_for_video, group_by_video
from sslsdata.features.extract import find_landmarks
from sslsdata.features.imported import read_landmarks
from sslsdata.features.landmarks import CONFIDENCE, FACE, POINTS, USUAL_STRIDE, stored_landmarks
from sslsdata.features.pose_files import read_pose, require_pose_format, write_pose
from sslsdata.features.preprocessing import displayed_size
from sslsdata.messages import track
from sslsdata.records import FRAMES_PER_SECOND, Clip, Piece, Span, clips_within
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.clips import ClipFiles, clip_path
from sslsdata.store.shards import Entry
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace
from sslsdata.video.cut import PictureSize, cut_clips, scaled_size
from sslsdata.video.read import read_frames
from sslsdata.video.write import encode_picture

NO_VIDEO = "it has features but no video"


@dataclass(frozen=True)
class Media:
    """`paths` is what `Contents.media` holds. `failures` has, by video, why its files could not be made."""

    paths: dict[str, Path]
    failures: dict[str, str]


@dataclass(frozen=True)
class _Task:
    """One video's work: for each of its pieces, the clips and what to cut from them."""

    video: str
    pieces: list[tuple[tuple[Clip, ...], list[tuple[Span, Path]]]]


def make_clips(
    workspace: Workspace, items: Sequence[Item], scratch: Path, size: PictureSize | None, workers: Workers
) -> Media:
    """The workspace's own clips where they will do, and else new ones in `scratch`."""
    paths, missing = {}, []
    with ClipFiles(workspace, thorough=True) as own:
        for item in items:
            wanted = clip_path(item.piece, item.pair.index, item.span, size)
            if item.pair.clip == wanted and own.has(wanted):
                paths[item.pair.id] = workspace.root / wanted
            else:
                paths[item.pair.id] = scratch / f"{item.pair.id}.mp4"
                missing.append(item)
    return Media(paths, _run(workspace, partial(_write_clips, size), _tasks(missing, paths), "Cutting clips", workers))


def make_pictures(
    workspace: Workspace, items: Sequence[Item], scratch: Path, size: PictureSize | None, kind: str, workers: Workers
) -> Media:
    """A folder for each pair, with a picture for each frame of the 25 fps clock."""
    paths = {item.pair.id: scratch / item.pair.id for item in items}
    write = partial(_write_pictures, size, kind)
    return Media(paths, _run(workspace, write, _tasks(items, paths), "Writing pictures", workers))


def make_whole_videos(
    workspace: Workspace, items: Sequence[Item], folder: Path, workers: Workers, *, join: bool
) -> Media:
    """The file that plays on each video's clock: its source or, for grouped clips and pictures, a new one."""
    paths, tasks = {}, []
    for video, piece in {item.pair.video: item.piece for item in items}.items():
        if source := _own_file(piece):
            paths[video] = source
        elif join and piece.has_video:
            paths[video] = file_for_video(folder, video, ".mp4")
            tasks.append(_Task(video, [(piece.clips, [(Span(0, piece.frames), paths[video])])]))
    return Media(paths, _run(workspace, partial(_write_clips, None), tasks, "Joining videos", workers))


def _own_file(piece: Piece) -> Path | None:
    (first, *others) = piece.clips
    if others or not first.video or first.video.path.is_dir() or first.name != piece.video:
        return None
    return first.video.path


def _tasks(items: Sequence[Item], paths: dict[str, Path]) -> list[_Task]:
    tasks = []
    for video, members in sorted(group_by_video(items).items(), key=lambda entry: -len(entry[1])):
        pieces: dict[str, tuple[tuple[Clip, ...], list[tuple[Span, Path]]]] = {}
        for item in members:
            pieces.setdefault(item.piece.piece_id, (item.piece.clips, []))[1].append((item.span, paths[item.pair.id]))
        tasks.append(_Task(video, list(pieces.values())))
    return tasks


def _run(
    workspace: Workspace, write: partial[None], tasks: Sequence[_Task], description: str, workers: Workers
) -> dict[str, str]:
    results = track(run_tasks(partial(_from_same_sources, workspace, write), tasks, workers), description, len(tasks))
    return {task.video: result.reason for task, result in results if isinstance(result, Failure)}


def _from_same_sources(workspace: Workspace, write: partial[None], task: _Task, device: Device) -> None:
    """The times of the pairs would be wrong for any other video."""
    sources = [clip for clips, _ in task.pieces for clip in clips]
    if not all(clip.video for clip in sources):
        raise BadFileError(NO_VIDEO)
    with unchanged_videos(workspace, sources):
        write(task, device)


def _write_clips(size: PictureSize | None, task: _Task, device: Device) -> None:
    for clips, cuts in task.pieces:
        cut_clips(clips, cuts, size=size, threads=device.threads)


def _write_pictures(size: PictureSize | None, kind: str, task: _Task, device: Device) -> None:
    suffix = {"jpeg": "jpg", "png": "png"}[kind]
    for clips, cuts in task.pieces:
        for span, folder in cuts:
            folder.mkdir(exist_ok=True)
            parts, digits = list(clips_within(clips, span)), max(4, len(str(span.length)))
            pictures = read_frames(parts, size=partial(scaled_size, size), pixel_format="rgb24", threads=device.threads)
            for number, picture in enumerate(pictures, 1):
                (folder / f"images{number:0{digits}d}.{suffix}").write_bytes(encode_picture(picture, kind))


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
