"""A user's own folder: videos at any depth, with captions of any kind beside them or inside them.

Each video is one piece. Caption times are cues, unless the user says that they are the true times of the signing.
The catalogue then gives the pieces their identities and splits.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sslsdata.alignment.placement import outside_reason
from sslsdata.corpus.captions.cues import Cue, too_short
from sslsdata.corpus.captions.read import CAPTION_FORMATS, format_of
from sslsdata.corpus.captions.text import note, printable, standard_tag
from sslsdata.corpus.contents import Corpus, Measure, ReadTracks, separate
from sslsdata.corpus.folder.downloads import find_chapters, section_start
from sslsdata.corpus.folder.files import (
    Listing,
    VideoNames,
    describe_unfinished,
    finished_name,
    is_video,
    list_files,
    merged_name,
    without_sound_files,
    without_suffix,
)
from sslsdata.corpus.folder.origins import DownloadInfo, origin_of, read_infos
from sslsdata.corpus.folder.release import RELEASE_NAME, read_release, released_corpus
from sslsdata.corpus.folder.sources import (
    Source,
    by_video,
    choose,
    describe_unmatched,
    on_video_clock,
    preferred,
    read_source,
    require_captions_at,
    signs_of_machine,
    sources_at,
    sources_in,
    track_sources,
    unread_files,
)
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.features.imported import find_features
from sslsdata.records import MAX_VIDEO_HOURS, Clip, Piece, Rejection, Sentence, Span, to_frames
from sslsdata.video.timeline import VIDEO_SUFFIXES

_LATEST_CUE_FRAMES = to_frames(2 * MAX_VIDEO_HOURS * 3600)


def read(options: BuildOptions, measure: Measure, read_tracks: ReadTracks) -> Corpus:
    """The root is a folder or one video. A recording that has features counts as present without a video file."""
    root = options.root
    _require_inputs(root, options)
    is_folder, named = root.is_dir(), options.own_files()
    listing = list_files(root if is_folder else root.parent, recursive=is_folder)
    listing = replace(listing, files={name: path for name, path in listing.files.items() if path not in named})
    videos = without_sound_files(_recordings(listing, options), read_tracks)
    rejected = _add_unfinished(listing, videos) if is_folder else []
    chapters = find_chapters(videos, lambda: [*listing.files, *_caption_files(listing, options).files])
    # The neighbours of a single video are known too, so that their captions are not taken for its own.
    neighbours, videos = videos, videos if is_folder else {root.stem: [root]}
    if not videos:
        raise UsageError(f"no videos in {root} or its subfolders. Looked for {', '.join(sorted(VIDEO_SUFFIXES))}")
    wholes = {name: chapters[name][0] if name in chapters else name for name in videos}
    names = VideoNames({*neighbours, *wholes.values()}, root if is_folder else root.parent)
    infos = read_infos(listing, names, set(wholes.values()))
    origins = {name: origin_of(name, infos.get(wholes[name])) for name in videos}

    if options.captions and (release := read_release(options.captions, options)):
        files = {name: next(iter(paths), None) for name, paths in videos.items() if not _video_problem(name, paths[:1])}
        return released_corpus(options.captions, release, files, origins, measure)
    if not options.captions and (found := listing.files.get(RELEASE_NAME)) and read_release(found, options):
        raise UsageError(
            f"{found} is a release, which as plain captions would get other ids and splits. "
            f"Add `--captions {found} --decoder cues`, or move it away from the videos"
        )

    captions, left_out = _read_captions(videos, wholes, infos, listing, names, options, read_tracks)
    rejected += left_out
    rejected += [Rejection(name, None, f"the folder cannot be read: {why}") for name, why in listing.unreadable.items()]
    clips = measure({name: next(iter(videos[name]), None) for name in captions})
    pieces, unseen = [], dict[tuple[str, str], dict[int, Cue]]()
    for name, (source, cues) in captions.items():
        whole, chapter = chapters.get(name, (name, None))
        try:
            if not isinstance(clip := clips[name], Clip):
                raise clip
            start = section_start(clip, infos.get(whole), chapter)
            if source:
                is_whole = source.fitting_video == whole if chapter else None
                cues = on_video_clock(cues, source, clip, start, is_whole=is_whole)
                # What one chapter lacks, another may show.
                earlier = unseen.get(key := (whole, source.file_name), range(len(cues)))
                unseen[key] = {at: cues[at] for at in earlier if cues[at].code == Cause.OUTSIDE_SECTION}
        except BadFileError as error:
            rejected += reject_all(name, cues, error)
            continue
        sentences, left_out = place_sentences(name, cues, clip.span.length, labelled=options.labelled)
        rejected += [row for row in left_out if row.code != Cause.OUTSIDE_SECTION]
        if sentences or not cues:
            kind = "automatic" if source and signs_of_machine(source) else "manual"
            language = standard_tag(source.language if source else None) or None
            origin = replace(origins[name], section_start=start, language=language)
            pieces.append(Piece(name, name, "train", (clip,), tuple(sentences), caption_kind=kind, origin=origin))
    rejected += [_rejection(name, cue) for (name, _), outside in unseen.items() for cue in outside.values()]
    rejected = [replace(row, video=printable(row.video), reason=printable(row.reason)) for row in rejected]
    return Corpus(tuple(pieces), tuple(sorted(rejected, key=lambda row: row.video)))


def _read_captions(
    videos: Mapping[str, list[Path]],
    wholes: Mapping[str, str],
    infos: Mapping[str, DownloadInfo],
    listing: Listing,
    names: VideoNames,
    options: BuildOptions,
    read_tracks: ReadTracks,
) -> tuple[dict[str, tuple[Source | None, list[Cue]]], list[Rejection]]:
    """The chosen captions of each video that can be cut, and the rest. A chapter may take those of its whole video."""
    is_folder = options.root.is_dir()
    is_beside = not options.captions and (not is_folder or any(map(is_video, listing.files)))
    if options.captions:
        only_video = None if is_folder else options.root.stem
        sources = sources_at(options.captions, names, options, only_video=only_video)
    else:
        sources = sources_in(listing, names, options, is_beside=is_beside)
    found, unmatched = by_video(sources, options)
    matched = {name: list(found.get(name) or found.get(wholes[name], [])) for name in videos}
    if not options.captions:
        _add_tracks(videos, matched, options, read_tracks)
    if not all(matched.values()):
        sources += unread_files(_caption_files(listing, options), names, options, is_beside=is_beside)
    hints, captions = _hints(sources), {}
    rejected = list(_reject_unmatched(unmatched, options)) if is_folder else []
    for name, paths in sorted(videos.items()):
        cues = []
        try:
            candidates = [replace(source, info=infos.get(wholes[name])) for source in matched[name]]
            if source := choose(candidates, options) if candidates else None:
                cues = _read(source, options)
            if problem := _video_problem(name, paths):
                raise BadFileError(problem, Cause.BAD_VIDEO)
            if not source:
                _require_uncaptioned(name, hints, options)
            captions[name] = source, cues
        except BadFileError as error:
            rejected += reject_all(name, cues, error)
    return captions, rejected


def _caption_files(listing: Listing, options: BuildOptions) -> Listing:
    if not (given := options.captions):
        return listing
    return list_files(given) if given.is_dir() else Listing({given.name: given}, {})


def _require_inputs(root: Path, options: BuildOptions) -> None:
    if not root.exists():
        raise UsageError(f"{root} does not exist. Give a folder of videos, or one video")
    if root.is_file() and format_of(root) in CAPTION_FORMATS:
        raise UsageError(f"{root} is a caption file. Give the videos, and name the captions with --captions")
    if root.is_file() and finished_name(root.name):
        raise UsageError(describe_unfinished(root))
    if options.captions:
        require_captions_at(options.captions, "--captions")


def _recordings(listing: Listing, options: BuildOptions) -> dict[str, list[Path]]:
    """Each recording's video files. Features in `train/ID.npy` and the video `Title [ID].mp4` are one recording."""
    videos: dict[str, list[Path]] = defaultdict(list)
    for file_name, path in listing.files.items():
        if is_video(file_name):
            videos[without_suffix(file_name)].append(path)
    names, features = VideoNames(videos, options.root), find_features(options.features) if options.features else ()
    return {name: [] for name in features if not names.match(name, any_folder=True)} | videos


