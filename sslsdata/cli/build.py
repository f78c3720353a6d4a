from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import finish, held, takes, workspace_option
from sslsdata.corpora.options import BuildOptions
from sslsdata.pipeline.files import STEPS
from sslsdata.runner.options import ProcessOptions


@click.command("build-benchmark", short_help="Group or chunk a corpus into pieces, with splits and labels.")
@workspace_option
@takes(*STEPS["build-benchmark"])
@click.option("--dry-run", is_flag=True, help="Count pieces and sentences, and write nothing.")
def command(workspace_path: Path, dry_run: bool, **given: Any) -> None:
    """Group or chunk a corpus into pieces, with splits and boundary labels.

    ROOT is the corpus as its makers distribute it, or for `folder` your own videos. It defaults to the current folder.
    """
    from sslsdata.pipeline.build import build_benchmark
    from sslsdata.stages.ingest.stage import count_corpus

    options, workers = BuildOptions.of(given), ProcessOptions.of(given).chosen()
    if dry_run:
        return finish(count_corpus(options, workers))
    with held(workspace_path, create=True) as workspace:
        finish(build_benchmark(workspace, options, workers))
