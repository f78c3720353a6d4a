from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import PATH, finish, processes_option, workspace_option
from sslsdata.cli.corpus_options import corpus_options, given


@click.command("build-benchmark", short_help="Group or chunk a corpus into pieces, with splits and labels.")
@click.argument("corpus", type=click.Choice(["phoenix", "how2sign", "openasl", "folder"]))
@click.argument("root", type=PATH, default=".")
@workspace_option
@click.option("--dry-run", is_flag=True, help="Count pieces and sentences, and write nothing.")
@click.option("--labelled", is_flag=True, help="folder: caption times are the true times of the signing.")
@click.option("--labels", metavar="SCHEME", help="Boundary labels: sba, fba:K or vba:BETA.  [default: vba:0.2]")
@click.option(
    "--grouping",
    type=click.Choice(["run", "date", "broadcast", "paper"]),
    help="phoenix: which clips form a piece.  [default: run]",
)
@click.option("--splits", type=click.Choice(["hash", "official"]), help="How to split a corpus.  [default: hash]")
@click.option("--max-seconds", type=float, help="how2sign, openasl: the longest piece.  [default: 120]")
@click.option("--features", type=PATH, help="A folder of .npy or .pose files to take in place of video.")
@click.option("--feature-rate", type=float, help="Frames a second of the features' video.  [default: 25]")
@click.option("--feature-stride", type=int, help="Frames from one row of features to the next.  [default: 1]")
@click.option("--feature-window", type=int, help="Frames that each row of features saw.  [default: 1]")
@corpus_options
@processes_option
def command(workspace_path: Path, dry_run: bool, processes: int | None, **options: Any) -> None:
    """Group or chunk a corpus into pieces, with splits and boundary labels.

    ROOT is the corpus as its makers distribute it, or for `folder` your own videos. It defaults to the current folder.
    """
    from sslsdata.pipeline.build import build_benchmark
    from sslsdata.runner.workers import Workers
    from sslsdata.stages.ingest.options import BuildOptions
    from sslsdata.stages.ingest.stage import count_corpus
    from sslsdata.store.workspace import Workspace

    build, workers = BuildOptions(**given(options)), Workers(processes)
    if dry_run:
        return finish(count_corpus(build, workers))
    with Workspace.at(workspace_path).locked(create=True) as workspace:
        finish(build_benchmark(workspace, build, workers))
