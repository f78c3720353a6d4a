"""When each picture of a video is shown. Headers are often wrong, so the times come from the packets."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.records import FRAMES_PER_SECOND, MAX_VIDEO_HOURS, Span
from sslsdata.video.container import open_video
from sslsdata.video.folder import decode_picture_file, list_pictures
from sslsdata.video.geometry import Geometry, as_fraction
from sslsdata.video.packets import check_last_packet, is_broadcast, scan_packets

# Times are whole numbers of these units. A picture at any common rate, 23.976 and 59.94 too, lasts a whole number.
UNITS_PER_SECOND = 120_000
UNITS_PER_TICK = UNITS_PER_SECOND // FRAMES_PER_SECOND
_COSTLY_PIXELS = 1280 * 720


@dataclass(frozen=True, eq=False)
class Timeline:
    """A video's pictures, numbered from 0 in the order in which they are shown."""

    path: Path
    geometry: Geometry
    times: np.ndarray  # when each picture appears, from 0, and lastly when the final one ends
    pts: np.ndarray  # the container's own timestamp of each picture
    keys: np.ndarray  # the pictures at which decoding can start
    files: tuple[Path, ...] = ()  # the pictures of a folder
    timestamps_in_order: bool = True  # false where pictures can only be told apart by counting from the first
    ragged_pts: int | None = None  # the picture in the middle of which a recording of a broadcast may stop
    unreferenced: np.ndarray | None = None  # by picture, whether the decoder can probably leave it out

    @property
    def is_costly(self) -> bool:
        """Whether decoding so outweighs the other work that shortcuts pay."""
        return self.geometry.width * self.geometry.height >= _COSTLY_PIXELS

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


# The pieces of one long file come one after another, and each would otherwise read all of it.
@lru_cache(maxsize=4)
def _file_timeline(path: Path, version: tuple[int, ...]) -> Timeline:
    with open_video(path) as (container, stream):
        _check_length((container.duration or 0) / av.time_base)
        check_last_packet(container, path)
        packets = scan_packets(container, stream)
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
    """From the order in the file: those that come after a later picture, and before no earlier one."""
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
