"""Gathers the captions or true times of a folder, chooses among those of each video, and reads them."""

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sslsdata.corpus.captions.cues import Cue, from_programme_start, in_seconds, in_time_order, shifted
from sslsdata.corpus.captions.formats import CAPTION_FORMATS, RARE_FORMATS, SAVE_AS, TABLE_FORMATS, format_of
from sslsdata.corpus.captions.read import checked, read_captions, read_track, read_verbatim
from sslsdata.corpus.captions.rows import read_caption_table
from sslsdata.corpus.captions.sentences import regroup
from sslsdata.corpus.captions.spoken import written
from sslsdata.corpus.captions.tables import NoHeaderError
from sslsdata.corpus.captions.text import note, standard_tag
from sslsdata.corpus.folder import downloads
from sslsdata.corpus.folder.downloads import DownloadInfo
from sslsdata.corpus.folder.files import NameMatch, VideoNames, is_video, list_files, readings, without_suffix
from sslsdata.corpus.options import ChoiceOptions
from sslsdata.errors import BadFileError, Cause, UsageError, blaming
from sslsdata.messages import some_of
from sslsdata.records import Clip, Piece, Span, grouped, normal_text, to_seconds
from sslsdata.video.tracks import Track

_PAPERWORK = re.compile(
    r"(?:^|[\W_])(?:read_?me|licen[cs]es?|copying|copyright|notice|authors|citation|change(?:log|s)|notes?|todo"
    r"|requirements|urls?|links|archive|cookies|log|(?:md5|sha\d*|check)sums?)(?:$|[\W_])",
    re.IGNORECASE,
)
# Most JSON and XML files have none of these, and hold no subtitles.
_SUBTITLE_FIELDS = re.compile(r'(?i)"(?:segments|text|wireMagic|events)"|<(?:\w+:)?(?:tt|timedtext|sami)\b')
# What lies beside a video under its name, and never holds captions.
_NO_TEXT = re.compile(r"jpe?g|png|webp|gif|avif|bmp|description|nfo|url|m4a|mp3|opus|wav|flac|aac|np[yz]|mat|pose")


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

    @property
    def has_subtitles(self) -> bool:
        return format_of(self.path) not in ("txt", "eaf", *TABLE_FORMATS)

    def signs_of_machine(self) -> int:
        """How many of the captions and their info.json say that speech recognition or translation wrote them."""
        tag, info, track = self.language, self.info, self.track
        is_listed = (
            self.has_subtitles and tag and info and downloads.is_listed_as_automatic(tag, info, is_track=bool(track))
        )
        return self.rows is None and downloads.has_machine_marks(track or self.path) + bool(is_listed)

    def decoding(self, options: ChoiceOptions) -> dict[str, Any]:
        return options.decoding | ({"language": self.language} if self.language else {})

    def read(self, options: ChoiceOptions, *, keep_cues: bool, labelled: bool) -> list[Cue]:
        how: dict[str, Any] = self.decoding(options) | {"keep_cues": keep_cues, "labelled": labelled}
        if self.error:
            raise BadFileError(self.error)
        if self.rows is not None:
            return checked([written(cue, labelled=labelled) for cue in self.rows], f"{self.file_name} ({self.video})")
        if self.track:
            return read_track(self.track, self.file_name, how["language"], keep_cues=keep_cues, labelled=labelled)
        return read_captions(self.path, tier=options.tier, video=posixpath.basename(self.fitting_video or ""), **how)

    def on_clock_of(self, clip: Clip, cues: list[Cue], start: float | None, is_whole: bool | None = None) -> list[Cue]:
        """Subtitles count from the start of the file, as a player does. Tables count from its first frame, as we do.

        A section or chapter has a `start`, and `is_whole` says that the cues are the whole video's. With None their
        times decide.
        """
        length, is_text = to_seconds(clip.span.length), self.rows is None and format_of(self.path) == "txt"
        if start is not None:
            last = max((cue.seconds[1] for cue in cues if cue.seconds), default=0)
            is_download = self.has_subtitles and self.language and last > start
            if is_whole or (is_whole is None and (last > length + 2 or is_download)):
                note("Only part of the video was downloaded, so its captions were shifted to its start", clip.name)
                return downloads.in_section(cues, start, length)
            if is_whole is None and last and start:
                note("Only part of the video was downloaded, and its captions were taken to be of that part", clip.name)
        if self.rows is not None or is_text:
            cues = in_seconds(cues, length, self.file_name)
        cues = from_programme_start(cues, length, self.file_name)
        return shifted(cues, -clip.video.picture_start) if clip.video and (self.has_subtitles or is_text) else cues

    def why_unmatched(self) -> str:
        if self.fitting_video:
            return f"no video for {self.file_name}: other captions fit {self.fitting_video} better"
        if self.match:
            return f"{self.file_name} fits several videos: {some_of(self.match.videos)}. Add the subfolder"
        if self.rows and not self.is_named_by_cell:
            return f"{self.file_name} has no column named video, and no video named {self.video} was found"
        if self.video:
            return f"no video named {self.video} was found for {self.file_name}"
        return f"a row of {self.file_name} names no video"


