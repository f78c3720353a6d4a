"""The clips of the pairs. A clip's name holds its key, and those that are no longer wanted wait in spare/."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.errors import BadFileError
from sslsdata.records import Pair, Piece, Span, clips_within
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.store.checksums import Checksums
from sslsdata.store.keys import frames_of, key_of, safe_name
from sslsdata.store.sources import ChangedMeanwhileError, unchanged_videos
from sslsdata.store.workspace import SPARE, Workspace
from sslsdata.video.cut import FrameSize, cut_clips

KEY_LENGTH = 12
NO_VIDEO = "it has features but no video"
# Spans of a piece, each with the path to write it to.
Cuts = list[tuple[Span, Path]]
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
        sought, folders = set(missing.values()), {name.rpartition("/")[0] for name in missing}
        for name in self._own_files(*folders):
            if name not in wanted and _spare_name(name) in sought:
                self.move(name, _spare_name(name))
        for name, spare in list(missing.items()):
            if self.has(spare):
                self.move(missing.pop(name), name)
        return set(missing)

    def set_aside(self, wanted: Collection[str]) -> int:
        """Moves all other clips out of clips/, and gives their number."""
        others = [name for name in self._own_files("clips/*") if name not in wanted]
        for name in others:
            self.remove(name) if name.endswith(".partial") else self.move(name, _spare_name(name))
        for folder in {name.rpartition("/")[0] for name in others}:
            with suppress(OSError):  # It still holds other files.
                (self._root / folder).rmdir()
        return sum(not name.endswith(".partial") for name in others)

    def spare_sizes(self) -> list[int]:
        sizes = []
        for name in self._own_files(f"{SPARE}/clips/*"):
            with suppress(FileNotFoundError):  # `status` runs beside other commands.
                sizes.append((self._root / name).stat().st_size)
        return sizes

    def remove_spare(self) -> None:
        for name in self._own_files(f"{SPARE}/clips/*"):
            self.remove(name)

    def _own_files(self, *patterns: str) -> Iterator[str]:
        """Those in the folders that fit."""
        for folder in (self.name_of(each) for pattern in patterns for each in self._root.glob(f"{pattern}/")):
            names = os.listdir(self._root / folder)  # noqa: PTH208  # A Path for each clip would take far longer.
            yield from (f"{folder}/{name}" for name in names if _OWN_NAME.fullmatch(name))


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


def clip_path(piece: Piece, index: int, span: Span, size: FrameSize | None) -> str:
    """Relative to the workspace."""
    key = key_of("clip", frames_of(clips_within(piece.clips, span)), _IN_KEY | ({"size": size} if size else {}))
    return f"clips/{safe_name(piece.piece_id if piece.recording else piece.video)}/{index:05d}_{key[:KEY_LENGTH]}.mp4"


def write_clips(
    workspace: Workspace, pieces: Mapping[str, Piece], pairs: Sequence[Pair], size: FrameSize | None, workers: Workers
) -> tuple[int, dict[str, str]]:
    """Writes those that are neither sound nor spare. Gives their number, and by `piece_id` why some failed."""
    with ClipFiles(workspace) as files:
        to_cut, cuts = files.gather({pair.clip for pair in pairs if pair.clip}), defaultdict[str, Cuts](list)
        for pair in (pair for pair in pairs if pair.clip in to_cut):
            cuts[pair.piece_id].append((pair.span_in(pieces[pair.piece_id]), workspace.root / str(pair.clip)))
        failures = write_cuts(workspace, pieces, cuts, partial(cut_clips, size=size), workers, "Writing clips")
        written = [path for name, own in cuts.items() if name not in failures for _, path in own]
        for path in written:
            files.note(files.name_of(path))
    return len(written), failures


def write_cuts(
    workspace: Workspace,
    pieces: Mapping[str, Piece],
    cuts: Mapping[str, Cuts],
    write: Callable[..., None],
    workers: Workers,
    title: str,
) -> dict[str, str]:
    """Has workers call `write(clips, cuts, threads=)` for each piece that has cuts. Gives why some failed."""
    tasks = [(name, pieces[name].clips, own) for name, own in cuts.items() if own]
    tasks.sort(key=lambda task: -sum(span.length for span, _ in task[2]))
    results = run_tasks(partial(_write, workspace, write), tasks, workers, title)
    return {task[0]: result.reason for task, result in results if isinstance(result, Failure)}


def _write(workspace: Workspace, write: Callable[..., None], task: tuple[str, Any, Cuts], on: Device) -> None:
    _, clips, cuts = task
    if not all(clip.video for clip in clips):
        raise BadFileError(NO_VIDEO)
    try:
        with unchanged_videos(workspace, clips):
            write(clips, cuts, threads=on.threads)
    except ChangedMeanwhileError:
        for path in (path for _, path in cuts if path.is_file()):
            path.unlink()
        raise
