"""How many of the pairs are right, going by a sample."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np

from sslsdata.corrections.log import read_corrections
from sslsdata.corrections.opinions import describe_opinions
from sslsdata.corrections.samples.answers import Answer, answers_to
from sslsdata.corrections.samples.calibration import FEWEST_ANSWERS
from sslsdata.corrections.samples.storage import Sample, read_samples
from sslsdata.outcome import counted
from sslsdata.records import Pair
from sslsdata.segmentation.thresholds import as_typed, threshold_between
from sslsdata.store.pairs import Provenance, read_pairs, read_provenance
from sslsdata.store.workspace import Workspace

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
