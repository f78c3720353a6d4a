"""Times and dates, as people type them and programs write them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from sslsdata.corpus.captions.text import note
from sslsdata.errors import BadFileError

# For finding times in text. It takes timecodes with frames too, which `parse_seconds` refuses.
CLOCK = r"(?:\d{1,4}:){1,3}\d\d(?:[.,;]\d+)?"

# Word processors turn `-->` into a dash or an arrow.
ARROW = re.compile(r"[-–—]{1,3} ?(?:>|&gt;)|→")

_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d)(?:[.,](\d+))?")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ’])\d{3}((?!\1)[.,]\d+)?")
_DECIMAL = re.compile(r"\d+([.,])\d+")
_FINE_FRACTION = re.compile(r":\d\d[.,](?!1000\b)\d{4}")

_TIME_OF_DAY = re.compile(r"[ T]\d\d?:\d\d.*")
_SPREADSHEET_EPOCH = date(1899, 12, 30)
# Each has its separators as spaces.
_DAYS = ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d")
_FORMS = ("%Y %m %d", *(f"{day} {year}" for day in _DAYS for year in ("%Y", "%y")))

# No sentence holds these, while one may well begin or end with `10:30`.
_STAMP = re.compile(
    rf"^\W*{CLOCK}\W*$|^\W*\d+:\d\d(?::\d\d|[.,]\d)[\d:.,]*|[\[<] ?{CLOCK}|^\({CLOCK}|\b00:\d\d:\d\d[\d.,]*"
    rf"|^\W*00?:\d\d\b|\d ?--> ?\d|^\{{\d+\}}\{{\d*\}}|^\[[\d.,]+s?\]\[[\d.,]+s?\]|^[\[(]\d+(?:[.,]\d+s?|s)[\])]"
)
# These are times if many lines have them. Timestamps start low, as times of day do not.
_CUE_NUMBER = r"\d+(?:[.,]\d+)?s?"
_LIKELY = re.compile(
    rf"^\W*(?:\d+\W+)?{CLOCK}|{CLOCK}(?:[\])]?:?$|\):)|^(?:\d+[.,]\d+s?|\d+s):? +(?![a-z%])|^\d+,[^\W\d]"
    rf"|^\W*{_CUE_NUMBER}(?: | ?[-–] ?){_CUE_NUMBER}[\])]?:? (?![a-z%])|\"(?:start|begin)\w*\": ?\d"
)
_HOUR_AND_MINUTE = re.compile(r"(?:0?[6-9]|1\d|2[0-3]):\d\d")


class Notation(NamedTuple):
    """What the rest of a file tells about one of its times.

    `whole_second` is the fraction that a writer leaves when it rounds up and does not carry, as in `00:03,1000`.
    """

    decimal_mark: str | None = None
    whole_second: str = "1000"

    @classmethod
    def of(cls, times: Iterable[str], delimiter: str = "") -> "Notation":
        times = list(times)
        numbers = [number for time in times if (number := _DECIMAL.fullmatch(time))]
        marks = {number[1] for number in numbers if not _GROUPED.fullmatch(number[0])}
        # Spreadsheets separate cells with semicolons in the countries that write a decimal comma.
        if not marks and delimiter == ";":
            marks = {number[1] for number in numbers}
        return cls(marks.pop() if len(marks) == 1 else None, "" if _FINE_FRACTION.search(" ".join(times)) else "1000")


def parse_seconds(text: str, notation: Notation | None = None) -> float:
    """Seconds from `12.5`, `12,5`, `1:02.5` or `00:01:02,500`. Raises BadFileError for anything else."""
    decimal_mark, whole_second = notation or Notation()
    typed = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")
    sign = -1 if typed.startswith("-") else 1
    typed = re.sub(r"^[-+']| ?s(ec(ond)?s?)?$", "", typed)
    if clock := _CLOCK.fullmatch(typed):
        seconds = int(clock[3]) + 1.0 if clock[4] == whole_second else float(f"{clock[3]}.{clock[4] or 0}")
        return sign * (int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + seconds)
    if grouped := _GROUPED.fullmatch(typed):
        mark = grouped[1]
        if grouped[2] or mark not in ".," or (mark, decimal_mark) == (",", "."):
            typed = typed.replace(mark, "")
        elif mark != (decimal_mark or "."):
            whole, decimal = typed.replace(mark, ""), typed.replace(mark, ".")
            raise BadFileError(f"the time {text!r} could be {whole} or {decimal} seconds. Write it as H:MM:SS.mmm")
    typed = typed.replace(",", ".")
    if not _NUMBER.fullmatch(typed) or not float(typed) < 1e12:
        raise BadFileError(f"{text!r} is not a time. Write seconds, such as 62.5, or H:MM:SS.mmm, such as 0:01:02.500")
    return sign * float(typed)


def is_time(text: str) -> bool:
    """Whether this is a number or a clock's time, be it ambiguous or not."""
    try:
        parse_seconds(text, Notation("."))
    except BadFileError:
        return bool(re.fullmatch(CLOCK, text))
    return True


def iso_dates(column: Iterable[str], source: object) -> dict[str, str]:
    """Each cell as 2020-03-04. The column's other cells say what 3/4/2020 means. If none does, it stays as written."""
    readings = {cell: _readings(cell) for cell in set(column) if cell}
    settled = {form for found in readings.values() if len(found) == 1 for form in found}
    dates = {}
    for cell, found in readings.items():
        meant = {found[form] for form in found.keys() & settled or found}
        if len(meant) > 1:
            note("Dates stay as written, since day and month cannot be told apart (write 2020-03-04)", source)
        dates[cell] = meant.pop() if len(meant) == 1 else cell
    return dates


def _readings(cell: str) -> dict[str, str]:
    """By form."""
    day, found = _TIME_OF_DAY.sub("", cell), {}
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", day)
    if re.fullmatch(r"[0-9]{5}", day):
        return {"serial": (_SPREADSHEET_EPOCH + timedelta(int(day))).isoformat()}
    # No one writes the month's number first with dots.
    for form in (form for form in _FORMS if not (form.startswith("%m") and "." in day)):
        with suppress(ValueError):
            found[form] = datetime.strptime(re.sub(r"[-/., ]+", " ", day), form).date().isoformat()
    return found


def require_no_stamps(lines: Sequence[tuple[int, str]], name: str) -> None:
    """`lines` are numbered."""
    with_digits = [(number, line) for number, line in lines if re.search(r"\d", line)]
    stamped = [(number, stamp[0]) for number, line in with_digits if (stamp := _STAMP.search(line))]
    if not stamped:
        stamped = [(number, stamp[0]) for number, line in with_digits if (stamp := _LIKELY.search(line))]
        if len(stamped) < max(2, len(lines) / 3) or _HOUR_AND_MINUTE.fullmatch(stamped[0][1]):
            return
    raise BadFileError(
        f"{name} has timestamps in its text, such as {stamped[0][1].strip()!r} in line {stamped[0][0]}. Delete them, "
        "or save the captions as SRT or as a table with the columns start, end and text"
    )
