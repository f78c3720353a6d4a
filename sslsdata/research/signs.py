"""Sign tags and segments, by section A of the SAGE supplement (Low et al.): from files, or from a built-in rule.

Tags are int8, one for each frame. Segments are given by `n + 1` rising edges, from 0 to the clip's length.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.signal import find_peaks

from sslsdata.alignment.labels import nearest_rows, runs_of
from sslsdata.alignment.metrics import Comparison, Timed, segment_f1
from sslsdata.corpus.captions.elan import read_tier
from sslsdata.corpus.captions.tables import Row, read_table
from sslsdata.corpus.folder.files import VideoNames
from sslsdata.errors import BadFileError, UsageError, blaming
from sslsdata.features.imported import open_array
from sslsdata.messages import counted
from sslsdata.records import (
    FRAMES_PER_SECOND,
    SIGN_TIER,
    Clip,
    FeatureSpec,
    Pair,
    Piece,
    Span,
    clips_within,
    count_frames,
    on_piece_clock,
    to_frames,
    to_seconds,
)
from sslsdata.research.options import FALLBACK_FRAMES
from sslsdata.store.shards import Entry
from sslsdata.store.signs import spans_of
from sslsdata.video.read import clip_timeline

OUTSIDE, INSIDE, BEGIN = 0, 1, 2
# Not in the supplement: nobody has tagged this frame.
UNKNOWN = -1
# The change at a frame is the distance between the mean features of this many frames before it and after it.
_SIDE_FRAMES = 5
# A peak counts if it stands out by this share of the clip's median change. docs/research.md has the method.
_PROMINENCE = 0.15
_SHORTEST_SIGN_FRAMES, _LONGEST_SIGN_FRAMES = 5, 25
_FILE_SUFFIXES = (".eaf", ".npy")
_COLUMNS = {"video": ["video", "clip", "name", "file"], "start": ["start", "begin time"], "end": ["end", "end time"]}
# Tools disagree by a few frames on where a video ends. More than this means another video, or other units.
_OVERHANG_FRAMES = FRAMES_PER_SECOND


def first_begins(tags: np.ndarray) -> np.ndarray:
    """True at each begin tag that does not follow another."""
    return np.diff((tags == BEGIN).astype(np.int8), prepend=0) == 1


def segment_edges(tags: np.ndarray, fallback_frames: int = FALLBACK_FRAMES) -> np.ndarray:
    """A segment runs to the next begin tag. A longer outside stretch than the fallback is divided from its start."""
    cuts = [np.array([0, len(tags)]), np.flatnonzero(first_begins(tags))]
    for run in runs_of(tags == OUTSIDE):
        if run.length > fallback_frames:
            cuts.append(np.append(np.arange(run.start, run.end, fallback_frames), run.end))
    return np.unique(np.concatenate(cuts))


def holds_no_sign(tags: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each segment, whether all of its frames are outside."""
    return np.logical_and.reduceat(tags == OUTSIDE, edges[:-1])


def frame_rows(features: Entry, spec: FeatureSpec, span: Span) -> np.ndarray:
    """Return (frames, dimensions): the nearest row of a piece's features for each frame of the span."""
    return features.mapped()[nearest_rows(span, spec, features.rows)]


def sign_tokens(features: Entry, spec: FeatureSpec, edges: np.ndarray) -> np.ndarray:
    """Return float32 of (segments, dimensions): the means between the edges, which are frames of the piece."""
    rows = frame_rows(features, spec, Span(int(edges[0]), int(edges[-1])))
    sums = np.add.reduceat(rows.astype(np.float64), edges[:-1] - edges[0])
    return (sums / np.diff(edges)[:, None]).astype(np.float32)


def in_sequence(signs: Iterable[Span]) -> list[Span]:
    """Return the signs without overlaps. Two hands' tiers may gloss one sign, and a held sign ends at the next."""
    merged: list[Span] = []
    for sign in sorted(signs):
        if merged and (sign.start == merged[-1].start or sign.iou(merged[-1]) >= 0.5):
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, sign.end))
        else:
            merged.append(sign)
    return [Span(sign.start, min(sign.end, later.start)) for sign, later in pairwise(merged)] + merged[-1:]


