"""Estimates from a reviewed sample how many pairs are right, and calibrates confidences by it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np

from sslsdata.alignment.confidence import CorpusCalibration, log_odds
from sslsdata.alignment.metrics import as_typed, threshold_between
from sslsdata.messages import counted
from sslsdata.records import Pair, Piece
from sslsdata.review.samples import Answer, Sample, answers_to, caption_keys, read_samples
from sslsdata.store.corrections import describe_opinions, read_corrections
from sslsdata.store.pairs import Provenance, read_pairs, read_provenance
from sslsdata.store.workspace import Workspace

FEWEST_ANSWERS = 50
# How far slope and level are expected to lie from those that change nothing. This keeps a small sample modest.
_PRIOR_SPREADS = np.array([0.5, 1.5])
# A flat or falling line would lose the order of the pairs.
_LEAST_SLOPE = 0.1


def calibration_for(workspace: Workspace, pieces: Sequence[Piece], method: str) -> CorpusCalibration | None:
    """From all samples that were drawn from a cut by this method, and whose sentences the corpus still holds."""
    if not (samples := [sample for sample in read_samples(workspace) if sample.method == method]):
        return None
    log, present = read_corrections(workspace), set(caption_keys(pieces).values())
    judged = {
        answer.pair.id: (answer.pair.raw_confidence, answer.rightness, sample.floor)
        for sample in samples
        for answer in answers_to(sample, log)
        if answer.pair.raw_confidence is not None and answer.pair.caption_key in present
    }
    if len(judged) < FEWEST_ANSWERS:
        return None
    confidences, rightness, floors = np.array(list(judged.values())).T
    return fit_calibration(confidences, rightness, float(floors.min()))


def fit_calibration(confidences: np.ndarray, rightness: np.ndarray, floor: float) -> CorpusCalibration:
    from scipy.optimize import minimize
    from scipy.special import expit

    odds = log_odds(confidences)
    centre = odds.mean()
    terms, unchanged = np.stack([odds - centre, np.ones_like(odds)], axis=1), np.array([1.0, centre])

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        scores, strayed = terms @ line, (line - unchanged) / _PRIOR_SPREADS
        value = np.sum(np.logaddexp(0, scores) - rightness * scores) + strayed @ strayed / 2
        return value, terms.T @ (expit(scores) - rightness) + strayed / _PRIOR_SPREADS

    slope, level = minimize(loss, unchanged, jac=True, bounds=[(_LEAST_SLOPE, None), (None, None)]).x
    return CorpusCalibration(float(slope), float(level - slope * centre), floor, len(odds))


WANTED_PRECISIONS = (80.0, 90.0, 95.0)
_Z_95 = 1.959964
# Even where every pair is judged, other reviewers would find a little more or less, so the interval never closes.
_LEAST_UNSEEN = 0.1


@dataclass(frozen=True)
class Share:
    """Of `judged` pairs, `precision` percent were right. `low` and `high` are its 95% interval."""

    judged: int
    precision: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.precision:.1f}% (95% interval: {self.low:.1f} to {self.high:.1f})"


@dataclass(frozen=True)
class Above(Share):
    """Among the pairs that `--min-confidence threshold` keeps, of which there are now `keeps`.

    `share` is the percentage of the sample's population that it kept at the draw, where that is known.
    """

    threshold: float
    keeps: int
    share: float | None = None


@dataclass(frozen=True)
class Advice:
    """The lowest threshold at which calibrated confidences expect `wanted` percent. None if there is no such."""

    wanted: float
    found: Above | None


@dataclass(frozen=True)
class Agreement:
    """Of the `pairs` that several judged, `agreed` got one answer from all. `kappa` is Scott's form of it."""

    pairs: int
    agreed: int
    kappa: float | None
    disagreements: tuple[str, ...]


@dataclass(frozen=True)
class Estimate(Share):
    """Of the `population` that the sample was drawn from. It is not `current` if that was cut in another way."""

    name: str
    drawn: int
    population: int
    min_confidence: float | None
    is_current: bool
    is_calibrated: bool
    by_threshold: tuple[Above, ...]
    advice: tuple[Advice, ...]
    agreement: Agreement | None
    notes: tuple[str, ...]


def share_right(rightness: Sequence[float], population: float = math.inf) -> Share:
    """Agresti and Coull's interval, narrowed where the sample is much of the population."""
    judged, mean = len(rightness), fmean(rightness)
    unseen = max(1 - (judged - 1) / max(population - 1, 1), _LEAST_UNSEEN)
    size = judged / unseen + _Z_95**2
    centre = (mean * judged / unseen + _Z_95**2 / 2) / size
    reach = _Z_95 * math.sqrt(centre * (1 - centre) / size)
    return Share(judged, 100 * mean, 100 * max(centre - reach, 0), 100 * min(centre + reach, 1))


def read_estimate(workspace: Workspace, wanted: Sequence[float] = WANTED_PRECISIONS) -> Estimate | None:
    if not (found := last_answered(workspace)):
        return None
    return estimate_from(*found, list(read_pairs(workspace)), read_provenance(workspace), wanted)


def last_answered(workspace: Workspace) -> tuple[Sample, list[Answer]] | None:
    """The last of the present cut, if it has one."""
    if not (samples := read_samples(workspace)):
        return None
    log, method = read_corrections(workspace), read_provenance(workspace).method
    samples.sort(key=lambda sample: sample.method == method)
    return next(((sample, answers) for sample in reversed(samples) if (answers := answers_to(sample, log))), None)


