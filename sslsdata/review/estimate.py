"""Estimates from a reviewed sample how many pairs are right, and calibrates confidences by it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np

from sslsdata.alignment.calibration import Calibration, fit_calibration
from sslsdata.alignment.metrics import as_typed, threshold_between
from sslsdata.messages import counted
from sslsdata.records import Piece
from sslsdata.review.samples import Answer, Sample, answers_to, caption_key, read_samples
from sslsdata.store.corrections import Finder, Wait, agreed, describe_opinions, is_same, read_corrections
from sslsdata.store.pairs import Provenance, read_provenance
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace

FEWEST_ANSWERS = 50
WANTED_PRECISIONS = (80.0, 90.0, 95.0)
_Z_95 = 1.959964
# Even where every pair is judged, other reviewers would find a little more or less, so the interval never closes.
_LEAST_UNSEEN = 0.1


def calibration_for(workspace: Workspace, pieces: Sequence[Piece], method: str) -> Calibration | None:
    """From all samples of a cut by this method, as far as the corpus still has their footage, sentences and cues."""
    if not (samples := [each for each in read_samples(workspace) if each.is_random and each.method == method]):
        return None
    finder, judged = Finder(pieces, log := read_corrections(workspace)), {}
    for sample in samples:
        for answer in answers_to(sample, log):
            pair, row = answer.pair, answer.opinions[0]
            if pair.raw_confidence is None or isinstance(found := finder.find(row), Wait):
                continue
            if pair.caption_key in (caption_key(each, pair.text, *found) for each in found[0].recordings):
                judged[pair.id] = pair.raw_confidence, answer.rightness, sample.floor
    if len(judged) < FEWEST_ANSWERS:
        return None
    confidences, rightness, floors = np.array(list(judged.values())).T
    return fit_calibration(confidences, rightness, float(floors.min()))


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
    """Among the `keeps` pairs that `--min-confidence threshold` kept as they were at the draw, before any correction.

    They are `share` percent of the sample's population.
    """

    threshold: float
    keeps: int
    share: float


@dataclass(frozen=True)
class Advice:
    """The lowest threshold at which calibrated confidences expect `wanted` percent. None if there is no such."""

    wanted: float
    found: Above | None


@dataclass(frozen=True)
class Agreement:
    """Of the `pairs` that several judged, `agreed` got the same span or a rejection from all. `kappa` is Scott's."""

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
    found = _last_answered(workspace)
    return found and estimate_from(*found, wanted)


def _last_answered(workspace: Workspace) -> tuple[Sample, list[Answer], Provenance] | None:
    """The last sample of the present cut, if it has one. Answers count only while the corpus shows their footage."""
    if not (samples := [sample for sample in read_samples(workspace) if sample.is_random]):
        return None
    finder, provenance = Finder(read_pieces(workspace)), read_provenance(workspace)
    log = [row for row in read_corrections(workspace) if (video := finder.transcript_of(row)) and video.shows(row)]
    samples.sort(key=lambda sample: sample.method == provenance.method)
    return next(((each, answers, provenance) for each in reversed(samples) if (answers := answers_to(each, log))), None)


def estimate_from(
    sample: Sample, answers: Sequence[Answer], provenance: Provenance, wanted: Sequence[float] = WANTED_PRECISIONS
) -> Estimate:
    """The rows by threshold were settled before any answer came. Calibration changes only what they are called."""
    is_current, rows = sample.method == provenance.method, {}
    is_calibrated = is_current and provenance.calibration is not None

    def above(least: float, below: float | None, keeps: int) -> Above | None:
        threshold = threshold_between(least, below)
        if not (share := _share_above(threshold, sample, answers, provenance)):
            return None
        return Above(**vars(share), threshold=threshold, keeps=keeps, share=100 * keeps / sample.population)

    def advise(precision: float) -> Advice:
        """Calibrated confidences are chances, so their mean is the precision to expect."""
        means = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
        count = 1 + max(np.flatnonzero((np.diff(ranked, append=-1) < 0) & (100 * means >= precision)), default=-1)
        if not count:
            return Advice(precision, None)
        below = ranked[count] if count < len(ranked) else None
        return Advice(precision, above(ranked[count - 1], below, round(sample.population * int(count) / len(ranked))))

    for step in sample.steps if is_current else ():
        below = None if step.below is None else provenance.calibrated(step.below)
        rows[step.pairs] = above(provenance.calibrated(step.least), below, step.pairs)
    # Older samples have no quantiles, and their own pairs stand in.
    raw = sample.quantiles or [pair.raw_confidence or 0 for pair in sample.pairs]
    ranked = sorted(map(provenance.calibrated, raw), reverse=True)
    return Estimate(
        **vars(share_right([answer.rightness for answer in answers], sample.population)),
        name=sample.name,
        drawn=len(sample.pairs),
        population=sample.population,
        min_confidence=sample.min_confidence,
        is_current=is_current,
        is_calibrated=is_calibrated,
        by_threshold=tuple(filter(None, rows.values())),
        advice=tuple(advise(each) for each in wanted if is_calibrated),
        agreement=_agreement(answers),
        notes=tuple(_notes(sample, answers, provenance)),
    )


