"""Where a download came from: yt-dlp's `NAME.info.json`, or else the id that it puts into the name.

An id in a name may be of any platform, so it gives no URL.
"""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from sslsdata.corpus.captions.cache import remembered
from sslsdata.corpus.captions.text import note, read_text
from sslsdata.corpus.captions.times import iso_dates
from sslsdata.corpus.folder.files import VideoNames, merged_name, recording_in
from sslsdata.errors import BadFileError
from sslsdata.records import Origin, normal_text

_SUFFIX = ".info.json"
_IN_NAME = re.compile(r"\[([A-Za-z0-9_-]{11})\]$")
_IN_URL = re.compile(r"(?:youtube\.com/(?:watch\?(?:\S*&)?v=|shorts/|embed/|live/)|youtu\.be/)([\w-]{11})(?![\w-])")
_IN_BRACKETS = re.compile(r"\[([\w-]{6,})\]")
_ELEVEN_LETTERS = re.compile(r"(?<![A-Za-z0-9])(?=([A-Za-z0-9_-]{11})(?![A-Za-z0-9]))")
# Between two hyphens of a tag: a word, an abbreviation or a number with a unit, as in `ASL-Level-1` or `1080p_60fps`.
_WORD = re.compile(r"(?:[A-Z]{0,4}(?:[A-Z][a-z]{2,})+|[A-Z]?[a-z]*|[A-Z]+)\d*|[A-Za-z]?\d+(?:x\d+)?(?:[a-z]*|[A-Z]*)")
# For a site that it does not know, yt-dlp makes up an id from the name of the page or the file.
_GENERIC_EXTRACTORS = ("generic", "html5", "html5mediaembed")
# Vimeo gives `by-nc`, or a URL.
_CREATIVE_COMMONS = re.compile(
    r"(?:https?://(?:www\.)?creativecommons\.org/(?:licenses|publicdomain)/)?"
    r"(by(?:-(?:nc|nd|sa))*|cc0|zero)(?:/([\d.]+).*|/)?"
)


class Chapter(msgspec.Struct):
    start_time: float = 0
    end_time: float | None = None


class DownloadInfo(msgspec.Struct):
    kind: str | None = msgspec.field(default=None, name="_type")
    id: str | int | None = None
    extractor: str | None = None
    extractor_key: str | None = None
    webpage_url: str | None = None
    channel: str | None = None
    channel_id: str | int | None = None
    uploader: str | None = None
    uploader_id: str | int | None = None
    upload_date: str | int | None = None
    license: str | None = None
    section_start: float | None = None
    section_end: float | None = None
    duration: float | None = None
    chapters: list[Chapter] | None = None
    subtitles: dict[str, None] | None = None
    automatic_captions: dict[str, None] | None = None


@remembered
def _read_info(path: Path) -> DownloadInfo:
    """The few fields that matter, of a file that lists every format. Of its captions, only the tags are kept."""
    fields = json.loads(read_text(path))  # Python's reader, since its writer allows NaN and Infinity.
    for name in ("subtitles", "automatic_captions") if isinstance(fields, dict) else ():
        fields[name] = dict.fromkeys(fields[name]) if isinstance(fields.get(name), dict) else None
    return msgspec.convert(fields, DownloadInfo)


def read_infos(files: Mapping[str, Path], names: VideoNames, videos: Collection[str]) -> dict[str, DownloadInfo]:
    """By name, for the videos that have an info.json."""
    infos: dict[str, DownloadInfo] = {}
    found = [
        (match, path)
        for file_name, path in files.items()
        if file_name.lower().endswith(_SUFFIX) and (match := names.match(file_name[: -len(_SUFFIX)], any_folder=True))
    ]
    # The closest comes last. One from another folder must have the id in its name.
    for match, path in sorted(found, key=lambda each: -each[0].distance):
        is_own = match.is_in_same_folder or platform_id(path.name[: -len(_SUFFIX)])
        wanted = [name for name in match.videos if name in videos]
        try:
            if is_own and wanted and (info := _read_info(path)).kind != "playlist":
                infos |= dict.fromkeys(wanted, info)
        except (BadFileError, ValueError):
            note("Not as yt-dlp writes it, so its video's channel and licence are unknown", path)
    return infos


def read_origins(files: Mapping[str, Path], names: VideoNames, videos: Collection[str]) -> dict[str, Origin]:
    infos = read_infos(files, names, videos)
    return {name: origin_of(name, infos.get(name)) for name in videos}


def origin_of(name: str, info: DownloadInfo | None) -> Origin:
    if not info:
        return Origin(platform_id(name))
    date = str(info.upload_date or "")
    is_generic = any((each or "").lower() in _GENERIC_EXTRACTORS for each in (info.extractor, info.extractor_key))
    return Origin(
        source_id=None if is_generic else _text(info.id),
        url=_text(info.webpage_url) if (info.webpage_url or "").startswith("http") else None,
        channel=_text(info.channel or info.uploader or info.channel_id or info.uploader_id),
        date=iso_dates([date], name + _SUFFIX).get(date),
        licence=_licence(info.license),
        channel_id=_text(info.channel_id or info.uploader_id),
        section_start=info.section_start or (0 if info.section_end else None),
    )


def platform_id(text: str) -> str | None:
    """The YouTube id in a URL, or what looks like one in brackets at the end of a download's name."""
    if in_url := _IN_URL.search(text):
        return in_url[1]
    in_name = _IN_NAME.search(merged_name(text))
    return in_name[1] if in_name and may_be_youtube_id(in_name[1]) else None


def ids_in_name(name: str) -> set[str]:
    """What may be an id in a name such as `ID`, `ID/video`, `Title [ID]`, `Title-ID` or `ID.part1`.

    They are guesses, to be compared with ids that are known.
    """
    own = recording_in(name).rpartition("/")[2]
    return {own, *_IN_BRACKETS.findall(own), *filter(may_be_youtube_id, _ELEVEN_LETTERS.findall(own))}


def may_be_youtube_id(text: str) -> bool:
    """`Interpreter` and `episode_001` have eleven letters too."""
    return (
        len(text) == 11 and bool(_ELEVEN_LETTERS.match(text)) and not all(map(_WORD.fullmatch, re.split("[_-]", text)))
    )


def _licence(text: str | None) -> str | None:
    if not (found := _CREATIVE_COMMONS.fullmatch(text or "")):
        return _text(text)
    return " ".join(filter(None, ("CC0" if found[1] in ("cc0", "zero") else f"CC {found[1].upper()}", found[2])))


def _text(value: str | int | None) -> str | None:
    return normal_text(str(value or "")) or None
