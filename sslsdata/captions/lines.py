"""What a .txt file may hold besides a sentence on each line: a table, or times before each line."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sslsdata.captions.cues import Cue, ends_sentence, in_time_order, timed_cue
from sslsdata.captions.elan import matching_tiers
from sslsdata.captions.markup import INVISIBLE
from sslsdata.captions.subtitles import ARROW
from sslsdata.captions.tables import DELIMITERS, records
from sslsdata.captions.times import CLOCK, Notation, is_time, parse_seconds
from sslsdata.errors import BadFileError
from sslsdata.records import normal_text

_TIME = rf"{CLOCK}|\d+\.\d+s?"
_RANGE = re.compile(rf"([\[(]?)({_TIME}) *({ARROW.pattern}|[-–—,]| ) *({_TIME})(?![\d:])[\])]?:?(?: +(?:- )?(.*))?")
_TABLE_HINT = re.compile(r"\t|[;|]|(?:^|,) ?\"?\d[\d:.]*\"?,")
_LINES_JUDGED = 50


def has_ranges(text: str) -> bool:
    """Whether times stand before the text, as Whisper prints them, or above it, as in YouTube's SBV files."""
    top = [line for line in map(_plain, text.split("\n")) if line][:_LINES_JUDGED]
    ranges = [found for line in top if (found := _RANGE.fullmatch(line))]
    # `10:30-11:00 is our break.` is a sentence.
    return 4 * len(ranges) >= len(top) and any(
        found[1] or ">" in found[3] or not found[5] or re.match(r"0|\d+:\d\d[:.,]", found[2]) for found in ranges
    )


def parse_ranges(text: str, name: str) -> list[Cue]:
    notation = Notation.of([text])
    cues: list[Cue] = []
    is_open = False
    for number, line in enumerate(map(_plain, text.split("\n")), start=1):
        where = f"{name}, line {number}"
        if found := _RANGE.fullmatch(line):
            try:
                start, end = (parse_seconds(time, notation) for time in (found[2], found[4]))
                cues.append(timed_cue(found[5] or "", start, end, where=where))
            except BadFileError as error:
                cues.append(Cue(found[5] or "", problem=f"{where}: {error}"))
            is_open = not found[5]
        elif not line:
            is_open = is_open and not cues[-1].text
        elif cues and (is_open or line[0].islower()):
            cues[-1] = replace(cues[-1], text=f"{cues[-1].text}\n{line}".strip())
        elif cues or ends_sentence(line):
            cues.append(Cue(line, problem=f"{where}: it has no times of the form START --> END"))
    return cues


def _plain(line: str) -> str:
    """With single spaces and without a terminal's colours. Tabs stay, since they make a table."""
    return re.sub(r"[^\S\t]+", " ", INVISIBLE.sub("", line)).strip()


def table_delimiter(lines: Sequence[str]) -> str | None:
    """What separates the cells, if most lines are rows. Sentences have commas, but hardly a number between them."""
    top = [line for line in lines if line][:_LINES_JUDGED]
    if 2 * sum(bool(_TABLE_HINT.search(line)) for line in top) < len(top):
        return None
    for delimiter in sorted(DELIMITERS, key=lambda each: each == ","):
        rows = [[cell for cell in cells if cell] for _, cells in records(top, 0, delimiter)]
        timed = sum(len(cells) > 1 and _has_number_cell(cells, delimiter) for cells in rows)
        is_table = delimiter in "\t|" and 2 * sum(len(cells) > 1 for cells in rows) > len(rows)
        if is_table or (timed and 2 * timed >= len(rows) and (delimiter != "," or timed > 1 or len(rows) == 1)):
            return delimiter
    return None


def _has_number_cell(cells: Sequence[str], delimiter: str) -> bool:
    if delimiter != ",":
        return any(map(is_time, cells))
    # `1,250 came` and `Count 1, 2, 3` are sentences.
    times = [cell for cell in cells[:-1] if is_time(cell)]
    return len(times) > 1 and not is_time(cells[-1].rstrip(".!?")) and not cells[-1].startswith("and ")


def parse_bare_table(lines: Sequence[str], delimiter: str, name: str, tier: str | None) -> list[Cue]:
    """Rows of a start, an end and a text, as Audacity exports its labels, perhaps after a tier's name, as ELAN does."""
    rows = [(number, [cell for cell in cells if cell]) for number, cells in records(list(lines), 0, delimiter)]
    notation = Notation.of((cell for _, cells in rows for cell in cells), delimiter)
    tiers: dict[str, list[Cue]] = {}
    for number, cells in rows:
        row = _bare_row(cells, notation, f"{name}, line {number}") if cells else None
        if row and row[1].text:
            tiers.setdefault(row[0], []).append(row[1])
        elif not row and len(cells) > (0 if tiers else 1):  # One cell above the rows is a title.
            tiers.clear()
            break
    if not tiers:
        raise BadFileError(
            f"{name} is a table, and its line {number} is not a start, an end and a text. Give it a header row "
            "that names the columns text, start and end"
        )
    chosen = tiers if list(tiers) == [""] else matching_tiers(tiers, tier, name)
    return in_time_order([cue for each in chosen for cue in tiers[each]])


def _bare_row(cells: Sequence[str], notation: Notation, where: str) -> tuple[str, Cue] | None:
    """ELAN may write each time in several notations, and then the duration."""
    first = next((at for at, cell in enumerate(cells) if is_time(cell)), len(cells))
    text = "" if is_time(cells[-1]) and len(cells) - first != 3 else cells[-1]
    times = cells[first : len(cells) - bool(text)]
    if len(times) < 2 or not all(map(is_time, times)):
        return None
    clocks = [time for time in times if ":" in time]
    try:
        start, end, *rest = (parse_seconds(time, notation) for time in clocks[:3] or times)
    except (BadFileError, ValueError):
        return None
    if rest and (len(rest) > 1 or abs(end - start - rest[0]) > 0.002):
        return None
    return normal_text(cells[0]) if first else "", timed_cue(" ".join(text.split()), start, end, where=where)
