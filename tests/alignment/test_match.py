import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.alignment.content import Match

# The signs a, b, x, a, b, x against the sentence "a b". A sign is nine times as likely under its own word.
SIGNS = np.tile(np.eye(3), (2, 1))
MATCH = Match(
    stride=1,
    step_vectors=SIGNS,
    tokens=np.log(9) * np.eye(3)[:2],
    mixtures=np.array([[0.5, 1.0, 0.0], [0.5, 0.0, 1.0]]),
    token_offsets=np.array([0, 2]),
    zones=np.array([0, 1]),
    baselines=np.full((6, 3), np.log(2)),
    weight=2.0,
    order_weight=3.0,
)


def test_a_sentence_starts_at_its_first_word_and_ends_after_its_last():
    inside, start, end = MATCH.scores(0, 0, 6, 9)
    assert np.exp(inside / 2) == pytest.approx([2.5, 2.5, 0.5] * 2)
    assert np.exp(start / 3) == pytest.approx([1.8, 0.2, 1] * 2 + [1])
    assert np.exp(end / 3) == pytest.approx([1] + [0.2, 1.8, 1] * 2)


@given(st.integers(0, 6), st.integers(0, 6))
def test_a_band_is_a_slice_of_the_whole(one, other):
    first, last = sorted((one, other))
    for part, whole, extra in zip(MATCH.scores(0, first, last, 9), MATCH.scores(0, 0, 6, 9), (0, 1, 1), strict=True):
        assert part == pytest.approx(whole[first : last + extra])
