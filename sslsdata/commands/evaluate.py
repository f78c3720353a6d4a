"""`evaluate`: prints the pairs' scores against true times or a reviewed sample, and puts them into the report."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

from sslsdata.alignment.metrics import SURE, Scores, as_typed
from sslsdata.commands import Step
from sslsdata.errors import UsageError
from sslsdata.messages import Outcome, counted
from sslsdata.review.estimate import WANTED_PRECISIONS, Above, Estimate, describe_agreement, headline, read_estimate
from sslsdata.review.evaluation import EvaluateOptions, Evaluation, NoTruthError, evaluate_pairs
from sslsdata.review.report import write_report
from sslsdata.review.samples import read_samples
from sslsdata.store.workspace import Workspace

_ROWS = {
    "precision": ("precision: pairs that are right", ".1f"),
    "coverage": ("coverage: sentences with a pair", ".1f"),
    "pair_accuracy_50": ("pair accuracy, IoU 0.5", ".1f"),
    "pair_accuracy_75": ("pair accuracy, IoU 0.75", ".1f"),
    "mean_iou": ("mean IoU", ".3f"),
    "median_edge_error_s": ("median edge error, s", ".2f"),
    "mean_start_offset_s": ("start offset, mean, s", "+.2f"),
    "median_start_offset_s": ("start offset, median, s", "+.2f"),
    "mean_end_offset_s": ("end offset, mean, s", "+.2f"),
    "median_end_offset_s": ("end offset, median, s", "+.2f"),
    "frame_accuracy": ("frame accuracy", ".1f"),
    "alignment_f1_10": ("alignment F1@10, same sentence", ".1f"),
    "alignment_f1_25": ("alignment F1@25, same sentence", ".1f"),
    "alignment_f1_50": ("alignment F1@50, same sentence", ".1f"),
    "f1_10": ("segment F1@10, text ignored", ".1f"),
    "f1_25": ("segment F1@25, text ignored", ".1f"),
    "f1_50": ("segment F1@50, text ignored", ".1f"),
    "ser": ("SER", ".3f"),
    "precision_of_surer_half": ("precision, more confident half", ".1f"),
    "mean_confidence": ("mean confidence", ".1f"),
    "sure_share": (f"share with confidence {SURE}+", ".1f"),
    "sure_precision": ("precision of those", ".1f"),
}
_ROWS_BESIDE_CUES = ("precision", "pair_accuracy_50", "pair_accuracy_75", "mean_iou", "median_edge_error_s")
_LEGEND = (
    "Pair accuracy and mean IoU are over all true sentences, so they also fall with the coverage.",
    "Alignment F1 and frame accuracy are those of subtitle alignment (SEA, BOBSL). Segment F1 is SignBD's, and stays",
    "high when clips show their neighbours' sentences. An offset above zero means that the clips come too early.",
)
_TITLE_WIDTH = 32
_BAR_WIDTH = 30
_SAMPLE_COLUMNS = f"{'--min-confidence':>16}{'pairs kept':>12}{'judged':>8}{'right':>8}  95% interval"
_UNANSWERED = (
    "No decision answers the sample yet. Give `sslsdata import-corrections` the files that the reviewers save from "
    "their folders. Decisions from report.html never count, since those pairs were not chosen at random."
)

OPTIONS = (EvaluateOptions,)
HELP = "The result also goes into the report."


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(partial(evaluate, options=EvaluateOptions.of(given)))


def describe_evaluation(evaluation: Evaluation) -> list[str]:
    columns, cues = {"pairs": evaluation.pairs, "blind": evaluation.blind}, evaluation.cues
    beside_cues = []
    if cues and evaluation.pairs_with_cues:
        beside_cues = ["", f"On the {counted(cues.sentences, 'sentence')} with a cue:"]
        beside_cues += _table({"pairs": evaluation.pairs_with_cues, "cues": cues}, _ROWS_BESIDE_CUES)
    elif cues:
        columns["cues"] = cues
    lines = [*evaluation.notes, "", *_table(columns, tuple(_ROWS)), *beside_cues, "", *_LEGEND]
    if evaluation.pairs.precision_by_share_kept:
        lines += ["", f"Keeping the most confident pairs (blind: {evaluation.blind.precision:.1f} at any share):"]
        lines.append("--min-confidence  pairs kept  with a truth  precision")
        for kept in {each.confidence: each for each in evaluation.pairs.precision_by_share_kept}.values():
            counts = f"{as_typed(kept.confidence):>16}{kept.pairs:>12,}{kept.judged:>14,}"
            lines.append(f"{counts}{kept.precision:>11.1f}  {'#' * round(kept.precision / 100 * _BAR_WIDTH)}")
    return lines


def _table(columns: Mapping[str, Scores], fields: tuple[str, ...]) -> list[str]:
    lines = [" " * _TITLE_WIDTH + "".join(f"{name:>9}" for name in columns)]
    for field in fields:
        (title, layout), values = _ROWS[field], [getattr(scores, field) for scores in columns.values()]
        if values[0] is not None:
            cells = ("-" if value is None else format(value, layout) for value in values)
            lines.append(title.ljust(_TITLE_WIDTH) + "".join(f"{cell:>9}" for cell in cells))
    return lines


def describe_estimate(estimate: Estimate) -> list[str]:
    def row(above: Above) -> str:
        counts = f"{as_typed(above.threshold):>16}{above.keeps:>12,}{above.judged:>8,}"
        return f"{counts}{above.precision:>7.1f}%  {above.low:.1f} to {above.high:.1f}"

    lines = [headline(estimate), *estimate.notes]
    if estimate.by_threshold:
        lines += ["", _SAMPLE_COLUMNS, *map(row, estimate.by_threshold)]
    if estimate.advice:
        lines += ["", "The lowest threshold that is expected to give a precision, and what the sample found above it:"]
        lines.append(f"wanted  {_SAMPLE_COLUMNS}")
        lines += [
            f"{each.wanted:>5g}%  {row(each.found) if each.found else 'no threshold gives it'}"
            for each in estimate.advice
        ]
    if agreement := estimate.agreement:
        lines += ["", f"{describe_agreement(agreement)}.", *(f"  {each}" for each in agreement.disagreements)]
    return lines


def evaluate(workspace: Workspace, options: EvaluateOptions) -> Outcome:
    estimate = read_estimate(workspace, [options.precision] if options.precision else WANTED_PRECISIONS)
    if options.precision and not (estimate and estimate.is_calibrated):
        raise UsageError("--precision needs confidences that a sample has calibrated. See `sslsdata sample --help`.")
    try:
        evaluation = evaluate_pairs(workspace, options)
    except NoTruthError:
        wants_truth = options.truth or options.split not in (None, "all")
        if wants_truth or not any(each.is_random for each in read_samples(workspace)):
            raise
        if not estimate:
            raise UsageError(_UNANSWERED) from None
        evaluation = None
    write_report(workspace)
    if options.json:
        document = (asdict(evaluation) if evaluation else {}) | {"sample": estimate and asdict(estimate)}
        return Outcome((json.dumps(document, indent=2),))
    parts = [evaluation and describe_evaluation(evaluation), estimate and describe_estimate(estimate)]
    return Outcome(("\n\n".join("\n".join(lines) for lines in parts if lines),))
