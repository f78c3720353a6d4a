"""A caption file of any kind, as sentences, and whether speech recognition made it.

Lines of text, table rows and ELAN annotations are sentences already, and keep their wording and times.
Only subtitles are cleaned and regrouped.
"""

import contextlib
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from sslsdata.corpus.captions.cache import remembered
from sslsdata.corpus.captions.cues import Cue, check_count, in_time_order
from sslsdata.corpus.captions.elan import read_annotations
from sslsdata.corpus.captions.parallel import require_one_track, with_runs
from sslsdata.corpus.captions.rows import (
    TEXT_COLUMN,
    CaptionRow,
    has_ranges,
    parse_bare_table,
    parse_caption_table,
    parse_ranges,
    table_delimiter,
)
from sslsdata.corpus.captions.sentences import regroup
from sslsdata.corpus.captions.spoken import spoken, without_remark
from sslsdata.corpus.captions.subtitles import join_halves, parse_blocks, parse_substation, unroll
from sslsdata.corpus.captions.tables import NoHeaderError, read_sheets
from sslsdata.corpus.captions.text import check_size, read_text
from sslsdata.corpus.captions.times import is_time, require_no_stamps
from sslsdata.errors import BadFileError
from sslsdata.records import MAX_SENTENCES_PER_VIDEO

TABLE_FORMATS = ("csv", "tsv", "xlsx")
SUBTITLE_FORMATS = ("srt", "vtt", "ass", "ssa")
CAPTION_FORMATS = ("txt", *SUBTITLE_FORMATS, "eaf", *TABLE_FORMATS)
MAX_FILE_MEGABYTES = 50
# Captions that appear word by word have a cue for each.
MAX_CUES_PER_VIDEO = 10 * MAX_SENTENCES_PER_VIDEO

_TOP_CHARACTERS = 4000
_BLOCKS = re.compile(r"^WEBVTT|^ *\d+ *\n+ *[\d:.,]+ *-+> *\d|^ *[\d:]+\d[.,]\d+ --> [\d:.,]+(?: \S+:\S+)* *$", re.M)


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
    with contextlib.suppress(OSError):  # The reader names the cause.
        check_size(path.name, path.stat().st_size, MAX_FILE_MEGABYTES)
    text = "" if format_of(path) == "eaf" else read_text(path, encoding=encoding, language=language)
    if (cues := _parse_subtitles(text, path)) is not None:
        is_stream = "X-TIMESTAMP-MAP" in text or text.count("WEBVTT") > 1
        return subtitle_sentences(
            cues, path.name, language=language, keep_cues=keep_cues, labelled=labelled, is_stream=is_stream
        )
    if format_of(path) == "eaf":
        cues = read_annotations(path, tier, video=video, estimate=not labelled)
    else:
        cues = _parse_lines(text, path, tier)
    return _checked([without_remark(cue, labelled=labelled) for cue in cues], path.name)


def subtitle_sentences(
    cues: Sequence[Cue], name: str, *, language: str | None, keep_cues: bool, labelled: bool, is_stream: bool = False
) -> list[Cue]:
    """From subtitles in the order of their file, with their markup."""
    _check_cue_count(len(cues), name)
    cues = unroll(in_time_order(with_runs(cues)))
    if is_stream or not labelled:
        cues = join_halves(cues, is_stream=is_stream)
    require_one_track(cues, name)
    cues = spoken([without_remark(cue, labelled=labelled, is_subtitle=True) for cue in cues])
    if not (keep_cues or labelled):
        cues = list(itertools.islice(regroup(cues, language=language), MAX_SENTENCES_PER_VIDEO + 1))
    return _checked(cues, name)


def read_caption_table(path: Path, *, encoding: str | None = None, language: str | None = None) -> list[CaptionRow]:
    """Raises NoHeaderError for a file that may be something else."""
    sheets = read_sheets(path, encoding=encoding, language=language)
    if format_of(path) == "txt" and not _has_header(sheets[""]):
        raise NoHeaderError(f"{path.name} is no table")
    return parse_caption_table(sheets, path)


def _parse_subtitles(text: str, path: Path) -> list[Cue] | None:
    """None for a file that holds sentences. Browsers and Notepad add .txt to the names of subtitle files."""
    _check_cue_count(text.count("-->") + text.count("Dialogue:"), path.name)
    kind, top = format_of(path), text[:_TOP_CHARACTERS]
    if kind in ("ass", "ssa") or top.lstrip().startswith("[Script Info]"):
        return parse_substation(text, path.name)
    if kind in SUBTITLE_FORMATS or _BLOCKS.search(top):
        return parse_blocks(text, path.name)
    if has_ranges(top):
        return parse_ranges(text, path.name)
    return None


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
    lines = text[:_TOP_CHARACTERS].split("\n")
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


_NAME = re.compile(r"[._-](?:auto|asr|orig)(?:\.\w+)*\.\w+$|\.a\.[a-z]{2,3}\.\w+$", re.IGNORECASE)
_TIMES = re.compile(rb"(\d\d)[.,](\d{3}) --> [\d:]+(\d\d)[.,](\d{3})")
_TIMED_WORD = re.compile(rb"\d><c>[ \x80-\xff]")
_SAMPLE_BYTES = 16_000


def is_automatic(path: Path) -> bool:
    """By the name, or by YouTube's marks: a time for each word, or cues of 10 ms, which outlive conversion to SRT.

    Roll-up captions from television have neither: their times fall inside words, and their short cues last longer.
    """
    if path.suffix.lower() not in (".srt", ".vtt", ".ass"):
        return False
    if path.name.count(".") > 1 and _NAME.search(path.name[path.name.index(".") :]):
        return True
    try:
        with path.open("rb") as file:
            sample = file.read(_SAMPLE_BYTES).replace(b"\0", b"")
    except OSError:  # The reader names the cause.
        return False
    lengths = [(int(times[2] + times[3]) - int(times[0] + times[1])) % 60_000 for times in _TIMES.findall(sample)]
    return 2 * len(_TIMED_WORD.findall(sample)) > sample.count(b"><c>") or 4 * lengths.count(10) > len(lengths)
