"""Makes the features and embeddings that the scorers need."""

from collections.abc import Sequence
from dataclasses import fields

from sslsdata.backbones.backbone import options_for
from sslsdata.errors import UsageError
from sslsdata.evidence.scorer import Scorer
from sslsdata.outcome import Outcome
from sslsdata.poses.features import POSE
from sslsdata.records import FeatureSpec
from sslsdata.runner.workers import Workers
from sslsdata.stages.extract.stage import can_extract, extract_features
from sslsdata.stages.ingest.imports import import_plain_poses
from sslsdata.store.features import IMPORTED, FeatureStore, imported_features
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace


def prepare_inputs(workspace: Workspace, scorers: Sequence[Scorer], workers: Workers) -> Outcome:
    outcome = Outcome()
    for scorer in scorers:
        if scorer.features:
            outcome += _prepare_features(workspace, scorer.features, workers)
        if scorer.text_model:
            from sslsdata.stages.embed.stage import embed_texts

            texts = (text for piece in read_pieces(workspace) for text in piece.texts)
            outcome += embed_texts(workspace, scorer.text_model, texts, gpus=workers.gpus)
    return outcome


def _prepare_features(workspace: Workspace, wanted: FeatureSpec, workers: Workers) -> Outcome:
    imported = imported_features(workspace)
    if imported and imported.spec == wanted:
        return Outcome()
    store, pieces = FeatureStore(workspace, wanted), read_pieces(workspace)
    has_poses = imported and imported.spec.backbone == POSE
    if has_poses and wanted.backbone == IMPORTED and import_plain_poses(store, pieces):
        return Outcome()
    if imported and (wanted.backbone == IMPORTED or not can_extract(wanted.backbone, pieces)):
        differences = "; ".join(
            f"{field.name} {getattr(imported.spec, field.name)} against {getattr(wanted, field.name)}"
            for field in fields(wanted)
            if getattr(imported.spec, field.name) != getattr(wanted, field.name)
        )
        raise UsageError(
            f"The workspace's features are not those that the checkpoint was trained on: {differences}. "
            "Import matching ones with `sslsdata build-benchmark --features DIR`, or run `sslsdata train` on these."
        )
    # With all of them stored, the weights that made them need not be at hand.
    if store.index().keys() >= {store.key(piece) for piece in pieces}:
        return Outcome()
    # A cut with --poses must not put poses in the place of the features that were made for training.
    make_current = wanted.backbone != POSE or not workspace.record.features
    return extract_features(workspace, options_for(wanted), workers, make_current=make_current)
