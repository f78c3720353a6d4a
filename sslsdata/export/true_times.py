"""--true-times: a labelled corpus's own sentences, in place of what the cut made of them."""

from collections import defaultdict
from collections.abc import Sequence

from sslsdata.records import Pair, Piece, to_seconds
from sslsdata.store.keys import sentence_ids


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
