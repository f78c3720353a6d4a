"""One workspace's share of an export: its pairs, if they are up to date, or its true times."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from sslsdata.corpus.ingest import changes_between, read_corpus
from sslsdata.corpus.options import CORPORA, BuildOptions
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.exports.contents import Item, items_of
from sslsdata.exports.leaks import safe_pairs, without_copies
from sslsdata.exports.options import SourceOptions
from sslsdata.exports.selection import select_pairs
from sslsdata.messages import counted
from sslsdata.records import Pair, Piece, to_seconds
from sslsdata.runner.workers import Workers
from sslsdata.store.corrections import lacks_corrections
from sslsdata.store.keys import sentence_ids
from sslsdata.store.pairs import Provenance, read_pairs, read_provenance, require_current_pairs
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace

_REMEDY = "Run `sslsdata segment-corpus` first, which does only what has changed."


def require_fresh_pairs(workspace: Workspace, pieces: Sequence[Piece], pairs: Sequence[Pair]) -> str | None:
    """Gives a remark if the pairs could not all be checked, or lack new videos.

    Sources that are away are no reason to refuse, since the workspace may have been copied to another machine.
    """
    require_current_pairs(workspace, pieces)
    if lacks_corrections(workspace, pieces, pairs):
        raise UsageError(f"The corrections have changed since the pairs were cut. {_REMEDY}")
    if not (options := workspace.recall("corpus", BuildOptions)):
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


def at_true_times(pairs: Sequence[Pair], pieces: Sequence[Piece]) -> list[Pair]:
    """Each sentence with a label is a pair, even one that the cut left out. A correction still wins over a label."""
    ids, by_piece = sentence_ids(pieces), defaultdict[str, dict[int, Pair]](dict)
    for pair in pairs:
        by_piece[pair.piece_id][pair.index] = pair
    for piece in pieces:
        own = by_piece[piece.piece_id]
        for name, sentence in zip(ids[piece.piece_id], piece.sentences, strict=True):
            if sentence.label and not (sentence.index in own and own[sentence.index].corrected):
                span = sentence.label.shifted(piece.offset)
                own[sentence.index] = Pair(
                    id=name,
                    index=sentence.index,
                    text=sentence.text,
                    start=to_seconds(span.start),
                    end=to_seconds(span.end),
                    confidence=1.0,
                    clip=None,
                    **piece.for_pairs(),
                )
    return [pair for piece in pieces for _, pair in sorted(by_piece[piece.piece_id].items())]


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
