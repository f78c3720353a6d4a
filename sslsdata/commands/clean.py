"""`clean`: the only command that deletes finished work. It takes what the corpus and the pairs no longer need."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse
from typing import Any

from rich.filesize import decimal

from sslsdata.commands import Step
from sslsdata.corpus.ingest import STAGE
from sslsdata.errors import Cause
from sslsdata.messages import Outcome, counted
from sslsdata.records import Piece
from sslsdata.review.report import refresh_report
from sslsdata.store.clips import ClipFiles
from sslsdata.store.features import feature_stores
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import read_rejected, write_rejected
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import SPARE, Workspace

OPTIONS = ()
HELP = """\
Until then they are kept, and come back for free. That includes the work on videos that are away, so see what
`sslsdata status` says first."""


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(delete_spare)


def describe_spare(workspace: Workspace, pieces: Sequence[Piece]) -> str | None:
    """What `clean` would delete, if anything."""
    clips, features = ClipFiles(workspace).spare_sizes(), list[Entry]()
    for store in feature_stores(workspace):
        features += filterfalse(store.wanted_by(pieces), store.index().values())
    owners = {entry.metadata["piece_id"] for entry in features}
    parts = [counted(len(clips), "clip")] if clips else []
    parts += [f"features of {counted(len(owners), 'piece')}"] if owners else []
    gone = {row.video for row in read_rejected(workspace).get(STAGE, ()) if row.code == Cause.GONE}
    about_gone = f", with the work on {counted(len(gone), 'video')} now gone" if gone else ""
    size = decimal(sum(clips) + sum(entry.size for entry in features))
    return f"{size} ({' and '.join(parts)}{about_gone})" if parts else None


def delete_spare(workspace: Workspace) -> Outcome:
    pieces = read_pieces(workspace)
    spare = describe_spare(workspace, pieces)
    with ClipFiles(workspace) as clips:
        clips.remove_spare()
    for store in feature_stores(workspace):
        store.drop_unwanted(pieces)
    for folder in sorted((workspace.root / SPARE).glob("**/"), reverse=True):
        with suppress(OSError):  # It holds a file of the user's.
            folder.rmdir()
    rows = read_rejected(workspace).get(STAGE, [])
    if rows != (kept := [row for row in rows if row.code != Cause.GONE]):
        write_rejected(workspace, STAGE, kept)
        refresh_report(workspace)
    return Outcome((f"Freed {spare}." if spare else "There was nothing to free.",))
