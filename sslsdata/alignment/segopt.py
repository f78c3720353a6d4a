"""SegOpt, the decoder of the SignBD paper (section 4.3, Eq. 8-12)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.labels import LabelScheme, runs_of, widen
from sslsdata.records import Span

SIGMA_FRAMES = 5.0
TAU = 0.5
EPSILON = 1.0


@dataclass(frozen=True, order=True)
class _Boundary:
    run: Span
    uncertainty: float


def segopt(
    evidence: Evidence,
    sentences: int | None,
    *,
    placement: str = "uncertainty",
    scheme: LabelScheme | None = None,
    sigma_frames: float = SIGMA_FRAMES,
) -> list[Span]:
    """Segments in frames. With a count of `sentences`, boundaries are inserted or removed to approach it.

    There may be too few candidates to reach the count, so check the length of the result. `placement` puts the cut
    within a run of boundary frames: at the greatest `uncertainty` (Eq. 8), at the `peak` of confidence, or at the
    `centre`. `widen` instead undoes the label `scheme` (VBA with beta 0.2 unless given), and so can leave pauses.
    """
    if sentences == 0 or evidence.frames == 0:
        return []
    frames = evidence.frames
    confidence = _confidence(evidence, sigma_frames)
    scores = uncertainty(confidence)
    runs = runs_of(confidence > TAU)
    # A run at either end of the video opens or closes it, and parts no two sentences.
    between = [run for run in runs if run.start > 0 and run.end < frames]
    boundaries = [_Boundary(run, scores[run.start : run.end].max()) for run in between]
    if sentences is not None:
        kept = _most_uncertain(boundaries, sentences - 1)
        boundaries = sorted(kept + _most_uncertain(_candidates(confidence, scores), sentences - 1 - len(kept)))
    if placement == "widen":
        inner = np.flatnonzero(confidence <= TAU)
        first, last = (int(inner[0]), int(inner[-1]) + 1) if len(inner) else (0, frames)
        starts = [first, *(boundary.run.end for boundary in boundaries)]
        ends = [*(boundary.run.start for boundary in boundaries), last]
        return widen(list(map(Span, starts, ends)), frames, scheme or LabelScheme())
    curve = scores if placement == "uncertainty" else confidence
    cuts = [
        (run.start + run.end) // 2 if placement == "centre" else run.start + int(curve[run.start : run.end].argmax())
        for run in (boundary.run for boundary in boundaries)
    ]
    return [Span(start, end) for start, end in pairwise([0, *cuts, frames])]


def uncertainty(confidence: np.ndarray) -> np.ndarray:
    """Eq. 8, with a central difference. The curve is taken to stay level beyond its ends."""
    padded = np.pad(confidence, 1, mode="edge")
    before, after = padded[:-2], padded[2:]
    return np.abs(after - before) / 2 + EPSILON * np.maximum(confidence - (before + after) / 2, 0)


def _confidence(evidence: Evidence, sigma_frames: float) -> np.ndarray:
    from scipy.ndimage import gaussian_filter1d

    centres = np.arange(len(evidence.boundary)) * evidence.stride + (evidence.stride - 1) / 2
    per_frame = np.interp(np.arange(evidence.frames), centres, evidence.boundary)
    return gaussian_filter1d(per_frame, sigma_frames, mode="nearest") if sigma_frames else per_frame


def _candidates(confidence: np.ndarray, scores: np.ndarray) -> list[_Boundary]:
    """Eq. 9: the peaks that stay below the threshold."""
    middle = confidence[1:-1]
    peaks = np.flatnonzero((middle > np.maximum(confidence[:-2], confidence[2:])) & (middle < TAU)) + 1
    return [_Boundary(Span(int(peak), int(peak) + 1), scores[peak]) for peak in peaks]


def _most_uncertain(boundaries: list[_Boundary], count: int) -> list[_Boundary]:
    """Eq. 10 inserts these, and Eq. 12 removes the others."""
    return sorted(boundaries, key=lambda boundary: -boundary.uncertainty)[:count]
