"""The subtitle tracks inside a video file, and the clock that subtitles follow."""

from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from sslsdata.video.container import as_fraction, open_video
from sslsdata.video.timeline import load_timeline

# Encoders delay the picture by a frame or two, which no captioner sees.
_NOTICEABLE_SECONDS = 0.1
_TEXT_CODECS = ("srt", "subrip", "text", "webvtt", "mov_text", "ass", "ssa")


@dataclass(frozen=True)
class Track:
    """`cues` have their seconds from the start of the file, and their markup. `problem` says why there are none.

    `number` counts the subtitle tracks from 0, as FFmpeg does. A `substation` cue starts with eight other fields.
    """

    number: int
    language: str | None
    title: str
    is_forced: bool
    is_default: bool
    is_substation: bool
    cues: tuple[tuple[float, float, str], ...]
    problem: str | None


def picture_start(path: Path) -> float:
    """Seconds from the start of the file to its first picture."""
    if path.is_dir():
        return 0.0
    first = int(load_timeline(path).pts[0])
    with open_video(path) as (container, stream):
        seconds = float(first * as_fraction(stream.time_base)) - _file_start(container)
    return round(seconds, 3) if seconds > _NOTICEABLE_SECONDS else 0.0


def read_tracks(path: Path) -> list[Track]:
    """Raises BadFileError for a file without pictures. Only the header is read of one without tracks of text."""
    with open_video(path) as (container, _):
        streams, start = container.streams.subtitles, _file_start(container)
        packets: dict[int, list[tuple[float, float, bytes]]] = {stream.index: [] for stream in streams}
        wanted = [stream for stream in streams if _codec(stream) in _TEXT_CODECS]
        for packet in container.demux(wanted) if wanted else ():
            if packet.pts is not None:
                times = (packet.pts, packet.pts + (packet.duration or 0))
                first, last = (float(time * as_fraction(packet.time_base)) - start for time in times)
                packets[packet.stream_index].append((first, last, bytes(packet)))
        return [_track(number, stream, packets[stream.index]) for number, stream in enumerate(streams)]


def _track(number: int, stream: Stream, packets: list[tuple[float, float, bytes]]) -> Track:
    """FFmpeg's decoders are not used, since that of WebVTT drops all that follows a `<`."""
    codec, cues, problem = _codec(stream), [], None
    if codec in _TEXT_CODECS:
        try:
            cues = [(start, end, text) for start, end, data in packets if (text := _text(data, codec)).strip()]
        except UnicodeDecodeError:
            problem = f"is not in UTF-8. Save it as a file, with: ffmpeg -i FILE -map 0:s:{number} -c copy NAME.srt"
    elif stream.codec_context and stream.codec_context.codec.bitmap_sub:
        problem = f"holds pictures of text ({codec}). Turn them into an SRT file with OCR, as Subtitle Edit does"
    else:
        problem = f"is of a kind that cannot be read ({codec}). Convert it to an SRT file"
    return Track(
        number,
        language=stream.language,
        title=stream.metadata.get("title") or stream.metadata.get("handler_name", ""),
        is_forced=bool(stream.disposition & Disposition.forced),
        is_default=bool(stream.disposition & Disposition.default),
        is_substation=codec in ("ass", "ssa"),
        cues=tuple(cues),
        problem=problem,
    )


def _text(data: bytes, codec: str) -> str:
    if codec == "mov_text":  # The text's length comes first, and styles come last.
        data = data[2 : 2 + int.from_bytes(data[:2])]
    return data.decode().replace("\r\n", "\n").rstrip("\0")


def _codec(stream: Stream) -> str:
    return stream.codec_context.name if stream.codec_context else "unknown"


def _file_start(container: InputContainer) -> float:
    return (container.start_time or 0) / av.time_base
