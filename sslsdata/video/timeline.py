"""When each picture of a video is shown. Headers are often wrong, so the times come from the packets."""

from array import array
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from sslsdata.errors import BadFileError
from sslsdata.records import FRAMES_PER_SECOND, MAX_VIDEO_HOURS, Span
from sslsdata.video.container import open_video
from sslsdata.video.folder import decode_picture_file, list_pictures
from sslsdata.video.geometry import Geometry, as_fraction

# Times are whole numbers of these units. A picture at any common rate, 23.976 and 59.94 too, lasts a whole number.
UNITS_PER_SECOND = 120_000
UNITS_PER_TICK = UNITS_PER_SECOND // FRAMES_PER_SECOND

_MISSING_SECONDS_ALLOWED = 0.3
_REORDERING_SECONDS = 1


@dataclass(frozen=True, eq=False)
class Timeline:
    """A video's pictures, numbered from 0 in the order in which they are shown."""

    path: Path
    geometry: Geometry
    times: np.ndarray  # when each picture appears, from 0, and lastly when the final one ends
    pts: np.ndarray  # the container's own timestamp of each picture
    keys: np.ndarray  # the pictures at which decoding can start
    files: tuple[Path, ...] = ()  # the pictures of a folder
    interlaced: bool = False
    timestamps_in_order: bool = True  # false where pictures can only be told apart by counting from the first
    ragged_pts: int | None = None  # the picture in the middle of which a recording of a broadcast may stop

    @property
    def pictures(self) -> int:
        return len(self.pts)

    @property
    def frames(self) -> int:
        """The length in ticks: the nearest number, but enough for every picture to lie in some span."""
        return int(max((self.times[-1] + UNITS_PER_TICK // 2) // UNITS_PER_TICK, self.times[-2] // UNITS_PER_TICK + 1))

    def on_screen(self, ticks: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.times[:-1], ticks * UNITS_PER_TICK, side="right") - 1

    def appearing_in(self, span: Span) -> range:
        return range(*np.searchsorted(self.times[:-1], [span.start * UNITS_PER_TICK, span.end * UNITS_PER_TICK]))


def load_timeline(path: Path) -> Timeline:
    try:
        status = path.stat()
    except OSError as error:
        raise BadFileError(f"the video is unreadable: {error.strerror}") from error
    if path.is_dir():
        return _folder_timeline(path)
    return _file_timeline(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _folder_timeline(folder: Path) -> Timeline:
    files = list_pictures(folder)
    _check_length(len(files) / FRAMES_PER_SECOND)
    numbers = np.arange(len(files) + 1)
    geometry = Geometry.of(decode_picture_file(files[0]))
    return Timeline(folder, geometry, numbers * UNITS_PER_TICK, numbers[:-1], numbers[:-1], tuple(files))


@dataclass(frozen=True)
class _Packets:
    first_frame: av.VideoFrame
    pts: np.ndarray  # in the order of the file
    is_key: np.ndarray
    last_duration: int


# The pieces of one long file come one after another, and each would otherwise read all of it.
@lru_cache(maxsize=4)
def _file_timeline(path: Path, version: tuple[int, ...]) -> Timeline:
    with open_video(path) as (container, stream):
        _check_length((container.duration or 0) / av.time_base)
        _check_index(container, stream)
        packets = _scan(container, stream)
        time_base, rate = as_fraction(stream.time_base), as_fraction(stream.guessed_rate)
        first = packets.first_frame
        # AVI stores no display times, so those of reordered pictures are guesses.
        in_order = not (container.format.name == "avi" and stream.codec_context.has_b_frames)
        # A recording may begin with packets that need earlier ones. No player shows those.
        shown = packets.pts >= (first.pts if in_order and first.pts is not None else packets.pts.min())
        pts = np.unique(packets.pts[shown])
        if not len(pts):
            raise BadFileError("the video is damaged: its pictures have no timestamps")
        # MPEG program streams stamp only some pictures, and after a seek the others get different times.
        can_seek = in_order and container.format.name not in ("mpeg", "mpegvideo")
        keys = np.searchsorted(pts, packets.pts[shown & packets.is_key & can_seek])
        times = _times(pts - pts[0], packets.last_duration, time_base, rate)
        _check_length(times[-1] / UNITS_PER_SECOND)
        return Timeline(
            path,
            Geometry.of(first, stream.sample_aspect_ratio),
            times,
            pts,
            np.union1d(keys, [0]),
            interlaced=bool(first.interlaced_frame),
            timestamps_in_order=in_order,
            ragged_pts=int(packets.pts[-1]) if _is_broadcast(container) else None,
        )


def _scan(container: InputContainer, stream: av.VideoStream) -> _Packets:
    """Read every packet, and decode only until the first picture comes out."""
    stream.codec_context.thread_count = 1
    time_base = float(as_fraction(stream.time_base))
    declared_seconds = _declared_seconds(container, stream)
    pts, is_key = array("q"), array("b")
    first_frame, seen_key, latest, last_duration = None, False, None, 0
    track_ends: dict[int, int] = {}
    # The declared length is that of the longest track, which may be the audio.
    for packet in container.demux() if declared_seconds else container.demux(stream):
        stamp = packet.dts if packet.pts is None else packet.pts
        if declared_seconds and stamp is not None:
            track = packet.stream_index
            track_ends[track] = max(track_ends.get(track, 0), stamp + (packet.duration or 0))
        if packet.stream is not stream:
            continue
        seen_key = seen_key or packet.is_keyframe
        if first_frame is None and seen_key:
            first_frame = next(iter(stream.codec_context.decode(packet)), None)
        if stamp is None or packet.is_discard or not packet.size:
            continue
        if latest is None or stamp >= latest:
            latest, last_duration = stamp, packet.duration or 0
        elif (latest - stamp) * time_base > _REORDERING_SECONDS and _steps_back(pts, packet):
            raise BadFileError(
                f"the video's timestamps jump back after {(latest - pts[0]) * time_base:.1f} s, as in joined "
                "recordings; mend it with: ffmpeg -i FILE -c copy mended.mkv"
            )
        pts.append(stamp)
        is_key.append(packet.is_keyframe)
    found_seconds = max(
        (end * float(as_fraction(container.streams[track].time_base)) for track, end in track_ends.items()), default=0
    )
    if found_seconds < declared_seconds - _MISSING_SECONDS_ALLOWED:
        raise BadFileError(f"the video is truncated: it ends at {found_seconds:.1f} s of {declared_seconds:.1f} s")
    if first_frame is None or not pts:
        raise BadFileError("the video holds no picture that can be decoded")
    return _Packets(first_frame, np.array(pts), np.array(is_key, bool), last_duration)


def _steps_back(earlier_pts: array, packet: av.Packet) -> bool:
    """Whether a packet that precedes the latest one is more than reordering, which never moves a key frame."""
    return packet.is_keyframe and packet.pts is not None and packet.pts < earlier_pts[-1]


def _times(pts: np.ndarray, last_duration: int, time_base: Fraction, rate: Fraction) -> np.ndarray:
    """Times in units. Matroska and FLV round to milliseconds, which is undone where the rate is steady."""
    seconds = pts * float(time_base)
    steady = np.round(seconds * float(rate)) / float(rate)
    is_rounded = time_base * rate < Fraction(1, 4) and np.abs(steady - seconds).max() <= min(time_base, 0.001) * 1.001
    last_seconds = float(last_duration * time_base)
    if not last_seconds or abs(last_seconds - 1 / rate) <= 0.001:
        last_seconds = float(1 / rate)
    seconds = steady if is_rounded and np.all(np.diff(steady) > 0) else seconds
    times = np.round(np.append(seconds, seconds[-1] + last_seconds) * UNITS_PER_SECOND).astype(np.int64)
    # An encoder refuses equal times.
    steps = np.arange(len(times))
    return np.maximum.accumulate(times - steps) + steps


def _is_broadcast(container: InputContainer) -> bool:
    return container.format.name in ("mpegts", "mpeg")


def _has_full_index(container: InputContainer, stream: av.VideoStream) -> bool:
    return "mp4" in container.format.name and stream.frames >= len(stream.index_entries) > 0


def _declared_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """The length that the header promises, or 0 where there is none or the index tells more."""
    if _is_broadcast(container) or _has_full_index(container, stream):
        return 0
    if container.format.name == "avi":
        return float(stream.frames * as_fraction(stream.time_base))
    return (container.duration or 0) / av.time_base


def _check_index(container: InputContainer, stream: av.VideoStream) -> None:
    if "mp4" in container.format.name and len(stream.index_entries):
        last = stream.index_entries[len(stream.index_entries) - 1]
        if last.pos + last.size > (container.size or 0):
            raise BadFileError(
                f"the video is truncated: the file has {container.size:,} bytes of at least {last.pos + last.size:,}"
            )


def _check_length(seconds: float) -> None:
    if seconds > MAX_VIDEO_HOURS * 3600:
        raise BadFileError(
            f"the video lasts {seconds / 3600:.1f} hours, over the limit of {MAX_VIDEO_HOURS} hours; split it"
        )
