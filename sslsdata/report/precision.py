"""Precision by threshold, from the best source that there is. Thresholds go as text, to be typed back as they are."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from sslsdata.corrections.samples.estimate import Estimate
from sslsdata.corrections.samples.wording import describe_agreement, headline
from sslsdata.records import Pair
from sslsdata.segmentation.thresholds import as_typed, steps_of, threshold_between
from sslsdata.store.evaluation import Evaluation


def describe_precision(
    pairs: Sequence[Pair], floor: float | None, evaluation: Evaluation | None, estimate: Estimate | None
) -> dict[str, Any]:
    """Each point has its `threshold`, the `pairs` that it keeps and their `precision`."""
    if evaluation and (measured := evaluation.pairs.precision_by_share_kept):
        kind, points = "measured", {kept.confidence: asdict(kept) for kept in measured}
    elif estimate and estimate.by_threshold:
        kind, points = "sampled", {row.threshold: asdict(row) | {"pairs": row.keeps} for row in estimate.by_threshold}
    else:
        # If the confidences are true chances, their mean over the pairs kept is the precision.
        confidences = [pair.confidence for pair in pairs if pair.confidence is not None]
        ranked, kind, points = np.sort(confidences)[::-1], "expected", {}
        for step in steps_of(confidences):
            point = {"pairs": step.pairs, "precision": 100 * ranked[: step.pairs].mean()}
            points[threshold_between(step.least, step.below, floor)] = point
    return {"kind": kind, "points": [point | {"threshold": as_typed(at)} for at, point in points.items()]}


def describe_sample(estimate: Estimate) -> dict[str, Any]:
    advice = [
        {
            "wanted": each.wanted,
            "found": each.found and vars(each.found) | {"threshold": as_typed(each.found.threshold)},
        }
        for each in estimate.advice
    ]
    return {
        "headline": headline(estimate),
        "is_current": estimate.is_current,
        "notes": estimate.notes,
        "advice": advice,
        "agreement": estimate.agreement and describe_agreement(estimate.agreement),
    }
