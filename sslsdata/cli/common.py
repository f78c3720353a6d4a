"""What the commands share. Modules of this package import only click at the top, so that --help is quick."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sslsdata.outcome import Outcome

Command = Callable[..., Any]

PATH = click.Path(path_type=Path)
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

workspace_option = click.option(
    "-w", "--workspace", "workspace_path", type=PATH, default="work", show_default=True, help="The workspace folder."
)


def combined(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


processes_option = click.option(
    "--workers", "processes", type=click.IntRange(min=1), help="Worker processes.  [default: one for each core]"
)
worker_options = combined(
    processes_option,
    click.option("--gpus", type=click.IntRange(min=0), help="GPUs to use, one worker each.  [default: all there are]"),
    click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster. 'local' starts one."),
)


def say(text: str, *, err: bool = False) -> None:
    """Names and captions are the user's, so they must not be able to drive the terminal."""
    click.echo(_CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text), err=err)


def finish(outcome: Outcome) -> None:
    """Prints the closing summary, and exits with 1 if some files could not be processed."""
    for line in outcome.lines:
        say(line)
    if outcome.failures:
        raise SystemExit(1)
