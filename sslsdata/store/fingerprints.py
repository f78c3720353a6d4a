"""Each piece's fingerprint, and the overlaps between a set of them."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, is_zipfile

import msgspec
import numpy as np

from sslsdata.duplicates import overlaps
from sslsdata.duplicates.overlaps import Overlap
from sslsdata.errors import BadFileError
from sslsdata.records import Piece
from sslsdata.store.cache import Cache
from sslsdata.store.files import replacing
from sslsdata.store.keys import key_of, pictures_of
from sslsdata.store.workspace import Workspace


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
