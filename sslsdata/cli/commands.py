"""The commands that need more than their row of COMMANDS gives, and the making of all others from their rows."""

from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import PATH, command, config_option, finish, say
from sslsdata.corpora.options import BuildOptions, ReadingOptions
from sslsdata.outcome import Outcome
from sslsdata.pipeline.commands import COMMANDS, Step
from sslsdata.pipeline.files import plan_pipeline, read_train_options
from sslsdata.runner.options import ProcessOptions, WorkerOptions
from sslsdata.store.workspace import Workspace
from sslsdata.training.options import RecipeOptions, TrainOptions
from sslsdata.training.paper.options import PaperOptions


def _carry_out(step: Step, workspace: Workspace, *, create: bool = False) -> None:
    with workspace.locked(create=create):
        finish(step(workspace))


def _from_row(name: str) -> click.Command:
    row = COMMANDS[name]
    return command(name, *row.options, help=row.help)(
        lambda workspace, **given: _carry_out(row.prepare(given), workspace)
    )


@command("demo", workspace="demo")
def demo(workspace: Workspace) -> None:
    """Make a small synthetic corpus and cut it, in a workspace of its own."""
    from sslsdata.pipeline.demo import run_demo

    _carry_out(run_demo, workspace, create=True)


@command("segment-corpus", *COMMANDS["segment-corpus"].options)
@click.argument("videos", type=PATH, required=False)
def segment(workspace: Workspace, videos: Path | None, **given: Any) -> None:
    """The main job: cut captioned videos into one clip per sentence, pairs.parquet and report.html.

    VIDEOS is a folder or one file. Without it, the workspace's corpus is read again as it was last time.
    A second run does only what has changed.
    """
    step = COMMANDS["segment-corpus"].prepare(given, videos=videos, reading=ReadingOptions.among(given))
    _carry_out(step, workspace, create=videos is not None)


@command("status")
def status(workspace: Workspace) -> None:
    """Show what is done, stale or failed, and why."""
    from sslsdata.pipeline.status import describe_status

    finish(Outcome(tuple(describe_status(workspace))))


@command("build-benchmark", *COMMANDS["build-benchmark"].options)
@click.option("--dry-run", is_flag=True, help="Count pieces and sentences, and write nothing.")
def build(workspace: Workspace, dry_run: bool, **given: Any) -> None:
    """Group or chunk a corpus into pieces, with splits and boundary labels.

    ROOT is the corpus as its makers distribute it, or for `folder` your own videos. It defaults to the current folder.
    """
    from sslsdata.stages.ingest.stage import count_corpus

    if dry_run:
        return finish(count_corpus(BuildOptions.of(given), ProcessOptions.of(given).chosen()))
    _carry_out(COMMANDS["build-benchmark"].prepare(given), workspace, create=True)


@command("train", *COMMANDS["train"].options)
@config_option
def train(workspace: Workspace, config: Path | None, **given: Any) -> None:
    """Train a model on the train split, and keep the epoch that is best on dev.

    If nobody has marked sentence boundaries in your videos, use --no-labels: see docs/no-labels.md.
    --model sign-tagger trains the tagger of `tokenize-signs`, with defaults of its own: see docs/signs.md.
    A run that was stopped goes on when the same command is given again. docs/training.md explains the settings.
    """
    _carry_out(COMMANDS["train"].prepare(given, options=read_train_options(config, given)), workspace)


@command("paper-tables", RecipeOptions, PaperOptions)
@config_option
def paper_tables(workspace: Workspace, config: Path | None, **given: Any) -> None:
    """Print the SignBD paper's Tables 2 to 7 and its beta sweep for this corpus, as Markdown.

    It trains 20 models, all with the same settings and budget, and two translators.
    Finished runs are not done again.
    """
    from sslsdata.pipeline.paper import print_tables

    recipe, paper = read_train_options(config, RecipeOptions.among(given)), PaperOptions.of(given)
    if not isinstance(recipe, TrainOptions):
        raise click.UsageError(f"{config} trains the sign tagger, which is no model of the paper.")
    _carry_out(lambda held: print_tables(held, recipe, paper), workspace)


@command("run", WorkerOptions)
@click.argument("pipeline_path", metavar="PIPELINE.toml", type=PATH)
@click.argument("root", type=PATH, required=False)
@click.option("--features", type=PATH, help="Import these features, and skip extraction.")
def run(pipeline_path: Path, workspace: Workspace, **given: Any) -> None:
    """Carry out every stage of a pipeline file.

    ROOT is the corpus, if it is not where the file says. A second run does only what has changed.
    """
    places = {name: given[name] for name in ("root", "features") if given[name]}
    steps, failures = plan_pipeline(pipeline_path, places, WorkerOptions.among(given)), 0
    with workspace.locked(create="build-benchmark" in steps):
        for name, step in steps.items():
            # Files that fail in one step do not stop the next.
            outcome = step(workspace)
            say("\n".join([f"== {name}", *outcome.lines, ""]))
            failures += outcome.failures
    finish(Outcome(failures=failures))


@command("clean")
def clean(workspace: Workspace) -> None:
    """Delete the clips and features that the corpus and its pairs no longer need.

    Until then they are kept, and come back for free. That includes the work on videos that are away, so see what
    `sslsdata status` says first.
    """
    from sslsdata.pipeline.clean import delete_spare

    _carry_out(delete_spare, workspace)


_FROM_ROWS = [_from_row(name) for name, row in COMMANDS.items() if row.help]
ALL_COMMANDS = [demo, segment, status, build, *_FROM_ROWS, train, paper_tables, run, clean]
