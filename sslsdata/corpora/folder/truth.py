"""True times, from any file or folder that could hold captions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sslsdata.captions.cues import Cue
from sslsdata.captions.notes import note
from sslsdata.captions.regroup import regroup
from sslsdata.captions.remarks import without_remark
from sslsdata.captions.sounds import is_sound
from sslsdata.corpora.folder.choice import choose, preferred
from sslsdata.corpora.folder.cues import has_subtitles, on_video_clock, read_source
from sslsdata.corpora.folder.files import VideoNames
from sslsdata.corpora.folder.options import ChoiceOptions
from sslsdata.corpora.folder.sources import Source, by_video, describe_unmatched, require_captions_at, sources_at
from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import Piece, normal_text


def read_truth(path: Path, pieces: Sequence[Piece], root: Path, options: ChoiceOptions) -> dict[str, list[Cue]]:
    """By video, with the written name for one that the pieces lack. A cue that has a problem is no truth either way."""
    require_captions_at(path, "--truth")
    videos: dict[str, list[Piece]] = {}
    for piece in pieces:
        videos.setdefault(piece.video, []).append(piece)
    only_video = pieces[0].video if len(videos) == 1 else None
    matched, unmatched = by_video(sources_at(path, VideoNames(videos, root), options, only_video=only_video))
    strays = [source for group in unmatched.values() for source in preferred(group, options)[:1]]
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
    return [without_remark(cue, labelled=True) for cue in source.rows]


def _for_video(source: Source, pieces: Sequence[Piece], options: ChoiceOptions) -> list[Cue]:
    frames = max(piece.offset + piece.frames for piece in pieces)
    cues = on_video_clock(_read(source, options), source, frames, pieces[0].clips[0].video)
    if broken := next((cue for cue in cues if cue.problem and cue.is_failure), None):
        raise BadFileError(broken.problem)
    cues = [cue for cue in cues if not (cue.text and is_sound(cue.text))]
    if has_subtitles(source):
        texts = {normal_text(text) for piece in pieces for text in piece.texts}
        sentences = list(_regrouped(cues, source.language or next(iter(options.languages), None)))
        if _characters_among(sentences, texts) > _characters_among(cues, texts):
            note("Regrouped into sentences like the captions, so edges inside a cue are estimates", source.file_name)
            return sentences
    return cues


def _regrouped(cues: Sequence[Cue], language: str | None) -> Iterator[Cue]:
    """A sentence is no better than the cues that it is made of."""
    doubted = [(*cue.seconds, cue.problem) for cue in cues if cue.problem and cue.seconds]
    for sentence in regroup([replace(cue, problem=None) for cue in cues], language=language):
        start, end = sentence.seconds or (0, 0)
        yield replace(
            sentence, problem=next((why for first, last, why in doubted if first < end and start < last), None)
        )


def _characters_among(cues: Sequence[Cue], texts: set[str]) -> int:
    return sum(len(cue.text) for cue in cues if normal_text(cue.text) in texts)
