"""Whether the pairs still say what the user's captions, videos and corrections say."""

from collections.abc import Sequence
from pathlib import Path

from sslsdata.corpora.table import CORPORA
from sslsdata.corrections.applied import lacks_corrections
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.outcome import counted
from sslsdata.records import Pair, Piece
from sslsdata.runner.workers import Workers
from sslsdata.stages.ingest.changes import changes_between
from sslsdata.stages.ingest.stage import read_corpus
from sslsdata.store.pairs import require_current_pairs
from sslsdata.store.workspace import Workspace

_REMEDY = "Run `sslsdata segment-corpus` first, which does only what has changed."


def require_fresh_pairs(workspace: Workspace, pieces: Sequence[Piece], pairs: Sequence[Pair]) -> str | None:
    """Gives a remark if the pairs could not all be checked, or lack new videos.

    Sources that are away are no reason to refuse, since the workspace may have been copied to another machine.
    """
    require_current_pairs(workspace, pieces)
    if lacks_corrections(workspace, pieces, pairs):
        raise UsageError(f"The corrections have changed since the pairs were cut. {_REMEDY}")
    if not (options := workspace.record.corpus):
        return None
    try:
        changes = changes_between(pieces, read_corpus(workspace, options, Workers()).pieces)
    except SslsdataError as error:
        if all(map(Path.exists, options.paths().values())) and changes_between(pieces, []).unusable:
            raise UsageError(f"The corpus can no longer be read as it was when the pairs were cut: {error}") from None
        return "absent, so not checked for changes since the cut"
    if outdated := changes.describe_outdated():
        raise UsageError(f"The corpus has changed since the pairs were cut: {'; '.join(outdated)}. {_REMEDY}")
    remarks = {
        "added since the cut, and so left out": changes.added,
        "absent, so not checked for changes": changes.gone,
    }
    if not CORPORA[options.corpus].has_tables:
        unchecked = [piece.piece_id for piece in pieces if not piece.recording]
        remarks["not checked for copies, which `sslsdata segment-corpus` does"] = unchecked
    return "; ".join(f"{counted(len(names), 'piece')} {how}" for how, names in remarks.items() if names) or None
