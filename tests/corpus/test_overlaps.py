from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from sslsdata.corpus.contents import separate
from sslsdata.records import Span

span_lists = st.lists(
    st.builds(lambda start, length: Span(start, start + length), st.integers(0, 20), st.integers(-1, 8))
)


def frames_of(spans):
    return {frame for span in spans if span for frame in range(span.start, span.end)}


def test_an_overlap_is_split_at_its_middle_and_the_order_is_kept():
    assert separate([Span(10, 30), Span(0, 20), Span(40, 50)]) == [Span(15, 30), Span(0, 15), Span(40, 50)]


def test_empty_inner_and_repeated_spans_are_left_out():
    spans = [Span(0, 5), Span(0, 20), Span(30, 30), Span(0, 20), Span(15, 20)]
    assert separate(spans) == [None, Span(0, 20), None, None, None]


def test_the_shortest_overlapping_spans_keep_a_frame():
    assert separate([Span(0, 2), Span(1, 3)]) == [Span(0, 1), Span(1, 3)]


@settings(max_examples=300)
@given(span_lists)
def test_kept_spans_are_disjoint_parts_of_the_given_ones_and_cover_the_same_frames(spans):
    separated = separate(spans)
    assert all(new.intersection(old) == new for new, old in zip(separated, spans, strict=True) if new)
    assert all(first.end <= second.start for first, second in pairwise(sorted(filter(None, separated))))
    assert frames_of(separated) == frames_of(spans)


@given(span_lists)
def test_only_a_span_that_is_empty_or_inside_another_is_left_out(spans):
    for position, new in enumerate(separate(spans)):
        span, others = spans[position], spans[:position] + spans[position + 1 :]
        assert new or span.length <= 0 or any(span.intersection(other) == span for other in others)
