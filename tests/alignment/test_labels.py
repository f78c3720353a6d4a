from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.alignment.labels import LabelScheme, boundary_labels, runs_of, step_labels, widen
from sslsdata.errors import UsageError
from sslsdata.records import Span


def written(labels):
    return "".join(map(str, labels))


@st.composite
def layouts(draw, shortest):
    """Sentences with or without pauses between them, and the length of their video."""
    parts = draw(st.lists(st.tuples(st.sampled_from([0, 0, 1, 30]), st.integers(shortest, 400)), min_size=1))
    edges = list(accumulate(length for part in parts for length in part))
    return list(map(Span, edges[::2], edges[1::2])), edges[-1] + draw(st.integers(0, 9))


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [("sba", "100010000000000111001"), ("fba:2", "110111100000001111101"), ("vba:0.2", "100011110000011111101")],
)
def test_each_scheme_marks_its_frames_and_the_pause(scheme, expected):
    spans = [Span(0, 5), Span(5, 16), Span(18, 21)]
    assert written(boundary_labels(spans, 21, LabelScheme.parse(scheme))) == expected


def test_the_ceiling_is_exact():
    assert boundary_labels([Span(0, 100)], 100, LabelScheme.parse("vba:0.07")).sum() == 14


@pytest.mark.parametrize("scheme", ["sba", "fba:20", "vba:0.3"])
@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_a_short_sentence_keeps_an_inner_frame(scheme, length):
    assert 0 in boundary_labels([Span(3, 3 + length)], 9, LabelScheme.parse(scheme))


def test_a_sentence_cut_by_the_window_keeps_its_margins():
    assert written(boundary_labels([Span(-20, -10), Span(-10, 10), Span(10, 30)], 16, LabelScheme())) == (
        "0000001111111100"
    )


def test_pooling_keeps_single_boundary_frames():
    assert written(step_labels([Span(0, 14), Span(14, 30)], 30, LabelScheme.parse("sba"), 4)) == "00010001"


def spans_from_labels(labels, scheme):
    return widen(runs_of(labels == 0), len(labels), scheme)


@given(layouts(shortest=3))
def test_vba_and_back_is_within_a_frame(layout):
    spans, frames = layout
    labels = boundary_labels(spans, frames, LabelScheme())
    found = spans_from_labels(labels, LabelScheme())
    assert len(found) == len(spans)
    assert np.abs([(a.start - b.start, a.end - b.end) for a, b in zip(found, spans, strict=True)]).max() <= 1
    assert np.array_equal(boundary_labels(found, frames, LabelScheme()), labels)


@given(layouts(shortest=11))
def test_fba_and_back_is_exact(layout):
    spans, frames = layout
    scheme = LabelScheme.parse("fba:5")
    assert spans_from_labels(boundary_labels(spans, frames, scheme), scheme) == spans


@pytest.mark.parametrize("text", ["sba", "fba:10", "vba:0.2", "vba:0.025"])
def test_a_scheme_prints_as_it_is_written(text):
    assert str(LabelScheme.parse(text)) == text


@pytest.mark.parametrize("text", ["", "fba", "fba:2.5", "fba:0", "vba:0.5", "vba:-1", "vba:nan", "vba:1/0", "sba:3"])
def test_a_wrong_scheme_is_refused_with_the_right_ones(text):
    with pytest.raises(UsageError, match="fba:K"):
        LabelScheme.parse(text)
