"""What yt-dlp leaves in a folder: ids in names, `NAME.info.json`, sections, chapters, and captions from a machine.

An id in a name may be of any platform, so it gives no URL.
"""

import json
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from sslsdata.corpus.captions.cache import remembered
from sslsdata.corpus.captions.cues import Cue, shifted
from sslsdata.corpus.captions.text import note, read_text, standard_tag
from sslsdata.corpus.captions.times import iso_dates
from sslsdata.corpus.folder.files import ID_IN_NAME, NameMatch, VideoNames, is_wordlike, merged_name, recording_in
from sslsdata.errors import BadFileError, Cause
from sslsdata.records import Clip, Origin, normal_text, to_seconds
from sslsdata.video.tracks import Track

_SUFFIX = ".info.json"
_IN_URL = re.compile(r"(?:youtube\.com/(?:watch\?(?:\S*&)?v=|shorts/|embed/|live/)|youtu\.be/)([\w-]{11})(?![\w-])")
_IN_BRACKETS = re.compile(r"\[([\w-]{6,})\]")
_ELEVEN_LETTERS = re.compile(r"(?<![A-Za-z0-9])(?=([A-Za-z0-9_-]{11})(?![A-Za-z0-9]))")
# For a site that it does not know, yt-dlp makes up an id from the name of the page or the file.
_GENERIC_EXTRACTORS = ("generic", "html5", "html5mediaembed")
# Vimeo gives `by-nc`, or a URL.
_CREATIVE_COMMONS = re.compile(
    r"(?:https?://(?:www\.)?creativecommons\.org/(?:licenses|publicdomain)/)?"
    r"(by(?:-(?:nc|nd|sa))*|cc0|zero)(?:/([\d.]+).*|/)?"
)

# A cut without encoding begins at the key frame before its start, which is at most this much earlier.
_MOST_LEAD_IN_SECONDS = 30
# A cue may cross a section's edge by this much, and its sentence still counts as whole.
_EDGE_SECONDS = 0.5

# `en-de` is English from German. YouTube writes regions in capitals, but people do not, so `br` and `ca` are left out.
_SOURCES = (
    "ar|ase|bfi|bg|bn|cs|da|de|el|en|es|fa|fi|fil|fr|gsg|he|hi|hr|hu|id|it|iw|ja|ko|ms|nl|no|pl|pt|ro|ru|sk|sr|sv|sw|ta"
    "|th|tr|uk|ur|vi|zh"
)
_TRANSLATED = rf"\.(?!es-ar|en-uk)([a-z]{{2,3}})(?:-[A-Z]\w+)?-(?!\1)(?:{_SOURCES})(?:-[\w-]+)?\.\w+$"
_MACHINE_NAME = re.compile(
    rf"(?i:[._-](?:auto|autogen|asr|orig)(?:\.\w+)*\.\w+$|\.a\.[a-z]{{2,3}}\.\w+$)|{_TRANSLATED}"
)
_MACHINE_TITLE = re.compile(r"(?i:auto)|\(Original\)|^[A-Z][\w ()]+ from [A-Z][a-z]")
_MACHINE_FIELDS = re.compile(r'"(?:acAsrConf|tOffsetMs|segments|seek|transcription)" ?:|<s [^>]*\bac=|^\W*\{\s*"text"')
_TIMES = re.compile(r"(\d\d[.,]\d{3}) --> [\d:]+(\d\d[.,]\d{3})")
_TIMED_WORD = re.compile(r"\d><c>[^!-~]")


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
    found: list[tuple[float, NameMatch, Path]] = []
    for stem, path in ((name[: -len(_SUFFIX)], path) for name, path in files.items() if name.lower().endswith(_SUFFIX)):
        own = stem.rpartition("/")[2]
        # One from another folder must have the id in its name.
        if (match := names.match(stem, any_folder=True)) and match.folder_distance == 0:
            found.append((match.distance, match, path))
        elif (platform_id(own) or may_be_youtube_id(own)) and (other := match or names.match(own, any_folder=True)):
            found.append((match.distance if match else math.inf, other, path))
    for _, match, path in sorted(found, key=lambda each: -each[0]):  # The closest comes last.
        wanted = [name for name in match.videos if name in videos]
        try:
            if wanted and (info := _read_info(path)).kind != "playlist":
                infos |= dict.fromkeys(wanted, info)
        except (BadFileError, ValueError):
            note("Not as yt-dlp writes it, so its video's channel and licence are unknown", path)
    return infos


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
    in_name = ID_IN_NAME.search(merged_name(text))
    return in_name[1] if in_name and may_be_youtube_id(in_name[1]) else None


def ids_in_name(name: str) -> set[str]:
    """What may be an id in a name such as `ID`, `ID/video`, `Title [ID]`, `Title-ID` or `ID.part1`.

    They are guesses, to be compared with ids that are known.
    """
    own = recording_in(name).rpartition("/")[2]
    in_brackets = (each for each in _IN_BRACKETS.findall(own) if not is_wordlike(each))
    return {own, *in_brackets, *filter(may_be_youtube_id, _ELEVEN_LETTERS.findall(own))}


def may_be_youtube_id(text: str) -> bool:
    """`Interpreter` and `episode_001` have eleven letters too."""
    return len(text) == 11 and bool(_ELEVEN_LETTERS.match(text)) and not (is_wordlike(text) or text.isdigit())


