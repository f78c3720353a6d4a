"""BLEU, chrF and ROUGE-L of plain words, with a control and an interval, and their table."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from rapidfuzz.distance import LCSseq
from sacrebleu.metrics import BLEU, CHRF

from sslsdata.messages import counted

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


_LEAST_TRAIN_PAIRS = 500
_LEAST_SCORED_PAIRS = 100
TOO_FEW = (
    f"These are too few pairs to judge by. It takes at least {_LEAST_TRAIN_PAIRS} to train on, and "
    f"{_LEAST_SCORED_PAIRS} to score."
)
# A smaller lead over the shuffled videos is not called one.
_LEAST_BLEU_LEAD = 1.0


def are_too_few(train_pairs: int, scored_pairs: int) -> bool:
    return train_pairs < _LEAST_TRAIN_PAIRS or scored_pairs < _LEAST_SCORED_PAIRS


def describe_probe(report: Mapping[str, Any]) -> list[str]:
    """`report` is what --json prints."""
    models = {"without --add": report["without"], "with --add": report} if "gain" in report else {"the pairs": report}
    table = [f"{'trained on':<20}{'pairs':>8}" + "".join(f"{title:>9}" for title in TITLES.values())]
    for name, own in models.items():
        table.append(f"{name:<20}{own['train_pairs']:>8,}" + "".join(f"{own[each]:>9.1f}" for each in TITLES))
        table.append(f"{'  videos shuffled':<28}" + "".join(f"{own[f'shuffled_{each}']:>9.1f}" for each in TITLES))
    return [
        f"Read {report['features']}.",
        f"Trained for {counted(report['steps'], 'step')}, in {report['cpu_minutes']:.1f} CPU minutes.",
        f"Train: {_spans(report['train_pairs'], report['trained_at_true_times'])}.",
        f"Scored on {report['split']}: {_spans(report['scored_pairs'], report['scored_at_true_times'])}.",
        "",
        *table,
        "",
        _verdict(report),
    ]


def _spans(pairs: int, at_true_times: int) -> str:
    if at_true_times == pairs:
        return f"{counted(pairs, 'pair')} at their true times"
    true = f", and {at_true_times:,} at their true times" if at_true_times else ""
    return f"{counted(pairs - at_true_times, 'pair')} as they were cut{true}"


def _verdict(report: Mapping[str, Any]) -> str:
    if report["too_few"]:
        return TOO_FEW
    gain, sentences = report.get("gain"), []
    if gain:
        finding = "They help" if gain["low"] > 0 else "They do harm" if gain["high"] < 0 else "No effect is shown"
        sentences.append(
            f"The added pairs change BLEU-4 by {gain['bleu']:+.1f} "
            f"(95% interval {gain['low']:+.1f} to {gain['high']:+.1f}). {finding}."
        )
    if (lead := report["bleu"] - report["shuffled_bleu"]) < _LEAST_BLEU_LEAD:
        sentences.append(
            "The model hardly beats the shuffled videos, so its score is the language's and not the signing's."
        )
    elif not gain:
        sentences.append(f"{lead:.1f} points of BLEU-4 come from the signing, and the rest from the language alone.")
    return " ".join(sentences)