def tags_of(signs: Sequence[Span], frames: int) -> np.ndarray:
    """Return the tags of so many frames. The signs must not overlap, but may reach beyond the frames."""
    tags = np.full(frames, OUTSIDE, np.int8)
    for sign in signs:
        tags[max(sign.start, 0) : max(sign.end, 0)] = INSIDE
        if 0 <= sign.start < frames:
            tags[sign.start] = BEGIN
    return tags


def sign_f1(clips: Iterable[tuple[np.ndarray, Sequence[Span]]]) -> float:
    """Return F1@50 in percent, of each clip's edges against its true signs. Fallback segments count as predictions."""

    def timed(spans: Sequence[Span]) -> list[Timed]:
        return [Timed("", span.start, span.end) for span in spans]

    return segment_f1([Comparison(timed(spans_of(edges)), timed(signs)) for edges, signs in clips])[-1]


def rule_tags(frame_features: np.ndarray) -> np.ndarray:
    """Return a clip's tags from its (frames, dimensions). A still is outside, so that it is not one long sign."""
    frames, side = len(frame_features), _SIDE_FRAMES
    padded = np.pad(frame_features.astype(np.float32), ((side, side), (0, 0)), mode="edge")
    steps = sum(padded[side + shift :][:frames] - padded[shift:][:frames] for shift in range(side))
    change = np.linalg.norm(steps, axis=1)
    peaks, _ = find_peaks(change, distance=_SHORTEST_SIGN_FRAMES, prominence=_PROMINENCE * np.median(change))
    peaks = peaks[(peaks >= _SHORTEST_SIGN_FRAMES) & (peaks <= frames - _SHORTEST_SIGN_FRAMES)]
    begins = np.zeros(frames, int)
    begins[peaks] = peaks
    age = np.arange(frames) - np.maximum.accumulate(begins)
    return np.select([age == 0, age < _LONGEST_SIGN_FRAMES], [BEGIN, INSIDE], OUTSIDE).astype(np.int8)


def _by_name(path: Path) -> dict[str, list]:
    marks: dict[str, list] = defaultdict(list)
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            below = file.relative_to(path)
            if file.suffix.lower() in _FILE_SUFFIXES and not any(part.startswith(".") for part in below.parts):
                marks[below.with_suffix("").as_posix()].append(file)
    elif not path.exists():
        raise UsageError(f"{path} does not exist. Give a table of signs, or a folder of .eaf or .npy files.")
    elif path.suffix.lower() in _FILE_SUFFIXES:
        marks[path.stem].append(path)
    else:
        with blaming("The table of signs cannot be used"):
            for row in read_table(path, required=_COLUMNS):
                if row["video"]:
                    marks[row["video"].replace("\\", "/")].append(row)
                elif row["start"][:1].isdigit():
                    raise BadFileError(f"line {row.line} has times but no video. Name the video in every row")
    if not marks:
        raise UsageError(f"{path} holds no signs. Give a table of video, start and end, or .eaf or .npy files.")
    return marks


def _row_times(row: Row) -> tuple[float, float]:
    start, end = row.seconds("start"), row.seconds("end")
    if not 0 <= start < end:
        raise BadFileError(f"line {row.line}: a sign cannot last from {row['start']} to {row['end']}")
    return start, end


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


@dataclass(frozen=True)
class Annotation:
    """The tags of the piece from frame `start`. They are `exhaustive` if a stretch without signs is known to be so."""

    start: int
    tags: np.ndarray
    exhaustive: bool


