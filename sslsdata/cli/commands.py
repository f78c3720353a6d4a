"""The commands that need more than their row of COMMANDS gives, and the making of all others from their rows."""

from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import PATH, config_option, finish, say, takes, workspace_option, workspace_option_at
from sslsdata.corpora.options import BuildOptions, ReadingOptions
from sslsdata.outcome import Outcome
from sslsdata.pipeline.commands import COMMANDS
from sslsdata.pipeline.files import read_train_options
from sslsdata.runner.options import ProcessOptions, WorkerOptions
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.workspace import Workspace
from sslsdata.training.options import RecipeOptions, TrainOptions
from sslsdata.training.paper.options import PaperOptions


def from_row(name: str) -> click.Command:
    row = COMMANDS[name]

    @click.command(name, help=row.help, short_help=row.help.partition("\n")[0])
    @workspace_option
    @takes(*row.options)
    def command(workspace_path: Path, **given: Any) -> None:
        step = row.prepare(given)
        with Workspace.at(workspace_path).locked() as workspace:
            finish(step(workspace))

    return command


@click.command("segment-corpus", short_help="The main job: cut captioned videos into video-sentence pairs.")
@click.argument("videos", type=PATH, required=False)
@workspace_option
@takes(*COMMANDS["segment-corpus"].options)
def segment(videos: Path | None, workspace_path: Path, **given: Any) -> None:
    """Cut captioned videos into one clip per sentence, pairs.parquet and report.html.

    VIDEOS is a folder or one file. Without it, the workspace's corpus is read again as it was last time.
    A second run does only what has changed.
    """
    from sslsdata.pipeline.segment import cut_corpus

    options, workers = SegmentOptions.of(given), WorkerOptions.of(given).chosen()
    with Workspace.at(workspace_path).locked(create=videos is not None) as workspace:
        finish(cut_corpus(workspace, videos, ReadingOptions.among(given), options, workers))


@click.command("build-benchmark", short_help="Group or chunk a corpus into pieces, with splits and labels.")
@workspace_option
@takes(*COMMANDS["build-benchmark"].options)
@click.option("--dry-run", is_flag=True, help="Count pieces and sentences, and write nothing.")
def build(workspace_path: Path, dry_run: bool, **given: Any) -> None:
    """Group or chunk a corpus into pieces, with splits and boundary labels.

    ROOT is the corpus as its makers distribute it, or for `folder` your own videos. It defaults to the current folder.
    """
    from sslsdata.pipeline.build import build_benchmark
    from sslsdata.stages.ingest.stage import count_corpus

    options, workers = BuildOptions.of(given), ProcessOptions.of(given).chosen()
    if dry_run:
        return finish(count_corpus(options, workers))
    with Workspace.at(workspace_path).locked(create=True) as workspace:
        finish(build_benchmark(workspace, options, workers))


@click.command("train", short_help="Train a model on the workspace's corpus, and write a checkpoint.")
@config_option
@workspace_option
@takes(*COMMANDS["train"].options)
def train(config: Path | None, workspace_path: Path, **given: Any) -> None:
    """Train on the workspace's train split, and keep the epoch that is best on dev.

    If nobody has marked sentence boundaries in your videos, use --no-labels: see docs/no-labels.md.
    --model sign-tagger trains the tagger of `tokenize-signs`: see docs/signs.md.

    A run that was stopped goes on when the same command is given again. docs/training.md lists every setting.
    """
    from sslsdata.pipeline.train import train_model

    options = read_train_options(config, given)
    with Workspace.at(workspace_path).locked() as workspace:
        finish(train_model(workspace, options))


@click.command("paper-tables", short_help="Train and score the comparisons of the SignBD paper.")
@config_option
@workspace_option
@takes(RecipeOptions, PaperOptions)
def paper_tables(config: Path | None, workspace_path: Path, **given: Any) -> None:
    """Print the paper's Tables 2 to 6 and its beta sweep for this workspace's corpus, as Markdown.

    It trains 18 models, all with the same settings and budget. Finished runs are not done again.
    """
    from sslsdata.training.paper.runs import make_tables

    recipe = read_train_options(config, RecipeOptions.among(given))
    if not isinstance(recipe, TrainOptions):
        raise click.UsageError(f"{config} trains the sign tagger, which is no model of the paper.")
    with Workspace.at(workspace_path).locked() as workspace:
        finish(make_tables(workspace, recipe, PaperOptions.of(given)))


@click.command("run", short_help="Carry out every stage of a pipeline file.")
@click.argument("pipeline_path", metavar="PIPELINE.toml", type=PATH)
@click.argument("root", type=PATH, required=False)
@click.option("--features", type=PATH, help="Import these features, and skip extraction.")
@workspace_option
@takes(WorkerOptions)
def run(pipeline_path: Path, workspace_path: Path, **given: Any) -> None:
    """Carry out every stage of a pipeline file. A second run does only what has changed.

    ROOT is the corpus, if it is not where the file says.
    """
    from sslsdata.pipeline.run import plan_pipeline

    places = {name: given[name] for name in ("root", "features") if given[name]}
    steps, failures = plan_pipeline(pipeline_path, places, WorkerOptions.among(given)), 0
    with Workspace.at(workspace_path).locked(create="build-benchmark" in steps) as workspace:
        for name, step in steps.items():
            # Files that fail in one step do not stop the next.
            outcome = step(workspace)
            say("\n".join([f"== {name}", *outcome.lines, ""]))
            failures += outcome.failures
    finish(Outcome(failures=failures))


@click.command("demo", short_help="Make a small synthetic corpus and cut it.")
@workspace_option_at("demo")
def demo(workspace_path: Path) -> None:
    """Make a small synthetic corpus and cut it, in a workspace of its own."""
    from sslsdata.pipeline.demo import run_demo

    with Workspace.at(workspace_path).locked(create=True) as workspace:
        finish(run_demo(workspace))


@click.command("status")
@workspace_option
def status(workspace_path: Path) -> None:
    """Show what is done, stale or failed, and why."""
    from sslsdata.pipeline.status import describe_status

    finish(Outcome(tuple(describe_status(Workspace.at(workspace_path)))))
