"""A video file's other tracks: its subtitles and its sound."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition, Stream

from sslsdata.errors import BadFileError
from sslsdata.records import FRAMES_PER_SECOND, Span, to_seconds
from sslsdata.video.container import as_fraction, open_video
from sslsdata.video.timeline import load_timeline

SAMPLE_RATE = 16_000
SAMPLES_PER_FRAME = SAMPLE_RATE // FRAMES_PER_SECOND
# Seeks are rough in some containers, and a decoder needs a few packets to settle.
_RUN_UP_SECONDS = 5
# Containers round their timestamps. A step beyond this is a real gap in the sound.
_JITTER_SAMPLES = SAMPLE_RATE // 50
_ASIDES = Disposition.visual_impaired | Disposition.comment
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


def read_tracks(path: Path) -> list[Track]:
    """Raises BadFileError for a file without video. Only the header is read of one without tracks of text."""
    with open_video(path) as (container, _):
        streams, start = container.streams.subtitles, (container.start_time or 0) / av.time_base
        wanted = [stream for stream in streams if stream.codec_context and stream.codec_context.name in _TEXT_CODECS]
        packets = defaultdict(list)
        for packet in container.demux(wanted) if wanted else ():
            if packet.pts is not None:
                times = (packet.pts, packet.pts + (packet.duration or 0))
                first, last = (float(time * as_fraction(packet.time_base)) - start for time in times)
                packets[packet.stream_index].append((first, last, bytes(packet)))
        return [_track(number, stream, packets[stream.index]) for number, stream in enumerate(streams)]


def _track(number: int, stream: Stream, packets: list[tuple[float, float, bytes]]) -> Track:
    """FFmpeg's decoders are not used, since that of WebVTT drops all that follows a `<`."""
    codec, cues, problem = stream.codec_context.name if stream.codec_context else "unknown", [], None
    try:
        for start, end, data in packets:
            # In MP4, the text's length comes first, and styles come last.
            text = (data[2 : 2 + int.from_bytes(data[:2])] if codec == "mov_text" else data).decode()
            if (text := text.replace("\r\n", "\n").rstrip("\0")).strip():
                cues.append((start, end, text))
    except UnicodeDecodeError:
        problem = f"is not in UTF-8. Save it as a file, with: ffmpeg -i FILE -map 0:s:{number} -c copy NAME.srt"
    if stream.codec_context and stream.codec_context.codec.bitmap_sub:
        problem = f"holds images of text ({codec}). Turn them into an SRT file with OCR, as Subtitle Edit does"
    elif codec not in _TEXT_CODECS:
        problem = f"is of a kind that cannot be read ({codec}). Convert it to an SRT file"
    title = stream.metadata.get("title") or stream.metadata.get("handler_name", "")
    is_forced, is_default = (bool(stream.disposition & flag) for flag in (Disposition.forced, Disposition.default))
    return Track(number, stream.language, title, is_forced, is_default, codec in ("ass", "ssa"), tuple(cues), problem)


def has_sound(path: Path) -> bool:
    """Whether there is a track that can be decoded. It may still be silent."""
    with suppress(BadFileError), open_video(path) as (container, _):
        return _main_track(container) is not None
    return False


def read_sound(path: Path, span: Span) -> np.ndarray:
    """Mono samples for a span of frames, with silence wherever the track has none or is damaged."""
    samples = np.zeros((span.length * SAMPLES_PER_FRAME, 2), np.float32)
    start = load_timeline(path).start + to_seconds(span.start)
    with open_video(path) as (container, _):
        if not (track := _main_track(container)):
            return samples[:, 0]
        if to_seconds(span.start) > _RUN_UP_SECONDS:
            container.seek(round((start - _RUN_UP_SECONDS) * av.time_base))
        position = None
        for frame in _stereo_frames(container, track):
            stamped = round((frame.time - start) * SAMPLE_RATE) if frame.time is not None else position or 0
            if position is None or abs(stamped - position) > _JITTER_SAMPLES:
                position = stamped
            if position >= len(samples):
                break
            block = frame.to_ndarray().reshape(-1, 2)[max(-position, 0) : len(samples) - position]
            samples[max(position, 0) :][: len(block)] = block
            position += frame.samples
    return _mono(np.nan_to_num(samples, copy=False, posinf=0, neginf=0))


def _mono(stereo: np.ndarray) -> np.ndarray:
    """The sum of the channels, or their difference in each second in which opposite phase all but cancels the sum."""
    total, difference = stereo[:, 0] + stereo[:, 1], stereo[:, 0] - stereo[:, 1]
    for at in range(0, len(total), SAMPLE_RATE):
        second = slice(at, at + SAMPLE_RATE)
        if difference[second].std() > 2 * total[second].std():
            total[second] = difference[second]
    return total * np.float32(0.5**0.5)


def _main_track(container: InputContainer) -> av.AudioStream | None:
    """The default one. A description for the blind or a commentary is not what the signer interprets."""
    tracks = [track for track in container.streams.audio if track.codec_context]
    tracks.sort(key=lambda track: (bool(track.disposition & _ASIDES), not track.disposition & Disposition.default))
    return next(iter(tracks), None)


def _stereo_frames(container: InputContainer, track: av.AudioStream) -> Iterator[av.AudioFrame]:
    """A broadcast changes between stereo and surround, and one resampler takes only one form."""
    resampler, form = av.AudioResampler(), None
    for packet in container.demux(track):
        try:
            frames = track.decode(packet)
        except av.FFmpegError:
            continue
        for frame in frames:
            if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                resampler = av.AudioResampler("flt", "stereo", SAMPLE_RATE)
            yield from resampler.resample(frame)
