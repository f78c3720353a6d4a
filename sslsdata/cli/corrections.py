from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import PATH, finish, worker_options, workspace_option


@click.command("import-corrections", short_help="Take a signer's corrections back, and cut again around them.")
@click.argument("path", type=PATH, required=False)
@workspace_option
@click.option("--accept-unchanged", is_flag=True, help="ELAN: also fix the annotations that were left as exported.")
@click.option("--tier", default="SENTENCE", show_default=True, help="ELAN: the tier that holds the sentences.")
@click.option(
    "--take-back",
    multiple=True,
    metavar="ID|VIDEO|FILE",
    help="Set aside the corrections of a pair, of a video, or from an imported file or folder.",
)
@click.option(
    "--same-times", multiple=True, metavar="VIDEO", help="Apply the corrections of a replaced video to its new file."
)
@worker_options
def command(workspace_path: Path, processes: int | None, gpus: int | None, ray: str | None, **options: Any) -> None:
    """Take a signer's corrections back, and repeat the last cut around them.

    PATH is a file saved from report.html, an ELAN file, or a folder of them. A corrected span stays fixed in every
    later run, and `train` uses it as a label. Deleting an exported annotation in ELAN rejects its pair.
    """
    if not (options["path"] or options["take_back"] or options["same_times"]):
        raise click.UsageError("Give PATH: a file saved from report.html, an ELAN file, or a folder of them.")

    from sslsdata.corrections.record import CorrectionOptions
    from sslsdata.pipeline.corrections import import_corrections
    from sslsdata.runner.workers import choose_workers
    from sslsdata.store.workspace import Workspace

    with Workspace.at(workspace_path).locked() as workspace:
        workers = choose_workers(processes=processes, gpus=gpus, ray=ray)
        finish(import_corrections(workspace, CorrectionOptions(**options), workers))
