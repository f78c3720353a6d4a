"""Which cues the aligner is given, and what the verdict says. The evidence and the transcripts are made up."""

import pytest

from sslsdata.alignment.confidence import Judgement, Verdict
from sslsdata.alignment.placement import Placement
from sslsdata.alignment.timing import Faults
from sslsdata.records import Clip, Piece, Sentence, Span
from sslsdata.scorers.speech import judge_with_speech, speech_cues
from tests.scorers.speech.made_up import prose, spoken

TEXTS = prose(20)
WORDS, SPOKEN = spoken(TEXTS, pause=0)
LATE = [span.shifted(150 + 10 * at) for at, span in enumerate(SPOKEN)]


def judged(cues, words=WORDS, *, confirms=None, fixed=()):
    """With an aligner that cuts at its cues, and a picture that confirms only the cues `confirms`."""

    def judge(cues, faults):
        state = "confirmed" if cues == confirms else "unconfirmed" if any(cues) else "untimed"
        placements = [Placement(cue or Span(0, 1), 0.8) for cue in cues]
        return Judgement(placements, {}, Verdict(state, is_confirmed=cues == confirms), None)

    sentences = tuple(Sentence(text, at, cue=cue) for at, (text, cue) in enumerate(zip(TEXTS, cues, strict=True)))
    piece = Piece("a", "a", "train", (Clip("a", Span(0, 4000)),), sentences)
    found = judge_with_speech(judge, piece, words, {at: SPOKEN[at] for at in fixed}, Faults())
    return [each.span for each in found.placements], [each.confidence for each in found.placements], found.verdict


@pytest.mark.parametrize("cues", [[None] * 20, LATE])
def test_speech_replaces_missing_and_wandering_cues(cues):
    spans, _, verdict = judged(cues)
    assert spans == SPOKEN
    assert (verdict.state, verdict.detail) == ("speech-timed", "20 of 20 sentences were found in the speech")
    assert not verdict.is_borne_out
    assert [lag for _, lag in verdict.lags[:2]] == ([-6.0, -6.4] if any(cues) else [])


@pytest.mark.parametrize("words", [WORDS, spoken(prose(20, seed=1))[0]])
def test_cues_that_the_picture_confirms_stay_whatever_is_said(words):
    assert judged(LATE, words, confirms=LATE) == (LATE, [0.8] * 20, Verdict("confirmed", is_confirmed=True))


def test_cues_that_follow_the_speech_closely_stay():
    spans, _, verdict = judged(cues := [span.shifted(40) for span in SPOKEN])
    assert spans == cues
    assert verdict.detail == "the cues agree with the speech in 20 of 20 sentences"


def test_of_such_cues_only_those_far_off_are_replaced():
    cues = [span.shifted(40) for span in SPOKEN[:18]]
    spans, _, verdict = judged(cues + LATE[18:])
    assert (spans, verdict.state) == (cues + SPOKEN[18:], "speech-timed")


def test_one_spoken_sentence_does_not_move_all_the_cues():
    assert judged(LATE, spoken(TEXTS[:1])[0])[0] == LATE


def test_speech_that_says_other_things_counts_against_the_captions():
    spans, confidences, verdict = judged(LATE, spoken(prose(20, seed=1))[0], fixed=[0])
    assert spans == LATE
    assert verdict.state == "contradicted"
    assert confidences[0] == 0.8
    assert max(confidences[1:]) < 0.3


def test_so_does_a_long_run_of_it_but_not_one_misheard_sentence():
    other = prose(20, seed=1)
    _, confidences, verdict = judged(LATE, spoken([*TEXTS[:3], other[3], *TEXTS[4:12], *other[12:]])[0])
    assert confidences == pytest.approx([0.8] * 12 + [0.24] * 8)
    assert verdict.detail.endswith("says other things for 8 sentences")


@pytest.mark.parametrize(
    ("said", "note"),
    [(prose(2, seed=1), "too little speech"), (prose(20, letters="nopqrstuvwxyz"), "another language")],
)
def test_an_aside_or_a_translation_does_not(said, note):
    spans, confidences, verdict = judged(LATE, spoken(said)[0])
    assert (spans, confidences, verdict.state) == (LATE, [0.8] * 20, "unconfirmed")
    assert note in verdict.detail


def test_an_unheard_sentence_keeps_its_cue_only_between_its_neighbours():
    heard = [Span(0, 100), None, Span(200, 300)]
    assert speech_cues([Span(500, 600), Span(600, 700), Span(700, 800)], heard)[1] == Span(100, 200)
    assert speech_cues([Span(500, 600), Span(5000, 5100), Span(700, 800)], heard)[1] is None
    assert speech_cues([None] * 3, heard) == heard


def test_a_cue_runs_on_through_a_short_pause():
    cues = speech_cues([None] * 3, [Span(0, 100), Span(120, 200), Span(1000, 1100)])
    assert [cue.end for cue in cues] == [120, 275, 1100]
