"""Gathers the captions or true times of a folder, chooses among those of each video, and reads them."""

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslsdata.corpus.captions.cues import Cue, check_count, from_programme_start, in_seconds, in_time_order, shifted
from sslsdata.corpus.captions.formats import SAVE_AS, substation_text
from sslsdata.corpus.captions.read import (
    CAPTION_FORMATS,
    RARE_FORMATS,
    SUBTITLE_FORMATS,
    TABLE_FORMATS,
    format_of,
    read_caption_table,
    read_captions,
    read_verbatim,
    subtitle_sentences,
)
from sslsdata.corpus.captions.sentences import regroup
from sslsdata.corpus.captions.spoken import written
from sslsdata.corpus.captions.tables import NoHeaderError
from sslsdata.corpus.captions.text import note, standard_tag
from sslsdata.corpus.folder.downloads import (
    find_chapters,
    has_machine_marks,
    in_section,
    is_listed_as_automatic,
    top_of,
)
from sslsdata.corpus.folder.files import Listing, NameMatch, VideoNames, is_video, list_files, readings, without_suffix
from sslsdata.corpus.folder.origins import DownloadInfo
from sslsdata.corpus.options import ChoiceOptions
from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.records import Clip, Piece, Span, normal_text, to_seconds
from sslsdata.video.subtitles import Track

