"""What the report shows of sign segments: the SAGE supplement's Table 2, and filmstrips like its Figure 2."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.records import FRAMES_PER_SECOND, SPLITS, Pair, Piece, Span, clips_within
from sslsdata.signs.storage import Segments
from sslsdata.video.read import read_frames
from sslsdata.video.write import encode_picture

LONGEST_EXAMPLE_FRAMES = 12 * FRAMES_PER_SECOND
_PICTURE_HEIGHT = 96
_FRAMES_PER_PICTURE = 4
_MOST_PICTURES_PER_SIGN = 5
# Columns that change less than this share of the most are taken for background.
_BACKGROUND_CHANGE = 0.1


@dataclass(frozen=True)
class Reduction:
    """Means per pair. `ratio` is tokens over frames, and `fallback` the share of tokens that hold no sign."""

    split: str
    pairs: int
    frames: float
    tokens: float
    ratio: float
    fallback: float


def reductions(pairs: Sequence[Pair], signs: Mapping[str, Segments]) -> list[Reduction]:
    rows = []
    for split in (*SPLITS, "all"):
        if own := [signs[pair.id] for pair in pairs if pair.id in signs and split in (pair.split, "all")]:
            frames = int(sum(each.edges[-1] - each.edges[0] for each in own))
            fallback = np.concatenate([each.fallback for each in own])
            tokens = len(fallback)
            rows.append(
                Reduction(split, len(own), frames / len(own), tokens / len(own), tokens / frames, fallback.mean())
            )
    return rows


def choose_examples(pairs: Sequence[Pair], signs: Mapping[str, Segments], count: int) -> list[Pair]:
    """Evenly over the corpus, among those that are short enough to take in at a glance."""
    edges = ((pair, signs[pair.id].edges) for pair in pairs if pair.id in signs)
    tokenized = [(pair, own[-1] - own[0] <= LONGEST_EXAMPLE_FRAMES) for pair, own in edges]
    fit = [pair for pair, is_short in tokenized if is_short] or [pair for pair, _ in tokenized]
    count = min(count, len(fit))
    return [fit[(2 * number + 1) * len(fit) // (2 * count)] for number in range(count)]


def describe_example(pair: Pair, piece: Piece, segments: Segments) -> dict[str, Any]:
    """`edges` are frames of the video. `strips` has a picture for each of the first segments."""
    return {
        "id": pair.id,
        "video": pair.video,
        "text": pair.text,
        "edges": segments.edges.tolist(),
        "fallback": segments.fallback.tolist(),
        "strips": _strips(piece, shown_edges(segments) - piece.offset) if piece.has_video else [],
    }


def shown_edges(segments: Segments) -> np.ndarray:
    """Of the segments that begin within the length of an example."""
    return segments.edges[: segments.edges.searchsorted(segments.edges[0] + LONGEST_EXAMPLE_FRAMES) + 1]


def _strips(piece: Piece, edges: np.ndarray) -> list[str]:
    span = Span(int(edges[0]), int(min(edges[-1], edges[0] + 2 * LONGEST_EXAMPLE_FRAMES)))
    try:
        frames = read_frames(list(clips_within(piece.clips, span)), size=_picture_size, pixel_format="rgb24")
        pictures = _without_still_sides(np.stack(list(frames)))
    except BadFileError:  # The video may be on a disk that is absent, while its features are here.
        return []
    strips = []
    for start, end in pairwise((edges - span.start).clip(max=span.length)):
        count = min(-(-(end - start) // _FRAMES_PER_PICTURE), _MOST_PICTURES_PER_SIGN)
        middles = start + (2 * np.arange(count) + 1) * (end - start) // (2 * count)
        data = encode_picture(np.concatenate(pictures[middles], axis=1), "jpeg")
        strips.append(f"data:image/jpeg;base64,{base64.b64encode(data).decode()}")
    return strips


def _picture_size(width: int, height: int) -> tuple[int, int]:
    return max(round(width * _PICTURE_HEIGHT / height), 2), _PICTURE_HEIGHT


def _without_still_sides(pictures: np.ndarray) -> np.ndarray:
    change = np.ptp(pictures, axis=0).mean(axis=(0, 2))
    moving = np.flatnonzero(change >= _BACKGROUND_CHANGE * change.max())
    return pictures[:, :, moving[0] : moving[-1] + 1]
