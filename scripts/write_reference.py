"""Writes docs/commands.md from the declarations of the commands and their options, as --help shows them.

python scripts/write_reference.py
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import click

from sslsdata.cli import main

PAGE = Path(__file__).resolve().parents[1] / "docs/commands.md"
_OPENING = """\
# Commands and options

`scripts/write_reference.py` writes this page from the code. `sslsdata COMMAND --help` prints the same.

Every command takes `-w DIR`, the [workspace](files.md). It is `work` by default, and `demo` for `demo`.

The workspace keeps each option that is marked *remembered* until you give it again. The value `none`, or the option's
`--no-` form, clears it. The other options hold for one run.

The exit status is 0 when all is done. It is 1 when some files failed and the rest were written, or when an export
selects nothing. It is 2 when the call is wrong.
"""
_SAID_ABOVE = ("-w, --workspace", "--help", "The workspace keeps each option")


class MarkdownHelp(click.HelpFormatter):
    """Collects a command's help. `seen` has each earlier command's options, which are named and not described again."""

    def __init__(self, command: str, seen: dict[tuple[str, str], str]) -> None:
        super().__init__()
        self.command, self.seen = command, seen
        self.blocks, self.heading = [f"## {command}"], ""
        self.repeated: dict[str, list[str]] = defaultdict(list)

    def write_usage(self, prog: str, args: str = "", prefix: str | None = None) -> None:
        self.blocks.append(f"    sslsdata {self.command} {args}")

    def write_text(self, text: str) -> None:
        for paragraph in text.strip().split("\n\n"):
            if paragraph.startswith("\b"):
                self.blocks.append(f"```text\n{paragraph[1:].strip()}\n```")
            elif not paragraph.startswith(_SAID_ABOVE):
                self.blocks.append(re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", paragraph))

    def write_heading(self, heading: str) -> None:
        self.heading = heading

    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 0, col_spacing: int = 0) -> None:
        lines = []
        for flag, help in (row for row in rows if not row[0].startswith(_SAID_ABOVE)):
            # A prefix such as `folder:` says only for which corpus the option is.
            first = self.seen.setdefault((flag, help.removeprefix("folder: ")), self.command)
            if first == self.command:
                lines.append(f"- `{flag.replace(' / ', '/')}`: {' '.join(help.split())}")
            else:
                self.repeated[first].append(f"`{flag.split()[0]}`")
        if lines:
            self.blocks += [f"**{self.heading}**"] * (self.heading != "Options") + ["\n".join(lines)]

    def getvalue(self) -> str:
        also = [f"It takes {', '.join(flags)} as [{name}](#{name}) does." for name, flags in self.repeated.items()]
        return "\n\n".join(self.blocks + also) + "\n"


def reference() -> str:
    context, seen, parts = click.Context(main), {}, [_OPENING]
    for name in main.list_commands(context):
        command, help = main.get_command(context, name), MarkdownHelp(name, seen)
        command.format_help(click.Context(command, info_name=name), help)
        parts.append(help.getvalue())
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
