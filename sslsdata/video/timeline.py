"""When each frame of a video is shown. Headers are often wrong, so the times come from the packets.

A *tick* is a step of the project's 25 fps clock, and a frame's *number* is its position in the file, at any rate.
"""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from sslsdata.records import FRAMES_PER_SECOND, MAX_VIDEO_HOURS, Span
from sslsdata.video.container import Geometry, as_fraction, bad_video, damage_near, open_video
from sslsdata.video.folder import decode_image, list_images

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
)
# Times are whole numbers of these units. A frame at any common rate, 23.976 and 59.94 too, lasts a whole number.
UNITS_PER_SECOND = 120_000
UNITS_PER_TICK = UNITS_PER_SECOND // FRAMES_PER_SECOND
_COSTLY_PIXELS = 1280 * 720
# Encoders delay the first frame by a frame or two, which no captioner sees.
_NOTICEABLE_SECONDS = 0.1

_MISSING_SECONDS_ALLOWED = 0.3
_MATROSKA_FRAMING_BYTES = 400
# From one sync byte to the next, and from the last to the end. A transport packet has 188 bytes, but camcorders add
# four before each, and some receivers sixteen after it.
_TRANSPORT_LAYOUTS = ((188, 188), (192, 188), (204, 204))
_TRANSPORT_SYNC = 0x47
_PROGRAM_PACKET = re.compile(rb"(?=\x00\x00\x01[\xbb-\xff](..))", re.DOTALL)
_PROGRAM_END = b"\x00\x00\x01\xb9"
_TAIL_BYTES = 1 << 17


def is_broadcast(container: InputContainer) -> bool:
    """Whether the format has no declared length, and may begin and end in the middle of a frame."""
    return container.format.name in ("mpegts", "mpeg", "mpegvideo")


def scan_packets(
    container: InputContainer, stream: av.VideoStream
) -> tuple[av.VideoFrame, np.ndarray, np.ndarray, int]:
    """The first frame; in the order of the file, each timestamp and whether it is a key frame's; and the last duration.

    Decodes only until the first frame comes out. Raises BadFileError if packets are lost.
    """
    stream.codec_context.thread_count = 1
    time_base = float(as_fraction(stream.time_base))
    pts, is_key, corrupt, skips = array("q"), array("b"), [], []
    first_frame, seen_key, latest, last_duration = None, False, 0, 0
    for packet, skipped_bytes in _video_packets(container, stream):
        seen_key = seen_key or packet.is_keyframe
        if first_frame is None and seen_key:
            first_frame = next(iter(stream.codec_context.decode(packet)), None)
        if (stamp := _stamp(packet)) is None or packet.is_discard or not packet.size:
            continue
        if skipped_bytes > _MATROSKA_FRAMING_BYTES and pts:
            skips.append(latest)
        if packet.is_corrupt and first_frame:
            corrupt.append(len(pts))
        if not pts or stamp >= latest:
            latest, last_duration = stamp, packet.duration or 0
        elif packet.is_keyframe and (latest - stamp) * time_base > 1:
            remedy = "as in joined recordings; mend it with: ffmpeg -i FILE -c copy mended.mkv"
            raise bad_video(f"has timestamps that jump back after {(latest - pts[0]) * time_base:.1f} s, {remedy}")
        pts.append(stamp)
        is_key.append(packet.is_keyframe)
    if first_frame is None or not pts:
        raise bad_video("holds no frame that can be decoded")
    # The flag of a ragged last packet can reach the one before it.
    lost = [pts[place] for place in corrupt if not (is_broadcast(container) and place >= len(pts) - 2)]
    if skips and len(in_order := np.unique(pts)) > 2:
        # Matroska's reader steps over damage in silence. Skipped bytes alone may be padding, and a hole a still.
        lengths = np.append(np.diff(in_order), 0)
        holes = set(in_order[lengths > 2.5 * np.median(lengths)].tolist())
        lost += [stamp for stamp in skips if stamp in holes]
    if lost:
        raise damage_near((lost[0] - pts[0]) * time_base)
    return first_frame, np.array(pts), np.array(is_key, bool), last_duration


