import numpy as np
import pytest

from sslsdata.alignment.metrics import Comparison, Timed, score
from tools import score_pairs

TRUTH = [Timed("a", 0, 10), Timed("b", 10, 20), Timed("c", 20, 30), Timed("d", 30, 40)]


def test_f1_forgives_a_shift_that_pair_accuracy_does_not():
    # One missed cut: b's clip shows c's signing, and c's shows d's.
    scores = score([Comparison([Timed("a", 0, 18), Timed("b", 18, 30), Timed("c", 30, 40)], TRUTH)])
    assert scores.f1_50 == pytest.approx(100 * 2 * 3 / (3 + 4))
    assert scores.pair_accuracy_50 == 25
    assert scores.mean_iou == pytest.approx((10 / 18 + 2 / 20) / 4)
    assert scores.median_edge_error_s == 9
    assert scores.ser == 0.25
    assert scores.mean_confidence is None


def test_a_true_span_is_claimed_once():
    scores = score([Comparison([Timed("a", 0, 6), Timed("b", 6, 10)], TRUTH[:2])])
    assert (scores.f1_10, scores.f1_25, scores.f1_50) == (50, 50, 50)


def test_ser_is_the_mean_over_videos():
    assert score([Comparison(TRUTH, TRUTH), Comparison(TRUTH[:3], TRUTH[:1])]).ser == 1


def test_precision_by_share_kept():
    predicted = [Timed("a", 0, 10, 0.95), Timed("b", 10, 20, 0.7), Timed("c", 0, 5, 0.92), Timed("d", 0, 5, 0.1)]
    scores = score([Comparison(predicted, TRUTH)])
    kept = {each.share: (each.precision, each.confidence) for each in scores.precision_by_share_kept}
    assert (kept[20], kept[50], kept[100]) == ((100, 0.95), (50, 0.92), (50, 0.1))
    assert (scores.sure_share, scores.sure_precision) == (50, 50)


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_the_independent_scorer(seed):
    random, truth, pairs, comparisons = np.random.default_rng(seed), [], [], []
    for video in "uvw":
        edges = np.cumsum(random.uniform(1, 6, 16))
        true = [Timed(str(random.integers(9)), start, end) for start, end in edges.reshape(-1, 2).tolist()]
        found = [
            Timed(t.text, t.start + random.normal(), t.end + 4 * random.random(), random.random()) for t in true[1:]
        ]
        comparisons.append(Comparison(found, true))
        for rows, spans in ((truth, true), (pairs, found)):
            rows += [
                {"video": video, "text": t.text, "start": t.start, "end": t.end, "confidence": t.confidence}
                for t in spans
            ]
    ours = score(comparisons)
    for name, theirs in score_pairs.score(pairs, truth).items():
        assert round(getattr(ours, name), {"mean_iou": 3, "median_edge_error_s": 2}.get(name, 1)) == theirs, name


def test_the_figures_of_subtitle_alignment_by_hand():
    truth = [Timed("a", 2, 6), Timed("b", 6, 10), Timed("c", 12, 20)]
    predicted = [Timed("a", 2, 5), Timed("b", 5, 7), Timed("never signed", 7, 10), Timed("c", 17, 24)]
    scores = score([Comparison(predicted, truth)])
    # Of 30 s, these are right: 0-5, 6-7, 10-12, 17-20 and 24-30.
    assert scores.frame_accuracy == pytest.approx(100 * 17 / 30)
    # The IoUs are 3/4, 1/5 and 3/12, among 4 + 3 stretches.
    alignment = scores.alignment_f1_10, scores.alignment_f1_25, scores.alignment_f1_50
    assert alignment == pytest.approx([200 * hits / 7 for hits in (3, 2, 1)])
    assert scores.f1_50 == pytest.approx(200 * 2 / 7)  # It takes the unsigned caption for b.
    assert (scores.mean_start_offset_s, scores.median_start_offset_s) == pytest.approx(((0 + 1 - 5) / 3, 0))
    assert (scores.mean_end_offset_s, scores.median_end_offset_s) == pytest.approx(((1 + 3 - 4) / 3, 1))


def test_a_shift_by_one_sentence_fools_only_the_segment_f1():
    shifted = [Timed(text, true.start, true.end) for text, true in zip("bcda", TRUTH, strict=True)]
    scores = score([Comparison(shifted, TRUTH)])
    assert (scores.f1_50, scores.alignment_f1_10, scores.frame_accuracy) == (100, 0, 20)


@pytest.mark.parametrize("seed", range(10))
def test_cells_count_as_single_frames_do(seed):
    random = np.random.default_rng(seed)
    starts = np.sort(random.integers(0, 900, 12))
    true, found = (
        [(start, start + random.integers(1, 150)) for start in (starts + random.integers(0, most, 12)).tolist()]
        for most in (1, 400)
    )
    frames = np.full((2, max(end for _, end in true) + 250), -1)
    for side, spans in zip(frames, (true, found), strict=True):
        for name, (start, end) in enumerate(spans):
            side[start:end] = name
    timed = ([Timed(str(name), a / 25, b / 25) for name, (a, b) in enumerate(spans)] for spans in (found, true))
    assert score([Comparison(*timed)]).frame_accuracy == pytest.approx(100 * np.mean(frames[0] == frames[1]))
