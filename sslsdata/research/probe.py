"""The translation probe: trains with the added pairs and without them, and scores both models."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np
from rapidfuzz.distance import LCSseq
from sacrebleu.metrics import BLEU, CHRF

from sslsdata.errors import UsageError
from sslsdata.exports.contents import feature_remedy
from sslsdata.exports.options import OTHER_SPLIT, SourceOptions
from sslsdata.exports.selection import Item, Part, gather, require_same_features, select, with_added
from sslsdata.messages import Outcome, counted, markdown_table
from sslsdata.records import Rejection
from sslsdata.research.options import ProbeOptions, TokenizeOptions, TranslatorOptions
from sslsdata.research.sign_tokens import SignFinder
from sslsdata.research.translator import Trained, Utterance, even_edges, utterance_of, with_capped_steps
from sslsdata.runner.workers import Workers, count_gpus
from sslsdata.store.features import current_features, describe_features
from sslsdata.store.files import write_text
from sslsdata.store.rejected import describe_rejections
from sslsdata.store.workspace import Workspace

TRANSLATIONS = "checkpoints/translations.jsonl"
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
_LEAST_TRAIN_PAIRS = 500
_LEAST_SCORED_PAIRS = 100
TOO_FEW = (
    f"These are too few pairs to judge by. It takes at least {_LEAST_TRAIN_PAIRS} to train on, and "
    f"{_LEAST_SCORED_PAIRS} to score."
)
# A smaller lead over the shuffled videos is not called one.
_LEAST_BLEU_LEAD = 1.0


def probe_translation(workspace: Workspace, options: ProbeOptions, workers: Workers) -> Outcome:
    """Train a model on all the pairs and, if any were added, one for as many steps without those. Score both."""
    count_gpus(options.gpus)
    split, failed = options.splits[0] if options.splits else "test", list[Rejection]()
    with with_added(workspace, options) as workspaces:
        parts = gather(workspaces, replace(options, splits=("train",)), workers)
        readers = [_Reader(part, options, failed) for part in parts]
        require_same_features(parts)
        whole = Part.of(workspaces[0])
        select([whole], SourceOptions(true_times=True, official_splits=options.official_splits), workers)
        held = {
            name: readers[0].read([item for item in whole.items if item.pair.split == name and item.pair.text])
            for name in dict.fromkeys(("dev", split))
        }
        own, *others = [reader.read(part.items) for reader, part in zip(readers, parts, strict=True)]
        train, scored = [*own, *chain(*others)], held[split]
        notes = [
            f"Left out of {part.name}: {counted(count, 'pair')} {reason}."
            for part in parts
            for reason, count in part.left_out.most_common()
            if reason != OTHER_SPLIT
        ] + describe_rejections(failed)
        for problem, holds in (
            (f"The {split} split has no pair to score", not scored),
            (f"{parts[0].name} has no pair to train on", not own),
            ("--add brings no pair", options.add and not any(others)),
        ):
            if holds:
                raise UsageError("\n".join([f"{problem}, so there are too few to judge by.", *notes]))
        recipe = with_capped_steps(TranslatorOptions.of(vars(options)), len(train))
        models = [Trained(workspace, train, held["dev"], recipe)]
        if any(others):
            as_long = replace(recipe, steps=models[0].cost["steps"], cpu_minutes=None)
            models.append(Trained(workspace, own, held["dev"], as_long))
        translations = [model.translate(scored) for model in models]
    rows = (
        {"id": each.id, "reference": each.text, **dict(zip(("translation", "without"), found, strict=False))}
        for each, *found in zip(scored, *translations, strict=True)
    )
    write_text(workspace.root / TRANSLATIONS, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    report = _report(models, scored, translations) | {"split": split, "features": readers[0].features, "notes": notes}
    lines = (*_describe(report), *notes, f"Translations: {workspace.shown(TRANSLATIONS)}")
    return Outcome((json.dumps(report, indent=2),) if options.json else lines, len(failed))


class _Reader:
    """Makes utterances of one workspace's pairs, and adds those that it cannot read to `failed`."""

    def __init__(self, part: Part, options: ProbeOptions, failed: list[Rejection]) -> None:
        workspace, store = part.workspace, current_features(part.workspace)
        self._store, self._entries, self._failed = store, store.entries(part.pieces, thorough=True), failed
        self._finder, self.features = None, describe_features(store.spec)
        if not options.tokens:
            return
        if not (settled := workspace.recall("tokens", TokenizeOptions)):
            raise UsageError(f"--tokens needs to know how signs are found. Run {workspace.command('tokenize-signs')}.")
        self._finder = SignFinder(workspace, settled, part.pieces, part.pairs, options.gpus)
        self.features = f"sign tokens of {self.features}, from {self._finder.description}"

    def read(self, items: Sequence[Item]) -> list[Utterance]:
        """A text of punctuation alone has nothing to teach, and is passed over."""
        # Found again, since the stored tokens follow the cut, and these pairs may be at their true times.
        signs, reasons = self._finder.find([item.pair for item in items]) if self._finder else ({}, {})
        spec, utterances = self._store.spec, []
        for item in items:
            pair, features = item.pair, self._entries.get(item.piece.piece_id)
            if not features or (self._finder and pair.id not in signs):
                lacking = f"it has no features, or damaged ones. {feature_remedy(self._store.workspace)}"
                self._failed.append(Rejection(pair.video, pair.text, reasons.get(pair.video, lacking)))
                continue
            edges = signs[pair.id].edges - item.piece.offset if self._finder else even_edges(item.span, spec)
            utterance = utterance_of(pair.id, pair.text, features, spec, edges)
            utterances.append(replace(utterance, is_at_true_time=pair.corrected or item.span == item.sentence.label))
        return [each for each in utterances if each.text]


