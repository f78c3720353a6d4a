"""A user's own folder: videos at any depth, with captions of any kind beside them or inside them.

Each video is one piece. Caption times are cues, unless the user says that they are the true times of the signing.
The catalogue then gives the pieces their identities and splits.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sslsdata.alignment.placement import outside_reason
from sslsdata.corpus.captions.cues import Cue, too_short
from sslsdata.corpus.captions.read import CAPTION_FORMATS, format_of
from sslsdata.corpus.captions.spoken import is_sound
from sslsdata.corpus.captions.text import printable
from sslsdata.corpus.contents import Corpus, Measure, ReadTracks, separate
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
from sslsdata.corpus.folder.origins import read_origins
from sslsdata.corpus.folder.release import RELEASE_NAME, read_release, released_corpus
from sslsdata.corpus.folder.sources import (
    Source,
    by_video,
    choose,
    describe_unmatched,
    is_made_by_machine,
    on_video_clock,
    preferred,
    read_source,
    require_captions_at,
    sources_at,
    sources_in,
    track_sources,
)
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.features.imported import find_features
from sslsdata.records import MAX_VIDEO_HOURS, Piece, Rejection, Sentence, Span, to_frames
from sslsdata.video.timeline import VIDEO_SUFFIXES


def read(options: BuildOptions, measure: Measure, read_tracks: ReadTracks) -> Corpus:
    """The root is a folder or one video. A recording that has features counts as present without a video file."""
    root = options.root
    _require_inputs(root, options)
    is_folder = root.is_dir()
    listing = list_files(root if is_folder else root.parent, recursive=is_folder)
    named = options.own_files()
    listing = replace(listing, files={name: path for name, path in listing.files.items() if path not in named})
    videos = _recordings(listing, find_features(options.features) if options.features else ())
    videos = without_sound_files(videos, read_tracks)
    rejected = _add_unfinished(listing, videos) if is_folder else []
    # The neighbours of a single video are known too, so that their captions are not taken for its own.
    names = VideoNames(videos, root) if is_folder else VideoNames([*videos, root.stem], root.parent)
    if not is_folder:
        videos = {root.stem: [root]}
    if not videos:
        raise UsageError(f"no videos in {root} or its subfolders. Looked for {', '.join(sorted(VIDEO_SUFFIXES))}")

    origins = read_origins(listing, names, videos)
    if options.captions and (release := read_release(options.captions, options)):
        files = {name: next(iter(paths), None) for name, paths in videos.items() if not _video_problem(name, paths[:1])}
        return released_corpus(options.captions, release, files, origins, measure)
    if not options.captions and (found := listing.files.get(RELEASE_NAME)) and read_release(found, options):
        raise UsageError(
            f"{found} is a release, which as plain captions would get other ids and splits. "
            f"Add `--captions {found} --decoder cues`, or move it away from the videos"
        )
    if options.captions:
        sources = sources_at(options.captions, names, options, only_video=None if is_folder else root.stem)
    else:
        sources = sources_in(listing, names, options, is_beside=not is_folder or any(map(is_video, listing.files)))
    matched, unmatched = by_video(sources)
    rejected += _reject_unmatched(unmatched, options) if is_folder else []
    rejected += [Rejection(name, None, f"the folder cannot be read: {why}") for name, why in listing.unreadable.items()]
    if not options.captions and not options.formats:
        _add_tracks(videos, matched, options, read_tracks)
    hints = _hints(sources)
    captions: dict[str, tuple[Source | None, list[Cue]]] = {}
    for name, paths in sorted(videos.items()):
        problem = _video_problem(name, paths)
        try:
            source = choose(matched[name], options) if name in matched else None
            if not source and not options.uncaptioned:
                raise BadFileError(
                    problem or _describe_missing(name, hints, options),
                    Cause.BAD_VIDEO if problem else Cause.NO_CAPTIONS,
                )
            cues = _read(source, options) if source else []
        except BadFileError as error:
            rejected.append(Rejection(name, None, str(error), code=error.code))
            continue
        if problem:
            rejected += _reject_all(name, cues, problem, Cause.BAD_VIDEO)
        else:
            captions[name] = source, cues

    clips = measure({name: videos[name][0] if videos[name] else None for name in captions})
    pieces = []
    for name, (source, cues) in captions.items():
        if isinstance(clip := clips[name], str):
            rejected += _reject_all(name, cues, clip, Cause.BAD_VIDEO)
            continue
        cues = on_video_clock(cues, source, clip.span.length, clip.video) if source else cues
        sentences, left_out = place_sentences(name, cues, clip.span.length, labelled=options.labelled)
        rejected += left_out
        if sentences or not cues:
            kind = "automatic" if source and is_made_by_machine(source) else "manual"
            pieces.append(Piece(name, name, "train", (clip,), sentences, caption_kind=kind, origin=origins[name]))
    rejected = [replace(row, video=printable(row.video), reason=printable(row.reason)) for row in rejected]
    return Corpus(tuple(pieces), tuple(sorted(rejected, key=lambda row: row.video)))


def _require_inputs(root: Path, options: BuildOptions) -> None:
    if not root.exists():
        raise UsageError(f"{root} does not exist. Give a folder of videos, or one video")
    if root.is_file() and format_of(root) in CAPTION_FORMATS:
        raise UsageError(f"{root} is a caption file. Give the videos, and name the captions with --captions")
    if root.is_file() and finished_name(root.name):
        raise UsageError(describe_unfinished(root))
    if options.captions:
        require_captions_at(options.captions, "--captions")


def _recordings(listing: Listing, feature_names: Collection[str]) -> dict[str, list[Path]]:
    """Each recording's video files. Features in `train/a.npy` and the video `a.mp4` are one recording."""
    videos: dict[str, list[Path]] = defaultdict(list)
    for file_name, path in listing.files.items():
        if is_video(file_name):
            videos[without_suffix(file_name)].append(path)
    stems = {name.rpartition("/")[2] for name in videos}
    return {name: [] for name in feature_names if name not in stems and name.rpartition("/")[2] not in videos} | videos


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
        if paths and not finished_name(paths[0].name) and not preferred(matched.get(name, ()), options)
    }
    found = read_tracks(bare.values())
    for name, path in bare.items():
        if (tracks := found[path]) and not isinstance(tracks, str):
            matched.setdefault(name, []).extend(track_sources(name, path, tracks))


