"""BLEU, chrF and ROUGE-L of plain words, with a control and an interval."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from rapidfuzz.distance import LCSseq
from sacrebleu.metrics import BLEU, CHRF

TITLES = {
    "bleu1": "BLEU-1",
    "bleu2": "BLEU-2",
    "bleu3": "BLEU-3",
    "bleu": "BLEU-4",
    "chrf": "chrF",
    "rouge_l": "ROUGE-L",
}
_ORDER = 4
_RESAMPLES = 1000


def score_translations(translations: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """The `TITLES`, in percent."""
    counts = _ngram_counts(translations, references).sum(0)
    bleus = [_bleu(counts, order) for order in range(1, _ORDER + 1)]
    rouge = fmean(map(_rouge_l, translations, references))
    return dict(zip(TITLES, [*bleus, chrf(translations, references), rouge], strict=True))


def score_shuffled(translations: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """The scores when each sentence gets another's video, and so that video's translation."""
    order = np.random.default_rng(0).permutation(len(references))
    return score_translations([translations[at] for at in np.roll(order, 1)], [references[at] for at in order])


def chrf(translations: Sequence[str], references: Sequence[str]) -> float:
    return CHRF().corpus_score(translations, [references]).score


def bleu_gain_interval(before: Sequence[str], after: Sequence[str], references: Sequence[str]) -> tuple[float, float]:
    """95%, from resampling the sentences, the same for both models."""
    old, new, random = _ngram_counts(before, references), _ngram_counts(after, references), np.random.default_rng(0)
    draws = (random.integers(len(references), size=len(references)) for _ in range(_RESAMPLES))
    low, high = np.percentile([_bleu(new[at].sum(0)) - _bleu(old[at].sum(0)) for at in draws], [2.5, 97.5])
    return float(low), float(high)


def _ngram_counts(translations: Sequence[str], references: Sequence[str]) -> np.ndarray:
    """For each sentence: the matches of each order, the n-grams of each order, and the two lengths."""
    metric = BLEU(tokenize="none", effective_order=True)
    scores = [metric.sentence_score(one, [other]) for one, other in zip(translations, references, strict=True)]
    return np.array([[*each.counts, *each.totals, each.sys_len, each.ref_len] for each in scores])


def _bleu(counts: np.ndarray, order: int = _ORDER) -> float:
    matches, totals, (length, true_length) = (part.tolist() for part in np.split(counts, [_ORDER, 2 * _ORDER]))
    return BLEU.compute_bleu(matches[:order], totals[:order], length, true_length, "exp", max_ngram_order=order).score


def _rouge_l(translation: str, reference: str) -> float:
    words, true_words = translation.split(), reference.split()
    return 200 * LCSseq.similarity(words, true_words) / (len(words) + len(true_words))
