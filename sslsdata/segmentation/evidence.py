"""What a scorer tells a decoder. Any scorer works with any decoder."""

from dataclasses import dataclass, replace

import numpy as np

from sslsdata.segmentation.match import Match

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
