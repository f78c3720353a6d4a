"""`extract-features`, for the videos as they are now."""

from dataclasses import replace

from sslsdata.backbones.backbone import choose_backbone
from sslsdata.backbones.options import ExtractOptions
from sslsdata.outcome import Outcome
from sslsdata.report.write import refresh_report
from sslsdata.runner.workers import Workers
from sslsdata.spottings.classifier import Classifier, spot_words
from sslsdata.stages.extract.stage import extract_features
from sslsdata.stages.ingest.stage import take_in_replaced_videos
from sslsdata.store.features import FeatureStore
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace


def extract_from_corpus(workspace: Workspace, options: ExtractOptions, workers: Workers) -> Outcome:
    classifier = None
    # Read first, so that a wrong list is refused before hours of work.
    if options.vocabulary and (backbone := choose_backbone(options)).weights:
        classifier = Classifier.of(backbone.weights.path, options.vocabulary)
    outcome = take_in_replaced_videos(workspace, workers) + extract_features(workspace, options, workers)
    if classifier:
        store = FeatureStore(workspace, backbone.spec)
        outcome += spot_words(classifier, store, read_pieces(workspace), replace(workers, gpus=0))
    refresh_report(workspace)
    return outcome
