"""rejected.parquet: all that was left out, and why. Each stage replaces its own rows."""

from collections.abc import Iterable
from dataclasses import asdict

import pyarrow as pa

from sslsdata.records import Piece, Rejection
from sslsdata.store.parquet import read_rows, write_rows
from sslsdata.store.workspace import Workspace

_SCHEMA = pa.schema(
    {"video": pa.string(), "text": pa.string(), "reason": pa.string(), "failed": pa.bool_(), "stage": pa.string()}
)


def read_rejected(workspace: Workspace) -> dict[str, list[Rejection]]:
    """By the command that left them out."""
    path = workspace.root / "rejected.parquet"
    stages: dict[str, list[Rejection]] = {}
    for row in read_rows(path) if path.is_file() else []:
        stages.setdefault(row.pop("stage"), []).append(Rejection(**row))
    return stages


def write_rejected(workspace: Workspace, stage: str, rejections: Iterable[Rejection]) -> None:
    stages = read_rejected(workspace) | {stage: list(rejections)}
    rows = (asdict(rejection) | {"stage": name} for name, rows in stages.items() for rejection in rows)
    write_rows(workspace.root / "rejected.parquet", rows, _SCHEMA)


def reject_piece(piece: Piece, reason: str, *, failed: bool = True) -> list[Rejection]:
    texts: list[str | None] = [sentence.text for sentence in piece.sentences]
    return [Rejection(piece.video, text, reason, failed) for text in texts or [None]]
