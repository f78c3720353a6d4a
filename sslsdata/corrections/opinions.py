"""Which of several decisions on one sentence stand. Reviewers' clocks are never compared with each other."""

from collections.abc import Sequence
from itertools import combinations

from sslsdata.corrections.decision import Correction
from sslsdata.records import Span

RIGHT_IOU = 0.5


def standing(decisions: Sequence[Correction]) -> list[Correction]:
    """Each reviewer's last word on the sentence, unless someone who had seen it decided again.

    A decision without a reviewer is the workspace owner's, from a script or ELAN, and replaces all earlier ones.
    """
    undone = {stamp for row in decisions if row.verdict == "undone" for stamp in row.replaces}
    live = [row for row in decisions if row.verdict != "undone" and row.stamp not in undone]
    replaced = {stamp for row in live for stamp in row.replaces}
    last: dict[str | None, Correction] = {}
    for row in sorted(live, key=lambda row: (row.decided, row.stamp)):
        last = (last if row.reviewer else {}) | {row.reviewer: row}
    return [row for row in last.values() if row.verdict != "withdrawn" and row.stamp not in replaced]


def is_same(first: Span | None, second: Span | None) -> bool:
    """By the rule that makes a pair right. None is a sentence that has no span."""
    return first.iou(second) >= RIGHT_IOU if first and second else first == second


def agreed(opinions: Sequence[Correction]) -> Correction | None:
    """None if they differ. Whoever moved an edge looked more closely than one who accepted it."""
    if all(is_same(first.span, second.span) for first, second in combinations(opinions, 2)):
        return min(opinions, key=lambda row: (row.verdict != "moved", row.reviewer or ""))
    return None


def describe_opinions(opinions: Sequence[Correction]) -> str:
    def said(row: Correction) -> str:
        return f"has it at {row.start:g} to {row.end:g} s" if row.span else "rejected it"

    return "; ".join(sorted(f"{row.reviewer or 'the owner'} {said(row)}" for row in opinions))
