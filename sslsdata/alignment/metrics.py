"""Scores predicted spans against true ones. Times are seconds here, since truth tables are finer than frames."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

import numpy as np

from sslsdata.records import FRAMES_PER_SECOND, grouped


@dataclass(frozen=True)
class Step:
    """The surest `share` percent and their ties: `pairs` in all, down to `least`. The next one is at `below`."""

    share: int
    pairs: int
    least: float
    below: float | None


def steps_of(confidences: Sequence[float]) -> tuple[Step, ...]:
    """One for each tenth."""
    ranked, steps = np.sort(confidences)[::-1], []
    for share in range(10, 101, 10) if len(ranked) else ():
        least = ranked[-(-len(ranked) * share // 100) - 1]
        pairs = int(np.sum(ranked >= least))
        steps.append(Step(share, pairs, float(least), float(ranked[pairs]) if pairs < len(ranked) else None))
    return tuple(steps)


def threshold_between(least: float, below: float | None, floor: float | None = None) -> float:
    """The number with the fewest decimals, from three, that keeps `least` and not `below`.

    `floor` is a threshold that was applied before, under which lie pairs that are not counted here.
    """
    for decimals in range(3, 16):
        rounded = max(math.floor(least * 10**decimals) / 10**decimals, floor or 0)
        if rounded <= least and (below is None or below < rounded):
            return rounded
    return least


def as_typed(threshold: float) -> str:
    return np.format_float_positional(threshold, min_digits=3)


_SHORT_SECONDS = 4
_FEWEST_DROPPED = 3
# Short clips are kept at less than this share of the rate of the others.
_NOTABLE_RATIO = 2 / 3


def describe_length_bias(seconds: Sequence[float], is_kept: Sequence[bool]) -> str:
    """A sentence for the user if the filter mostly removes short clips, and else nothing."""
    is_short, kept = np.array(seconds) < _SHORT_SECONDS, np.array(is_kept, dtype=bool)
    short, long = kept[is_short], kept[~is_short]
    if (~short).sum() < _FEWEST_DROPPED or not long.any() or short.mean() >= _NOTABLE_RATIO * long.mean():
        return ""
    return (
        f"The confidence filter mostly removes short sentences: it keeps {short.sum():,} of {len(short):,} clips "
        f"under {_SHORT_SECONDS} s, and {long.sum():,} of {len(long):,} longer ones"
    )


F1_THRESHOLDS = (0.10, 0.25, 0.50)
SURE = 0.9
# The scorer of subtitle alignment counts frames up to this long after the last true sentence.
TAIL_SECONDS = 10
_PAIRS_AT_ONCE = 100


@dataclass(frozen=True, slots=True)
class Timed:
    """A sentence at a time: true, or predicted with a confidence."""

    text: str
    start: float
    end: float
    confidence: float | None = None


@dataclass(frozen=True)
class Comparison:
    """One video or piece. `truth` holds only the sentences that are signed. `start` is where its clock begins.

    `unknown` holds the positions of predictions whose sentence the truth does not list: neither right nor wrong.
    """

    predicted: Sequence[Timed]
    truth: Sequence[Timed]
    start: float = 0
    unknown: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Kept:
    """The threshold `confidence` keeps `pairs`: the surest `share` percent of all, and any that tie with them.

    `judged` of those have a truth, and `precision` percent of these are right.
    """

    share: float
    precision: float
    confidence: float
    pairs: int
    judged: int


@dataclass(frozen=True)
class Scores:
    """All in percent but `ser`, `mean_iou` and the seconds. What needs a confidence is None or empty without.

    `f1_10` and its like ignore the text. A hit of `alignment_f1_10` needs the same sentence. Offsets are the true time
    less the predicted one, so they are above zero where the clips come too early. `precision` is the share of `pairs`
    that are right, and `coverage` the share of true `sentences` that have a pair at all.
    """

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
    coverage: float | None = None
    frame_accuracy: float | None = None
    alignment_f1_10: float | None = None
    alignment_f1_25: float | None = None
    alignment_f1_50: float | None = None
    mean_start_offset_s: float | None = None
    median_start_offset_s: float | None = None
    mean_end_offset_s: float | None = None
    median_end_offset_s: float | None = None


def iou(first: Timed, second: Timed) -> float:
    shared = min(first.end, second.end) - max(first.start, second.start)
    return shared / (max(first.end, second.end) - min(first.start, second.start)) if shared > 0 else 0.0


def match_sentences(comparison: Comparison) -> dict[int, int]:
    """Which true sentence each prediction is of. Where a text repeats, the best overlaps pair off first."""
    rows_by_text = grouped((" ".join(true.text.split()), row) for row, true in enumerate(comparison.truth))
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


def score(comparisons: Sequence[Comparison], confidences: Sequence[float] = (), floor: float | None = None) -> Scores:
    """Counts are pooled over videos, and SER is their mean. A true sentence without a pair scores zero.

    Give the `confidences` of all pairs if only some are compared, and the `floor` that they were filtered by.
    """
    overlaps, start_offsets, end_offsets, judged = [], [], [], []
    matched = [(comparison, match_sentences(comparison)) for comparison in comparisons]
    for comparison, matches in matched:
        for position, predicted in enumerate(comparison.predicted):
            if position in comparison.unknown:
                continue
            overlap = 0.0
            if position in matches:
                true = comparison.truth[matches[position]]
                overlap = iou(predicted, true)
                start_offsets.append(true.start - predicted.start)
                end_offsets.append(true.end - predicted.end)
            overlaps.append(overlap)
            judged.append((predicted.confidence, overlap >= 0.5))
    sentences = sum(len(comparison.truth) for comparison in comparisons)
    f1_10, f1_25, f1_50 = segment_f1(comparisons)
    right_frames, frames, stretches, *hits = _count_frames_and_hits([each for each in matched if each[0].truth])
    alignment_f1 = [200 * count / max(stretches, 1) for count in hits]
    has_confidence = any(confidence is not None for confidence, _ in judged)
    ranked = sorted(((confidence or 0.0, right) for confidence, right in judged), key=lambda item: -item[0])
    sure = [right for confidence, right in ranked if confidence >= SURE]
    return Scores(
        sentences=sentences,
        pairs=len(overlaps),
        f1_10=f1_10,
        f1_25=f1_25,
        f1_50=f1_50,
        ser=fmean([abs(len(c.predicted) - len(c.truth)) / len(c.truth) for c in comparisons if c.truth] or [0.0]),
        pair_accuracy_50=100 * sum(overlap >= 0.5 for overlap in overlaps) / max(sentences, 1),
        pair_accuracy_75=100 * sum(overlap >= 0.75 for overlap in overlaps) / max(sentences, 1),
        mean_iou=sum(overlaps) / max(sentences, 1),
        median_edge_error_s=median(map(abs, start_offsets + end_offsets)) if start_offsets else None,
        precision=100 * fmean([right for _, right in judged] or [0.0]),
        precision_of_surer_half=100 * fmean(right for _, right in ranked[: -(-len(ranked) // 2)])
        if has_confidence
        else None,
        mean_confidence=100 * fmean(confidence for confidence, _ in ranked) if has_confidence else None,
        sure_share=100 * len(sure) / len(ranked) if has_confidence else None,
        sure_precision=100 * fmean(sure) if sure else None,
        precision_by_share_kept=_by_threshold(ranked, confidences, floor) if has_confidence else (),
        coverage=100 * len(start_offsets) / max(sentences, 1),
        frame_accuracy=100 * right_frames / max(frames, 1),
        alignment_f1_10=alignment_f1[0],
        alignment_f1_25=alignment_f1[1],
        alignment_f1_50=alignment_f1[2],
        mean_start_offset_s=fmean(start_offsets) if start_offsets else None,
        median_start_offset_s=median(start_offsets) if start_offsets else None,
        mean_end_offset_s=fmean(end_offsets) if end_offsets else None,
        median_end_offset_s=median(end_offsets) if end_offsets else None,
    )


def segment_f1(comparisons: Sequence[Comparison]) -> list[float]:
    """In percent, for each of `F1_THRESHOLDS`."""
    hits = sum((_count_hits(comparison) for comparison in comparisons), np.zeros(len(F1_THRESHOLDS)))
    return (200 * hits / max(sum(len(each.predicted) + len(each.truth) for each in comparisons), 1)).tolist()


def _count_frames_and_hits(matched: Sequence[tuple[Comparison, Mapping[int, int]]]) -> list[float]:
    """The rule of Bull et al. (2021): each frame has one sentence or none, and a later one covers an earlier one.

    Gives the frames that are right, all frames, the stretches of both sides, and the hits at each threshold.
    """
    # The videos are laid end to end. Each span has its side, which is 1 for a prediction, and its sentence's number.
    spans, labels, length = [np.zeros((1, 2))], list[tuple[int, int]](), 0.0
    for comparison, matches in matched:
        truth, predicted, first = comparison.truth, comparison.predicted, len(labels)
        limits = comparison.start, max(true.end for true in truth) + TAIL_SECONDS
        times = np.array([limits, *((each.start, each.end) for each in (*truth, *predicted))])
        frames = np.rint(FRAMES_PER_SECOND * times.clip(*limits))
        spans.append(frames[1:] - frames[0, 0] + length)
        labels += [(0, first + row) for row in range(len(truth))]
        labels += [(1, first + matches.get(at, len(truth) + at)) for at in range(len(predicted))]
        spans[0][0, 1] = length = length + frames[0, 1] - frames[0, 0]
    # Frames are taken in cells, from one edge to the next, so that the cost does not grow with the video.
    edges, cells = np.unique(np.concatenate(spans), return_inverse=True)
    names = np.full((2, len(edges) - 1), -1)
    for (side, name), (first, last) in zip(labels, cells.reshape(-1, 2)[1:].tolist(), strict=True):
        names[side, first:last] = name
    true_stretches, predicted_stretches = (_stretches(side, edges) for side in names)
    claimed: dict[float, float] = defaultdict(float)
    for name, stretches in predicted_stretches.items():
        for stretch in stretches if name in true_stretches else ():
            overlap, start = max((iou(stretch, true), -true.start) for true in true_stretches[name])
            claimed[start] = max(claimed[start], overlap)
    count = sum(map(len, [*true_stretches.values(), *predicted_stretches.values()]))
    hits = (sum(overlap >= threshold for overlap in claimed.values()) for threshold in F1_THRESHOLDS)
    return [float(np.diff(edges)[names[0] == names[1]].sum()), float(length), count, *hits]


def _stretches(names: np.ndarray, edges: np.ndarray) -> dict[int, list[Timed]]:
    """Where each sentence shows, in frames."""
    stretches, changes = defaultdict(list), np.flatnonzero(np.diff(names, prepend=-2, append=-2))
    for name, (start, end) in zip(names[changes[:-1]].tolist(), pairwise(edges[changes].tolist()), strict=True):
        if name >= 0:
            stretches[name].append(Timed("", start, end))
    return dict(stretches)


def _count_hits(comparison: Comparison) -> np.ndarray:
    """MS-TCN's rule, which ignores the text: in time order, a prediction claims the true span that it overlaps most."""
    best = np.zeros(len(comparison.truth))
    starts, ends = [true.start for true in comparison.truth], [true.end for true in comparison.truth]
    for at in range(0, len(comparison.predicted), _PAIRS_AT_ONCE) if comparison.truth else ():
        start, end = np.array([(each.start, each.end) for each in comparison.predicted[at : at + _PAIRS_AT_ONCE]]).T
        shared = np.minimum.outer(end, ends) - np.maximum.outer(start, starts)
        overlaps = shared / (np.maximum.outer(end, ends) - np.minimum.outer(start, starts))
        np.fmax.at(best, overlaps.argmax(axis=1), overlaps.max(axis=1))
    return (best[:, None] >= F1_THRESHOLDS).sum(axis=0)


def _by_threshold(
    judged: Sequence[tuple[float, bool]], confidences: Sequence[float], floor: float | None
) -> tuple[Kept, ...]:
    rows = []
    for step in steps_of(confidences or [confidence for confidence, _ in judged]):
        if kept := [right for confidence, right in judged if confidence >= step.least]:
            threshold = threshold_between(step.least, step.below, floor)
            rows.append(Kept(step.share, 100 * fmean(kept), threshold, step.pairs, len(kept)))
    return tuple(rows)
