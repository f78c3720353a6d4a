"""Finds the files of a user's folder, and which video a caption file or a table cell names."""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sslsdata.video.folder import is_folder, walk
from sslsdata.video.timeline import VIDEO_SUFFIXES

_UNFINISHED = re.compile(r"\.(?:part(?:-Frag\d+(?:\.part)?)?|crdownload)$", re.IGNORECASE)
_FORMAT = re.compile(r"\.f(?:\d+(?:-[\w-]+)?|(?:hls|dash|http)[\w=-]*)$")

_LANGUAGE = r"[a-z]{2,3}(?:[-_][\w-]+)?"
_VARIANT = r"(?:\.(?:sdh|cc|forced|auto|asr|manual|default))?"
_INNER_SUFFIXES = (".srt", ".vtt", ".json", ".ttml", ".sdh", ".forced", ".auto", ".asr", ".manual")
ID_IN_NAME = re.compile(r"\[([\w-]{6,})\]$")
# Between two hyphens of a tag: a word, an abbreviation or a number with a unit, as in `ASL-Level-1` or `1080p_60fps`.
_WORD = re.compile(r"(?:[A-Z]{0,4}(?:[A-Z][a-z]{2,})+|[A-Z]?[a-z]*|[A-Z]+)\d*|[A-Za-z]?\d+(?:x\d+)?(?:[a-z]*|[A-Z]*)")
# Folders that sort files by kind, and so say nothing about which recording a file belongs to.
_KIND_FOLDER = re.compile(
    r"videos?|mp4|captions?|subs|subtitles?|transcripts?|annotations?|texts?|srt|vtt|txt|eaf|elan"
    r"|media|infos?|info_?json|metadata"
)
# Files that are named for their kind, in a folder that is named for the recording. BOBSL has `ID/signhd.vtt`.
_KIND_FILES = frozenset(["signhd", "video", "captions", "subs", "subtitles", "transcript"])
# Added to the distance of a name that fits only as that of its recording.
_INDIRECT = 3


def finished_name(file_name: str) -> str | None:
    """The name that a download will have, if this is an unfinished one."""
    return file_name[: suffix.start()] if (suffix := _UNFINISHED.search(file_name)) else None


def merged_name(name: str) -> str:
    """`talk` for `talk.f137`, which is one of the formats that yt-dlp means to merge."""
    return _FORMAT.sub("", name)


def list_files(
    top: Path, *, recursive: bool = True, on_error: Callable[[Path, OSError], None] = lambda folder, error: None
) -> dict[str, Path]:
    """The files by their POSIX path below `top`. If that is a file, it is the only one."""
    if top.is_file():
        return {top.name: top}
    entries = walk(top, enter=lambda folder: recursive, on_error=on_error)
    files = [Path(entry) for entry in entries if not is_folder(entry) and (entry.is_symlink() or entry.is_file())]
    return dict(sorted((path.relative_to(top).as_posix(), path) for path in files))


def is_video(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in VIDEO_SUFFIXES


def without_suffix(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def is_wordlike(text: str) -> bool:
    """Whether this is a tag such as `interpreted`, and so no id. A number may be Vimeo's."""
    return not text.isdigit() and all(map(_WORD.fullmatch, re.split("[_-]", text)))


def readings(stem: str, languages: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """The video and the language that a caption file's name may stand for, the most literal first."""
    yield stem, None
    for tag in (*map(re.escape, languages), _LANGUAGE):
        if tagged := re.fullmatch(rf"(.+?)\.({tag}){_VARIANT}", stem, re.IGNORECASE | re.DOTALL):
            yield tagged[1], tagged[2]
            if tagged[1].lower().endswith((".auto", ".asr", ".a")):
                yield without_suffix(tagged[1]), tagged[2]
    if PurePosixPath(stem).suffix.lower() in _INNER_SUFFIXES:
        yield from readings(without_suffix(stem), languages)


@dataclass(frozen=True)
class NameMatch:
    """The videos that a name fits equally well. Of two names that fit one video, the lower `distance` wins."""

    videos: tuple[str, ...]
    distance: int

    @property
    def folder_distance(self) -> int:
        """0 for the same folders, 1 for the video's last ones, and 2 for more than it has."""
        return self.distance % _INDIRECT


class VideoNames:
    """Looks videos up by names as people write them: in another case or Unicode form, or with other folders."""

    def __init__(self, names: Iterable[str], root: Path) -> None:
        self._names = set(names)
        self._root_folders = _folders(root.absolute().as_posix() + "/")
        self.folders = {str(folder) for name in self._names for folder in PurePosixPath(name).parents}

    def match(self, name: str, *, any_folder: bool) -> NameMatch | None:
        """With `any_folder`, the name may have fewer or more folders in front than the video."""
        if name in self._names:
            return NameMatch((name,), 0)
        farthest = 2 if any_folder else 0
        if match := self._indexes[0].closest(name, farthest):
            return match
        if is_video(name):
            return self.match(without_suffix(name), any_folder=any_folder)
        match = self._indexes[1].closest(recording_in(name), farthest)
        return match and NameMatch(match.videos, match.distance + _INDIRECT)

    @functools.cached_property
    def _indexes(self) -> list["_Index"]:
        """By the video's own name, and by that of its recording."""
        return [_Index(self._names, spelt, self._root_folders) for spelt in (str, recording_in)]


class _Index:
    """Videos by a spelling of their stem and by their folders, so that namesakes are not compared one by one."""

    def __init__(self, videos: Iterable[str], spelt: Callable[[str], str], root_folders: tuple[str, ...]) -> None:
        whole, endings = defaultdict(list), defaultdict(list)
        for video in sorted(videos):
            stem, folders = spelt(video).rpartition("/")[2], _folders(spelt(video))
            ids = (("id", each) for each in ID_IN_NAME.findall(stem))
            for spelling in ("exact", stem), ("folded", _folded(stem)), *ids:
                whole[spelling, folders].append(video)
                for first in range(len(root_folders + folders) + 1):
                    endings[spelling, (root_folders + folders)[first:]].append(video)
        self._whole, self._endings = ({key: tuple(each) for key, each in found.items()} for found in (whole, endings))

    def closest(self, name: str, farthest: int) -> NameMatch | None:
        """The distance is 0 for the same folders, 1 for the video's last ones, and 2 for more than it has."""
        stem, folders = name.rpartition("/")[2], _folders(name)
        # YouTube ids that differ in case are different videos, and two titles may have one tag.
        forms = [("exact", stem), ("folded", _folded(stem)), ("id", stem)]
        for own in ID_IN_NAME.findall(stem):
            forms += [("exact", own), ("folded", _folded(own))] + [("id", own)] * (not is_wordlike(own))
        spelling = next((each for each in forms if (each, ()) in self._endings), ("", ""))
        within = (self._whole.get((spelling, folders[first:]), ()) for first in range(1, len(folders) + 1))
        found = self._whole.get((spelling, folders)), self._endings.get((spelling, folders)), sum(within, ())
        return next((NameMatch(videos, at) for at, videos in enumerate(found[: farthest + 1]) if videos), None)


def recording_in(name: str) -> str:
    """`ID` for `ID/video` and for `ID.f137`."""
    folder, _, stem = name.rpartition("/")
    return folder if folder and stem.lower() in _KIND_FILES else merged_name(name)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _folders(name: str) -> tuple[str, ...]:
    parts = _folded(name).split("/")[:-1]
    return tuple(part for part in parts if part.strip(".") and not _KIND_FOLDER.fullmatch(part))
