"""A folder of WebDataset tars, each with a Parquet index of byte offsets.

A tar counts once its index exists, and for as long as it has the checksum that the index gives.
"""

import io
import json
import tarfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa

from sslsdata.store.checksums import Checksums, checksum_of
from sslsdata.store.files import remove_partials, replacing
from sslsdata.store.parquet import DamagedTableError, metadata_of, open_table, write_rows
from sslsdata.store.workspace import Workspace

SHARD_BYTES = 256 << 20
_SHARD_NAME = f"shard-{'[0-9a-f]' * 16}"
_INDEX = pa.schema(
    dict.fromkeys(("key", "shard", "about"), pa.string()) | dict.fromkeys(("offset", "size", "rows"), pa.int64())
)


@dataclass(frozen=True)
class Sample:
    """Stored as `key.npy` and `key.json`. The key must hold no dot."""

    key: str
    array: np.ndarray
    metadata: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Entry:
    """Where a sample's `.npy` member lies. It is small, so it can be handed to a worker in place of the array."""

    key: str
    path: Path
    offset: int
    size: int
    rows: int
    metadata: Mapping[str, Any]

    def read(self) -> np.ndarray:
        return self.mapped().copy()

    def mapped(self) -> np.ndarray:
        """The array as a memory map, so that hours of features are not read for the sake of one sentence."""
        with self.path.open("rb") as file:
            file.seek(self.offset)
            np.lib.format.read_magic(file)
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
            return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape, "F" if is_fortran else "C"))


def add_member(tar: tarfile.TarFile, name: str, data: bytes) -> int:
    """Appends a member and gives the offset of its bytes. webdataset's writer does not tell that."""
    member = tarfile.TarInfo(name)
    member.size = len(data)
    tar.addfile(member, io.BytesIO(data))
    return tar.offset - -(-len(data) // tarfile.BLOCKSIZE) * tarfile.BLOCKSIZE


def write_shards(folder: Path, samples: Iterable[Sample]) -> None:
    """Streams samples into as many shards as their size needs. Workers may call this at the same time."""
    for first in (remaining := iter(samples)):
        # The name is new each time, so that a rewritten shard never takes the place of one that is still being read.
        path, rows = folder / f"shard-{uuid4().hex[:16]}.tar", []
        with replacing(path) as unfinished, tarfile.open(unfinished, "w") as tar:
            for sample in chain([first], remaining):
                np.save(data := io.BytesIO(), sample.array)
                offset = add_member(tar, f"{sample.key}.npy", data.getvalue())
                add_member(tar, f"{sample.key}.json", (about := json.dumps(sample.metadata)).encode())
                place = {"shard": path.name, "offset": offset, "size": data.tell(), "rows": len(sample.array)}
                rows.append({"key": sample.key, "about": about} | place)
                if tar.offset >= SHARD_BYTES:
                    break
        write_rows(path.with_suffix(".parquet"), rows, _INDEX, checksum=str(checksum_of(path)))


def read_index(workspace: Workspace, folder: Path, *, thorough: bool = False) -> dict[str, Entry]:
    """The samples of the sound shards. A `thorough` check reads every tar, and so finds damage that left no date."""
    with Checksums(workspace, "shards", thorough=thorough) as checksums:
        return {entry.key: entry for entries in _sound_shards(folder, checksums).values() for entry in entries}


def prune(workspace: Workspace, folder: Path, keep: Callable[[Entry], bool], *, rest_to: Path | None = None) -> None:
    """Leaves each wanted sample once, for readers of the tars. The others go to `rest_to`, or without it are dropped.

    Unfinished and damaged shards are dropped too.
    """
    remove_partials(folder)
    seen: set[str] = set()
    with Checksums(workspace, "shards") as checksums:
        sound = _sound_shards(folder, checksums)
        files = (path for suffix in ("tar", "parquet") for path in folder.glob(f"{_SHARD_NAME}.{suffix}"))
        for tar in sorted({path.with_suffix(".tar") for path in files}):
            entries = sound.get(tar, [])
            new = [entry for entry in entries if entry.key not in seen]
            seen.update(entry.key for entry in new)
            kept, rest = [entry for entry in new if keep(entry)], [entry for entry in new if not keep(entry)]
            if not entries or kept != entries:
                for place, own in [(folder, kept), (rest_to, rest)] if rest_to else [(folder, kept)]:
                    write_shards(place, (Sample(entry.key, entry.read(), entry.metadata) for entry in own))
                tar.with_suffix(".parquet").unlink(missing_ok=True)
                checksums.remove(checksums.name_of(tar))


def _sound_shards(folder: Path, checksums: Checksums) -> dict[Path, list[Entry]]:
    shards = {}
    for index in sorted(folder.glob(f"{_SHARD_NAME}.parquet")):
        try:
            with open_table(index) as file:
                rows, checksum = file.read(use_threads=False).to_pylist(), metadata_of(file).get("checksum")
        except (DamagedTableError, FileNotFoundError):
            continue
        tar, looks_whole = index.with_suffix(".tar"), partial(_has_members, 2 * len(rows))
        if checksums.is_sound(checksums.name_of(tar), looks_whole, int(checksum) if checksum else None):
            shards[tar] = [
                Entry(row["key"], tar, row["offset"], row["size"], row["rows"], json.loads(row["about"]))
                for row in rows
            ]
    return shards


def _has_members(count: int, path: Path) -> bool:
    """All that can be checked of a shard whose index has no checksum, as those of release 0.1.0 have not."""
    try:
        with tarfile.open(path, "r:") as tar:
            return len(tar.getmembers()) == count
    except tarfile.TarError:
        return False
