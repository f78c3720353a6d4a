"""Keeps timestamps out of text that is about to be taken as sentences."""

import re
from collections.abc import Sequence

from sslsdata.captions.times import CLOCK
from sslsdata.errors import BadFileError

# No sentence holds these, while one may well begin or end with `10:30`.
_STAMP = re.compile(
    rf"^\W*{CLOCK}\W*$|^\W*\d+:\d\d(?::\d\d|[.,]\d)[\d:.,]*|[\[<] ?{CLOCK}|^\({CLOCK}|\b00:\d\d:\d\d[\d.,]*"
    rf"|^\W*00?:\d\d\b|\d ?--> ?\d|^\{{\d+\}}\{{\d*\}}|^\[[\d.,]+s?\]\[[\d.,]+s?\]|^[\[(]\d+(?:[.,]\d+s?|s)[\])]"
)
# These are times if many lines have them. Timestamps start low, as times of day do not.
_NUMBER = r"\d+(?:[.,]\d+)?s?"
_LIKELY = re.compile(
    rf"^\W*(?:\d+\W+)?{CLOCK}|{CLOCK}(?:[\])]?:?$|\):)|^(?:\d+[.,]\d+s?|\d+s):? +(?![a-z%])|^\d+,[^\W\d]"
    rf"|^\W*{_NUMBER}(?: | ?[-–] ?){_NUMBER}[\])]?:? (?![a-z%])|\"(?:start|begin)\w*\": ?\d"
)
_TIME_OF_DAY = re.compile(r"(?:0?[6-9]|1\d|2[0-3]):\d\d")


def require_no_stamps(lines: Sequence[tuple[int, str]], name: str) -> None:
    """`lines` are numbered."""
    with_digits = [(number, line) for number, line in lines if re.search(r"\d", line)]
    stamped = [(number, stamp[0]) for number, line in with_digits if (stamp := _STAMP.search(line))]
    if not stamped:
        stamped = [(number, stamp[0]) for number, line in with_digits if (stamp := _LIKELY.search(line))]
        if len(stamped) < max(2, len(lines) / 3) or _TIME_OF_DAY.fullmatch(stamped[0][1]):
            return
    raise BadFileError(
        f"{name} has timestamps in its text, such as {stamped[0][1].strip()!r} in line {stamped[0][0]}. Delete them, "
        "or save the captions as SRT or as a table with the columns start, end and text"
    )
