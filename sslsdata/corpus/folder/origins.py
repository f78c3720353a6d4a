"""Where a download came from: yt-dlp's `NAME.info.json`, or else the id that it puts into the name."""

import json
import re
from collections.abc import Collection
from pathlib import Path

import msgspec

from sslsdata.corpus.captions.cache import remembered
from sslsdata.corpus.captions.text import note, read_text
from sslsdata.corpus.captions.times import iso_dates
from sslsdata.corpus.folder.files import Listing, VideoNames, merged_name, recording_in
from sslsdata.errors import BadFileError
from sslsdata.records import Origin, normal_text


class DownloadInfo(msgspec.Struct):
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


@remembered(DownloadInfo)
def read_download_info(path: Path) -> DownloadInfo:
    """The few fields that matter, of a file that lists every format and caption language."""
    try:
        # Python's reader, since its writer allows NaN and Infinity.
        return msgspec.convert(json.loads(read_text(path)), DownloadInfo)
    except (ValueError, msgspec.ValidationError) as error:
        raise BadFileError(f"{path.name} is not as yt-dlp writes it: {error}") from None


_SUFFIX = ".info.json"
# A word of eleven letters, such as [Interpreted], is no id.
_IN_NAME = re.compile(r"\[(?![A-Z][a-z]{10}\])([A-Za-z0-9_-]{11})\]$")
_IN_URL = re.compile(r"(?:youtube\.com/(?:watch\?(?:\S*&)?v=|shorts/|embed/|live/)|youtu\.be/)([\w-]{11})(?![\w-])")
_IN_BRACKETS = re.compile(r"\[([\w-]{6,})\]")
_ELEVEN_LETTERS = re.compile(r"(?<![A-Za-z0-9])(?=([A-Za-z0-9_-]{11})(?![A-Za-z0-9]))")
_WORD_AND_NUMBER = re.compile(r"[_-]*[A-Z]?[a-z]*[\d_-]*[a-z]?")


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


def ids_in_name(name: str) -> set[str]:
    """What may be an id in a name such as `ID`, `ID/video`, `Title [ID]`, `Title-ID` or `ID.part1`.

    They are guesses, to be compared with ids that are known.
    """
    own = recording_in(name).rpartition("/")[2]
    return {own, *_IN_BRACKETS.findall(own), *filter(may_be_youtube_id, _ELEVEN_LETTERS.findall(own))}


def may_be_youtube_id(text: str) -> bool:
    """`Interpreter` and `episode_001` have eleven letters too."""
    return len(text) == 11 and bool(_ELEVEN_LETTERS.match(text)) and not _WORD_AND_NUMBER.fullmatch(text)


def youtube_origin(video_id: str | None) -> Origin:
    return Origin(video_id, video_id and f"https://www.youtube.com/watch?v={video_id}")


def _read_info(path: Path) -> Origin | None:
    try:
        info = read_download_info(path)
    except BadFileError:
        note("Not as yt-dlp writes it, so its video's channel and licence are unknown", path)
        return None
    if info.kind == "playlist":
        return None
    date = str(info.upload_date or "")
    return Origin(
        # For a site that it does not know, yt-dlp takes the file's name for the id.
        source_id=None if info.extractor == "generic" else _text(info.id),
        url=_text(info.webpage_url) if (info.webpage_url or "").startswith("http") else None,
        channel=_text(info.channel or info.uploader or info.channel_id or info.uploader_id),
        date=iso_dates([date], path).get(date),
        licence=_text(info.license),
        channel_id=_text(info.channel_id or info.uploader_id),
    )


def _text(value: str | int | None) -> str | None:
    return normal_text(str(value or "")) or None
