"""Tells whether a stored result is still as it was written."""

import json
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Self

from sslsdata.store.cache import Cache
from sslsdata.store.workspace import Workspace

_BLOCK_BYTES = 1 << 20
# A file's size and modification time when it was last found sound, and its checksum.
_Noted = tuple[int, int, int]


class Checksums:
    """Those of one kind of file, by its path below the workspace. Use it in a `with`, which saves what was learnt.

    A file is read only if its size or time has changed since it was last found sound, or the check is `thorough`.
    """

    def __init__(self, workspace: Workspace, kind: str, *, thorough: bool = False) -> None:
        self._root, self._thorough = workspace.root, thorough
        self._cache, self._kind = Cache(workspace, "checksums", dict[str, _Noted]), kind
        self._saved: dict[str, _Noted] = self._cache.read(kind) or {}
        self._noted = dict(self._saved)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._noted != self._saved:
            self._cache.write(self._kind, self._noted)

    def name_of(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def is_sound(self, name: str, looks_whole: Callable[[Path], bool], checksum: int | None = None) -> bool:
        """False if it is missing. `looks_whole` judges a file whose checksum is neither given nor noted."""
        try:
            # Unlike a Path, a string costs next to nothing, which counts with tens of thousands of clips.
            state = os.stat(f"{self._root}/{name}")  # noqa: PTH116
        except FileNotFoundError:
            return False
        if noted := self._noted.get(name):
            if noted[:2] == (state.st_size, state.st_mtime_ns) and not self._thorough:
                return True
            checksum = noted[2] if checksum is None else checksum
        if checksum is None and not looks_whole(self._root / name):
            return False
        found = checksum_of(self._root / name)
        if checksum is not None and found != checksum:
            # No file has this size, so a check that is not thorough will find the damage too.
            self._noted[name] = (-1, 0, checksum)
            return False
        self._noted[name] = (state.st_size, state.st_mtime_ns, found)
        return True

    def note(self, name: str) -> None:
        """Call it for a file that has just been written."""
        state = (self._root / name).stat()
        self._noted[name] = (state.st_size, state.st_mtime_ns, checksum_of(self._root / name))

    def move(self, name: str, new_name: str) -> None:
        (self._root / new_name).parent.mkdir(parents=True, exist_ok=True)
        (self._root / name).replace(self._root / new_name)
        self._noted.pop(new_name, None)
        if name in self._noted:
            self._noted[new_name] = self._noted.pop(name)

    def remove(self, name: str) -> None:
        (self._root / name).unlink(missing_ok=True)
        self._noted.pop(name, None)


def checksum_of(path: Path) -> int:
    """CRC-32, which is several times as fast as a digest and enough against accidents."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum


def is_sound_checkpoint(workspace: Workspace, path: Path) -> bool:
    """The first call for a file notes its checksum."""
    with Checksums(workspace, "checkpoints", thorough=True) as checksums:
        return checksums.is_sound(checksums.name_of(path), looks_whole)


def is_damaged_checkpoint(workspace: Workspace, source: str) -> bool:
    """False for any but the result of one of the workspace's runs, since users may replace their own files."""
    path = Path(source)
    is_own = path.parent.parent == workspace.root / "checkpoints" and path.with_name("curves.csv").exists()
    return is_own and path.exists() and not is_sound_checkpoint(workspace, path)


def looks_whole(path: Path) -> bool:
    """Whether a safetensors file is as long as its header says. Reading the header needs no torch."""
    try:
        with path.open("rb") as file:
            size, header_size = path.stat().st_size, int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(min(header_size, size)))
        return size == 8 + header_size + max(each.get("data_offsets", [0, 0])[1] for each in header.values())
    except (FileNotFoundError, ValueError):
        return False
