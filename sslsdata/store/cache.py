"""Results that can be computed again: one file in cache/KIND/ for each key. A damaged file counts as missing."""

import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from sslsdata.store.files import read_json, replacing
from sslsdata.store.workspace import Workspace

Value = TypeVar("Value")


@dataclass(frozen=True)
class Cache:
    """Values of one `type`, as JSON. Without a workspace, as in a dry run, it keeps nothing."""

    workspace: Workspace | None
    kind: str
    type: Any = Any

    def read(self, key: str) -> Any:
        return read_json(f"{self.workspace.root}/cache/{self.kind}/{key}.json", self.type) if self.workspace else None

    def write(self, key: str, value: object) -> None:
        if self.workspace:
            path = self.workspace.root / "cache" / self.kind / f"{key}.json"
            # Readers may lack the right to write, and waiting for the disk would cost more than most results do.
            with suppress(OSError), replacing(path, durable=False) as partial:
                partial.write_bytes(msgspec.json.encode(value, enc_hook=lambda numbers: numbers.tolist()))

    def get(self, key: str, compute: Callable[[], Value]) -> Value:
        """Returns the stored value, or computes and stores it."""
        if (value := self.read(key)) is None:
            self.write(key, value := compute())
        return value


@dataclass(frozen=True)
class ArrayFiles:
    """Named arrays under each key, as `.npz` files, which hold a checksum for each array."""

    folder: Path

    def has(self, key: str) -> bool:
        return zipfile.is_zipfile(self.folder / f"{key}.npz")

    def read(self, key: str) -> dict[str, np.ndarray] | None:
        try:
            with np.load(self.folder / f"{key}.npz") as stored:
                return dict(stored)
        except (FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError):
            return None

    def delete(self, key: str) -> None:
        (self.folder / f"{key}.npz").unlink(missing_ok=True)

    def write(self, key: str, arrays: Mapping[str, Any]) -> None:
        with replacing(self.folder / f"{key}.npz") as partial, partial.open("wb") as file:
            np.savez(file, **arrays)
