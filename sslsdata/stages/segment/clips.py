"""The clips of the pairs. A clip's name holds its key, so a file that exists is the right one."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sslsdata.progress import track
from sslsdata.records import Clip, Pair, Piece, Span, clips_within
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers
from sslsdata.store.keys import key_of, safe_name
from sslsdata.store.workspace import Workspace
from sslsdata.video.cut import ENCODER_SETTINGS, cut_clips

_KEY_LENGTH = 12
_OWN_FILES = f"*/[0-9]*_{'[0-9a-f]' * _KEY_LENGTH}.mp4"


@dataclass(frozen=True)
class _Task:
    piece_id: str
    clips: tuple[Clip, ...]
    cuts: list[tuple[Span, Path]]


def clip_path(piece: Piece, index: int, span: Span) -> str:
    """Relative to the workspace."""
    pictures = [(clip.video, clip.span, clip.box) for clip in clips_within(piece.clips, span)]
    return f"clips/{safe_name(piece.video)}/{index:05d}_{key_of('clip', pictures, ENCODER_SETTINGS)[:_KEY_LENGTH]}.mp4"


def write_clips(
    workspace: Workspace, pieces: Mapping[str, Piece], pairs: Sequence[Pair], workers: Workers
) -> tuple[int, dict[str, str]]:
    """Writes those that are missing. Gives their number, and by `piece_id` why some could not be written."""
    missing = defaultdict(list)
    for pair in pairs:
        if pair.clip and not (path := workspace.root / pair.clip).is_file():
            missing[pair.piece_id].append((pair.span_in(pieces[pair.piece_id]), path))
    tasks = [_Task(piece_id, pieces[piece_id].clips, cuts) for piece_id, cuts in missing.items()]
    tasks.sort(key=lambda task: -sum(span.length for span, _ in task.cuts))
    results = track(run_tasks(_cut, tasks, workers), "Writing clips", len(tasks))
    failures = {task.piece_id: result.reason for task, result in results if isinstance(result, Failure)}
    return sum(len(task.cuts) for task in tasks if task.piece_id not in failures), failures


def remove_other_clips(workspace: Workspace, wanted: Collection[str]) -> None:
    """Touches only files that are named as this module names them."""
    folder = workspace.root / "clips"
    for path in [*folder.glob(_OWN_FILES), *folder.glob(f"{_OWN_FILES}.partial")]:
        if path.relative_to(workspace.root).as_posix() not in wanted:
            path.unlink()
            with suppress(OSError):  # It still holds other files.
                path.parent.rmdir()


def _cut(task: _Task, seat: Seat) -> None:
    task.cuts[0][1].parent.mkdir(parents=True, exist_ok=True)
    cut_clips(task.clips, task.cuts, threads=seat.threads)
