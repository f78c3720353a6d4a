"""Confidence, verdicts and learnt trust, on synthetic evidence."""

from dataclasses import replace

import numpy as np
import pytest

from sslsdata.alignment.confidence import NO_SIGNER, judge
from sslsdata.alignment.evidence import Match, Source, no_evidence
from sslsdata.alignment.metrics import describe_length_bias
from sslsdata.alignment.prior import text_lengths
from sslsdata.alignment.trust import Trust, examine
from sslsdata.records import Span
from sslsdata.scorers.motion import builtin_prior, unconfirmed_calibration
from tests.alignment.synthetic import PRIOR, STRIDE, faint_edges, recording


def motion(evidence):
    return Source("motion", evidence, 0.65, builtin_prior())


def model(texts, spans, frames, *, knows=True):
    """Each sentence is one token. The video shows it within its span, or else the tokens of other sentences."""
    random, silent = np.random.default_rng(frames), no_evidence(frames, STRIDE)
    tokens, steps = random.normal(0, 0.25, (len(texts), 16)), random.normal(size=(silent.steps, 16))
    for span, token in zip(spans, tokens if knows else random.normal(0, 0.25, tokens.shape), strict=True):
        steps[span.start // STRIDE : span.end // STRIDE] += token
    match = Match(
        steps=np.column_stack([steps, np.ones(len(steps))]),
        tokens=np.column_stack([tokens, -(tokens**2).sum(axis=1) / 2]),
        mixtures=np.ones((len(texts), 1)),
        token_offsets=np.arange(len(texts) + 1),
        zones=np.zeros(1, int),
        baselines=np.zeros((len(steps), 1)),
        expected_frames=PRIOR.durations.expected_frames(text_lengths(texts)),
        weight=0.5,
    )
    return Source("model", replace(silent, match=match), prior=PRIOR, must_suit=True, stands_alone=True)


def judged(sources, texts, cues=None, trust=None):
    return judge(sources, texts, cues or [None] * len(texts), {}, trust or Trust(), unconfirmed_calibration())


def confidences(judgement):
    return np.array([each.confidence for each in judgement.placements if each])


def right(judgement, spans):
    return np.mean(
        [bool(each) and each.span.iou(span) >= 0.5 for each, span in zip(judgement.placements, spans, strict=True)]
    )


def test_only_confirmed_cues_earn_high_confidence():
    texts, spans, frames = recording(0, 60)
    seen = judged([motion(faint_edges(spans, frames))], texts, [span.shifted(750) for span in spans])
    assert (seen.verdict.state, seen.verdict.advice, right(seen, spans)) == ("repaired", "", 1)
    assert seen.verdict.detail.startswith(("cues moved by -30.", "cues moved by -29."))
    assert confidences(seen).min() > 0.9
    unseen = judged([motion(no_evidence(frames, STRIDE))], texts, spans)
    assert unseen.verdict.state == "unconfirmed"
    assert 0.6 < confidences(unseen).mean() <= confidences(unseen).max() < 0.9


def test_a_lone_sentence_is_not_sure_for_filling_its_video():
    assert 0.8 < confidences(judged([motion(no_evidence(150, STRIDE))], ["x" * 80]))[0] < 0.9


def test_captions_for_a_small_part_of_the_signing_are_contradicted():
    texts, _, frames = recording(1, 40)
    found = judged([motion(no_evidence(frames, STRIDE))], texts[:8])
    assert found.verdict.state == "contradicted"
    assert confidences(found).max() < 0.3


def test_sentences_over_a_frozen_picture_are_rejected_and_move_no_others():
    texts, spans, frames = recording(2, 30)
    evidence, frozen = faint_edges(spans, frames), slice(spans[10].start // STRIDE, spans[19].end // STRIDE)
    still = np.zeros(evidence.steps, bool)
    still[frozen], evidence.pause[frozen] = True, 0.6
    found = judged([motion(replace(evidence, still=still))], texts, spans)
    assert found.reasons == dict.fromkeys(range(10, 20), NO_SIGNER)
    assert right(found, spans) == pytest.approx(2 / 3)


def test_motion_that_is_unlike_signing_gets_little_confidence():
    texts, spans, frames = recording(3, 20)
    found = judged([motion(replace(no_evidence(frames, STRIDE), liveliness=0.0))], texts, spans)
    assert found.verdict.state == "no signer"
    assert confidences(found).max() < 0.3


@pytest.mark.parametrize("lateness", [None, "steady", "scattered"])
def test_a_model_that_matches_content_earns_confidence_whatever_the_cues(lateness):
    texts, spans, frames = recording(4, 40)
    lags = {"steady": [200] * 40, "scattered": np.random.default_rng(0).integers(50, 375, 40).tolist()}
    cues = lateness and [span.shifted(lag) for span, lag in zip(spans, lags[lateness], strict=True)]
    found = judged([motion(no_evidence(frames, 2)), model(texts, spans, frames)], texts, cues)
    assert right(found, spans) >= 0.95
    assert np.mean(confidences(found) >= 0.9) > 0.8


@pytest.mark.parametrize("seed", range(6))
def test_a_model_that_does_not_suit_is_set_aside(seed):
    texts, spans, frames = recording(seed, 5 + 5 * seed)
    builtin = motion(faint_edges(spans, frames))
    found = judged([builtin, model(texts, spans, frames, knows=False)], texts)
    assert found.verdict.set_aside == ("model",)
    assert found.placements == judged([builtin], texts).placements


def learnt(videos):
    return Trust.learn(
        [examine(sources, texts, [None] * len(texts), settings=True, clocks=False) for sources, texts in videos]
    )


def test_wrong_captions_among_right_ones_are_contradicted():
    videos = []
    for seed in range(12):
        texts, spans, frames = recording(seed, 6)
        videos.append(([motion(no_evidence(frames, 2)), model(texts, spans, frames, knows=seed > 0)], texts))
    trust = learnt(videos)
    wrong, proper = (judged(*video, trust=trust) for video in videos[:2])
    assert (wrong.verdict.state, proper.verdict.state) == ("contradicted", "untimed")
    assert confidences(wrong).max() < 0.5 < 0.9 < np.median(confidences(proper))


@pytest.mark.parametrize(("strength", "least", "most"), [(5, 0.8, 1), (0, 0.4, 0.6)], ids=["telling", "noise"])
def test_the_weight_of_a_source_follows_the_corpus(strength, least, most):
    recordings = [recording(seed, 8) for seed in range(60)]
    # Noise is as loud as the telling evidence, with its peaks at another video's edges.
    shown = [
        spans if strength else [Span(int(at), 0) for at in np.random.default_rng(f).integers(0, f, 8)]
        for _, spans, f in recordings
    ]
    videos = [
        ([motion(faint_edges(spans, f, strength=5))], texts)
        for spans, (texts, _, f) in zip(shown, recordings, strict=True)
    ]
    assert least < learnt(videos).weights["motion"] < most


def test_signers_who_pause_are_learnt_to():
    videos = []
    for seed in range(30):
        texts, spans, frames = recording(seed, 8, pause_frames=25)
        evidence = no_evidence(frames, STRIDE)
        evidence.pause[:] = 1.0
        for span in spans:
            evidence.pause[span.start // STRIDE : span.end // STRIDE] = -1.0
        videos.append(([motion(evidence)], texts))
    assert learnt(videos).pause_odds > 2


def test_a_filter_is_called_biased_only_if_it_is():
    seconds = [2] * 10 + [8] * 10
    assert "keeps 1 of 10 clips under 4 s, and 9 of 10" in describe_length_bias(seconds, [1] + [0] * 9 + [1] * 9 + [0])
    assert not describe_length_bias(seconds, [1, 0] * 10)
    assert not describe_length_bias([], [])
