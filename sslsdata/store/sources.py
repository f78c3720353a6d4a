"""The digests of the user's videos and feature files. A file is read again only when it may have changed."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sslsdata.errors import BadFileError
from sslsdata.records import Clip, File
from sslsdata.store.cache import Cache
from sslsdata.store.keys import digest_of, key_of
from sslsdata.store.workspace import Workspace

_SAMPLES = 16
_SAMPLE_BYTES = 8 << 10


class ChangedMeanwhileError(BadFileError):
    """Whatever was made from the file is not to be trusted."""


@dataclass(frozen=True)
class Stamp:
    """What the file system says of a file, or of a folder's files.

    `written` covers the path, sizes and dates. `touched` also changes with a copy that keeps those, and with `chmod`.
    """

    written: str
    touched: int

    @classmethod
    def of(cls, path: Path) -> Self | None:
        try:
            states = [file.stat() for file in _files(path)]
        except OSError:
            return None
        written = key_of("source", str(path), [(state.st_size, state.st_mtime_ns) for state in states])
        return cls(written, max((state.st_ctime_ns for state in states), default=0))


def known_digest(workspace: Workspace, path: Path) -> str | None:
    """None if all of the file would have to be read. One that was only touched is known by samples of it."""
    stamp = Stamp.of(path)
    if not stamp or not (known := Cache(workspace, "sources").read(stamp.written)):
        return None
    if known["touched"] != stamp.touched:
        try:
            if known["samples"] != _samples(path):
                return None
        except OSError:
            return None
        _remember(workspace, stamp, known["digest"], known["samples"])
    return known["digest"]


def current_digest(workspace: Workspace, path: Path) -> str:
    if digest := known_digest(workspace, path):
        return digest
    stamp, digest = Stamp.of(path), digest_of(path)
    if stamp:
        _remember(workspace, stamp, digest, _samples(path))
    return digest


def is_replaced(workspace: Workspace, file: File) -> bool:
    """False for one that is absent or cannot be read."""
    try:
        return current_digest(workspace, file.path) != file.digest
    except OSError:
        return False


@contextmanager
def unchanged_videos(workspace: Workspace, clips: Iterable[Clip]) -> Iterator[None]:
    """Read a piece's frames within this, since what is made from them is filed under the digests in its clips."""
    videos = {clip.video for clip in clips if clip.video}
    for video in videos:
        if not video.path.exists() or is_replaced(workspace, video):
            raise BadFileError(
                f"{video.path} has moved or changed since it was read. Run {workspace.command('segment-corpus')}"
            )
    with holding_still(video.path for video in videos):
        yield


@contextmanager
def holding_still(paths: Iterable[Path]) -> Iterator[None]:
    """Fails at its end if one of the files was written to meanwhile, as when it is still being copied."""
    stamps = {path: Stamp.of(path) for path in paths}
    try:
        yield
    finally:
        for path, before in stamps.items():
            if before and (not (after := Stamp.of(path)) or after.written != before.written):
                raise ChangedMeanwhileError(f"{path} changed while it was being read. Run the command again")


def _remember(workspace: Workspace, stamp: Stamp, digest: str, samples: str) -> None:
    Cache(workspace, "sources").write(stamp.written, {"digest": digest, "touched": stamp.touched, "samples": samples})


def _files(path: Path) -> list[Path]:
    return sorted(path.iterdir()) if path.is_dir() else [path]


def _samples(path: Path) -> str:
    """A digest of blocks at even steps from the first byte to the last. Of a folder, it takes whole images."""
    if path.is_dir():
        files = _files(path)
        return key_of("samples", [digest_of(file) for file in files[:: max(len(files) // _SAMPLES, 1)]])
    digest, last = hashlib.sha256(), max(path.stat().st_size - _SAMPLE_BYTES, 0)
    with path.open("rb") as file:
        for number in range(_SAMPLES if last else 1):
            file.seek(last * number // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()
