import tracemalloc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.alignment.aligner import align
from sslsdata.alignment.evidence import no_evidence
from sslsdata.alignment.prior import default_prior
from sslsdata.alignment.segopt import segopt
from sslsdata.corpus.footage.fingerprints import small_size
from sslsdata.records import FeatureSpec, Span
from sslsdata.scorers.motion import (
    FRAME_STEP,
    MEASURES,
    feature_evidence,
    fitted_weights,
    measure_motion,
    motion_evidence,
    motion_terms,
)

ROWS, COLUMNS = np.mgrid[:36, :64]
SENTENCES = [Span(40, 200), Span(230, 340), Span(370, 540), Span(570, 700)]
FRAMES, REST_FRAMES = 740, 30
TEXTS = ["Texts of equal length say nothing about where these sentences end, so motion must."] * 4


def picture(row, column):
    return (90 + 120 * np.exp(-((ROWS - row) ** 2 + (COLUMNS - column) ** 2) / 18)).astype(np.uint8)


def signer(spans=SENTENCES, frames=FRAMES):
    """A blob that circles during sentences, and lies low and still between them."""
    times = np.arange(0, frames, FRAME_STEP)
    lift = np.max([np.clip(np.minimum(times - span.start, span.end - times) / 6, 0, 1) for span in spans], axis=0)
    rows, columns = 31 - lift * (16 + 4 * np.sin(times / 3)), 32 + lift * 6 * np.cos(times / 3)
    return list(map(picture, rows, columns))


def evidence_of(pictures):
    return motion_evidence(measure_motion(pictures), len(pictures) * FRAME_STEP, fitted_weights("motion"))


def worst_edge_error(evidence, spans=SENTENCES):
    """A clip may keep a short rest after its sentence, as the annotated clips that the scorer was fitted on do."""
    prior = default_prior()
    pausing = replace(prior, between=prior.between.scaled(12), outer=prior.outer.scaled(12))
    found = [placement.span for placement in align(evidence, TEXTS, pausing).placements]
    pairs = zip(found, spans, strict=True)
    return max(max(abs(a.start - b.start), b.end - a.end, a.end - b.end - REST_FRAMES) for a, b in pairs)


def column(measures, name):
    return measures[:, MEASURES.index(name)]


def noisy(pictures, spread):
    return list((pictures + np.random.default_rng(0).normal(0, spread, np.shape(pictures))).clip(0, 255).astype("u1"))


