"""pairs.parquet, the product, with a note of how it was cut and the evidence that the report draws."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
import pyarrow as pa

from sslsdata.errors import UsageError
from sslsdata.records import Pair, Piece
from sslsdata.segmentation.corpus_calibration import CorpusCalibration
from sslsdata.store.keys import digest_of
from sslsdata.store.parquet import DamagedTableError, metadata_of, open_table, read_rows, write_rows
from sslsdata.store.pieces import corpus_key
from sslsdata.store.workspace import Workspace

_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "video": pa.string(),
        "index": pa.int32(),
        "text": pa.string(),
        "start": pa.float64(),
        "end": pa.float64(),
        "confidence": pa.float64(),
        "clip": pa.string(),
        "piece_id": pa.string(),
        "split": pa.string(),
        "corrected": pa.bool_(),
        "caption_kind": pa.string(),
        "raw_confidence": pa.float64(),
    }
    | dict.fromkeys(("duplicate_of", "source_id", "url", "channel", "date", "licence"), pa.string())
)
_TIMELINES = pa.schema({"piece_id": pa.string(), "boundary": pa.list_(pa.uint8())})


@dataclass(frozen=True)
class Provenance:
    """How pairs were cut. `scorer` is for people to read; `checkpoint` is a digest, where one scored the videos.

    `method` is a key of all that decides the raw confidences, by which a sample knows the cut that it speaks of.
    """

    corpus_key: str
    decoder: str
    scorer: str
    checkpoint: str | None = None
    min_confidence: float | None = None
    length_bias: str = ""
    method: str = ""
    calibration: CorpusCalibration | None = None

    def calibrated(self, raw: float) -> float:
        return self.calibration.apply(raw) if self.calibration else raw


def write_pairs(workspace: Workspace, pairs: Iterable[Pair], provenance: Provenance) -> None:
    rows = msgspec.to_builtins(list(pairs))
    write_rows(workspace.root / "pairs.parquet", rows, _SCHEMA, provenance=json.dumps(asdict(provenance)))


def has_pairs(workspace: Workspace) -> bool:
    return (workspace.root / "pairs.parquet").is_file()


def pairs_path(workspace: Workspace) -> Path:
    if not has_pairs(workspace):
        raise UsageError(f"The workspace {workspace.shown()} has no pairs yet. Run `sslsdata segment-corpus` first.")
    return workspace.root / "pairs.parquet"


def read_pairs(workspace: Workspace) -> Iterator[Pair]:
    """In order of piece, then of sentence."""
    path = pairs_path(workspace)
    return iter(_parse(path, digest_of(path)))


@lru_cache(maxsize=1)
def _parse(path: Path, digest: str) -> list[Pair]:
    """The report and the summary of one run both read them."""
    with open_table(path) as file:
        batches = file.iter_batches(batch_size=4096)
        return [pair for batch in batches for pair in msgspec.convert(batch.to_pylist(), list[Pair])]


def read_provenance(workspace: Workspace) -> Provenance:
    with open_table(pairs_path(workspace)) as file:
        return msgspec.json.decode(metadata_of(file)["provenance"], type=Provenance)


def has_current_pairs(workspace: Workspace, pieces: Sequence[Piece]) -> bool:
    return has_pairs(workspace) and read_provenance(workspace).corpus_key == corpus_key(pieces)


def require_current_pairs(workspace: Workspace, pieces: Sequence[Piece]) -> None:
    if read_provenance(workspace).corpus_key != corpus_key(pieces):
        raise UsageError("The corpus has changed since the pairs were cut. Run `sslsdata segment-corpus` first.")


def write_timelines(workspace: Workspace, timelines: Mapping[str, Sequence[int]]) -> None:
    rows = ({"piece_id": piece_id, "boundary": values} for piece_id, values in timelines.items())
    write_rows(workspace.root / "cache/timelines.parquet", rows, _TIMELINES)


def read_timelines(workspace: Workspace) -> dict[str, list[int]]:
    """By `piece_id`, the scorer's chance of a boundary in percent, at even steps over the piece. Empty without one."""
    try:
        return {row["piece_id"]: row["boundary"] for row in read_rows(workspace.root / "cache/timelines.parquet")}
    except (FileNotFoundError, DamagedTableError):
        return {}
