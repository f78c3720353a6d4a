"""Makes the clips, pictures, joined videos and `.pose` files that an export needs and the workspace lacks."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sslsdata.errors import BadFileError, UsageError
from sslsdata.exports.contents import file_for_video, frame_count
from sslsdata.exports.options import ExportOptions
from sslsdata.exports.selection import Item, Part
from sslsdata.features.extract import find_landmarks
from sslsdata.features.imported import read_landmarks
from sslsdata.features.landmarks import CONFIDENCE, FACE, POINTS, USUAL_STRIDE, stored_landmarks
from sslsdata.features.pose_files import read_pose, require_pose_format, write_pose
from sslsdata.messages import track
from sslsdata.records import FRAMES_PER_SECOND, Clip, Piece, Span, clips_within
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.clips import ClipFiles, clip_path
from sslsdata.store.shards import Entry
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace
from sslsdata.video.container import even_size
from sslsdata.video.cut import PictureSize, cut_clips, scaled_size
from sslsdata.video.read import clip_timeline, read_frames
from sslsdata.video.write import encode_picture

NO_VIDEO = "it has features but no video"

# Spans of a piece, each with the path to write it to.
_Cuts = list[tuple[Span, Path]]


def make_media(
    part: Part, scratch: Path, options: ExportOptions, size: PictureSize | None, workers: Workers
) -> tuple[dict[str, Path], dict[str, str]]:
    """What `Contents.media` holds, and by video why its files could not be made. New files go into `scratch`."""
    if options.media == "poses":
        return _make_poses(part, scratch, options, workers)
    paths, cuts = dict[str, Path](), defaultdict[str, _Cuts](list)
    write: Callable[..., None] = partial(cut_clips, size=size, fps=options.fps)
    if options.media == "whole videos":
        for video, piece in {item.pair.video: item.piece for item in part.items}.items():
            if source := _own_file(piece):
                paths[video] = source
            elif options.clips is not False and piece.has_video:
                paths[video] = file_for_video(scratch.parent, video, ".mp4")
                cuts[piece.piece_id].append((Span(0, piece.frames), paths[video]))
    elif options.media == "pictures":
        write = partial(_write_pictures, size=size, fps=options.fps, kind=options.pictures or "jpeg")
        for item in part.items:
            paths[item.pair.id] = scratch / item.pair.id
            cuts[item.piece.piece_id].append((item.span, paths[item.pair.id]))
    else:
        with ClipFiles(part.workspace, thorough=True) as own:
            for item in part.items:
                name = clip_path(item.piece, item.pair.index, item.span, size)
                is_own = item.pair.clip == name and not options.fps and own.has(name)
                paths[item.pair.id] = part.workspace.root / name if is_own else scratch / f"{item.pair.id}.mp4"
                cuts[item.piece.piece_id] += [] if is_own else [(item.span, paths[item.pair.id])]
    tasks = [(piece, cuts[piece.piece_id]) for piece in part.pieces if cuts[piece.piece_id]]
    results = run_tasks(partial(_write, part.workspace, write), sorted(tasks, key=lambda each: -len(each[1])), workers)
    done = track(results, f"Writing {options.media}", len(tasks))
    return paths, {piece.video: result.reason for (piece, _), result in done if isinstance(result, Failure)}


def _own_file(piece: Piece) -> Path | None:
    """The file that plays on the video's clock. Grouped clips and folders of pictures have none."""
    (first, *others) = piece.clips
    if others or not first.video or first.video.path.is_dir() or (first.name != piece.video and not piece.recording):
        return None
    return first.video.path


def _write(workspace: Workspace, write: Callable[..., None], task: tuple[Piece, _Cuts], device: Device) -> None:
    piece, cuts = task
    if not piece.has_video:
        raise BadFileError(NO_VIDEO)
    # The times of the pairs would be wrong for any other video.
    with unchanged_videos(workspace, piece.clips):
        write(piece.clips, cuts, threads=device.threads)


def _write_pictures(
    clips: tuple[Clip, ...], cuts: _Cuts, *, size: PictureSize | None, fps: float | None, kind: str, threads: int
) -> None:
    read = partial(read_frames, size=partial(scaled_size, size), pixel_format="rgb24", fps=fps, threads=threads)
    for span, folder in cuts:
        folder.mkdir(exist_ok=True)
        digits, suffix = max(4, len(str(frame_count(span, fps)))), kind.replace("jpeg", "jpg")
        for number, picture in enumerate(read(list(clips_within(clips, span))), 1):
            (folder / f"images{number:0{digits}d}.{suffix}").write_bytes(encode_picture(picture, kind))


