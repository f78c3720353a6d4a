"""What a stage tells its caller."""

from collections.abc import Mapping, Sequence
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


def markdown_table(header: Sequence[str], body: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    return [
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |"
        for row in (header, ["-" * width for width in widths], *body)
    ]
