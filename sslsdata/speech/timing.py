"""When each token was spoken, from the sound that the decoder attends to as it writes it."""

import numpy as np
from scipy.ndimage import median_filter

_SMOOTHING_FRAMES = 3


def token_starts(attention: np.ndarray) -> np.ndarray:
    """For (heads, tokens, frames), each token's first frame on the best path through all tokens and frames in order."""
    scores = (attention - attention.mean(axis=1, keepdims=True)) / (attention.std(axis=1, keepdims=True) + 1e-9)
    scores = median_filter(scores, _SMOOTHING_FRAMES, axes=2).mean(axis=0, dtype=np.float64)
    totals = np.cumsum(scores, axis=1)
    best, entries = totals[0], []
    for score, total in zip(scores[1:], totals[1:], strict=True):
        # A token takes over from the one before on the next frame, or on the same.
        entry = np.maximum(best, np.append(-np.inf, best[:-1])) + score - total
        entries.append((entry, best))
        best = total + np.maximum.accumulate(entry)
    starts, last = [], scores.shape[1] - 1
    for entry, before in reversed(entries):
        starts.append(start := int(entry[: last + 1].argmax()))
        last = start - 1 if start and before[start - 1] >= before[start] else start
    return np.array([0, *reversed(starts)])
