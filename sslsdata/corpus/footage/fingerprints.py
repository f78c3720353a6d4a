"""Takes and stores each piece's fingerprint, and the overlaps between a set of them."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Final
from zipfile import BadZipFile, is_zipfile

import msgspec
import numpy as np

from sslsdata.corpus.footage import overlaps
from sslsdata.corpus.footage.overlaps import FRAMES_PER_STEP, Fingerprinter, Overlap
from sslsdata.errors import BadFileError
from sslsdata.messages import track
from sslsdata.records import Clip, Piece
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Workers
from sslsdata.store.cache import Cache
from sslsdata.store.files import replacing
from sslsdata.store.keys import key_of, pictures_of
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace
from sslsdata.video.read import read_frames

PIXEL_FORMAT: Final = "gray"
_SMALL_PIXELS = 64 * 36
_SHORTEST_SIDE = 8


def footage_key(piece: Piece) -> str:
    """Equal for pieces that show the same frames of the same files. It names their fingerprint."""
    source = pictures_of(piece) if piece.has_video else [(clip.features, clip.span) for clip in piece.clips]
    return key_of("footage", source)


@dataclass(frozen=True)
class Fingerprints:
    workspace: Workspace

    def has(self, key: str) -> bool:
        return is_zipfile(self._path(key))

    def read(self, key: str) -> np.ndarray:
        try:
            with np.load(self._path(key)) as stored:
                return stored["cells"]
        except (BadZipFile, EOFError, KeyError, ValueError):
            self._path(key).unlink()
            raise BadFileError(f"{self._path(key)} was damaged, and is deleted. Run the command again") from None

    def write(self, key: str, fingerprint: np.ndarray) -> None:
        with replacing(self._path(key)) as partial, partial.open("wb") as file:
            np.savez(file, cells=fingerprint)

    def overlaps(self, keys: Iterable[str]) -> list[Overlap[str]]:
        """Between those that have a fingerprint."""
        present, cache = sorted(filter(self.has, set(keys))), Cache(self.workspace, "overlaps")
        if (stored := cache.read(key := key_of("overlaps", overlaps.VERSION, present))) is not None:
            return msgspec.convert(stored, list[Overlap[str]])
        found = list(overlaps.find_overlaps(present, self.read)) if len(present) > 1 else []
        with suppress(OSError):  # Readers may lack the right to write.
            cache.write(key, msgspec.to_builtins(found))
        return found

    def _path(self, key: str) -> Path:
        return self.workspace.root / "cache" / "fingerprints" / f"{key}.npz"


def take_fingerprints(workspace: Workspace, pieces: Sequence[Piece], workers: Workers) -> list[Piece]:
    """Gives the pieces that are still without one. Give workers without GPUs."""
    store, by_key = Fingerprints(workspace), {footage_key(piece): piece for piece in pieces}
    missing = [piece for key, piece in by_key.items() if piece.has_video and not store.has(key)]
    missing.sort(key=lambda piece: -piece.frames)
    deque(track(run_tasks(partial(_take, workspace), missing, workers), "Looking for copies", len(missing)), 0)
    return [piece for key, piece in by_key.items() if not store.has(key)]


def borrow_fingerprints(
    workspace: Workspace, other: Workspace, pieces: Sequence[Piece], workers: Workers
) -> list[Piece]:
    """The same for the pieces of another workspace, which is only read."""
    ours, theirs = Fingerprints(workspace), Fingerprints(other)
    for key in map(footage_key, pieces):
        if not ours.has(key) and theirs.has(key):
            ours.write(key, theirs.read(key))
    return take_fingerprints(workspace, pieces, workers)


def _take(workspace: Workspace, piece: Piece, device: Device) -> None:
    taker = Fingerprinter()
    with unchanged_videos(workspace, piece.clips):
        deque(taker.watch(small_pictures(piece.clips, device.threads)), 0)
    Fingerprints(workspace).write(footage_key(piece), taker.result())


def small_pictures(clips: Sequence[Clip], threads: int) -> Iterator[np.ndarray]:
    """The small grey frames from which both fingerprints and motion are measured."""
    every = FRAMES_PER_STEP
    return read_frames(clips, size=small_size, pixel_format=PIXEL_FORMAT, every=every, threads=threads, rough=True)


def small_size(width: int, height: int) -> tuple[int, int]:
    """The size at which to read pictures: about the same area whatever their shape."""
    rows = round(min(max((_SMALL_PIXELS * height / width) ** 0.5, _SHORTEST_SIDE), _SMALL_PIXELS / _SHORTEST_SIDE))
    return round(_SMALL_PIXELS / rows), rows
