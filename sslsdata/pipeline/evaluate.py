"""`evaluate`, which also puts its result into the report."""

import json
from dataclasses import asdict

from sslsdata.outcome import Outcome
from sslsdata.report.write import write_report
from sslsdata.stages.evaluate.options import EvaluateOptions
from sslsdata.stages.evaluate.stage import describe_evaluation, evaluate_pairs
from sslsdata.store.workspace import Workspace


def evaluate(workspace: Workspace, options: EvaluateOptions) -> Outcome:
    evaluation = evaluate_pairs(workspace, options)
    write_report(workspace)
    return Outcome((json.dumps(asdict(evaluation), indent=2),) if options.json else (*describe_evaluation(evaluation),))
