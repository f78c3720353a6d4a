"""What a source tells a decoder: boundary scores over time, scores of sentences by time, or both. Sources add up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sslsdata.alignment.content import Content
from sslsdata.alignment.prior import Prior

# Frames in a step, for evidence that has no grid of its own.
STRIDE = 4
_MOST_EDGE_SPREADS = 8.0


@dataclass(frozen=True)
class Evidence:
    """Scores over time. Step `j` covers `stride` frames from `j * stride`, and position `j` is the instant before it.

    `start`, `end` (one per position) and `pause` (one per step) are log likelihood ratios: zero says nothing.
    `boundary` is each step's probability of being a boundary frame, which SegOpt reads. `still` marks the steps in
    which nobody signs. `signing_likelihood` falls from 1 to 0 where what moves is unlike signing. `content` scores
    the sentences by time, each part with its weight. `expected_frames` is how long their words say that they last.
    """

    frames: int
    stride: int
    start: np.ndarray
    end: np.ndarray
    pause: np.ndarray
    boundary: np.ndarray
    still: np.ndarray | None = None
    signing_likelihood: float = 1.0
    content: tuple[tuple[float, Content], ...] = ()
    expected_frames: np.ndarray | None = None

    @property
    def steps(self) -> int:
        return len(self.pause)

    @property
    def is_still(self) -> np.ndarray:
        return np.zeros(self.steps, dtype=bool) if self.still is None else self.still

    @property
    def has_edges(self) -> bool:
        return bool(self.start.any() or self.end.any())

    def span_scores(self, sentence: int, frames: np.ndarray, duration_frames: float) -> np.ndarray:
        """Return what the content says for the sentence starting, and for it ending, at each of `frames` (2 by n).

        A sum over a span is a difference of running totals, so it folds into the scores of the span's two edges.
        """
        scores = np.zeros((2, len(frames)))
        for weight, content in self.content:
            positions = np.clip(frames / content.stride, 0, content.steps)
            half = (frames[1] - frames[0]) / content.stride / 2 if len(frames) > 1 else 0
            first = min(max(int(positions[0] - half), 0), content.steps - 1)
            last = min(int(positions[-1] + half) + 1, content.steps)
            scored = content.scores(sentence, first, last, duration_frames / content.stride)
            start, end, sums = _sampled(*scored, positions - first, half)
            scores += weight * np.array([start - sums, end + sums])
        return scores

    def at(self, frames: np.ndarray, cell_frames: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the start scores, end scores and running total of pause scores for cells around `frames`."""
        positions = np.minimum(frames / self.stride, self.steps)
        return _sampled(self.pause, self.start, self.end, positions, cell_frames / self.stride / 2)


