"""One workspace's share of an export."""

from collections import Counter
from dataclasses import dataclass, replace

from sslsdata.errors import UsageError
from sslsdata.export.contents import Item, items_of
from sslsdata.export.formats.table import FORMATS
from sslsdata.export.freshness import require_fresh_pairs
from sslsdata.export.leaks import safe_pairs, without_copies
from sslsdata.export.options import ExportOptions
from sslsdata.export.selection import select_pairs
from sslsdata.export.true_times import at_true_times
from sslsdata.records import Pair, Piece
from sslsdata.store.pairs import Provenance, read_pairs, read_provenance
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True)
class Part:
    """`pairs` are all that it has, and `items` those that are wanted. `remark` is about its sources."""

    workspace: Workspace
    name: str
    pieces: list[Piece]
    pairs: list[Pair]
    provenance: Provenance
    remark: str | None
    items: list[Item]
    left_out: Counter[str]


def read_part(workspace: Workspace, name: str, options: ExportOptions, *, is_added: bool = False) -> Part:
    """All pairs of one that `is_added` are for train."""
    pieces, pairs = read_pieces(workspace), list(read_pairs(workspace))
    remark, provenance = require_fresh_pairs(workspace, pieces, pairs), read_provenance(workspace)
    if options.uses_true_times:
        pairs = at_true_times(pairs, pieces)
    if not pairs:
        raise UsageError(f"The last cut gave no pairs. {workspace.shown('rejected.parquet')} says why.")
    if is_added:
        safe, left_out = without_copies(pairs, pieces, keep=bool(options.keep_duplicates))
        safe = [replace(pair, split="train") for pair in safe]
    else:
        safe, left_out = safe_pairs(workspace, pairs, pieces, options, for_trainer=FORMATS[options.format].for_trainers)
    kept, filtered = select_pairs(safe, options)
    return Part(workspace, name, pieces, pairs, provenance, remark, items_of(kept, pieces), left_out + filtered)
