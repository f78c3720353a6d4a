"""spottings.parquet: what `extract-features --vocabulary` found."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pyarrow as pa

from sslsdata.records import Piece, to_frames, to_seconds
from sslsdata.spottings.words import Spotting
from sslsdata.store.keys import key_of, pictures_of
from sslsdata.store.parquet import read_rows, write_rows
from sslsdata.store.workspace import Workspace

FILE = "spottings.parquet"
_SCHEMA = pa.schema(
    {"video": pa.string(), "time": pa.float64(), "word": pa.string(), "probability": pa.float64(), "key": pa.string()}
)


def write_spottings(workspace: Workspace, pieces: Sequence[Piece], found: Mapping[str, Sequence[Spotting]]) -> None:
    rows = (
        dict(zip(_SCHEMA.names, (piece.video, to_seconds(frame + piece.offset), word, chance, key), strict=True))
        for key, piece in {_key(piece): piece for piece in pieces}.items()
        for frame, word, chance in found.get(piece.piece_id, ())
    )
    write_rows(workspace.root / FILE, rows, _SCHEMA)


def has_spottings(workspace: Workspace) -> bool:
    return (workspace.root / FILE).is_file()


def stored_spottings(workspace: Workspace, pieces: Sequence[Piece]) -> dict[str, list[Spotting]]:
    """By `piece_id`. A piece whose pictures have changed since has none."""
    rows = defaultdict(list)
    for row in read_rows(workspace.root / FILE):
        rows[row["key"]].append((to_frames(row["time"]), row["word"], row["probability"]))
    return {
        piece.piece_id: [Spotting(frame - piece.offset, *rest) for frame, *rest in rows[_key(piece)]]
        for piece in pieces
    }


def _key(piece: Piece) -> str:
    return key_of("pictures", pictures_of(piece))[:16]
