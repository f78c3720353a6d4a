"""Numbered videos with more tracks: a sound that starts first, and subtitles."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from tests.numbered_videos import write_numbered_video

_RATE = 48_000


def mux(path, pictures, *, picture_start=0, tracks=()):
    """Each track is a subtitle file and its metadata. Its packets are copied, so the container must take its codec."""
    path = Path(path)
    plain = write_numbered_video(path.with_name(f".plain{'.webm' if path.suffix == '.webm' else '.mp4'}"), pictures)
    sources = [av.open(str(file)) for file in (plain, *(file for file, _ in tracks))]
    with av.open(str(path), "w") as container:
        streams = [container.add_stream_from_template(source.streams[0]) for source in sources]
        for stream, (_, metadata) in zip(streams[1:], tracks, strict=True):
            stream.metadata.update(metadata)
        if picture_start:
            sound = container.add_stream("mp2" if path.suffix == ".ts" else "flac", rate=_RATE, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, _RATE), np.int16), format="s16", layout="mono")
            silence.rate, silence.pts, silence.time_base = _RATE, 0, Fraction(1, _RATE)
            container.mux([*sound.encode(silence), *sound.encode(None)])
        for source, stream in zip(sources, streams, strict=True):
            for packet in source.demux():
                if packet.pts is not None:
                    delay = round(picture_start / packet.time_base) if stream.type == "video" else 0
                    packet.pts, packet.dts, packet.stream = packet.pts + delay, packet.dts + delay, stream
                    container.mux(packet)
            source.close()
    plain.unlink()
    return path