def _licence(text: str | None) -> str | None:
    if not (found := _CREATIVE_COMMONS.fullmatch(text or "")):
        return _text(text)
    return " ".join(filter(None, ("CC0" if found[1] in ("cc0", "zero") else f"CC {found[1].upper()}", found[2])))


def _text(value: str | int | None) -> str | None:
    return normal_text(str(value or "")) or None


def find_chapters(videos: Collection[str], file_names: Iterable[str]) -> dict[str, tuple[str, int]]:
    """For each video of `--split-chapters`, `TITLE - 001 NAME [ID]`: the whole video's name, and the chapter's number.

    It takes some file that is named after the whole video, since any title may hold such a number. With
    `--restrict-filenames`, each gap is a hyphen.
    """
    found = [
        (name, number.string[: number.start()] + own[0], int(number[1]))
        for name in videos
        if (own := re.search(r"[ -]\[[\w-]+\]$", name))
        for number in re.finditer(r"(?: - |-)(\d{3})(?=[ -][^/]*$)", name)
    ]
    stems = {name.rpartition("/")[2].rpartition("]")[0] + "]" for name in file_names} if found else set()
    return {name: (whole, number) for name, whole, number in found if whole.rpartition("/")[2] in stems}


def section_start(clip: Clip, info: DownloadInfo | None, chapter: int | None) -> float | None:
    """The second of the published video at which the clip's first frame lies. None for a whole video."""
    if chapter is not None:
        if not (info and info.chapters and 0 < chapter <= len(info.chapters)):
            raise BadFileError(
                "it is a chapter of a longer video, and no info.json says where it starts. "
                "Download again with --write-info-json, or cut the whole video"
            )
        start, end = msgspec.structs.astuple(info.chapters[chapter - 1])
    elif info and (info.section_start or info.section_end):
        start, end = info.section_start or 0, info.section_end
    else:
        return None
    length = to_seconds(clip.span.length)
    lead_in = length - (end - start) if end else 0
    if lead_in > _MOST_LEAD_IN_SECONDS and info.duration and abs(length - info.duration) < 2:
        return None
    # Several sections that were downloaded under one name leave the first one's video and the last one's info.json.
    if lead_in > _MOST_LEAD_IN_SECONDS or (info.duration and lead_in < -2):
        raise BadFileError(f"it lasts {length:g} s, but its info.json is of the section from {start:g} s to {end:g} s")
    # The published duration is rounded to seconds.
    if lead_in > (1 if end == info.duration else 0.3):
        return round(max(start - lead_in, 0), 3)
    return round(start + (clip.video.picture_start if clip.video else 0), 3)


def in_section(cues: Sequence[Cue], start: float, length: float) -> list[Cue]:
    """The whole video's cues on a section's clock. Those that it does not show in full get a problem."""
    if not any(cue.seconds for cue in cues):
        raise BadFileError("it is part of a longer video, whose captions have no times. Give it captions of its own")
    problem = f"it is not wholly within the downloaded section, which starts at {start:g} s"
    return [
        replace(cue, problem=problem, code=Cause.OUTSIDE_SECTION)
        if cue.seconds and not (cue.seconds[0] >= -_EDGE_SECONDS and cue.seconds[1] <= length + _EDGE_SECONDS)
        else cue
        for cue in shifted(cues, -start)
    ]


def top_of(path: Path) -> str:
    """Enough of a file's start to tell its kind by, whatever its encoding."""
    with suppress(OSError), path.open("rb") as file:  # The reader names the cause.
        return file.read(16_000).replace(b"\0", b"").decode("latin-1")
    return ""


def has_machine_marks(captions: Path | Track) -> bool:
    """By the name, or by YouTube's marks: a time for each word, or cues of 10 ms, which outlive conversion to SRT.

    Roll-up captions from television have neither: their times fall inside words, and their short cues last longer.
    """
    if isinstance(captions, Track):
        is_named, sample = _MACHINE_TITLE.search(captions.title), "".join(text for *_, text in captions.cues[:200])
        lengths = [end - start for start, end, _ in captions.cues[:200]]
    else:
        is_named, sample = _MACHINE_NAME.search("." + captions.name.partition(".")[2]), top_of(captions)
        times = [[float(time.replace(",", ".")) for time in pair] for pair in _TIMES.findall(sample)]
        lengths = [(end - start) % 60 for start, end in times]
    has_word_times = 2 * len(_TIMED_WORD.findall(sample)) > sample.count("><c>")
    has_flashes = 4 * sum(round(length, 3) == 0.01 for length in lengths) > len(lengths)
    return bool(is_named or has_word_times or has_flashes or _MACHINE_FIELDS.search(sample))


def is_listed_as_automatic(tag: str, info: DownloadInfo, *, is_track: bool) -> bool:
    """Whether the platform has captions of this tag from a machine only. A track's tag has lost its region."""
    manual, automatic = (
        {standard_tag(each).partition("-")[0] if is_track else each for each in tags or () if "autogen" not in each}
        for tags in (info.subtitles, info.automatic_captions)
    )
    has_autogen = any(each.startswith(f"{tag}-") and "autogen" in each for each in info.subtitles or ())
    return tag not in manual and (tag in automatic or (is_track and has_autogen))
