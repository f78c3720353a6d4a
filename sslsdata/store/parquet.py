"""Parquet files that are written atomically, and carry their format version and a checksum for each page."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from sslsdata.errors import UsageError
from sslsdata.store.files import replacing
from sslsdata.store.keys import digest_of
from sslsdata.store.workspace import require_known_version

FORMAT_VERSION = 1
Row = TypeVar("Row")
_CUT_AGAIN = "Run `sslsdata segment-corpus`, which writes it again and reuses all finished work."
_REMEDIES = {
    **{f"{name}.parquet": _CUT_AGAIN for name in ("pieces", "pairs", "rejected", "verdicts", "words")},
    "signs.parquet": "Run `sslsdata tokenize-signs`, which writes it again.",
    "sample.parquet": "Put your backup in its place, or move it away and draw a new sample.",
    "corrections.parquet": "Put your backup in its place, or move it away and run `sslsdata import-corrections` on "
    "your review and ELAN files again.",
}
# The last table of each kind, by its digest. Each stage of a run reads them, and they seldom change between two.
_last_parsed: dict[type, dict[str, list[Any]]] = defaultdict(dict)


class DamagedTableError(UsageError):
    """Readers of what can be computed again catch this, and take the table for absent."""


def schema_of(record: type, **more: pa.DataType) -> pa.Schema:
    """The columns of a dataclass's fields, and `more`."""
    return pa.schema({name: _type_of(kind) for name, kind in get_type_hints(record).items()} | more)


def _type_of(kind: Any) -> pa.DataType:
    if inner := get_args(kind):
        return pa.list_(_type_of(inner[0])) if get_origin(kind) in (tuple, list) else _type_of(inner[0])
    plain = {bool: pa.bool_(), int: pa.int32(), float: pa.float64()}
    return pa.struct(schema_of(kind)) if is_dataclass(kind) and isinstance(kind, type) else plain.get(kind, pa.string())


def write_rows(path: Path, rows: Iterable[Mapping[str, Any]], schema: pa.Schema, **metadata: str) -> None:
    write_table(path, pa.Table.from_pylist(list(rows), schema), metadata)


def write_records(path: Path, records: Iterable[Row], kind: type[Row], **metadata: str) -> None:
    """Writes frozen dataclasses, and keeps them for `read_records`. Without slots, a default may be written as null."""
    write_rows(path, msgspec.to_builtins(listed := list(records)), schema_of(kind), **metadata)
    _last_parsed[kind] = {digest_of(path): listed}


def write_table(path: Path, table: pa.Table, metadata: Mapping[str, str], **settings: Any) -> None:
    table = table.replace_schema_metadata({"format_version": str(FORMAT_VERSION), **metadata})
    with replacing(path) as partial:
        pq.write_table(table, partial, write_page_checksum=True, **settings)


@contextmanager
def open_table(path: Path) -> Iterator[pq.ParquetFile]:
    """Damage may show only as a page is read, so read within the block."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            if "format_version" not in (metadata := metadata_of(file)):
                raise pa.ArrowInvalid("it has no format version")
            require_known_version(metadata["format_version"], FORMAT_VERSION, path)
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        # Arrow gives no number to its own errors. One of the system's, or a lack of memory, is no sign of damage.
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise DamagedTableError(f"{path} is damaged ({cause}). {_REMEDIES.get(path.name, '')}".strip()) from None


def metadata_of(file: pq.ParquetFile) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in (file.schema_arrow.metadata or {}).items()}


def read_rows(path: Path, columns: list[str] | None = None) -> list[dict[str, Any]]:
    with open_table(path) as file:
        return file.read(columns, use_threads=False).to_pylist()


def read_records(path: Path, kind: type[Row]) -> list[Row]:
    """The rows as frozen dataclasses. Columns that an earlier release did not write get their defaults."""
    if (digest := digest_of(path)) not in (parsed := _last_parsed[kind]):
        parsed.clear()
        with open_table(path) as file:
            batches = file.iter_batches(4096, columns=list(get_type_hints(kind)), use_threads=False)
            rows = (row for batch in batches for row in batch.to_pylist())
            parsed[digest] = [msgspec.convert(row, kind, dec_hook=lambda kind, value: kind(value)) for row in rows]
    return list(parsed[digest])
