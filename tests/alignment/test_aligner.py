"""The aligner on synthetic evidence, whose true spans are known."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sslsdata.alignment.aligner import align
from sslsdata.alignment.evidence import no_evidence
from sslsdata.alignment.placement import proportional_spans, require_room
from sslsdata.alignment.timing import fit_timing
from sslsdata.errors import BadFileError
from sslsdata.records import Span
from tests.alignment.synthetic import PRIOR, STRIDE, recording


@dataclass
class KnownMatch:
    """Speaks for each sentence within its true span, and against it elsewhere."""

    spans: list
    steps: int
    stride: int = STRIDE

    def scores(self, sentence, first, last, duration_steps):
        span, frames = self.spans[sentence] or Span(0, 0), np.arange(first, last) * STRIDE
        silent = np.zeros(last - first + 1)
        return np.where((frames >= span.start) & (frames < span.end), 0.6, -0.8), silent, silent


def clear_edges(spans, frames):
    evidence = no_evidence(frames, STRIDE)
    evidence.start[:], evidence.end[:], evidence.pause[:] = -2, -2, 0.5
    for span in spans:
        start, end = round(span.start / STRIDE), round(span.end / STRIDE)
        evidence.start[start], evidence.end[end], evidence.pause[start:end] = 4, 4, -0.5
    return evidence


def matching(spans, frames):
    return replace(no_evidence(frames, STRIDE), content=((1.0, KnownMatch(spans, -(-frames // STRIDE))),))


def overlaps(alignment, spans):
    return np.array(
        [found.span.iou(true) if found else 0 for found, true in zip(alignment.placements, spans, strict=True) if true]
    )


@settings(max_examples=40)
@given(st.integers(0, 10_000), st.integers(1, 8), st.integers(1, 4), st.integers(4, 400), st.booleans(), st.booleans())
def test_spans_are_in_order_and_within_the_video_whatever_the_input(seed, count, stride, each, cued, with_fixed):
    random, frames = np.random.default_rng(seed), count * each
    evidence = no_evidence(frames, stride)
    for scores in (evidence.start, evidence.end, evidence.pause):
        scores[:] = random.normal(0, 2, len(scores))
    texts = ["x" * length for length in random.integers(1, 300, count)]
    cues = [
        Span(start, start + 30) if cued and start % 3 else None for start in random.integers(0, frames, count).tolist()
    ]
    start = int(random.integers(frames - 1))
    fixed = {int(random.integers(count)): Span(start, int(random.integers(start + 1, frames)))} if with_fixed else {}

    placements = align(evidence, texts, PRIOR, fit_timing(evidence, cues, fixed), fixed).placements

    placed = [placement for placement in placements if placement]
    assert len(placements) == count
    assert all(0 <= each.span.start < each.span.end <= frames and 0 <= each.confidence <= 1 for each in placed)
    assert all(earlier.span.end <= later.span.start for earlier, later in pairwise(placed))
    assert all(placements[sentence].span == span for sentence, span in fixed.items())


def test_clear_edges_are_found_and_pauses_left_out():
    texts, spans, frames = recording(0, 12, pause_frames=40, lead_in=3000)
    alignment = align(clear_edges(spans, frames), texts, PRIOR)
    assert overlaps(alignment, spans).min() > 0.85
    assert min(placement.confidence for placement in alignment.placements) > 0.9


def test_confidence_is_the_share_that_is_right():
    judged = []
    for seed in range(40):
        texts, spans, frames = recording(seed, 12)
        alignment = align(no_evidence(frames, STRIDE), texts, PRIOR)
        judged += zip(
            [each.confidence for each in alignment.placements], overlaps(alignment, spans) >= 0.5, strict=True
        )
    confidence, right = np.array(sorted(judged)).T
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.08)
    assert right[240:].mean() > right[:240].mean() + 0.15


def test_a_fixed_span_moves_its_neighbours():
    texts = ["x" * 60] * 4
    free = align(no_evidence(500, STRIDE), texts, PRIOR).placements
    moved = align(no_evidence(500, STRIDE), texts, PRIOR, fixed={1: Span(61, 163)}).placements
    assert free[0].span.end > 100
    assert free[2].span.start > 230
    assert 45 < moved[0].span.end <= 61
    assert 163 <= moved[2].span.start < 200


def test_one_mismatch_does_not_shift_its_neighbours():
    texts, spans, frames = recording(2, 14, pause_frames=1)
    del texts[9], spans[9]
    texts.insert(3, "y" * 70)
    spans.insert(3, None)
    alignment = align(matching(spans, frames), texts, PRIOR)
    assert alignment.placements[3] is None
    assert overlaps(alignment, spans).min() > 0.6
    assert overlaps(alignment, spans).mean() > 0.9


def test_the_band_widens_to_a_path_that_lies_far_from_the_first_guess():
    texts, spans, frames = recording(3, 200, pause_frames=1)
    # Twenty minutes of signing with no captions come first.
    spans, frames = [span.shifted(30_000) for span in spans], frames + 30_000
    assert np.mean(overlaps(align(matching(spans, frames), texts, PRIOR), spans) > 0.75) > 0.97


@given(st.lists(st.integers(0, 200), min_size=1, max_size=30), st.integers(0, 3000))
def test_blind_spans_tile_the_video(lengths, spare):
    frames = len(lengths) + spare
    spans = proportional_spans(["x" * length for length in lengths], frames)
    assert [span.start for span in spans] + [frames] == [0] + [span.end for span in spans]
    assert min(span.length for span in spans) >= 1


def test_blind_spans_follow_the_characters():
    assert proportional_spans(["a", "bbb", "cccccc"], 100) == [Span(0, 10), Span(10, 40), Span(40, 100)]


def test_captions_that_cannot_fit_are_refused():
    require_room(["A short one."] * 3, 50)
    with pytest.raises(BadFileError, match="more sentences than can fit: 40"):
        require_room(["Hi."] * 40, 150)
    with pytest.raises(BadFileError, match="2,000 characters in 6 s"):
        require_room(["x" * 200] * 10, 150)


def test_skewed_durations_do_not_inflate_the_pace():
    durations = replace(PRIOR.durations, spread=0.5, spread_exponent=0.0)
    noise = 0.5 * np.random.default_rng(0).standard_t(5, 300).clip(-3.2, 3.2)
    pauses = PRIOR.between
    mean_pause = pauses.short_share * pauses.short_frames + pauses.long_share * pauses.long_frames
    frames = int(np.sum(durations.frames_at_reference * np.exp(noise) + mean_pause))
    alignment = align(no_evidence(frames, 12), ["x" * 80] * 300, replace(PRIOR, durations=durations))
    assert alignment.pace == pytest.approx(1, abs=0.1)