def _add_unfinished(listing: Listing, videos: dict[str, list[Path]]) -> list[Rejection]:
    """An unfinished video takes its captions, to be rejected with them. Gives a row for each other unfinished file."""
    present, rejected = set(map(merged_name, videos)), []
    for file_name, path in listing.files.items():
        if finished := finished_name(file_name):
            name = merged_name(without_suffix(finished))
            if is_video(finished) and name not in present:
                videos.setdefault(name, [path])
            else:
                rejected.append(Rejection(name, None, describe_unfinished(path), failed=False, code=Cause.BAD_VIDEO))
    return rejected


def _add_tracks(
    videos: Mapping[str, list[Path]], matched: dict[str, list[Source]], options: BuildOptions, read_tracks: ReadTracks
) -> None:
    """For the videos that have no caption file in a wanted language."""
    bare = {
        name: paths[0]
        for name, paths in videos.items()
        if paths and not finished_name(paths[0].name) and not preferred(matched[name], options)
    }
    found = read_tracks(bare.values())
    for name, path in bare.items():
        if (tracks := found[path]) and not isinstance(tracks, BadFileError):
            matched[name].extend(track_sources(name, path, tracks))


def _video_problem(name: str, paths: Sequence[Path]) -> str | None:
    if len(paths) > 1:
        return f"the videos {' and '.join(path.name for path in paths)} have the same name. Rename or remove one"
    if paths and finished_name(paths[0].name):
        return describe_unfinished(paths[0])
    return "the video's name is not valid Unicode. Rename it" if printable(name) != name else None


