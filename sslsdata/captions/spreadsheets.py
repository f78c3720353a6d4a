"""Text that a spreadsheet would take for a formula, a number or a date is written behind an apostrophe."""

import re

from sslsdata.errors import BadFileError

_NOT_TEXT = re.compile(
    r"\s|['=+\-@＝＋－＠#]|(?:[\d\s.,:/%$€£()eE+-]+(?:[ap]m)?|true|false)$"
    r"|(?:\d+\.?[ -])?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(?:(?<=[a-z])[ -][\d, -]+)$"
    r"|\d+\.?[ -](?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*$",
    re.IGNORECASE,
)
# What spreadsheets show, and save, for a cell that starts with "-" and so looks like a formula.
FORMULA_ERRORS = ("#NAME?", "#ERROR!", "#VALUE!", "#REF!", "Err:5")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+")


def guarded(text: str) -> str:
    return f"'{text}" if _NOT_TEXT.match(text) else text


def unguarded(cell: str) -> str:
    """A text that starts with an apostrophe of its own has two."""
    return cell[1:] if cell.startswith("'") and _NOT_TEXT.match(cell[1:]) else cell


def intact(cell: str) -> str:
    """A cell that names a video. To pass over a ruined one would let that video into the wrong split."""
    if cell.startswith(FORMULA_ERRORS) or _ROUNDED.fullmatch(cell):
        raise BadFileError(f"a spreadsheet has turned an id into {cell}. Import that column as text, or give URLs")
    return cell[1:] if cell.startswith("=-") else unguarded(cell)