def sources_in(
    files: Mapping[str, Path], videos: VideoNames, options: ChoiceOptions, *, is_beside: bool
) -> list[Source]:
    """`is_beside` says that the files lie in the tree of the videos, where their folder tells which video is meant."""
    sources = []
    for file_name, path in files.items():
        if is_video(file_name) or _NO_TEXT.fullmatch(format_of(path)) or file_name.lower().endswith(".info.json"):
            continue
        for name, tag in readings(without_suffix(file_name), options.languages):
            source = Source(path, file_name, name, match := videos.match(name, any_folder=not is_beside), tag)
            if match:
                break
        kind = format_of(path)
        is_other = kind in ("json", "xml") and not (match and _SUBTITLE_FIELDS.search(downloads.top_of(path)))
        if kind not in CAPTION_FORMATS or is_other:
            error = f"{path.name} is of a format that is not read. {SAVE_AS}"
            sources.append(replace(source, is_stray=True, error=error if match else None))
        elif kind == "txt" and not match and _PAPERWORK.search(path.stem):
            sources.append(replace(source, is_stray=True))
        elif kind in TABLE_FORMATS or (kind == "txt" and not match):  # The second may be a spreadsheet's table of all.
            sources += _in_table(source, videos, options)
        else:
            sources.append(source)
    return sources


def sources_at(
    given: Path, flag: str, videos: VideoNames, options: ChoiceOptions, only_video: str | None
) -> list[Source]:
    """In a folder or a file that the user named. One file is for the `only_video`, whatever its name."""
    if not given.exists():
        raise UsageError(f"{flag} {given} does not exist")
    if given.is_file() and format_of(given) not in CAPTION_FORMATS:
        raise UsageError(f"{flag} {given} is not of a known format. {SAVE_AS}")
    sources = sources_in(list_files(given), videos, options, is_beside=False)
    if given.is_dir() or len(sources) != 1:
        return sources
    source = replace(sources[0], error=None) if format_of(given) in ("json", "xml") else sources[0]
    if source.is_stray and source.error:
        raise UsageError(source.error)
    # A chapter keeps the match with its whole video, which tells whose clock the captions are on.
    if only_video and not source.is_named_by_cell and not downloads.find_chapters([only_video], [given.name]):
        source = replace(source, match=NameMatch((only_video,), 0))
    return [replace(source, is_stray=False)]


