"""A user's own folder: videos at any depth, with captions of any kind beside them or inside them.

Each video is one piece. Caption times are cues, unless the user says that they are the true times of the signing.
The catalogue then gives the pieces their identities and splits.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sslsdata.alignment.placement import outside_reason
from sslsdata.corpus.captions.cues import Cue, too_short
from sslsdata.corpus.captions.formats import CAPTION_FORMATS, format_of
from sslsdata.corpus.captions.text import note, printable, standard_tag
from sslsdata.corpus.contents import Corpus, Measure, ReadTracks, separate
from sslsdata.corpus.folder.downloads import DownloadInfo, find_chapters, origin_of, read_infos, section_start
from sslsdata.corpus.folder.files import VideoNames, finished_name, is_video, list_files, merged_name, without_suffix
from sslsdata.corpus.folder.release import RELEASE_NAME, read_release, released_corpus
from sslsdata.corpus.folder.sources import Source, by_video, choose, preferred, sources_at, sources_in
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.features.imported import find_features
from sslsdata.records import MAX_VIDEO_HOURS, Clip, Piece, Rejection, Sentence, Span, grouped, to_frames
from sslsdata.video.timeline import VIDEO_SUFFIXES

_LATEST_CUE_FRAMES = to_frames(2 * MAX_VIDEO_HOURS * 3600)
_UNFINISHED = "{} is an unfinished download. Run the download again"


@dataclass(frozen=True)
class _Video:
    """It has no `paths` where features stand in for it. `whole` is the video of which it is a chapter, or itself."""

    name: str
    paths: Sequence[Path]
    whole: str
    chapter: int | None
    info: DownloadInfo | None

    @property
    def path(self) -> Path | None:
        return next(iter(self.paths), None)

    @property
    def problem(self) -> str | None:
        if len(self.paths) > 1:
            return f"{' and '.join(path.name for path in self.paths)} have the same name. Rename or remove one"
        if self.path and finished_name(self.path.name):
            return _UNFINISHED.format(self.path.name)
        return "the video's name is not valid Unicode. Rename it" if printable(self.name) != self.name else None


def read(options: BuildOptions, measure: Measure, read_tracks: ReadTracks) -> Corpus:
    """The root is a folder or one video. A recording that has features counts as present without a video file."""
    rejected: list[Rejection] = []
    files = _files(options, rejected)
    videos, names = _videos(files, options, read_tracks, rejected)
    origins = {video.name: origin_of(video.name, video.info) for video in videos}
    if options.captions and (release := read_release(options.captions, options)):
        paths = {video.name: video.path for video in videos if not replace(video, paths=video.paths[:1]).problem}
        return released_corpus(options.captions, release, measure(paths), origins)
    if not options.captions and (found := files.get(RELEASE_NAME)) and read_release(found, options):
        raise UsageError(
            f"{found} is a release, which as plain captions would get other ids and splits. "
            f"Add `--captions {found} --decoder cues`, or move it away from the videos"
        )
    captioned = list(_read_captions(videos, names, files, options, read_tracks, rejected))
    clips = measure({video.name: video.path for video, _, _ in captioned})
    pieces, unseen = [], dict[tuple[str, str], dict[int, Cue]]()
    for video, source, cues in captioned:
        try:
            if not isinstance(clip := clips[name := video.name], Clip):
                raise clip
            start = section_start(clip, video.info, video.chapter)
            if source:
                is_whole = source.fitting_video == video.whole if video.chapter else None
                cues = source.on_clock_of(clip, cues, start, is_whole)
                # What one chapter lacks, another may show.
                earlier = unseen.get(key := (video.whole, source.file_name), range(len(cues)))
                unseen[key] = {at: cues[at] for at in earlier if cues[at].code == Cause.OUTSIDE_SECTION}
        except BadFileError as error:
            rejected += reject_all(name, cues, error)
            continue
        sentences, left_out = place_sentences(name, cues, clip.span.length, labelled=options.labelled)
        rejected += [row for row in left_out if row.code != Cause.OUTSIDE_SECTION]
        if sentences or not cues:
            kind = "automatic" if source and source.signs_of_machine() else "manual"
            language = standard_tag(source.language if source else None) or None
            origin = replace(origins[name], section_start=start, language=language)
            pieces.append(Piece(name, name, "train", (clip,), tuple(sentences), caption_kind=kind, origin=origin))
    rejected += [_rejection(name, cue) for (name, _), outside in unseen.items() for cue in outside.values()]
    rejected = [replace(row, video=printable(row.video), reason=printable(row.reason)) for row in rejected]
    return Corpus(tuple(pieces), tuple(sorted(rejected, key=lambda row: row.video)))


def _files(options: BuildOptions, rejected: list[Rejection]) -> dict[str, Path]:
    """Those below the root or, if that is one video, beside it."""
    root, named = options.root, options.own_files()
    if not root.exists():
        raise UsageError(f"{root} does not exist. Give a folder of videos, or one video")
    if root.is_file() and format_of(root) in CAPTION_FORMATS:
        raise UsageError(f"{root} is a caption file. Give the videos, and name the captions with --captions")
    if root.is_file() and finished_name(root.name):
        raise UsageError(_UNFINISHED.format(root.name))
    top = root if root.is_dir() else root.parent

    def reject(folder: Path, error: OSError) -> None:
        reason = f"the folder cannot be read: {error.strerror}"
        rejected.append(Rejection(folder.relative_to(top).as_posix(), None, reason))

    files = list_files(top, recursive=root.is_dir(), on_error=reject)
    return {name: path for name, path in files.items() if path not in named}


def _videos(
    files: Mapping[str, Path], options: BuildOptions, read_tracks: ReadTracks, rejected: list[Rejection]
) -> tuple[list[_Video], VideoNames]:
    """The names include the neighbours of a single video, so that their captions are not taken for its own."""
    root = options.root
    paths = grouped((without_suffix(name), path) for name, path in files.items() if is_video(name))
    # Features in `train/ID.npy` and the video `Title [ID].mp4` are one recording.
    names, features = VideoNames(paths, root), find_features(options.features) if options.features else ()
    paths |= {name: [] for name in features if not names.match(name, any_folder=True)}
    # The sound of an unmerged download may have a video's suffix, as in `talk.f251.webm`.
    downloads = Counter(map(merged_name, paths))
    unmerged = (name for name in paths if name != merged_name(name) and downloads[merged_name(name)] > 1)
    parts = {path: name for name in unmerged for path in paths[name]}
    for path, tracks in read_tracks(parts).items():
        if isinstance(tracks, BadFileError) and tracks.code == Cause.SOUND_ONLY:
            paths.pop(parts[path], None)
    # An unfinished video takes its captions, to be rejected with them.
    present = set(map(merged_name, paths))
    for file_name, path in files.items() if root.is_dir() else ():
        if finished := finished_name(file_name):
            name = merged_name(without_suffix(finished))
            if is_video(finished) and name not in present:
                paths.setdefault(name, [path])
            else:
                rejected.append(Rejection(name, None, _UNFINISHED.format(path.name), False, Cause.BAD_VIDEO))
    if not (wanted := paths if root.is_dir() else {root.stem: [root]}):
        raise UsageError(f"no videos in {root} or its subfolders. Looked for {', '.join(sorted(VIDEO_SUFFIXES))}")
    files = {**list_files(options.captions), **files} if options.captions else files
    chapters = find_chapters(paths, files)
    places = {name: chapters.get(name, (name, None)) for name in sorted(wanted)}
    wholes = {whole for whole, _ in places.values()}
    names = VideoNames({*paths, *wholes}, root if root.is_dir() else root.parent)
    infos = read_infos(files, names, wholes)
    return [_Video(name, wanted[name], whole, at, infos.get(whole)) for name, (whole, at) in places.items()], names


def _read_captions(
    videos: Sequence[_Video],
    names: VideoNames,
    files: Mapping[str, Path],
    options: BuildOptions,
    read_tracks: ReadTracks,
    rejected: list[Rejection],
) -> Iterator[tuple[_Video, Source | None, list[Cue]]]:
    """Each video that can be cut, with its chosen captions. A chapter may take those of its whole video."""
    given, is_folder = options.captions, options.root.is_dir()
    if given:
        sources = sources_at(given, "--captions", names, options, None if is_folder else options.root.stem)
    else:
        sources = sources_in(files, names, options, is_beside=not is_folder or any(map(is_video, files)))
    read = partial(Source.read, options=options, keep_cues=options.keep_cues, labelled=options.labelled)
    found, unmatched = by_video(sources, options)
    for orphan in unmatched if is_folder else ():
        missing = BadFileError(orphan.why_unmatched(), Cause.NO_VIDEO)
        try:
            rejected += reject_all(orphan.video or orphan.file_name, read(orphan), missing)
        except BadFileError as error:
            rejected.append(Rejection(orphan.video, None, orphan.error or f"{missing}, and {error}", code=error.code))
    matched = {video.name: list(found.get(video.name) or found.get(video.whole, [])) for video in videos}
    # Only a video that has no caption file in a wanted language is searched for tracks.
    bare = {each.path: each.name for each in videos if each.path and not preferred(matched[each.name], options)}
    for path, tracks in read_tracks([] if given else bare).items():
        for track in () if isinstance(tracks, BadFileError) else tracks:
            title, name, tag = f"subtitle track {track.number} of {path.name}", bare[path], standard_tag(track.language)
            matched[name].append(Source(path, title, name, None, tag or None, track=track))
    hints = _hints(sources)
    for video in videos:
        cues, candidates = [], [replace(source, info=video.info) for source in matched[video.name]]
        try:
            if source := choose(candidates, options) if candidates else None:
                cues = read(source)
            if video.problem:
                raise BadFileError(video.problem, Cause.BAD_VIDEO)
            if not source and not options.uncaptioned:
                place = f"in {given.name or given}" if given else "beside the video"
                reason = f"no captions: found no caption file of its name and no table row {place}"
                raise BadFileError(reason, Cause.NO_CAPTIONS)
        except BadFileError as error:
            hint = error.code == Cause.NO_CAPTIONS and (hints.get(video.name) or hints.get(None))
            rejected += reject_all(video.name, cues, BadFileError(f"{error}. {hint}", error.code) if hint else error)
            continue
        if not source and video.name in hints:
            note("Cut without captions", hints[video.name])
        yield video, source, cues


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
    spans, rejected = dict[int, Span | None](), {}
    labelled = labelled and any(cue.seconds for cue in cues)
    for index, cue in enumerate(cues):
        start, end = map(to_frames, cue.seconds or (0, 0))
        span = Span(start, max(end, start + 1))
        # A cue outside the video may only be on a wrong clock, which the aligner judges. A label cannot be.
        must_be_inside = labelled or max(abs(start), abs(end)) > _LATEST_CUE_FRAMES
        if cue.problem:
            rejected[index] = _rejection(video, cue)
        elif labelled and not cue.seconds:
            rejected[index] = Rejection(video, cue.text, "it has no times, which --labelled needs", code=Cause.NO_LABEL)
        elif must_be_inside and (reason := outside_reason(span, frames)):
            rejected[index] = Rejection(video, cue.text, reason, code=Cause.OUTSIDE_VIDEO)
        elif labelled and cue.seconds and (reason := too_short(cue.text, cue.seconds[1] - cue.seconds[0])):
            rejected[index] = Rejection(video, cue.text, reason, failed=False, code=Cause.NO_LABEL)
        else:
            spans[index] = cue.seconds and span
    if not labelled:
        return [Sentence(cues[at].text, at, cue=span) for at, span in spans.items()], list(rejected.values())
    sentences, inside = [], [Span(max(span.start, 0), min(span.end, frames)) for span in spans.values() if span]
    for at, label in zip(spans, separate(inside), strict=True):
        if label:
            sentences.append(Sentence(cues[at].text, at, label=label))
        else:
            rejected[at] = Rejection(video, cues[at].text, "its times lie inside another's", code=Cause.NO_LABEL)
    return sentences, [rejected[at] for at in sorted(rejected)]
