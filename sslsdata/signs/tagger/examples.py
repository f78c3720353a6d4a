"""What the sign tagger learns from and is judged on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from sslsdata.records import FRAMES_PER_SECOND, FeatureSpec, Piece, Span
from sslsdata.segmentation.rows import nearest_rows
from sslsdata.signs.options import FALLBACK_FRAMES
from sslsdata.signs.reader import Marked
from sslsdata.signs.rule import rule_tags
from sslsdata.signs.tags import BEGIN, OUTSIDE, UNKNOWN, first_begins, segment_edges, sign_f1
from sslsdata.store.shards import Entry

# Glossing often covers only a part of a video. Further than this from any gloss, a frame is not taken for rest.
GLOSSED_REACH_FRAMES = 2 * FRAMES_PER_SECOND


@dataclass(frozen=True)
class TaggedPiece:
    """`tags` are UNKNOWN except in `stretches`, each of which is judged as one clip."""

    piece: Piece
    features: Entry
    tags: np.ndarray
    stretches: list[Span]


def tagged_piece(piece: Piece, features: Entry, parts: Iterable[Marked]) -> TaggedPiece:
    tags, stretches = np.full(piece.frames, UNKNOWN, np.int8), []
    for part in parts:
        known = maximum_filter1d(part.tags != OUTSIDE, 2 * GLOSSED_REACH_FRAMES + 1) | part.exhaustive
        for start, end in _runs(known):
            stretches.append(Span(start, end).shifted(part.start))
            tags[stretches[-1].start : stretches[-1].end] = part.tags[start:end]
    return TaggedPiece(piece, features, tags, stretches)


def true_signs(tags: np.ndarray) -> list[Span]:
    begins = np.flatnonzero(first_begins(tags))
    stops = np.concatenate([begins, np.flatnonzero(tags == OUTSIDE), [len(tags)]])
    stops.sort()
    return list(map(Span, begins.tolist(), stops[stops.searchsorted(begins, "right")].tolist()))


def judge(examples: Sequence[TaggedPiece], tags: Iterable[np.ndarray]) -> float:
    """Sign F1@50 of the segments that these tags give, one array for each piece."""
    return sign_f1(
        (segment_edges(found[span.start : span.end]), true_signs(example.tags[span.start : span.end]))
        for example, found in zip(examples, tags, strict=True)
        for span in example.stretches
    )


def judge_rule(examples: Sequence[TaggedPiece], spec: FeatureSpec) -> float:
    def tags(example: TaggedPiece, span: Span) -> np.ndarray:
        rows = example.features.mapped()
        return rule_tags(rows[nearest_rows(span, spec, len(rows))])

    return judge(examples, _by_stretch(examples, tags))


def judge_fixed_windows(examples: Sequence[TaggedPiece]) -> float:
    def tags(example: TaggedPiece, span: Span) -> np.ndarray:
        return np.where(np.arange(span.length) % FALLBACK_FRAMES, OUTSIDE, BEGIN)

    return judge(examples, _by_stretch(examples, tags))


def _by_stretch(
    examples: Sequence[TaggedPiece], tags_of: Callable[[TaggedPiece, Span], np.ndarray]
) -> Iterator[np.ndarray]:
    for example in examples:
        tags = example.tags.copy()
        for span in example.stretches:
            tags[span.start : span.end] = tags_of(example, span)
        yield tags


def _runs(mask: np.ndarray) -> list[list[int]]:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