def title_card(steps):
    return [np.where((ROWS // 3 + COLUMNS // 3) % 2, 20, 230).astype(np.uint8)] * steps


LOOKS = {
    "plain": lambda pictures: pictures,
    "dark hands": lambda pictures: [255 - each for each in pictures],
    "low contrast": lambda pictures: [each // 5 for each in pictures],
    "portrait": lambda pictures: [each[:, 18:46] for each in pictures],
    "small in the frame": lambda pictures: [np.pad(each[::2, ::2], ((18, 0), (32, 0)), "edge") for each in pictures],
    "noisy": lambda pictures: noisy(pictures, 2),
    "fading light": lambda pictures: [(each * (1 - at / 700)).astype(np.uint8) for at, each in enumerate(pictures)],
    "five pictures a second": lambda pictures: [pictures[int(at // 2.5 * 2.5)] for at in range(len(pictures))],
}


@pytest.mark.parametrize("look", LOOKS)
def test_sentences_are_found_between_rests(look):
    assert worst_edge_error(evidence_of(LOOKS[look](signer()))) <= 12


def test_the_prior_alone_does_not_find_them():
    assert worst_edge_error(no_evidence(FRAMES, FRAME_STEP)) > 25


@pytest.mark.parametrize("at", [0, 108, FRAMES // FRAME_STEP])
def test_no_sentence_is_laid_over_a_long_title_card(at):
    pictures = signer()
    spans = [span.shifted(3000) if span.start > at * FRAME_STEP else span for span in SENTENCES]
    assert worst_edge_error(evidence_of([*pictures[:at], *title_card(1500), *pictures[at:]]), spans) <= 25


def test_a_signer_who_waits_before_a_noisy_camera_is_idle():
    spans = [*SENTENCES[:2], *(span.shifted(2000) for span in SENTENCES[2:])]
    pictures = noisy(signer(spans, FRAMES + 2000), 2)
    assert motion_terms(measure_motion(pictures)).is_idle[190:1170].all()
    assert worst_edge_error(evidence_of(pictures), spans) <= 12


def test_busy_footage_does_not_make_the_signing_look_idle():
    busy = list(np.random.default_rng(0).integers(0, 256, (400, 36, 64), dtype=np.uint8))
    evidence = evidence_of(busy + signer())
    assert evidence.pause[400 + 190 : 400 + 260].mean() < 0


@pytest.mark.parametrize("jump", [40, 79, 80, 81])
def test_a_jump_is_no_motion_wherever_blocks_meet(jump):
    measures = measure_motion([picture(10 if step < jump else 25, 30) for step in range(200)])
    assert not column(measures, "motion").any()
    assert not column(measures, "rise").any()


@pytest.mark.parametrize("shade", [lambda each: each, lambda each: 255 - each])
def test_rise_is_upwards_whatever_the_shade(shade):
    pictures = [shade(picture(row, 30)) for row in range(30, 5, -1)]
    assert column(measure_motion(pictures), "rise")[2:-2].min() > 0.9
    assert column(measure_motion(pictures[::-1]), "rise")[2:-2].max() < -0.9


@pytest.mark.parametrize("steps", [1, 2, 3, 4, 12, 13, 80, 81, 400])
@pytest.mark.parametrize("noise", [0, 1, 3, 60])
def test_a_still_or_noisy_video_says_nothing(steps, noise):
    evidence = evidence_of(noisy([picture(20, 30)] * steps, noise))
    assert (evidence.steps, len(evidence.start)) == (steps, steps + 1)
    assert np.abs(np.concatenate([evidence.start, evidence.end, evidence.pause])).max() < 0.01
    assert (evidence.boundary < 0.5).all()


def test_a_video_without_frames_has_empty_evidence():
    assert evidence_of([]).steps == 0


@given(st.lists(st.tuples(st.integers(0, 35), st.integers(1, 60)), min_size=1, max_size=6), st.booleans())
def test_evidence_is_finite_and_has_one_value_per_step(holds, is_odd):
    pictures = [each for row, steps in holds for each in [picture(row, 30)] * steps]
    evidence = motion_evidence(measure_motion(pictures), len(pictures) * FRAME_STEP - is_odd, fitted_weights("motion"))
    assert len(evidence.pause) == len(evidence.boundary) == len(evidence.end) - 1 == len(pictures)
    assert np.isfinite(np.concatenate([evidence.start, evidence.end, evidence.pause, evidence.boundary])).all()


def test_segopt_cuts_in_the_rests():
    cuts = [span.start for span in segopt(evidence_of(signer()), len(SENTENCES))[1:]]
    assert all(a.end - 10 <= cut <= b.start + 10 for cut, (a, b) in zip(cuts, pairwise(SENTENCES), strict=True))


def test_memory_does_not_grow_with_the_pictures():
    def peak(steps):
        tracemalloc.start()
        measure_motion(np.full((36, 64), step % 256, np.uint8) for step in range(steps))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(4000) < 1.2 * peak(400)


@pytest.mark.parametrize(("shape", "size"), [((1920, 1080), (64, 36)), ((210, 260), (43, 53)), ((4000, 2), (288, 8))])
def test_pictures_are_read_at_about_one_area(shape, size):
    assert small_size(*shape) == size


@pytest.mark.parametrize("stride", [1, 4, 16])
def test_features_give_a_pause_only_where_they_freeze(stride):
    features = np.random.default_rng(0).normal(size=(2400 // stride, 8)).astype(np.float16)
    features[800 // stride : 1600 // stride] = features[800 // stride]
    features[3, 2] = np.nan
    evidence = feature_evidence(features, FeatureSpec("imported", 8, stride, (stride - 1) / 2), 2400)
    is_pause = np.repeat(evidence.pause > 0, stride)
    assert is_pause[840:1560].all()
    assert not is_pause[:800].any() and not is_pause[1600:].any()
    assert evidence.pause[: 800 // stride].mean() < 0
    assert not evidence.start.any() and not evidence.end.any()
    assert np.array_equal(evidence.boundary > 0.5, evidence.pause > 0)


@pytest.mark.parametrize("rows", [0, 1, 2, 500])
def test_constant_features_say_nothing(rows):
    evidence = feature_evidence(np.ones((rows, 8)), FeatureSpec("imported", 8, 4, 1.5), 4 * rows)
    assert evidence.steps == rows
    assert not evidence.pause.any() and not evidence.boundary.any()
