from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import config_option, finish, held, takes, workspace_option
from sslsdata.pipeline.files import read_train_options
from sslsdata.training.options import RecipeOptions, TrainOptions
from sslsdata.training.paper.options import PaperOptions


@click.command("paper-tables", short_help="Train and score the comparisons of the SignBD paper.")
@config_option
@workspace_option
@takes(RecipeOptions, PaperOptions)
def command(config: Path | None, workspace_path: Path, **given: Any) -> None:
    """Print the paper's Tables 2 to 6 and its beta sweep for this workspace's corpus, as Markdown.

    It trains 18 models, all with the same settings and budget. Finished runs are not done again.
    """
    from sslsdata.training.paper.runs import make_tables

    recipe = read_train_options(config, RecipeOptions.among(given))
    if not isinstance(recipe, TrainOptions):
        raise click.UsageError(f"{config} trains the sign tagger, which is no model of the paper.")
    with held(workspace_path) as workspace:
        finish(make_tables(workspace, recipe, PaperOptions.of(given)))
