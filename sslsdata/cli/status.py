from pathlib import Path

import click

from sslsdata.cli.common import finish, workspace_option
from sslsdata.outcome import Outcome
from sslsdata.store.workspace import Workspace


@click.command("status")
@workspace_option
def command(workspace_path: Path) -> None:
    """Show what is done, stale or failed, and why."""
    from sslsdata.pipeline.status import describe_status

    finish(Outcome(tuple(describe_status(Workspace.at(workspace_path)))))
