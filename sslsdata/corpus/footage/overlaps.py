"""Finds the footage that videos share, from fingerprints: the brightness of a coarse grid over time.

Videos of one signer in one studio look alike in any still picture. Only their movement tells them apart.

Hashes are sorted, and each is paired with a few equal neighbours only, so no step looks at all pairs of videos.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations
from typing import Generic, TypeVar

import numpy as np

from sslsdata.records import Span

GRID = 8
FRAMES_PER_STEP = 2
# The lowest rows are not compared for movement, since that is where captions are burnt in.
MOVING_CELLS = 6 * GRID
# In grey levels. A smaller change may be the encoder's.
_NOISE = 2.5
# A slope over half a second, which hardly changes with the frame rate or with a trim of one frame.
_SLOPE = np.array([-1, -2, -2, 0, 2, 2, 1], np.float32) / 5


class Fingerprinter:
    """Looks at grey pictures on their way to another reader."""

    def __init__(self) -> None:
        self._cells = bytearray()

    def watch(self, pictures: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for picture in pictures:
            cells = _shares(picture.shape[0]) @ picture @ _shares(picture.shape[1]).T
            self._cells += np.rint(cells).astype(np.uint8).tobytes()
            yield picture

    def result(self) -> np.ndarray:
        """uint8, steps by cells."""
        return np.array(self._cells, np.uint8).reshape(-1, GRID * GRID)


def movement(fingerprint: np.ndarray) -> np.ndarray:
    """Each step's direction of change. Its length is near 1 where something moves, and near 0 in a still picture."""
    cells, steps = fingerprint[:, :MOVING_CELLS].astype(np.float32), len(fingerprint)
    padded = np.pad(cells, ((len(_SLOPE) // 2,) * 2, (0, 0)), "edge")
    slopes = np.sum([weight * padded[at : at + steps] for at, weight in enumerate(_SLOPE)], axis=0)
    # A fade is the same in any video.
    slopes -= slopes.mean(axis=1, keepdims=True)
    return slopes / np.sqrt(np.square(slopes).sum(axis=1, keepdims=True) + _NOISE**2)


def is_moving(moves: np.ndarray) -> np.ndarray:
    return np.square(moves).sum(axis=1) > 0.5


@cache
def _shares(pixels: int) -> np.ndarray:
    """Cells by pixels: how much each pixel of a row or a column counts for each cell."""
    return np.eye(GRID, dtype=np.float32).repeat(pixels, axis=1).reshape(GRID, pixels, GRID).sum(axis=2) / pixels


# A window is the movement at a step, and this many steps before and after.
_REACH = 5
_DIRECTIONS = 1024
_CLOSEST = 7
_TRIPLES = np.array(list(combinations(range(_CLOSEST), 3)))
# A block keeps a hash for each step. A clip of a few seconds needs more than that.
_BLOCK_STEPS = 2000
_FEWEST_HASHES = 1500
_NEIGHBOURS = 4
_FEWEST_VOTES = 3
# For each video.
_MOST_SHIFTS = 64
_LONGEST_STEPS = 1 << 21


def shifts_to_try(fingerprints: Iterable[np.ndarray]) -> dict[tuple[int, int], list[int]]:
    """By the positions of two videos, the shifts by which the second lags. Both come with the likeliest first."""
    hashed = [_hashes(each) for each in fingerprints]
    if not hashed:
        return {}
    videos = np.repeat(np.arange(len(hashed), dtype=np.int32), [len(steps) for _, steps in hashed])
    codes, steps = map(np.concatenate, zip(*hashed, strict=True))
    order = np.argsort(codes, kind="stable")
    codes, videos, steps = codes[order], videos[order], steps[order]
    votes, shape = [], (len(hashed), len(hashed), 2 * _LONGEST_STEPS)
    for gap in range(1, _NEIGHBOURS + 1):
        at = np.flatnonzero((codes[:-gap] == codes[gap:]) & (videos[:-gap] != videos[gap:]))
        shifts = steps[at + gap] - steps[at] + _LONGEST_STEPS
        votes.append(np.ravel_multi_index((videos[at], videos[at + gap], shifts), shape))
    ballots, counts = np.unique(np.concatenate(votes), return_counts=True)
    ballots, counts = ballots[counts >= _FEWEST_VOTES], counts[counts >= _FEWEST_VOTES]
    firsts, seconds, shifts = np.unravel_index(ballots[np.argsort(-counts, kind="stable")], shape)
    is_kept = np.minimum(_ranks(firsts), _ranks(seconds)) < _MOST_SHIFTS
    found: dict[tuple[int, int], list[int]] = {}
    for first, second, shift in np.column_stack([firsts, seconds, shifts - _LONGEST_STEPS])[is_kept].tolist():
        found.setdefault((first, second), []).append(shift)
    return found


def _ranks(values: np.ndarray) -> np.ndarray:
    """How many equal values come before each."""
    order, ranks = np.argsort(values, kind="stable"), np.empty(len(values), int)
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return ranks


def _hashes(fingerprint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hashes, and the step of each. A hash names three of many fixed directions along which a window lies.

    Those that it follows most closely are kept, since they are the likeliest to come up in a copy too.
    """
    moves = movement(fingerprint)
    padded, moving = np.pad(moves, ((_REACH, _REACH), (0, 0))), np.flatnonzero(is_moving(moves)).astype(np.int32)
    found = []
    blocks: list[np.ndarray] = np.array_split(moving, len(moving) // _BLOCK_STEPS + 1)
    for steps in blocks:
        windows = padded[steps[:, None] + [0, _REACH, 2 * _REACH]].reshape(len(steps), 3 * MOVING_CELLS)
        along = windows @ _directions()
        closeness = np.abs(along)
        closest = np.sort(np.argpartition(closeness, -_CLOSEST, axis=1)[:, -_CLOSEST:], axis=1)
        along = np.take_along_axis(along, closest, axis=1)
        names, strengths = (2 * closest + (along > 0))[:, _TRIPLES], np.abs(along)[:, _TRIPLES].sum(axis=2).ravel()
        wanted = min(max(_FEWEST_HASHES, len(steps)), len(strengths))
        kept = np.argpartition(-strengths, wanted - 1)[:wanted] if wanted else np.zeros(0, np.intp)
        found.append((names.reshape(-1, 3)[kept] @ (2 * _DIRECTIONS) ** np.arange(3), steps[kept // len(_TRIPLES)]))
    codes, places = map(np.concatenate, zip(*found, strict=True))
    return codes, places


@cache
def _directions() -> np.ndarray:
    directions = np.random.default_rng(0).standard_normal((3 * MOVING_CELLS, _DIRECTIONS), np.float32)
    return directions / np.linalg.norm(directions, axis=0)


Name = TypeVar("Name")

# Raise this when the same fingerprints give other overlaps.
VERSION = 2
_WINDOW_STEPS = 25
_FEWEST_STEPS = 8
_LEAST_CORRELATION = 0.75
# In grey levels. A caption or a logo changes no cell by this much.
_OTHER_PICTURE = 160
# Candidates come in order of likelihood, so a search ends after this many have failed.
_MOST_MISSES = 3
# No title sequence lasts as long as these 60 seconds.
_LONG_STEPS = 750


@dataclass(frozen=True)
class Overlap(Generic[Name]):
    """`spans` are the shared frames in each video, and `shares` how much of each one's movement they hold."""

    first: Name
    second: Name
    is_copy: bool
    shares: tuple[float, float]
    spans: tuple[list[Span], list[Span]]


def find_overlaps(names: Iterable[Name], read: Callable[[Name], np.ndarray]) -> Iterator[Overlap[Name]]:
    """`read` gives a fingerprint. Only a few are held at a time."""
    listed = list(names)

    @lru_cache(maxsize=8)
    def load(at: int) -> _Video:
        moves = movement(cells := read(listed[at]))
        return _Video(cells, moves, is_moving(moves))

    misses: Counter[int] = Counter()
    for (first, second), shifts in shifts_to_try(map(read, listed)).items():
        if min(misses[first], misses[second]) >= _MOST_MISSES:
            continue
        found = _compare(load(first), load(second), shifts)
        overlap = found and Overlap(listed[first], listed[second], *found)
        if overlap:
            yield overlap
        if not overlap or not overlap.is_copy:
            misses.update((first, second))


@dataclass(frozen=True)
class _Video:
    cells: np.ndarray
    moves: np.ndarray
    moving: np.ndarray


def _compare(
    one: _Video, other: _Video, shifts: list[int]
) -> tuple[bool, tuple[float, float], tuple[list[Span], list[Span]]] | None:
    """A copy shares half of the shorter video. Short videos with the same titles do too, but then go separate ways."""
    ours, theirs, agrees_throughout = np.zeros_like(one.moving), np.zeros_like(other.moving), False
    misses = 0
    for shift in shifts:
        start, end = max(0, -shift), min(len(ours), len(theirs) - shift)
        here, there = slice(start, end), slice(start + shift, end + shift)
        same, moving = _agreement(one, here, other, there), one.moving[here] | other.moving[there]
        if (count := (same & moving).sum()) >= _FEWEST_STEPS:
            ours[here] |= same
            theirs[there] |= same
            is_much = 2 * count >= min(one.moving.sum(), other.moving.sum())
            agrees_throughout |= is_much and count >= 0.8 * moving.sum()
        elif (misses := misses + 1) == _MOST_MISSES:
            break
    if not ours.any():
        return None
    shares = float(ours[one.moving].mean()), float(theirs[other.moving].mean())
    is_long = (ours & one.moving).sum() >= _LONG_STEPS
    return bool(agrees_throughout or max(shares) >= (0.5 if is_long else 0.8)), shares, (_spans(ours), _spans(theirs))


def _agreement(one: _Video, here: slice, other: _Video, there: slice) -> np.ndarray:
    """For each step, whether both move alike around it, in pictures that are alike."""
    ours, theirs = one.moves[here], other.moves[there]
    both, own, others = (_around((a * b).sum(axis=1)) for a, b in ((ours, theirs), (ours, ours), (theirs, theirs)))
    differs = np.abs(one.cells[here].astype(np.int16) - other.cells[there]).max(axis=1) > _OTHER_PICTURE
    return (both > _LEAST_CORRELATION * np.sqrt(own * others)) & (_around(differs) < _FEWEST_STEPS / 2)


def _around(values: np.ndarray) -> np.ndarray:
    return np.convolve(values, np.ones(_WINDOW_STEPS))[_WINDOW_STEPS // 2 :][: len(values)]


def _spans(is_shared: np.ndarray) -> list[Span]:
    edges = np.flatnonzero(np.diff(is_shared, prepend=False, append=False)) * FRAMES_PER_STEP
    return [Span(start, end) for start, end in edges.reshape(-1, 2).tolist()]
