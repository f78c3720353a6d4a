"""Which videos are worth comparing, and at which shift: those that share hashes of a second of movement.

Hashes are sorted, and each is paired with a few equal neighbours only, so no step looks at all pairs of videos.
"""

from collections.abc import Iterable
from functools import cache
from itertools import combinations

import numpy as np

from sslsdata.duplicates.fingerprint import MOVING_CELLS, is_moving, movement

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
