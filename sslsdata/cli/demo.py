from pathlib import Path

import click

from sslsdata.cli.common import finish, held, workspace_option_at


@click.command("demo", short_help="Make a small synthetic corpus and cut it.")
@workspace_option_at("demo")
def command(workspace_path: Path) -> None:
    """Make a small synthetic corpus and cut it, in a workspace of its own."""
    from sslsdata.pipeline.demo import run_demo

    with held(workspace_path, create=True) as workspace:
        finish(run_demo(workspace))
