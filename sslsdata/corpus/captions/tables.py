"""The one reader of the tables that users give: text with any delimiter, or an .xlsx workbook."""

import csv
import datetime
import functools
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sslsdata.corpus.captions.text import MAX_TABLE_MEGABYTES, note, read_bytes, read_text
from sslsdata.corpus.captions.times import Notation, is_time, parse_seconds
from sslsdata.errors import BadFileError
from sslsdata.messages import counted, some_of

_NOT_TEXT = re.compile(
    r"\s|['=+\-@＝＋－＠#]|(?:[\d\s.,:/%$€£()eE+-]+(?:[ap]m)?|true|false)$"
    r"|(?:\d+\.?[ -])?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(?:(?<=[a-z])[ -][\d, -]+)$"
    r"|\d+\.?[ -](?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*$",
    re.IGNORECASE,
)
# What spreadsheets show, and save, for a cell that starts with "-" and so looks like a formula.
FORMULA_ERRORS = ("#NAME?", "#ERROR!", "#VALUE!", "#REF!", "Err:5")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+")

Columns = Mapping[str, Sequence[str]]

DELIMITERS = "\t,;|"
MAX_TITLE_ROWS = 50

_TIME_COLUMN = re.compile("^time$|start|end|duration")
_SECONDS = r"s|secs?|seconds|h+:mm:ss[\w.:,]*|(?:mm:)?ss\.\w+"
_UNIT = re.compile(rf"[(\[](?:in )?(?:{_SECONDS})[)\]]|[ _-]+(?:in[ _])?(?:{_SECONDS})$")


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


class NoHeaderError(BadFileError):
    """No row names the required columns, so the file may be a table of something else."""


@dataclass(frozen=True, slots=True)
class Row:
    """`cells` has the wanted columns that the table has, and `others` the heading and cell of each other column."""

    line: int
    cells: Mapping[str, str]
    notation: Notation
    others: Sequence[tuple[str, str]] = ()

    def __getitem__(self, name: str) -> str:
        return self.cells.get(name, "")

    def seconds(self, name: str) -> float:
        """The cell as a time. The rest of the table decides what `1,250` means."""
        try:
            return parse_seconds(self[name], self.notation)
        except BadFileError as error:
            raise BadFileError(f"line {self.line}, column {name}: {error}") from None


def read_table(
    path: Path,
    *,
    required: Columns,
    optional: Columns | None = None,
    encoding: str | None = None,
    language: str | None = None,
) -> list[Row]:
    """The rows below the header, without blank ones. Of a workbook's sheets, one must have the table.

    `required` and `optional` give each column's accepted spellings, best first. Case, spaces and punctuation in
    a header do not matter. Raises NoHeaderError if no row names the required columns, and else BadFileError.
    """
    tables, errors = {}, []
    for title, text in read_sheets(path, encoding=encoding, language=language).items():
        try:
            tables[title] = _rows(path, text.split("\n"), required, optional or {})
        except NoHeaderError as error:
            errors.append(error)
    if len(filled := [title for title, rows in tables.items() if rows]) > 1:
        raise BadFileError(f"{path.name} has such a table on several sheets ({', '.join(filled)}). Keep only one")
    if not tables:
        raise errors[0] if errors else NoHeaderError(f"{path.name} has no visible sheet")
    return max(tables.values(), key=len)


def note_unmatched(names: Collection[str], table: Path | str) -> None:
    """Tells the user, in the summary, of the names in a table or list that match no video."""
    if names:
        listed = some_of([*map(repr, names)])
        note(f"No video was found for {counted(len(names), 'name')} in {Path(table).name}", listed)


