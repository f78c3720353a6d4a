from pathlib import Path
from typing import Any, get_args

import click

from sslsdata.cli.common import PATH, finish, processes_option, workspace_option
from sslsdata.export.formats.table import FormatName


@click.command("export", short_help="Write the pairs for a trainer, as subtitles, or for ELAN.")
@click.argument("format", type=click.Choice(get_args(FormatName), case_sensitive=False), metavar="FORMAT")
@click.argument("out", type=PATH)
@workspace_option
@click.option("--min-confidence", type=float, metavar="P", help="Leave out pairs that are less sure, 0 to 1.")
@click.option("--min-seconds", type=float, metavar="S", help="Leave out shorter pairs.")
@click.option("--max-seconds", type=float, metavar="S", help="Leave out longer pairs.")
@click.option(
    "--split",
    "splits",
    type=click.Choice(["train", "dev", "test"]),
    multiple=True,
    help="Write this split only. It may be repeated.",
)
@click.option("--official-splits", is_flag=True, help="Split as the corpus's makers did, even within a video.")
@click.option("--keep-empty", is_flag=True, help="signjoey, fairseq, gfslt: keep pairs that have no text.")
@click.option("--size", metavar="WxH|SIDE", help="Scale pictures to exactly WxH, or to this shorter side.")
@click.option("--pictures", type=click.Choice(["jpeg", "png"]), help="gfslt: the kind of file.  [default: jpeg]")
@click.option(
    "--clips/--no-clips",
    default=None,
    help="webdataset: hold the clips. vtt, srt, elan: join grouped clips into a video.  [default: if there is video]",
)
@click.option("--features/--no-features", default=None, help="webdataset: hold features.  [default: if there are any]")
@click.option("--tokens", is_flag=True, help="Write the tokens of `tokenize-signs` in place of frame features.")
@processes_option
def command(workspace_path: Path, processes: int | None, **options: Any) -> None:
    """Write the pairs to the folder OUT, with a data card.

    \b
    FORMAT       is for
    webdataset   tar shards of clips, features and text
    videofolder  Hugging Face datasets
    signjoey     SignJoey (features)
    fairseq      the How2Sign fairseq baseline (features)
    gfslt        GFSLT-VLP (pictures)
    vtt, srt     subtitles at the times of the signing
    elan         correcting in ELAN; see import-corrections

    OUT is new, empty or an earlier export, which is replaced. Files that you added or edited are never lost.
    """
    from sslsdata.export.stage import ExportOptions, export_pairs
    from sslsdata.runner.workers import Workers
    from sslsdata.store.workspace import Workspace

    with Workspace.at(workspace_path).locked() as workspace:
        finish(export_pairs(workspace, ExportOptions(**options), Workers(processes)))
