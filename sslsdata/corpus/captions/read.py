"""A caption file of any kind, as sentences.

Lines of text, table rows and ELAN annotations are sentences already, and keep their wording and times.
Only subtitles are cleaned and regrouped.
"""

import contextlib
import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sslsdata.corpus.captions.cache import remembered
from sslsdata.corpus.captions.cues import Cue, check_count, in_time_order, join_lines
from sslsdata.corpus.captions.elan import read_annotations
from sslsdata.corpus.captions.formats import TOP_CHARACTERS, parse_subtitles, read_stl
from sslsdata.corpus.captions.rows import (
    TEXT_COLUMN,
    CaptionRow,
    parse_bare_table,
    parse_caption_table,
    table_delimiter,
)
from sslsdata.corpus.captions.sentences import language_of, regroup
from sslsdata.corpus.captions.spoken import in_reading_order, spoken, without_remark, written
from sslsdata.corpus.captions.subtitles import as_one_track, join_halves, plain_lines, unroll, with_runs
from sslsdata.corpus.captions.tables import NoHeaderError, read_sheets
from sslsdata.corpus.captions.text import check_size, read_text
from sslsdata.corpus.captions.times import is_time, require_no_stamps
from sslsdata.errors import BadFileError, Cause
from sslsdata.records import MAX_SENTENCES_PER_VIDEO

TABLE_FORMATS = ("csv", "tsv", "xlsx")
# These are read only where a video has no file of a commoner kind, since they mostly lie beside their own conversions.
RARE_FORMATS = ("sbv", "ttml", "dfxp", "xml", "smi", "sami", "scc", "stl", "json", "json3", "srv3", "xlsx")
CAPTION_FORMATS = ("txt", "srt", "vtt", "ass", "ssa", "eaf", "csv", "tsv", *RARE_FORMATS)
SUBTITLE_FORMATS = frozenset(CAPTION_FORMATS) - {"txt", "eaf", *TABLE_FORMATS}
MAX_FILE_MEGABYTES = 50
# Captions that appear word by word have a cue for each.
MAX_CUES_PER_VIDEO = 10 * MAX_SENTENCES_PER_VIDEO


def format_of(path: Path) -> str:
    return path.suffix[1:].lower()


@remembered(list[Cue])
def read_captions(
    path: Path,
    *,
    language: str | None = None,
    tier: str | None = None,
    encoding: str | None = None,
    keep_cues: bool = False,
    labelled: bool = False,
    video: str = "",
) -> list[Cue]:
    """The sentences of one video, in order, from a file that is not a table. Raises BadFileError if it has none.

    With `labelled` the times are to be taken as true, so none is estimated and no cues are joined.
    """
    text, cues = _read(path, encoding, language)
    if cues is not None:
        is_stream = "X-TIMESTAMP-MAP" in text or text.count("WEBVTT") > 1
        return subtitle_sentences(
            cues, path.name, language=language, keep_cues=keep_cues, labelled=labelled, is_stream=is_stream
        )
    if format_of(path) == "eaf":
        cues = read_annotations(path, tier, video=video, estimate=not labelled)
    else:
        cues = _parse_lines(text, path, tier)
    return _checked([written(cue, labelled=labelled) for cue in cues], path.name)


@remembered(list[Cue])
def read_verbatim(path: Path, *, labelled: bool, encoding: str | None = None, language: str | None = None) -> list[Cue]:
    """Every subtitle as BOBSL's scorer counts it: sounds and lyrics stay, and any square brackets make it no label."""
    cues = []
    for cue in in_time_order(_read(path, encoding, language)[1] or []):
        text = join_lines(plain_lines(cue.text))
        cue = replace(cue, text=re.sub(r" ?\[[^\[\]]*\]", "", text).strip() or text)
        if labelled and not cue.problem and (remark := re.search(r"\[.*\]", text)):
            cue = replace(cue, problem=f"its makers marked it {remark[0]}, so it is no label", code=Cause.NO_LABEL)
        cues.append(cue)
    return _checked(cues, path.name)


