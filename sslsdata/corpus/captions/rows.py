"""Captions with a sentence in each row of a table or each line of a .txt file, with or without times."""

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sslsdata.corpus.captions.cues import Cue, in_time_order, parsed_cue, timed_cue
from sslsdata.corpus.captions.elan import matching_tiers
from sslsdata.corpus.captions.subtitles import INVISIBLE
from sslsdata.corpus.captions.tables import DELIMITERS, NoHeaderError, Row, read_table, records
from sslsdata.corpus.captions.text import join_lines
from sslsdata.corpus.captions.times import ARROW, CLOCK, Notation, is_time, parse_seconds, require_no_stamps
from sslsdata.errors import BadFileError
from sslsdata.records import MAX_SENTENCES_PER_VIDEO, normal_text

_FORMS = ("{}", "{} time", "time {}", "{} timestamp", "{} timecode", "tc {}")
_STARTS = [form.format(word) for word in ("start", "begin", "onset", "from", "in") for form in _FORMS]
_ENDS = [form.format(word) for word in ("end", "stop", "finish", "offset", "to", "out") for form in _FORMS]
_TEXT_COLUMN = {"text": ["text", "sentence", "translation", "caption", "subtitle", "transcript", "raw-text"]}
_OTHER_COLUMNS = {
    "video": ["video", "video_name", "video_file", "video_path", "filename", "file", "path", "video_id", "yid"],
    "start": ["start_realigned", *_STARTS, "startseconds", "startsec", "starts"],
    "end": ["end_realigned", *_ENDS, "endseconds", "endsec", "ends"],
    "duration": ["duration", "durationseconds", "durations", "dur"],
    "start_ms": [f"{heading} ms" for heading in _STARTS],
    "end_ms": [f"{heading} ms" for heading in _ENDS],
    "duration_ms": ["duration ms", "dur ms"],
    "language": ["language", "lang"],
}
_NO_TIME = frozenset(["", "-", "-1", "-1.0", "na", "n/a", "#n/a", "nan", "none", "null"])
_TIME_HEADING = re.compile(r"time|start|begin|onset|offset|\bend|zeit|^(?:t\d?|s|secs?|seconds?|ms|frame)$", re.I)
_COUNT_HEADING = re.compile(
    r"(?:^|[\W_])(?:ids?|no|nr|n|num|number|index|count|frames|words|length|duration)\b|#", re.I
)
_CLOCKS = re.compile(rf"\W*{CLOCK}(?:\W+{CLOCK})?\W*")
_ROWS_JUDGED = 200

_TIME = rf"{CLOCK}|\d+\.\d+s?"
_RANGE = re.compile(rf"([\[(]?)({_TIME}) *({ARROW.pattern}|[-–—,]| ) *({_TIME})(?![\d:])[\])]?:?(?: +(?:- )?(.*))?")
_LINES_JUDGED = 50


@dataclass(frozen=True, slots=True)
class CaptionRow:
    """`video` is None in a table without such a column. The text of `cue` may be empty."""

    video: str | None
    language: str | None
    cue: Cue


def read_caption_table(path: Path, *, encoding: str | None = None, language: str | None = None) -> list[CaptionRow]:
    """Raises NoHeaderError for a file that may be something else."""
    table = read_table(path, required=_TEXT_COLUMN, optional=_OTHER_COLUMNS, encoding=encoding, language=language)
    rows = [CaptionRow(row.cells.get("video"), row["language"] or None, _cue(row, path)) for row in table]
    if not any(row.cue.seconds or row.cue.problem for row in rows):
        _require_no_other_times(table[:_ROWS_JUDGED], path)
        require_no_stamps([(row.line, row["text"]) for row in table if row["text"]], path.name)
    return rows


def read_lines(path: Path, text: str, tier: str | None, encoding: str | None, language: str | None) -> list[Cue]:
    """The sentences of a .txt file that has this text. Spreadsheets and ELAN give their tables that extension too."""
    with suppress(NoHeaderError):
        rows = read_caption_table(path, encoding=encoding, language=language)
        if len({(row.video, row.language) for row in rows if row.cue.text}) > 1:
            raise BadFileError(f"{path.name} is a table of several videos or languages. Give it the extension .tsv")
        return in_time_order([row.cue for row in rows])
    lines = [line.strip() for line in text.split("\n")]
    if delimiter := _delimiter(lines):
        return _bare_table(lines, delimiter, path.name, tier)
    numbered = ((number, " ".join(line.split())) for number, line in enumerate(lines, start=1) if line)
    sentences = list(itertools.islice(numbered, MAX_SENTENCES_PER_VIDEO + 1))
    require_no_stamps(sentences, path.name)
    return [Cue(sentence) for _, sentence in sentences]


