"""The command line, which is made from the commands' own declarations of their options."""

import atexit
import gc
import os
import traceback
from collections.abc import Callable, Sequence
from dataclasses import MISSING
from pathlib import Path
from typing import Any

import click

from sslsdata.commands import SUMMARIES, Step, load_command
from sslsdata.errors import EXTRAS, SslsdataError, UsageError, keep_traceback, missing_extra
from sslsdata.messages import say
from sslsdata.options import HEADINGS, NONE, Option, Options, declared
from sslsdata.records import grouped
from sslsdata.runner.attempt import gpu_fault

_PATH = click.Path(path_type=Path)
_REMEMBERING = """

The workspace keeps each option that is marked `remembered` until you give it again. The value `none`, or its --no-
form, clears it. The other options hold for one run."""


class OptionsCommand(click.Command):
    """A command that gives `prepare` only the options that the user typed, and lists them under their headings."""

    def __init__(
        self, name: str, classes: Sequence[type[Options]], prepare: Callable[[dict[str, Any]], Step], help: str
    ) -> None:
        namesakes = grouped((each.name, each) for cls in classes for each in declared(cls))
        default = "demo" if name == "demo" else "work"
        folder_help = f"The workspace folder.  [default: {default}]"
        folder = click.Option(["-w", "--workspace"], type=_PATH, default=default, help=folder_help)
        if any(each[0].remembered for each in namesakes.values()):
            help += _REMEMBERING
        super().__init__(name, params=[folder, *map(_parameter, namesakes.values())], help=help)
        self._prepare, self._headings = prepare, {name: each[0].heading for name, each in namesakes.items()}

    def invoke(self, ctx: click.Context) -> None:
        from sslsdata.store.workspace import Workspace

        # A corpus is a million objects. Full collections, the one at exit too, took a quarter of an idle run.
        gc.set_threshold(10_000, 10, 1000)
        atexit.register(gc.freeze)
        given = {name: value for name, value in ctx.params.items() if value not in (None, ())}
        # The context keeps it for the messages of errors.
        workspace = ctx.meta["workspace"] = Workspace.at(given.pop("workspace"))
        outcome = self._prepare(given).carry_out(workspace)
        for line in (*outcome.lines, *filter(None, [outcome.next_step])):
            say(line if given.get("json") else workspace.complete_commands(line))
        if outcome.failures:
            raise SystemExit(1)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading in HEADINGS:
            own = (each for each in self.get_params(ctx) if self._headings.get(str(each.name), HEADINGS[0]) == heading)
            if rows := [row for each in own if isinstance(each, click.Option) and (row := each.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(rows)


def _parameter(namesakes: list[Option]) -> click.Parameter:
    """Of two classes that share a name, the first declares its flag, and both its choices."""
    option, choices = namesakes[0], [choice for each in namesakes for choice in each.choices]
    choices += [NONE] * bool(choices and option.remembered)
    kind: Any = _PATH if option.kind is Path else option.kind
    kind = click.Choice(choices, case_sensitive=False) if choices else kind
    if option.argument:
        return click.Argument([option.name], type=kind, required=option.default is MISSING, metavar=option.metavar)
    only_for = ", ".join(option.only_for)
    help, flag = f"{only_for}: {option.help}" if only_for else option.help, f"--{option.spelling}"
    default = "" if option.is_off_by_default else f"default: {'on' if kind is bool else option.default}"
    marks = "repeatable" * option.is_repeatable, "remembered" * option.remembered
    if notes := "; ".join(filter(None, (default, option.limits, *marks))):
        help = f"{help[:-1]}; {notes}]" if help.endswith("]") else f"{help}  [{notes}]"
    if kind is bool:
        flag += f"/--no-{option.spelling}" * (option.default is not False or option.remembered)
        return click.Option([flag, option.name], is_flag=True, default=None, help=help)
    metavar = option.metavar
    if option.remembered and kind in (int, float):
        kind, metavar = (lambda text: text if text == NONE else option.kind(text)), metavar or "NUMBER"
    return click.Option([flag, option.name], type=kind, multiple=option.is_repeatable, metavar=metavar, help=help)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUMMARIES:
            return None
        module = load_command(cmd_name)
        classes = [*module.OPTIONS, *filter(None, [getattr(module, "ARGUMENTS", None)])]
        return OptionsCommand(cmd_name, classes, module.prepare, f"{SUMMARIES[cmd_name]}\n\n{module.HELP}")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def invoke(self, ctx: click.Context) -> Any:
        # Workers use the other cores. Between numpy's small products, its own threads would only spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except (SslsdataError, OSError) as error:
            message, status = str(error), 2 if isinstance(error, UsageError) else 1
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and error.name in EXTRAS:
                message, status = str(missing_extra(error.name)), 2
            elif fault := gpu_fault(error):
                message, status = str(fault), 1
            else:
                where = keep_traceback(traceback.format_exc(), getattr(ctx.meta.get("workspace"), "log", None))
                message, status = f"unexpected {type(error).__name__}: {error}\n{where}", 1
        workspace = ctx.meta.get("workspace")
        say(f"Error: {workspace.complete_commands(message) if workspace else message}", err=True)
        raise SystemExit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="sslsdata")
def main() -> None:
    """Cut long, captioned sign-language videos into video-sentence pairs.

    Start with `sslsdata segment-corpus VIDEOS`, or with `sslsdata demo` if you have no video at hand.
    """
