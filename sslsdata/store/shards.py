"""A folder of WebDataset tars, each with a Parquet index of byte offsets. A tar counts once its index exists."""

import io
import json
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa

from sslsdata.store.files import remove_partials, replacing
from sslsdata.store.parquet import read_rows, write_rows

SHARD_BYTES = 256 << 20
_SHARD_NAME = f"shard-{'[0-9a-f]' * 16}"
_INDEX = pa.schema(
    {
        "key": pa.string(),
        "shard": pa.string(),
        "offset": pa.int64(),
        "size": pa.int64(),
        "rows": pa.int64(),
        "about": pa.string(),
    }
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
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return np.lib.format.read_array(file)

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


def _npy_bytes(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def write_shards(folder: Path, samples: Iterable[Sample]) -> None:
    """Streams samples into as many shards as their size needs. Workers may call this at the same time."""
    remaining = iter(samples)
    while (first := next(remaining, None)) is not None:
        _write_shard(folder, first, remaining)


def read_index(folder: Path) -> dict[str, Entry]:
    return {entry.key: entry for entries in _shards(folder) for entry in entries}


def prune(folder: Path, keep: Callable[[Entry], bool]) -> None:
    """Drops unwanted samples, repeats and unfinished shards, so that a reader of the tars sees each sample once."""
    remove_partials(folder)
    seen: set[str] = set()
    for entries in _shards(folder):
        kept = [entry for entry in entries if entry.key not in seen and keep(entry)]
        seen.update(entry.key for entry in kept)
        if len(kept) < len(entries):
            write_shards(folder, (Sample(entry.key, entry.read(), entry.metadata) for entry in kept))
            entries[0].path.with_suffix(".parquet").unlink()
    for tar in folder.glob(f"{_SHARD_NAME}.tar"):
        if not tar.with_suffix(".parquet").exists():
            tar.unlink()


def _shards(folder: Path) -> list[list[Entry]]:
    return [
        [
            Entry(row["key"], tar, row["offset"], row["size"], row["rows"], json.loads(row["about"]))
            for row in read_rows(index)
        ]
        for index in sorted(folder.glob(f"{_SHARD_NAME}.parquet"))
        if (tar := index.with_suffix(".tar")).is_file()
    ]


def _write_shard(folder: Path, first: Sample, remaining: Iterator[Sample]) -> None:
    rows: list[dict[str, Any]] = []
    # The name is new each time, so that a rewritten shard never takes the place of one that is still being read.
    path = folder / f"shard-{uuid4().hex[:16]}.tar"
    with replacing(path) as partial, tarfile.open(partial, "w") as tar:
        sample: Sample | None = first
        while sample is not None:
            data, metadata = _npy_bytes(sample.array), json.dumps(sample.metadata)
            offset = add_member(tar, f"{sample.key}.npy", data)
            add_member(tar, f"{sample.key}.json", metadata.encode())
            place = {"shard": path.name, "offset": offset, "size": len(data), "rows": len(sample.array)}
            rows.append({"key": sample.key, "about": metadata} | place)
            sample = next(remaining, None) if tar.offset < SHARD_BYTES else None
    write_rows(path.with_suffix(".parquet"), rows, _INDEX)
