from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import finish, held, takes, workspace_option
from sslsdata.pipeline.files import STEPS
from sslsdata.stages.embed.options import EmbedOptions


@click.command("embed-captions")
@workspace_option
@takes(*STEPS["embed-captions"])
def command(workspace_path: Path, **given: Any) -> None:
    """Store BERT's token vectors for every caption."""
    from sslsdata.stages.embed.stage import embed_captions

    with held(workspace_path) as workspace:
        finish(embed_captions(workspace, EmbedOptions.of(given)))
