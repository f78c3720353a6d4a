from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import finish, held, takes, workspace_option
from sslsdata.export.formats.table import FORMATS
from sslsdata.export.options import ExportOptions
from sslsdata.pipeline.files import STEPS
from sslsdata.runner.options import ProcessOptions

_FORMATS = "\b\nFORMAT       is for\n" + "\n".join(f"{name:<13}{kind.purpose}" for name, kind in FORMATS.items())


@click.command("export", short_help="Write the pairs for a trainer, as subtitles, or for ELAN.", epilog=_FORMATS)
@workspace_option
@takes(*STEPS["export"])
def command(workspace_path: Path, **given: Any) -> None:
    """Write the pairs to the folder OUT, with a data card.

    OUT is new, empty or an earlier export, which is replaced. Files that you added or edited are never lost.
    """
    from sslsdata.export.stage import export_pairs

    with held(workspace_path) as workspace:
        finish(export_pairs(workspace, ExportOptions.of(given), ProcessOptions.of(given).chosen()))
