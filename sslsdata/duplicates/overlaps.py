"""The footage that two videos share, and whether that makes one a copy of the other."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from sslsdata.duplicates.candidates import shifts_to_try
from sslsdata.duplicates.fingerprint import FRAMES_PER_STEP, is_moving, movement
from sslsdata.records import Span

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
