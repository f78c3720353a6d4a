"""Takes and stores each piece's fingerprint: how its frames change, within a window that follows what moves.

Videos of one signer in one studio look alike in any still frame, so only their movement tells them apart. The window
is centred on the movement of the seconds around each frame, and is as wide as that spreads. So bars, a crop or another
shape of frame hardly change what it sees.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Final

import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.records import Clip, Piece
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Workers
from sslsdata.store.cache import ArrayFiles
from sslsdata.store.keys import frames_of, key_of
from sslsdata.store.sources import unchanged_videos
from sslsdata.store.workspace import Workspace
from sslsdata.video.read import read_frames

FRAMES_PER_STEP = 2
PIXEL_FORMAT: Final = "gray"
_SMALL_PIXELS = 64 * 36
_SHORTEST_SIDE = 8

# A fingerprint has one of these for each step. `movement` is the direction of change on a grid in the window, with a
# length near 127 where something moves and near 0 in a still frame. `window` is its centre and spread, down and across,
# in 255ths of the frame. `look` is the brightness of a grid over the whole frame.
GRID, _LOOK_GRID = 6, 8
STEP = np.dtype([("movement", np.int8, (GRID, GRID)), ("window", np.uint8, 4), ("look", np.uint8, _LOOK_GRID**2)])
# In spreads: where the grid's lines lie, and how far each sees.
_LINES, _BLUR = np.linspace(-1.4, 1.4, GRID, dtype=np.float32), 0.4
# In grey levels. A smaller change may be the encoder's.
_PIXEL_NOISE, _GRID_NOISE = 3, 2.5
# A slope over half a second, which hardly changes with the frame rate or with a trim of one frame.
_SLOPE = np.array([-1, -2, -2, 0, 2, 2, 1], np.float32) / 5
_AROUND = np.hanning(33).astype(np.float32)
_BLOCK_STEPS, _MARGIN_STEPS = 250, len(_AROUND) // 2 + 1


class Fingerprinter:
    """Looks at small grey frames, one for each step, on their way to another reader."""

    def __init__(self) -> None:
        self._frames: list[np.ndarray] = []
        self._blocks = [np.zeros(0, STEP)]

    def watch(self, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for frame in frames:
            self._frames += [frame] * (1 if self._frames else _MARGIN_STEPS + 1)
            if len(self._frames) == _BLOCK_STEPS + 2 * _MARGIN_STEPS:
                self._blocks.append(_steps(self._frames))
                del self._frames[:_BLOCK_STEPS]
            yield frame

    def result(self) -> np.ndarray:
        """One `STEP` for each frame that was seen."""
        last = [_steps(self._frames + self._frames[-1:] * _MARGIN_STEPS)] if self._frames else []
        return np.concatenate(self._blocks + last)


def _steps(with_margins: Sequence[np.ndarray]) -> np.ndarray:
    frames = np.array(with_margins, np.float32)
    steps = np.zeros(len(frames) - 2 * _MARGIN_STEPS, STEP)

    def smoothed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        first = (len(values) - len(steps) - len(weights) + 1) // 2
        return np.asarray(sum(weight * values[first + at :][: len(steps)] for at, weight in enumerate(weights)))

    # What changes only once, such as a caption or a shot, does not draw the window.
    changes = np.abs(np.diff(frames, axis=0))
    activity = np.sqrt(np.maximum(np.minimum(changes[1:], changes[:-1]) - _PIXEL_NOISE, 0))
    (down, rows), (across, columns) = (_window(smoothed(activity.sum(axis=axis), _AROUND)) for axis in (2, 1))
    slopes = rows @ smoothed(frames, _SLOPE) @ columns.transpose(0, 2, 1)
    # A fade is the same in any video.
    slopes -= slopes.mean(axis=(1, 2), keepdims=True)
    lengths = np.sqrt(np.square(slopes).sum(axis=(1, 2), keepdims=True) + _GRID_NOISE**2)
    steps["movement"], steps["window"] = np.rint(127 * slopes / lengths), np.rint(255 * np.hstack([down, across]))
    looks = _shares(frames.shape[1]) @ frames[_MARGIN_STEPS:-_MARGIN_STEPS] @ _shares(frames.shape[2]).T
    steps["look"] = np.rint(looks).reshape(len(steps), -1)
    return steps


def _window(activity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From steps by pixels along one side: each step's centre and spread, and the pixels' weights for each line."""
    places = (np.arange(pixels := activity.shape[1], dtype=np.float32) + 0.5) / pixels
    shares = (activity + 1e-2) / (activity + 1e-2).sum(axis=1, keepdims=True)
    centres = (shares @ places)[:, None]
    spreads = np.sqrt((shares * np.square(places - centres)).sum(axis=1, keepdims=True) + pixels**-2.0)
    distances = ((places - centres) / spreads)[:, None] - _LINES[:, None]
    areas = (np.sqrt(np.float32(2 * np.pi)) * _BLUR * pixels * spreads)[:, None]
    return np.hstack([centres, spreads]), np.exp(-np.minimum(np.square(distances / _BLUR), 40) / 2) / areas


