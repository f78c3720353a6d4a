"""What the commands share. They import their work only when they run, so that --help is quick."""

import atexit
import gc
import re
from collections.abc import Callable
from dataclasses import MISSING
from functools import wraps
from pathlib import Path
from typing import Any

import click

from sslsdata.options import Option, Options, declared
from sslsdata.outcome import Outcome
from sslsdata.store.workspace import Workspace

PATH = click.Path(path_type=Path)
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
config_option = click.option(
    "--config", type=PATH, metavar="PIPELINE.toml", help="Take settings from this file's [train] table."
)


def command(
    name: str, *classes: type[Options], help: str = "", workspace: str = "work"
) -> Callable[[Callable[..., None]], click.Command]:
    """Makes a command of a function, which gets a `workspace`, and of these options only those that the user gave."""
    namesakes: dict[str, list[Option]] = {}
    for each in (each for cls in classes for each in declared(cls)):
        namesakes.setdefault(each.name, []).append(each)

    def decorate(function: Callable[..., None]) -> click.Command:
        @wraps(function)
        def call(**values: Any) -> None:
            # A corpus is a million objects. Full collections, the one at exit too, took a quarter of an idle run.
            gc.set_threshold(10_000, 10, 1000)
            atexit.register(gc.freeze)
            function(**{key: each for key, each in values.items() if key not in namesakes or each not in (None, ())})

        text = help or str(function.__doc__)
        folder_help = f"The workspace folder.  [default: {workspace}]"
        folder = click.Option(["-w", "--workspace"], type=PATH, default=workspace, callback=_open, help=folder_help)
        parameters = [folder, *map(_parameter, namesakes.values())]
        return click.command(name, help=text, short_help=text.partition("\n")[0], params=parameters)(call)

    return decorate


def _open(ctx: click.Context, param: click.Parameter, path: Path) -> Workspace:
    """The context keeps it for the log of an unexpected error."""
    return ctx.meta.setdefault("workspace", Workspace.at(path))


def _parameter(namesakes: list[Option]) -> click.Parameter:
    """Of two classes that share a name, the first declares its flag, and both its choices."""
    option, choices = namesakes[0], [choice for each in namesakes for choice in each.choices]
    kind = click.Choice(choices, case_sensitive=False) if choices else PATH if option.kind is Path else option.kind
    if option.argument:
        return click.Argument([option.name], type=kind, required=option.default is MISSING, metavar=option.metavar)
    only_for = ", ".join(option.only_for)
    help, flag = f"{only_for}: {option.help}" if only_for else option.help, f"--{option.spelling}"
    default = "" if option.is_off_by_default else f"default: {'on' if kind is bool else option.default}"
    if notes := "; ".join(filter(None, (default, option.limits))):
        help = f"{help[:-1]}; {notes}]" if help.endswith("]") else f"{help}  [{notes}]"
    if kind is bool:
        flag += f"/--no-{option.spelling}" * (option.default is not False or option.negatable)
        return click.Option([flag, option.name], is_flag=True, default=None, help=help)
    return click.Option(
        [flag, option.name], type=kind, multiple=option.is_repeatable, metavar=option.metavar, help=help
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
