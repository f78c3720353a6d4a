from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import PATH, finish, worker_options, workspace_option
from sslsdata.cli.corpus_options import corpus_options, given


@click.command("segment-corpus", short_help="The main job: cut captioned videos into video-sentence pairs.")
@click.argument("videos", type=PATH, required=False)
@workspace_option
@corpus_options
@click.option("--checkpoint", metavar="PATH|HUB_ID|none", help="A trained model.  [default: the workspace's, if any]")
@click.option("--visual-only", is_flag=True, help="Let the checkpoint score without reading the captions.")
@click.option(
    "--decoder",
    type=click.Choice(["align", "segopt", "proportional", "cues"]),
    help="The aligner, the paper's SegOpt, the blind baseline, or the cue times as they are.  [default: align]",
)
@click.option(
    "--placement",
    type=click.Choice(["uncertainty", "peak", "centre", "widen"]),
    help="segopt: where to cut within a run of boundary frames.  [default: uncertainty]",
)
@click.option("--adjust-count/--no-adjust-count", default=True, help="segopt: insert and remove boundaries.")
@click.option("--min-confidence", type=float, metavar="P", help="Reject pairs that are less sure than this, 0 to 1.")
@click.option("--clips/--no-clips", default=True, help="Write a clip for each pair, or give the times only.")
@worker_options
def command(
    videos: Path | None, workspace_path: Path, processes: int | None, gpus: int | None, ray: str | None, **options: Any
) -> None:
    """Cut captioned videos into one clip per sentence, pairs.parquet and report.html.

    VIDEOS is a folder or one file. Without it, the workspace's corpus is read again as it was last time.
    A second run does only what has changed.
    """
    from sslsdata.pipeline.build import corpus_to_cut
    from sslsdata.pipeline.segment import checkpoint_to_use, segment_corpus
    from sslsdata.runner.workers import choose_workers
    from sslsdata.stages.segment.options import SegmentOptions
    from sslsdata.store.workspace import Workspace

    cut = SegmentOptions(**given({field.name: options.pop(field.name) for field in fields(SegmentOptions)}))
    with Workspace.at(workspace_path).locked(create=videos is not None) as workspace:
        corpus = corpus_to_cut(workspace, videos, given(options))
        # Counting GPUs loads torch, which the built-in scorer does without.
        workers = choose_workers(
            processes=processes, gpus=gpus if gpus or checkpoint_to_use(workspace, cut) else 0, ray=ray
        )
        finish(segment_corpus(workspace, corpus, cut, workers))
