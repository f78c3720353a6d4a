import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import PATH, finish, workspace_option
from sslsdata.outcome import Outcome


@click.command("evaluate", short_help="Score the pairs against true times, beside the blind baseline.")
@workspace_option
@click.option("--truth", type=PATH, help="A table of video, start, end and text.  [default: the corpus's labels]")
@click.option(
    "--split",
    type=click.Choice(["train", "dev", "test", "all"]),
    help="The pieces to score.  [default: test for a checkpoint against labels, else all]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(workspace_path: Path, as_json: bool, **options: Any) -> None:
    """Score the pairs against true times, beside the blind baseline, and add the result to the report."""
    from sslsdata.report.write import write_report
    from sslsdata.stages.evaluate.stage import EvaluateOptions, describe_evaluation, evaluate_pairs
    from sslsdata.store.workspace import Workspace

    with Workspace.at(workspace_path).locked() as workspace:
        evaluation = evaluate_pairs(workspace, EvaluateOptions(**options))
        write_report(workspace)
    finish(Outcome((json.dumps(asdict(evaluation), indent=2),) if as_json else tuple(describe_evaluation(evaluation))))
