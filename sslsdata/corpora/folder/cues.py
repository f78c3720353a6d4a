"""A source's sentences, and their times on the clock of its video."""

from collections.abc import Sequence

from sslsdata.captions.clock import from_programme_start, in_seconds, shifted
from sslsdata.captions.cues import Cue, check_count
from sslsdata.captions.read import SUBTITLE_FORMATS, format_of, read_captions, subtitle_sentences
from sslsdata.captions.remarks import without_remark
from sslsdata.captions.subtitles import substation_text
from sslsdata.corpora.folder.options import ChoiceOptions
from sslsdata.corpora.folder.sources import Source
from sslsdata.errors import BadFileError
from sslsdata.records import File, to_seconds


def read_source(source: Source, options: ChoiceOptions, *, keep_cues: bool, labelled: bool) -> list[Cue]:
    language = source.language or next(iter(options.languages), None)
    if source.error:
        raise BadFileError(source.error)
    if source.rows is not None:
        check_count(len(source.rows), source.file_name)
        if not any(cue.text for cue in source.rows):
            raise BadFileError(f"{source.file_name} has no sentences for {source.video}")
        return [without_remark(cue, labelled=labelled) for cue in source.rows if cue.text]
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


def on_video_clock(cues: Sequence[Cue], source: Source, frames: int, video: File | None) -> list[Cue]:
    """Subtitles count from the start of the file, as a player does. Tables count from its first picture, as we do."""
    length, is_text = to_seconds(frames), source.rows is None and format_of(source.path) == "txt"
    if source.rows is not None or is_text:
        cues = in_seconds(cues, length, source.file_name)
    cues = from_programme_start(cues, length, source.file_name)
    return shifted(cues, -video.picture_start) if video and (has_subtitles(source) or is_text) else cues


def _substation_cue(start: float, end: float, fields: str) -> Cue:
    *others, text = fields.split(",", 8)
    return Cue(substation_text(text), (start, end), track="".join(others[2:3]))
