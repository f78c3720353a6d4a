"""What yt-dlp leaves in a folder besides whole videos: sections, chapters, and captions that a machine wrote."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from sslsdata.corpus.captions.cues import Cue, shifted
from sslsdata.corpus.captions.text import standard_tag
from sslsdata.corpus.folder.origins import DownloadInfo
from sslsdata.errors import BadFileError, Cause
from sslsdata.records import Clip, to_seconds
from sslsdata.video.tracks import Track

# A cut without encoding begins at the key frame before its start, which is at most this much earlier.
_MOST_LEAD_IN_SECONDS = 30
# A cue may cross a section's edge by this much, and its sentence still counts as whole.
_EDGE_SECONDS = 0.5

# `en-de` is English from German. YouTube writes regions in capitals, but people do not, so `br` and `ca` are left out.
_TRANSLATED = r"\.(?!es-ar|en-uk)([a-z]{2,3})(?:-[A-Z]\w+)?-(?!\1)(?:" + (
    "ar|ase|cs|da|de|el|en|es|fa|fi|fr|hi|hu|id|it|iw|ja|ko|nl|no|pl|pt|ro|ru|sv|th|tr|uk|vi|zh)(?:-[\\w-]+)?\\.\\w+$"
)
_MACHINE_NAME = re.compile(
    rf"(?i:[._-](?:auto|autogen|asr|orig)(?:\.\w+)*\.\w+$|\.a\.[a-z]{{2,3}}\.\w+$)|{_TRANSLATED}"
)
_MACHINE_TITLE = re.compile(r"(?i:auto)|\(Original\)|^[A-Z][\w ()]+ from [A-Z][a-z]")
_MACHINE_FIELDS = re.compile(r'"(?:acAsrConf|tOffsetMs|segments|seek)" ?:|<s [^>]*\bac=|^\W*\{\s*"text"')
_TIMES = re.compile(r"(\d\d[.,]\d{3}) --> [\d:]+(\d\d[.,]\d{3})")
_TIMED_WORD = re.compile(r"\d><c>[^!-~]")


def find_chapters(videos: Collection[str], file_names: Iterable[str]) -> dict[str, tuple[str, int]]:
    """For each video of `--split-chapters`, `TITLE - 001 NAME [ID]`: the whole video's name, and the chapter's number.

    It takes some file that is named after the whole video, since any title may hold such a number.
    """
    found = [
        (name, number.string[: number.start()] + own[0], int(number[1]))
        for name in videos
        if (own := re.search(r" \[[\w-]+\]$", name))
        for number in re.finditer(r" - (\d{3})(?= [^/]*$)", name)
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
    if lead_in > _MOST_LEAD_IN_SECONDS:
        if info.duration and abs(length - info.duration) < 2:
            return None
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
