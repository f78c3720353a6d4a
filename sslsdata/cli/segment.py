from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import PATH, finish, held, takes, workspace_option
from sslsdata.corpora.options import ReadingOptions
from sslsdata.pipeline.files import STEPS
from sslsdata.runner.options import WorkerOptions
from sslsdata.stages.segment.options import SegmentOptions


@click.command("segment-corpus", short_help="The main job: cut captioned videos into video-sentence pairs.")
@click.argument("videos", type=PATH, required=False)
@workspace_option
@takes(*STEPS["segment-corpus"])
def command(videos: Path | None, workspace_path: Path, **given: Any) -> None:
    """Cut captioned videos into one clip per sentence, pairs.parquet and report.html.

    VIDEOS is a folder or one file. Without it, the workspace's corpus is read again as it was last time.
    A second run does only what has changed.
    """
    from sslsdata.pipeline.segment import cut_corpus

    options, workers = SegmentOptions.of(given), WorkerOptions.of(given).chosen()
    with held(workspace_path, create=videos is not None) as workspace:
        finish(cut_corpus(workspace, videos, ReadingOptions.among(given), options, workers))
