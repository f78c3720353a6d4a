"""One read through a file's packets, which gives the pictures' timestamps and shows whether any are missing."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from sslsdata.errors import BadFileError
from sslsdata.video.container import damage_near
from sslsdata.video.geometry import as_fraction

_MISSING_SECONDS_ALLOWED = 0.3
_MATROSKA_FRAMING_BYTES = 400
# From one sync byte to the next, and from the last to the end. A transport packet has 188 bytes, but camcorders add
# four before each, and some receivers sixteen after it.
_TRANSPORT_LAYOUTS = ((188, 188), (192, 188), (204, 204))
_TRANSPORT_SYNC = 0x47
_PROGRAM_PACKET = re.compile(rb"(?=\x00\x00\x01[\xbb-\xff](..))", re.DOTALL)
_PROGRAM_END = b"\x00\x00\x01\xb9"
_TAIL_BYTES = 1 << 17


@dataclass(frozen=True)
class Packets:
    first_frame: av.VideoFrame
    pts: np.ndarray  # in the order of the file
    is_key: np.ndarray
    last_duration: int


def is_broadcast(container: InputContainer) -> bool:
    """Whether the format has no declared length, and may begin and end in the middle of a picture."""
    return container.format.name in ("mpegts", "mpeg", "mpegvideo")


def scan_packets(container: InputContainer, stream: av.VideoStream) -> Packets:
    """Decodes only until the first picture comes out."""
    _check_index(container, stream)
    stream.codec_context.thread_count = 1
    time_base = float(as_fraction(stream.time_base))
    pts, is_key = array("q"), array("b")
    first_frame, seen_key, latest, last_duration = None, False, 0, 0
    corrupt: list[int] = []
    skips: list[int] = []
    for packet, skipped_bytes in _picture_packets(container, stream):
        seen_key = seen_key or packet.is_keyframe
        if first_frame is None and seen_key:
            first_frame = next(iter(stream.codec_context.decode(packet)), None)
        stamp = _stamp(packet)
        if stamp is None or packet.is_discard or not packet.size:
            continue
        if skipped_bytes > _MATROSKA_FRAMING_BYTES and pts:
            skips.append(latest)
        if packet.is_corrupt and first_frame:
            corrupt.append(len(pts))
        if not pts or stamp >= latest:
            latest, last_duration = stamp, packet.duration or 0
        elif packet.is_keyframe and (latest - stamp) * time_base > 1:
            raise BadFileError(
                f"the video's timestamps jump back after {(latest - pts[0]) * time_base:.1f} s, as in joined "
                "recordings; mend it with: ffmpeg -i FILE -c copy mended.mkv"
            )
        pts.append(stamp)
        is_key.append(packet.is_keyframe)
    if first_frame is None or not pts:
        raise BadFileError("the video holds no picture that can be decoded")
    # The flag of a ragged last packet can reach the one before it.
    lost = [pts[place] for place in corrupt if not (is_broadcast(container) and place >= len(pts) - 2)]
    if lost := lost or _followed_by_a_hole(skips, np.unique(pts)):
        raise damage_near((lost[0] - pts[0]) * time_base)
    return Packets(first_frame, np.array(pts), np.array(is_key, bool), last_duration)


def _picture_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.Packet, int]]:
    """Each packet with the bytes before it that belong to none. Raises at the end if the file stops early."""
    declared_seconds, is_matroska = _declared_seconds(container, stream), "matroska" in container.format.name
    track_ends: dict[int, int] = {}
    position = skipped_bytes = 0
    # The declared length is that of the longest track, which may be the audio.
    for packet in container.demux() if declared_seconds or is_matroska else container.demux(stream):
        if (stamp := _stamp(packet)) is not None:
            track = packet.stream_index
            track_ends[track] = max(track_ends.get(track, 0), stamp + (packet.duration or 0))
        if is_matroska and packet.pos is not None:
            skipped_bytes = max(skipped_bytes, packet.pos - position)
            position = max(position, packet.pos) + packet.size
        if packet.stream is stream:
            yield packet, skipped_bytes
            skipped_bytes = 0
    ends = [end * float(as_fraction(container.streams[track].time_base)) for track, end in track_ends.items()]
    if (seconds := max(ends, default=0)) < declared_seconds - _MISSING_SECONDS_ALLOWED:
        raise BadFileError(f"the video is truncated: it ends at {seconds:.1f} s of {declared_seconds:.1f} s")


def _stamp(packet: av.Packet) -> int | None:
    return packet.dts if packet.pts is None else packet.pts


def _followed_by_a_hole(skips: list[int], pts: np.ndarray) -> list[int]:
    """Matroska's reader steps over damage in silence. Skipped bytes alone may be padding, and a hole a still."""
    if not skips or len(pts) < 3:
        return []
    lengths = np.append(np.diff(pts), 0)
    is_hole = lengths > 2.5 * np.median(lengths)
    return [stamp for stamp in skips if is_hole[pts.searchsorted(stamp)]]


def _declared_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """The length that the header promises, or 0 where there is none or an index of all pictures tells more."""
    has_full_index = "mp4" in container.format.name and stream.frames >= len(stream.index_entries) > 0
    if is_broadcast(container) or has_full_index:
        return 0
    if container.format.name == "avi":
        return float(stream.frames * as_fraction(stream.time_base))
    return (container.duration or 0) / av.time_base


def check_last_packet(container: InputContainer, path: Path) -> None:
    """A recorder stops between two packets of a stream. A broken download or copy nearly never does."""
    is_whole = {"mpegts": _ends_a_transport_packet, "mpeg": _ends_a_program_packet}.get(container.format.name)
    if is_whole:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
            if not is_whole(file.read()):
                raise BadFileError(
                    "the video is truncated: it ends in the middle of a packet; get a whole copy, or keep what there "
                    "is with: ffmpeg -i FILE -c copy mended.ts"
                )


def _ends_a_transport_packet(tail: bytes) -> bool:
    return any(set(tail[-last::-stride][:8]) == {_TRANSPORT_SYNC} for stride, last in _TRANSPORT_LAYOUTS)


def _ends_a_program_packet(tail: bytes) -> bool:
    """Each states its length. An end code and padding may follow the last."""
    ends = (packet.end(1) + int.from_bytes(packet[1]) for packet in _PROGRAM_PACKET.finditer(tail))
    return any(end <= len(tail) and not tail[end:].removeprefix(_PROGRAM_END).strip(b"\0\xff") for end in ends)


def _check_index(container: InputContainer, stream: av.VideoStream) -> None:
    if "mp4" in container.format.name and len(stream.index_entries):
        last = stream.index_entries[len(stream.index_entries) - 1]
        if last.pos + last.size > (container.size or 0):
            raise BadFileError(
                f"the video is truncated: the file has {container.size:,} bytes of at least {last.pos + last.size:,}"
            )
