"""A scorer's evidence, computed once and then read from the workspace."""

from sslsdata.evidence.scorer import Scorer
from sslsdata.records import Piece
from sslsdata.runner.workers import Seat
from sslsdata.segmentation.evidence import Evidence, combined
from sslsdata.store.cache import Cache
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
