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

from sslsdata.errors import BadFileError, Cause
from sslsdata.records import FRAMES_PER_SECOND, MAX_VIDEO_HOURS, Span
from sslsdata.video.container import Geometry, as_fraction, damage_near, open_video
from sslsdata.video.folder import decode_picture_file, list_pictures

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
)
# Times are whole numbers of these units. A frame at any common rate, 23.976 and 59.94 too, lasts a whole number.
UNITS_PER_SECOND = 120_000
UNITS_PER_TICK = UNITS_PER_SECOND // FRAMES_PER_SECOND
_COSTLY_PIXELS = 1280 * 720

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
    """Whether the format has no declared length, and may begin and end in the middle of a frame."""
    return container.format.name in ("mpegts", "mpeg", "mpegvideo")


def scan_packets(container: InputContainer, stream: av.VideoStream) -> Packets:
    """Decodes only until the first frame comes out."""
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
        raise BadFileError("the video holds no picture that can be decoded", Cause.BAD_VIDEO)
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
        raise BadFileError(
            f"the video is truncated: it ends at {seconds:.1f} s of {declared_seconds:.1f} s", Cause.BAD_VIDEO
        )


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
    """The length that the header promises, or 0 where there is none or an index of all frames tells more."""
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
                    "is with: ffmpeg -i FILE -c copy mended.ts",
                    Cause.BAD_VIDEO,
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
                f"the video is truncated: the file has {container.size:,} bytes of at least {last.pos + last.size:,}",
                Cause.BAD_VIDEO,
            )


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

    @property
    def is_costly(self) -> bool:
        """Whether decoding so outweighs the other work that shortcuts pay."""
        return self.geometry.width * self.geometry.height >= _COSTLY_PIXELS

    @property
    def pictures(self) -> int:
        return len(self.pts)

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
    except OSError as error:
        raise BadFileError(f"the video is unreadable: {error.strerror}", Cause.BAD_VIDEO) from error
    if path.is_dir():
        return _folder_timeline(path)
    return _file_timeline(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _folder_timeline(folder: Path) -> Timeline:
    files = list_pictures(folder)
    _check_length(len(files) / FRAMES_PER_SECOND)
    numbers = np.arange(len(files) + 1)
    geometry = Geometry.of(decode_picture_file(files[0]))
    return Timeline(folder, geometry, numbers * UNITS_PER_TICK, numbers[:-1], numbers[:-1], tuple(files))


# The pieces of one long file come one after another, and each would otherwise read all of it.
@lru_cache(maxsize=4)
def _file_timeline(path: Path, version: tuple[int, ...]) -> Timeline:
    with open_video(path) as (container, stream):
        _check_length((container.duration or 0) / av.time_base)
        check_last_packet(container, path)
        packets = scan_packets(container, stream)
        time_base, rate = as_fraction(stream.time_base), as_fraction(stream.guessed_rate)
        first = packets.first_frame
        # AVI stores no display times, so those of reordered frames are guesses.
        in_order = not (container.format.name == "avi" and stream.codec_context.has_b_frames)
        # A recording may begin with packets that need earlier ones. No player shows those.
        shown = packets.pts >= (first.pts if in_order and first.pts is not None else packets.pts.min())
        pts = np.unique(packets.pts[shown])
        if not len(pts):
            raise BadFileError("the video is damaged: its pictures have no timestamps", Cause.BAD_VIDEO)
        # MPEG program streams stamp only some frames, and after a seek the others get different times.
        can_seek = in_order and container.format.name not in ("mpeg", "mpegvideo")
        keys = np.searchsorted(pts, packets.pts[shown & packets.is_key & can_seek])
        can_skip = stream.codec_context.name == "h264" and in_order and not first.interlaced_frame
        times = _times(pts - pts[0], packets.last_duration, time_base, rate)
        _check_length(times[-1] / UNITS_PER_SECOND)
        return Timeline(
            path,
            Geometry.of(first, stream.sample_aspect_ratio),
            times,
            pts,
            np.union1d(keys, [0]),
            timestamps_in_order=in_order,
            ragged_pts=int(packets.pts[-1]) if is_broadcast(container) else None,
            unreferenced=np.isin(pts, _unreferenced(packets.pts)) if can_skip else None,
        )


def _unreferenced(pts: np.ndarray) -> np.ndarray:
    """From the order in the file: those that come after a later frame, and before no earlier one."""
    return pts[(pts < np.maximum.accumulate(pts)) & (pts == np.minimum.accumulate(pts[::-1])[::-1])]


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
        raise BadFileError(
            f"the video lasts {seconds / 3600:.1f} hours, over the limit of {MAX_VIDEO_HOURS} hours; split it"
        )


@dataclass(frozen=True, slots=True)
class VideoInfo:
    """`frames` counts ticks of the 25 fps clock. The size is that of the first frame, as displayed."""

    frames: int
    width: int
    height: int


def probe(path: Path) -> VideoInfo:
    """Describe a video file or a folder of images, or raise BadFileError with the cause."""
    timeline = load_timeline(path)
    return VideoInfo(timeline.frames, *timeline.geometry.displayed_size())
