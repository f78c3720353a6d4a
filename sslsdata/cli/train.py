from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import config_option, finish, held, takes, workspace_option
from sslsdata.pipeline.files import STEPS, read_train_options


@click.command("train", short_help="Train a model on the workspace's corpus, and write a checkpoint.")
@config_option
@workspace_option
@takes(*STEPS["train"])
def command(config: Path | None, workspace_path: Path, **given: Any) -> None:
    """Train on the workspace's train split, and keep the epoch that is best on dev.

    If nobody has marked sentence boundaries in your videos, use --no-labels: see docs/no-labels.md.
    --model sign-tagger trains the tagger of `tokenize-signs`: see docs/signs.md.

    A run that was stopped goes on when the same command is given again. docs/training.md lists every setting.
    """
    from sslsdata.pipeline.train import train

    options = read_train_options(config, given)
    with held(workspace_path) as workspace:
        finish(train(workspace, options))
