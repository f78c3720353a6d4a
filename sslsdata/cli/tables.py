from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import finish, workspace_option
from sslsdata.cli.train import recipe_options, train_options
from sslsdata.models.architecture import MODELS


@click.command("paper-tables", short_help="Train and score the comparisons of the SignBD paper.")
@workspace_option
@recipe_options
@click.option(
    "--placement",
    type=click.Choice(["uncertainty", "peak", "centre", "widen"]),
    default="uncertainty",
    show_default=True,
    help="Where SegOpt cuts within a run of boundary frames. The default is the paper's Eq. 8.",
)
@click.option(
    "--sweep-model", type=click.Choice(MODELS), default="signbd", show_default=True, help="For the label schemes."
)
@click.option("--sweep-minutes", type=float, help="CPU time for each label scheme.  [default: as the others]")
def command(
    workspace_path: Path,
    config: Path | None,
    placement: str,
    sweep_model: str,
    sweep_minutes: float | None,
    **given: Any,
) -> None:
    """Print the paper's Tables 2 to 6 and its beta sweep for this workspace's corpus, as Markdown.

    It trains 18 models, all with the same settings and budget. Finished runs are not done again.
    """
    from sslsdata.store.workspace import Workspace

    options = train_options(config, given)
    with Workspace.at(workspace_path).locked() as workspace:
        from sslsdata.training.paper.runs import make_tables

        finish(
            make_tables(workspace, options, sweep_model=sweep_model, sweep_minutes=sweep_minutes, placement=placement)
        )
