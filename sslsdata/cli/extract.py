from pathlib import Path
from typing import Any

import click

from sslsdata.cli.common import finish, worker_options, workspace_option


@click.command("extract-features")
@click.option(
    "--backbone",
    type=click.Choice(["i3d", "dinov2", "motion"]),
    default="i3d",
    show_default=True,
    help="The network. motion needs no weights.",
)
@click.option(
    "--weights",
    metavar="NAME|PATH",
    help="For i3d: kinetics (the default), bsl1k, bsl5k or a file. "
    "For dinov2: a model hub id (by default facebook/dinov2-small) or a folder.",
)
@click.option(
    "--preprocessing",
    metavar="NAME",
    help="The input that an unknown I3D weights file wants: kinetics, bsl1k, bsl5k or wlasl.",
)
@click.option(
    "--mode",
    type=click.Choice(["dense", "windows"]),
    help="For i3d: dense (the default) runs the network once along time. "
    "windows gives the conventional features, each from 16 frames alone, and is slower.",
)
@click.option(
    "--stride",
    type=click.IntRange(min=1),
    default=4,
    show_default=True,
    help="Frames from one feature to the next, at 25 frames a second.",
)
@click.option(
    "--views",
    type=click.IntRange(min=0),
    default=0,
    help="Also store this many randomly cropped and flipped views of the training split.",
)
@worker_options
@workspace_option
def command(workspace_path: Path, processes: int | None, gpus: int | None, ray: str | None, **options: Any) -> None:
    """Compute visual features for the workspace's corpus.

    Features that are already stored are kept, so a stopped run goes on where it was.
    """
    from sslsdata.runner.workers import choose_workers
    from sslsdata.stages.extract.stage import ExtractOptions, extract_features
    from sslsdata.store.workspace import Workspace

    workers = choose_workers(processes=processes, gpus=gpus, ray=ray)
    with Workspace.at(workspace_path).locked() as workspace:
        finish(extract_features(workspace, ExtractOptions(**options), workers))