def _sampled(
    inside: np.ndarray, start: np.ndarray, end: np.ndarray, positions: np.ndarray, half: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell reaches `half` a width to both sides of its position, and takes the mean likelihood ratio in it."""
    cells = np.ceil(positions - max(half, 0.5)).clip(0).astype(int)
    sizes = np.maximum(np.diff(cells, append=len(start)), 1)

    def pooled(scores: np.ndarray) -> np.ndarray:
        if not scores.any():
            return np.zeros(len(cells))
        return scores[cells] if half <= 0.5 else np.logaddexp.reduceat(scores, cells) - np.log(sizes)

    totals = np.concatenate([[0.0], np.cumsum(inside, dtype=float)])
    return pooled(start), pooled(end), np.interp(positions, np.arange(len(totals)), totals)


def no_evidence(frames: int, stride: int = STRIDE) -> Evidence:
    steps = -(-frames // stride)
    return Evidence(frames, stride, np.zeros(steps + 1), np.zeros(steps + 1), np.zeros(steps), np.zeros(steps))


def content_evidence(frames: int, content: Content) -> Evidence:
    return replace(no_evidence(frames), content=((1.0, content),))


def boundary_evidence(frames: int, scores: np.ndarray) -> Evidence:
    """Return the evidence of `scores` of any scale, which are high at boundaries and divide the video evenly."""
    silent, scores = no_evidence(frames), scores.astype(float)
    if not (spread := scores.std()):
        return silent
    centres = (np.arange(len(scores)) + 0.5) * frames / len(scores)
    curve = np.interp(np.arange(silent.steps + 1) * STRIDE, centres, scores)
    # Where the scores are finer than the grid, a narrow peak could fall between two positions.
    np.maximum.at(curve, np.rint(centres / STRIDE).astype(int), scores)
    curve = np.clip((curve - np.median(scores)) / spread, -_MOST_EDGE_SPREADS, _MOST_EDGE_SPREADS)
    # Most sentences start where the last one ends, so each of the two edges takes half.
    edges = (curve - _log_mean_ratio(curve)) / 2
    return replace(silent, start=edges, end=edges, boundary=np.clip(curve[:-1] / max(curve.max(), 1), 0, 1))


@dataclass(frozen=True)
class Source:
    """Evidence with a name. `weight` is how much it counts until a corpus has shown better.

    `weight_spread` is how far off the log of that weight may be. A source that `is_builtin` holds for any signing.
    Any other may be about another language or other captions, and has to prove itself. In a long video, noise
    of its kind may gain up to `luck` nats for each sentence, by fitting one path well.
    """

    name: str
    evidence: Evidence
    weight: float = 1.0
    weight_spread: float = 0.25
    prior: Prior | None = None
    is_builtin: bool = False
    luck: float = 0.0


def weights_of(sources: Sequence[Source], learnt: Mapping[str, float]) -> list[float]:
    """Return how much each source counts."""
    return [learnt.get(source.name, source.weight) for source in sources]


def summed(sources: Sequence[Source], learnt: Mapping[str, float]) -> Evidence:
    """Return the weighted sum of the sources, which does not depend on their order."""
    used = [source for source in sources if source.is_builtin or learnt.get(source.name, 1)]
    sources = sorted(used or sources, key=lambda source: source.name)
    weights = weights_of(sources, learnt)
    return added([weighted(source.evidence, weight) for source, weight in zip(sources, weights, strict=True)], weights)


def added(parts: Sequence[Evidence], curve_weights: Sequence[float] = (), stride: int = 0) -> Evidence:
    """Return their sum, by default on the coarsest grid that has edges. The `boundary` curves are averaged."""
    if len(parts) == 1:
        return parts[0]
    stride = stride or max(
        (part.stride for part in parts if part.has_edges), default=min(part.stride for part in parts)
    )
    total = no_evidence(parts[0].frames, stride)
    positions, still, curve_weight = np.arange(total.steps + 1) * stride, total.is_still, 0.0
    for part, weight in zip(parts, curve_weights or [1.0] * len(parts), strict=True):
        start, end, pause_sums = part.at(positions, stride)
        nearest = np.minimum((positions[:-1] + stride // 2) // part.stride, part.steps - 1)
        total.start[:] += start
        total.end[:] += end
        total.pause[:] += np.diff(pause_sums)
        total.boundary[:] += weight * part.boundary[nearest]
        still, curve_weight = still | part.is_still[nearest], curve_weight + weight * part.boundary.any()
    return replace(
        total,
        boundary=total.boundary / (curve_weight or 1),
        still=still,
        signing_likelihood=min(part.signing_likelihood for part in parts),
        content=tuple(each for part in parts for each in part.content),
        expected_frames=next((part.expected_frames for part in parts if part.expected_frames is not None), None),
    )


def weighted(evidence: Evidence, weight: float) -> Evidence:
    """Return the evidence, counted more or less. Where the video is still does not depend on the weight."""

    def edges(scores: np.ndarray) -> np.ndarray:
        """Keeps weaker edges from saying that there are fewer of them."""
        return weight * scores - _log_mean_ratio(weight * scores) + weight * _log_mean_ratio(scores)

    if weight == 1:
        return evidence
    return replace(
        evidence,
        start=edges(evidence.start),
        end=edges(evidence.end),
        pause=np.where(evidence.is_still, max(weight, 1), weight) * evidence.pause,
        content=tuple((weight * own, content) for own, content in evidence.content if weight),
        expected_frames=evidence.expected_frames if weight else None,
    )


def _log_mean_ratio(scores: np.ndarray) -> float:
    return float(scores.max() + np.log(np.exp(scores - scores.max()).mean()))
