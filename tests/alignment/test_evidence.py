import numpy as np
import pytest

from sslsdata.alignment.evidence import combined, no_evidence


@pytest.mark.parametrize("stride", [1, 2, 4, 7])
def test_a_second_scorer_keeps_its_place_and_its_total_on_other_steps(stride):
    other = no_evidence(101, 2)
    other.start[14], other.end[28], other.pause[28:42] = 3.0, 3.0, 0.5
    evidence = combined(no_evidence(101, stride), other)
    assert (evidence.start.argmax() * stride, evidence.end.argmax() * stride) == (28, 56)
    assert evidence.pause[56 // stride : 84 // stride].sum() == pytest.approx(7)
    assert evidence.pause.sum() == pytest.approx(7)
    assert np.expm1(evidence.start).sum() * stride == pytest.approx(np.expm1(3.0) * 2)