_PAPERWORK = re.compile(
    r"(?:^|[\W_])(?:read_?me|licen[cs]es?|copying|copyright|notice|authors|citation|change(?:log|s)|notes?|todo"
    r"|requirements|urls?|links|archive|cookies|log|(?:md5|sha\d*|check)sums?)(?:$|[\W_])",
    re.IGNORECASE,
)
# Most JSON and XML files are no captions.
_MAY_BE_CAPTIONS = re.compile(r'"(?:segments|text|wireMagic|events)"|<(?:\w+:)?(?:tt|timedtext|sami)\b', re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """A caption file, the rows of a table that name one video, or a track of the video itself.

    `video` is the name as written, and `match` is what was found for it. A table is read at once, and so has
    `rows` or an `error`. `is_stray` marks a file that may well be something other than captions.
    `info` is the info.json of its video.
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
    info: DownloadInfo | None = None

    @property
    def fitting_video(self) -> str | None:
        return self.match.videos[0] if self.match and len(self.match.videos) == 1 else None


def sources_in(listing: Listing, videos: VideoNames, options: ChoiceOptions, *, is_beside: bool) -> list[Source]:
    """`is_beside` says that the files lie in the tree of the videos, where their folder tells which video is meant."""
    return [
        source
        for file_name, path in listing.files.items()
        if format_of(path) in CAPTION_FORMATS and not file_name.lower().endswith(".info.json")
        for source in _sources_of(file_name, path, videos, options, is_beside=is_beside)
    ]


def unread_files(listing: Listing, videos: VideoNames, options: ChoiceOptions, *, is_beside: bool) -> list[Source]:
    """The files of other formats that are named after a video, each with an `error` that says so."""
    named = (
        _named(file_name, path, videos, options, is_beside=is_beside)
        for file_name, path in listing.files.items()
        if format_of(path) not in CAPTION_FORMATS and not is_video(file_name)
    )
    return [_as_unread(source) for source in named if source.match]


def sources_at(given: Path, videos: VideoNames, options: ChoiceOptions, *, only_video: str | None) -> list[Source]:
    """In a folder or a file that the user named. One file is for the `only_video`, whatever its name."""
    if given.is_dir():
        return sources_in(list_files(given), videos, options, is_beside=False)
    sources = sources_in(Listing({given.name: given}, {}), videos, options, is_beside=False)
    if len(sources) != 1:
        return sources
    (source,) = sources
    if format_of(given) in ("json", "xml"):
        source = replace(source, error=None)
    if source.is_stray and source.error:
        raise UsageError(source.error)
    # A chapter keeps the match with its whole video, which tells whose clock the captions are on.
    if only_video and not source.is_named_by_cell and not find_chapters([only_video], lambda: [given.name]):
        source = replace(source, match=NameMatch((only_video,), 0))
    return [replace(source, is_stray=False)]


def require_captions_at(given: Path, flag: str) -> None:
    if not given.exists():
        raise UsageError(f"{flag} {given} does not exist")
    if given.is_file() and format_of(given) not in CAPTION_FORMATS:
        raise UsageError(f"{flag} {given} is not of a known format. {SAVE_AS}")


def track_sources(video: str, path: Path, tracks: Sequence[Track]) -> list[Source]:
    return [
        Source(path, name, video, NameMatch((video,), 0), standard_tag(track.language) or None, track=track)
        for track in tracks
        for name in [f"subtitle track {track.number} of {path.name}"]
    ]


def by_video(sources: Sequence[Source], options: ChoiceOptions) -> tuple[dict[str, list[Source]], list[Source]]:
    """Each video's closest sources, and the best under each name that belongs to no video.

    Formats that rank differently do not compete. With --caption-format, only that format is missed without a video.
    """
    fitting, unmatched = defaultdict(list), defaultdict(list)
    for source in sources:
        if source.fitting_video and not source.is_stray:
            kind = format_of(source.path)
            fitting[source.fitting_video, kind in options.formats, kind in RARE_FORMATS].append(source)
    matched: dict[str, list[Source]] = defaultdict(list)
    for (video, *_), rivals in fitting.items():
        matched[video] += _least(rivals, lambda source: source.match.distance if source.match else 0)
    taken = set(map(id, itertools.chain(*matched.values())))
    for source in sources:
        if not (source.is_stray or id(source) in taken) and format_of(source.path) in (
            options.formats or CAPTION_FORMATS
        ):
            unmatched[source.video].append(source)
    return dict(matched), [source for group in unmatched.values() for source in preferred(group, options)]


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


def _named(file_name: str, path: Path, videos: VideoNames, options: ChoiceOptions, *, is_beside: bool) -> Source:
    source = Source(path, file_name, "", None)
    for name, tag in readings(without_suffix(file_name), options.languages):
        source = Source(path, file_name, name, videos.match(name, any_folder=not is_beside), tag)
        if source.match:
            break
    return source


def _as_unread(source: Source) -> Source:
    return replace(source, is_stray=True, error=f"{source.path.name} is of a format that is not read. {SAVE_AS}")


def _sources_of(
    file_name: str, path: Path, videos: VideoNames, options: ChoiceOptions, *, is_beside: bool
) -> Iterator[Source]:
    source = _named(file_name, path, videos, options, is_beside=is_beside)
    if format_of(path) in ("json", "xml") and not (source.match and _MAY_BE_CAPTIONS.search(top_of(path))):
        yield _as_unread(source) if source.match else replace(source, is_stray=True)
        return
    # A .txt file that is named after no video may be a spreadsheet's table of all.
    is_lone_text = format_of(path) == "txt" and not source.match
    if (is_lone_text and _PAPERWORK.search(path.stem)) or path.name.startswith("~$"):  # The second is Excel's lock.
        yield replace(source, is_stray=True)
        return
    if format_of(path) not in TABLE_FORMATS and not is_lone_text:
        yield source
        return
    try:
        language = source.language or next(iter(options.languages), None)
        rows = read_caption_table(path, encoding=options.encoding, language=language)
    except BadFileError as error:
        is_stray = isinstance(error, NoHeaderError) or (format_of(path) == "xlsx" and not source.match)
        yield source if is_lone_text else replace(source, error=str(error), is_stray=is_stray)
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


def choose(sources: Sequence[Source], options: ChoiceOptions) -> Source:
    best = preferred(sources, options)
    if not best:
        found = ", ".join(f"{source.file_name} ({source.language})" for source in sources)
        raise BadFileError(f"no captions for --language {options.language}. Found {found}", Cause.NO_CAPTIONS)
    if len(best) > 1:
        raise BadFileError(_describe_rivals(best), Cause.SEVERAL_CAPTIONS)
    return best[0]


def preferred(sources: Sequence[Source], options: ChoiceOptions) -> list[Source]:
    """In any wanted language, captions that people wrote come first. Those without a tag come last."""
    asked_for = [source for source in sources if format_of(source.path) in options.formats]
    if 0 < len(asked_for) < len(sources) and (best := preferred(asked_for, options)):
        return best
    wanted = [standard_tag(language) for language in options.languages]

    def rank(source: Source) -> int | None:
        """`en` takes that very tag, and then a variety such as `en-GB`."""
        tag = standard_tag(source.language)
        fitting = (at for at, language in enumerate(wanted) if f"{tag}-".startswith(language + "-"))
        return next((2 * at + (tag != wanted[at]) for at in fitting), None)

    best = [source for source in sources if not wanted or rank(source) is not None]
    best = best or [source for source in sources if not standard_tag(source.language)]
    best = _least(best, lambda source: bool(source.track and source.track.problem))
    best = _least(best, lambda source: bool(source.track and source.track.is_forced))
    best = _least(best, lambda source: format_of(source.path) in RARE_FORMATS)
    best = _least(best, signs_of_machine)
    best = _least(best, lambda source: rank(source) or 0)
    # YouTube translates its automatic captions into every language, and marks the original.
    best = _least(best, lambda source: not (source.language or "").endswith("-orig"))
    if len({source.language for source in best}) == 1:
        best = _least(best, lambda source: not (source.track and source.track.is_default))
    return best[:1] if best and best[0].track and best[0].track.problem else best


def signs_of_machine(source: Source) -> int:
    """How many of the captions themselves and their info.json say that speech recognition or translation wrote them."""
    if not has_subtitles(source):
        return 0
    tag, info, track = source.language, source.info, source.track
    is_listed = tag and info and is_listed_as_automatic(tag, info, is_track=bool(track))
    return has_machine_marks(track or source.path) + bool(is_listed)


def _least(sources: list[Source], key: Callable[[Source], int]) -> list[Source]:
    if len(sources) < 2:
        return sources
    keys = [key(source) for source in sources]
    return [source for source, each in zip(sources, keys, strict=True) if each == min(keys)]


def _describe_rivals(sources: Sequence[Source]) -> str:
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
    if remedies:
        remedy = "Choose with " + " or ".join(remedies)
    elif sources[0].track:
        remedy = "Save one beside the video, with: ffmpeg -i FILE -map 0:s:NUMBER NAME.srt"
    else:
        remedy = "Remove all but one, or name one with --captions"
    return f"several captions match: {names}. {remedy}"


def read_source(source: Source, options: ChoiceOptions, *, keep_cues: bool, labelled: bool) -> list[Cue]:
    language = source.language or next(iter(options.languages), None)
    if source.error:
        raise BadFileError(source.error)
    if source.rows is not None:
        check_count(len(source.rows), source.file_name)
        if not any(cue.text for cue in source.rows):
            raise BadFileError(f"{source.file_name} has no sentences for {source.video}")
        return [written(cue, labelled=labelled) for cue in source.rows if cue.text]
    if track := source.track:
        if track.problem:
            raise BadFileError(f"{source.file_name} {track.problem}")
        cues = [_substation_cue(*cue) if track.is_substation else Cue(cue[2], cue[:2]) for cue in track.cues]
        return subtitle_sentences(cues, source.file_name, language=language, keep_cues=keep_cues, labelled=labelled)
    return read_captions(
        source.path,
        language=language,
        tier=options.tier,
        encoding=options.encoding,
        keep_cues=keep_cues,
        labelled=labelled,
        video=(source.fitting_video or "").rpartition("/")[2],
    )


def has_subtitles(source: Source) -> bool:
    return bool(source.track) or format_of(source.path) in SUBTITLE_FORMATS


def on_video_clock(
    cues: Sequence[Cue], source: Source, clip: Clip, section_start: float | None, *, is_whole: bool | None = None
) -> list[Cue]:
    """Subtitles count from the start of the file, as a player does. Tables count from its first frame, as we do.

    For a section or chapter, `is_whole` says that the captions are the whole video's. With None their times decide.
    """
    length, is_text = to_seconds(clip.span.length), source.rows is None and format_of(source.path) == "txt"
    if section_start is not None:
        last = max((cue.seconds[1] for cue in cues if cue.seconds), default=0)
        is_download = has_subtitles(source) and source.language and last > section_start
        if is_whole or (is_whole is None and (last > length + 2 or is_download)):
            note("Only part of the video was downloaded, so its captions were shifted by where that starts", clip.name)
            return in_section(cues, section_start, length)
    if source.rows is not None or is_text:
        cues = in_seconds(cues, length, source.file_name)
    cues = from_programme_start(cues, length, source.file_name)
    return shifted(cues, -clip.video.picture_start) if clip.video and (has_subtitles(source) or is_text) else cues


def _substation_cue(start: float, end: float, fields: str) -> Cue:
    *others, text = fields.split(",", 8)
    return Cue(substation_text(text), (start, end), track="".join(others[2:3]))


def read_truth(path: Path, pieces: Sequence[Piece], root: Path, options: ChoiceOptions) -> dict[str, list[Cue]]:
    """By video, with the written name for one that the pieces lack. A cue that has a problem is no truth either way."""
    require_captions_at(path, "--truth")
    videos: dict[str, list[Piece]] = {}
    for piece in pieces:
        videos.setdefault(piece.video, []).append(piece)
    only_video = pieces[0].video if len(videos) == 1 else None
    matched, strays = by_video(sources_at(path, VideoNames(videos, root), options, only_video=only_video), options)
    try:
        for source in strays:
            if source.error or source.match:
                raise BadFileError(source.error or describe_unmatched(source))
        if not matched:
            such = f"It has names such as {strays[0].video!r}" if strays else "It has no captions"
            raise UsageError(f"No video of {path} is in the workspace. {such}, and the workspace {min(videos)!r}.")
        truth = {name: _for_video(choose(sources, options), videos[name], options) for name, sources in matched.items()}
        return truth | {source.video: _read(source, options) for source in strays}
    except BadFileError as error:
        raise UsageError(f"--truth {path}: {error}") from None


def _read(source: Source, options: ChoiceOptions) -> list[Cue]:
    """Rows without text count, since they are the truth about a video without captions."""
    if source.rows is None or source.error:
        return read_source(source, options, keep_cues=True, labelled=True)
    return [written(cue, labelled=True) for cue in source.rows]


def _for_video(source: Source, pieces: Sequence[Piece], options: ChoiceOptions) -> list[Cue]:
    """True subtitles are read in the way that gives most of the pieces' texts: by cue, by sentence or verbatim."""
    clip = replace(pieces[0].clips[0], span=Span(0, max(piece.offset + piece.frames for piece in pieces)))
    language = source.language or next(iter(options.languages), None)

    def placed(cues: list[Cue]) -> list[Cue]:
        cues = on_video_clock(cues, source, clip, pieces[0].origin.section_start)
        if problem := next((cue.problem for cue in cues if cue.problem and cue.is_failure), None):
            raise BadFileError(problem)
        return [cue for cue in cues if cue.code not in (Cause.SOUND_TAG, Cause.OUTSIDE_SECTION)]

    def fit(cues: list[Cue]) -> int:
        return sum(map(len, texts.intersection(normal_text(cue.text) for cue in cues)))

    texts = {normal_text(text) for piece in pieces for text in piece.texts}
    cues = placed(_read(source, options))
    if not has_subtitles(source):
        return cues
    sentences = list(_regrouped(cues, language))
    verbatim = placed(read_verbatim(source.path, labelled=True, encoding=options.encoding, language=language))
    best = max(cues, sentences, verbatim, key=fit)
    if best is sentences:
        note("Regrouped into sentences like the captions, so edges inside a cue are estimates", source.file_name)
    return best


def _regrouped(cues: Sequence[Cue], language: str | None) -> Iterator[Cue]:
    """A sentence is no better than the cues that it is made of."""
    doubted = [(*cue.seconds, cue.problem) for cue in cues if cue.problem and cue.seconds]
    for sentence in regroup([replace(cue, problem=None) for cue in cues], language=language):
        start, end = sentence.seconds or (0, 0)
        yield replace(
            sentence, problem=next((why for first, last, why in doubted if first < end and start < last), None)
        )
