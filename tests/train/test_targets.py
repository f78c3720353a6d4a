import math
from itertools import accumulate

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.alignment.labels import LabelScheme
from sslsdata.models.layers import Labels, cross_entropy, smoothness
from sslsdata.records import Clip, Piece, Sentence, Span
from sslsdata.train.examples import Crop, Example, crops_of
from sslsdata.train.trainer import boundary_loss, step_targets

# Three steps and one of padding.
LOGITS = torch.tensor([[[0.8, 0.2], [0.5, 0.5], [0.1, 0.9], [0.99, 0.01]]]).log()
CLASSES, MASK = torch.tensor([[0, 0, 1, 1]]), torch.tensor([[True, True, True, False]])
EQ_5, EQ_6 = -math.log(0.8 * 0.5 * 0.9) / 3, (2 * 0.3**2 + 2 * 0.4**2) / 2


def piece_of(spans, frames):
    sentences = tuple(Sentence("text", index, label=span) for index, span in enumerate(spans))
    return Piece("piece", "piece", "train", (Clip("clip", Span(0, frames)),), sentences)


def test_eq_5_6_and_7():
    assert cross_entropy(LOGITS, CLASSES, MASK.float()).item() == pytest.approx(EQ_5)
    assert smoothness(LOGITS, MASK).item() == pytest.approx(EQ_6)
    targets, undecided = Labels(CLASSES, MASK.float()), torch.zeros(1, 4, 2)
    assert boundary_loss([LOGITS, undecided], targets, MASK).item() == pytest.approx(EQ_5 + 0.15 * EQ_6 + math.log(2))


@pytest.mark.parametrize("scale", [1, 2])
def test_targets_mark_edges_pauses_and_weights(scale):
    spans = [Span(4, 13), None, Span(20, 28)]
    crop = Crop(Example(piece_of(spans, 32), spans, [1.0, 0.0, 0.5]), Span(0, 32), range(3))
    _, weights, edges, sentences, distances = step_targets(crop, scale, LabelScheme(), 4 * scale, first_sentence=10)
    assert edges.T.tolist() == [[0, 1, 0, 0, 0, 1, 0, 0], [0, 0, 0.75, 0.25, 0, 0, 1, 0], [1, 0, 0, 1, 1, 0, 0, 1]]
    assert weights.tolist() == [1, 1, 1, 0, 0, 0.5, 0.5, 0.5]
    assert sentences.tolist() == [-1, 10, 10, -1, -1, 12, 12, -1]
    assert distances[1:3].tolist() == [[0, 1], [1, 0]]


@given(st.lists(st.tuples(st.integers(0, 150), st.integers(1, 120)), min_size=1, max_size=12))
def test_crops_hold_each_sentence_that_fits_once_and_no_part_of_another(parts):
    edges = list(accumulate(length for part in parts for length in part))
    spans = list(map(Span, edges[::2], edges[1::2]))
    crops = list(crops_of(Example.from_labels(piece_of(spans, edges[-1] + 5), {}), 100))
    assert [spans[each] for crop in crops for each in crop.sentences] == [span for span in spans if span.length <= 100]
    for crop in crops:
        assert crop.frames.length <= 100
        shown = [span.intersection(crop.frames) for span in spans]
        assert list(filter(None, shown)) == [spans[each] for each in crop.sentences]


def test_labels_give_way_to_corrections():
    piece = piece_of([Span(0, 10), Span(10, 20), Span(20, 30), Span(30, 40)], 40)
    example = Example.from_labels(piece, {1: Span(5, 32), 0: None})
    assert example.spans == [None, Span(5, 32), None, Span(32, 40)]
    assert example.weights == [0, 1, 0, 1]
