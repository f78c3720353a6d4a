"""Signs that someone else has marked: a table of spans, ELAN files, or `.npy` arrays of tags."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from sslsdata.captions.elan import read_tier
from sslsdata.captions.tables import Row, read_table
from sslsdata.corpora.imported import open_array
from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import SIGN_TIER, Span, to_frames
from sslsdata.signs.tags import BEGIN, INSIDE, OUTSIDE, in_sequence
from sslsdata.video.probe import VIDEO_SUFFIXES

_FILE_SUFFIXES = (".eaf", ".npy")
_COLUMNS = {"video": ["video", "clip", "name", "file"], "start": ["start", "begin time"], "end": ["end", "end time"]}


@dataclass(frozen=True)
class SignFiles:
    """`found` has, by the name of what they mark, the files or the table's rows. `unused` are the other names."""

    path: Path
    tier: str
    found: dict[str, list[Path] | list[Row]]
    unused: list[str]

    @property
    def is_table(self) -> bool:
        return self.path.is_file() and self.path.suffix.lower() not in _FILE_SUFFIXES

    def read(self, name: str) -> list[Span] | np.ndarray:
        """Signs in sequence, or an array of tags whose length is still to be checked."""
        (first, *others) = marks = self.found[name]
        if isinstance(first, Row):
            return in_sequence(_row_span(row) for row in marks if isinstance(row, Row))
        if others:
            raise BadFileError(f"both {first} and {others[0]} hold the signs of {name}. Keep one")
        if first.suffix.lower() == ".npy":
            return _read_tags(first)
        return in_sequence(_span(start, end) for start, end, _ in read_tier(first, self.tier))


def find_sign_files(path: Path, names: Collection[str], *, tier: str | None = None) -> SignFiles:
    """`path` is a table, one file or a folder. A file is known by its path below the folder, or else by its name."""
    marks = _by_name(path)
    wanted = {_video_name(name): name for name in names}
    found: dict[str, list] = {wanted[name]: marks[name] for name in marks if name in wanted}
    exact, unused = set(found), []
    for name in sorted(marks.keys() - wanted.keys()):
        meant = wanted.get(PurePosixPath(name).name)
        if meant is None or meant in exact:
            unused.append(name)
        else:
            found.setdefault(meant, []).extend(marks[name])
    if not found:
        raise UsageError(
            f"No name in {path} is in the workspace. It has names such as {unused[0]!r}, "
            f"and the workspace such as {next(iter(names))!r}."
        )
    return SignFiles(path, tier or SIGN_TIER, found, unused)


def _by_name(path: Path) -> dict[str, list]:
    marks: dict[str, list] = defaultdict(list)
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            below = file.relative_to(path)
            if file.suffix.lower() in _FILE_SUFFIXES and not any(part.startswith(".") for part in below.parts):
                marks[_video_name(below.with_suffix("").as_posix())].append(file)
    elif not path.exists():
        raise UsageError(f"{path} does not exist. Give a table of signs, or a folder of .eaf or .npy files.")
    elif path.suffix.lower() in _FILE_SUFFIXES:
        marks[_video_name(path.stem)].append(path)
    else:
        try:
            for row in read_table(path, required=_COLUMNS):
                if row["video"]:
                    marks[_video_name(row["video"])].append(row)
                elif row["start"][:1].isdigit():
                    raise BadFileError(f"line {row.line} has times but no video. Name the video in every row")
        except BadFileError as error:
            raise UsageError(f"The table of signs cannot be used: {error}") from None
    if not marks:
        raise UsageError(f"{path} holds no signs. Give a table of video, start and end, or .eaf or .npy files.")
    return marks


def _video_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name).replace("\\", "/")
    stem, _, suffix = name.rpartition(".")
    return stem if stem and f".{suffix.lower()}" in VIDEO_SUFFIXES else name


def _row_span(row: Row) -> Span:
    start, end = row.seconds("start"), row.seconds("end")
    if not 0 <= start < end:
        raise BadFileError(f"line {row.line}: a sign cannot last from {row['start']} to {row['end']}")
    return _span(start, end)


def _span(start: float, end: float) -> Span:
    return Span(to_frames(start), max(to_frames(end), to_frames(start) + 1))


def _read_tags(path: Path) -> np.ndarray:
    array = open_array(path)
    tags = np.atleast_1d(np.squeeze(array))
    if tags.ndim != 1 or tags.dtype.kind not in "iuf":
        raise BadFileError(f"{path.name} holds {array.dtype} of shape {array.shape}, and not one tag for each frame")
    if len(wrong := np.flatnonzero(~np.isin(tags, (OUTSIDE, INSIDE, BEGIN)))):
        raise BadFileError(
            f"{path.name} holds {tags[wrong[0]]} at frame {wrong[0]}. "
            "The tags are 2 (a sign begins), 1 (inside) and 0 (outside)"
        )
    return np.array(tags, np.int8)
