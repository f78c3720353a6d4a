"""What a scorer tells a decoder, and how several sources add up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sslsdata.alignment.prior import Prior


@dataclass(frozen=True)
class Match:
    """A sentence explains a step as a mixture of its tokens, each with the likelihood `exp(step @ token)`.

    Sentence `i` owns the rows of `tokens` and `mixtures` from `token_offsets[i]` to `token_offsets[i + 1]`.
    The first column of `mixtures` holds anywhere in the sentence. Then come one for each zone after its start, and
    one for each zone before its end: zone `z` is from `zones[z]` to `zones[z + 1]` steps away from the edge.
    `baselines` has, for each step and mixture, the log likelihood under an average sentence of the corpus.
    `expected_frames` is how long each sentence should last, judging by its words.
    """

    steps: np.ndarray
    tokens: np.ndarray
    mixtures: np.ndarray
    token_offsets: np.ndarray
    zones: np.ndarray
    baselines: np.ndarray
    expected_frames: np.ndarray
    weight: float = 1.0
    order_weight: float = 1.0

    def of_sentences(self, sentences: np.ndarray) -> "Match":
        """For these sentences alone, in this order."""
        starts, ends = self.token_offsets[sentences], self.token_offsets[sentences + 1]
        rows = np.concatenate([np.arange(start, end) for start, end in zip(starts, ends, strict=True)])
        return replace(
            self,
            tokens=self.tokens[rows],
            mixtures=self.mixtures[rows],
            token_offsets=np.append(0, np.cumsum(ends - starts)),
            expected_frames=self.expected_frames[sentences],
        )

    def scores(
        self, sentence: int, first: int, last: int, *, sure_steps: float = np.inf
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weighted log likelihood ratios, against signing of any other sentence, between two positions.

        They say that each step shows this sentence (`last - first` values), that it starts at each position and
        that it ends there (`last - first + 1` values each). An edge scores what the steps beside it gain from being
        explained by the sentence's first or last words, rather than by any of them. Only steps within `sure_steps`
        of the edge count, since those beyond may show the next sentence.
        """
        owned = slice(self.token_offsets[sentence], self.token_offsets[sentence + 1])
        reach, zones = int(self.zones[-1]), len(self.zones) - 1
        low, high = max(first - reach, 0), min(last + reach, len(self.steps))
        likelihoods = self.mixtures[owned].T @ np.exp(self.tokens[owned] @ self.steps[low:high].T)
        ratios = np.zeros((len(likelihoods), last - first + 2 * reach + 1))
        ratios[:, low - first + reach + 1 : high - first + reach + 1] = np.log(likelihoods) - self.baselines[low:high].T
        gains = np.cumsum(ratios[1:] - ratios[0], axis=1)

        def total(mixture: int, offset: int) -> np.ndarray:
            return gains[mixture, reach + offset : reach + offset + last - first + 1]

        start, end = np.zeros((2, last - first + 1))
        for zone, (near, far) in enumerate(zip(self.zones[:-1], self.zones[1:], strict=True)):
            share = min(max((sure_steps - near) / (far - near), 0.0), 1.0)
            start += share * (total(zone, far) - total(zone, near))
            end += share * (total(zones + zone, -near) - total(zones + zone, -far))
        inside = ratios[0, reach + 1 : reach + 1 + last - first]
        return self.weight * inside, self.order_weight * start, self.order_weight * end


# How far a spotting may lie from its sign.
_SPOTTING_FRAMES = 15


