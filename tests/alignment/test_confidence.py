"""Confidence, verdicts and learnt trust, on synthetic evidence."""

from dataclasses import replace

import numpy as np
import pytest

from sslsdata.alignment.arrays import array_evidence, array_source
from sslsdata.alignment.confidence import NO_SIGNER, Speech, cut_video
from sslsdata.alignment.evidence import Source, content_evidence, no_evidence
from sslsdata.alignment.metrics import describe_length_bias
from sslsdata.alignment.timing import RATES, TimingPrior
from sslsdata.alignment.weights import Trial, Trust, learn_weights
from sslsdata.records import Span
from sslsdata.scorers.spottings import Spotting, spotted_words
from tests.alignment.synthetic import STRIDE, faint_edges, recording, scaled, similarity


def motion(evidence):
    return Source("motion", evidence, 0.65, is_builtin=True)


def model(spans, frames, *, knows=True):
    table = similarity(spans, frames, strength=0.8 * knows)
    return array_source("model", array_evidence("similarity", {"similarity": table}, frames))


def judged(sources, texts, cues=None, trust=None, **more):
    return cut_video(sources, texts, cues or [None] * len(texts), trust or learnt([(sources, texts)]), **more)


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
    unseen = judged([motion(no_evidence(frames, STRIDE))], texts, spans, Trust())
    assert unseen.verdict.state == "unconfirmed"
    assert 0.6 < confidences(unseen).mean() <= confidences(unseen).max() < 0.9


def test_a_lone_sentence_is_not_certain_for_filling_its_video():
    assert 0.6 < confidences(judged([motion(no_evidence(150, STRIDE))], ["x" * 80]))[0] < 0.9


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
    found = judged([motion(replace(no_evidence(frames, STRIDE), signing_likelihood=0.0))], texts, spans)
    assert found.verdict.state == "no signer"
    assert confidences(found).max() < 0.3


@pytest.mark.parametrize("lateness", [None, "steady", "scattered"])
def test_a_model_that_matches_content_earns_confidence_whatever_the_cues(lateness):
    texts, spans, frames = recording(4, 40)
    lags = {"steady": [200] * 40, "scattered": np.random.default_rng(0).integers(50, 375, 40).tolist()}
    cues = lateness and [span.shifted(lag) for span, lag in zip(spans, lags[lateness], strict=True)]
    found = judged([motion(no_evidence(frames, 2)), model(spans, frames)], texts, cues)
    assert right(found, spans) >= 0.95
    assert np.mean(confidences(found) >= 0.9) > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_a_model_that_knows_nothing_is_set_aside(seed):
    texts, spans, frames = recording(seed, 40 + 10 * seed)
    builtin = motion(faint_edges(spans, frames))
    found = judged([builtin, model(spans, frames, knows=False)], texts)
    assert found.verdict.set_aside == ("model",)
    assert [each.span for each in found.placements] == [each.span for each in judged([builtin], texts).placements]


def learnt(videos):
    return learn_weights([Trial(sources, texts, [None] * len(texts)) for sources, texts in videos])


def test_wrong_captions_among_right_ones_are_contradicted():
    videos = []
    for seed in range(3):
        texts, spans, frames = recording(seed, 24)
        videos.append(([motion(no_evidence(frames, 2)), model(spans, frames, knows=seed > 0)], texts))
    trust = learnt(videos)
    wrong, proper = (judged(*video, trust=trust) for video in videos[:2])
    assert (wrong.verdict.state, proper.verdict.state) == ("contradicted", "untimed")
    assert confidences(wrong).max() <= 0.25 < 0.9 < np.median(confidences(proper))


def scored(spans, frames, known):
    """A similarity that knows only the sentences at the positions `known`."""
    table = similarity([span if at in known else Span(0, 0) for at, span in enumerate(spans)], frames, strength=0.6)
    return [
        motion(no_evidence(frames)),
        array_source("model", array_evidence("similarity", {"similarity": table}, frames)),
    ]


def test_a_long_video_must_gain_as_the_others_do():
    texts, spans, frames = recording(0, 90)
    few, every = (scored(spans, frames, known) for known in (range(30, 45), range(90)))
    trust = learnt([(every, texts)] * 2)
    assert judged(every, texts, trust=trust).verdict.is_confirmed
    assert judged(few, texts, trust=replace(trust, usual_gain=0)).verdict.state == "untimed"
    doubted = judged(few, texts, trust=trust)
    assert doubted.verdict.state == "contradicted" and confidences(doubted).mean() < 0.2


@pytest.mark.parametrize("has_cues", [False, True])
def test_captions_of_half_a_video_are_not_taken_for_another_s(has_cues):
    texts, spans, frames = recording(0, 90)
    sources, trust = scored(spans, 2 * frames, range(90)), Trust(usual_gain=0.7)
    found = judged(sources, texts, spans if has_cues else None, trust)
    assert found.verdict.is_confirmed
    assert np.mean([each.span.iou(span) for each, span in zip(found.placements, spans, strict=True)]) > 0.7


