"""The size of a benchmark, as in Table 1 of the SignBD paper."""

from dataclasses import dataclass

from sslsdata.corpora.corpus import Corpus
from sslsdata.records import SPLITS, count_sentences, to_seconds


@dataclass(frozen=True)
class SplitStatistics:
    """`hours` is None where lengths are unknown, as in a dry run of PHOENIX."""

    split: str
    pieces: int
    sentences: int
    mean_sentences: float
    hours: float | None


def split_statistics(corpus: Corpus) -> list[SplitStatistics]:
    """A row for each of train, dev and test, even if it is empty."""
    lengths_known = all(piece.frames for piece in corpus.pieces)
    table = []
    for split in SPLITS:
        pieces = [piece for piece in corpus.pieces if piece.split == split]
        sentences = count_sentences(pieces)
        hours = to_seconds(sum(piece.frames for piece in pieces)) / 3600 if lengths_known else None
        table.append(SplitStatistics(split, len(pieces), sentences, sentences / len(pieces) if pieces else 0.0, hours))
    return table
