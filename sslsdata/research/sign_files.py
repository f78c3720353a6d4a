"""Signs that someone else has marked: a table of spans, ELAN files, or `.npy` arrays of tags."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np

from sslsdata.corpus.captions.elan import read_tier
from sslsdata.corpus.captions.tables import Row, read_table
from sslsdata.errors import BadFileError, UsageError
from sslsdata.features.imported import open_array
from sslsdata.records import FRAMES_PER_SECOND, SIGN_TIER, Clip, Pair, Piece, Span, clips_within, to_frames, to_seconds
from sslsdata.research.sign_tags import BEGIN, INSIDE, OUTSIDE, UNKNOWN, first_begins, in_sequence, tags_of
from sslsdata.video.read import clip_timeline
from sslsdata.video.timeline import VIDEO_SUFFIXES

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


# Tools disagree by a few frames on where a video ends. More than this means another video, or other units.
_OVERHANG_FRAMES = FRAMES_PER_SECOND


@dataclass(frozen=True)
class Marked:
    """The tags of the piece from frame `start`. They are `exhaustive` if a stretch without signs is known to be so."""

    start: int
    tags: np.ndarray
    exhaustive: bool


def names_in(pieces: Sequence[Piece], pairs: Sequence[Pair] = ()) -> list[str]:
    """All that a file of signs may be named after."""
    names = [name for piece in pieces for name in (piece.video, *(clip.name for clip in piece.clips))]
    return list(dict.fromkeys([*names, *(pair.id for pair in pairs)]))


class SignReader:
    """Each method raises BadFileError for signs that cannot be of that video."""

    def __init__(self, files: SignFiles, pieces: Sequence[Piece]) -> None:
        self._files = files
        # Neighbouring pieces are often parts of one video.
        self._recording_tags = lru_cache(1)(self._read_recording)
        self._recordings: dict[str, Clip] = {}
        for clip in sorted((clip for piece in pieces for clip in piece.clips), key=lambda clip: clip.span.end):
            self._recordings[clip.name] = clip

    def marked(self, piece: Piece) -> Iterator[Marked]:
        if piece.video in self._files.found and [clip.name for clip in piece.clips] != [piece.video]:
            yield Marked(0, *self._read(piece.video, piece.clips))
            return
        position = 0
        for clip in piece.clips:
            if clip.name in self._files.found:
                tags, exhaustive = self._recording_tags(clip.name)
                yield Marked(position, tags[clip.span.start : clip.span.end], exhaustive)
            position += clip.span.length

    def piece_tags(self, piece: Piece) -> np.ndarray:
        """A table cannot list a clip without signs, so one that it omits among others of a piece is taken for such."""
        parts = list(self.marked(piece))
        tags = np.full(piece.frames, OUTSIDE if parts and self._files.is_table else UNKNOWN, np.int8)
        for part in parts:
            tags[part.start :][: len(part.tags)] = part.tags
        return tags

    def pair_tags(self, pair: Pair, piece: Piece) -> np.ndarray | None:
        """From a file that is named after the pair, as a tool that ran on exported clips leaves."""
        if pair.id not in self._files.found:
            return None
        return self._read(pair.id, list(clips_within(piece.clips, pair.span_in(piece))))[0]

    def _read_recording(self, name: str) -> tuple[np.ndarray, bool]:
        last = self._recordings[name]
        # A benchmark's last piece may end before its video does.
        frames = clip_timeline(last).frames if last.video and last.video.path.exists() else last.span.end
        return self._read(name, [Clip(name, Span(0, max(frames, last.span.end)), last.video)])

    def _read(self, name: str, clips: Sequence[Clip]) -> tuple[np.ndarray, bool]:
        marks, frames = self._files.read(name), sum(clip.span.length for clip in clips)
        if isinstance(marks, np.ndarray):
            return (marks if len(marks) == frames else _from_own_rate(name, marks, clips, frames)), True
        if marks and marks[-1].end > frames + _OVERHANG_FRAMES:
            raise BadFileError(
                f"the signs of {name} go on to {to_seconds(marks[-1].end):g} s, but it lasts {to_seconds(frames):g} s"
            )
        return tags_of(marks, frames), False


def _from_own_rate(name: str, tags: np.ndarray, clips: Sequence[Clip], frames: int) -> np.ndarray:
    """Tags for each of the video's own pictures, moved to the 25 fps clock by their times. No begin tag is skipped."""
    shown, pictures = [], 0
    for clip in clips if all(clip.video for clip in clips) else ():
        timeline = clip_timeline(clip)
        own = timeline.appearing_in(clip.span)
        shown.append(pictures + (timeline.on_screen(np.arange(clip.span.start, clip.span.end)) - own.start).clip(0))
        pictures += len(own)
    if not pictures or len(tags) != pictures:
        either = f", or {pictures} at its own rate" if pictures not in (0, frames) else ""
        raise BadFileError(f"{name}.npy has {len(tags)} tags, but there are {frames} frames at 25 fps{either}")
    numbers = np.concatenate(shown).clip(max=pictures - 1)
    begun = np.diff(np.cumsum(first_begins(tags))[numbers], prepend=0) > 0
    return np.where(begun, BEGIN, np.minimum(tags[numbers], INSIDE)).astype(np.int8)
