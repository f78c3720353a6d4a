"""Opens a video file, and tells how its stored frames become the displayed ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from sslsdata.errors import BadFileError, Cause
from sslsdata.records import Box

Size = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Geometry:
    """The stored size and pixel shape, then the steps that stand the frame up, in this order."""

    width: int
    height: int
    pixel_aspect: Fraction = Fraction(1)
    transposed: bool = False
    flipped_x: bool = False
    flipped_y: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: Fraction | None = None) -> Self:
        # The matrix holds mirroring too, which `frame.rotation` reports as a half turn.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        transposed = abs(b) > abs(a)
        along_x, along_y = (c, b) if transposed else (a, d)
        return cls(frame.width, frame.height, as_fraction(pixel_aspect), transposed, along_x < 0, along_y < 0)

    def stored_region(self, box: Box | None) -> tuple[int, int, int, int]:
        """The x, y, width and height of the stored pixels that a box on the upright frame covers."""
        if box is None:
            return 0, 0, self.width, self.height
        across = (1 - box.x - box.width if self.flipped_x else box.x, box.width)
        down = (1 - box.y - box.height if self.flipped_y else box.y, box.height)
        if self.transposed:
            across, down = down, across
        (x, width), (y, height) = _pixels(*across, self.width), _pixels(*down, self.height)
        return x, y, width, height

    def displayed_size(self, box: Box | None = None) -> Size:
        _, _, width, height = self.stored_region(box)
        width = max(1, round(width * self.pixel_aspect))
        return (height, width) if self.transposed else (width, height)


@dataclass(frozen=True, slots=True)
class DecodedFrame:
    number: int
    frame: av.VideoFrame
    geometry: Geometry


def as_fraction(ratio: Fraction | None) -> Fraction:
    """One of FFmpeg's ratios, or 1 where the file leaves it out."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(1)


def even_size(size: Size) -> Size:
    """H.264 with halved chroma, the only kind that all browsers play, has no odd sizes."""
    return max(2, size[0] // 2 * 2), max(2, size[1] // 2 * 2)


def _pixels(start: float, length: float, total: int) -> tuple[int, int]:
    first = min(max(round(start * total), 0), total - 1)
    return first, min(max(round(length * total), 1), total - first)


# FFmpeg picks a demuxer by content. None of these follows references, as playlists and image patterns do.
_INPUT_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,dv",
    "protocol_whitelist": "file",
}
# PyAV 18 refuses a file whose title is not UTF-8 unless told otherwise. Later versions have no such option.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def file_url(path: Path) -> str:
    """A name that FFmpeg cannot take for a protocol, whatever characters it holds."""
    return f"file:{path.absolute()}"


def bad_video(reason: str) -> BadFileError:
    return BadFileError(f"the video {reason}", Cause.BAD_VIDEO)


def damage_near(seconds: float) -> BadFileError:
    remedy = "get a whole copy, or keep what is left with: ffmpeg -i FILE mended.mp4"
    return bad_video(f"is damaged near {seconds:.1f} s; {remedy}")


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its main video track."""
    try:
        with path.open("rb") as file:
            start = file.read(8)
        container = av.open(file_url(path), container_options=_INPUT_OPTIONS, **_LENIENT_TAGS)
    except OSError as error:
        raise bad_video(f"is unreadable: {error.strerror}") from error
    except av.FFmpegError as error:
        if start[4:] == b"ftyp":
            raise bad_video("is truncated or damaged: its MP4 index is missing or unreadable") from error
        raise bad_video("is unreadable: the file is damaged, or is not a video" if start else "is empty") from error
    with container:
        tracks = [track for track in container.streams.video if not track.disposition & Disposition.attached_pic]
        if not tracks and container.streams.audio:
            raise BadFileError("the file has no video track, only audio", Cause.SOUND_ONLY)
        if not (tracks := [track for track in tracks if track.codec_context]):
            raise bad_video("is unreadable: it has no video track, or one that is encrypted or of an unknown codec")
        try:
            yield container, max(tracks, key=lambda track: track.codec_context.width * track.codec_context.height)
        except av.FFmpegError as error:
            raise bad_video(f"is damaged: {error.strerror}") from error
