from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import PATH, finish, held, say, takes, workspace_option
from sslsdata.outcome import Outcome
from sslsdata.runner.options import WorkerOptions


@click.command("run", short_help="Carry out every stage of a pipeline file.")
@click.argument("pipeline_path", metavar="PIPELINE.toml", type=PATH)
@click.argument("root", type=PATH, required=False)
@click.option("--features", type=PATH, help="Import these features, and skip extraction.")
@workspace_option
@takes(WorkerOptions)
def command(pipeline_path: Path, workspace_path: Path, **given: Any) -> None:
    """Carry out every stage of a pipeline file. A second run does only what has changed.

    ROOT is the corpus, if it is not where the file says.
    """
    from sslsdata.pipeline.run import plan_pipeline

    places = {name: given[name] for name in ("root", "features") if given[name]}
    steps, failures = plan_pipeline(pipeline_path, places, WorkerOptions.among(given)), 0
    with held(workspace_path, create="build-benchmark" in steps) as workspace:
        for name, step in steps.items():
            # Files that fail in one step do not stop the next.
            outcome = step(workspace)
            say("\n".join([f"== {name}", *outcome.lines, ""]))
            failures += outcome.failures
    finish(Outcome(failures=failures))
