"""How well each cue fits the evidence at each lag."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sslsdata.records import FRAMES_PER_SECOND
from sslsdata.segmentation.clock.faults import PRECISION_FRAMES
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.prior import log_student

LARGEST_LAG_FRAMES = 150 * FRAMES_PER_SECOND
# Of a longer gap between cues, only this much counts as a pause: the rest may be signing without captions.
_LONGEST_GAP_FRAMES = 3 * FRAMES_PER_SECOND
_STRAY_SHARE = 0.1
# Speech and signing pause at different moments, so without content the edges say little about cues that follow speech.
_STRAY_SHARE_OF_SPEECH = 0.8
# A cell and its two neighbours blur by this many cells.
_BLUR_CELLS = 0.76
_BLOCK = 128


@dataclass(frozen=True)
class Fits:
    """Likelihood ratios for one precision, a row for each cue and a column for each of `lags`, which are in frames.

    Each row averages one. So cues that were placed at random gain nothing, however sure of itself the evidence is.
    """

    lags: np.ndarray
    ratios: np.ndarray

    @property
    def cell_frames(self) -> float:
        return float(self.lags[1] - self.lags[0])


def fit_cues(evidence: Evidence, sentences: np.ndarray, cues: np.ndarray) -> list[Fits]:
    """One `Fits` for each precision. `cues` has a start and an end in frames for each of `sentences`."""
    stride = evidence.stride
    cells = [max(1, round(frames / _BLUR_CELLS / stride)) for frames in PRECISION_FRAMES]
    reach = min(LARGEST_LAG_FRAMES, evidence.frames) // stride + 2 * max(cells)
    starts, ends = np.rint(cues / stride).astype(int).clip(-reach - 1, evidence.steps + reach + 1).T
    gaps = np.append(0, starts[1:] - ends[:-1]).clip(0, _LONGEST_GAP_FRAMES // stride)
    margin = 2 * reach + 2 + int(gaps.max())

    def around(values: np.ndarray, positions: np.ndarray, **padding: str) -> np.ndarray:
        padded = np.pad(values, margin, **padding)  # type: ignore[call-overload]
        return sliding_window_view(padded, 2 * reach + 1)[positions + margin - reach]

    paused = np.append(0, np.cumsum(evidence.pause))
    # The end before a start and the pause between them are judged with it, since they say much the same.
    opening, closing = evidence.start + paused, evidence.end - paused
    shows = np.append(~evidence.is_still, False)
    strays = (_STRAY_SHARE, _STRAY_SHARE, _STRAY_SHARE if evidence.match else _STRAY_SHARE_OF_SPEECH)
    blocks = []
    for first in range(0, len(starts), _BLOCK):
        block = slice(first, first + _BLOCK)
        scores = around(opening, starts[block], mode="edge") + around(closing, (starts - gaps)[block], mode="edge")
        is_seen, content = around(shows, starts[block]), np.zeros_like(scores)
        if evidence.has_content:
            spans = zip(sentences[block].tolist(), starts[block].tolist(), ends[block].tolist(), strict=True)
            content += [_content(evidence, *span, reach) for span in spans]
        ratios = _against_other_lags(scores + content if evidence.match else scores, is_seen)
        rows = [_blurred(ratios, size, share) for size, share in zip(cells, strays, strict=True)]
        if evidence.has_content and not evidence.match:
            # Spottings tell a lag, but not an edge, so they speak alike for every precision.
            spotted = _against_other_lags(content, is_seen)
            rows = [row * _blurred(spotted, size, _STRAY_SHARE) for row, size in zip(rows, cells, strict=True)]
        blocks.append(rows)
    lags = np.arange(-reach, reach + 1.0)[None, :] * stride
    return [
        Fits(_pooled(lags, size)[0], np.concatenate(parts))
        for size, parts in zip(cells, zip(*blocks, strict=True), strict=True)
    ]


def with_known_lags(fits: Fits, known: Mapping[int, float]) -> Fits:
    """Cues whose lag a person has shown, by row. They speak for a lag, and alike for every precision."""
    for row, lag in known.items():
        near = np.exp(log_student((fits.lags - lag) / PRECISION_FRAMES[-1]))
        fits.ratios[row] = near / near.mean()
    return fits


def _content(evidence: Evidence, sentence: int, start: int, end: int, reach: int) -> np.ndarray:
    """How well the span shows the sentence's words, at each lag."""
    first, last = (min(max(step, 0), evidence.steps) for step in (start - reach, max(start, end) + reach))
    if first == last:
        return np.zeros(2 * reach + 1)
    totals = np.append(0, np.cumsum(evidence.content_scores(sentence, first, last)[0]))
    lags = np.arange(-reach, reach + 1) - first
    return totals.take(end + lags, mode="clip") - totals.take(start + lags, mode="clip")


def _against_other_lags(scores: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """Where nothing is seen, past the video's ends or in a still picture, a cue neither gains nor loses."""
    scores = np.where(is_seen, scores, -1e9)
    ratios = np.exp((scores - scores.max(axis=1, keepdims=True)).astype(np.float32))
    means = ratios.sum(axis=1, keepdims=True) / np.maximum(is_seen.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    return np.where(is_seen, ratios / means, np.float32(1))


def _blurred(ratios: np.ndarray, size: int, stray_share: float) -> np.ndarray:
    cells = np.pad(_pooled(ratios, size), ((0, 0), (1, 1)), mode="edge")
    return (1 - stray_share) / 4 * (cells[:, :-2] + 2 * cells[:, 1:-1] + cells[:, 2:]) + stray_share


def _pooled(rows: np.ndarray, size: int) -> np.ndarray:
    """Means over cells of `size` columns, with one cell on the middle column."""
    middle = rows.shape[1] // 2
    each_side = (middle - size // 2) // size
    first = middle - size // 2 - each_side * size
    return np.mean([rows[:, first + part :: size][:, : 2 * each_side + 1] for part in range(size)], axis=0)
