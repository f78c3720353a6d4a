"""What a stage tells its caller."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outcome:
    """`lines` close the run, and `failures` set its exit status. `computed` counts the work that was not reused."""

    lines: tuple[str, ...] = ()
    failures: int = 0
    computed: Mapping[str, int] = field(default_factory=dict)

    def __add__(self, later: "Outcome") -> "Outcome":
        return Outcome(self.lines + later.lines, self.failures + later.failures, {**self.computed, **later.computed})


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
