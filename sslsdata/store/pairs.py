"""What a cut writes: pairs.parquet with a note of how it was cut, verdicts.parquet, and what the report draws."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
import pyarrow as pa

from sslsdata.alignment.confidence import CorpusCalibration, Verdict
from sslsdata.alignment.placement import Placement
from sslsdata.errors import UsageError
from sslsdata.records import PAIR_ORIGIN, Pair, Piece, Span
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
    | dict.fromkeys(("duplicate_of", *PAIR_ORIGIN), pa.string())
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
    trained_on: str = ""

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


_WITHHELD_FILE = "cache/withheld.parquet"
_WITHHELD = pa.schema(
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
        dict(zip(_WITHHELD.names, (piece_id, position, each.span.start, each.span.end, each.confidence), strict=True))
        for piece_id, own in placements.items()
        for position, each in own.items()
    )
    write_rows(workspace.root / _WITHHELD_FILE, rows, _WITHHELD)


def read_withheld(workspace: Workspace) -> dict[str, dict[int, Placement]]:
    """By `piece_id` and position, on the piece's clock."""
    try:
        rows = read_rows(workspace.root / _WITHHELD_FILE)
    except (FileNotFoundError, DamagedTableError):
        return {}
    placements: dict[str, dict[int, Placement]] = defaultdict(dict)
    for row in rows:
        placements[row["piece_id"]][row["position"]] = Placement(Span(row["start"], row["end"]), row["confidence"])
    return placements


VERDICTS_FILE = "verdicts.parquet"
_VERDICTS = pa.schema(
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
    write_rows(workspace.root / VERDICTS_FILE, map(vars, rows), _VERDICTS)


def read_verdicts(workspace: Workspace) -> list[VerdictRow]:
    path = workspace.root / VERDICTS_FILE
    return [VerdictRow(**row) for row in read_rows(path)] if path.is_file() else []
