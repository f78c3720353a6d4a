"""`extract-features`, for the videos as they are now."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sslsdata.commands import Step
from sslsdata.corpus.ingest import take_in_replaced_videos
from sslsdata.features.backbone import ExtractOptions
from sslsdata.features.extract import backbone_in, extract_features
from sslsdata.messages import Outcome
from sslsdata.review.report import refresh_report
from sslsdata.runner.workers import WorkerOptions, Workers
from sslsdata.scorers.classifier import Classifier, spot_words
from sslsdata.store.features import FeatureStore
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace

OPTIONS = (ExtractOptions, WorkerOptions)
HELP = "Features that are already stored are kept, so a stopped run goes on where it was."


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(
        partial(extract_from_corpus, options=ExtractOptions.of(given), workers=WorkerOptions.of(given).chosen())
    )


def extract_from_corpus(workspace: Workspace, options: ExtractOptions, workers: Workers) -> Outcome:
    classifier = None
    # Read first, so that a wrong list is refused before hours of work.
    if options.vocabulary and (backbone := backbone_in(workspace, options)).weights:
        classifier = Classifier.of(backbone.weights.path, options.vocabulary)
    outcome = take_in_replaced_videos(workspace, workers) + extract_features(workspace, options, workers)
    if classifier:
        store = FeatureStore(workspace, backbone.spec)
        outcome += spot_words(classifier, store, read_pieces(workspace), replace(workers, gpus=0))
    refresh_report(workspace)
    train = "train" if any(piece.is_labelled for piece in read_pieces(workspace)) else "train --no-labels"
    return replace(outcome, next_step=f"Next, you can train a model on them: {workspace.command(train)}")