def _cue(row: Row, path: Path) -> Cue:
    text, where = join_lines(row["text"].splitlines()), f"{path.name}, line {row.line}"
    try:
        start, end = (_seconds(row, column) for column in ("start", "end"))
        if end is None and start is not None and (duration := _seconds(row, "duration")) is not None:
            end = start + duration
    except BadFileError as error:
        return Cue(text, problem=f"{path.name}, {error}")
    if start is None and end is None:
        return Cue(text)
    if start is None or end is None:
        return Cue(text, problem=f"{where}: it has no {'start' if start is None else 'end'}. Give both or neither")
    return timed_cue(text, start, end, where=where)


def _seconds(row: Row, column: str) -> float | None:
    for name, per_second in ((column, 1), (f"{column}_ms", 1000)):
        if row[name].lower() not in _NO_TIME:
            return row.seconds(name) / per_second
    return None


def _require_no_other_times(rows: Sequence[Row], path: Path) -> None:
    """Times under a heading that is not known show in its words, in their form, or in how they rise."""
    suspects, rising = [], {}
    for column in zip(*(row.others for row in rows), strict=True):
        heading, cells = column[0][0], [cell for _, cell in column if cell.lower() not in _NO_TIME]
        times = [cell for cell in cells if is_time(cell) or _CLOCKS.fullmatch(cell)]
        if 2 * len(times) <= len(cells) or _COUNT_HEADING.search(heading):
            continue
        if _TIME_HEADING.search(heading) or any(":" in time for time in times):
            suspects.append(heading)
        elif _rises(values := [parse_seconds(time, Notation(",")) for time in times]) or (
            len(times) == 1 and "." in times[0]
        ):
            rising[heading] = values
            suspects += [heading] if len(values) > 1 and max(values) > 1 and any(value % 1 for value in values) else []
    for (name, starts), (other, ends) in itertools.permutations(rising.items(), 2):
        if len(starts) == len(ends) and all(start < end for start, end in zip(starts, ends, strict=True)):
            # Each start comes after the middle of the row above.
            steps = [time for start, end in zip(starts, ends, strict=True) for time in (start, (start + end) / 2)]
            suspects += [name, other] if _rises(steps, share=0.8) else []
    if suspects:
        raise BadFileError(
            f"{path.name} seems to have times under {', '.join(map(repr, dict.fromkeys(suspects)))}. "
            "Name the columns start and end (in seconds), or start_ms and end_ms, or else delete them"
        )


def _rises(values: Sequence[float], share: float = 0.65) -> bool:
    """Times start again with each video, so most steps will do."""
    return len(values) > 1 and sum(a < b for a, b in itertools.pairwise(values)) >= share * (len(values) - 1)


def has_ranges(text: str) -> bool:
    """Whether times stand before the text, as Whisper prints them, or above it."""
    top = [line for line in map(_plain, text.split("\n")) if line][:_LINES_JUDGED]
    ranges = [found for line in top if (found := _RANGE.fullmatch(line))]
    # `10:30-11:00 is our break.` is a sentence.
    return 4 * len(ranges) >= len(top) and any(
        found[1] or ">" in found[3] or not found[5] or re.match(r"0|\d+:\d\d[:.,]", found[2]) for found in ranges
    )


def range_cue(line: str, where: str, notation: Notation) -> Cue | None:
    """None for a line that does not begin with two times."""
    found = _RANGE.fullmatch(_plain(line))
    return parsed_cue(found[5] or "", found[2], found[4], notation, where) if found else None


def _plain(line: str) -> str:
    """With single spaces and without a terminal's colours. Tabs stay, since they make a table."""
    return re.sub(r"[^\S\t]+", " ", INVISIBLE.sub("", line)).strip()


def _delimiter(lines: Sequence[str]) -> str | None:
    """What separates the cells, if most lines are rows. Sentences have commas, but hardly a number between them."""
    top = [line for line in lines if line][:_LINES_JUDGED]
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


def _bare_table(lines: Sequence[str], delimiter: str, name: str, tier: str | None) -> list[Cue]:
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
