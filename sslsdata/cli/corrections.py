from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import finish, held, takes, workspace_option
from sslsdata.corrections.options import CorrectionOptions
from sslsdata.runner.options import WorkerOptions


@click.command("import-corrections", short_help="Take a signer's corrections back, and cut again around them.")
@workspace_option
@takes(CorrectionOptions, WorkerOptions)
def command(workspace_path: Path, **given: Any) -> None:
    """Take a signer's corrections back, and repeat the last cut around them.

    PATH is a file saved from report.html, an ELAN file, or a folder of them. A corrected span stays fixed in every
    later run, and `train` uses it as a label. Deleting an exported annotation in ELAN rejects its pair.
    """
    from sslsdata.pipeline.corrections import import_corrections

    with held(workspace_path) as workspace:
        finish(import_corrections(workspace, CorrectionOptions.of(given), WorkerOptions.of(given).chosen()))