def _video_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.Packet, int]]:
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
        raise bad_video(f"is truncated: it ends at {seconds:.1f} s of {declared_seconds:.1f} s")


def _stamp(packet: av.Packet) -> int | None:
    return packet.dts if packet.pts is None else packet.pts


def _declared_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """The length that the header promises, or 0 where there is none or an index of all frames tells more."""
    has_full_index = "mp4" in container.format.name and stream.frames >= len(stream.index_entries) > 0
    if is_broadcast(container) or has_full_index:
        return 0
    if container.format.name == "avi":
        return float(stream.frames * as_fraction(stream.time_base))
    return (container.duration or 0) / av.time_base


def check_last_packet(container: InputContainer, stream: av.VideoStream, path: Path) -> None:
    """A recorder stops between two packets of a stream. A broken download or copy nearly never does."""
    kind, size = container.format.name, path.stat().st_size
    if "mp4" in kind and len(index := stream.index_entries):
        if (end := index[len(index) - 1].pos + index[len(index) - 1].size) > size:
            raise bad_video(f"is truncated: the file has {size:,} bytes of at least {end:,}")
    elif kind in ("mpegts", "mpeg"):
        tail = np.fromfile(path, np.uint8, offset=max(0, size - _TAIL_BYTES)).tobytes()
        if kind == "mpegts":
            is_whole = any(set(tail[-last::-stride][:8]) == {_TRANSPORT_SYNC} for stride, last in _TRANSPORT_LAYOUTS)
        else:  # Each packet states its length. An end code and padding may follow the last.
            ends = (packet.end(1) + int.from_bytes(packet[1]) for packet in _PROGRAM_PACKET.finditer(tail))
            is_whole = any(at <= len(tail) and not tail[at:].removeprefix(_PROGRAM_END).strip(b"\0\xff") for at in ends)
        if not is_whole:
            remedy = "get a whole copy, or keep what there is with: ffmpeg -i FILE -c copy mended.ts"
            raise bad_video(f"is truncated: it ends in the middle of a packet; {remedy}")


