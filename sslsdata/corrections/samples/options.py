"""The options of `sample`."""

from dataclasses import MISSING, dataclass

from sslsdata.errors import UsageError
from sslsdata.options import Options, option


@dataclass(frozen=True, kw_only=True)
class SampleOptions(Options):
    count: int = option(MISSING, argument=True, metavar="N", flag="N", least=1, most=10_000)
    reviewers: int = option(1, "Share the pairs among this many folders.", least=1, most=100, metavar="K")
    min_confidence: float | None = option(None, "Draw only from pairs this sure.", least=0, most=1, metavar="P")
    context: float = option(15.0, "Seconds of footage on each side of a pair.", least=1, most=600, metavar="S")
    seed: int | None = option(None, "Makes the draw repeatable.  [default: a random one]", least=0, most=2**32)

    def check(self) -> None:
        if self.reviewers > self.count:
            raise UsageError(f"{self.reviewers} reviewers need at least as many pairs, and N is {self.count}.")
