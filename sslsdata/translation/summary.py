"""The probe's figures, for people to read."""

from collections.abc import Mapping
from typing import Any

from sslsdata.outcome import counted
from sslsdata.translation.scores import TITLES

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