@dataclass(frozen=True)
class Evidence:
    """Scores over time. Step `j` covers `stride` frames from `j * stride`, and position `j` is the instant before it.

    `start`, `end` (one per position) and `pause` (one per step) are log likelihood ratios, already weighted by how
    far the scorer can be trusted: zero says nothing. `boundary` is each step's chance of being a boundary frame.
    `still` marks the steps in which nobody signs, from a scorer that can tell. `liveliness` falls from 1 to 0 where
    what moves is unlike signing. Evidence about content is in `match`, and in `spottings`: rows of a sentence, a frame,
    and the log odds that the sentence gains by covering that frame, in order of sentence.
    """

    frames: int
    stride: int
    start: np.ndarray
    end: np.ndarray
    pause: np.ndarray
    boundary: np.ndarray
    match: Match | None = None
    still: np.ndarray | None = None
    liveliness: float = 1.0
    spottings: np.ndarray | None = None

    @property
    def steps(self) -> int:
        return len(self.pause)

    @property
    def is_still(self) -> np.ndarray:
        return np.zeros(self.steps, dtype=bool) if self.still is None else self.still

    @property
    def has_content(self) -> bool:
        return self.match is not None or (self.spottings is not None and len(self.spottings) > 0)

    def content_scores(
        self, sentence: int, first: int, last: int, *, sure_steps: float = np.inf
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `Match.scores`, with the spottings added."""
        if self.match:
            inside, start, end = self.match.scores(sentence, first, last, sure_steps=sure_steps)
        else:
            inside, (start, end) = np.zeros(last - first), np.zeros((2, last - first + 1))
        if self.spottings is not None:
            _, frames, gains = self.spottings[slice(*np.searchsorted(self.spottings[:, 0], (sentence, sentence + 1)))].T
            positions = np.arange(first, last + 1) * self.stride
            near = (frames > positions[0] - 5 * _SPOTTING_FRAMES) & (frames < positions[-1] + 5 * _SPOTTING_FRAMES)
            inside = inside + gains[near] @ np.diff(np.tanh((positions - frames[near, None]) / _SPOTTING_FRAMES)) / 2
        return inside, start, end

    def of_sentences(self, sentences: np.ndarray) -> "Evidence":
        """For these sentences alone, in this order."""
        spottings = None
        if self.spottings is not None:
            firsts, lasts = (np.searchsorted(self.spottings[:, 0], sentences + side) for side in (0, 1))
            spottings = np.concatenate([self.spottings[first:last] for first, last in zip(firsts, lasts, strict=True)])
            spottings[:, 0] = np.repeat(np.arange(len(sentences)), lasts - firsts)
        return replace(self, match=self.match and self.match.of_sentences(sentences), spottings=spottings)


def no_evidence(frames: int, stride: int) -> Evidence:
    steps = -(-frames // stride)
    return Evidence(frames, stride, np.zeros(steps + 1), np.zeros(steps + 1), np.zeros(steps), np.zeros(steps))


def combined(evidence: Evidence, other: Evidence) -> Evidence:
    """`evidence`, with all but the match of a second scorer added on its steps."""
    positions, own = np.arange(other.steps + 1) * other.stride, np.arange(evidence.steps + 1) * evidence.stride

    def edges(scores: np.ndarray) -> np.ndarray:
        """Each position takes the mean likelihood ratio of the frames that are nearest to it."""
        ratios = np.interp(np.arange(own[-1] + evidence.stride) - evidence.stride // 2, positions, np.exp(scores))
        return np.log(ratios.reshape(-1, evidence.stride).mean(axis=1))

    pauses = np.diff(np.interp(own, positions, np.append(0, np.cumsum(other.pause))))
    return replace(
        evidence,
        start=evidence.start + edges(other.start),
        end=evidence.end + edges(other.end),
        pause=evidence.pause + pauses,
        still=evidence.is_still | other.is_still.take((own[:-1] + evidence.stride // 2) // other.stride, mode="clip"),
        liveliness=min(evidence.liveliness, other.liveliness),
        spottings=other.spottings if evidence.spottings is None else evidence.spottings,
    )


def weighted(evidence: Evidence, weight: float) -> Evidence:
    """The same evidence, trusted more or less. Where a picture is still does not depend on trust."""

    def edges(scores: np.ndarray) -> np.ndarray:
        """Keeps weaker edges from saying that there are fewer of them."""
        return weight * scores - _log_mean_ratio(weight * scores) + weight * _log_mean_ratio(scores)

    if weight == 1:
        return evidence
    match = evidence.match if weight else None
    return replace(
        evidence,
        start=edges(evidence.start),
        end=edges(evidence.end),
        pause=np.where(evidence.is_still, max(weight, 1), weight) * evidence.pause,
        match=match and replace(match, weight=weight * match.weight, order_weight=weight * match.order_weight),
        spottings=evidence.spottings * (1, 1, weight) if weight and evidence.spottings is not None else None,
    )


def _log_mean_ratio(scores: np.ndarray) -> float:
    return float(np.logaddexp.reduce(scores) - np.log(len(scores)))


def opening_of(evidence: Evidence, frames: int, sentences: int) -> Evidence:
    """For the first frames and sentences alone."""
    steps = -(-frames // evidence.stride)
    return replace(
        evidence.of_sentences(np.arange(sentences)),
        frames=frames,
        start=evidence.start[: steps + 1],
        end=evidence.end[: steps + 1],
        pause=evidence.pause[:steps],
        boundary=evidence.boundary[:steps],
        still=evidence.is_still[:steps],
    )


@dataclass(frozen=True)
class Source:
    """`weight` is how far it is trusted before a corpus has shown better, with 1 for face value.

    A source that `must_suit` was made from other data, or may be about other captions, and is used only on videos where
    it passes a test. Beside one that `stands_alone`, those that need no test say only where the picture is still.
    """

    name: str
    evidence: Evidence
    weight: float = 1.0
    prior: Prior | None = None
    must_suit: bool = False
    stands_alone: bool = False

    @property
    def says_anything(self) -> bool:
        return self.evidence.has_content or bool(self.evidence.start.any() or self.evidence.pause.any())


def summed(sources: Sequence[Source], weights: Mapping[str, float]) -> Evidence:
    """On the steps of the last source, which is the only one that may have a `match`."""
    *others, last = sources
    evidence = weighted(last.evidence, weights.get(last.name, last.weight))
    for source in others:
        weight = 0 if last.stands_alone and not source.must_suit else weights.get(source.name, source.weight)
        evidence = combined(evidence, weighted(source.evidence, weight))
    return evidence


def prior_of(sources: Sequence[Source]) -> Prior:
    """That of the last source to have one."""
    return next(source.prior for source in reversed(sources) if source.prior)
