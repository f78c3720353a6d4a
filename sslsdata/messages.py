"""What users read: progress while a command runs, and the lines that close it."""

import re
import shlex
import subprocess
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Outcome:
    """`lines` close the run, and `failures` set its exit status. `computed` counts the work that was not reused.

    `next_step` is the advice that comes last. Of several outcomes, only the last one's is given.
    """

    lines: tuple[str, ...] = ()
    failures: int = 0
    computed: Mapping[str, int] = field(default_factory=dict)
    next_step: str = ""

    def __add__(self, later: "Outcome") -> "Outcome":
        computed = {**self.computed, **later.computed}
        return Outcome(self.lines + later.lines, self.failures + later.failures, computed, later.next_step)


def say(text: str, *, err: bool = False) -> None:
    """Prints a line. Names and captions are the user's, so they must not be able to drive the terminal."""
    stream = sys.stderr if err else sys.stdout
    text = _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text)
    # Output that is redirected on Windows has a code page, which lacks most letters.
    encoding = getattr(stream, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def shell_words(*words: object) -> str:
    """The words as the user must type them: for a POSIX shell, or on Windows for both cmd and PowerShell."""
    if sys.platform != "win32":
        return shlex.join(map(str, words))
    # `list2cmdline` quotes only for spaces, so each word that needs quotes gets one, which is then taken out.
    quoted = (subprocess.list2cmdline([f" {word}"]).replace(" ", "", 1) for word in words)
    return " ".join(each[1:-1] if re.fullmatch(r'"[\w.:/\\-]*[\w.]"', each) else each for each in quoted)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def some_of(names: Collection[str], most: int = 5) -> str:
    return ", ".join(list(names)[:most]) + " and more" * (len(names) > most)


def first_of(names: Iterable[str]) -> str:
    """Return `talk and 2 others`."""
    first, *others = dict.fromkeys(names)
    return first + (f" and {counted(len(others), 'other')}" if others else "")


def markdown_table(header: Sequence[str], body: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    return [
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |"
        for row in (header, ["-" * width for width in widths], *body)
    ]


Item = TypeVar("Item")

_SECONDS_BETWEEN_LINES = 30


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Shows the progress through the items: as a bar in a terminal, and else as a line now and then."""
    if total and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as progress:
            yield from progress.track(items, total=total, description=description)
        return
    last_line = first_done = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if done == 1:  # The first also waits for workers and models, so it says little of the pace.
            first_done = time.monotonic()
        elif total and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            seconds = (last_line - first_done) * (total - done) / (done - 1)
            left = f"{max(1, round(seconds / 60))} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
            print(f"{description}: {done:,} of {total:,}, about {left} left", file=sys.stderr, flush=True)
