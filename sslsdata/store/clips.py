"""clips/ holds just the clips of the pairs. Those that are no longer wanted wait in spare/clips/."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sslsdata.store.checksums import Checksums
from sslsdata.store.workspace import SPARE, Workspace

KEY_LENGTH = 12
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
        for name in list(self._own_files("clips")) if missing else ():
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
        for folder in (self._root / top).glob("*/"):
            names = filter(_OWN_NAME.fullmatch, os.listdir(folder))  # noqa: PTH208
            yield from map(f"{top}/{folder.name}/".__add__, names)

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
