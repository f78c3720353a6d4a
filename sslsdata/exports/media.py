"""Makes the clips, frames, joined videos and `.pose` files that an export needs and the workspace lacks."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sslsdata.errors import BadFileError, UsageError, require_extra
from sslsdata.exports.contents import file_for_video, frame_count
from sslsdata.exports.options import ExportOptions
from sslsdata.exports.selection import Item, Part
from sslsdata.features.imported import read_landmarks
from sslsdata.features.landmarks import CONFIDENCE, FACE, POINTS, USUAL_STRIDE, stored_landmarks
from sslsdata.features.pose_files import read_pose, write_pose
from sslsdata.features.tracking import find_landmarks
from sslsdata.messages import track
from sslsdata.records import FRAMES_PER_SECOND, Clip, Piece, Span, clips_within
from sslsdata.runner.workers import Workers
from sslsdata.store.clips import ClipFiles, Cuts, clip_path, write_cuts
from sslsdata.store.shards import Entry
from sslsdata.video.container import even_size
from sslsdata.video.cut import FrameSize, cut_clips, scaled_size
from sslsdata.video.read import clip_timeline, displayed_size, read_frames
from sslsdata.video.write import encode_image


def make_media(
    part: Part, scratch: Path, options: ExportOptions, size: FrameSize | None, workers: Workers
) -> tuple[dict[str, Path], dict[str, str]]:
    """What `Contents.media` holds, and by `piece_id` why files could not be made. New files go into `scratch`."""
    if options.media == "poses":
        return _make_poses(part, scratch, options, workers)
    paths, cuts = dict[str, Path](), defaultdict[str, Cuts](list)
    write: Callable[..., None] = partial(cut_clips, size=size, fps=options.fps)
    if options.media == "whole videos":
        for video, piece in {item.pair.video: item.piece for item in part.items}.items():
            if source := _own_file(piece):
                paths[video] = source
            elif options.clips is not False and piece.has_video:
                paths[video] = file_for_video(scratch.parent, video, ".mp4")
                cuts[piece.piece_id].append((Span(0, piece.frames), paths[video]))
    elif options.media == "frames":
        write = partial(_write_frames, size=size, fps=options.fps, kind=options.pictures or "jpeg")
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
    pieces = {piece.piece_id: piece for piece in part.pieces}
    return paths, write_cuts(part.workspace, pieces, cuts, write, workers, f"Writing {options.media}")


def _own_file(piece: Piece) -> Path | None:
    """The file that plays on the video's clock. Grouped clips and folders of frames have none."""
    (first, *others) = piece.clips
    if others or not first.video or first.video.path.is_dir() or (first.name != piece.video and not piece.recording):
        return None
    return first.video.path


def _write_frames(
    clips: tuple[Clip, ...], cuts: Cuts, *, size: FrameSize | None, fps: float | None, kind: str, threads: int
) -> None:
    read = partial(read_frames, size=partial(scaled_size, size), pixel_format="rgb24", fps=fps, threads=threads)
    for span, folder in cuts:
        folder.mkdir(exist_ok=True)
        digits, suffix = max(4, len(str(frame_count(span, fps)))), kind.replace("jpeg", "jpg")
        for number, frame in enumerate(read(clips_within(clips, span)), 1):
            (folder / f"images{number:0{digits}d}.{suffix}").write_bytes(encode_image(frame, kind))


def require_one_rate_and_size(parts: Sequence[Part], options: ExportOptions, size: FrameSize | None) -> None:
    """For a merged export, where a model could tell the sources apart by them."""
    # By the option that would make them one: each value, and where it first occurs.
    found: dict[str, dict[str, str]] = {"--fps 25": {}} if options.media == "clips" and not options.fps else {}
    found |= {"--size 224x224": {}} if options.media in ("clips", "frames") and not isinstance(size, tuple) else {}
    for name, piece in ((part.name, piece) for part in parts if found for piece in part.wanted_pieces):
        with suppress(BadFileError):  # It will fail when it is cut.
            timeline = clip_timeline(piece.clips[0])
            sides = scaled_size(size, *timeline.geometry.displayed_size(piece.clips[0].box))
            shape = "x".join(map(str, even_size(sides) if options.media == "clips" else sides))
            for flag, value in (("--fps 25", f"{float(timeline.rate):.4g} fps"), ("--size 224x224", shape)):
                found.get(flag, {}).setdefault(value, f"{value} in {piece.video} of {name}")
    if mixed := {flag: ", ".join([*own.values()][:3]) for flag, own in found.items() if len(own) > 1}:
        remedy = f"Add {' '.join(mixed)}, or the like."
        raise UsageError(f"A merged export cannot mix frame rates or sizes ({'; '.join(mixed.values())}). {remedy}")


@dataclass(frozen=True)
class Poses:
    """Each pair's landmarks. By `piece_id`, `stored` has those that were found in video, with their stride."""

    stored: Mapping[str, tuple[Entry, int]]
    failures: dict[str, str]

    @classmethod
    def of(cls, part: Part, workers: Workers) -> "Poses":
        """Finds and keeps those that are not stored yet, so it needs the workspace's lock."""
        pieces = part.wanted_pieces
        stored_landmarks(part.workspace, pieces, thorough=True)  # Damaged ones then count as missing.
        failures = find_landmarks(part.workspace, pieces, USUAL_STRIDE, workers)
        return cls(stored_landmarks(part.workspace, pieces), failures)

    @staticmethod
    def are_missing(part: Part) -> bool:
        pieces = [piece for piece in part.wanted_pieces if piece.has_video]
        return len(stored_landmarks(part.workspace, pieces)) < len(pieces)

    def read(self, item: Item, fps: float | None) -> np.ndarray:
        """Frames by points by x, y, z and confidence. Between two rows, a point that one lacks is as in the earlier."""
        frames = np.arange(frame_count(item.span, fps)) * FRAMES_PER_SECOND / (fps or FRAMES_PER_SECOND)
        if found := self.stored.get(item.piece.piece_id):
            rows, places = found[0].mapped().reshape(-1, POINTS, 4), (item.span.start + frames) / found[1]
        else:
            rows, places = read_landmarks(clips_within(item.piece.clips, item.span), 1), frames
        before, after = (rows.take(places.astype(int) + step, axis=0, mode="clip") for step in (0, 1))
        is_in_both = (before[..., CONFIDENCE:] > 0) & (after[..., CONFIDENCE:] > 0)
        return before + is_in_both * (places % 1).astype(np.float32)[:, None, None] * (after - before)


def _make_poses(
    part: Part, scratch: Path, options: ExportOptions, workers: Workers
) -> tuple[dict[str, Path], dict[str, str]]:
    require_extra("pose_format")
    poses, paths = Poses.of(part, workers), {}
    for item in track(part.items, "Writing poses", len(part.items)):
        if item.piece.piece_id in poses.failures:
            continue
        try:
            landmarks, clip = poses.read(item, options.fps), item.piece.clips[0]
            if item.piece.piece_id in poses.stored or not clip.features:
                size = displayed_size(clip)
            else:
                size = read_pose(clip.features.path).size
        except BadFileError as error:
            poses.failures[item.piece.piece_id] = str(error)
            continue
        landmarks[:, FACE] *= options.face
        paths[item.pair.id] = scratch / f"{item.pair.id}.pose"
        write_pose(paths[item.pair.id], landmarks, options.fps or FRAMES_PER_SECOND, size)
    return paths, poses.failures
