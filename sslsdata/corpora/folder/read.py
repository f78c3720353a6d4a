"""A user's own folder: videos at any depth, with captions of any kind beside them or in a folder of their own.

Each video is one piece. Caption times are cues, unless the user says that they are the true times of the signing.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sslsdata.captions.cues import Cue, check_count
from sslsdata.captions.read import CAPTION_FORMATS, format_of, read_captions
from sslsdata.corpora.corpus import Corpus, Measure
from sslsdata.corpora.folder.files import Listing, NameMatch, VideoNames, is_video, list_files, without_suffix
from sslsdata.corpora.folder.sentences import place_sentences
from sslsdata.corpora.folder.sources import Source, describe_rivals, in_language, sources_in
from sslsdata.corpora.imported import find_features
from sslsdata.corpora.options import BuildOptions
from sslsdata.corpora.splits import split_of
from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import Piece, Rejection
from sslsdata.video.probe import VIDEO_SUFFIXES


def read(options: BuildOptions, measure: Measure) -> Corpus:
    """The root is a folder or one video. A recording that has features counts as present without a video file."""
    root = options.root
    _require_inputs(root, options)
    is_folder = root.is_dir()
    listing = list_files(root if is_folder else root.parent, recursive=is_folder)
    videos = _recordings(listing, find_features(options.features) if options.features else ())
    # The neighbours of a single video are known too, so that their captions are not taken for its own.
    names = VideoNames(videos, root) if is_folder else VideoNames([*videos, root.stem], root.parent)
    if not is_folder:
        videos = {root.stem: [root]}
    if not videos:
        raise UsageError(f"no videos in {root} or its subfolders. Looked for {', '.join(sorted(VIDEO_SUFFIXES))}")

    sources = _find_sources(root, listing, names, options)
    by_video, rejected = _assign(sources, options, report_unmatched=is_folder)
    rejected += [Rejection(name, None, f"the folder cannot be read: {why}") for name, why in listing.unreadable.items()]
    hints = _hints(sources)
    captions: dict[str, list[Cue]] = {}
    for name, paths in sorted(videos.items()):
        try:
            if name in by_video:
                cues = _read(_choose(by_video[name], options), options)
            elif options.uncaptioned:
                cues = []
            else:
                raise BadFileError(_describe_missing(name, hints, options))
        except BadFileError as error:
            rejected.append(Rejection(name, None, str(error)))
            continue
        if len(paths) > 1:
            files = " and ".join(path.name for path in paths)
            rejected += _reject_all(name, cues, f"the videos {files} have the same name. Rename or remove one")
        elif _printable(name) != name:
            rejected += _reject_all(name, cues, "the video's name is not valid Unicode. Rename it")
        else:
            captions[name] = cues

    clips = measure({name: videos[name][0] if videos[name] else None for name in captions})
    pieces = []
    for name, cues in captions.items():
        if isinstance(clip := clips[name], str):
            rejected += _reject_all(name, cues, clip)
            continue
        sentences, left_out = place_sentences(name, cues, clip.span.length, labelled=options.labelled)
        rejected += left_out
        if sentences or not cues:
            pieces.append(Piece(name, name, split_of(name), (clip,), sentences))
    printable = (replace(row, video=_printable(row.video), reason=_printable(row.reason)) for row in rejected)
    return Corpus(tuple(pieces), tuple(sorted(printable, key=lambda row: row.video)))


def _require_inputs(root: Path, options: BuildOptions) -> None:
    formats = ", ".join(CAPTION_FORMATS)
    if not root.exists():
        raise UsageError(f"{root} does not exist. Give a folder of videos, or one video")
    if root.is_file() and format_of(root) in CAPTION_FORMATS:
        raise UsageError(f"{root} is a caption file. Give the videos, and name the captions with --captions")
    if options.captions and not options.captions.exists():
        raise UsageError(f"--captions {options.captions} does not exist")
    if options.captions and options.captions.is_file() and format_of(options.captions) not in CAPTION_FORMATS:
        raise UsageError(f"--captions {options.captions} is not of a known format. Save it as one of {formats}")


def _recordings(listing: Listing, feature_names: Collection[str]) -> dict[str, list[Path]]:
    """Each recording's video files. Features in `train/a.npy` and the video `a.mp4` are one recording."""
    videos: dict[str, list[Path]] = defaultdict(list)
    for file_name, path in listing.files.items():
        if is_video(file_name):
            videos[without_suffix(file_name)].append(path)
    stems = {name.rpartition("/")[2] for name in videos}
    return {name: [] for name in feature_names if name not in stems and name.rpartition("/")[2] not in videos} | videos


