"""The clips of the pairs. A clip's name holds its key, so a sound file of that name is the right one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sslsdata.progress import track
from sslsdata.records import Clip, Pair, Piece, Span, clips_within
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers
from sslsdata.stages.segment.forecast import forecast_clips
from sslsdata.store.clips import KEY_LENGTH, ClipFiles
from sslsdata.store.keys import key_of, safe_name
from sslsdata.store.sources import ChangedMeanwhileError, unchanged_videos
from sslsdata.store.workspace import Workspace
from sslsdata.video.cut import ENCODER_SETTINGS, cut_clips
from sslsdata.video.size import PictureSize


@dataclass(frozen=True)
class _Task:
    piece_id: str
    clips: tuple[Clip, ...]
    cuts: list[tuple[Span, Path]]


def clip_path(piece: Piece, index: int, span: Span, size: PictureSize | None) -> str:
    """Relative to the workspace."""
    pictures = [(clip.video, clip.span, clip.box) for clip in clips_within(piece.clips, span)]
    key = key_of("clip", pictures, ENCODER_SETTINGS | ({"size": size} if size else {}))
    return f"clips/{safe_name(piece.piece_id if piece.recording else piece.video)}/{index:05d}_{key[:KEY_LENGTH]}.mp4"


def write_clips(
    workspace: Workspace, pieces: Mapping[str, Piece], pairs: Sequence[Pair], size: PictureSize | None, workers: Workers
) -> tuple[int, dict[str, str]]:
    """Writes those that are neither sound nor spare. Gives their number, and by `piece_id` why some failed."""
    missing, failures = defaultdict(list), {}
    with ClipFiles(workspace) as files:
        to_cut = files.gather({pair.clip for pair in pairs if pair.clip})
        for pair in pairs:
            if pair.clip and pair.clip in to_cut:
                missing[pair.piece_id].append((pair.span_in(pieces[pair.piece_id]), workspace.root / pair.clip))
        tasks = [_Task(piece_id, pieces[piece_id].clips, cuts) for piece_id, cuts in missing.items()]
        tasks.sort(key=lambda task: -sum(span.length for span, _ in task.cuts))
        stretches = [(pieces[task.piece_id], span) for task in tasks for span, _ in task.cuts]
        forecast_clips(workspace, stretches, size, workers)
        results = run_tasks(partial(_cut, workspace, size), tasks, workers)
        for task, result in track(results, "Writing clips", len(tasks)):
            if isinstance(result, Failure):
                failures[task.piece_id] = result.reason
            else:
                for _, path in task.cuts:
                    files.note(files.name_of(path))
    return sum(len(task.cuts) for task in tasks if task.piece_id not in failures), failures


def _cut(workspace: Workspace, size: PictureSize | None, task: _Task, seat: Seat) -> None:
    try:
        with unchanged_videos(workspace, task.clips):
            cut_clips(task.clips, task.cuts, size=size, threads=seat.threads)
    except ChangedMeanwhileError:
        for _, path in task.cuts:
            path.unlink(missing_ok=True)
        raise
