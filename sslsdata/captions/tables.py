"""Text files, times and tables, as people type them and spreadsheets save them."""

import csv
import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from sslsdata.captions.code_pages import code_page
from sslsdata.errors import BadFileError

Columns = Mapping[str, Sequence[str]]

DELIMITERS = "\t,;|"
MAX_TITLE_ROWS = 50

_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d(?:[.,]\d+)?)")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ’])\d{3}((?!\1)[.,]\d+)?")
_TIME_COLUMN = re.compile("start|end|duration")
_DECIMAL = re.compile(r"\d+([.,])\d+")


class NoHeaderError(BadFileError):
    """No row names the required columns, so the file may be a table of something else."""


@dataclass(frozen=True, slots=True)
class Row:
    """`cells` has the wanted columns that the table has. `decimal_mark` is the one that the table's numbers show."""

    line: int
    cells: Mapping[str, str]
    decimal_mark: str | None = None

    def __getitem__(self, name: str) -> str:
        return self.cells.get(name, "")

    def seconds(self, name: str) -> float:
        """The cell as a time. The rest of the table decides what `1,250` means."""
        try:
            return parse_seconds(self[name], decimal_mark=self.decimal_mark)
        except BadFileError as error:
            raise BadFileError(f"line {self.line}, column {name}: {error}") from None


def read_text(path: Path, *, encoding: str | None = None, language: str | None = None) -> str:
    """The file's text, with `\\n` line ends: in `encoding`, or else in Unicode or the code page of `language`."""
    try:
        data = path.read_bytes()
        text = data.decode(encoding) if encoding else _detected(data, code_page(language))
    except OSError as error:
        raise BadFileError(f"{path.name} cannot be read: {error.strerror}") from None
    except ValueError:
        raise BadFileError(
            f"{path.name} is not text in {encoding or f'UTF-8, UTF-16 or {code_page(language)}'}. "
            "Name its encoding with --encoding, such as --encoding cp1251"
        ) from None
    if "\0" in text:
        raise BadFileError(
            f"{path.name} holds NUL characters. It is damaged or not text, or it needs --encoding utf-16-le"
        )
    # Files that were joined end to end have a byte-order mark inside.
    return re.sub(r"\r+\n?", "\n", text.replace("\ufeff", "")).rstrip("\x1a")