def score_translations(translations: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """Return the scores of `TITLES` for the whole corpus, in percent."""
    counts = _ngram_counts(translations, references).sum(0)
    bleus = [_bleu(counts, order) for order in range(1, _ORDER + 1)]
    rouge = fmean(map(_rouge_l, translations, references))
    return dict(zip(TITLES, [*bleus, CHRF().corpus_score(translations, [references]).score, rouge], strict=True))


def score_shuffled(translations: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """Return the scores when each sentence gets another's video, and so that video's translation."""
    order = np.random.default_rng(0).permutation(len(references))
    return score_translations([translations[at] for at in np.roll(order, 1)], [references[at] for at in order])


def bleu_gain_interval(before: Sequence[str], after: Sequence[str], references: Sequence[str]) -> tuple[float, float]:
    """Return the 95% interval of the gain in BLEU-4, from resampling the sentences, paired."""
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


def are_too_few(train_pairs: int, scored_pairs: int) -> bool:
    return train_pairs < _LEAST_TRAIN_PAIRS or scored_pairs < _LEAST_SCORED_PAIRS


def _report(
    models: Sequence[Trained], scored: Sequence[Utterance], translations: Sequence[list[str]]
) -> dict[str, Any]:
    """Return the figures of --json."""
    train, references = models[0].train, [each.text for each in scored]
    report, *others = (
        score_translations(own, references)
        | {f"shuffled_{name}": score for name, score in score_shuffled(own, references).items()}
        | model.cost
        for model, own in zip(models, translations, strict=True)
    )
    if others:
        low, high = bleu_gain_interval(translations[1], translations[0], references)
        report |= {"without": others[0], "gain": {"bleu": report["bleu"] - others[0]["bleu"], "low": low, "high": high}}
    return report | {
        "trained_at_true_times": sum(each.is_at_true_time for each in train),
        "scored_pairs": len(scored),
        "scored_at_true_times": sum(each.is_at_true_time for each in scored),
        "mean_rows": fmean(len(each.edges) - 1 for each in train),
        "too_few": are_too_few(len(train), len(scored)),
    }


def _describe(report: Mapping[str, Any]) -> list[str]:
    models = {"without --add": report["without"], "with --add": report} if "gain" in report else {"the pairs": report}
    rows = [
        [title, f"{own['train_pairs']:,}", *(f"{own[prefix + each]:.1f}" for each in TITLES)]
        for name, own in models.items()
        for title, prefix in ((name, ""), ("  videos shuffled", "shuffled_"))
    ]
    return [
        f"Trained for {counted(report['steps'], 'step')} on {report['features']}.",
        f"Train: {_spans(report['train_pairs'], report['trained_at_true_times'])}.",
        f"Scored on {report['split']}: {_spans(report['scored_pairs'], report['scored_at_true_times'])}.",
        *markdown_table(["trained on", "pairs", *TITLES.values()], rows),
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
