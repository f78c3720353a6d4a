"""verdicts.parquet: for each piece that the aligner cut, what became of its cues and what to do next."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from sslsdata.records import Piece
from sslsdata.segmentation.verdict import Verdict
from sslsdata.store.parquet import read_rows, write_rows
from sslsdata.store.workspace import Workspace

FILE = "verdicts.parquet"
_SCHEMA = pa.schema(
    {
        "video": pa.string(),
        "piece_id": pa.string(),
        "verdict": pa.string(),
        "detail": pa.string(),
        "advice": pa.string(),
        "is_borne_out": pa.bool_(),
        "set_aside": pa.list_(pa.string()),
        "cue_seconds": pa.list_(pa.float64()),
        "lag_seconds": pa.list_(pa.float64()),
    }
)


@dataclass(frozen=True)
class VerdictRow:
    """The signing follows the cue at each of `cue_seconds` by that many `lag_seconds`."""

    video: str
    piece_id: str
    verdict: str
    detail: str
    advice: str
    is_borne_out: bool
    set_aside: list[str]
    cue_seconds: list[float]
    lag_seconds: list[float]


def write_verdicts(workspace: Workspace, verdicts: Iterable[tuple[Piece, Verdict]]) -> None:
    rows = (
        VerdictRow(
            video=piece.video,
            piece_id=piece.piece_id,
            verdict=verdict.state,
            detail=verdict.detail,
            advice=verdict.advice,
            is_borne_out=verdict.is_borne_out,
            set_aside=list(verdict.set_aside),
            cue_seconds=[cue for cue, _ in verdict.lags],
            lag_seconds=[lag for _, lag in verdict.lags],
        )
        for piece, verdict in verdicts
    )
    write_rows(workspace.root / FILE, map(vars, rows), _SCHEMA)


def read_verdicts(workspace: Workspace) -> list[VerdictRow]:
    path = workspace.root / FILE
    return [VerdictRow(**row) for row in read_rows(path)] if path.is_file() else []
