import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.corpus.speech import Word, sentences_of
from sslsdata.corpus.whisper import token_starts
from sslsdata.records import Span
from sslsdata.scorers.speech import match, tokens_of
from tests.scorers.speech.made_up import prose, spoken


def right(found, spans):
    return np.mean([bool(ours and ours.iou(true) >= 0.8) for ours, true in zip(found, spans, strict=True)])


def test_verbatim_captions_get_their_exact_times():
    words, spans = spoken(texts := prose(60))
    found = match(texts, words)
    assert found.spans == spans
    assert found.captions_found == found.speech_found == 1


def test_reworded_captions_still_match():
    words, spans = spoken(texts := prose(100))
    random, others = np.random.default_rng(0), " ".join(prose(50, seed=1)).split()

    def reworded(word):
        return word if random.random() > 0.2 else random.choice(["", random.choice(others)])

    assert right(match([" ".join(map(reworded, text.split())) for text in texts], words).spans, spans) >= 0.95


def test_a_shortened_caption_gets_the_whole_sentence():
    said = [
        "Well, you know, the harbour will be closed to all ferries until Monday morning, I think.",
        "And so, passengers are asked to travel by train instead.",
    ]
    words, spans = spoken(said, pause=5)
    captions = ["The harbour is closed to ferries until Monday.", "Passengers are asked to travel by train."]
    assert match(captions, words).spans == spans


def test_unspoken_captions_and_uncaptioned_speech_are_left_out():
    words, spans = spoken(said := prose(30))
    captions = [*said[:10], *prose(3, seed=1), *said[10:15], *said[20:]]
    assert match(captions, words).spans == [*spans[:10], None, None, None, *spans[10:15], *spans[20:]]


def test_repeated_and_very_short_sentences_are_placed_by_their_neighbours():
    said = [text for sentence in prose(12) for text in (sentence, "Thank you.")]
    words, spans = spoken(said)
    assert match(said, words).spans == spans


def test_another_videos_captions_match_next_to_nothing():
    found = match(prose(100, seed=1), spoken(prose(100))[0])
    assert found.captions_found < 0.05
    assert found.in_vocabulary > 0.5


def test_case_accents_and_punctuation_do_not_count():
    assert tokens_of("L’été, STRAẞE... Cafe\u0301!") == tokens_of("l'ete strasse café")
    assert len(tokens_of("नमस्ते दुनिया")) == 2


def test_scripts_without_spaces_are_matched_letter_by_letter():
    said = ["明日は全国的に雨が降るでしょう。", "北海道では雪になる見込みです。"]
    words = [Word(said[0], Span(0, 150)), Word(said[1], Span(200, 340))]
    assert match(["明日は全国で雨が降るでしょう", "北海道は雪の見込みです"], words).spans == [
        Span(0, 150),
        Span(200, 340),
    ]


@given(*[st.lists(st.text("abcdefgh .", max_size=40), max_size=8)] * 2, st.booleans())
def test_matches_are_in_order_and_never_overlap(captions, said, shared):
    words, _ = spoken(said + captions * shared)
    spans = [span for span in match(captions, words).spans if span]
    assert all(span.length > 0 for span in spans)
    assert all(one.end <= other.start for one, other in itertools.pairwise(spans))


def test_a_transcript_is_divided_into_sentences_with_their_own_times():
    texts = ["Dr. Smith opened the clinic.", "Was it busy?", "It had 3.5 visitors a day."]
    words, spans = spoken(texts, start=50, pause=3)
    assert [(each.text, each.cue) for each in sentences_of(words)] == list(zip(texts, spans, strict=True))
    assert sentences_of([]) == ()


def test_a_transcript_without_punctuation_is_divided_at_its_pauses():
    texts = [text.lower().rstrip(".") for text in prose(10)]
    assert [each.text for each in sentences_of(spoken(texts)[0])] == texts


@given(st.lists(st.integers(3, 12), min_size=2, max_size=10))
def test_tokens_start_where_their_attention_does(lengths):
    attention = np.repeat(np.eye(len(lengths)), lengths, axis=1)[None]
    assert token_starts(attention).tolist() == [0, *itertools.accumulate(lengths[:-1])]
