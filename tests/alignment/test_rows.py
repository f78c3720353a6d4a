import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.alignment.labels import nearest_rows, rows_within
from sslsdata.records import FeatureSpec, Span


@given(st.integers(1, 8), st.integers(0, 15), st.integers(0, 60), st.integers(1, 40), st.integers(0, 10))
def test_a_span_gets_the_rows_centred_in_it_or_else_a_near_one(stride, half_frames, start, length, tail):
    spec, span = FeatureSpec("any", 1, stride, half_frames / 2), Span(start, start + length)
    rows = spec.rows(span.end + tail)
    centres = spec.offset + stride * np.arange(rows)
    inside = np.flatnonzero((span.start <= centres + 0.5) & (centres + 0.5 < span.end)).tolist()
    distances = np.abs(np.arange(span.start, span.end)[:, None] - centres)
    nearest = nearest_rows(span, spec, rows)

    assert np.array_equal(distances[np.arange(length), nearest], distances.min(axis=1))
    assert list(range(rows)[rows_within(span, spec, rows)]) == (inside or [nearest[length // 2]])