def _reject_unmatched(unmatched: Sequence[Source], options: BuildOptions) -> Iterator[Rejection]:
    for source in unmatched:
        missing = BadFileError(describe_unmatched(source), Cause.NO_VIDEO)
        try:
            yield from reject_all(source.video or source.file_name, _read(source, options), missing)
        except BadFileError as error:
            yield Rejection(source.video, None, source.error or f"{missing}, and {error}", code=error.code)


def _read(source: Source, options: BuildOptions) -> list[Cue]:
    return read_source(source, options, keep_cues=options.keep_cues, labelled=options.labelled)


def _require_uncaptioned(name: str, hints: Mapping[str | None, str], options: BuildOptions) -> None:
    if not options.uncaptioned:
        place = f"in {options.captions.name or options.captions}" if options.captions else "beside the video"
        reason = f"no captions: found no caption file of its name and no table row {place}"
        raise BadFileError(". ".join(filter(None, [reason, hints.get(name) or hints.get(None)])), Cause.NO_CAPTIONS)
    if name in hints:
        note("Cut without captions", hints[name])


def _hints(sources: Sequence[Source]) -> dict[str | None, str]:
    """Why files that were passed over are no captions: for the videos they fit, or under None for any video."""
    hints: dict[str | None, dict[str, None]] = defaultdict(dict)
    for source in sources:
        videos = source.match.videos if source.match else (None,)
        for video in videos if source.error or len(videos) > 1 else ():
            hints[video][source.error or f"{source.file_name} fits several videos"] = None
    return {video: ". ".join(list(reasons)[:5]) for video, reasons in hints.items()}


def reject_all(name: str, cues: Sequence[Cue], error: BadFileError) -> list[Rejection]:
    texts: Sequence[str | None] = [cue.text for cue in cues]
    return [Rejection(name, text, str(error), code=error.code) for text in texts or [None]]


def _rejection(video: str, cue: Cue) -> Rejection:
    return Rejection(video, cue.text, str(cue.problem), cue.is_failure, cue.code)


def place_sentences(
    video: str, cues: Sequence[Cue], frames: int, *, labelled: bool
) -> tuple[list[Sentence], list[Rejection]]:
    """Each cue becomes a sentence or a rejection. Its times become the label if `labelled`, and else the cue.

    A video with no times at all is simply unlabelled, so that a corpus can be labelled in part.
    """
    sentences, rejected = [], {}
    labelled = labelled and any(cue.seconds for cue in cues)
    for index, cue in enumerate(cues):
        if cue.problem:
            rejected[index] = _rejection(video, cue)
        elif problem := _timing_problem(cue, frames, labelled=labelled):
            rejected[index] = Rejection(
                video, cue.text, problem, code=Cause.OUTSIDE_VIDEO if cue.seconds else Cause.NO_LABEL
            )
        elif labelled and cue.seconds and (haste := too_short(cue.text, cue.seconds[1] - cue.seconds[0])):
            rejected[index] = Rejection(video, cue.text, haste, failed=False, code=Cause.NO_LABEL)
        else:
            sentences.append(Sentence(cue.text, index, cue=cue.seconds and _not_empty(Span.from_seconds(*cue.seconds))))
    if labelled:
        labels = separate([span for each in sentences if each.cue and (span := each.cue.intersection(Span(0, frames)))])
        sentences = [
            replace(sentence, cue=None, label=label) for sentence, label in zip(sentences, labels, strict=True)
        ]
        for sentence in sentences:
            if not sentence.label:
                rejected[sentence.index] = Rejection(
                    video, sentence.text, "its times lie inside another sentence's", code=Cause.NO_LABEL
                )
    kept = [sentence for sentence in sentences if sentence.index not in rejected]
    return kept, [rejected[index] for index in sorted(rejected)]


def _timing_problem(cue: Cue, frames: int, *, labelled: bool) -> str | None:
    if not cue.seconds:
        return "it has no times, which --labelled needs" if labelled else None
    span = Span.from_seconds(*cue.seconds)
    # A cue outside the video may only be on a wrong clock, which the aligner judges. A label cannot be.
    is_hopeless = max(abs(span.start), abs(span.end)) > _LATEST_CUE_FRAMES
    return outside_reason(_not_empty(span), frames) if labelled or is_hopeless else None


def _not_empty(span: Span) -> Span:
    return Span(span.start, max(span.end, span.start + 1))
