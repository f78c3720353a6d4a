"""What a scorer tells a decoder. Any scorer works with any decoder."""

from dataclasses import dataclass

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