def by_video(sources: Sequence[Source], options: ChoiceOptions) -> tuple[dict[str, list[Source]], list[Source]]:
    """Each video's closest sources, and the best under each name that belongs to no video.

    Formats that rank differently do not compete. With --caption-format, only that format is missed without a video.
    """
    fitting, matched, unmatched = defaultdict(list), defaultdict[str, list[Source]](list), defaultdict(list)
    for source in (sources := [source for source in sources if not source.is_stray]):
        if source.fitting_video:
            kind = format_of(source.path)
            fitting[source.fitting_video, kind in options.formats, kind in RARE_FORMATS].append(source)
    for (video, *_), rivals in fitting.items():
        matched[video] += _least(rivals, lambda source: source.match.distance if source.match else 0)
    taken = set(map(id, itertools.chain(*matched.values())))
    for source in sources:
        if id(source) not in taken and format_of(source.path) in (options.formats or CAPTION_FORMATS):
            unmatched[source.video].append(source)
    return dict(matched), [source for group in unmatched.values() for source in preferred(group, options)]


def _in_table(table: Source, videos: VideoNames, options: ChoiceOptions) -> Iterator[Source]:
    """One source for each video and language that the rows name."""
    try:
        rows = read_caption_table(table.path, **table.decoding(options))
    except BadFileError as error:
        is_stray = isinstance(error, NoHeaderError) or (format_of(table.path) == "xlsx" and not table.match)
        yield table if format_of(table.path) == "txt" else replace(table, error=str(error), is_stray=is_stray)
        return
    if not any(row.cue.text or row.cue.seconds for row in rows):
        yield replace(table, error=f"{table.path.name} is empty: it has no sentences")
    named, groups = dict[str | None, Source]({None: table}), defaultdict(list)
    for row in rows:
        if row.video is not None and row.video not in named:
            match = _match_cell(row.video, posixpath.dirname(table.file_name), videos)
            named[row.video] = replace(table, video=row.video, match=match, is_named_by_cell=True)
        match = named[row.video].match
        # `a` and `a.mp4` are one video, but `x/a` and `y/a` are two, even if only one video fits both.
        video = match.videos if match and match.folder_distance < 2 else row.video
        groups[video, row.language or table.language].append(row)
    for (_, language), group in groups.items():
        source, cues = named[group[0].video], [row.cue for row in group]
        # Totals and notes below a table have no text, and name no video.
        if any(cue.text or (cue.seconds and source.match) for cue in cues):
            yield replace(source, language=language, rows=tuple(in_time_order(cues)))


def _match_cell(cell: str, folder: str, videos: VideoNames) -> NameMatch | None:
    """A cell is a path from the table's folder or from the top. A table among videos speaks of those first."""
    name = cell.replace("\\", "/")
    if match := videos.match(posixpath.normpath(posixpath.join(folder, name)), any_folder=False):
        return match
    match = videos.match(name, any_folder=True)
    if match and "/" not in name and folder in videos.folders:
        below = tuple(video for video in match.videos if video.startswith(folder + "/"))
        return replace(match, videos=below) if below else None
    return match


def choose(sources: Sequence[Source], options: ChoiceOptions) -> Source:
    """The one best source. Where there is none, the error names the option that chooses."""
    if len(best := preferred(sources, options)) == 1:
        return best[0]
    if not best:
        found = ", ".join(f"{source.file_name} ({source.language})" for source in sources)
        raise BadFileError(f"no captions for --language {options.language}. Found {found}", Cause.NO_CAPTIONS)
    choices: dict[str, set[str | None]] = {
        "--language": {each.language for each in best},
        "--caption-format": {format_of(each.path) for each in best},
    }
    flags = [f"{flag} ({', '.join(sorted(filter(None, found)))})" for flag, found in choices.items() if len(found) > 1]
    if flags:
        remedy = f"Choose with {' or '.join(flags)}"
    elif best[0].track:
        remedy = "Save one beside the video, with: ffmpeg -i FILE -map 0:s:NUMBER NAME.srt"
    else:
        remedy = "Remove all but one, or name one with --captions"
    names = ", ".join(each.file_name + f" (rows for {each.video})" * each.is_named_by_cell for each in best)
    raise BadFileError(f"several captions match: {names}. {remedy}", Cause.SEVERAL_CAPTIONS)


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
    best = _least(best, Source.signs_of_machine)
    best = _least(best, lambda source: rank(source) or 0)
    # YouTube translates its automatic captions into every language, and marks the original.
    best = _least(best, lambda source: not (source.language or "").endswith("-orig"))
    if len({source.language for source in best}) == 1:
        best = _least(best, lambda source: not (source.track and source.track.is_default))
    return best[:1] if best and best[0].track and best[0].track.problem else best


