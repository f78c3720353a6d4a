"""Tables of captions: a sentence in each row, with or without its video and its times."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sslsdata.captions.cues import Cue, join_lines, timed_cue
from sslsdata.captions.stamps import require_no_stamps
from sslsdata.captions.tables import Row, Table, parse_table
from sslsdata.captions.times import CLOCK, Notation, is_time, parse_seconds
from sslsdata.errors import BadFileError

_STARTS = ("start", "begin", "onset", "from", "in")
_ENDS = ("end", "stop", "finish", "offset", "to", "out")


def _spellings(words: Sequence[str], unit: str = "") -> list[str]:
    forms = ("{}", "{} time", "time {}", "{} timestamp", "{} timecode", "tc {}")
    return [form.format(word) + unit for word in words for form in forms]


TEXT_COLUMN = {"text": ["text", "sentence", "translation", "caption", "subtitle", "transcript", "raw-text"]}
_OTHER_COLUMNS = {
    "video": ["video", "video_name", "video_file", "video_path", "filename", "file", "path", "video_id", "yid"],
    "start": ["start_realigned", *_spellings(_STARTS), "startseconds", "startsec", "starts"],
    "end": ["end_realigned", *_spellings(_ENDS), "endseconds", "endsec", "ends"],
    "duration": ["duration", "durationseconds", "durations", "dur"],
    "start_ms": _spellings(_STARTS, " ms"),
    "end_ms": _spellings(_ENDS, " ms"),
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


@dataclass(frozen=True, slots=True)
class CaptionRow:
    """`video` is None in a table without such a column. The text of `cue` may be empty."""

    video: str | None
    language: str | None
    cue: Cue


def parse_caption_table(text: str, path: Path) -> list[CaptionRow]:
    table = parse_table(text, path, TEXT_COLUMN, _OTHER_COLUMNS)
    rows = [CaptionRow(row.cells.get("video"), row["language"] or None, _cue(row, path)) for row in table.rows]
    if not any(row.cue.seconds or row.cue.problem for row in rows):
        _require_no_other_times(table, path)
        require_no_stamps([(row.line, row["text"]) for row in table.rows if row["text"]], path.name)
    return rows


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
        return Cue(
            text, problem=f"{where}: it has no {'start' if start is None else 'end'}. Give both times or neither"
        )
    return timed_cue(text, start, end, where=where)


def _seconds(row: Row, column: str) -> float | None:
    for name, per_second in ((column, 1), (f"{column}_ms", 1000)):
        if row[name].lower() not in _NO_TIME:
            return row.seconds(name) / per_second
    return None


def _require_no_other_times(table: Table, path: Path) -> None:
    """Times under a heading that is not known show in its words, in their form, or in how they rise."""
    suspects, rising = [], {}
    for heading, column in table.others:
        cells = [cell for cell in column[:_ROWS_JUDGED] if cell.lower() not in _NO_TIME]
        times = [cell for cell in cells if is_time(cell) or _CLOCKS.fullmatch(cell)]
        if 2 * len(times) <= len(cells) or _COUNT_HEADING.search(heading):
            continue
        if _TIME_HEADING.search(heading) or any(":" in time for time in times):
            suspects.append(heading)
        elif _rises(values := [parse_seconds(time, Notation(",")) for time in times]) or (
            len(times) == 1 and "." in times[0]
        ):
            rising[heading] = values
    for (name, starts), (other, ends) in itertools.permutations(rising.items(), 2):
        if len(starts) == len(ends) and all(start < end for start, end in zip(starts, ends, strict=True)):
            # Each start comes after the middle of the row above.
            steps = [time for start, end in zip(starts, ends, strict=True) for time in (start, (start + end) / 2)]
            suspects += [name, other] if _rises(steps, share=0.8) else []
    for name, values in rising.items():
        suspects += [name] if len(values) > 1 and max(values) > 1 and any(value % 1 for value in values) else []
    if suspects:
        raise BadFileError(
            f"{path.name} seems to have times under {', '.join(map(repr, dict.fromkeys(suspects)))}. "
            "Name the columns start and end (in seconds), or start_ms and end_ms, or else delete them"
        )


def _rises(values: Sequence[float], share: float = 0.65) -> bool:
    """Times start again with each video, so most steps will do."""
    return len(values) > 1 and sum(a < b for a, b in itertools.pairwise(values)) >= share * (len(values) - 1)
