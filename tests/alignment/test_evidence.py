import itertools

import numpy as np
import pytest

from sslsdata.alignment.content import Similarity
from sslsdata.alignment.evidence import Source, added, boundary_evidence, content_evidence, no_evidence, summed


@pytest.mark.parametrize("stride", [1, 2, 4, 7])
def test_a_second_scorer_keeps_its_place_and_its_total_on_other_steps(stride):
    other = no_evidence(101, 2)
    other.start[14], other.end[28], other.pause[28:42] = 3.0, 3.0, 0.5
    evidence = added([no_evidence(101, stride), other], stride=stride)
    assert (evidence.start.argmax() * stride, evidence.end.argmax() * stride) == (28, 56)
    assert evidence.pause[56 // stride : 84 // stride].sum() == pytest.approx(7)
    assert evidence.pause.sum() == pytest.approx(7)


def test_sources_add_up_in_any_order_and_content_keeps_the_boundary_curve():
    random = np.random.default_rng(0)
    edges = [boundary_evidence(400, random.normal(size=size)) for size in (50, 333)]
    contents = [content_evidence(400, Similarity.standardised(400, random.normal(size=(3, size)))) for size in (9, 70)]
    sources = [Source(str(number), each) for number, each in enumerate(edges + contents)]
    frames, whole = np.arange(0, 401, 8), summed(sources, {})
    for order in itertools.permutations(sources):
        np.testing.assert_array_equal(summed(order, {}).start, whole.start)
    np.testing.assert_allclose(whole.boundary, (edges[0].boundary + edges[1].boundary) / 2)
    np.testing.assert_allclose(
        whole.span_scores(1, frames, 100), sum(each.span_scores(1, frames, 100) for each in contents)
    )
