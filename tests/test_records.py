from hypothesis import given
from hypothesis import strategies as st

from sslsdata.records import Clip, Span, clips_within, to_frames, to_seconds

spans = st.builds(lambda start, length: Span(start, start + length), st.integers(0, 60), st.integers(1, 40))


def frames_of(span):
    return range(span.start, span.end)


@given(st.integers(0, 12 * 3600 * 25))
def test_frames_survive_a_trip_through_seconds(frames):
    assert to_frames(to_seconds(frames)) == frames


def test_halves_go_up():
    assert [to_frames(seconds) for seconds in (0.02, 0.58, 1.14, 1.5, 1.519)] == [1, 15, 29, 38, 38]


@given(spans, spans)
def test_iou_counts_frames(first, second):
    one, other = set(frames_of(first)), set(frames_of(second))
    assert first.iou(second) == len(one & other) / len(one | other)


@given(st.lists(spans, min_size=1, max_size=4), spans)
def test_a_span_of_a_piece_names_the_frames_that_playing_it_shows(parts, span):
    clips = tuple(Clip(str(number), part) for number, part in enumerate(parts))

    def played(clips):
        return [(clip.name, frame) for clip in clips for frame in frames_of(clip.span)]

    assert played(clips_within(clips, span)) == played(clips)[span.start : span.end]
