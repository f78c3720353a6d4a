"""`evaluate`, which also puts its result into the report."""

import json
from dataclasses import asdict

from sslsdata.corrections.samples.estimate import WANTED_PRECISIONS, read_estimate
from sslsdata.corrections.samples.storage import read_samples
from sslsdata.corrections.samples.wording import describe_estimate
from sslsdata.errors import UsageError
from sslsdata.outcome import Outcome
from sslsdata.report.write import write_report
from sslsdata.stages.evaluate.options import EvaluateOptions
from sslsdata.stages.evaluate.stage import NoTruthError, evaluate_pairs
from sslsdata.stages.evaluate.table import describe_evaluation
from sslsdata.store.workspace import Workspace

_UNANSWERED = (
    "No decision answers the sample yet. Give `sslsdata import-corrections` the files that the reviewers save from "
    "their folders. Decisions from report.html never count, since those pairs were not chosen at random."
)


def evaluate(workspace: Workspace, options: EvaluateOptions) -> Outcome:
    estimate = read_estimate(workspace, [options.precision] if options.precision else WANTED_PRECISIONS)
    if options.precision and not (estimate and estimate.is_calibrated):
        raise UsageError("--precision needs confidences that a sample has calibrated. See `sslsdata sample --help`.")
    try:
        evaluation = evaluate_pairs(workspace, options)
    except NoTruthError:
        if options.truth or options.split not in (None, "all") or not read_samples(workspace):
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
