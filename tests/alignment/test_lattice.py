"""Forward-backward against the same model written out as dense matrices, without bands or logarithms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.alignment.lattice import Gaps, Lattice, Terms, backward, forward
from sslsdata.alignment.prior import Pauses

LAST, STRIDE = 14, 5
LENGTHS = np.arange(LAST + 1)[None, :] - np.arange(LAST + 1)[:, None]


def geometric(mean_steps):
    stay = np.exp(-1 / mean_steps)
    return np.where(LENGTHS > 0, (1 - stay) * stay ** (LENGTHS - 1.0), 0)


def spans(start, durations, end):
    padded = np.pad(durations, (0, LAST + 1))
    return np.exp(start)[:, None] * np.where(LENGTHS > 0, padded[LENGTHS], 0) * np.exp(end)


def gap_matrix(gaps, pauses):
    kinds = [(pauses.short_share, pauses.short_frames), (pauses.long_share, pauses.long_frames)]
    shown = [share * np.exp(-STRIDE / 2 / frames) for share, frames in kinds]
    pause = (1 - sum(shown)) * np.eye(LAST + 1) + sum(
        p * geometric(f / STRIDE) for p, (_, f) in zip(shown, kinds, strict=True)
    )
    pause *= np.exp(gaps.pause_sums[None, :] - gaps.pause_sums[:, None])
    long = np.exp(gaps.start)[:, None] * geometric(1500 / STRIDE) * np.exp(gaps.end)
    signing = 0.85 * spans(gaps.start, gaps.uncaptioned_durations, gaps.end) + 0.15 * long
    return (1 - gaps.uncaptioned) * pause + gaps.uncaptioned * pause @ signing @ pause


@given(st.integers(0, 1000), st.integers(1, 4), st.booleans())
def test_posteriors_equal_the_dense_calculation(seed, count, banded):
    random = np.random.default_rng(seed)

    def durations():
        return np.append(0, random.dirichlet(np.ones(6)))

    start, end, pause = random.normal(size=(3, LAST + 1))
    gaps = Gaps(STRIDE, start, end, np.cumsum(pause), Pauses(), Pauses(0.3, 0.3), 0.1, durations())
    terms = [Terms(*random.normal(size=(2, LAST + 1)), durations(), np.log(0.1)) for _ in range(count)]
    centres, margin = np.linspace(0, LAST, count + 1).astype(int), 7 if banded else LAST
    lows, highs = np.maximum(centres - margin, 0), np.minimum(centres + margin, LAST)

    def within_bands(sentence):
        part, whole = slice(lows[sentence], highs[sentence + 1] + 1), terms[sentence]
        return Terms(whole.start[part], whole.end[part], whole.durations, whole.skip)

    lattice = Lattice(lows, highs, gaps, list(map(within_bands, range(count))))
    passed = forward(lattice)

    bands = [
        np.diag((np.arange(LAST + 1) >= low) & (np.arange(LAST + 1) <= high))
        for low, high in zip(lows, highs, strict=True)
    ]
    crossings = [
        band @ gap_matrix(gaps, gaps.outer if gap in (0, count) else gaps.between) @ band
        for gap, band in enumerate(bands)
    ]
    signed = [spans(each.start, each.durations, each.end) for each in terms]
    moves = [(crossings[i] @ signed[i] + 0.1 * bands[i]) @ bands[i + 1] for i in range(count)] + [crossings[-1]]

    def product(matrices):
        return np.linalg.multi_dot([np.eye(LAST + 1), np.eye(LAST + 1), *matrices])

    total = product(moves)[0, -1]
    assert passed.log_likelihood == pytest.approx(np.log(total))
    for posterior in backward(lattice, passed):
        i, part = posterior.sentence, slice(posterior.first, posterior.first + len(posterior.starts))
        joint = (product(moves[:i]) @ crossings[i])[0, :, None] * signed[i] * product(moves[i + 1 :])[:, -1] / total
        assert posterior.starts == pytest.approx(joint.sum(axis=1)[part], abs=1e-9)
        assert posterior.ends == pytest.approx(joint.sum(axis=0)[part], abs=1e-9)
        assert posterior.reached.sum() == pytest.approx(1)
