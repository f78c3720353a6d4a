"""How much each source of evidence counts, found without labels by comparing captions with shuffled ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from sslsdata.alignment.aligner import log_likelihood
from sslsdata.alignment.evidence import Evidence, Source, opening_of, prior_of, summed, weighted
from sslsdata.alignment.prior import Prior, text_lengths
from sslsdata.alignment.timing import Clocks, Faults, Likelihoods
from sslsdata.records import Span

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


# Only a video's opening is tried, which bounds the cost whatever its length.
_OPENING_SENTENCES = 20
_SHUFFLES = 2
_SHUFFLED_TOGETHER = 8
_PAUSES = "pauses"
_PAUSE_ODDS = (0.25, 12.0)
_WEIGHT_FACTORS = (2 / 3, 3 / 2)
# The nats by which a setting must beat the default to count as much.
_DEFAULT_LEAD = 2.0
# A source that does not suit a video can still be very sure of itself, so one video's lead counts only this far.
_LARGEST_LEAD = 4.0
_SUIT_PRIOR_VIDEOS = 4


@dataclass(frozen=True)
class Findings:
    """From one video. `gains` has, by setting and by each value tried, how far the real order stands out."""

    gains: dict[str, dict[float, float]]
    leads: dict[str, float]
    clocks: Likelihoods | None


@dataclass(frozen=True)
class Trust:
    """`weights` and `suits`, the share of videos that a source suits, are by source. The defaults know no corpus."""

    weights: dict[str, float] = field(default_factory=dict)
    pause_odds: float = 1.0
    suits: dict[str, float] = field(default_factory=dict)
    faults: Faults = field(default_factory=Faults)
    videos: int = 0

    @classmethod
    def learn(cls, corpus: Sequence[Findings]) -> Self:
        names = {name for video in corpus for name in video.gains}
        settings = {name: _settle([video.gains[name] for video in corpus if name in video.gains]) for name in names}
        tested = {name for video in corpus for name in video.leads}
        return cls(
            pause_odds=settings.pop(_PAUSES, 1.0),
            weights=settings,
            suits={name: _share([video.leads[name] for video in corpus if name in video.leads]) for name in tested},
            faults=Faults.learn([video.clocks for video in corpus if video.clocks]),
            videos=sum(bool(video.gains) for video in corpus),
        )

    def prior(self, sources: Sequence[Source]) -> Prior:
        return _with_pause_odds(prior_of(sources), self.pause_odds)


def examine(
    sources: Sequence[Source], texts: Sequence[str], cues: Sequence[Span | None], *, settings: bool, clocks: bool
) -> Findings:
    """`settings` are tried on the video's opening, and `clocks` on the whole of it."""
    gains, leads = _try_settings(_opening(sources, texts, cues), texts[:_OPENING_SENTENCES]) if settings else ({}, {})
    usable = [source for source in sources if leads.get(source.name, 1) > 0]
    return Findings(gains, leads, Clocks(summed(usable, {}), cues, {}).likelihoods if clocks and any(cues) else None)


def _try_settings(
    opening: Sequence[Source], texts: Sequence[str]
) -> tuple[dict[str, dict[float, float]], dict[str, float]]:
    leads, usable = {}, [source for source in opening if not source.must_suit]
    for source in (source for source in opening if source.must_suit and source.says_anything):
        added = [*usable, source]
        leads[source.name] = lead_over_rivals(added, {}, texts, prior_of(added), shuffles=_SHUFFLES)
        usable = added if leads[source.name] > 0 else usable
    prior = prior_of(usable)

    def gain(weights: Mapping[str, float], pause_odds: float) -> float:
        return _standing(_orders(summed(usable, weights), texts, _with_pause_odds(prior, pause_odds)))

    usual = gain({}, 1)
    gains = {_PAUSES: {1.0: usual} | {odds: gain({}, odds) for odds in _PAUSE_ODDS}}
    for source in (source for source in usable if source.must_suit or not usable[-1].stands_alone):
        tried = [weight for factor in _WEIGHT_FACTORS if (weight := factor * source.weight) <= 1]
        gains[source.name] = {source.weight: usual} | {weight: gain({source.name: weight}, 1) for weight in tried}
    return gains, leads


def chance_to_suit(share: float, lead: float | np.ndarray) -> np.ndarray:
    in_favour = share * np.exp(np.clip(lead, -2 * _LARGEST_LEAD, _LARGEST_LEAD))
    return in_favour / (in_favour + 1 - share)


def _opening(sources: Sequence[Source], texts: Sequence[str], cues: Sequence[Span | None]) -> list[Source]:
    if len(texts) <= _OPENING_SENTENCES:
        return list(sources)
    frames, lengths, last = sources[0].evidence.frames, text_lengths(texts), cues[_OPENING_SENTENCES - 1]
    by_text = round(frames * lengths[:_OPENING_SENTENCES].sum() / lengths.sum())
    end = last.end if last and 0 < last.end < frames else by_text
    return [replace(each, evidence=opening_of(each.evidence, max(end, 1), _OPENING_SENTENCES)) for each in sources]


def _orders(evidence: Evidence, texts: Sequence[str], prior: Prior) -> np.ndarray:
    return order_likelihoods(evidence, texts, prior, shuffles=_SHUFFLES, among=_SHUFFLED_TOGETHER)


def _standing(orders: np.ndarray) -> float:
    """The log of the chance that the real order would be picked out, against picking blindly."""
    return max(float(orders[0] - log_mean(orders)), -_LARGEST_LEAD)


def _with_pause_odds(prior: Prior, odds: float) -> Prior:
    return replace(prior, between=prior.between.scaled(odds), outer=prior.outer.scaled(odds))


def _settle(videos: Sequence[Mapping[float, float]]) -> float:
    """The posterior mean, on a log scale, of the values tried. The first is the default."""
    values = list(videos[0])
    scores = np.array([sum(video[value] for video in videos) for value in values])
    scores[0] += _DEFAULT_LEAD
    return float(np.exp(np.average(np.log(values), weights=np.exp(scores - scores.max()))))


def _share(leads: Sequence[float]) -> float:
    share = 0.5
    for _ in range(50):
        suited = chance_to_suit(share, np.array(leads)).sum()
        share = (suited + _SUIT_PRIOR_VIDEOS / 2) / (len(leads) + _SUIT_PRIOR_VIDEOS)
    return float(share)
