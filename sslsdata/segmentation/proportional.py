"""The blind baseline, which never sees a picture."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sslsdata.records import Span


def proportional_spans(texts: Sequence[str], frames: int) -> list[Span]:
    """Spans that tile the video, each in proportion to its sentence's characters and at least one frame long."""
    if not texts:
        return []
    characters = np.cumsum([0, *(max(len(text), 1) for text in texts)])
    order = np.arange(len(characters))
    spare = np.rint(characters * frames / characters[-1]).astype(int) - order
    edges = np.minimum(np.maximum.accumulate(spare), max(frames - len(texts), 0)) + order
    return [Span(start, end) for start, end in pairwise(edges.tolist())]
