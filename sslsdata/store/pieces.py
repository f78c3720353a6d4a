"""pieces.parquet has a row for each long video, and recordings.parquet for each that the folder has ever held."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import msgspec
import pyarrow as pa

from sslsdata.alignment.labels import LabelScheme, boundary_labels
from sslsdata.errors import UsageError
from sslsdata.records import Origin, Piece
from sslsdata.store.keys import key_of
from sslsdata.store.parquet import DamagedTableError, read_records, schema_of, write_records, write_rows
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Recording:
    """`names` are those that it has had, the latest last, and `ids` all else by which a list may know it.

    `captions` and `footage` are keys, and `encodings` the digests of its earlier files with the same frames.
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
    ids: tuple[str, ...] = ()
    encodings: tuple[str, ...] = ()


def write_pieces(workspace: Workspace, pieces: Sequence[Piece], scheme: LabelScheme) -> None:
    def row(piece: Piece) -> dict[str, Any]:
        spans = [sentence.label for sentence in piece.sentences if sentence.label]
        labels = boundary_labels(spans, piece.frames, scheme) if piece.is_labelled else None
        return msgspec.to_builtins(piece, enc_hook=str) | {"frames": piece.frames, "labels": labels}

    schema = schema_of(Piece, frames=pa.int32(), labels=pa.list_(pa.uint8()))
    write_rows(workspace.root / "pieces.parquet", map(row, pieces), schema, label_scheme=str(scheme))


def has_pieces(workspace: Workspace) -> bool:
    return (workspace.root / "pieces.parquet").is_file()


def read_pieces(workspace: Workspace) -> list[Piece]:
    if not has_pieces(workspace):
        raise UsageError(
            f"The workspace {workspace.shown()} has no corpus yet. "
            "Run `sslsdata segment-corpus VIDEOS` or `sslsdata build-benchmark` first."
        )
    return read_records(workspace.root / "pieces.parquet", Piece)


def corpus_key(pieces: Sequence[Piece]) -> str:
    """Changes when anything changes that pairs are made from, which labels are not."""
    return key_of(
        "corpus",
        [
            (piece.piece_id, piece.split, piece.clips, [(each.index, each.text, each.cue) for each in piece.sentences])
            for piece in pieces
        ],
        *(
            (piece.piece_id, piece.video, piece.recording, _for_key(piece.origin), piece.duplicate_of, piece.released)
            for piece in pieces
            if piece.identity != piece.video or piece.duplicate_of or piece.origin != Origin()
        ),
        *(piece.piece_id for piece in pieces if piece.is_split_given),
    )


def _for_key(origin: Origin) -> dict[str, Any]:
    """Stored pairs hold keys that were made without the later fields, so those count only where they are set."""
    later = ("section_start", "sign_language", "language")
    return {name: value for name, value in asdict(origin).items() if value is not None or name not in later}


def read_recordings(workspace: Workspace) -> list[Recording]:
    """Empty if the table is absent or damaged."""
    try:
        return read_records(workspace.root / "recordings.parquet", Recording)
    except (FileNotFoundError, DamagedTableError):
        return []


def write_recordings(workspace: Workspace, recordings: Iterable[Recording]) -> None:
    write_records(workspace.root / "recordings.parquet", recordings, Recording)