def _find_sources(root: Path, listing: Listing, names: VideoNames, options: BuildOptions) -> list[Source]:
    given = options.captions
    is_one_file = given is not None and not given.is_dir()
    is_beside = given is None and (not root.is_dir() or any(map(is_video, listing.files)))
    if given is not None:
        listing = Listing({given.name: given}, {}) if is_one_file else list_files(given)
    formats = options.formats or CAPTION_FORMATS
    sources = [
        source
        for file_name, path in listing.files.items()
        if format_of(path) in formats
        for source in sources_in(
            file_name, path, names, is_beside=is_beside, language=options.language, encoding=options.encoding
        )
    ]
    if is_one_file and len(sources) == 1:
        (source,) = sources
        if source.is_stray and source.error:
            raise UsageError(source.error)
        if not root.is_dir() and not source.is_named_by_cell:
            source = replace(source, match=NameMatch((root.stem,), 0))
        return [replace(source, is_stray=False)]
    return sources


def _assign(
    sources: Sequence[Source], options: BuildOptions, *, report_unmatched: bool
) -> tuple[dict[str, list[Source]], list[Rejection]]:
    """Each video's closest sources, and the sentences of those that belong to no video."""
    closest: dict[str, int] = {}
    for source in sources:
        if source.match and len(source.match.videos) == 1 and not source.is_stray:
            video = source.match.videos[0]
            closest[video] = min(source.match.distance, closest.get(video, source.match.distance))
    by_video, unmatched = defaultdict(list), defaultdict(list)
    for source in sources:
        if source.is_stray:
            continue
        if source.match and len(source.match.videos) == 1 and closest[source.match.videos[0]] == source.match.distance:
            by_video[source.match.videos[0]].append(source)
        elif report_unmatched:
            unmatched[source.video].append(source)
    rejected = []
    for source in (source for group in unmatched.values() for source in in_language(group, options.language)):
        if source.match and len(source.match.videos) > 1:
            reason = f"{source.file_name} fits several videos: {', '.join(source.match.videos)}. Add the subfolder"
        elif source.match:
            reason = f"no video for {source.file_name}: other captions fit {source.match.videos[0]} better"
        elif source.rows and not source.is_named_by_cell:
            reason = f"{source.file_name} has no column named video, and no video named {source.video} was found"
        elif source.video:
            reason = f"no video named {source.video} was found for {source.file_name}"
        else:
            reason = f"a row of {source.file_name} names no video"
        try:
            rejected += _reject_all(source.video or source.file_name, _read(source, options), reason)
        except BadFileError as error:
            rejected.append(Rejection(source.video, None, source.error or f"{reason}, and {error}"))
    return dict(by_video), rejected


def _choose(sources: Sequence[Source], options: BuildOptions) -> Source:
    chosen = in_language(sources, options.language)
    if not chosen:
        found = ", ".join(f"{source.file_name} ({source.language})" for source in sources)
        raise BadFileError(f"no captions for --language {options.language}. Found {found}")
    if len(chosen) > 1:
        raise BadFileError(describe_rivals(chosen))
    return chosen[0]


def _read(source: Source, options: BuildOptions) -> list[Cue]:
    if source.error:
        raise BadFileError(source.error)
    if source.rows is not None:
        check_count(len(source.rows), source.file_name)
        return list(source.rows)
    return read_captions(
        source.path,
        language=source.language or options.language,
        tier=options.tier,
        encoding=options.encoding,
        keep_cues=options.keep_cues or options.labelled,
    )


def _describe_missing(name: str, hints: Mapping[str | None, str], options: BuildOptions) -> str:
    formats = ", ".join(options.formats or CAPTION_FORMATS)
    place = f"in {options.captions.name or options.captions}" if options.captions else "beside the video"
    hint = hints.get(name) or hints.get(None)
    return f"no captions: found no file of its name ({formats}) and no table row {place}" + (
        f". {hint}" if hint else ""
    )


def _hints(sources: Sequence[Source]) -> dict[str | None, str]:
    """Why files that were passed over are no captions: for the videos they fit, or under None for any video."""
    hints: dict[str | None, str] = {}
    for source in sources:
        videos = source.match.videos if source.match else (None,)
        if source.error or len(videos) > 1:
            hints |= dict.fromkeys(videos, source.error or f"{source.file_name} fits several videos")
    return hints


def _reject_all(name: str, cues: Sequence[Cue], reason: str) -> list[Rejection]:
    return [Rejection(name, cue.text, reason) for cue in cues] or [Rejection(name, None, reason)]


def _printable(text: str) -> str:
    """Bytes of a file name that are not UTF-8 are written as escapes, since Parquet cannot hold them."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
