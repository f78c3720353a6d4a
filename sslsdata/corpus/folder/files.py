"""Finds the files of a user's folder, and which video a caption file or a table cell names."""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sslsdata.corpus.contents import ReadTracks
from sslsdata.errors import BadFileError, Cause
from sslsdata.video.folder import is_folder, walk
from sslsdata.video.timeline import VIDEO_SUFFIXES

_UNFINISHED = re.compile(r"\.(?:part(?:-Frag\d+(?:\.part)?)?|crdownload)$", re.IGNORECASE)
_FORMAT = re.compile(r"\.f(?:\d+(?:-[\w-]+)?|(?:hls|dash|http)[\w=-]*)$")

_LANGUAGE = r"[a-z]{2,3}(?:[-_][\w-]+)?"
_VARIANT = r"(?:\.(?:sdh|cc|forced|auto|asr|manual|default))?"
_DOWNLOAD_ID = re.compile(r"\[([\w-]{6,})\]$")
# Folders that sort files by kind, and so say nothing about which recording a file belongs to.
_KIND_FOLDER = re.compile(
    r"videos?|mp4|captions?|subs|subtitles?|transcripts?|annotations?|texts?|srt|vtt|txt|eaf|elan"
)
# Files that are named for their kind, in a folder that is named for the recording. BOBSL has `ID/signhd.vtt`.
_KIND_FILES = frozenset(["signhd", "video", "captions", "subs", "subtitles", "transcript"])
# Added to the distance of a name that fits only as that of its recording.
_INDIRECT = 3

_Spelling = tuple[str, str]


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
    errors = {name: error for name in parts for path in videos[name] if isinstance(error := found[path], BadFileError)}
    sounds = {name for name, error in errors.items() if error.code == Cause.SOUND_ONLY}
    return {name: paths for name, paths in videos.items() if name not in sounds}


@dataclass(frozen=True)
class Listing:
    """Files by their POSIX path below the top folder, and the folders that could not be opened, with the reason."""

    files: dict[str, Path]
    unreadable: dict[str, str]


def list_files(top: Path, *, recursive: bool = True) -> Listing:
    unreadable = {}

    def note(folder: Path, error: OSError) -> None:
        unreadable[folder.relative_to(top).as_posix()] = error.strerror or str(error)

    entries = walk(top, enter=lambda folder: recursive, on_error=note)
    files = [Path(entry) for entry in entries if not is_folder(entry) and (entry.is_symlink() or entry.is_file())]
    return Listing(dict(sorted((path.relative_to(top).as_posix(), path) for path in files)), unreadable)


def is_video(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in VIDEO_SUFFIXES


def without_suffix(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def readings(stem: str, languages: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """The video and the language that a caption file's name may stand for, the most literal first."""
    yield stem, None
    for tag in (*map(re.escape, languages), _LANGUAGE):
        if tagged := re.fullmatch(rf"(.+?)\.({tag}){_VARIANT}", stem, re.IGNORECASE | re.DOTALL):
            yield tagged[1], tagged[2]
            if tagged[1].lower().endswith((".auto", ".asr", ".a")):
                yield without_suffix(tagged[1]), tagged[2]
    if PurePosixPath(stem).suffix.lower() in (
        ".srt",
        ".vtt",
        ".json",
        ".ttml",
        ".sdh",
        ".forced",
        ".auto",
        ".asr",
        ".manual",
    ):
        yield from readings(without_suffix(stem), languages)


@dataclass(frozen=True)
class NameMatch:
    """The videos that a name fits equally well. Of two names that fit one video, the lower `distance` wins."""

    videos: tuple[str, ...]
    distance: int

    @property
    def is_in_same_folder(self) -> bool:
        return self.distance % _INDIRECT == 0

    @property
    def has_other_folders(self) -> bool:
        return self.distance % _INDIRECT == 2


class VideoNames:
    """Looks videos up by names as people write them: in another case or Unicode form, or with other folders."""

    def __init__(self, names: Iterable[str], root: Path) -> None:
        self._names = set(names)
        self._root_folders = _folders(root.absolute().as_posix() + "/")
        self._folders = {str(folder) for name in self._names for folder in PurePosixPath(name).parents}

    def has_folder(self, folder: str) -> bool:
        """Whether this subfolder holds videos, at any depth."""
        return folder in self._folders

    def match(self, name: str, *, any_folder: bool) -> NameMatch | None:
        """With `any_folder`, the name may have fewer or more folders in front than the video."""
        if name in self._names:
            return NameMatch((name,), 0)
        farthest = 2 if any_folder else 0
        if match := self._by_name.closest(name, farthest):
            return match
        if is_video(name):
            return self.match(without_suffix(name), any_folder=any_folder)
        match = self._by_recording.closest(recording_in(name), farthest)
        return match and NameMatch(match.videos, match.distance + _INDIRECT)

    @functools.cached_property
    def _by_name(self) -> "_Index":
        return _Index(((name, name) for name in sorted(self._names)), self._root_folders)

    @functools.cached_property
    def _by_recording(self) -> "_Index":
        return _Index(((recording_in(name), name) for name in sorted(self._names)), self._root_folders)


class _Index:
    """Videos by a spelling of their stem and by their folders, so that namesakes are not compared one by one."""

    def __init__(self, spelt_videos: Iterable[tuple[str, str]], root_folders: tuple[str, ...]) -> None:
        self._spellings: set[_Spelling] = set()
        whole, endings = defaultdict(list), defaultdict(list)
        for name, video in spelt_videos:
            stem, folders = name.rpartition("/")[2], _folders(name)
            spellings = [("exact", stem), ("folded", _folded(stem))]
            spellings += [("id", download[1])] if (download := _DOWNLOAD_ID.search(stem)) else []
            self._spellings.update(spellings)
            for spelling in spellings:
                whole[spelling, folders].append(video)
                for first in range(len(root_folders + folders) + 1):
                    endings[spelling, (root_folders + folders)[first:]].append(video)
        self._whole, self._endings = ({key: tuple(each) for key, each in found.items()} for found in (whole, endings))

    def closest(self, name: str, farthest: int) -> NameMatch | None:
        """The distance is 0 for the same folders, 1 for the video's last ones, and 2 for more than it has."""
        stem, folders = name.rpartition("/")[2], _folders(name)
        # YouTube ids that differ in case are different videos.
        spellings = [("exact", stem), ("folded", _folded(stem)), ("id", stem)]
        if download := _DOWNLOAD_ID.search(stem):
            spellings += [("exact", download[1]), ("folded", _folded(download[1])), ("id", download[1])]
        spelling = next((each for each in spellings if each in self._spellings), ("", ""))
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
