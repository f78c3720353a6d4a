"""A caption file of any kind, as sentences.

Lines of text, table rows and ELAN annotations are sentences already, and keep their wording and times.
Only subtitles are cleaned and regrouped.
"""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sslsdata.corpus.captions.cache import remembered
from sslsdata.corpus.captions.cues import Cue, check_count, in_time_order
from sslsdata.corpus.captions.elan import read_annotations
from sslsdata.corpus.captions.formats import format_of, parse_stl, parse_subtitles, substation_text
from sslsdata.corpus.captions.rows import read_lines
from sslsdata.corpus.captions.sentences import language_of, regroup
from sslsdata.corpus.captions.spoken import as_doubted, in_reading_order, spoken, without_remark, written
from sslsdata.corpus.captions.subtitles import as_one_track, join_halves, one_at_a_time, plain_lines, unroll, with_runs
from sslsdata.corpus.captions.text import join_lines, read_bytes, read_text
from sslsdata.errors import BadFileError
from sslsdata.records import MAX_SENTENCES_PER_VIDEO
from sslsdata.video.tracks import Track

MAX_FILE_MEGABYTES = 50
# Captions that appear word by word have a cue for each.
MAX_CUES_PER_VIDEO = 10 * MAX_SENTENCES_PER_VIDEO


@remembered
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
        return _sentences(cues, path.name, language, keep_cues=keep_cues, labelled=labelled, is_stream=is_stream)
    if format_of(path) == "eaf":
        cues = read_annotations(path, tier, video=video, estimate=not labelled)
    else:
        cues = read_lines(path, text, tier, encoding, language)
    return checked([written(cue, labelled=labelled) for cue in cues], path.name)


@remembered
def read_verbatim(path: Path, *, labelled: bool, encoding: str | None = None, language: str | None = None) -> list[Cue]:
    """Every subtitle as BOBSL's scorer counts it: sounds and lyrics stay, and any square brackets make it no label."""
    cues = []
    for cue in in_time_order(_read(path, encoding, language)[1] or []):
        text = join_lines(plain_lines(cue.text))
        cue = replace(cue, text=re.sub(r" ?\[[^\[\]]*\]", "", text).strip() or text)
        cues.append(as_doubted(cue, remark[0]) if labelled and (remark := re.search(r"\[.*\]", text)) else cue)
    return checked(cues, path.name)


def _sentences(
    cues: Sequence[Cue], name: str, language: str | None, *, keep_cues: bool, labelled: bool, is_stream: bool = False
) -> list[Cue]:
    """From subtitles in the order of their file, with their markup. Cues that have no words to sign come last."""
    check_count(len(cues), name, "cues", MAX_CUES_PER_VIDEO)
    cues = in_reading_order(unroll(in_time_order(with_runs(cues))))
    if is_stream or not labelled:
        cues = join_halves(cues, is_stream=is_stream)
    cues = [without_remark(cue, labelled=labelled, is_subtitle=True) for cue in as_one_track(cues, name)]
    cues, dropped = spoken(cues if labelled else one_at_a_time(cues), language_of(cues, language))
    if not (keep_cues or labelled):
        cues = list(itertools.islice(regroup(cues, language=language), MAX_SENTENCES_PER_VIDEO + 1))
    return checked(cues, name) + dropped if cues else checked(dropped, name)


def read_track(track: Track, name: str, language: str | None, *, keep_cues: bool, labelled: bool) -> list[Cue]:
    if track.problem:
        raise BadFileError(f"{name} {track.problem}")
    cues = []
    for start, end, text in track.cues:
        *fields, text = text.split(",", 8) if track.is_substation else [text]
        cues.append(Cue(substation_text(text) if fields else text, (start, end), track="".join(fields[2:3])))
    return _sentences(cues, name, language, keep_cues=keep_cues, labelled=labelled)


def _read(path: Path, encoding: str | None, language: str | None) -> tuple[str, list[Cue] | None]:
    """The file's text, and its cues if it holds subtitles."""
    cues = parse_stl(read_bytes(path, MAX_FILE_MEGABYTES), path.name)
    if cues is not None or format_of(path) == "eaf":
        return "", cues
    text = read_text(path, encoding=encoding, language=language)
    check_count(text.count("-->") + text.count("Dialogue:"), path.name, "cues", MAX_CUES_PER_VIDEO)
    return text, parse_subtitles(text, path, language)


def checked(cues: Sequence[Cue], name: str) -> list[Cue]:
    sentences = [cue for cue in cues if cue.text]
    check_count(len(sentences), name)
    if not sentences:
        raise BadFileError(f"{name} is empty: it has no sentences")
    return sentences
