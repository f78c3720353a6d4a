"""Opening a video file, with FFmpeg's failures put into words."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from sslsdata.errors import BadFileError

# FFmpeg picks a demuxer by content. None of these follows references, as playlists and picture patterns do.
_INPUT_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,dv",
    "protocol_whitelist": "file",
}
# PyAV 18 refuses a file whose title is not UTF-8 unless told otherwise. Later versions have no such option.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def file_url(path: Path) -> str:
    """A name that FFmpeg cannot take for a protocol, whatever characters it holds."""
    return f"file:{path.absolute()}"


def damage_near(seconds: float) -> BadFileError:
    return BadFileError(
        f"the video is damaged near {seconds:.1f} s; get a whole copy, or keep what is left with: "
        "ffmpeg -i FILE mended.mp4"
    )


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its main picture track."""
    with _open_container(path) as container:
        tracks = [track for track in container.streams.video if not track.disposition & Disposition.attached_pic]
        if not tracks:
            raise BadFileError("the file has no picture track" + (", only audio" if container.streams.audio else ""))
        tracks = [track for track in tracks if track.codec_context]
        if not tracks:
            raise BadFileError("the video is unreadable: its codec is unknown or its pictures are encrypted")
        try:
            yield container, max(tracks, key=lambda track: track.codec_context.width * track.codec_context.height)
        except av.FFmpegError as error:
            raise BadFileError(f"the video is damaged: {error.strerror}") from error


def _open_container(path: Path) -> InputContainer:
    try:
        if path.stat().st_size == 0:
            raise BadFileError("the video file is empty")
        return av.open(file_url(path), container_options=_INPUT_OPTIONS, **_LENIENT_TAGS)
    except OSError as error:
        raise BadFileError(f"the video is unreadable: {error.strerror}") from error
    except av.FFmpegError as error:
        with path.open("rb") as file:
            is_mp4 = file.read(8)[4:] == b"ftyp"
        if is_mp4:
            raise BadFileError("the video is truncated or damaged: its MP4 index is missing or unreadable") from error
        raise BadFileError("the video is unreadable: the file is damaged, or is not a video") from error
