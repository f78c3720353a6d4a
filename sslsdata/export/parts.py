"""One workspace's share of an export."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from sslsdata.errors import UsageError
from sslsdata.export.contents import Item, items_of
from sslsdata.export.freshness import require_fresh_pairs
from sslsdata.export.leaks import safe_pairs, without_copies
from sslsdata.export.options import SourceOptions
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


@contextmanager
def with_added(workspace: Workspace, options: SourceOptions) -> Iterator[list[Workspace]]:
    """The workspace, and after it those of --add, which are locked meanwhile."""
    others = list(dict.fromkeys(map(Workspace.at, options.add)))
    if workspace in others:
        raise UsageError(f"--add {workspace.shown()} is the workspace that is added to. Name another one.")
    with ExitStack() as locks:
        for other in others:
            if not other.exists:
                raise UsageError(f"--add {other.shown()} is not a workspace.")
            locks.enter_context(other.locked())
        yield [workspace, *others]


def read_parts(workspaces: Sequence[Workspace], options: SourceOptions) -> list[Part]:
    """They go by their folders' names, since a card that is published must hold no path."""
    parts, names = [], [each.root.name for each in workspaces]
    for at, workspace in enumerate(workspaces):
        name = names[at] + f" ({at + 1})" * (names.count(names[at]) > 1)
        try:
            parts.append(read_part(workspace, name, options, is_added=at > 0))
        except UsageError as error:
            raise UsageError(f"--add {workspace.shown()}: {error}" if at else str(error)) from None
    return parts


def read_part(workspace: Workspace, name: str, options: SourceOptions, *, is_added: bool = False) -> Part:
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
        safe, left_out = safe_pairs(workspace, pairs, pieces, options, for_trainer=options.for_trainer)
    kept, filtered = select_pairs(safe, options)
    return Part(workspace, name, pieces, pairs, provenance, remark, items_of(kept, pieces), left_out + filtered)