def read_sheets(path: Path, *, encoding: str | None = None, language: str | None = None) -> dict[str, str]:
    """Each visible sheet of a workbook as CSV text, by its title. A text file is one sheet."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise BadFileError(f"{path.name} is a kind of workbook that is not read. Save it as .xlsx or CSV")
    if path.suffix.lower() != ".xlsx":
        return {"": read_text(path, encoding=encoding, language=language)}
    import openpyxl

    file = io.BytesIO(read_bytes(path))
    try:
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_TABLE_MEGABYTES * 1e6:
            raise ValueError(f"unpacked, it is larger than {MAX_TABLE_MEGABYTES:,} MB")
        with warnings.catch_warnings(action="ignore"):  # It warns of styles that it drops.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return {sheet.title: _as_csv(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise BadFileError(f"{path.name} cannot be read as an Excel workbook ({error}). Save it as CSV") from None


def _as_csv(sheet: Any) -> str:
    sheet.reset_dimensions()  # Some writers state wrong ones.
    rows, text = [[_shown(cell) for cell in row] for row in sheet.rows], io.StringIO()
    width = max(map(len, rows), default=0)
    csv.writer(text, lineterminator="\n").writerows(row + [""] * (width - len(row)) if any(row) else [] for row in rows)
    return text.getvalue()


def _shown(cell: Any) -> str:
    """As the user sees it. Excel takes a typed 1:02 for hours and minutes, but shows it as it was typed."""
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}" + f":{seconds:06.3f}" * ("s" in cell.number_format.lower())
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value).replace("_x000D_", "")


def _rows(path: Path, lines: list[str], required: Columns, optional: Columns) -> list[Row]:
    header_line, delimiter, header, positions = _find_header(path, lines, required, optional)
    filled = []
    for line, cells in records(lines, header_line + 1, delimiter):
        if any(cells[len(header) :]):
            cells = _with_text_rejoined(path, line, lines[line - 1], delimiter, len(header))
        if any(cells) and cells != header:
            filled.append((line, cells + [""] * (len(header) - len(cells))))
    timed = [at for name, at in positions.items() if _TIME_COLUMN.search(name)]
    notation = Notation.of((cells[at] for _, cells in filled for at in timed), delimiter)
    others = [at for at in range(len(header)) if at not in positions.values()]
    return [
        Row(line, {key: row[at] for key, at in positions.items()}, notation, [(header[at], row[at]) for at in others])
        for line, row in filled
    ]


@functools.lru_cache(maxsize=1024)
def _bare_heading(heading: str) -> str:
    """Without the unit if that is seconds, and with `ms` for any spelling of milliseconds."""
    bare = re.sub(r"[\W_]", "", _UNIT.sub("", heading[:100].casefold()))
    return re.sub(r"(?:(?<=time)in|(?<=start)in|(?<=end)in)?(?:ms|msecs?|millis|milliseconds)$", "ms", bare)


def _find_header(
    path: Path, lines: list[str], required: Columns, optional: Columns
) -> tuple[int, str, list[str], dict[str, int]]:
    """The row near the top that names most columns: its index, delimiter, cells and the wanted columns' positions."""
    filled = (index for index, line in enumerate(lines) if line.strip(DELIMITERS + " "))
    top, candidates = list(itertools.islice(filled, MAX_TITLE_ROWS)), []
    spellings = {name: [*map(_bare_heading, (*texts, name))] for name, texts in {**required, **optional}.items()}
    for index, delimiter in itertools.product(top, DELIMITERS):
        _, cells = next(records([line := lines[index][:10_000]], 0, delimiter))
        headings = [_bare_heading(cell) for cell in cells]
        # The best spelling comes last, and so stays.
        positions = {
            key: headings.index(text) for key in spellings for text in spellings[key][::-1] if text in headings
        }
        # A .txt file may hold sentences, in which a comma has a space after it, and words around it.
        is_prose = (", " in line and " " in "".join(cells)) or line.rstrip().endswith((".", "?", "!")) or len(cells) < 2
        is_sentence = path.suffix.lower() == ".txt" and "text" in required and (is_prose or any(map(is_time, cells)))
        if positions.keys() >= required.keys() and not is_sentence:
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


def records(lines: list[str], first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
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
