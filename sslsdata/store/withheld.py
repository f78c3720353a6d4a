"""The decoder's spans for sentences that a filter or a reviewer left without a pair, for the report to offer."""

from collections import defaultdict
from collections.abc import Mapping

import pyarrow as pa

from sslsdata.records import Span
from sslsdata.segmentation.placement import Placement
from sslsdata.store.parquet import DamagedTableError, read_rows, write_rows
from sslsdata.store.workspace import Workspace

_FILE = "cache/withheld.parquet"
_SCHEMA = pa.schema(
    {
        "piece_id": pa.string(),
        "position": pa.int32(),
        "start": pa.int64(),
        "end": pa.int64(),
        "confidence": pa.float64(),
    }
)


def write_withheld(workspace: Workspace, placements: Mapping[str, Mapping[int, Placement]]) -> None:
    rows = (
        dict(zip(_SCHEMA.names, (piece_id, position, each.span.start, each.span.end, each.confidence), strict=True))
        for piece_id, own in placements.items()
        for position, each in own.items()
    )
    write_rows(workspace.root / _FILE, rows, _SCHEMA)


def read_withheld(workspace: Workspace) -> dict[str, dict[int, Placement]]:
    """By `piece_id` and position, on the piece's clock."""
    try:
        rows = read_rows(workspace.root / _FILE)
    except (FileNotFoundError, DamagedTableError):
        return {}
    placements: dict[str, dict[int, Placement]] = defaultdict(dict)
    for row in rows:
        placements[row["piece_id"]][row["position"]] = Placement(Span(row["start"], row["end"]), row["confidence"])
    return placements