@dataclass(frozen=True, eq=False)
class Timeline:
    """A video's frames, numbered from 0 in the order in which they are shown."""

    path: Path
    geometry: Geometry
    times: np.ndarray  # when each frame appears, from 0, and lastly when the final one ends
    pts: np.ndarray  # the container's own timestamp of each frame
    keys: np.ndarray  # the frames at which decoding can start
    files: tuple[Path, ...] = ()  # the frames of a folder
    timestamps_in_order: bool = True  # false where frames can only be told apart by counting from the first
    ragged_pts: int | None = None  # the frame in the middle of which a recording of a broadcast may stop
    unreferenced: np.ndarray | None = None  # by frame, whether the decoder can probably leave it out
    start: float = 0.0  # the second of the container's clock at which the first frame appears
    delay: float = 0.0  # the seconds until then from the start of the file, which is where subtitles count from

    @property
    def is_costly(self) -> bool:
        """Whether decoding so outweighs the other work that shortcuts pay."""
        return self.geometry.width * self.geometry.height >= _COSTLY_PIXELS

    @property
    def frames(self) -> int:
        """The length in ticks: the nearest number, but enough for every frame to lie in some span."""
        return int(max((self.times[-1] + UNITS_PER_TICK // 2) // UNITS_PER_TICK, self.times[-2] // UNITS_PER_TICK + 1))

    @property
    def rate(self) -> Fraction:
        """The usual number of frames a second."""
        return Fraction(UNITS_PER_SECOND, int(np.median(np.diff(self.times))))

    def on_screen(self, ticks: np.ndarray) -> np.ndarray:
        """Return the number of the frame that is shown at each of these times of the 25 fps clock."""
        return np.searchsorted(self.times[:-1], ticks * UNITS_PER_TICK, side="right") - 1

    def appearing_in(self, span: Span) -> range:
        return range(*np.searchsorted(self.times[:-1], [span.start * UNITS_PER_TICK, span.end * UNITS_PER_TICK]))


def load_timeline(path: Path) -> Timeline:
    """Return the timeline of a video file or a folder of images. Raise BadFileError if it is damaged."""
    try:
        status = path.stat()
        if not path.is_dir():
            return _file_timeline(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        files = list_images(path)
    except OSError as error:
        raise bad_video(f"is unreadable: {error.strerror}") from error
    _check_length(len(files) / FRAMES_PER_SECOND)
    numbers, geometry = np.arange(len(files) + 1), Geometry.of(decode_image(files[0]))
    return Timeline(path, geometry, numbers * UNITS_PER_TICK, numbers[:-1], numbers[:-1], tuple(files))


# The pieces of one long file come one after another, and each would otherwise read all of it.
@lru_cache(maxsize=4)
def _file_timeline(path: Path, version: tuple[int, ...]) -> Timeline:
    with open_video(path) as (container, stream):
        _check_length((container.duration or 0) / av.time_base)
        check_last_packet(container, stream, path)
        first, stamps, is_key, last_duration = scan_packets(container, stream)
        time_base, rate = as_fraction(stream.time_base), as_fraction(stream.guessed_rate)
        # AVI stores no display times, so those of reordered frames are guesses.
        in_order = not (container.format.name == "avi" and stream.codec_context.has_b_frames)
        # A recording may begin with packets that need earlier ones. No player shows those.
        shown = stamps >= (first.pts if in_order and first.pts is not None else stamps.min())
        if not len(pts := np.unique(stamps[shown])):
            raise bad_video("is damaged: its frames have no timestamps")
        # MPEG program streams stamp only some frames, and after a seek the others get different times.
        can_seek = in_order and container.format.name not in ("mpeg", "mpegvideo")
        can_skip = stream.codec_context.name == "h264" and in_order and not first.interlaced_frame
        # No frame refers to one that is stored after a later frame, and before no earlier one.
        is_leaf = (stamps < np.maximum.accumulate(stamps)) & (stamps == np.minimum.accumulate(stamps[::-1])[::-1])
        times, start = _times(pts - pts[0], last_duration, time_base, rate), float(int(pts[0]) * time_base)
        _check_length(times[-1] / UNITS_PER_SECOND)
        delay = start - (container.start_time or 0) / av.time_base
        return Timeline(
            path,
            Geometry.of(first, stream.sample_aspect_ratio),
            times,
            pts,
            np.union1d(np.searchsorted(pts, stamps[shown & is_key & can_seek]), [0]),
            timestamps_in_order=in_order,
            ragged_pts=int(stamps[-1]) if is_broadcast(container) else None,
            unreferenced=np.isin(pts, stamps[is_leaf]) if can_skip else None,
            start=start,
            delay=round(delay, 3) if delay > _NOTICEABLE_SECONDS else 0.0,
        )


def _times(pts: np.ndarray, last_duration: int, time_base: Fraction, rate: Fraction) -> np.ndarray:
    """Times in units. Matroska and FLV round to milliseconds, which is undone where the rate is steady."""
    seconds = pts * float(time_base)
    steady = np.round(seconds * float(rate)) / float(rate)
    tolerance = min(float(time_base), 0.001) * 1.001
    is_rounded = time_base * rate < Fraction(1, 4) and np.abs(steady - seconds).max() <= tolerance
    last_seconds = float(last_duration * time_base)
    if not last_seconds or abs(last_seconds - 1 / rate) <= 0.001:
        last_seconds = float(1 / rate)
    seconds = steady if is_rounded and np.all(np.diff(steady) > 0) else seconds
    times = np.round(np.append(seconds, seconds[-1] + last_seconds) * UNITS_PER_SECOND).astype(np.int64)
    # An encoder refuses equal times.
    steps = np.arange(len(times))
    return np.maximum.accumulate(times - steps) + steps


def _check_length(seconds: float) -> None:
    if seconds > MAX_VIDEO_HOURS * 3600:
        raise bad_video(f"lasts {seconds / 3600:.1f} hours, over the limit of {MAX_VIDEO_HOURS} hours; split it")
