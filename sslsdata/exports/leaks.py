"""What keeps a trainer's dev and test apart from its train: a corpus's official splits, and no copies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import UsageError
from sslsdata.exports.contents import items_of
from sslsdata.exports.selection import Filters
from sslsdata.records import Pair, Piece
from sslsdata.store.workspace import Workspace


def uses_official_splits(workspace: Workspace, pieces: Sequence[Piece], filters: Filters, *, for_trainer: bool) -> bool:
    """Unasked, they give way only to the user's own table."""
    has_them = any(sentence.official_split for piece in pieces for sentence in piece.sentences)
    if filters.official_splits and not has_them:
        raise UsageError("--official-splits needs a benchmark that has them: PHOENIX, How2Sign, OpenASL or BOBSL.")
    if filters.official_splits is not None:
        return filters.official_splits
    corpus = workspace.recall("corpus", BuildOptions)
    return has_them and for_trainer and not (corpus and corpus.splits_table)


def in_official_splits(pairs: Sequence[Pair], pieces: Sequence[Piece]) -> tuple[list[Pair], Counter[str]]:
    items = items_of(pairs, pieces)
    kept = [replace(item.pair, split=item.sentence.official_split) for item in items if item.sentence.official_split]
    return kept, +Counter({"in no official split": len(pairs) - len(kept)})


def without_copies(pairs: Sequence[Pair], pieces: Sequence[Piece], *, keep: bool) -> tuple[list[Pair], Counter[str]]:
    """Even with `keep`, a copy stays out if it lies in another split than the best one."""
    splits = {piece.video: piece.split for piece in pieces}
    kept, left_out = [], Counter[str]()
    for pair in pairs:
        if pair.duplicate_of and splits.get(pair.duplicate_of, splits[pair.video]) != splits[pair.video]:
            left_out["of copies of a video in another split"] += 1
        elif pair.duplicate_of and not keep:
            left_out["of copies (--keep-duplicates keeps them)"] += 1
        else:
            kept.append(pair)
    return kept, left_out


def safe_pairs(
    workspace: Workspace, pairs: Sequence[Pair], pieces: Sequence[Piece], filters: Filters, *, for_trainer: bool
) -> tuple[list[Pair], Counter[str]]:
    """The pairs in the splits that are to be used, and the number left out for each reason."""
    kept, left_out = list(pairs), Counter[str]()
    if uses_official_splits(workspace, pieces, filters, for_trainer=for_trainer):
        kept, left_out = in_official_splits(kept, pieces)
    if for_trainer or filters.keep_duplicates is False:
        kept, copies = without_copies(kept, pieces, keep=bool(filters.keep_duplicates))
        left_out += copies
    return kept, left_out
