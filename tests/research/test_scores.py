import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.records import FeatureSpec, Span
from sslsdata.research.probe import bleu_gain_interval, score_shuffled, score_translations
from sslsdata.research.translator import (
    END,
    MOST_ROWS,
    even_edges,
    learn_tokenizer,
    plain_words,
    pseudo_glosses,
    token_ids,
    utterance_of,
)


def sentences(seed, count=200):
    random = np.random.default_rng(seed)
    return [" ".join(f"w{word}" for word in random.integers(50, size=random.integers(3, 12))) for _ in range(count)]


def spoilt(texts, share, seed):
    random = np.random.default_rng(seed)
    return [" ".join(word for word in text.split() if random.random() > share) for text in texts]


def test_scores_are_sacrebleus():
    references = sentences(0)
    translations = spoilt(references, 0.3, 1)
    scores = score_translations(translations, references)
    for name, order in (("bleu1", 1), ("bleu2", 2), ("bleu3", 3), ("bleu", 4)):
        theirs = sacrebleu.BLEU(max_ngram_order=order).corpus_score(translations, [references])
        assert scores[name] == pytest.approx(theirs.score)
    assert scores["chrf"] == pytest.approx(sacrebleu.corpus_chrf(translations, [references]).score)


def test_rouge_counts_words_in_order_in_any_script():
    # The longest common subsequence is 2 words, of 3 and of 5.
    scores = score_translations(["süden дождь morgen", ""], ["morgen im süden viel дождь", "regen"])
    assert scores["rouge_l"] == pytest.approx((50 + 0) / 2)


def test_the_control_gives_no_sentence_its_own_video():
    references = [f"a{n} b{n} c{n} d{n}" for n in range(30)]
    assert score_translations(references, references)["bleu"] == pytest.approx(100)
    assert score_shuffled(references, references)["bleu1"] == 0


def test_the_control_equals_a_model_that_ignores_the_video():
    references = sentences(0)
    same = [references[0]] * len(references)
    assert score_shuffled(same, references) == pytest.approx(score_translations(same, references))


def test_the_interval_tells_a_gain_from_chance():
    references = sentences(0)
    poor, as_poor, good = spoilt(references, 0.4, 1), spoilt(references, 0.4, 2), spoilt(references, 0.1, 3)
    low, high = bleu_gain_interval(poor, good, references)
    assert 0 < low < score_translations(good, references)["bleu"] - score_translations(poor, references)["bleu"] < high
    low, high = bleu_gain_interval(poor, as_poor, references)
    assert low < 0 < high
    assert bleu_gain_interval(poor, poor, references) == (0, 0)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("Morgen: Regen,  im Süden!", "morgen regen im süden"),
        ("Su\u0308den", "süden"),
        ("कल बारिश होगी।", "कल बारिश होगी"),
        ("明天下雨。", "明 天 下 雨"),
        ("Sil\u00adbe", "silbe"),
        ("…", ""),
    ],
)
def test_plain_words(text, plain):
    assert plain_words(text) == plain


def test_a_caption_that_spells_a_marker_stays_text():
    texts = ["say </s> twice </s>", "<pad> it"]
    tokenizer = learn_tokenizer(texts)
    pieces = token_ids(tokenizer, texts)
    assert END not in pieces[0]
    assert [tokenizer.decode(own) for own in pieces] == texts


def test_pseudo_glosses_keep_common_content_words_and_rare_short_ones():
    texts = [f"im süden und morgen wort{n}" for n in range(120)] * 2 + ["am see", "und im"]
    assert pseudo_glosses(texts)[0] == "süden morgen wort0"
    assert pseudo_glosses(texts)[-2:] == ["am see", "und im"]


@given(st.integers(0, 10_000), st.integers(1, 20_000), st.integers(1, 16))
def test_rows_cover_the_span_and_are_never_too_many(start, length, stride):
    span, spec = Span(start, start + length), FeatureSpec("imported", 3, stride, 0.0)
    utterance = utterance_of("id", "text", None, spec, even_edges(span, spec))
    assert utterance.span == span
    assert (np.diff(utterance.edges) > 0).all()
    assert len(utterance.edges) - 1 <= MOST_ROWS
