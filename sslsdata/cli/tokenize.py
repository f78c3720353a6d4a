from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import PATH, finish, processes_option, workspace_option


@click.command("tokenize-signs", short_help="Divide each pair into signs, and give each sign one feature vector.")
@workspace_option
@click.option("--tags", type=PATH, help="Another tool's signs: a folder of .npy tags or ELAN files, or a table.")
@click.option("--tier", metavar="NAME", help="The tier of those ELAN files. * is a wildcard.  [default: SIGN]")
@click.option("--tagger", metavar="PATH|none", help="A trained sign tagger.  [default: the workspace's, if any]")
@click.option("--fallback-frames", default=10, show_default=True, help="Divide stretches without signs this finely.")
@click.option("--examples", default=8, show_default=True, help="Pairs to show as filmstrips in the report.")
@processes_option
def command(workspace_path: Path, processes: int | None, **given: Any) -> None:
    """Divide each pair into sign segments, and average its features over each, as in SAGE.

    Tags come from --tags, from a tagger that `sslsdata train --model sign-tagger` made, or else from a built-in rule on
    changes in the features. `sslsdata export --tokens` writes the result for a trainer. See docs/signs.md.
    """
    from sslsdata.pipeline.tokenize import TokenizeOptions, tokenize_signs
    from sslsdata.runner.workers import Workers
    from sslsdata.store.workspace import Workspace

    options = TokenizeOptions(**given)
    with Workspace.at(workspace_path).locked() as workspace:
        finish(tokenize_signs(workspace, options, Workers(processes)))
