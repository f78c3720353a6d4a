"""The clips of the pairs. A clip's name holds its key, and those that are no longer wanted wait in spare/."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sslsdata.messages import track
from sslsdata.records import Clip, Pair, Piece, Span, clips_within
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.checksums import Checksums
from sslsdata.store.keys import key_of, safe_name
from sslsdata.store.sources import ChangedMeanwhileError, unchanged_videos
from sslsdata.store.workspace import SPARE, Workspace
from sslsdata.video.cut import PictureSize, cut_clips

KEY_LENGTH = 12
# The keys of stored clips hold these words. The encoder's real options may change with no clip cut again.
_IN_KEY = {"vcodec": "libx264", "preset": "veryfast", "crf": "20", "pix_fmt": "yuv420p"}
# Only files that are named so are ever touched. The number is the sentence's position, and the rest is the key.
_OWN_NAME = re.compile(rf"(?:[0-9]+_)?[0-9a-f]{{{KEY_LENGTH}}}\.mp4(?:(?:\.[0-9a-f]+)?\.partial)?")


class ClipFiles(Checksums):
    """A clip's name is its path below the workspace: `clips/VIDEO/INDEX_KEY.mp4`."""

    def __init__(self, workspace: Workspace, *, thorough: bool = False) -> None:
        super().__init__(workspace, "clips", thorough=thorough)

    def has(self, name: str) -> bool:
        return self.is_sound(name, _is_whole_video)

    def gather(self, wanted: Collection[str]) -> set[str]:
        """Gives those that must be cut. The others are in place now, though some were spare or numbered otherwise."""
        missing = {name: _spare_name(name) for name in wanted if not self.has(name)}
        sought = set(missing.values())
        for name in list(self._files_in({name.rpartition("/")[0] for name in missing})):
            if name not in wanted and _spare_name(name) in sought:
                self.move(name, _spare_name(name))
        for name, spare in list(missing.items()):
            if self.has(spare):
                self.move(missing.pop(name), name)
        return set(missing)

    def set_aside(self, wanted: Collection[str]) -> int:
        """Moves all other clips out of clips/, and gives their number."""
        others = [name for name in self._own_files("clips") if name not in wanted]
        for name in others:
            self.remove(name) if name.endswith(".partial") else self.move(name, _spare_name(name))
        self._remove_empty_folders(others)
        return sum(not name.endswith(".partial") for name in others)

    def spare_sizes(self) -> list[int]:
        sizes = []
        for name in self._own_files(f"{SPARE}/clips"):
            with suppress(FileNotFoundError):  # `status` runs beside other commands.
                sizes.append((self._root / name).stat().st_size)
        return sizes

    def remove_spare(self) -> None:
        for name in list(self._own_files(f"{SPARE}/clips")):
            self.remove(name)

    def _own_files(self, top: str) -> Iterator[str]:
        return self._files_in(f"{top}/{folder.name}" for folder in (self._root / top).glob("*/"))

    def _files_in(self, folders: Iterable[str]) -> Iterator[str]:
        for folder in folders:
            with suppress(FileNotFoundError):
                names = os.listdir(f"{self._root}/{folder}")  # noqa: PTH208
                yield from (f"{folder}/{name}" for name in names if _OWN_NAME.fullmatch(name))

    def _remove_empty_folders(self, names: Iterable[str]) -> None:
        for folder in {name.rpartition("/")[0] for name in names}:
            with suppress(OSError):  # It still holds other files.
                (self._root / folder).rmdir()


def _spare_name(name: str) -> str:
    """Without the position, so that a clip is found again when a sentence before it has come or gone."""
    folder, _, file = name.rpartition("/")
    return f"{SPARE}/{folder}/{file.rpartition('_')[2]}"


def _is_whole_video(path: Path) -> bool:
    """Whether the MP4's boxes fill the file exactly. Opening it as a video would take a hundred times as long."""
    size, position, kinds = path.stat().st_size, 0, set()
    with path.open("rb") as file:
        while position < size:
            file.seek(position)
            header = file.read(16)
            # A length of 1 stands for one of 64 bits, after the kind.
            length = int.from_bytes(header[8:] if header[:4] == b"\0\0\0\1" else header[:4])
            if length < 8:
                return False
            kinds.add(header[4:8])
            position += length
    return position == size and {b"moov", b"mdat"} <= kinds


@dataclass(frozen=True)
class _Task:
    piece_id: str
    clips: tuple[Clip, ...]
    cuts: list[tuple[Span, Path]]


def clip_path(piece: Piece, index: int, span: Span, size: PictureSize | None) -> str:
    """Relative to the workspace."""
    pictures = [(clip.video, clip.span, clip.box) for clip in clips_within(piece.clips, span)]
    key = key_of("clip", pictures, _IN_KEY | ({"size": size} if size else {}))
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
        results = run_tasks(partial(_cut, workspace, size), tasks, workers)
        for task, result in track(results, "Writing clips", len(tasks)):
            if isinstance(result, Failure):
                failures[task.piece_id] = result.reason
            else:
                for _, path in task.cuts:
                    files.note(files.name_of(path))
    return sum(len(task.cuts) for task in tasks if task.piece_id not in failures), failures


def _cut(workspace: Workspace, size: PictureSize | None, task: _Task, device: Device) -> None:
    try:
        with unchanged_videos(workspace, task.clips):
            cut_clips(task.clips, task.cuts, size=size, threads=device.threads)
    except ChangedMeanwhileError:
        for _, path in task.cuts:
            path.unlink(missing_ok=True)
        raise
