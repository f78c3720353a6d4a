"""What a cut writes: pairs.parquet with a note of how it was cut, verdicts.parquet and words.parquet."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from sslsdata.alignment.calibration import Calibration
from sslsdata.alignment.verdicts import Verdict
from sslsdata.errors import UsageError
from sslsdata.records import Pair, Piece
from sslsdata.store.parquet import metadata_of, open_table, read_records, write_records
from sslsdata.store.pieces import corpus_key, read_pieces
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True)
class Provenance:
    """How pairs were cut. `scorer` is for people to read; `checkpoint` is a digest, where one scored the videos.

    `method` is a key of all that decides the raw confidences, by which a sample knows the cut that it speaks of.
    `seen` names the pieces that the checkpoint was trained on.
    """

    corpus_key: str
    decoder: str
    scorer: str
    checkpoint: str | None = None
    min_confidence: float | None = None
    length_bias: str = ""
    method: str = ""
    calibration: Calibration | None = None
    trained_on: str = ""
    seen: tuple[str, ...] = ()

    def calibrated(self, raw: float) -> float:
        return self.calibration.apply(raw) if self.calibration else raw


def write_pairs(workspace: Workspace, pairs: Iterable[Pair], provenance: Provenance) -> None:
    write_records(workspace.root / "pairs.parquet", pairs, Pair, provenance=json.dumps(asdict(provenance)))


def has_pairs(workspace: Workspace) -> bool:
    return (workspace.root / "pairs.parquet").is_file()


def pairs_path(workspace: Workspace) -> Path:
    if not has_pairs(workspace):
        raise UsageError(f"The workspace has no pairs yet. Run {workspace.command('segment-corpus')} first.")
    return workspace.root / "pairs.parquet"


def read_pairs(workspace: Workspace) -> list[Pair]:
    """In order of piece, then of sentence."""
    return read_records(pairs_path(workspace), Pair)


def read_provenance(workspace: Workspace) -> Provenance:
    with open_table(pairs_path(workspace)) as file:
        return msgspec.json.decode(metadata_of(file)["provenance"], type=Provenance)


def has_current_pairs(workspace: Workspace) -> bool:
    return has_pairs(workspace) and read_provenance(workspace).corpus_key == corpus_key(read_pieces(workspace))


def require_current_pairs(workspace: Workspace, pieces: Sequence[Piece]) -> None:
    if read_provenance(workspace).corpus_key != corpus_key(pieces):
        raise UsageError(f"The corpus has changed since the pairs were cut. Run {workspace.command('segment-corpus')}.")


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
            is_borne_out=verdict.is_confirmed,
            set_aside=list(verdict.set_aside),
            cue_seconds=[cue for cue, _ in verdict.lags],
            lag_seconds=[lag for _, lag in verdict.lags],
        )
        for piece, verdict in verdicts
    )
    write_records(workspace.root / "verdicts.parquet", rows, VerdictRow)


def read_verdicts(workspace: Workspace) -> list[VerdictRow]:
    return read_records(path, VerdictRow) if (path := workspace.root / "verdicts.parquet").is_file() else []


@dataclass(frozen=True)
class FoundWord:
    """A word of the pair `id`, as its sentence writes it, with the probability that it is signed at these seconds."""

    id: str
    video: str
    word: str
    start: float
    end: float
    score: float


def write_words(workspace: Workspace, words: Sequence[FoundWord]) -> None:
    """Without any, there is no file."""
    if words:
        write_records(workspace.root / "words.parquet", words, FoundWord)
    else:
        (workspace.root / "words.parquet").unlink(missing_ok=True)
