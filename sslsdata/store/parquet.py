"""Parquet files that are written atomically and carry their format version."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sslsdata.errors import UsageError
from sslsdata.store.files import replacing
from sslsdata.store.workspace import require_known_version

FORMAT_VERSION = 1


def versioned(schema: pa.Schema, **metadata: str) -> pa.Schema:
    return schema.with_metadata({"format_version": str(FORMAT_VERSION), **metadata})


def write_rows(path: Path, rows: Iterable[Mapping[str, Any]], schema: pa.Schema, **metadata: str) -> None:
    with replacing(path) as partial:
        pq.write_table(pa.Table.from_pylist(list(rows), versioned(schema, **metadata)), partial)


def open_table(path: Path) -> pq.ParquetFile:
    try:
        file = pq.ParquetFile(path)
    except pa.ArrowInvalid as error:
        raise UsageError(f"{path} is damaged: {error}") from None
    require_known_version(metadata_of(file).get("format_version"), FORMAT_VERSION, path)
    return file


def metadata_of(file: pq.ParquetFile) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in (file.schema_arrow.metadata or {}).items()}


def read_rows(path: Path, columns: list[str] | None = None) -> list[dict[str, Any]]:
    with open_table(path) as file:
        return file.read(columns).to_pylist()
