"""What yt-dlp and browsers leave in a folder: unfinished files, and a picture and a sound that were never merged."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from sslsdata.corpora.corpus import ReadTracks

_UNFINISHED = re.compile(r"\.(?:part(?:-Frag\d+(?:\.part)?)?|crdownload)$", re.IGNORECASE)
_FORMAT = re.compile(r"\.f(?:\d+(?:-[\w-]+)?|(?:hls|dash|http)[\w=-]*)$")


def finished_name(file_name: str) -> str | None:
    """The name that a download will have, if this is an unfinished one."""
    return file_name[: suffix.start()] if (suffix := _UNFINISHED.search(file_name)) else None


def describe_unfinished(path: Path) -> str:
    return f"{path.name} is an unfinished download. Run the download again"


def merged_name(name: str) -> str:
    """`talk` for `talk.f137`, which is one of the formats that yt-dlp means to merge."""
    return _FORMAT.sub("", name)


def without_sound_files(videos: Mapping[str, list[Path]], read_tracks: ReadTracks) -> dict[str, list[Path]]:
    """The sound of an unmerged download may have a video's suffix, as in `talk.f251.webm`."""
    downloads = defaultdict(list)
    for name in videos:
        downloads[merged_name(name)].append(name)
    parts = [name for merged, names in downloads.items() for name in names if len(names) > 1 and name != merged]
    found = read_tracks([path for name in parts for path in videos[name]])
    sounds = {
        name for name in parts for path in videos[name] if isinstance(why := found[path], str) and "only audio" in why
    }
    return {name: paths for name, paths in videos.items() if name not in sounds}
