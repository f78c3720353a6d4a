"""The translation probe: trains with the added pairs and without them, and scores both models."""

import json
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from sslsdata.exports.parts import with_added
from sslsdata.messages import Outcome
from sslsdata.research.options import ProbeOptions
from sslsdata.research.translation_data import Material, Utterance, gather_material
from sslsdata.research.translation_scores import (
    are_too_few,
    bleu_gain_interval,
    describe_probe,
    score_shuffled,
    score_translations,
)
from sslsdata.research.translator_training import Course, Trained, train_translator
from sslsdata.runner.workers import Workers, count_gpus
from sslsdata.store.files import write_text
from sslsdata.store.workspace import Workspace

TRANSLATIONS = "checkpoints/translations.jsonl"


def probe_translation(workspace: Workspace, options: ProbeOptions, workers: Workers) -> Outcome:
    count_gpus(options.gpus)
    with with_added(workspace, options) as workspaces:
        material = gather_material(workspaces, options, workers)
        models = _train_rivals(workspace, material, options)
        translations = [model.translate(material.scored) for model in models]
    _write_translations(workspace, material.scored, translations)
    report = _report(material, options.scored_split, models, translations)
    lines = (*describe_probe(report), *material.notes, f"Translations: {workspace.shown(TRANSLATIONS)}")
    computed = {"checkpoints": sum(model.is_new for model in models)}
    return Outcome((json.dumps(report, indent=2),) if options.json else lines, material.failures, computed)


def _train_rivals(workspace: Workspace, material: Material, options: ProbeOptions) -> list[Trained]:
    """The model of all the pairs, and after it, if any were added, one that takes as many steps without those."""
    course = Course(workspace, [*material.own, *material.added], material.dev, options.translator)
    first = train_translator(course.within_reason())
    if not material.added:
        return [first]
    as_long = replace(course.options, steps=first.steps, cpu_minutes=None)
    return [first, train_translator(replace(course, train=material.own, options=as_long))]


def _report(
    material: Material, split: str, models: Sequence[Trained], translations: Sequence[list[str]]
) -> dict[str, Any]:
    train, scored, references = models[0].course.train, material.scored, [each.text for each in material.scored]
    report = _figures(models[0], translations[0], references) | {
        "trained_at_true_times": sum(each.is_at_true_time for each in train),
        "split": split,
        "scored_pairs": len(scored),
        "scored_at_true_times": sum(each.is_at_true_time for each in scored),
        "features": material.features,
        "mean_rows": fmean(len(each.edges) - 1 for each in train),
        "too_few": are_too_few(len(train), len(scored)),
        "notes": material.notes,
    }
    if not material.added:
        return report
    without = _figures(models[1], translations[1], references)
    low, high = bleu_gain_interval(translations[1], translations[0], references)
    return report | {"without": without, "gain": {"bleu": report["bleu"] - without["bleu"], "low": low, "high": high}}


def _figures(model: Trained, translations: Sequence[str], references: Sequence[str]) -> dict[str, Any]:
    shuffled = {f"shuffled_{name}": score for name, score in score_shuffled(translations, references).items()}
    cost = {"train_pairs": len(model.course.train), "steps": model.steps, "cpu_minutes": model.cpu_seconds / 60}
    return score_translations(translations, references) | shuffled | cost


def _write_translations(workspace: Workspace, scored: Sequence[Utterance], translations: Sequence[list[str]]) -> None:
    rows = (
        {"id": each.id, "reference": each.text, **dict(zip(("translation", "without"), own, strict=False))}
        for each, *own in zip(scored, *translations, strict=True)
    )
    write_text(workspace.root / TRANSLATIONS, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