def _shares(pixels: int) -> np.ndarray:
    """Cells by pixels: how much each pixel of a row or a column counts for each cell of `look`."""
    stretched = np.eye(_LOOK_GRID, dtype=np.float32).repeat(pixels, axis=1)
    return stretched.reshape(_LOOK_GRID, pixels, _LOOK_GRID).sum(axis=2) / pixels


def small_frames(clips: Sequence[Clip], threads: int) -> Iterator[np.ndarray]:
    """The small grey frames from which both fingerprints and motion are measured."""
    every = FRAMES_PER_STEP
    yield from read_frames(clips, size=small_size, pixel_format=PIXEL_FORMAT, every=every, threads=threads, rough=True)


def small_size(width: int, height: int) -> tuple[int, int]:
    """The size at which to read frames: about the same area whatever their shape."""
    rows = round(min(max((_SMALL_PIXELS * height / width) ** 0.5, _SHORTEST_SIDE), _SMALL_PIXELS / _SHORTEST_SIDE))
    return round(_SMALL_PIXELS / rows), rows


def footage_key(piece: Piece) -> str:
    """Equal for pieces that show the same frames of the same files. It names their fingerprint."""
    without_video = [(clip.features or clip.name, clip.span) for clip in piece.clips]
    return key_of("footage", frames_of(piece.clips) if piece.has_video else without_video)


@dataclass(frozen=True)
class Fingerprints:
    """By `footage_key`. They lie outside cache/, since those of videos that have gone cannot be taken again."""

    workspace: Workspace

    def has(self, key: str) -> bool:
        return self._files.has(key)

    def read(self, key: str) -> np.ndarray:
        if not (stored := self._files.read(key)):
            self._files.delete(key)
            raise BadFileError(f"{self._files.folder / key}.npz was damaged, and is deleted. Run the command again")
        return stored["steps"]

    def write(self, key: str, fingerprint: np.ndarray) -> None:
        self._files.write(key, {"steps": fingerprint})

    def has_coarse(self, key: str) -> bool:
        return self.has(key) or self._looks.has(key)

    def read_coarse(self, key: str) -> np.ndarray:
        """One made from `look` alone, which is all that format 2 stored. Compare it only with others of its kind."""
        stored = None if self.has(key) else self._looks.read(key)
        looks = stored["cells"] if stored else self.read(key)["look"]
        deque((taker := Fingerprinter()).watch(looks.reshape(-1, _LOOK_GRID, _LOOK_GRID)), 0)
        return taker.result()

    def borrow(self, other: Workspace, keys: Iterable[str]) -> None:
        """Copies those that another workspace has, which is only read."""
        for key in keys if other != self.workspace else ():
            if not self.has(key) and Fingerprints(other).has(key):
                self.write(key, Fingerprints(other).read(key))
            elif not self.has_coarse(key) and (looks := Fingerprints(other)._looks.read(key)):
                self._looks.write(key, looks)

    def unseen(self, pieces: Iterable[Piece]) -> list[Piece]:
        """The pieces that have video but no fingerprint, each footage once."""
        by_key = {footage_key(piece): piece for piece in pieces if piece.has_video}
        return [piece for key, piece in by_key.items() if not self.has(key)]

    def take(self, pieces: Iterable[Piece], workers: Workers) -> None:
        """Decodes those that are `unseen`, if their files are there."""
        missing = [each for each in self.unseen(pieces) if each.clips[0].video and each.clips[0].video.path.exists()]
        missing.sort(key=lambda piece: -piece.frames)
        deque(run_tasks(partial(_take, self), missing, replace(workers, gpus=0), "Looking for copies"), 0)

    @property
    def _files(self) -> ArrayFiles:
        return ArrayFiles(self.workspace.root / "fingerprints")

    @property
    def _looks(self) -> ArrayFiles:
        return ArrayFiles(self.workspace.format_2_fingerprints)


def _take(store: Fingerprints, piece: Piece, device: Device) -> None:
    taker = Fingerprinter()
    with unchanged_videos(store.workspace, piece.clips):
        deque(taker.watch(small_frames(piece.clips, device.threads)), 0)
    store.write(footage_key(piece), taker.result())
