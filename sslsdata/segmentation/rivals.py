"""Judges evidence without any truth: captions in their real order should explain a video better than shuffled ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sslsdata.records import Span
from sslsdata.segmentation.aligner import log_likelihood
from sslsdata.segmentation.evidence import Evidence, weighted
from sslsdata.segmentation.prior import Prior

# Sentences change places within a few of each other, so that knowing a video's topics gains nothing.
_NEIGHBOURHOOD = 8


def order_likelihoods(
    evidence: Evidence, texts: Sequence[str], prior: Prior, *, shuffles: int, near: Sequence[Span | None] = ()
) -> np.ndarray:
    """The log likelihood of the real order, and then of each shuffle. A single sentence has none."""
    found = {tuple(range(len(texts))): log_likelihood(evidence, texts, prior, near=near)}
    random = np.random.default_rng(0)
    for order in (_shuffle(len(texts), random) for _ in range(shuffles)):
        if tuple(order) not in found:
            moved = replace(evidence, match=evidence.match and evidence.match.of_sentences(order))
            found[tuple(order)] = log_likelihood(moved, [texts[each] for each in order], prior, near=near)
    return np.array(list(found.values()))


def lead_over_rivals(
    orders: np.ndarray, evidence: Evidence, texts: Sequence[str], prior: Prior, *, near: Sequence[Span | None] = ()
) -> float:
    """By how many nats the real order beats both the shuffles and the same video without this evidence.

    Of evidence that matches content only that part is taken away, since good edges fit the wrong captions too.
    """
    without = replace(evidence, match=None) if evidence.match else weighted(evidence, 0)
    return float(orders[0] - log_mean(np.append(orders[1:], log_likelihood(without, texts, prior, near=near))))


def log_mean(logs: np.ndarray) -> float:
    return float(np.logaddexp.reduce(logs) - np.log(len(logs)))


def _shuffle(count: int, random: np.random.Generator) -> np.ndarray:
    """Each sentence takes the place of the next in a random cycle, so that none keeps its own."""
    order = np.arange(count)
    for part in np.array_split(np.arange(count), max(count // _NEIGHBOURHOOD, 1)):
        cycle = random.permutation(part)
        order[cycle] = np.roll(cycle, 1)
    return order
