"""Tags, sign segments and tokens, by section A of the SAGE supplement (Low et al.), and the built-in rule.

Segments are given by their edges: `n + 1` rising frame numbers, from 0 to the clip's length.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from scipy.signal import find_peaks

from sslsdata.alignment.metrics import Comparison, Timed, segment_f1
from sslsdata.records import Span
from sslsdata.research.options import FALLBACK_FRAMES
from sslsdata.store.signs import spans_of

OUTSIDE, INSIDE, BEGIN = 0, 1, 2
# Ours alone: nobody has tagged this frame.
UNKNOWN = -1


def first_begins(tags: np.ndarray) -> np.ndarray:
    """True at each begin tag that does not follow another."""
    return np.diff((tags == BEGIN).astype(np.int8), prepend=0) == 1


def segment_edges(tags: np.ndarray, fallback_frames: int = FALLBACK_FRAMES) -> np.ndarray:
    """A segment runs to the next begin tag. A longer outside stretch than the fallback is divided from its start."""
    cuts = [np.array([0, len(tags)]), np.flatnonzero(first_begins(tags))]
    stretches = np.flatnonzero(np.diff(tags == OUTSIDE, prepend=False, append=False)).reshape(-1, 2)
    for start, end in stretches[stretches[:, 1] - stretches[:, 0] > fallback_frames]:
        cuts.append(np.append(np.arange(start, end, fallback_frames), end))
    return np.unique(np.concatenate(cuts))


def holds_no_sign(tags: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each segment, whether all of its frames are outside."""
    return np.logical_and.reduceat(tags == OUTSIDE, edges[:-1])


def segment_means(frame_features: np.ndarray, edges: np.ndarray) -> np.ndarray:
    sums = np.add.reduceat(frame_features.astype(np.float64), edges[:-1])
    return (sums / np.diff(edges)[:, None]).astype(np.float32)


def in_sequence(signs: Iterable[Span]) -> list[Span]:
    """Without overlaps. Each hand's tier may gloss the same sign, and a sign that is held ends when the next begins."""
    merged: list[Span] = []
    for sign in sorted(signs):
        if merged and (sign.start == merged[-1].start or sign.iou(merged[-1]) >= 0.5):
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, sign.end))
        else:
            merged.append(sign)
    return [Span(sign.start, min(sign.end, later.start)) for sign, later in pairwise(merged)] + merged[-1:]


def tags_of(signs: Sequence[Span], frames: int) -> np.ndarray:
    """The signs must not overlap. They may reach beyond the frames."""
    tags = np.full(frames, OUTSIDE, np.int8)
    for sign in signs:
        tags[max(sign.start, 0) : max(sign.end, 0)] = INSIDE
        if 0 <= sign.start < frames:
            tags[sign.start] = BEGIN
    return tags


def sign_f1(clips: Iterable[tuple[np.ndarray, Sequence[Span]]]) -> float:
    """F1@50 in percent, of each clip's segments against its true signs. Fallback segments count as predictions."""

    def timed(spans: Sequence[Span]) -> list[Timed]:
        return [Timed("", span.start, span.end) for span in spans]

    return segment_f1([Comparison(timed(spans_of(edges)), timed(signs)) for edges, signs in clips])[-1]


# The change at a frame is the distance between the mean features of this many frames before it and after it.
_SIDE_FRAMES = 5
# A peak counts if it stands out by this share of the clip's median change. docs/signs.md has the method.
_PROMINENCE = 0.15
_SHORTEST_SIGN_FRAMES, _LONGEST_SIGN_FRAMES = 5, 25


def rule_tags(frame_features: np.ndarray) -> np.ndarray:
    """Tags for one clip. Frames that are far from the last begin tag are outside, so a still is not one long sign."""
    frames, side = len(frame_features), _SIDE_FRAMES
    padded = np.pad(frame_features.astype(np.float32), ((side, side), (0, 0)), mode="edge")
    steps = sum(padded[side + shift :][:frames] - padded[shift:][:frames] for shift in range(side))
    change = np.linalg.norm(steps, axis=1)
    peaks, _ = find_peaks(change, distance=_SHORTEST_SIGN_FRAMES, prominence=_PROMINENCE * np.median(change))
    peaks = peaks[(peaks >= _SHORTEST_SIGN_FRAMES) & (peaks <= frames - _SHORTEST_SIGN_FRAMES)]
    begins = np.zeros(frames, int)
    begins[peaks] = peaks
    age = np.arange(frames) - np.maximum.accumulate(begins)
    return np.select([age == 0, age < _LONGEST_SIGN_FRAMES], [BEGIN, INSIDE], OUTSIDE).astype(np.int8)
