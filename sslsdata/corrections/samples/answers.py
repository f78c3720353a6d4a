"""The decisions that answer a sample, and what they say of its pairs as they were drawn."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from sslsdata.corrections.decision import Correction
from sslsdata.corrections.opinions import is_same, standing
from sslsdata.corrections.samples.storage import Drawn, Sample


@dataclass(frozen=True)
class Answer:
    pair: Drawn
    opinions: Sequence[Correction]

    @property
    def votes(self) -> list[bool]:
        return [is_same(self.pair.span, opinion.span) for opinion in self.opinions]

    @property
    def rightness(self) -> float:
        """A pair counts once however many judged it, and by half where two of them differ."""
        return fmean(self.votes)


def answers_to(sample: Sample, log: Sequence[Correction]) -> list[Answer]:
    decisions = defaultdict(list)
    for row in log:
        if row.sample == sample.name and not row.taken_back:
            decisions[row.id].append(row)
    return [Answer(pair, opinions) for pair in sample.pairs if (opinions := standing(decisions[pair.id]))]


def as_answers(decisions: list[Correction], samples: Sequence[Sample]) -> list[Correction]:
    """For a file that does not say how its pairs were chosen, such as a script's.

    It answers the last sample only where it judges a reviewer's whole share, since then no choice can have biased it.
    """
    judged = {row.id for row in decisions if row.verdict in ("accepted", "moved", "rejected")}
    shares = [{pair.id for pair in share} for sample in samples[-1:] for share in sample.shares().values()]
    answered = {name for share in shares if share <= judged for name in share}
    return [replace(row, sample=samples[-1].name) if row.id in answered else row for row in decisions]