def estimate_from(
    sample: Sample,
    answers: Sequence[Answer],
    pairs: Sequence[Pair],
    provenance: Provenance,
    wanted: Sequence[float] = WANTED_PRECISIONS,
) -> Estimate:
    """The rows by threshold were settled before any answer came. Calibration changes only what they are called."""
    is_current, rows = sample.method == provenance.method, {}
    confidences = np.array([pair.confidence or 0 for pair in pairs])
    for step in sample.steps if is_current else ():
        if above := [each.rightness for each in answers if (each.pair.raw_confidence or 0) >= step.least]:
            below = None if step.below is None else provenance.calibrated(step.below)
            threshold = threshold_between(provenance.calibrated(step.least), below)
            keeps, share = int(np.sum(confidences >= threshold)), 100 * step.pairs / sample.population
            # Pairs under the cut's own threshold are not in the table, so they could not be counted.
            if threshold >= (provenance.min_confidence or 0):
                rows[threshold] = Above(**vars(share_right(above)), threshold=threshold, keeps=keeps, share=share)
    is_calibrated = is_current and provenance.calibration is not None
    return Estimate(
        **vars(share_right([answer.rightness for answer in answers], sample.population)),
        name=sample.name,
        drawn=len(sample.pairs),
        population=sample.population,
        min_confidence=sample.min_confidence,
        is_current=is_current,
        is_calibrated=is_calibrated,
        by_threshold=tuple(rows.values()),
        advice=tuple(Advice(each, _advise(each, answers, pairs, provenance)) for each in wanted if is_calibrated),
        agreement=_agreement(answers),
        notes=tuple(_notes(sample, answers, provenance)),
    )


def rightness_above(threshold: float, answers: Sequence[Answer], provenance: Provenance) -> list[float]:
    return [each.rightness for each in answers if provenance.calibrated(each.pair.raw_confidence or 0) >= threshold]


def _advise(wanted: float, answers: Sequence[Answer], pairs: Sequence[Pair], provenance: Provenance) -> Above | None:
    """Reviewed pairs are left out of the reckoning, or they would pay for unreviewed ones that are worse."""
    assert provenance.calibration
    everyone = np.sort([pair.confidence or 0 for pair in pairs])
    ranked = np.sort([pair.confidence or 0 for pair in pairs if not pair.corrected])[::-1]
    ranked = ranked[ranked >= provenance.calibrated(provenance.calibration.floor)]
    means = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    ends_ties = np.diff(ranked, append=-1) < 0
    if not len(enough := ranked[ends_ties & (100 * means >= wanted)]):
        return None
    first = int(everyone.searchsorted(enough[-1]))
    threshold = threshold_between(enough[-1].item(), everyone[first - 1] if first else None, provenance.min_confidence)
    if not (above := rightness_above(threshold, answers, provenance)):
        return None
    return Above(**vars(share_right(above)), threshold=threshold, keeps=len(pairs) - first)


def _agreement(answers: Sequence[Answer]) -> Agreement | None:
    if not (shared := [answer for answer in answers if len(answer.opinions) > 1]):
        return None
    couples = [couple for answer in shared for couple in combinations(answer.votes, 2)]
    votes = Counter(vote for couple in couples for vote in couple)
    by_chance = sum((count / votes.total()) ** 2 for count in votes.values())
    observed = fmean(first == second for first, second in couples)
    disagreements = tuple(
        f"{answer.opinions[0].title}: {describe_opinions(answer.opinions)}"
        for answer in shared
        if len(set(answer.votes)) > 1
    )
    kappa = (observed - by_chance) / (1 - by_chance) if by_chance < 1 else None
    return Agreement(len(shared), len(shared) - len(disagreements), kappa, disagreements)


def _notes(sample: Sample, answers: Sequence[Answer], provenance: Provenance) -> list[str]:
    judged, threshold = len(answers), provenance.min_confidence
    sure = f" that then had a confidence of {as_typed(sample.min_confidence)} or more" if sample.min_confidence else ""
    notes = [
        f"Reviewers judged {judged:,} of {counted(len(sample.pairs), 'pair')}, drawn at random from the "
        f"{sample.population:,} unreviewed ones{sure}. Each counts as it was drawn, not as corrected."
    ]
    if judged < len(sample.pairs):
        notes.append("If the others were skipped for being hard to judge, the estimate is too high.")
    if sample.method != provenance.method:
        return [*notes, "The pairs have since been cut in another way, so this is not about them. Draw a new sample."]
    if sample.corpus_key != provenance.corpus_key:
        notes.append("The corpus has changed since the draw. The estimate says nothing of what is new in it.")
    if threshold and 0 < len(above := rightness_above(threshold, answers, provenance)) < judged:
        notes.append(
            f"The cut now keeps only confidences from {as_typed(threshold)}. Of the {len(above):,} judged pairs that "
            f"reach it, {share_right(above)} were right."
        )
    if provenance.calibration:
        notes.append(f"Confidences are calibrated to this corpus, by {provenance.calibration.answers:,} judged pairs.")
    elif sample.steps:
        notes.append(f"Confidences are calibrated to this corpus once {FEWEST_ANSWERS} sampled pairs are judged.")
    return notes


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
