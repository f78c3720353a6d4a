from pathlib import Path
from typing import Any

import click

from sslsdata.backbones.options import ExtractOptions
from sslsdata.cli.common import finish, held, takes, workspace_option
from sslsdata.pipeline.files import STEPS
from sslsdata.runner.options import WorkerOptions


@click.command("extract-features")
@workspace_option
@takes(*STEPS["extract-features"])
def command(workspace_path: Path, **given: Any) -> None:
    """Compute visual features for the workspace's corpus.

    Features that are already stored are kept, so a stopped run goes on where it was.
    """
    from sslsdata.stages.extract.stage import extract_features

    with held(workspace_path) as workspace:
        finish(extract_features(workspace, ExtractOptions.of(given), WorkerOptions.of(given).chosen()))
