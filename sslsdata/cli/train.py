from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sslsdata.cli.common import PATH, combined, finish, workspace_option
from sslsdata.models.architecture import MODELS

if TYPE_CHECKING:
    from sslsdata.training.options import TrainOptions

SIGN_TAGGER = "sign-tagger"

recipe_options = combined(
    click.option("--config", type=PATH, metavar="PIPELINE.toml", help="Take settings from this file's [train] table."),
    click.option("--epochs", type=int, help="Passes over the training split.  [default: 60]"),
    click.option("--cpu-minutes", type=float, help="Stop sooner, once training has used this much CPU time."),
    click.option("--stride", type=int, help="Pool the features into steps of this many frames."),
    click.option("--seed", type=int, help="[default: 0]"),
    click.option("--gpus", type=int, help="GPUs to use, one process each.  [default: all there are]"),
)


def train_options(config: Path | None, given: dict[str, Any]) -> "TrainOptions":
    """The command line's options win over the file's."""
    from sslsdata.pipeline.run import read_train_options

    return read_train_options(config, {name: value for name, value in given.items() if value is not None})


@click.command("train", short_help="Train a model on the workspace's corpus, and write a checkpoint.")
@workspace_option
@click.option("--model", type=click.Choice([*MODELS, SIGN_TAGGER]), help="[default: signbd]")
@click.option("--no-labels", is_flag=True, default=None, help="Learn from features and captions alone.")
@click.option("--mix-labels", is_flag=True, default=None, help="With --no-labels: also use the labels there are.")
@recipe_options
@click.option("--processes", type=int, help="Without GPUs, train in this many processes.  [default: 1]")
@click.option("--text/--no-text", default=None, help="Without text, the model needs no captions.  [default: text]")
@click.option("--edge-head/--no-edge-head", default=None, help="Learn sentence edges and pauses.  [default: on]")
@click.option("--match-head/--no-match-head", default=None, help="Match frames to sentences.  [default: on]")
@click.option("--init", metavar="CHECKPOINT", help="Fine-tune this checkpoint: a path or a model hub id.")
@click.option("--signs", metavar="PATH", help="sign-tagger: a table of sign spans, or a folder of ELAN files.")
@click.option("--tier", metavar="NAME", help="sign-tagger: the tiers of glosses. * is a wildcard.  [default: SIGN]")
@click.option("--out", metavar="PATH", help="Also write the checkpoint to this file.")
def command(workspace_path: Path, config: Path | None, **given: Any) -> None:
    """Train on the workspace's train split, and keep the epoch that is best on dev.

    If nobody has marked sentence boundaries in your videos, use --no-labels: see docs/no-labels.md.
    --model sign-tagger trains the tagger of `tokenize-signs`: see docs/signs.md.

    A run that was stopped goes on when the same command is given again. docs/training.md lists every setting.
    """
    from sslsdata.store.workspace import Workspace

    if given["model"] == SIGN_TAGGER:
        return _train_tagger(workspace_path, config, given)
    if given["signs"] or given["tier"]:
        raise click.UsageError(f"--signs and --tier are for --model {SIGN_TAGGER}.")
    options = train_options(config, given)
    with Workspace.at(workspace_path).locked() as workspace:
        from sslsdata.training.train import train_model

        finish(train_model(workspace, options))


def _train_tagger(workspace_path: Path, config: Path | None, given: dict[str, Any]) -> None:
    from sslsdata.pipeline.tagger import read_tagger_options
    from sslsdata.store.workspace import Workspace

    options = read_tagger_options(config, {name: value for name, value in given.items() if value is not None})
    with Workspace.at(workspace_path).locked() as workspace:
        from sslsdata.signs.tagger.train import train_tagger

        finish(train_tagger(workspace, options))
