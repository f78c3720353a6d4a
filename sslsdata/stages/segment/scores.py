"""A scorer's evidence, computed once and then read from the workspace."""

from collections.abc import Callable, Sequence
from functools import partial

from sslsdata.progress import track
from sslsdata.records import Piece
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers
from sslsdata.segmentation.evidence import Evidence, combined
from sslsdata.stages.segment.scorers import BuiltinScorer, Scorer
from sslsdata.store.cache import Cache
from sslsdata.store.features import imported_features
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace


def evidence_of(
    workspace: Workspace, scorer: Scorer, piece: Piece, features: Entry | None, seat: Seat
) -> tuple[Evidence, bool]:
    """The evidence, and whether any of it had to be computed."""
    cache, key = Cache(workspace, "scores"), scorer.key(piece, features)
    stored = cache.read_evidence(key)
    evidence = stored or scorer.score(piece, features, seat)
    if not stored:
        cache.write_evidence(key, evidence)
    if not scorer.adds_to:
        return evidence, not stored
    base, was_scored = evidence_of(workspace, scorer.adds_to, piece, features, seat)
    return combined(evidence, base), was_scored or not stored


def builtin_scorer(workspace: Workspace) -> BuiltinScorer:
    store = imported_features(workspace)
    return BuiltinScorer(store.spec if store else None)


def builtin_scores(
    workspace: Workspace, pieces: Sequence[Piece], workers: Workers
) -> tuple[list[Piece], Callable[[Piece], Evidence]]:
    """The pieces that the built-in scorer can score, and a function that gives the evidence of each."""
    scorer, store = builtin_scorer(workspace), imported_features(workspace)
    stored = store.index() if store else {}
    features = {piece.piece_id: stored.get(store.key(piece)) if store else None for piece in pieces}
    tasks = [(piece, features[piece.piece_id]) for piece in pieces]
    results = track(run_tasks(partial(_score, workspace, scorer), tasks, workers), "Scoring motion", len(tasks))
    failed = {piece.piece_id for (piece, _), result in results if isinstance(result, Failure)}

    def read(piece: Piece) -> Evidence:
        return evidence_of(workspace, scorer, piece, features[piece.piece_id], Seat("cpu", 1))[0]

    return [piece for piece in pieces if piece.piece_id not in failed], read


def _score(workspace: Workspace, scorer: Scorer, task: tuple[Piece, Entry | None], seat: Seat) -> None:
    evidence_of(workspace, scorer, *task, seat)
