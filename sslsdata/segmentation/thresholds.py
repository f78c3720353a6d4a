"""Values for --min-confidence that keep exactly the pairs that they are said to keep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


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
