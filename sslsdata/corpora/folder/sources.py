"""Gathers the captions of a folder as sources, each of which is for one video, and chooses among rivals."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslsdata.captions.cues import Cue, in_time_order
from sslsdata.captions.read import TABLE_FORMATS, format_of, read_caption_table
from sslsdata.captions.tables import NoHeaderError
from sslsdata.corpora.folder.files import NameMatch, VideoNames, readings, without_suffix
from sslsdata.errors import BadFileError

_PAPERWORK = re.compile(
    r"(?:^|[\W_])(?:read_?me|licen[cs]es?|copying|copyright|notice|authors|citation|change(?:log|s)|notes?|todo"
    r"|requirements|urls?|links|archive|cookies|log|(?:md5|sha\d*|check)sums?)(?:$|[\W_])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Source:
    """A caption file, or the rows of a table that name one video.

    `video` is the name as written, and `match` is what was found for it. A table is read at once, and so has
    `rows` or an `error`. `is_stray` marks a file that may well be something other than captions.
    """

    path: Path
    file_name: str
    video: str
    match: NameMatch | None
    language: str | None = None
    rows: tuple[Cue, ...] | None = None
    error: str | None = None
    is_stray: bool = False
    is_named_by_cell: bool = False


def sources_in(
    file_name: str, path: Path, videos: VideoNames, *, is_beside: bool, language: str | None, encoding: str | None
) -> Iterator[Source]:
    """`is_beside` says that the file lies in the tree of the videos, where its folder tells which video is meant."""
    stem = without_suffix(file_name)
    source = Source(path, file_name, stem, None)
    for name, tag in readings(stem, language):
        source = replace(source, video=name, language=tag, match=videos.match(name, any_folder=not is_beside))
        if source.match:
            break
    if format_of(path) not in TABLE_FORMATS:
        yield replace(
            source, is_stray=format_of(path) == "txt" and not source.match and bool(_PAPERWORK.search(path.stem))
        )
        return
    try:
        rows = read_caption_table(path, encoding=encoding, language=source.language or language)
    except BadFileError as error:
        yield replace(source, error=str(error), is_stray=isinstance(error, NoHeaderError))
        return
    if not rows:
        yield replace(source, error=f"{path.name} is empty: it has no sentences")
    folder = posixpath.dirname(file_name)
    matches = {cell: _match_cell(cell, folder, videos) for cell in {row[0] for row in rows} if cell is not None}
    groups: dict[tuple[tuple[str, ...] | str | None, str | None], list[tuple[str | None, Cue]]] = defaultdict(list)
    for cell, row_language, cue in rows:
        match = source.match if cell is None else matches[cell]
        # `a` and `a.mp4` are one video, but `x/a` and `y/a` are two, even if only one video fits both.
        written = cell if match is None or match.distance == 2 else match.videos
        groups[written, row_language or source.language].append((cell, cue))
    for (_, row_language), group in groups.items():
        cell, cues = group[0][0], [cue for _, cue in group]
        named = source if cell is None else replace(source, video=cell, match=matches[cell], is_named_by_cell=True)
        yield replace(named, language=row_language, rows=tuple(in_time_order(cues)))


def _match_cell(cell: str, folder: str, videos: VideoNames) -> NameMatch | None:
    """A cell is a path from the table's folder or from the top. A table among videos speaks of those first."""
    name = cell.replace("\\", "/")
    if match := videos.match(posixpath.normpath(posixpath.join(folder, name)), any_folder=False):
        return match
    match = videos.match(name, any_folder=True)
    if match and "/" not in name and videos.has_folder(folder):
        below = tuple(video for video in match.videos if video.startswith(folder + "/"))
        return replace(match, videos=below) if below else None
    return match


def in_language(sources: Sequence[Source], language: str | None) -> list[Source]:
    """The sources with that very tag, or else with a variety of it (`en-GB` for `en`), or else with no tag."""
    if not language:
        return list(sources)
    wanted = language.lower().replace("_", "-")
    tags = [(source, (source.language or "").lower().replace("_", "-")) for source in sources]
    return (
        [source for source, tag in tags if tag == wanted]
        or [source for source, tag in tags if tag.startswith(wanted + "-")]
        or [source for source, tag in tags if not tag]
    )


def describe_rivals(sources: Sequence[Source]) -> str:
    languages = sorted({source.language for source in sources if source.language})
    formats = sorted({format_of(source.path) for source in sources})
    remedies = []
    if len({source.language for source in sources}) > 1:
        remedies.append(f"--language ({', '.join(languages)})")
    if len(formats) > 1:
        remedies.append(f"--caption-format ({', '.join(formats)})")
    names = ", ".join(
        source.file_name + (f" (rows for {source.video})" if source.is_named_by_cell else "") for source in sources
    )
    remedy = "Choose with " + " or ".join(remedies) if remedies else "Remove all but one, or name one with --captions"
    return f"several captions match: {names}. {remedy}"
