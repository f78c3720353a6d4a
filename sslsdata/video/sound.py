"""A video's sound track, on the clock of its pictures."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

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


def has_sound(path: Path) -> bool:
    """Whether there is a track that can be decoded. It may still be silent."""
    with suppress(BadFileError), open_video(path) as (container, _):
        return _main_track(container) is not None
    return False


def read_sound(path: Path, span: Span) -> np.ndarray:
    """Mono samples for a span of frames, with silence wherever the track has none or is damaged."""
    samples = np.zeros((span.length * SAMPLES_PER_FRAME, 2), np.float32)
    first_picture = int(load_timeline(path).pts[0])
    with open_video(path) as (container, pictures):
        if not (track := _main_track(container)):
            return samples[:, 0]
        start = float(first_picture * as_fraction(pictures.time_base)) + to_seconds(span.start)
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
    return min(
        tracks,
        key=lambda track: (bool(track.disposition & _ASIDES), not track.disposition & Disposition.default),
        default=None,
    )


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
