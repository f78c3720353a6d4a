"""What a transcript says of the captions. The transcripts are made up."""

import pytest

from sslsdata.records import Clip, Piece, Sentence, Span
from sslsdata.scorers.speech import heard_in, speech_cues
from tests.scorers.speech.made_up import prose, spoken

TEXTS = prose(20)
WORDS, SPOKEN = spoken(TEXTS, pause=0)
LATE = [span.shifted(150 + 10 * at) for at, span in enumerate(SPOKEN)]


def heard(cues, words=WORDS):
    sentences = tuple(Sentence(text, at, cue=cue) for at, (text, cue) in enumerate(zip(TEXTS, cues, strict=True)))
    return heard_in(Piece("a", "a", "train", (Clip("a", Span(0, 4000)),), sentences), words)


@pytest.mark.parametrize("cues", [[None] * 20, LATE])
def test_speech_offers_its_times_for_missing_and_wandering_cues(cues):
    speech = heard(cues)
    assert (speech.cues, speech.agree, speech.detail) == (SPOKEN, False, "20 of 20 sentences were found in the speech")


def test_of_cues_that_follow_the_speech_closely_only_those_far_off_are_replaced():
    cues = [span.shifted(40) for span in SPOKEN]
    assert (heard(cues).cues, heard(cues).detail) == (cues, "the cues agree with the speech in 20 of 20 sentences")
    assert heard(cues[:18] + LATE[18:]).cues == cues[:18] + SPOKEN[18:]


def test_a_long_run_of_other_speech_counts_against_the_captions_but_not_one_misheard_sentence():
    other = prose(20, seed=1)
    assert list(heard(LATE, spoken(other)[0]).unspoken) == list(range(20))
    assert heard(LATE, spoken([*TEXTS[:3], other[3], *TEXTS[4:12], *other[12:]])[0]).unspoken == list(range(12, 20))


@pytest.mark.parametrize(
    ("said", "note"),
    [
        (TEXTS[:1], "too little speech"),
        (prose(2, seed=1), "too little speech"),
        (prose(20, letters="nopqrstuvwxyz"), "another language"),
    ],
)
def test_an_aside_or_a_translation_neither_moves_cues_nor_counts_against_them(said, note):
    speech = heard(LATE, spoken(said)[0])
    assert not speech.cues and not speech.unspoken and note in speech.detail


def test_an_unheard_sentence_keeps_its_cue_only_between_its_neighbours():
    heard = [Span(0, 100), None, Span(200, 300)]
    assert speech_cues([Span(500, 600), Span(600, 700), Span(700, 800)], heard)[1] == Span(100, 200)
    assert speech_cues([Span(500, 600), Span(5000, 5100), Span(700, 800)], heard)[1] is None
    assert speech_cues([None] * 3, heard) == heard


def test_a_cue_runs_on_through_a_short_pause():
    cues = speech_cues([None] * 3, [Span(0, 100), Span(120, 200), Span(1000, 1100)])
    assert [cue.end for cue in cues] == [120, 275, 1100]