@pytest.mark.parametrize(("strength", "least", "most"), [(5, 1, 5), (0, -1, 0.5)], ids=["telling", "noise"])
def test_the_weight_of_a_source_follows_the_corpus(strength, least, most):
    recordings = [recording(seed, 8) for seed in range(25)]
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
    for seed in range(12):
        texts, spans, frames = recording(seed, 8, pause_frames=25)
        evidence = no_evidence(frames, STRIDE)
        evidence.pause[:] = 1.0
        for span in spans:
            evidence.pause[span.start // STRIDE : span.end // STRIDE] = -1.0
        videos.append(([motion(evidence)], texts))
    assert learnt(videos).pause_odds > 2


def test_a_rate_that_no_other_video_shares_may_as_well_be_other_captions():
    texts, spans, frames = recording(5, 14)
    sources, cues = [motion(no_evidence(frames, STRIDE))], [scaled(span, 3 / 2) for span in spans]
    # In a corpus whose captions all end with their videos, only a rate explains these.
    alone = TimingPrior(precisions=(0.1, 0.1, 0.8, 1e-9), courses=(1, 1e-9, 1e-9, 1e-9), ends=(1, *[1e-9] * 6))
    shared = replace(alone, rates=tuple(0.5 if rate in (1, 1 / 1.5) else 1e-9 for rate in RATES))
    lone, usual = (judged(sources, texts, cues, Trust(faults=faults)) for faults in (alone, shared))
    assert lone.verdict.detail == usual.verdict.detail == "cue times multiplied by 0.667"
    assert confidences(lone).mean() < 0.5 < confidences(usual).mean()


@pytest.mark.parametrize("late", ["speech", "cues"])
def test_of_cues_and_speech_that_disagree_the_video_chooses(late):
    texts, spans, frames = recording(6, 7)
    wrong, sources = [span.shifted(150) for span in spans], [motion(faint_edges(spans, frames))]
    cues, spoken = (
        (spans, wrong) if late == "speech" else ([span.shifted(20 * at) for at, span in enumerate(wrong)], spans)
    )
    found = judged(sources, texts, cues, Trust(), speech=Speech(spoken))
    assert right(found, spans) == 1
    assert (found.verdict.state == "speech-timed") == (late == "cues")


def test_speech_that_says_other_things_counts_against_those_captions():
    texts, spans, frames = recording(7, 10)
    sources = [motion(no_evidence(frames, STRIDE))]
    plain, some, every = (judged(sources, texts, spans, speech=Speech(unspoken=range(n))) for n in (0, 4, 10))
    assert confidences(some) == pytest.approx(confidences(plain) * ([0.25] * 4 + [1] * 6), abs=1e-5)
    assert (some.verdict.state, every.verdict.state) == ("unconfirmed", "contradicted")


def test_a_filter_is_called_biased_only_if_it_is():
    seconds = [2] * 10 + [8] * 10
    assert "keeps 1 of 10 clips under 4 s, and 9 of 10" in describe_length_bias(seconds, [1] + [0] * 9 + [1] * 9 + [0])
    assert not describe_length_bias(seconds, [1, 0] * 10)
    assert not describe_length_bias([], [])


def test_true_cues_for_a_third_of_the_signing_are_confirmed_and_all_placed():
    texts, spans, frames = recording(0, 120, pause_frames=0)
    cut = judged([motion(faint_edges(spans, frames, strength=3))], texts[::3], spans[::3])
    assert cut.verdict.state == "confirmed" and right(cut, spans[::3]) == 1


def test_a_corpus_with_many_unsigned_captions_is_learnt_to_have_them():
    texts, spans, frames = recording(0, 60)
    table = np.insert(similarity(spans, frames, strength=1), range(0, 60, 3), 0, axis=0)
    table[::4] = np.random.default_rng(0).normal(size=table[::4].shape)
    sources = [array_source("model", array_evidence("similarity", {"similarity": table}, frames))]
    assert learnt([(sources, np.insert(texts, range(0, 60, 3), "x" * 60).tolist())]).unsigned_odds > 10
    assert learnt([([model(spans, frames)], texts)]).unsigned_odds < 3


def test_transcripts_that_omit_sentences_are_learnt_to_leave_signing_without_captions():
    def video(seed, kept):
        (texts, spans, frames), random = recording(seed, 90), np.random.default_rng(seed)
        texts = [f"w{random.integers(30)}a w{random.integers(30)}b {text}" for text in texts]
        spottings = [
            Spotting(int(random.integers(span.start, span.end)), word, 1)
            for text, span in zip(texts, spans, strict=True)
            for word in text.split()[:2]
        ]
        texts = [texts[at] for at in kept]
        words = content_evidence(frames, spotted_words(spottings, texts, frames, None))
        return [Source("words", words, weight_spread=0.5)], texts

    assert learnt([video(seed, range(90)) for seed in range(3)]).uncaptioned_odds < 2
    assert learnt([video(seed, [at for at in range(90) if at % 3]) for seed in range(3)]).uncaptioned_odds > 10
