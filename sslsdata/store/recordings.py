"""recordings.parquet: each video that the folder has ever held, so that it keeps its id and its split."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import pyarrow as pa

from sslsdata.records import Origin
from sslsdata.store.parquet import DamagedTableError, read_rows, write_rows
from sslsdata.store.pieces import ORIGIN
from sslsdata.store.workspace import Workspace

_SCHEMA = pa.schema(
    dict.fromkeys(("id", "piece_id", "digest", "captions", "footage", "split", "group"), pa.string())
    | {"names": pa.list_(pa.string()), "frames": pa.int32(), "origin": ORIGIN}
)


@dataclass(frozen=True)
class Recording:
    """`names` are those that it has had, the latest last. `captions` and `footage` are keys.

    `group` is the user's. One that has always been excluded has no `split`.
    """

    id: str
    piece_id: str
    names: tuple[str, ...]
    digest: str
    frames: int
    captions: str
    footage: str
    origin: Origin
    split: str | None = None
    group: str | None = None


def read_recordings(workspace: Workspace) -> list[Recording] | None:
    """None if the table is absent or damaged."""
    try:
        return msgspec.convert(read_rows(workspace.root / "recordings.parquet"), list[Recording])
    except (FileNotFoundError, DamagedTableError):
        return None


def write_recordings(workspace: Workspace, recordings: Iterable[Recording]) -> None:
    write_rows(workspace.root / "recordings.parquet", msgspec.to_builtins(list(recordings)), _SCHEMA)
