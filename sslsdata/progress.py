"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_SECONDS_BETWEEN_LINES = 30


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    if not total:
        return iter(items)
    return _with_bar(items, description, total) if sys.stderr.isatty() else _with_lines(items, description, total)


def rough_duration(seconds: float) -> str:
    return f"{max(1, round(seconds / 60))} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def _with_bar(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as progress:
        yield from progress.track(items, total=total, description=description)


def _with_lines(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    last_line = first_done = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if done == 1:  # The first also waits for workers and models, so it says little of the pace.
            first_done = time.monotonic()
        elif time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            left = rough_duration((last_line - first_done) * (total - done) / (done - 1))
            print(f"{description}: {done:,} of {total:,}, about {left} left", file=sys.stderr, flush=True)