def _video_problem(name: str, paths: Sequence[Path]) -> str | None:
    if len(paths) > 1:
        return f"the videos {' and '.join(path.name for path in paths)} have the same name. Rename or remove one"
    if paths and finished_name(paths[0].name):
        return describe_unfinished(paths[0])
    return "the video's name is not valid Unicode. Rename it" if printable(name) != name else None


def _reject_unmatched(unmatched: Mapping[str, list[Source]], options: BuildOptions) -> Iterator[Rejection]:
    for source in (source for group in unmatched.values() for source in preferred(group, options)):
        reason = describe_unmatched(source)
        try:
            yield from _reject_all(source.video or source.file_name, _read(source, options), reason, Cause.NO_VIDEO)
        except BadFileError as error:
            yield Rejection(source.video, None, source.error or f"{reason}, and {error}")


def _read(source: Source, options: BuildOptions) -> list[Cue]:
    return read_source(source, options, keep_cues=options.keep_cues, labelled=options.labelled)


def _describe_missing(name: str, hints: Mapping[str | None, str], options: BuildOptions) -> str:
    formats = ", ".join(options.formats or CAPTION_FORMATS)
    place = f"in {options.captions.name or options.captions}" if options.captions else "beside the video"
    hint = hints.get(name) or hints.get(None)
    return f"no captions: found no file of its name ({formats}) and no table row {place}" + (
        f". {hint}" if hint else ""
    )


def _hints(sources: Sequence[Source]) -> dict[str | None, str]:
    """Why files that were passed over are no captions: for the videos they fit, or under None for any video."""
    hints: dict[tuple[str | None, ...], str] = {}
    for source in sources:
        videos = source.match.videos if source.match else (None,)
        if source.error or len(videos) > 1:
            hints[videos] = source.error or f"{source.file_name} fits several videos"
    return {video: hint for videos, hint in hints.items() for video in videos}


def _reject_all(name: str, cues: Sequence[Cue], reason: str, code: Cause) -> list[Rejection]:
    return [Rejection(name, text, reason, code=code) for text in [cue.text for cue in cues] or [None]]


_LATEST_CUE_FRAMES = to_frames(2 * MAX_VIDEO_HOURS * 3600)


def place_sentences(
    video: str, cues: Sequence[Cue], frames: int, *, labelled: bool
) -> tuple[tuple[Sentence, ...], list[Rejection]]:
    """Each cue becomes a sentence or a rejection. Its times become the label if `labelled`, and else the cue.

    A video with no times at all is simply unlabelled, so that a corpus can be labelled in part.
    """
    sentences, rejected = [], {}
    labelled = labelled and any(cue.seconds for cue in cues)
    for index, cue in enumerate(cues):
        if is_sound(cue.text):
            rejected[index] = Rejection(
                video, cue.text, "a sound tag, not a sentence", failed=False, code=Cause.SOUND_TAG
            )
        elif problem := cue.problem or _timing_problem(cue, frames, labelled=labelled):
            rejected[index] = Rejection(video, cue.text, problem, failed=cue.is_failure, code=Cause.BAD_CAPTION)
        elif labelled and cue.seconds and (haste := too_short(cue.text, cue.seconds[1] - cue.seconds[0])):
            rejected[index] = Rejection(video, cue.text, haste, failed=False, code=Cause.BAD_CAPTION)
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
                    video, sentence.text, "its times lie inside another sentence's", code=Cause.BAD_CAPTION
                )
    kept = tuple(sentence for sentence in sentences if sentence.index not in rejected)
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