def subtitle_sentences(
    cues: Sequence[Cue], name: str, *, language: str | None, keep_cues: bool, labelled: bool, is_stream: bool = False
) -> list[Cue]:
    """From subtitles in the order of their file, with their markup. Cues that have no words to sign come last."""
    _check_cue_count(len(cues), name)
    cues = in_reading_order(unroll(in_time_order(with_runs(cues))))
    if is_stream or not labelled:
        cues = join_halves(cues, is_stream=is_stream)
    cues = [without_remark(cue, labelled=labelled, is_subtitle=True) for cue in as_one_track(cues, name)]
    cues, dropped = spoken(cues, language_of(cues, language))
    if not (keep_cues or labelled):
        cues = list(itertools.islice(regroup(cues, language=language), MAX_SENTENCES_PER_VIDEO + 1))
    return _checked(cues, name) + dropped if cues else _checked(dropped, name)


def read_caption_table(path: Path, *, encoding: str | None = None, language: str | None = None) -> list[CaptionRow]:
    """Raises NoHeaderError for a file that may be something else."""
    sheets = read_sheets(path, encoding=encoding, language=language)
    if format_of(path) == "txt" and not _has_header(sheets[""]):
        raise NoHeaderError(f"{path.name} is no table")
    return parse_caption_table(sheets, path)


def _read(path: Path, encoding: str | None, language: str | None) -> tuple[str, list[Cue] | None]:
    """The file's text, and its cues if it holds subtitles."""
    with contextlib.suppress(OSError):  # The reader names the cause.
        check_size(path.name, path.stat().st_size, MAX_FILE_MEGABYTES)
    if format_of(path) == "eaf":
        return "", None
    if (cues := read_stl(path)) is not None:
        return "", cues
    text = read_text(path, encoding=encoding, language=language)
    _check_cue_count(text.count("-->") + text.count("Dialogue:"), path.name)
    return text, parse_subtitles(text, path, language)


def _parse_lines(text: str, path: Path, tier: str | None) -> list[Cue]:
    """Spreadsheets and ELAN give their tables the extension .txt too."""
    if _has_header(text):
        with contextlib.suppress(NoHeaderError):
            rows = parse_caption_table({"": text}, path)
            if len({(row.video, row.language) for row in rows if row.cue.text}) > 1:
                raise BadFileError(f"{path.name} is a table of several videos or languages. Give it the extension .tsv")
            return in_time_order([row.cue for row in rows])
    lines = [line.strip() for line in text.split("\n")]
    if delimiter := table_delimiter(lines):
        return parse_bare_table(lines, delimiter, path.name, tier)
    numbered = ((number, " ".join(line.split())) for number, line in enumerate(lines, start=1) if line)
    sentences = list(itertools.islice(numbered, MAX_SENTENCES_PER_VIDEO + 1))
    require_no_stamps(sentences, path.name)
    return [Cue(sentence) for _, sentence in sentences]


def _has_header(text: str) -> bool:
    lines = text[:TOP_CHARACTERS].split("\n")
    return any(_is_header(line) for line in lines if len(line) < 500 and not line.rstrip().endswith((".", "?", "!")))


def _is_header(line: str) -> bool:
    cells = [cell.strip('" ').lower() for cell in re.split("[,;|\t]", line)]
    # In prose, a comma has a space after it, and words around it.
    is_prose = ", " in line and any(" " in cell for cell in cells)
    names_text = len(cells) > 1 and not set(cells).isdisjoint(TEXT_COLUMN["text"])
    return names_text and not is_prose and not any(map(is_time, cells))


def _checked(cues: Sequence[Cue], name: str) -> list[Cue]:
    sentences = [cue for cue in cues if cue.text]
    check_count(len(sentences), name)
    if not sentences:
        raise BadFileError(f"{name} is empty: it has no sentences")
    return sentences


def _check_cue_count(count: int, name: str) -> None:
    if count > MAX_CUES_PER_VIDEO:
        raise BadFileError(f"{name} has more than {MAX_CUES_PER_VIDEO:,} cues, the limit for one video")
