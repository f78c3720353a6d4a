"""A caption file of any kind, as sentences.

Lines of text, table rows and ELAN annotations are sentences already, and keep their wording and times.
Only subtitles are cleaned and regrouped.
"""

import contextlib
import itertools
import re
from pathlib import Path

from sslsdata.captions.cues import Cue, check_count, in_time_order, join_lines, timed_cue
from sslsdata.captions.elan import read_annotations
from sslsdata.captions.markup import spoken
from sslsdata.captions.regroup import regroup
from sslsdata.captions.rolling import unroll
from sslsdata.captions.subtitles import parse_blocks, parse_substation
from sslsdata.captions.tables import Row, read_table, read_text
from sslsdata.errors import BadFileError
from sslsdata.records import MAX_SENTENCES_PER_VIDEO

TABLE_FORMATS = ("csv", "tsv")
CAPTION_FORMATS = ("txt", "srt", "vtt", "ass", "ssa", "eaf", *TABLE_FORMATS)
MAX_FILE_MEGABYTES = 50
MAX_TABLE_MEGABYTES = 1000
# Captions that appear word by word have a cue for each.
MAX_CUES_PER_VIDEO = 10 * MAX_SENTENCES_PER_VIDEO

_TEXT_COLUMN = {"text": ["text", "sentence", "translation", "caption", "subtitle", "transcript", "raw-text"]}
_OTHER_COLUMNS = {
    "video": ["video", "video_name", "video_file", "video_path", "filename", "file", "path", "video_id", "yid"],
    "start": ["start_realigned", "start", "start_time", "start_seconds", "start_sec", "start_s",
              "begin", "begin_time", "onset", "from"],
    "end": ["end_realigned", "end", "end_time", "end_seconds", "end_sec", "end_s", "stop", "stop_time", "offset", "to"],
    "duration": ["duration", "duration_seconds", "duration_s", "dur"],
    "start_ms": ["start_ms", "start_time_ms", "begin_ms", "begin_time_ms", "begin_time_msec"],
    "end_ms": ["end_ms", "end_time_ms", "end_time_msec"],
    "language": ["language", "lang"],
}  # fmt: skip
_NO_TIME = frozenset(["", "-", "-1", "-1.0", "na", "n/a", "#n/a", "nan", "none", "null"])


def format_of(path: Path) -> str:
    return path.suffix[1:].lower()


def read_captions(
    path: Path,
    *,
    language: str | None = None,
    tier: str | None = None,
    encoding: str | None = None,
    keep_cues: bool = False,
) -> list[Cue]:
    """The sentences of one video, in order, from a file that is not a table. Raises BadFileError if it has none."""
    _check_size(path, MAX_FILE_MEGABYTES)
    if format_of(path) == "eaf":
        sentences = [cue for cue in read_annotations(path, tier) if cue.text]
    else:
        text = read_text(path, encoding=encoding, language=language)
        # Browsers and Notepad add .txt to the names of subtitle files.
        if format_of(path) == "txt" and not re.search(r"^[\d:]+\d[.,]\d+ --> \d", text[:2000], re.MULTILINE):
            lines = (" ".join(line.split()) for line in text.split("\n"))
            sentences = [Cue(line) for line in itertools.islice(filter(None, lines), MAX_SENTENCES_PER_VIDEO + 1)]
        else:
            sentences = _subtitle_sentences(text, path, language=language, keep_cues=keep_cues)
    check_count(len(sentences), path.name)
    if not sentences:
        raise BadFileError(f"{path.name} is empty: it has no sentences")
    return sentences


def _check_size(path: Path, megabytes: int) -> None:
    with contextlib.suppress(OSError):  # The reader names the cause.
        if path.stat().st_size > megabytes * 1e6:
            raise BadFileError(f"{path.name} is larger than {megabytes:,} MB, the limit for a caption file of its kind")


def _subtitle_sentences(text: str, path: Path, *, language: str | None, keep_cues: bool) -> list[Cue]:
    if text.count("-->") + text.count("Dialogue:") > MAX_CUES_PER_VIDEO:
        raise BadFileError(f"{path.name} has more than {MAX_CUES_PER_VIDEO:,} cues, the limit for one video")
    parse = parse_substation if format_of(path) in ("ass", "ssa") else parse_blocks
    cues = spoken(unroll(in_time_order(parse(text, path.name))))
    return cues if keep_cues else list(itertools.islice(regroup(cues, language=language), MAX_SENTENCES_PER_VIDEO + 1))


def read_caption_table(
    path: Path, *, encoding: str | None = None, language: str | None = None
) -> list[tuple[str | None, str | None, Cue]]:
    """The video cell, the language and the sentence of each row with text. The video is None without such a column."""
    _check_size(path, MAX_TABLE_MEGABYTES)
    rows = read_table(path, required=_TEXT_COLUMN, optional=_OTHER_COLUMNS, encoding=encoding, language=language)
    return [(row.cells.get("video"), row["language"] or None, _cue(row, path)) for row in rows if row["text"]]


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
