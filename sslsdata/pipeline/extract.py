"""`extract-features`, for the videos as they are now."""

from sslsdata.backbones.options import ExtractOptions
from sslsdata.outcome import Outcome
from sslsdata.runner.workers import Workers
from sslsdata.stages.extract.stage import extract_features
from sslsdata.stages.ingest.stage import take_in_replaced_videos
from sslsdata.store.workspace import Workspace


def extract_from_corpus(workspace: Workspace, options: ExtractOptions, workers: Workers) -> Outcome:
    return take_in_replaced_videos(workspace, workers) + extract_features(workspace, options, workers)
