"""Scores predicted spans against true ones. Times are seconds here, since truth tables are finer than the clock."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

F1_THRESHOLDS = (0.10, 0.25, 0.50)
SURE = 0.9


@dataclass(frozen=True, slots=True)
class Timed:
    """A sentence at a time: true, or predicted with a confidence."""

    text: str
    start: float
    end: float
    confidence: float | None = None


@dataclass(frozen=True)
class Comparison:
    """One video or piece. `truth` holds only the sentences that are signed."""

    predicted: Sequence[Timed]
    truth: Sequence[Timed]


@dataclass(frozen=True)
class Kept:
    """The surest `share` of the pairs, down to `confidence`, of which `precision` are right. Both in percent."""

    share: float
    precision: float
    confidence: float


@dataclass(frozen=True)
class Scores:
    """All in percent but `ser`, `mean_iou` and the edge error. What needs a confidence is None or empty without."""

    sentences: int
    pairs: int
    f1_10: float
    f1_25: float
    f1_50: float
    ser: float
    pair_accuracy_50: float
    pair_accuracy_75: float
    mean_iou: float
    median_edge_error_s: float | None
    precision: float
    precision_of_surer_half: float | None
    mean_confidence: float | None
    sure_share: float | None
    sure_precision: float | None
    precision_by_share_kept: tuple[Kept, ...]


def iou(first: Timed, second: Timed) -> float:
    shared = min(first.end, second.end) - max(first.start, second.start)
    return shared / (max(first.end, second.end) - min(first.start, second.start)) if shared > 0 else 0.0


def match_sentences(comparison: Comparison) -> dict[int, int]:
    """Which true sentence each prediction is of. Where a text repeats, the best overlaps pair off first."""
    rows_by_text = defaultdict(list)
    for row, true in enumerate(comparison.truth):
        rows_by_text[" ".join(true.text.split())].append(row)
    candidates = [
        (iou(predicted, comparison.truth[row]), position, row)
        for position, predicted in enumerate(comparison.predicted)
        for row in rows_by_text[" ".join(predicted.text.split())]
    ]
    matches: dict[int, int] = {}
    taken = set()
    for _, position, row in sorted(candidates, reverse=True):
        if position not in matches and row not in taken:
            matches[position] = row
            taken.add(row)
    return matches


def segment_error_rate(predicted: int, true: int) -> float:
    return abs(predicted - true) / true


def score(comparisons: Sequence[Comparison]) -> Scores:
    """Counts are pooled over videos, and SER is their mean. A true sentence without a pair scores zero."""
    overlaps, edge_errors, judged = [], [], []
    for comparison in comparisons:
        matches = match_sentences(comparison)
        for position, predicted in enumerate(comparison.predicted):
            overlap = 0.0
            if position in matches:
                true = comparison.truth[matches[position]]
                overlap = iou(predicted, true)
                edge_errors += [abs(predicted.start - true.start), abs(predicted.end - true.end)]
            overlaps.append(overlap)
            judged.append((predicted.confidence, overlap >= 0.5))
    sentences = sum(len(comparison.truth) for comparison in comparisons)
    hits = sum((_count_hits(comparison) for comparison in comparisons), np.zeros(len(F1_THRESHOLDS)))
    f1_10, f1_25, f1_50 = (200 * hits / max(sentences + len(overlaps), 1)).tolist()
    has_confidence = any(confidence is not None for confidence, _ in judged)
    ranked = sorted(((confidence or 0.0, right) for confidence, right in judged), key=lambda item: -item[0])
    sure = [right for confidence, right in ranked if confidence >= SURE]
    return Scores(
        sentences=sentences,
        pairs=len(overlaps),
        f1_10=f1_10,
        f1_25=f1_25,
        f1_50=f1_50,
        ser=fmean([segment_error_rate(len(c.predicted), len(c.truth)) for c in comparisons if c.truth] or [0.0]),
        pair_accuracy_50=100 * sum(overlap >= 0.5 for overlap in overlaps) / max(sentences, 1),
        pair_accuracy_75=100 * sum(overlap >= 0.75 for overlap in overlaps) / max(sentences, 1),
        mean_iou=sum(overlaps) / max(sentences, 1),
        median_edge_error_s=median(edge_errors) if edge_errors else None,
        precision=100 * fmean([right for _, right in judged] or [0.0]),
        precision_of_surer_half=_keep(ranked, 50).precision if has_confidence else None,
        mean_confidence=100 * fmean(confidence for confidence, _ in ranked) if has_confidence else None,
        sure_share=100 * len(sure) / len(ranked) if has_confidence else None,
        sure_precision=100 * fmean(sure) if sure else None,
        precision_by_share_kept=tuple(_keep(ranked, share) for share in range(10, 101, 10) if has_confidence),
    )


def _count_hits(comparison: Comparison) -> np.ndarray:
    """MS-TCN's rule, which ignores the text: in time order, a prediction claims the true span that it overlaps most."""
    claimed = np.zeros((len(F1_THRESHOLDS), len(comparison.truth)), dtype=bool)
    if comparison.truth:
        starts, ends = np.array([(true.start, true.end) for true in comparison.truth]).T
        for predicted in comparison.predicted:
            shared = np.minimum(ends, predicted.end) - np.maximum(starts, predicted.start)
            overlaps = shared / (np.maximum(ends, predicted.end) - np.minimum(starts, predicted.start))
            claimed[:, overlaps.argmax()] |= overlaps.max() >= np.array(F1_THRESHOLDS)
    return claimed.sum(axis=1)


def _keep(ranked: Sequence[tuple[float, bool]], percent: int) -> Kept:
    kept = ranked[: -(-len(ranked) * percent // 100)]
    return Kept(percent, 100 * fmean(right for _, right in kept), kept[-1][0])
