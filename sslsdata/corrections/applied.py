"""Whether pairs.parquet follows the log of corrections. It does not if an import was stopped before its cut."""

from collections import Counter
from collections.abc import Sequence

from sslsdata.corrections.log import read_corrections, resolve
from sslsdata.records import Pair, Piece
from sslsdata.store.rejected import IN_REVIEW, read_rejected
from sslsdata.store.workspace import Workspace


def lacks_corrections(workspace: Workspace, pieces: Sequence[Piece], pairs: Sequence[Pair]) -> bool:
    """Give the pieces that the pairs were cut from. Decisions that were taken back or have been lost count too."""
    by_id = {piece.piece_id: piece for piece in pieces}
    present = {(pair.piece_id, pair.index) for pair in pairs}
    cut = {piece_id for piece_id, _ in present}
    fixed = {(pair.piece_id, pair.index): pair.span_in(by_id[pair.piece_id]) for pair in pairs if pair.corrected}
    rejected = [row for rows in read_rejected(workspace).values() for row in rows]
    in_review = Counter((row.video, row.text) for row in rejected if row.reason.startswith(IN_REVIEW))
    failed = {row.video for row in rejected if row.failed}
    for applied in resolve(read_corrections(workspace), pieces)[0]:
        piece = by_id[applied.piece_id]
        sentence = piece.sentences[applied.position]
        place, has_failed = (piece.piece_id, sentence.index), piece.piece_id not in cut and piece.video in failed
        if applied.span is None:
            in_review[piece.video, sentence.text] -= 1
            if place in present:
                return True
        elif fixed.pop(place, None) != applied.span and not has_failed:
            return True
    return bool(fixed or +in_review)
