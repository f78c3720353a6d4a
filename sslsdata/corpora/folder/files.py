"""Finds the files of a user's folder, and which video a caption file or a table cell names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sslsdata.corpora.walk import is_folder, walk
from sslsdata.video.probe import VIDEO_SUFFIXES

_LANGUAGE = r"[a-z]{2,3}(?:[-_][\w-]+)?"
_VARIANT = r"(?:\.(?:sdh|cc|forced|auto|default))?"
_DOWNLOAD_ID = re.compile(r"\[([\w-]{6,})\]$")
# Folders that sort files by kind, and so say nothing about which recording a file belongs to.
_KIND_FOLDER = re.compile(
    r"videos?|mp4|captions?|subs|subtitles?|transcripts?|annotations?|texts?|srt|vtt|txt|eaf|elan"
)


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


def readings(stem: str, language: str | None) -> Iterator[tuple[str, str | None]]:
    """The video and the language that a caption file's name may stand for, the most literal first."""
    yield stem, None
    for tag in (re.escape(language) if language else _LANGUAGE, _LANGUAGE):
        if tagged := re.fullmatch(rf"(.+?)\.({tag}){_VARIANT}", stem, re.IGNORECASE | re.DOTALL):
            yield tagged[1], tagged[2]
    if PurePosixPath(stem).suffix.lower() in (".srt", ".vtt", ".sdh", ".forced", ".auto"):
        yield from readings(without_suffix(stem), language)


@dataclass(frozen=True)
class NameMatch:
    """The videos that a name fits equally well. Of two names that fit one video, the lower `distance` wins."""

    videos: tuple[str, ...]
    distance: int


class VideoNames:
    """Looks videos up by names as people write them: in another case or Unicode form, or with other folders."""

    def __init__(self, names: Iterable[str], root: Path) -> None:
        self._names = set(names)
        self._root_folders = _folders(root.absolute().as_posix() + "/")
        self._folders = {str(folder) for name in self._names for folder in PurePosixPath(name).parents}
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_download_id: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._names):
            self._by_stem[_folded(name.rpartition("/")[2])].append(name)
            if download := _DOWNLOAD_ID.search(name):
                self._by_download_id[download[1]].append(name)

    def has_folder(self, folder: str) -> bool:
        """Whether this subfolder holds videos, at any depth."""
        return folder in self._folders

    def match(self, name: str, *, any_folder: bool) -> NameMatch | None:
        """With `any_folder`, the name may have fewer or more folders in front than the video."""
        if name in self._names:
            return NameMatch((name,), 0)
        stem = name.rpartition("/")[2]
        download = _DOWNLOAD_ID.search(stem)
        namesakes = (
            self._by_stem.get(_folded(stem))
            or self._by_download_id.get(stem)
            or (self._by_stem.get(_folded(download[1])) if download else None)
            or []
        )
        # YouTube ids that differ in case are different videos.
        namesakes = [video for video in namesakes if video.rpartition("/")[2] == stem] or namesakes
        folders = _folders(name)
        distances = {video: self._distance(folders, _folders(video)) for video in namesakes}
        best = min(distances.values(), default=None)
        if best is not None and best <= (2 if any_folder else 0):
            return NameMatch(tuple(video for video in namesakes if distances[video] == best), best)
        return self.match(without_suffix(name), any_folder=any_folder) if is_video(name) else None

    def _distance(self, written: list[str], actual: list[str]) -> int:
        if written == actual:
            return 0
        if _ends_with(self._root_folders + actual, written):
            return 1
        return 2 if _ends_with(written, actual) else 3


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _folders(name: str) -> list[str]:
    return [part for part in _folded(name).split("/")[:-1] if part.strip(".") and not _KIND_FOLDER.fullmatch(part)]


def _ends_with(folders: list[str], last: list[str]) -> bool:
    return not last or folders[-len(last) :] == last
