"""`clean`: the only command that deletes finished work. It takes what the corpus and the pairs no longer need."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rich.filesize import decimal

from sslsdata.commands import Step
from sslsdata.corpus.ingest import STAGE
from sslsdata.errors import Cause
from sslsdata.messages import Outcome, counted
from sslsdata.records import Piece
from sslsdata.review.report import refresh_report
from sslsdata.store import shards
from sslsdata.store.clips import ClipFiles
from sslsdata.store.features import feature_stores
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import read_rejected, write_rejected
from sslsdata.store.workspace import SPARE, Workspace

OPTIONS = ()
HELP = """\
Until then they are kept, and come back for free. That includes the work on videos that are away, so see what
`sslsdata status` says first."""


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(delete_spare)


@dataclass(frozen=True)
class Spare:
    """What `clean` would delete. `pieces` are those that have spare features, and `gone` counts absent videos."""

    clips: int
    pieces: int
    size_bytes: int
    gone: int

    def __str__(self) -> str:
        parts = (
            self.clips and counted(self.clips, "clip"),
            self.pieces and f"features of {counted(self.pieces, 'piece')}",
        )
        gone = f", with the work on {counted(self.gone, 'video')} now gone" if self.gone else ""
        return f"{decimal(self.size_bytes)} ({' and '.join(part for part in parts if part)}{gone})"


def find_spare(workspace: Workspace, pieces: Sequence[Piece]) -> Spare:
    clips, features = ClipFiles(workspace).spare_sizes(), list[shards.Entry]()
    for store in feature_stores(workspace):
        is_wanted = store.wanted_by(pieces)
        features += [entry for entry in store.index().values() if not is_wanted(entry)]
    gone = {row.video for row in read_rejected(workspace).get(STAGE, ()) if row.code == Cause.GONE}
    size = sum(clips) + sum(entry.size for entry in features)
    return Spare(len(clips), len({entry.metadata["piece_id"] for entry in features}), size, len(gone))


def delete_spare(workspace: Workspace) -> Outcome:
    pieces = read_pieces(workspace)
    spare = find_spare(workspace, pieces)
    with ClipFiles(workspace) as clips:
        clips.remove_spare()
    for store in feature_stores(workspace):
        store.drop_unwanted(pieces)
    for folder in sorted((workspace.root / SPARE).glob("**/"), reverse=True):
        with suppress(OSError):  # It holds a file of the user's.
            folder.rmdir()
    if spare.gone:
        rows = read_rejected(workspace)[STAGE]
        write_rejected(workspace, STAGE, (row for row in rows if row.code != Cause.GONE))
        refresh_report(workspace)
    return Outcome((f"Freed {spare}." if spare.size_bytes else "There was nothing to free.",))
