"""An estimate in words, for the terminal and the data card."""

from sslsdata.corrections.samples.estimate import (
    Above,
    Agreement,
    Estimate,
    last_answered,
    read_estimate,
    rightness_above,
    share_right,
)
from sslsdata.outcome import counted
from sslsdata.segmentation.thresholds import as_typed
from sslsdata.store.pairs import read_provenance
from sslsdata.store.workspace import Workspace

_COLUMNS = f"{'--min-confidence':>16}{'pairs kept':>12}{'judged':>8}{'right':>8}  95% interval"


def headline(estimate: Estimate) -> str:
    pairs = "pairs" if estimate.is_current else "pairs of an earlier cut"
    pairs += " above the sample's --min-confidence" if estimate.min_confidence else ""
    return f"By a sample of {estimate.judged:,}, the share of {pairs} that are right is {estimate}."


def describe_estimate(estimate: Estimate) -> list[str]:
    lines = [headline(estimate), *estimate.notes]
    if estimate.by_threshold:
        lines += ["", _COLUMNS, *map(_row, estimate.by_threshold)]
    if estimate.advice:
        lines += ["", "The lowest threshold that is expected to give a precision, and what the sample found above it:"]
        lines.append(f"wanted{_COLUMNS.rjust(len(_COLUMNS) + 2)}")
        lines += [
            f"{each.wanted:>5g}%  {_row(each.found) if each.found else 'no threshold gives it'}"
            for each in estimate.advice
        ]
    if agreement := estimate.agreement:
        lines += ["", f"{describe_agreement(agreement)}.", *(f"  {each}" for each in agreement.disagreements)]
    return lines


def describe_agreement(agreement: Agreement) -> str:
    kappa = "" if agreement.kappa is None else f" (kappa {agreement.kappa:.2f})"
    return f"Reviewers agreed on {agreement.agreed:,} of {counted(agreement.pairs, 'pair')} that several judged{kappa}"


def card_facts(workspace: Workspace, min_confidence: float | None) -> dict[str, str]:
    """`min_confidence` is the export's."""
    estimate, found, provenance = read_estimate(workspace), last_answered(workspace), read_provenance(workspace)
    if not (estimate and found and estimate.is_current):
        return {"Accuracy": "not measured on these pairs. `sslsdata sample` measures it"}
    facts = {"Accuracy": " ".join([f"{estimate} right, at an IoU of 0.5 or more.", *estimate.notes]).rstrip(".")}
    threshold = min_confidence or 0
    if threshold > (provenance.min_confidence or 0) and (above := rightness_above(threshold, found[1], provenance)):
        topic = f"Accuracy at a confidence of {as_typed(threshold)} or more"
        facts[topic] = f"{share_right(above)} right, by the {len(above):,} of those that reach it"
    if estimate.agreement:
        facts["Agreement"] = describe_agreement(estimate.agreement)
    return facts


def _row(row: Above) -> str:
    counts = f"{as_typed(row.threshold):>16}{row.keeps:>12,}{row.judged:>8,}"
    return f"{counts}{row.precision:>7.1f}%  {row.low:.1f} to {row.high:.1f}"
