"""What the commands share. They import their work only when they run, so that --help is quick."""

import re
from collections.abc import Callable
from dataclasses import MISSING
from functools import wraps
from pathlib import Path
from typing import Any

import click

from sslsdata.options import Option, Options, declared
from sslsdata.outcome import Outcome

Command = Callable[..., Any]

PATH = click.Path(path_type=Path)
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def workspace_option_at(default: str) -> Callable[[Command], Command]:
    return click.option(
        *("-w", "--workspace", "workspace_path"),
        type=PATH,
        default=default,
        show_default=True,
        help="The workspace folder.",
        # For the log of an unexpected error.
        callback=lambda ctx, param, path: ctx.meta.setdefault("workspace", path),
    )


workspace_option = workspace_option_at("work")
config_option = click.option(
    "--config", type=PATH, metavar="PIPELINE.toml", help="Take settings from this file's [train] table."
)


def takes(*classes: type[Options]) -> Callable[[Command], Command]:
    """Gives a command these options. It is passed only those that the user gave, so that they can overrule others."""
    namesakes: dict[str, list[Option]] = {}
    for cls in classes:
        for each in declared(cls):
            namesakes.setdefault(each.name, []).append(each)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_given(**values: Any) -> Any:
            return command(**{k: v for k, v in values.items() if k not in namesakes or v not in (None, ())})

        for group in reversed(namesakes.values()):
            _parameter(group[0], choices=[choice for each in group for choice in each.choices])(with_given)
        return with_given

    return decorate


def _parameter(option: Option, *, choices: list[str]) -> Callable[[Command], Command]:
    kind = click.Choice(choices, case_sensitive=False) if choices else PATH if option.kind is Path else option.kind
    if option.argument:
        return click.argument(option.name, type=kind, required=option.default is MISSING, metavar=option.metavar)
    only_for = ", ".join(option.only_for)
    help, flag = f"{only_for}: {option.help}" if only_for else option.help, f"--{option.spelling}"
    default = "" if option.is_off_by_default else f"default: {'on' if kind is bool else option.default}"
    if notes := "; ".join(filter(None, (default, option.limits))):
        help = f"{help[:-1]}; {notes}]" if help.endswith("]") else f"{help}  [{notes}]"
    if kind is bool:
        flag += f"/--no-{option.spelling}" * (option.default is not False or option.negatable)
        return click.option(flag, option.name, is_flag=True, default=None, help=help)
    return click.option(flag, option.name, type=kind, multiple=option.is_repeatable, metavar=option.metavar, help=help)


def say(text: str, *, err: bool = False) -> None:
    """Names and captions are the user's, so they must not be able to drive the terminal."""
    click.echo(_CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text), err=err)


def finish(outcome: Outcome) -> None:
    """Prints the closing summary, and exits with 1 if some files could not be processed."""
    for line in outcome.lines:
        say(line)
    if outcome.failures:
        raise SystemExit(1)
