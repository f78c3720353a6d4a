from pathlib import Path

import click

from sslsdata.cli.common import finish, workspace_option
from sslsdata.models.architecture import DEFAULT_TEXT_MODEL


@click.command("embed-captions")
@click.option(
    "--model",
    metavar="NAME",
    help=f"A model hub id or a folder.  [default: the one last used, or else {DEFAULT_TEXT_MODEL}]",
)
@workspace_option
def command(model: str | None, workspace_path: Path) -> None:
    """Store BERT's token vectors for every caption."""
    from sslsdata.stages.embed.stage import embed_captions
    from sslsdata.store.workspace import Workspace

    with Workspace.at(workspace_path).locked() as workspace:
        finish(embed_captions(workspace, model))
