"""`probe-translation`: gathers pairs as `export` does, trains on them, and scores a split that no filter touches."""

import json
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from sslsdata.errors import UsageError
from sslsdata.export.contents import Item, items_of
from sslsdata.export.leaks import safe_pairs
from sslsdata.export.merge import held_out_of, merged, require_same_features
from sslsdata.export.parts import Part, read_parts, with_added
from sslsdata.export.selection import OTHER_SPLIT
from sslsdata.export.true_times import at_true_times
from sslsdata.outcome import Outcome, counted
from sslsdata.runner.workers import Workers, count_gpus
from sslsdata.store.files import write_text
from sslsdata.store.rejected import describe_rejections
from sslsdata.store.workspace import Workspace
from sslsdata.translation.course import Course, Trained, train_translator
from sslsdata.translation.options import ProbeOptions
from sslsdata.translation.scores import bleu_gain_interval, score_shuffled, score_translations
from sslsdata.translation.summary import LEAST_SCORED_PAIRS, LEAST_TRAIN_PAIRS, describe_probe
from sslsdata.translation.utterances import Reader, Utterance

TRANSLATIONS = "checkpoints/translations.jsonl"


def probe_translation(workspace: Workspace, options: ProbeOptions, workers: Workers) -> Outcome:
    count_gpus(options.gpus)
    with with_added(workspace, options) as workspaces:
        return _probe(workspaces, options, workers)


def _probe(workspaces: Sequence[Workspace], options: ProbeOptions, workers: Workers) -> Outcome:
    readers = [Reader(each, tokens=options.tokens, gpus=options.gpus) for each in workspaces]
    parts = read_parts(workspaces, replace(options, splits=("train",)))
    base, split = parts[0], options.scored_split
    if options.add:
        require_same_features(parts)
        parts = merged(
            parts, held_out_of(base, options), keep_duplicates=bool(options.keep_duplicates), workers=workers
        )
    held_items = {name: _whole_split(base, name, options) for name in dict.fromkeys(("dev", split))}
    held = {name: readers[0].read(items) for name, items in held_items.items()}
    own, *added = [reader.read(part.items) for reader, part in zip(readers, parts, strict=True)]
    new, scored = [each for utterances in added for each in utterances], held[split]
    failed = [rejection for reader in readers for rejection in reader.failed]
    lacks = {
        f"The {split} split has no pair to score": not scored,
        f"{base.name} has no pair to train on": not own,
        "--add brings no pair": options.add and not new,
    }
    if problem := next((problem for problem, holds in lacks.items() if holds), None):
        message = f"{problem}, which is too few to judge by."
        raise UsageError("\n".join([message, *_left_out(parts), *describe_rejections(failed)]))

    models = [train_translator(Course(base.workspace, [*own, *new], held["dev"], options.translator).within_reason())]
    if options.add:
        as_long = replace(options.translator, steps=models[0].steps, cpu_minutes=None)
        models.append(train_translator(Course(base.workspace, own, held["dev"], as_long)))
    translations, references = [model.translate(scored) for model in models], [each.text for each in scored]
    report = _figures(models[0], translations[0], references) | {
        "split": split,
        "scored_pairs": len(scored),
        "scored_at_true_times": _at_true_times(held_items[split], scored),
        "trained_at_true_times": options.uses_true_times and bool(_at_true_times(base.items, own)),
        "features": readers[0].description,
        "mean_rows": fmean(len(each.edges) - 1 for each in models[0].course.train),
        "too_few": len(own) + len(new) < LEAST_TRAIN_PAIRS or len(scored) < LEAST_SCORED_PAIRS,
    }
    if options.add:
        without = _figures(models[1], translations[1], references)
        low, high = bleu_gain_interval(translations[1], translations[0], references)
        report |= {"without": without, "gain": {"bleu": report["bleu"] - without["bleu"], "low": low, "high": high}}
    _write_translations(base.workspace, scored, translations)
    lines = [
        *describe_probe(report),
        *_left_out(parts),
        *describe_rejections(failed),
        f"Translations: {base.workspace.shown(TRANSLATIONS)}",
    ]
    document = json.dumps(report | {"unreadable_pairs": len(failed)}, indent=2)
    computed = {"checkpoints": sum(model.is_new for model in models)}
    return Outcome((document,) if options.json else tuple(lines), len(failed), computed)


def _whole_split(base: Part, split: str, options: ProbeOptions) -> list[Item]:
    pairs, unrepeated = at_true_times(base.pairs, base.pieces), replace(options, keep_duplicates=False)
    safe, _ = safe_pairs(base.workspace, pairs, base.pieces, unrepeated, for_trainer=True)
    return items_of([pair for pair in safe if pair.split == split and pair.text], base.pieces)


def _at_true_times(items: Sequence[Item], utterances: Sequence[Utterance]) -> int:
    known = {item.pair.id for item in items if item.sentence.label or item.pair.corrected}
    return sum(each.id in known for each in utterances)


def _figures(model: Trained, translations: Sequence[str], references: Sequence[str]) -> dict[str, Any]:
    shuffled = {f"shuffled_{name}": score for name, score in score_shuffled(translations, references).items()}
    cost = {"train_pairs": len(model.course.train), "steps": model.steps, "cpu_minutes": model.cpu_seconds / 60}
    return score_translations(translations, references) | shuffled | cost


def _left_out(parts: Sequence[Part]) -> list[str]:
    return [
        f"Left out of {part.name}: {counted(count, 'pair')} {reason}."
        for part in parts
        for reason, count in part.left_out.most_common()
        if reason != OTHER_SPLIT
    ]


def _write_translations(workspace: Workspace, scored: Sequence[Utterance], translations: Sequence[list[str]]) -> None:
    rows = (
        {"id": each.id, "reference": each.text, **dict(zip(("translation", "without"), own, strict=False))}
        for each, *own in zip(scored, *translations, strict=True)
    )
    write_text(workspace.root / TRANSLATIONS, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
