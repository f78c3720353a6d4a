"""Which rows of a piece's features belong to a span of its frames."""

import math

import numpy as np

from sslsdata.records import FeatureSpec, Span


def nearest_rows(span: Span, spec: FeatureSpec, rows: int) -> np.ndarray:
    """For each frame of the span, the row whose centre is nearest."""
    positions = (np.arange(span.start, span.end) - spec.offset) / spec.stride
    return np.floor(positions + 0.5).astype(int).clip(0, rows - 1)


def rows_within(span: Span, spec: FeatureSpec, rows: int) -> slice:
    """The rows centred in the span, so that neighbours share none. A span between two centres gets the nearer."""
    first, last = (
        min(max(math.ceil((edge - 0.5 - spec.offset) / spec.stride), 0), rows) for edge in (span.start, span.end)
    )
    if first < last:
        return slice(first, last)
    nearest = int(nearest_rows(span, spec, rows)[span.length // 2])
    return slice(nearest, nearest + 1)
