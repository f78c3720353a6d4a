"""How much each source counts, found without labels.

Each caption is compared with others of the same video, put in its place while the rest of the alignment stays free.
The better a weighting picks out the real one, the better it is. This is a proper scoring rule: it falls when a source
counts too much, as it does when it counts too little.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sslsdata.alignment.aligner import UNCUED_MARGIN_FRAMES
from sslsdata.alignment.evidence import Source, summed, weights_of
from sslsdata.alignment.grid import Grid, Problem
from sslsdata.alignment.lattice import Lattice, backward, forward, log_total
from sslsdata.alignment.prior import GAP_CAUTION, Prior, default_prior
from sslsdata.alignment.timing import TimingPrior
from sslsdata.records import Span

# Only a video's opening is tried, which bounds the cost whatever its length.
TRIAL_SENTENCES = 90
# The shares of videos whose captions are another's, and of sentences about which a source is simply wrong.
WRONG_CAPTIONS, _MISREAD = 0.05, 0.15
# Near captions share the topic, so knowing that alone gains nothing. The nearest share an edge too, so they come last.
_OFFSETS, _ALTERNATIVES = (2, -2, 3, -3, 1, -1), 4
_WEIGHT_FACTORS = np.array([1 / 4, 1 / 2, 1, 2, 4])
_PAUSE_ODDS, _UNCAPTIONED_ODDS, _UNSIGNED_ODDS = (1 / 4, 12.0), (5.0, 20.0), (200.0,)
# The nats by which the usual odds are preferred, and by which a built-in source must lose to get no weight.
_DEFAULT_LEAD, _BUILTIN_LEAD = 3.0, 15.0
# A sentence that a source misses gains this much by being left out.
_UNSIGNED_LEAD_PER_SENTENCE = 0.04
# Any other source must lead by this many nats, or by less where a few sentences could not show so much.
_LEAST_LEAD, _LEAST_LEAD_PER_SENTENCE = 4.0, 0.1
# In a long video, wrong captions find some of their words by chance. So beyond a few sentences, each is expected to
# gain this share of what one gains in the corpus's better videos.
_FEW_SENTENCES, _EXPECTED_SHARE = 10, 0.25


@dataclass(frozen=True)
class Trust:
    """What was learnt from a corpus: `weights` by source, and the usual timing faults.

    The odds multiply those of a pause and, beside content, of an unsigned caption and of signing without one.
    `usual_gain` is the `Trial.gain` of each sentence in its better videos.
    """

    weights: dict[str, float] = field(default_factory=dict)
    pause_odds: float = 1.0
    unsigned_odds: float = 1.0
    uncaptioned_odds: float = 1.0
    faults: TimingPrior = field(default_factory=TimingPrior)
    usual_gain: float = 0.0

    def prior(self, sources: Sequence[Source]) -> Prior:
        """Return the prior of a trained model that counts, or else the default one."""
        used = [source for source, weight in zip(sources, weights_of(sources, self.weights), strict=True) if weight]
        prior, odds = next((source.prior for source in used if source.prior), None), self.pause_odds
        if not prior:
            prior = default_prior()
            if any(source.evidence.content for source in used):
                # Content can tell a gap from a long sentence.
                uncaptioned = self.uncaptioned_odds * prior.uncaptioned / GAP_CAUTION
                prior = replace(prior, uncaptioned=uncaptioned, unsigned=self.unsigned_odds * prior.unsigned)
                odds /= GAP_CAUTION
        return replace(prior, between=prior.between.scaled(odds), outer=prior.outer.scaled(odds))

    def with_weights(self, weights: Mapping[str, float]) -> Self:
        return replace(self, weights=self.weights | dict(weights))

    def without_added(self, sources: Sequence[Source]) -> Self:
        return self.with_weights({source.name: 0 for source in sources if not source.is_builtin})


class Trial:
    """The opening of a video, on which weightings are compared. Cues may be wrong, so they only widen the search."""

    def __init__(self, sources: Sequence[Source], texts: Sequence[str], cues: Sequence[Span | None]) -> None:
        self.sources, self._texts, self.count = sources, texts, min(len(texts), TRIAL_SENTENCES)
        self._usual = self._problem(Trust().without_added(sources))
        # Too little text for the video may be that of any part of it.
        share = min(self._usual.mean_frames.sum() / self._usual.signing_time[1][-1], 1)
        blind = self._usual.first_guess()
        shifts = np.array([[0], [(1 - share) * self._usual.evidence.frames]])
        guesses = np.vstack([*blind, share * np.array(blind) + shifts, *replace(self._usual, cues=cues).first_guess()])
        guesses = guesses[:, : self.count + 1]
        self._bands = guesses.min(axis=0) - UNCUED_MARGIN_FRAMES, guesses.max(axis=0) + UNCUED_MARGIN_FRAMES
        self._tables: dict[tuple[int, int], np.ndarray] = {}

    @property
    def has_content(self) -> bool:
        return any(source.evidence.content for source in self.sources)

    def luck(self, name: str) -> float:
        """Return what noise in the place of that source might gain."""
        return sum(each.luck for each in self.sources if each.name == name) * max(self.count - 2 * _FEW_SENTENCES, 0)

    def gain(self, trust: Trust) -> float:
        """Return the log likelihood ratio, by the added sources, that these captions are the video's own."""
        expected = _EXPECTED_SHARE * trust.usual_gain * max(self.count - _FEW_SENTENCES, 0) * self.has_content
        # Each caption is compared given all the others, which counts their evidence about twice.
        return (self.fit(trust) - self.fit(trust.without_added(self.sources))) / 2 - expected

    def fit(self, trust: Trust) -> float:
        """Return by how many nats the real captions are likelier to be picked out than by chance."""
        if self.count < 2:
            return 0.0
        (lattice, content), gains = self._lattice(trust), []
        for found in backward(lattice, forward(lattice)):
            sentence, window = found.sentence, slice(found.first, found.first + len(found.starts))
            near = dict.fromkeys((sentence + each) % self.count for each in (0, *_OFFSETS))
            others = list(near)[1 : 1 + _ALTERNATIVES]
            changes = content[others, :, window] - content[sentence, :, window]
            # Each is the log likelihood of the video with another caption here, less that with the real one.
            signed = [
                log_total(found.before + start, lattice.terms[other].durations, found.after + end)
                for other, (start, end) in zip(others, changes, strict=True)
            ]
            real_or_unsigned = np.log1p(len(others) * (1 - found.signed))
            gains.append(np.log(len(others) + 1) - np.logaddexp.reduce([real_or_unsigned, *signed]))
        return _total(np.array(gains), _MISREAD)

    def log_likelihood(self, trust: Trust) -> float:
        return forward(self._lattice(trust)[0]).log_likelihood

    def _lattice(self, trust: Trust) -> tuple[Lattice, np.ndarray]:
        """Also return the content's weighted scores, as sentences by (start, end) by positions."""
        problem, stride = self._problem(trust), self._usual.coarse_pooling * self._usual.evidence.stride
        grid = Grid(problem, max(1, round(stride / problem.evidence.stride)), *self._bands)
        content = np.einsum("s,s...->...", weights_of(self.sources, trust.weights), self._content(grid))
        # The first pace fills the video with these sentences alone.
        lattice = grid.lattice(problem.first_pace * (1 - problem.prior.uncaptioned + problem.prior.unsigned))
        terms = [
            replace(each, start=each.start + own[0, low : high + 1], end=each.end + own[1, low : high + 1])
            for each, own, low, high in zip(lattice.terms, content, grid.lows, grid.highs[1:], strict=False)
        ]
        return replace(lattice, terms=terms), content

    def _problem(self, trust: Trust) -> Problem:
        evidence, count = replace(summed(self.sources, trust.weights), content=()), len(self._texts)
        return Problem.of(evidence, self._texts, trust.prior(self.sources), list(range(count)), [None] * count, {})

    def _content(self, grid: Grid) -> np.ndarray:
        """Return sources by sentences by (start, end) by positions. It is computed once for all weights."""
        if (key := (grid.stride, int(grid.highs[-1]))) not in self._tables:
            frames = np.arange(grid.highs[-1] + 1) * grid.stride
            durations = list(enumerate(self._usual.first_pace * self._usual.expected_frames))[: self.count]
            self._tables[key] = np.array(
                [[source.evidence.span_scores(at, frames, each) for at, each in durations] for source in self.sources]
            )
        return self._tables[key]


