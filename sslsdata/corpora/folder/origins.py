"""Where a download came from: yt-dlp's `NAME.info.json`, or else the id that it puts in the name."""

import re
from collections.abc import Collection
from pathlib import Path

import msgspec

from sslsdata.captions.notes import note
from sslsdata.captions.text import read_text
from sslsdata.corpora.folder.downloads import merged_name
from sslsdata.corpora.folder.files import Listing, VideoNames
from sslsdata.errors import BadFileError
from sslsdata.records import Origin, normal_text

_SUFFIX = ".info.json"
# A word of eleven letters, such as [Interpreted], is no id.
_IN_NAME = re.compile(r"\[(?![A-Z][a-z]{10}\])([A-Za-z0-9_-]{11})\]$")
_IN_URL = re.compile(r"(?:youtube\.com/(?:watch\?(?:\S*&)?v=|shorts/|embed/|live/)|youtu\.be/)([\w-]{11})(?![\w-])")


class _Info(msgspec.Struct):
    kind: str | None = msgspec.field(default=None, name="_type")
    id: str | int | None = None
    extractor: str | None = None
    webpage_url: str | None = None
    channel: str | None = None
    channel_id: str | int | None = None
    uploader: str | None = None
    uploader_id: str | int | None = None
    upload_date: str | int | None = None
    license: str | None = None


def read_origins(listing: Listing, names: VideoNames, videos: Collection[str]) -> dict[str, Origin]:
    origins = {name: youtube_origin(platform_id(name)) for name in videos}
    found = [
        (match, path)
        for file_name, path in listing.files.items()
        if file_name.lower().endswith(_SUFFIX) and (match := names.match(file_name[: -len(_SUFFIX)], any_folder=True))
    ]
    # The closest comes last. One from another folder must have the id in its name.
    for match, path in sorted(found, key=lambda each: -each[0].distance):
        is_own = match.is_in_same_folder or platform_id(path.name[: -len(_SUFFIX)])
        if is_own and (wanted := [name for name in match.videos if name in origins]) and (origin := _read_info(path)):
            origins |= dict.fromkeys(wanted, origin)
    return origins


def platform_id(text: str) -> str | None:
    """The YouTube id in a URL, or at the end of a download's name."""
    found = _IN_URL.search(text) or _IN_NAME.search(merged_name(text))
    return found[1] if found else None


def youtube_origin(video_id: str | None) -> Origin:
    return Origin(video_id, video_id and f"https://www.youtube.com/watch?v={video_id}")


def iso_date(text: str) -> str:
    """2020-03-13 for yt-dlp's 20200313. Any other form stays as it is."""
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)


def _read_info(path: Path) -> Origin | None:
    try:
        info = msgspec.json.decode(read_text(path), type=_Info)
    except (BadFileError, msgspec.DecodeError):
        note("Not as yt-dlp writes it, so its video's channel and licence are unknown", path)
        return None
    if info.kind == "playlist":
        return None
    return Origin(
        # For a site that it does not know, yt-dlp takes the file's name for the id.
        source_id=None if info.extractor == "generic" else _text(info.id),
        url=_text(info.webpage_url) if (info.webpage_url or "").startswith("http") else None,
        channel=_text(info.channel or info.uploader or info.channel_id or info.uploader_id),
        date=_text(iso_date(str(info.upload_date or ""))),
        licence=_text(info.license),
        channel_id=_text(info.channel_id or info.uploader_id),
    )


def _text(value: str | int | None) -> str | None:
    return normal_text(str(value or "")) or None