def require_one_rate_and_size(parts: Sequence[Part], options: ExportOptions, size: PictureSize | None) -> None:
    """For a merged export, where a model could tell the sources apart by them."""
    needs_rate = options.media == "clips" and not options.fps
    needs_size = options.media in ("clips", "pictures") and not isinstance(size, tuple)
    rates, sizes = dict[str, str](), dict[str, str]()
    for part in parts if needs_rate or needs_size else ():
        for piece in {item.piece.piece_id: item.piece for item in part.items}.values():
            with suppress(BadFileError):  # It will fail when it is cut.
                timeline, place = clip_timeline(piece.clips[0]), f"{piece.video} of {part.name}"
                sides = scaled_size(size, *timeline.geometry.displayed_size(piece.clips[0].box))
                sizes.setdefault("x".join(map(str, even_size(sides) if options.media == "clips" else sides)), place)
                rates.setdefault(f"{float(timeline.rate):.4g}", place)
    problems = [
        (f"{what} ({', '.join(f'{value} in {place}' for value, place in [*found.items()][:3])})", remedy)
        for is_needed, found, what, remedy in (
            (needs_rate, rates, "frame rates", "--fps 25"),
            (needs_size, sizes, "sizes", "--size 224x224"),
        )
        if is_needed and len(found) > 1
    ]
    if problems:
        mixed, remedies = zip(*problems, strict=True)
        raise UsageError(f"A merged export cannot mix {' or '.join(mixed)}. Add {' '.join(remedies)}, or the like.")


@dataclass(frozen=True)
class Poses:
    """Each pair's landmarks. `stored` has those that were found in video, with their stride, by `piece_id`."""

    stored: Mapping[str, tuple[Entry, int]]
    failures: dict[str, str]

    @classmethod
    def of(cls, part: Part, workers: Workers) -> "Poses":
        """Finds and keeps those that are not stored yet, so it needs the workspace's lock. `failures` are by video."""
        pieces = list({item.piece.piece_id: item.piece for item in part.items}.values())
        stored_landmarks(part.workspace, pieces, thorough=True)  # Damaged ones then count as missing.
        reasons = find_landmarks(part.workspace, pieces, USUAL_STRIDE, workers)
        failures = {piece.video: reasons[piece.piece_id] for piece in pieces if piece.piece_id in reasons}
        return cls(stored_landmarks(part.workspace, pieces), failures)

    @staticmethod
    def are_missing(part: Part) -> bool:
        pieces = {item.piece.piece_id: item.piece for item in part.items if item.piece.has_video}
        return bool(pieces.keys() - stored_landmarks(part.workspace, list(pieces.values())).keys())

    def read(self, item: Item, fps: float | None) -> np.ndarray:
        """Frames by points by x, y, z and confidence. Between two rows, a point that one lacks is as in the earlier."""
        frames = np.arange(frame_count(item.span, fps)) * FRAMES_PER_SECOND / (fps or FRAMES_PER_SECOND)
        if found := self.stored.get(item.piece.piece_id):
            rows, places = found[0].mapped().reshape(-1, POINTS, 4), (item.span.start + frames) / found[1]
        else:
            rows, places = read_landmarks(list(clips_within(item.piece.clips, item.span)), 1), frames
        before, after = (rows.take(places.astype(int) + step, axis=0, mode="clip") for step in (0, 1))
        is_in_both = (before[..., CONFIDENCE:] > 0) & (after[..., CONFIDENCE:] > 0)
        return before + is_in_both * (places % 1).astype(np.float32)[:, None, None] * (after - before)


def _make_poses(
    part: Part, scratch: Path, options: ExportOptions, workers: Workers
) -> tuple[dict[str, Path], dict[str, str]]:
    require_pose_format("Writing .pose files")
    poses, paths = Poses.of(part, workers), {}
    for item in track(part.items, "Writing poses", len(part.items)):
        if item.pair.video in poses.failures:
            continue
        try:
            landmarks, clip = poses.read(item, options.fps), item.piece.clips[0]
            if item.piece.piece_id in poses.stored or not clip.features:
                size = clip_timeline(clip).geometry.displayed_size(clip.box)
            else:
                size = read_pose(clip.features.path).size
        except BadFileError as error:
            poses.failures[item.pair.video] = str(error)
            continue
        landmarks[:, FACE] *= options.face
        paths[item.pair.id] = scratch / f"{item.pair.id}.pose"
        write_pose(paths[item.pair.id], landmarks, options.fps or FRAMES_PER_SECOND, size)
    return paths, poses.failures