def _least(sources: list[Source], key: Callable[[Source], int]) -> list[Source]:
    if len(sources) < 2:
        return sources
    keys = [key(source) for source in sources]
    return [source for source, each in zip(sources, keys, strict=True) if each == min(keys)]


def read_truth(path: Path, pieces: Sequence[Piece], root: Path, options: ChoiceOptions) -> dict[str, list[Cue]]:
    """By video, with the written name for one that the pieces lack. A cue that has a problem is no truth either way."""
    videos = grouped((piece.video, piece) for piece in pieces)
    only_video = pieces[0].video if len(videos) == 1 else None
    matched, strays = by_video(sources_at(path, "--truth", VideoNames(videos, root), options, only_video), options)
    with blaming(f"--truth {path}"):
        if wrong := next((source for source in strays if source.error or source.match), None):
            raise BadFileError(wrong.error or wrong.why_unmatched())
        if not matched:
            such = f"It has names such as {strays[0].video!r}" if strays else "It has no captions"
            raise BadFileError(f"No video of it is in the workspace. {such}, and the workspace {min(videos)!r}.")
        truth = {name: _truth_of(videos[name], choose(sources, options), options) for name, sources in matched.items()}
        return truth | {source.video: _labels(source, options) for source in strays}


def _labels(source: Source, options: ChoiceOptions) -> list[Cue]:
    """Rows without text count, since they are the truth about a video without captions."""
    rows = [written(cue, labelled=True) for cue in source.rows or ()]
    return rows or source.read(options, keep_cues=True, labelled=True)


def _truth_of(pieces: Sequence[Piece], source: Source, options: ChoiceOptions) -> list[Cue]:
    """True subtitles are read in the way that gives most of the pieces' texts: by cue, by sentence or verbatim."""
    clip = replace(pieces[0].clips[0], span=Span(0, max(piece.offset + piece.frames for piece in pieces)))
    texts, decoding = {normal_text(text) for piece in pieces for text in piece.texts}, source.decoding(options)

    def placed(cues: list[Cue]) -> list[Cue]:
        cues = source.on_clock_of(clip, cues, pieces[0].origin.section_start)
        if problem := next((cue.problem for cue in cues if cue.problem and cue.is_failure), None):
            raise BadFileError(problem)
        return [cue for cue in cues if cue.code not in (Cause.SOUND_TAG, Cause.OUTSIDE_SECTION)]

    cues = placed(_labels(source, options))
    if not source.has_subtitles or texts <= {normal_text(cue.text) for cue in cues}:
        return cues
    # A sentence is no better than the cues that it is made of.
    sentences, doubted = [], [(*cue.seconds, cue.problem) for cue in cues if cue.problem and cue.seconds]
    for sentence in regroup([replace(cue, problem=None) for cue in cues], language=decoding["language"]):
        start, end = sentence.seconds or (0, 0)
        problem = next((why for first, last, why in doubted if first < end and start < last), None)
        sentences.append(replace(sentence, problem=problem))
    verbatim = placed(read_verbatim(source.path, labelled=True, **decoding))
    best = max(cues, sentences, verbatim, key=lambda way: sum(map(len, texts & {normal_text(cue.text) for cue in way})))
    if best is sentences:
        note("Regrouped into sentences like the captions, so edges inside a cue are estimates", source.file_name)
    return best
