"""The cue timing on synthetic evidence, in which true edges are only a little likelier than other moments."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sslsdata.alignment.evidence import no_evidence
from sslsdata.alignment.timing import GIVEN, JUMPS, OFFSET, RATES, WANDER, Fits, LagModel, TimingModel, TimingPrior
from sslsdata.records import Span
from tests.alignment.synthetic import faint_edges, recording, scaled

FAULTS = {
    "none": (lambda span, frames: span, GIVEN, 1),
    "late": (lambda span, frames: span.shifted(2000), OFFSET, 1),
    "early": (lambda span, frames: span.shifted(-1600), OFFSET, 1),
    "slow": (lambda span, frames: scaled(span, 23.976 / 25), GIVEN, 25 / 23.976),
    "slow and late": (lambda span, frames: scaled(span, 24 / 25).shifted(300), OFFSET, 25 / 24),
    "a jump": (lambda span, frames: span.shifted(250 * (span.start > frames / 2)), JUMPS, 1),
}


def errors(cues, spans):
    return np.abs([cue.start - span.start for cue, span in zip(cues, spans, strict=True)])


@pytest.mark.parametrize("fault", FAULTS)
def test_cues_that_follow_the_signing_are_confirmed_and_repaired(fault):
    _, spans, frames = recording(0, 80)
    wrong, course, rate = FAULTS[fault]
    timing = TimingModel(faint_edges(spans, frames), [wrong(span, frames) for span in spans], {}).likeliest(
        TimingPrior()
    )
    assert (timing.follows_signing, timing.course) == (True, course)
    assert timing.rate == pytest.approx(rate, abs=0.0011)
    assert errors(timing.cues, spans).max() <= 8
    assert timing.probabilities.min() > 0.9


def test_a_wandering_lag_is_followed_by_clear_evidence():
    _, spans, frames = recording(1, 80)
    cues = [span.shifted(round(60 + 60 * np.sin(span.start / 1500))) for span in spans]
    timing = TimingModel(faint_edges(spans, frames, strength=8), cues, {}).likeliest(TimingPrior())
    assert timing.course == WANDER
    assert np.median(errors(timing.cues, spans)) <= 8


@pytest.mark.parametrize("seed", range(5))
def test_evidence_about_another_video_neither_confirms_nor_moves_cues(seed):
    _, spans, frames = recording(seed, 80)
    others = [span for span in recording(seed + 100, 120)[1] if span.end < frames]
    timing = TimingModel(faint_edges(others, frames), spans, {}).likeliest(TimingPrior())
    assert not timing.follows_signing
    assert timing.cues == spans


def test_cues_past_the_end_show_an_offset_without_any_video():
    _, spans, frames = recording(2, 40)
    timing = TimingModel(no_evidence(frames, 4), [span.shifted(750) for span in spans], {}).likeliest(TimingPrior())
    assert not timing.follows_signing
    assert errors(timing.cues, spans).max() < 50


def test_a_video_that_was_cut_short_keeps_its_cues():
    _, spans, frames = recording(2, 40)
    assert TimingModel(no_evidence(frames * 3 // 5, 4), spans, {}).likeliest(TimingPrior()).cues == spans


def test_two_corrections_repair_a_timing_that_the_video_cannot():
    _, spans, frames = recording(3, 60, lead_in=1500)
    evidence, cues = no_evidence(frames + 1500, 4), [span.shifted(500) for span in spans]
    assert TimingModel(evidence, cues, {}).likeliest(TimingPrior()).cues == cues
    timing = TimingModel(evidence, cues, {10: spans[10], 50: spans[50]}).likeliest(TimingPrior())
    assert errors(timing.cues, spans).max() < 25
    assert not timing.follows_signing


def corpus(change):
    for seed in range(30):
        _, spans, frames = recording(seed, 14)
        yield TimingModel(no_evidence(frames, 4), change(spans, seed), {}), spans


def test_a_rate_that_many_videos_share_is_learnt_from_their_lengths():
    videos = list(corpus(lambda spans, seed: [scaled(span, 3 / 4) for span in spans] if seed % 2 else spans))
    faults = TimingPrior.learn([model.likelihoods for model, _ in videos])
    assert faults.rates[RATES.index(4 / 3)] == pytest.approx(0.45, abs=0.1)
    assert max(errors(model.likeliest(faults).cues, spans).max() for model, spans in videos) < 40
    assert videos[1][0].likeliest(TimingPrior()).rate == 1


def test_captions_that_stop_early_are_not_stretched():
    videos = list(corpus(lambda spans, seed: spans[: 7 + seed % 5]))
    faults = TimingPrior.learn([model.likelihoods for model, _ in videos])
    assert {model.likeliest(faults).rate for model, _ in videos} == {1}


@pytest.mark.parametrize("kind", [JUMPS, WANDER])
def test_the_chances_of_a_moving_lag_agree_with_its_likelihood(kind):
    """Doubling one cue's fit at one lag raises the likelihood by that lag's chance."""
    random, lags = np.random.default_rng(0), np.arange(-400.0, 401, 8)
    fits = Fits(lags, random.exponential(size=(6, len(lags))))
    course = LagModel(kind, fits, np.array([0, 5, 200, -120, 0, 30]), np.ones(len(lags)))
    chances = course.lags(np.ones(len(lags)))
    for cue, column in [(0, 50), (2, 27), (3, 60), (5, 49)]:
        doubled = fits.ratios.copy()
        doubled[cue, column] *= 2
        gain = replace(course, fits=Fits(lags, doubled)).last_lag()[0] - course.last_lag()[0]
        assert np.expm1(gain) == pytest.approx(chances[cue, column], rel=1e-3)


@settings(max_examples=40)
@given(st.integers(0, 10_000), st.integers(1, 6), st.integers(1, 3000), st.sampled_from([1, 2, 4, 24]))
def test_any_cues_give_a_timing(seed, count, frames, stride):
    random = np.random.default_rng(seed)
    starts = random.integers(-frames, 3 * frames, count) * random.choice([1, 1, 500], count)
    cues = [Span(start, start + int(random.integers(1, 400))) for start in starts.tolist()] + [None]
    evidence = no_evidence(frames, stride)
    evidence.start[:], evidence.pause[:] = random.normal(0, 30, evidence.steps + 1), random.normal(0, 5, evidence.steps)
    timing = TimingModel(evidence, cues[:: random.choice([1, -1])], {}).likeliest(TimingPrior())
    assert np.all((timing.probabilities >= 0) & (timing.probabilities <= 1 + 1e-6))
    assert [cue.length > 0 for cue in timing.cues if cue] == [True] * count