def learn_weights(trials: Sequence[Trial]) -> Trust:
    """Set the weights one source at a time: first those that have to prove themselves, and then the built-in ones."""
    sources = {source.name: source for trial in trials for source in trial.sources}
    trust = Trust({name: source.weight * source.is_builtin for name, source in sources.items()})

    least_lead = min(_LEAST_LEAD, _LEAST_LEAD_PER_SENTENCE * max(sum(trial.count - 1 for trial in trials) - 1, 0.1))

    def fits(trust: Trust) -> np.ndarray:
        return np.array([trial.fit(trust) for trial in trials])

    for source in sorted(sources.values(), key=lambda source: (source.is_builtin, source.name)):
        factors = _WEIGHT_FACTORS[np.abs(np.log(_WEIGHT_FACTORS)) < 3 * source.weight_spread]
        without, *tried = (fits(trust.with_weights({source.name: source.weight * each})) for each in (0, *factors))
        without += [trial.luck(source.name) for trial in trials]
        totals = [_total(each - without, WRONG_CAPTIONS) for each in tried]
        curve = np.polyfit(np.log(factors), totals, len(factors) - 1)
        logs = np.log(np.geomspace(factors[0], factors[-1], 25))
        prior = -((logs / source.weight_spread) ** 2) / 2
        scores = np.polyval(curve, logs) + prior
        lead = np.logaddexp.reduce(scores) - np.logaddexp.reduce(prior)
        # Noise passes the least lead now and then, but hardly, so a source earns its whole weight only beyond it.
        earned = np.interp(lead - least_lead, (0, min(_LEAST_LEAD, 5 * least_lead)), (0, 1), left=0)
        share = float(lead > -_BUILTIN_LEAD if source.is_builtin else earned)
        trust = trust.with_weights({source.name: source.weight * _posterior_mean(logs, scores) * share})

    def with_odds(name: str, odds: Sequence[float], score: Callable[[Trial, Trust], float], lead: float) -> Trust:
        def given(value: Any) -> Trust:
            return replace(trust, **{name: value})

        scores = np.array([sum(score(trial, given(each)) for trial in trials) for each in (1, *odds)])
        scores[0] += lead
        return given(_posterior_mean(np.log([1, *odds]), scores))

    # Only content can tell how often the captions and the signing do not match.
    if any(source.evidence.content and trust.weights[source.name] for trial in trials for source in trial.sources):
        # Signing without captions hardly changes which caption fits best, so the likelihood judges it.
        trust = with_odds("uncaptioned_odds", _UNCAPTIONED_ODDS, Trial.log_likelihood, _DEFAULT_LEAD)
        lead = 1 + _UNSIGNED_LEAD_PER_SENTENCE * sum(trial.count for trial in trials)
        trust = with_odds("unsigned_odds", _UNSIGNED_ODDS, Trial.fit, lead)
    trust = with_odds("pause_odds", _PAUSE_ODDS, Trial.fit, _DEFAULT_LEAD)
    gains = [trial.gain(trust) / trial.count for trial in trials if len(trials) > 1 and trial.has_content]
    return replace(trust, usual_gain=float(np.quantile([0, *gains], 0.75, method="higher").clip(0)))


def _posterior_mean(logs: np.ndarray, scores: np.ndarray) -> float:
    return float(np.exp(np.average(logs, weights=np.exp(scores - scores.max()))))


def _total(gains: np.ndarray, outliers: float) -> float:
    """Return the sum of log likelihood ratios, of which a share are `outliers` that must not decide it."""
    return float(np.logaddexp(gains + np.log1p(-outliers), np.log(outliers)).sum())