class SignFiles:
    """The signs in a table, one ELAN or `.npy` file, or a folder of those. `unused` are names that match nothing.

    Names are matched as those of captions are. Each method raises BadFileError for signs that cannot be of that video.
    """

    def __init__(self, path: Path, tier: str | None, pieces: Sequence[Piece], pair_ids: Sequence[str] = ()) -> None:
        self._path, self._tier, marks = path, tier or SIGN_TIER, _by_name(path)
        names = [name for piece in pieces for name in (piece.video, *(clip.name for clip in piece.clips))]
        known, self.unused = VideoNames([*names, *pair_ids], Path()), []
        by_distance: dict[str, dict[int, list]] = defaultdict(dict)
        for name in sorted(marks):
            if (match := known.match(name, any_folder=True)) and len(match.videos) == 1:
                by_distance[match.videos[0]].setdefault(match.distance, []).extend(marks[name])
            else:
                self.unused.append(name)
        self._found = {name: found[min(found)] for name, found in by_distance.items()}
        if not self._found:
            raise UsageError(
                f"No name in {path} is in the workspace. It has names such as {self.unused[0]!r}, "
                f"and the workspace such as {names[0]!r}."
            )
        # Neighbouring pieces are often parts of one video.
        self._recording_tags = lru_cache(1)(self._read_recording)
        clips = sorted((clip for piece in pieces for clip in piece.clips), key=lambda clip: clip.span.end)
        self._recordings = {clip.name: clip for clip in clips}

    def notes(self) -> list[str]:
        unused = self.unused
        return [f"Not in the workspace: {counted(len(unused), 'name')}, such as {unused[0]}."] if unused else []

    def annotations(self, piece: Piece) -> Iterator[Annotation]:
        if piece.video in self._found and [clip.name for clip in piece.clips] != [piece.video]:
            yield Annotation(0, *self._read(piece.video, piece.clips))
            return
        for clip, at in on_piece_clock(piece.clips):
            if clip.name in self._found:
                tags, exhaustive = self._recording_tags(clip.name)
                yield Annotation(at.start, tags[clip.span.start : clip.span.end], exhaustive)

    def piece_tags(self, piece: Piece) -> np.ndarray:
        """A table cannot list a clip without signs, so one that it omits among others of a piece is taken for such."""
        parts = list(self.annotations(piece))
        is_table = self._path.is_file() and self._path.suffix.lower() not in _FILE_SUFFIXES
        tags = np.full(piece.frames, OUTSIDE if parts and is_table else UNKNOWN, np.int8)
        for part in parts:
            tags[part.start :][: len(part.tags)] = part.tags
        return tags

    def pair_tags(self, pair: Pair, piece: Piece) -> np.ndarray | None:
        """From a file that is named after the pair, as a tool that ran on exported clips leaves."""
        if pair.id not in self._found:
            return None
        return self._read(pair.id, clips_within(piece.clips, pair.span_in(piece)))[0]

    def _read_recording(self, name: str) -> tuple[np.ndarray, bool]:
        last = self._recordings[name]
        # A benchmark's last piece may end before its video does.
        frames = clip_timeline(last).frames if last.video and last.video.path.exists() else last.span.end
        return self._read(name, [Clip(name, Span(0, max(frames, last.span.end)), last.video)])

    def _read(self, name: str, clips: Sequence[Clip]) -> tuple[np.ndarray, bool]:
        (first, *others), frames = self._found[name], count_frames(clips)
        if isinstance(first, Row):
            times = [_row_times(row) for row in (first, *others)]
        elif others:
            raise BadFileError(f"both {first} and {others[0]} hold the signs of {name}. Keep one")
        elif first.suffix.lower() == ".npy":
            tags = _read_tags(first)
            return (tags if len(tags) == frames else _from_own_rate(name, tags, clips, frames)), True
        else:
            times = [(start, end) for start, end, _ in read_tier(first, self._tier)]
        marks = in_sequence(Span(to_frames(start), max(to_frames(end), to_frames(start) + 1)) for start, end in times)
        if marks and marks[-1].end > frames + _OVERHANG_FRAMES:
            raise BadFileError(
                f"the signs of {name} go on to {to_seconds(marks[-1].end):g} s, but it lasts {to_seconds(frames):g} s"
            )
        return tags_of(marks, frames), False


def _from_own_rate(name: str, tags: np.ndarray, clips: Sequence[Clip], frames: int) -> np.ndarray:
    """Tags for each of the video's own frames, moved to the 25 fps clock by their times. No begin tag is skipped."""
    shown, count = [], 0
    for clip in clips if all(clip.video for clip in clips) else ():
        timeline = clip_timeline(clip)
        own = timeline.appearing_in(clip.span)
        shown.append(count + (timeline.on_screen(np.arange(clip.span.start, clip.span.end)) - own.start).clip(0))
        count += len(own)
    if not count or len(tags) != count:
        either = f", or {count} at its own rate" if count not in (0, frames) else ""
        raise BadFileError(f"{name}.npy has {len(tags)} tags, but there are {frames} frames at 25 fps{either}")
    numbers = np.concatenate(shown).clip(max=count - 1)
    begun = np.diff(np.cumsum(first_begins(tags))[numbers], prepend=0) > 0
    return np.where(begun, BEGIN, np.minimum(tags[numbers], INSIDE)).astype(np.int8)
