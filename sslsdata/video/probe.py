"""The length and size of a video, found without decoding it."""

from dataclasses import dataclass
from pathlib import Path

from sslsdata.video.timeline import load_timeline

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
)


@dataclass(frozen=True, slots=True)
class VideoInfo:
    """`frames` counts ticks of the 25 fps clock. The size is that of the first picture, as displayed."""

    frames: int
    width: int
    height: int


def probe(path: Path) -> VideoInfo:
    """Describe a video file or a folder of pictures, or raise BadFileError with the cause."""
    timeline = load_timeline(path)
    return VideoInfo(timeline.frames, *timeline.geometry.displayed_size())
