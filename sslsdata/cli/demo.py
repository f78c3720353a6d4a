from pathlib import Path

import click

from sslsdata.cli.common import PATH, finish


@click.command("demo", short_help="Make a small synthetic corpus and cut it.")
@click.option("-w", "--workspace", "workspace_path", type=PATH, default="demo", show_default=True, help="Its folder.")
def command(workspace_path: Path) -> None:
    """Make a small synthetic corpus and cut it, in a workspace of its own."""
    from sslsdata.pipeline.demo import run_demo
    from sslsdata.store.workspace import Workspace

    with Workspace.at(workspace_path).locked(create=True) as workspace:
        finish(run_demo(workspace))
