from pathlib import Path

import click

from sslsdata.cli.common import PATH, finish, say, worker_options, workspace_option
from sslsdata.outcome import Outcome


@click.command("run", short_help="Carry out every stage of a pipeline file.")
@click.argument("pipeline_path", metavar="PIPELINE.toml", type=PATH)
@click.argument("root", type=PATH, required=False)
@click.option("--features", type=PATH, help="Import these features, and skip extraction.")
@workspace_option
@worker_options
def command(
    pipeline_path: Path,
    root: Path | None,
    features: Path | None,
    workspace_path: Path,
    processes: int | None,
    gpus: int | None,
    ray: str | None,
) -> None:
    """Carry out every stage of a pipeline file. A second run does only what has changed.

    ROOT is the corpus, if it is not where the file says.
    """
    from sslsdata.pipeline.run import read_pipeline, run_pipeline, with_places
    from sslsdata.runner.workers import choose_workers
    from sslsdata.store.workspace import Workspace

    pipeline = with_places(read_pipeline(pipeline_path), root=root, features=features)
    workers, failures = choose_workers(processes=processes, gpus=gpus, ray=ray), 0
    with Workspace.at(workspace_path).locked(create=pipeline.build_benchmark is not None) as workspace:
        for stage, outcome in run_pipeline(workspace, pipeline, workers):
            say("\n".join([f"== {stage}", *outcome.lines, ""]))
            failures += outcome.failures
    finish(Outcome(failures=failures))
