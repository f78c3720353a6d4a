"""Makes the features and embeddings that a checkpoint needs before it can score."""

from collections.abc import Sequence
from dataclasses import fields

from sslsdata.backbones.backbone import options_for
from sslsdata.errors import UsageError
from sslsdata.evidence.checkpoint import ModelScorer
from sslsdata.evidence.motion import builtin_scorer
from sslsdata.evidence.scorer import Scorer
from sslsdata.models.checkpoints import Checkpoint
from sslsdata.outcome import Outcome
from sslsdata.records import FeatureSpec, Piece
from sslsdata.runner.workers import Workers
from sslsdata.stages.embed.stage import embed_texts
from sslsdata.stages.extract.stage import extract_features
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.features import IMPORTED, FeatureStore, imported_features
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace


def prepare_scorer(
    workspace: Workspace, source: str, checkpoint: Checkpoint, workers: Workers, *, visual_only: bool
) -> tuple[Scorer, Outcome]:
    if checkpoint.is_silent:
        return builtin_scorer(workspace), Outcome(("The checkpoint learnt little, so the built-in scorer stands in.",))
    pieces = read_pieces(workspace)
    outcome = _prepare_features(workspace, pieces, checkpoint.features, workers)
    embeddings = None
    if checkpoint.text_model and not visual_only:
        texts = (sentence.text for piece in pieces for sentence in piece.sentences)
        outcome += embed_texts(workspace, checkpoint.text_model, texts)
        embeddings = EmbeddingStore(workspace, checkpoint.text_model)
    base = builtin_scorer(workspace) if checkpoint.adds_to_builtin else None
    scorer = ModelScorer(
        source, checkpoint.digest, checkpoint.features, embeddings, checkpoint.prior, checkpoint.label_scheme, base
    )
    return scorer, outcome


def _prepare_features(workspace: Workspace, pieces: Sequence[Piece], wanted: FeatureSpec, workers: Workers) -> Outcome:
    store = FeatureStore(workspace, wanted)
    imported = imported_features(workspace)
    if imported and (wanted.backbone == IMPORTED or not any(piece.has_video for piece in pieces)):
        if imported.spec != wanted:
            differences = "; ".join(
                f"{field.name} {getattr(imported.spec, field.name)} against {getattr(wanted, field.name)}"
                for field in fields(wanted)
                if getattr(imported.spec, field.name) != getattr(wanted, field.name)
            )
            raise UsageError(
                f"The workspace's features are not those that the checkpoint was trained on: {differences}. "
                "Import matching ones with `sslsdata build-benchmark --features DIR`, or run `sslsdata train` on these."
            )
        return Outcome()
    # With all of them stored, the weights that made them need not be at hand.
    if store.index().keys() >= {store.key(piece) for piece in pieces}:
        return Outcome()
    return extract_features(workspace, options_for(wanted), workers)
