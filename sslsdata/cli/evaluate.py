from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import finish, held, takes, workspace_option
from sslsdata.pipeline.files import STEPS
from sslsdata.stages.evaluate.options import EvaluateOptions


@click.command("evaluate", short_help="Score the pairs against true times, beside the blind baseline.")
@workspace_option
@takes(*STEPS["evaluate"])
def command(workspace_path: Path, **given: Any) -> None:
    """Score the pairs against true times, beside the blind baseline, and add the result to the report."""
    from sslsdata.pipeline.evaluate import evaluate

    with held(workspace_path) as workspace:
        finish(evaluate(workspace, EvaluateOptions.of(given)))
