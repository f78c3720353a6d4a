"""corrections.parquet: what a person decided about pairs. It is the only data that cannot be computed again."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

import pyarrow as pa

from sslsdata.records import Piece, Span
from sslsdata.store.keys import sentence_ids
from sslsdata.store.parquet import read_rows, write_rows
from sslsdata.store.workspace import Workspace

_SCHEMA = pa.schema(
    {"id": pa.string(), "video": pa.string(), "text": pa.string(), "start": pa.float64(), "end": pa.float64()}
)


@dataclass(frozen=True)
class Correction:
    """The right span of a pair, in seconds of its video. A rejected pair has none."""

    id: str
    video: str
    text: str
    start: float | None
    end: float | None


def read_corrections(workspace: Workspace) -> list[Correction]:
    path = workspace.root / "corrections.parquet"
    return [Correction(**row) for row in read_rows(path)] if path.is_file() else []


def write_corrections(workspace: Workspace, corrections: Iterable[Correction]) -> None:
    write_rows(workspace.root / "corrections.parquet", map(asdict, corrections), _SCHEMA)


def corrected_spans(workspace: Workspace, pieces: Sequence[Piece]) -> dict[str, dict[int, Span | None]]:
    """By `piece_id` and position in the piece: the span on the piece's clock, or None for a rejected pair."""
    by_id = {correction.id: correction for correction in read_corrections(workspace)}
    ids = sentence_ids(pieces) if by_id else {}
    spans: dict[str, dict[int, Span | None]] = {piece.piece_id: {} for piece in pieces}
    for piece in pieces:
        for position, pair_id in enumerate(ids.get(piece.piece_id, ())):
            if (correction := by_id.get(pair_id)) is None:
                continue
            if correction.start is None or correction.end is None:
                spans[piece.piece_id][position] = None
            else:
                span = Span.from_seconds(correction.start, correction.end).shifted(-piece.offset)
                spans[piece.piece_id][position] = span.intersection(Span(0, piece.frames))
    return spans
