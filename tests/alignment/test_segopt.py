from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.alignment.evidence import no_evidence
from sslsdata.alignment.labels import LabelScheme, step_labels
from sslsdata.alignment.segopt import segopt, uncertainty
from sslsdata.records import PLACEMENTS, Span

# Runs above 0.5 at frames 2-4 and 11; lesser peaks at 8 (U = 0.3) and 14 (U = 0.1).
CURVE = [0.0, 0.0, 0.6, 0.9, 0.8, 0.4, 0.1, 0.1, 0.4, 0.1, 0.4, 0.6, 0.4, 0.1, 0.2, 0.1, 0.0]


def evidence_of(boundary, stride=1):
    return replace(no_evidence(len(boundary) * stride, stride), boundary=np.array(boundary, float))


def cuts(sentences, **options):
    return [span.start for span in segopt(evidence_of(CURVE), sentences, sigma_frames=0, **options)[1:]]


def test_eq_8_adds_slope_and_peak():
    assert uncertainty(np.array([0.0, 0.2, 0.8, 0.4, 0.4])) == pytest.approx([0.1, 0.4, 0.1 + 0.5, 0.2, 0.0])


def test_each_run_gives_one_cut():
    # In the first run U is 0.6, 0.3 and 0.4.
    assert cuts(None) == [2, 11]
    assert cuts(None, placement="peak") == cuts(None, placement="centre") == [3, 11]


def test_eq_9_and_10_insert_the_most_uncertain_low_peaks():
    assert cuts(4) == [2, 8, 11]
    assert cuts(5) == cuts(9) == [2, 8, 11, 14]


def test_eq_11_and_12_remove_the_least_uncertain_boundaries():
    assert cuts(2) == [2]
    assert cuts(1) == []


@pytest.mark.parametrize("stride", [1, 4])
def test_widening_undoes_perfect_labels_at_any_stride(stride):
    spans = [Span(40, 140), Span(140, 440), Span(500, 620)]
    found = segopt(evidence_of(step_labels(spans, 640, LabelScheme(), stride), stride), 3, placement="widen")
    assert min(a.iou(b) for a, b in zip(found, spans, strict=True)) > 0.93


def test_smoothing_is_in_frames_whatever_the_stride():
    twelve_frames = [0] * 10 + [1] * 3 + [0] * 10
    assert len(segopt(evidence_of(twelve_frames, stride=4), None)) == 2
    assert len(segopt(evidence_of(twelve_frames, stride=1), None)) == 1


@given(
    st.lists(st.floats(0, 1), min_size=1, max_size=60),
    st.none() | st.integers(1, 12),
    st.sampled_from(PLACEMENTS),
    st.sampled_from([0, 5]),
)
def test_segments_are_ordered_and_never_too_many(curve, sentences, placement, sigma):
    spans = segopt(evidence_of(curve, stride=3), sentences, placement=placement, sigma_frames=sigma)
    assert 1 <= len(spans) <= (sentences or len(curve))
    assert all(0 <= span.start < span.end <= 3 * len(curve) for span in spans)
    assert all(left.end <= right.start for left, right in pairwise(spans))
