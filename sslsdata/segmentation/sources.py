"""Several sources of evidence about one video, and their sum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sslsdata.segmentation.evidence import Evidence, combined, weighted
from sslsdata.segmentation.prior import Prior


@dataclass(frozen=True)
class Source:
    """`weight` is how far it is trusted before a corpus has shown better, with 1 for face value.

    A source that `must_suit` was made from other data, or may be about other captions, and is used only on videos where
    it passes a test. Beside one that `stands_alone`, those that need no test say only where the picture is still.
    """

    name: str
    evidence: Evidence
    weight: float = 1.0
    prior: Prior | None = None
    must_suit: bool = False
    stands_alone: bool = False

    @property
    def says_anything(self) -> bool:
        return self.evidence.has_content or bool(self.evidence.start.any() or self.evidence.pause.any())


def summed(sources: Sequence[Source], weights: Mapping[str, float]) -> Evidence:
    """On the steps of the last source, which is the only one that may have a `match`."""
    *others, last = sources
    evidence = weighted(last.evidence, weights.get(last.name, last.weight))
    for source in others:
        weight = 0 if last.stands_alone and not source.must_suit else weights.get(source.name, source.weight)
        evidence = combined(evidence, weighted(source.evidence, weight))
    return evidence


def prior_of(sources: Sequence[Source]) -> Prior:
    """That of the last source to have one."""
    return next(source.prior for source in reversed(sources) if source.prior)
