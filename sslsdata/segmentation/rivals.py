"""Judges evidence without any truth: captions in their real order should explain a video better than shuffled ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sslsdata.records import Span
from sslsdata.segmentation.aligner import log_likelihood
from sslsdata.segmentation.evidence import Evidence, weighted
from sslsdata.segmentation.prior import Prior
from sslsdata.segmentation.sources import Source, summed

# A source is tested against shuffles among so few neighbours that knowing roughly what is said when gains nothing.
_NEIGHBOURS = 3
# In nats a sentence. Over a long video, chance alone makes a lead of several nats.
_CHANCE_LEAD = 0.1


def order_likelihoods(
    evidence: Evidence,
    texts: Sequence[str],
    prior: Prior,
    *,
    shuffles: int,
    among: int,
    near: Sequence[Span | None] = (),
) -> np.ndarray:
    """The log likelihood of the real order, and then of each shuffle. A single sentence has none."""
    found = {tuple(range(len(texts))): log_likelihood(evidence, texts, prior, near=near)}
    random = np.random.default_rng(0)
    for order in (_shuffle(len(texts), among, random) for _ in range(shuffles)):
        if tuple(order) not in found:
            moved = evidence.of_sentences(order)
            found[tuple(order)] = log_likelihood(moved, [texts[each] for each in order], prior, near=near)
    return np.array(list(found.values()))


def lead_over_rivals(
    sources: Sequence[Source],
    weights: Mapping[str, float],
    texts: Sequence[str],
    prior: Prior,
    *,
    shuffles: int,
    near: Sequence[Span | None] = (),
) -> float:
    """By how many nats the real order beats both the shuffles and the same video without the last source.

    Of a source that knows content only that part is taken away, since good edges fit the wrong captions too.
    """
    *others, last = sources
    bare = (
        replace(last.evidence, match=None, spottings=None) if last.evidence.has_content else weighted(last.evidence, 0)
    )
    without = log_likelihood(summed([*others, replace(last, evidence=bare)], weights), texts, prior, near=near)
    real, *shuffled = order_likelihoods(
        summed(sources, weights), texts, prior, shuffles=shuffles, among=_NEIGHBOURS, near=near
    )
    return float(real - log_mean(np.array([*shuffled, without]))) - _CHANCE_LEAD * len(texts)


def log_mean(logs: np.ndarray) -> float:
    return float(np.logaddexp.reduce(logs) - np.log(len(logs)))


def _shuffle(count: int, among: int, random: np.random.Generator) -> np.ndarray:
    """Each sentence takes the place of the next in a random cycle, so that none keeps its own."""
    order = np.arange(count)
    for part in np.array_split(np.arange(count), max(count // among, 1)):
        cycle = random.permutation(part)
        order[cycle] = np.roll(cycle, 1)
    return order
