"""Gathers the captions of a folder as sources, each of which is for one video."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslsdata.captions.cues import Cue, in_time_order
from sslsdata.captions.languages import standard_tag
from sslsdata.captions.read import CAPTION_FORMATS, TABLE_FORMATS, format_of, read_caption_table
from sslsdata.captions.tables import NoHeaderError
from sslsdata.corpora.folder.files import Listing, NameMatch, VideoNames, list_files, readings, without_suffix
from sslsdata.corpora.folder.options import ChoiceOptions
from sslsdata.errors import BadFileError, UsageError
from sslsdata.video.subtitles import Track

_PAPERWORK = re.compile(
    r"(?:^|[\W_])(?:read_?me|licen[cs]es?|copying|copyright|notice|authors|citation|change(?:log|s)|notes?|todo"
    r"|requirements|urls?|links|archive|cookies|log|(?:md5|sha\d*|check)sums?)(?:$|[\W_])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Source:
    """A caption file, the rows of a table that name one video, or a track of the video itself.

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
    track: Track | None = None

    @property
    def fitting_video(self) -> str | None:
        return self.match.videos[0] if self.match and len(self.match.videos) == 1 else None


def sources_in(listing: Listing, videos: VideoNames, options: ChoiceOptions, *, is_beside: bool) -> list[Source]:
    """`is_beside` says that the files lie in the tree of the videos, where their folder tells which video is meant."""
    return [
        source
        for file_name, path in listing.files.items()
        if format_of(path) in (options.formats or CAPTION_FORMATS)
        for source in _sources_of(file_name, path, videos, options, is_beside=is_beside)
    ]


def sources_at(given: Path, videos: VideoNames, options: ChoiceOptions, *, only_video: str | None) -> list[Source]:
    """In a folder or a file that the user named. One file is for the `only_video`, whatever its name."""
    if given.is_dir():
        return sources_in(list_files(given), videos, options, is_beside=False)
    sources = sources_in(Listing({given.name: given}, {}), videos, options, is_beside=False)
    if len(sources) != 1:
        return sources
    (source,) = sources
    if source.is_stray and source.error:
        raise UsageError(source.error)
    if only_video and not source.is_named_by_cell:
        source = replace(source, match=NameMatch((only_video,), 0))
    return [replace(source, is_stray=False)]


def require_captions_at(given: Path, flag: str) -> None:
    if not given.exists():
        raise UsageError(f"{flag} {given} does not exist")
    if given.is_file() and format_of(given) not in CAPTION_FORMATS:
        raise UsageError(f"{flag} {given} is not of a known format. Save it as one of {', '.join(CAPTION_FORMATS)}")


def track_sources(video: str, path: Path, tracks: Sequence[Track]) -> list[Source]:
    return [
        Source(path, name, video, NameMatch((video,), 0), standard_tag(track.language) or None, track=track)
        for track in tracks
        for name in [f"subtitle track {track.number} of {path.name}"]
    ]


def by_video(sources: Sequence[Source]) -> tuple[dict[str, list[Source]], dict[str, list[Source]]]:
    """Each video's closest sources, and by their written name those that belong to no video."""
    sources = [source for source in sources if not source.is_stray]
    closest: dict[str, int] = {}
    for source in sources:
        if source.match and (video := source.fitting_video):
            closest[video] = min(source.match.distance, closest.get(video, source.match.distance))
    matched, unmatched = defaultdict(list), defaultdict(list)
    for source in sources:
        if source.match and (video := source.fitting_video) and closest[video] == source.match.distance:
            matched[video].append(source)
        else:
            unmatched[source.video].append(source)
    return dict(matched), dict(unmatched)


def describe_unmatched(source: Source) -> str:
    if source.match and len(videos := source.match.videos) > 1:
        listed = ", ".join(videos[:5]) + (" and more" if len(videos) > 5 else "")
        return f"{source.file_name} fits several videos: {listed}. Add the subfolder"
    if source.match:
        return f"no video for {source.file_name}: other captions fit {source.match.videos[0]} better"
    if source.rows and not source.is_named_by_cell:
        return f"{source.file_name} has no column named video, and no video named {source.video} was found"
    if source.video:
        return f"no video named {source.video} was found for {source.file_name}"
    return f"a row of {source.file_name} names no video"


def _sources_of(
    file_name: str, path: Path, videos: VideoNames, options: ChoiceOptions, *, is_beside: bool
) -> Iterator[Source]:
    stem = without_suffix(file_name)
    source = Source(path, file_name, stem, None)
    for name, tag in readings(stem, options.languages):
        source = replace(source, video=name, language=tag, match=videos.match(name, any_folder=not is_beside))
        if source.match:
            break
    # A .txt file that is named after no video may be a spreadsheet's table of all.
    is_lone_text = format_of(path) == "txt" and not source.match
    if is_lone_text and _PAPERWORK.search(path.stem):
        yield replace(source, is_stray=True)
        return
    if format_of(path) not in TABLE_FORMATS and not is_lone_text:
        yield source
        return
    try:
        language = source.language or next(iter(options.languages), None)
        rows = read_caption_table(path, encoding=options.encoding, language=language)
    except BadFileError as error:
        yield source if is_lone_text else replace(source, error=str(error), is_stray=isinstance(error, NoHeaderError))
        return
    if not any(row.cue.text or row.cue.seconds for row in rows):
        yield replace(source, error=f"{path.name} is empty: it has no sentences")
    folder = posixpath.dirname(file_name)
    matches = {cell: _match_cell(cell, folder, videos) for cell in {row.video for row in rows} if cell is not None}
    groups: dict[tuple[tuple[str, ...] | str | None, str | None], list[tuple[str | None, Cue]]] = defaultdict(list)
    for cell, row_language, cue in ((row.video, row.language, row.cue) for row in rows):
        match = source.match if cell is None else matches[cell]
        # `a` and `a.mp4` are one video, but `x/a` and `y/a` are two, even if only one video fits both.
        written = cell if match is None or match.has_other_folders else match.videos
        groups[written, row_language or source.language].append((cell, cue))
    for (_, row_language), group in groups.items():
        cell, cues = group[0][0], [cue for _, cue in group]
        named = source if cell is None else replace(source, video=cell, match=matches[cell], is_named_by_cell=True)
        # Totals and notes below a table have no text, and name no video.
        if any(cue.text or (cue.seconds and named.match) for cue in cues):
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