def _detected(data: bytes, page: str) -> str:
    allowed = ["utf_8", "utf_16", page]
    matches = charset_normalizer.from_bytes(data, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    # `best` goes by looks, and takes short UTF-8 such as "ÀÉÎ" for a code page.
    return str(min(matches, key=lambda match: not match.encoding.startswith("utf")))


def parse_seconds(text: str, *, decimal_mark: str | None = None) -> float:
    """Seconds from `12.5`, `12,5`, `1:02.5` or `00:01:02,500`. Raises BadFileError for anything else."""
    typed = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")
    sign = -1 if typed.startswith("-") else 1
    typed = re.sub(r"^[-+']| ?s(ec(ond)?s?)?$", "", typed)
    if clock := _CLOCK.fullmatch(typed):
        return sign * (int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", ".")))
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


def read_table(
    path: Path,
    *,
    required: Columns,
    optional: Columns | None = None,
    encoding: str | None = None,
    language: str | None = None,
) -> list[Row]:
    """The rows below the header, without blank ones.

    `required` and `optional` give each column's accepted spellings, best first. Case, spaces and punctuation in
    a header do not matter.
    """
    lines = read_text(path, encoding=encoding, language=language).split("\n")
    header_line, delimiter, header, positions = _find_header(path, lines, required, optional or {})
    records = []
    for line, cells in _records(lines, header_line + 1, delimiter):
        if any(cells[len(header) :]):
            cells = _with_text_rejoined(path, line, lines[line - 1], delimiter, len(header))
        if any(cells) and cells != header:
            records.append((line, {name: cells[at] if at < len(cells) else "" for name, at in positions.items()}))
    times = [cell for _, wanted in records for name, cell in wanted.items() if _TIME_COLUMN.search(name)]
    decimal_mark = _decimal_mark(times, delimiter)
    return [Row(line, wanted, decimal_mark) for line, wanted in records]


def _decimal_mark(times: list[str], delimiter: str) -> str | None:
    numbers = [number for time in times if (number := _DECIMAL.fullmatch(time))]
    marks = {number[1] for number in numbers if not _GROUPED.fullmatch(number[0])}
    # Spreadsheets separate cells with semicolons in the countries that write a decimal comma.
    if not marks and delimiter == ";":
        marks = {number[1] for number in numbers}
    return marks.pop() if len(marks) == 1 else None


def _bare_heading(heading: str) -> str:
    without_unit = re.sub(r"[(\[](in )?(s|secs?|seconds|h+:mm:ss\S*)[)\]]", "", heading.casefold())
    return re.sub(r"[\W_]", "", without_unit)


def _find_header(
    path: Path, lines: list[str], required: Columns, optional: Columns
) -> tuple[int, str, list[str], dict[str, int]]:
    """The row near the top that names most columns: its index, delimiter, cells and the wanted columns' positions."""
    spellings = {
        name: [_bare_heading(text) for text in (*texts, name)] for name, texts in {**required, **optional}.items()
    }
    top = list(
        itertools.islice((index for index, line in enumerate(lines) if line.strip(DELIMITERS + " ")), MAX_TITLE_ROWS)
    )
    candidates = []
    for index, delimiter in itertools.product(top, DELIMITERS):
        _, cells = next(_records([lines[index][:10_000]], 0, delimiter))
        headings = [_bare_heading(cell) for cell in cells]
        positions = {}
        for name, texts in spellings.items():
            if found := next((text for text in texts if text in headings), None):
                positions[name] = headings.index(found)
        if positions.keys() >= required.keys():
            candidates.append((index, delimiter, cells, positions))
    if not candidates:
        wanted = "; ".join(" or ".join(texts or [name]) for name, texts in required.items())
        first = f"Its first line is {lines[top[0]][:80]!r}" if top else "It is empty"
        raise NoHeaderError(f"{path.name} has no header row with these columns: {wanted}. {first}")
    index, delimiter, cells, positions = max(candidates, key=lambda candidate: len(candidate[3]))
    for at in positions.values():
        if [cell.casefold() for cell in cells].count(cells[at].casefold()) > 1:
            raise BadFileError(f"{path.name} has two columns named {cells[at]!r}. Rename the one that is not wanted")
    return index, delimiter, cells, positions


def _records(lines: list[str], first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's line number and trimmed cells. A quote that does not enclose a cell is text."""
    index = first
    while index < len(lines):
        following = (lines[at] + "\n" for at in range(index, len(lines)))
        reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        # Tables with tabs or pipes are often written unquoted, and there a quotation may run over several rows.
        if cells is None or (delimiter in "\t|" and any("\n" in cell and delimiter in cell for cell in cells)):
            cells, used = _cells_with_stray_quotes(lines[index], delimiter), 1
        else:
            used = reader.line_num
        yield index + 1, [cell.strip() for cell in cells]
        index += used


def _cells_with_stray_quotes(line: str, delimiter: str) -> list[str]:
    mark = re.escape(delimiter)
    cells = re.findall(rf'(?: *"((?:[^"]|"")*+)" *|([^{mark}]*)){mark}', line + delimiter)
    return [bare or quoted.replace('""', '"') for quoted, bare in cells]


def _with_text_rejoined(path: Path, number: int, line: str, delimiter: str, width: int) -> list[str]:
    """A row with too many cells, where they come from commas typed in its last column."""
    cells = line.rstrip(delimiter + " ").split(delimiter, width - 1)
    if any(not part.startswith(" ") for part in cells[-1].split(delimiter)[1:]) or '"' in "".join(cells[:-1]):
        raise BadFileError(
            f"{path.name}, line {number}, has more cells than the {width} of the header. "
            f"Put double quotes around a cell that holds {delimiter!r}"
        )
    return [cell.strip() for cell in cells]
