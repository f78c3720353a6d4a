"""Text that a spreadsheet would take for a formula, a number or a date is written behind an apostrophe."""

import re

_NOT_TEXT = re.compile(
    r"\s|['=+\-@＝＋－＠#]|(?:[\d\s.,:/%$€£()eE+-]+(?:[ap]m)?|true|false)$"
    r"|(?:\d+\.?[ -])?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(?:(?<=[a-z])[ -][\d, -]+)$"
    r"|\d+\.?[ -](?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*$",
    re.IGNORECASE,
)


def guarded(text: str) -> str:
    return f"'{text}" if _NOT_TEXT.match(text) else text


def unguarded(cell: str) -> str:
    """A text that starts with an apostrophe of its own has two."""
    return cell[1:] if cell.startswith("'") and _NOT_TEXT.match(cell[1:]) else cell
