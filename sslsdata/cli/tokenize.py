from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import finish, held, takes, workspace_option
from sslsdata.pipeline.files import STEPS
from sslsdata.runner.options import ProcessOptions
from sslsdata.signs.options import TokenizeOptions


@click.command("tokenize-signs", short_help="Divide each pair into signs, and give each sign one feature vector.")
@workspace_option
@takes(*STEPS["tokenize-signs"])
def command(workspace_path: Path, **given: Any) -> None:
    """Divide each pair into sign segments, and average its features over each, as in SAGE.

    Tags come from --tags, from a tagger that `sslsdata train --model sign-tagger` made, or else from a built-in rule on
    changes in the features. `sslsdata export --tokens` writes the result for a trainer. See docs/signs.md.
    """
    from sslsdata.pipeline.tokenize import tokenize_signs

    with held(workspace_path) as workspace:
        finish(tokenize_signs(workspace, TokenizeOptions.of(given), ProcessOptions.of(given).chosen()))
