from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from sslsdata.corpus.benchmarks.chunks import LONGEST_PAUSE, chunk
from sslsdata.corpus.benchmarks.layout import Annotation
from sslsdata.records import Clip, Span

spans = st.builds(lambda start, length: Span(start, start + length), st.integers(-20, 3000), st.integers(-5, 400))


def cut(given_spans, *, frames=10**6, longest=3000, name="v", unlabelled=()):
    rows = [Annotation(f"{name}{number}", name, str(number), "", None, span) for number, span in enumerate(given_spans)]
    return chunk(rows, Clip(name, Span(0, frames)), split="train", longest=longest, unlabelled=unlabelled)


@settings(max_examples=200)
@given(st.lists(spans, max_size=25), st.integers(1, 3500), st.integers(25, 1500), st.lists(spans, max_size=2))
def test_pieces_are_disjoint_short_enough_and_cut_between_sentences(given_spans, frames, longest, unlabelled):
    unlabelled = [span for span in unlabelled if span.length > 0]
    corpus = cut(given_spans, frames=frames, longest=longest, unlabelled=unlabelled)
    sentences = [sentence for piece in corpus.pieces for sentence in piece.sentences]
    assert sorted(int(row.text) for row in [*sentences, *corpus.rejected]) == list(range(len(given_spans)))
    assert [sentence.index for sentence in sentences] == list(range(len(sentences)))
    assert all(first.offset + first.frames <= second.offset for first, second in pairwise(corpus.pieces))
    for piece in corpus.pieces:
        assert 0 <= piece.offset < piece.offset + piece.frames <= frames
        labels = [sentence.label.shifted(piece.offset) for sentence in piece.sentences]
        assert piece.frames <= longest or (len(labels) == 1 and labels[0].length > longest)
        for sentence, label in zip(piece.sentences, labels, strict=True):
            assert label.intersection(given_spans[int(sentence.text)]) == label
        edges = [
            piece.offset,
            *(edge for label in labels for edge in (label.start, label.end)),
            piece.clips[0].span.end,
        ]
        for pause in map(Span, edges[::2], edges[1::2]):
            assert 0 <= pause.length <= LONGEST_PAUSE
            assert not any(pause.intersection(span) for span in unlabelled)


def test_a_long_video_is_cut_evenly_in_the_middle_of_a_pause():
    pieces = cut([Span(start + 10, start + 240) for start in range(0, 3500, 250)], frames=3500).pieces
    assert [piece.clips[0].span for piece in pieces] == [Span(0, 1750), Span(1750, 3500)]


def test_lead_in_and_tail_are_kept_and_vary():
    pieces = [cut([Span(1000, 1100)], name=f"video{number}").pieces[0] for number in range(30)]
    for margins in ({1000 - piece.offset for piece in pieces}, {piece.clips[0].span.end - 1100 for piece in pieces}):
        assert len(margins) > 10
        assert min(margins) >= 25 and max(margins) <= 75
