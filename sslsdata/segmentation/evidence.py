"""What a scorer tells a decoder. Any scorer works with any decoder."""

from dataclasses import dataclass, replace

import numpy as np

from sslsdata.segmentation.match import Match


@dataclass(frozen=True)
class Evidence:
    """Scores over time. Step `j` covers `stride` frames from `j * stride`, and position `j` is the instant before it.

    `start`, `end` (one per position) and `pause` (one per step) are log likelihood ratios, already weighted by how
    far the scorer can be trusted: zero says nothing. `boundary` is each step's chance of being a boundary frame.
    """

    frames: int
    stride: int
    start: np.ndarray
    end: np.ndarray
    pause: np.ndarray
    boundary: np.ndarray
    match: Match | None = None

    @property
    def steps(self) -> int:
        return len(self.pause)


def no_evidence(frames: int, stride: int) -> Evidence:
    steps = -(-frames // stride)
    return Evidence(frames, stride, np.zeros(steps + 1), np.zeros(steps + 1), np.zeros(steps), np.zeros(steps))


def combined(evidence: Evidence, other: Evidence) -> Evidence:
    """`evidence`, with the edges and pauses of a second scorer added on its steps."""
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
    )
