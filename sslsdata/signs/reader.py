"""Puts the signs of `SignFiles` on the clock of a piece, whether they mark its video, its clips or its pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.records import FRAMES_PER_SECOND, Clip, Pair, Piece, Span, clips_within, to_seconds
from sslsdata.signs.files import SignFiles
from sslsdata.signs.tags import BEGIN, INSIDE, OUTSIDE, UNKNOWN, first_begins, tags_of
from sslsdata.video.read import clip_timeline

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
