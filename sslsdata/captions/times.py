"""Times as people type them and programs write them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from sslsdata.errors import BadFileError

# For finding times in text. It takes timecodes with frames too, which `parse_seconds` refuses.
CLOCK = r"(?:\d{1,4}:){1,3}\d\d(?:[.,;]\d+)?"

_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d)(?:[.,](\d+))?")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ’])\d{3}((?!\1)[.,]\d+)?")
_DECIMAL = re.compile(r"\d+([.,])\d+")
_FINE_FRACTION = re.compile(r":\d\d[.,](?!1000\b)\d{4}")


@dataclass(frozen=True, slots=True)
class Notation:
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


_USUAL = Notation()


def parse_seconds(text: str, notation: Notation = _USUAL) -> float:
    """Seconds from `12.5`, `12,5`, `1:02.5` or `00:01:02,500`. Raises BadFileError for anything else."""
    decimal_mark = notation.decimal_mark
    typed = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")
    sign = -1 if typed.startswith("-") else 1
    typed = re.sub(r"^[-+']| ?s(ec(ond)?s?)?$", "", typed)
    if clock := _CLOCK.fullmatch(typed):
        seconds = int(clock[3]) + 1 if clock[4] == notation.whole_second else float(f"{clock[3]}.{clock[4] or 0}")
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