def _share_above(threshold: float, sample: Sample, answers: Sequence[Answer], provenance: Provenance) -> Share | None:
    """The answers from a threshold up stand for their part of the population, so that all of them give the headline."""
    above = [each.rightness for each in answers if provenance.calibrated(each.pair.raw_confidence or 0) >= threshold]
    return share_right(above, sample.population * len(above) / len(answers)) if above else None


def _agreement(answers: Sequence[Answer]) -> Agreement | None:
    """By the rule of the import. Two who move a pair elsewhere hardly meet there by chance."""
    if not (shared := [answer for answer in answers if len(answer.opinions) > 1]):
        return None
    couples = [(answer.pair, couple) for answer in shared for couple in combinations(answer.opinions, 2)]
    votes = Counter(row.span and is_same(pair.span, row.span) for pair, couple in couples for row in couple)
    by_chance = sum((votes[vote] / votes.total()) ** 2 for vote in (True, None))
    observed = fmean(is_same(first.span, second.span) for _, (first, second) in couples)
    disputes = (answer.opinions for answer in shared if not agreed(answer.opinions))
    disagreements = tuple(f"{opinions[0].title}: {describe_opinions(opinions)}" for opinions in disputes)
    kappa = (observed - by_chance) / (1 - by_chance) if by_chance < 1 else None
    return Agreement(len(shared), len(shared) - len(disagreements), kappa, disagreements)


def _notes(sample: Sample, answers: Sequence[Answer], provenance: Provenance) -> list[str]:
    judged, threshold = len(answers), provenance.min_confidence
    confident = (
        f" that then had a confidence of {as_typed(sample.min_confidence)} or more" if sample.min_confidence else ""
    )
    notes = [
        f"Reviewers judged {judged:,} of {counted(len(sample.pairs), 'pair')}, drawn at random from the "
        f"{sample.population:,} unreviewed ones{confident}. All figures count pairs as they were then, uncorrected."
    ]
    if judged < len(sample.pairs):
        notes.append("If the others were skipped for being hard to judge, the estimate is too high.")
    if sample.method != provenance.method:
        return [*notes, "The pairs have since been cut in another way, so this is not about them. Draw a new sample."]
    if sample.corpus_key != provenance.corpus_key:
        notes.append("The corpus has changed since the draw. The estimate says nothing of what is new in it.")
    if threshold and (above := _share_above(threshold, sample, answers, provenance)) and above.judged < judged:
        notes.append(
            f"The cut now keeps only confidences from {as_typed(threshold)}. Of the {above.judged:,} judged pairs that "
            f"reach it, {above} were right."
        )
    if provenance.calibration:
        notes.append(f"Confidences are calibrated to this corpus, by {provenance.calibration.answers:,} judged pairs.")
    elif sample.steps:
        notes.append(f"Confidences are calibrated to this corpus once {FEWEST_ANSWERS} sampled pairs are judged.")
    return notes


def headline(estimate: Estimate) -> str:
    pairs = "pairs" if estimate.is_current else "pairs of an earlier cut"
    pairs += " above the sample's --min-confidence" if estimate.min_confidence else ""
    return f"By a sample of {estimate.judged:,}, the share of {pairs} that are right is {estimate}."


def describe_agreement(agreement: Agreement) -> str:
    kappa = "" if agreement.kappa is None else f" (kappa {agreement.kappa:.2f})"
    return f"Reviewers agreed on {agreement.agreed:,} of {counted(agreement.pairs, 'pair')} that several judged{kappa}"


def card_facts(workspace: Workspace, min_confidence: float | None) -> dict[str, str]:
    """`min_confidence` is the export's."""
    if not (found := _last_answered(workspace)) or not (estimate := estimate_from(*found)).is_current:
        return {"Accuracy": "not measured on these pairs. `sslsdata sample` measures it"}
    facts = {"Accuracy": " ".join([f"{estimate} right, at an IoU of 0.5 or more.", *estimate.notes]).rstrip(".")}
    threshold = min_confidence or 0
    if threshold > (found[2].min_confidence or 0) and (above := _share_above(threshold, *found)):
        topic = f"Accuracy at a confidence of {as_typed(threshold)} or more"
        facts[topic] = f"{above} right, by the {above.judged:,} of those that reach it"
    if estimate.agreement:
        facts["Agreement"] = describe_agreement(estimate.agreement)
    return facts
