"""Finds the stretches of footage that videos share, from their fingerprints.

Each step is hashed by the movement around it. The hashes are sorted, and each is paired with a few equal neighbours
only, so no step looks at all pairs of videos. From each pair that moves alike, a stretch is followed both ways.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, pairwise

import numpy as np

from sslsdata.corpus.footage.fingerprints import FRAMES_PER_STEP, GRID, Fingerprints, footage_key
from sslsdata.records import Piece, Span, on_piece_clock
from sslsdata.runner.workers import Workers
from sslsdata.store.cache import Cache
from sslsdata.store.keys import key_of
from sslsdata.store.workspace import Workspace

# A step of each of two videos around which they move alike, and whether one is mirrored.
_Seed = tuple[int, int, bool]

# Raise this when the same fingerprints give other overlaps.
_VERSION = 3
_HALF = GRID * GRID // 2

# A hash is made from the movement at these steps around its own, and a pair of equal hashes is tried on these.
_HASHED, _FIRST_TRIED, _TRIED = np.array([-5, 0, 5]), (-10, -3, 3, 10), np.arange(-12, 13, 3)
_DIRECTIONS = 512
# Which of a step's closest directions make its hashes. A clip of a few seconds needs more than the first two.
_TRIPLES = np.array(sorted(combinations(range(7), 3), key=max))
_FEWEST_HASHES = 1000
_NEIGHBOURS, _MOST_LINKS = 4, 4
_BLOCK = 4096
_LEAST_SEED_CORRELATION, _LEAST_SIGN_CORRELATION = 0.72, 0.6

# A step gains by as much as its correlation exceeds this. A stretch ends where it has lost more than `_MOST_LOSS`.
_BREAK_EVEN, _MOST_LOSS = 0.6, 4.0
# About two seconds of close agreement. A video that is shorter than that needs the second number.
_LEAST_GAIN, _LEAST_GAIN_OF_ALL = 6.0, 2.5
_REACH_STEPS = 128
# In grey levels. A caption or a logo changes no cell by this much.
_OTHER_LOOK = 160
# No title sequence lasts as long as these 60 seconds.
_LONG_FRAMES = 1500
# The ends of a stretch are this uncertain.
EDGE_FRAMES = 12
# Another encoding of the whole may be this much longer or shorter.
SAME_LENGTH_FRAMES = 12


@dataclass(frozen=True)
class Overlap:
    """Each of the `stretches` is the same footage in the first video and in the second, in frames.

    One video `is_copy` of the other if most of the shorter one is shared. They are `is_same` if they show the same
    frames at the same times.
    """

    first: str
    second: str
    stretches: list[tuple[Span, Span]]
    is_copy: bool
    is_same: bool


def find_overlaps(names: Iterable[str], read: Callable[[str], np.ndarray]) -> Iterator[Overlap]:
    """`read` gives a fingerprint. The movement of all is held, at 1.6 MB an hour, and the rest of only a few."""
    if len(listed := list(names)) < 2:
        return
    for second, by_first in _seeds([_halves(read(name)) for name in listed]).items():
        other = read(listed[second])
        links = np.zeros(len(other) * FRAMES_PER_STEP, int)
        for first, seeds in by_first.items():
            # Titles that many videos show are tied to a few of them, and through those to the rest.
            if not (seeds := [seed for seed in seeds if links[seed[1] * FRAMES_PER_STEP] < _MOST_LINKS]):
                continue
            if stretches := _stretches(one := read(listed[first]), other, seeds):
                is_copy = _is_copy(stretches, len(one) * FRAMES_PER_STEP, len(links))
                yield Overlap(listed[first], listed[second], stretches, is_copy, is_copy and shows_same(one, other))
                for _, span in stretches:
                    links[max(span.start - EDGE_FRAMES, 0) : span.end + EDGE_FRAMES] += 1


def shows_same(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two fingerprints show the same frames at the same times."""
    steps = min(len(one), len(other))
    if abs(len(one) - len(other)) * FRAMES_PER_STEP > SAME_LENGTH_FRAMES:
        return False
    one, other = one[:steps], other[:steps]
    gains = max((_gains(one, other, is_mirrored) for is_mirrored in (False, True)), key=np.sum)
    totals, moving = np.cumsum(gains), _energies(_halves(one)).sum()
    if (np.maximum.accumulate(totals.clip(0)) - totals).max() > 2 * _MOST_LOSS:
        return False
    looks_alike = np.abs(one["look"].astype(int) - other["look"]).mean() < 3
    return bool(totals[-1] > max(_LEAST_GAIN_OF_ALL, 0.15 * moving) or (looks_alike and totals[-1] >= 0))


def _halves(fingerprint: np.ndarray) -> np.ndarray:
    """The movement as int8: first the part that a mirror leaves as it is, and then the part that it negates."""
    grid = fingerprint["movement"].astype(np.float32)
    left, right = grid[..., : GRID // 2], grid[..., : GRID // 2 - 1 : -1]
    parts = np.stack([left + right, left - right], axis=1).reshape(len(grid), 2 * _HALF) / np.sqrt(np.float32(2))
    return np.rint(parts).clip(-127, 127).astype(np.int8)


def _energies(halves: np.ndarray) -> np.ndarray:
    return np.square(halves / np.float32(127)).sum(axis=-1)


def _seeds(videos: list[np.ndarray]) -> dict[int, dict[int, list[_Seed]]]:
    """By the position of a video, and then by that of an earlier one. The likeliest come first."""
    gap = np.zeros((_TRIED[-1], 2 * _HALF), np.int8)
    starts = np.cumsum([len(gap), *(len(each) + len(gap) for each in videos)])
    halves = np.concatenate([gap, *(part for each in videos for part in (each, gap))])
    videos.clear()
    bits = np.concatenate([_bits(halves[at : at + _BLOCK]) for at in range(0, len(halves), _BLOCK)], axis=1)
    hashed = [
        _hashes(halves, np.arange(at, min(at + _BLOCK, end)), _TRIPLES[: max(2, _FEWEST_HASHES // (end - start))])
        for start, end in pairwise(starts)
        for at in range(start, end, _BLOCK)
    ]
    codes, steps = map(np.concatenate, zip(*hashed, strict=True))
    order = np.argsort(codes, kind="stable")
    codes, steps = codes[order], steps[order]
    owners = np.searchsorted(starts, steps, side="right") - 1
    # Steps in a row often share a hash, and would crowd out the other videos.
    is_first = np.append(True, (codes[1:] != codes[:-1]) | (np.diff(steps) > 2))[: len(codes)]
    codes, steps, owners = codes[is_first], steps[is_first], owners[is_first]
    found = []
    for apart in range(1, _NEIGHBOURS + 1):
        equal = np.flatnonzero((codes[:-apart] == codes[apart:]) & (owners[:-apart] != owners[apart:]))
        for block in np.array_split(equal, len(equal) // _BLOCK + 1):
            # Chance pairs grow with the corpus, up to one for each hash, so they must cost less than hashing did.
            at = block[_have_like_signs(bits, steps[block], steps[block + apart])]
            alike, is_mirrored = _correlations(halves, steps[at], steps[at + apart])
            rows = np.column_stack([-alike, owners[at], owners[at + apart], steps[at], steps[at + apart], is_mirrored])
            found += rows[alike > _LEAST_SEED_CORRELATION].tolist()
    seeds: dict[int, dict[int, list[_Seed]]] = defaultdict(lambda: defaultdict(list))
    for _, *row in sorted(found):
        first, second, here, there, mirrored = map(int, row)
        seeds[second][first].append((here - int(starts[first]), there - int(starts[second]), bool(mirrored)))
    return seeds


def _bits(halves: np.ndarray) -> np.ndarray:
    """Two words for each step, with a bit for each number of its movement: whether that is large, and its sign."""
    return np.stack([np.abs(halves) > 10, halves > 0]) @ (1 << np.arange(2 * _HALF))


def _have_like_signs(bits: np.ndarray, here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """A quick and rough form of `_correlations`, which few chance pairs pass."""
    (counts, opposed), masks = np.zeros((2, 2, len(here)), np.uint8), ((1 << _HALF) - 1) << np.array([[0], [_HALF]])
    for step in _FIRST_TRIED:
        both = bits[0][here + step] & bits[0][there + step] & masks
        counts += np.bitwise_count(both)
        opposed += np.bitwise_count(both & (bits[1][here + step] ^ bits[1][there + step]))
    even, odd = counts - 2 * opposed.astype(np.int16)
    return even + np.abs(odd) >= _LEAST_SIGN_CORRELATION * counts.sum(axis=0)


def _correlations(halves: np.ndarray, here: np.ndarray, there: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each two steps: how alike the movement around them is, and whether it is mirrored.

    What lies past the end of either video does not count. If nothing is left, they count as alike.
    """
    shape = len(here), len(_TRIED), 2, _HALF
    ours, theirs = (halves[steps[:, None] + _TRIED].astype(np.float32).reshape(shape) for steps in (here, there))
    own, others = (np.einsum("nsph,nsph->ns", each, each) for each in (ours, theirs))
    even, odd = np.einsum("nsph,nsph->pn", ours, theirs)
    lengths = np.sqrt((own * (others > 0)).sum(axis=1) * (others * (own > 0)).sum(axis=1))
    return (even + np.abs(odd) + 1) / (lengths + 1), odd < 0


def _hashes(halves: np.ndarray, steps: np.ndarray, triples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of the steps that move, and the step of each. A mirror leaves them as they are.

    A hash names three of many fixed directions, which are those that the movement around the step follows closest.
    """
    steps = steps[_energies(halves[steps]) > 0.5].astype(np.int32)
    around = halves[steps[:, None] + _HASHED].astype(np.float32).reshape(len(steps), len(_HASHED), 2, _HALF)
    even, odd = (around[:, :, at].reshape(len(steps), len(_HASHED) * _HALF) @ _directions()[at] for at in (0, 1))
    closeness, names = np.abs(even) + np.abs(odd), np.zeros((len(steps), triples.max() + 1), np.uint32)
    for rank in range(triples.max() + 1):
        closest = np.arange(len(steps)), closeness.argmax(axis=1)
        names[:, rank], closeness[closest] = 2 * closest[1] + (even[closest] > 0), 0
    codes = np.sort(names[:, triples], axis=2) @ (2 * _DIRECTIONS) ** np.arange(3, dtype=np.uint32)
    return codes.ravel(), steps.repeat(len(triples))


@cache
def _directions() -> np.ndarray:
    directions = np.random.default_rng(0).standard_normal((2, len(_HASHED) * _HALF, _DIRECTIONS), np.float32)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _stretches(one: np.ndarray, other: np.ndarray, seeds: list[_Seed]) -> list[tuple[Span, Span]]:
    """A seed within a known stretch of both videos is passed over."""
    ours, theirs, found = np.zeros(len(one), bool), np.zeros(len(other), bool), []
    for here, there, is_mirrored in seeds:
        if ours[here] and theirs[there]:
            continue
        *after, gain_after = _follow(one[here:], other[there:], is_mirrored)
        *before, gain_before = _follow(one[:here][::-1], other[:there][::-1], is_mirrored)
        first, second = (Span(at - back, at + on) for at, back, on in zip((here, there), before, after, strict=True))
        is_all = max(first.length / len(one), second.length / len(other)) >= 0.8
        if gain_before + gain_after >= (_LEAST_GAIN_OF_ALL if is_all else _LEAST_GAIN):
            ours[first.start : first.end] = theirs[second.start : second.end] = True
            found.append((_in_frames(first), _in_frames(second)))
    return sorted(found)


def _follow(one: np.ndarray, other: np.ndarray, is_mirrored: bool) -> tuple[int, int, float]:
    """For how many steps of each the two agree from their starts, and the gain. One may run a little faster."""
    here, there, total = 0, 0, 0.0
    while True:
        best = 0.0, 0, 0
        for slip in (0, -1, 1) if here else (0,):
            steps = min(_REACH_STEPS, len(one) - here, len(other) - there - slip)
            gains = _gains(one[here:][: max(steps, 0)], other[there + slip :][: max(steps, 0)], is_mirrored)
            # The little for each step carries a stretch through stillness.
            totals = np.append(0, np.cumsum(gains + 0.002)) - abs(slip) * 0.5
            totals[np.maximum.accumulate(np.maximum.accumulate(totals) - totals > _MOST_LOSS)] = 0
            best = max(best, (float(totals.max()), int(totals.argmax()), slip))
        if best[0] <= 0 or not best[1]:
            return here, there, total - 0.002 * here
        here, there, total = here + best[1], there + best[1] + best[2], total + best[0]


def _gains(one: np.ndarray, other: np.ndarray, is_mirrored: bool) -> np.ndarray:
    """For each step, how much it speaks for the same footage: up to 0.4, and about 0 where nothing moves."""
    ours, theirs = one["movement"] / np.float32(127), other["movement"][..., :: 1 - 2 * is_mirrored] / np.float32(127)
    gains = (ours * theirs - _BREAK_EVEN * (ours * ours + theirs * theirs) / 2).sum(axis=(1, 2))
    is_framed_alike = (np.abs(one["window"].astype(np.int16) - other["window"]) <= 3).all(axis=1) & (not is_mirrored)
    looks_unlike = (np.abs(one["look"].astype(np.int16) - other["look"]) > _OTHER_LOOK).any(axis=1)
    return np.where(is_framed_alike & looks_unlike, -_BREAK_EVEN, gains)


def _in_frames(steps: Span) -> Span:
    return Span(steps.start * FRAMES_PER_STEP, steps.end * FRAMES_PER_STEP)


def _is_copy(stretches: list[tuple[Span, Span]], *frames: int) -> bool:
    """A copy shares half of the shorter video. Short videos with the same titles do too, but then go separate ways."""
    shared = min(sum(stretch[side].length for stretch in stretches) for side in (0, 1))
    (one, other), (last, others_last) = stretches[0], stretches[-1]
    apart = min(one.start, other.start) + min(frames[0] - last.end, frames[1] - others_last.end)
    goes_on_alike = shared >= 0.8 * (apart + last.end - one.start)
    return shared >= min(frames) * (0.5 if shared >= _LONG_FRAMES or goes_on_alike else 0.8)


class Coverage:
    """Frames that have been marked, each with a number from 1, in their own video and in all that show them too."""

    def __init__(self, links: dict[str, list[tuple[Span, str, Span]]]) -> None:
        self._links, self._marks = links, dict[str, np.ndarray]()

    def mark(self, key: str, span: Span, number: int = 1, *, spreads: bool = True) -> None:
        """Frames that are marked already keep their number."""
        self._put(key, span, number)
        waiting = [(key, span)] * spreads
        while waiting:
            key, span = waiting.pop()
            for here, other, there in self._links.get(key, ()):
                if part := span.intersection(here):
                    scale = there.length / here.length
                    ends = (there.start + round((end - here.start) * scale) for end in (part.start, part.end))
                    # What rounding adds on a way round several copies is not passed on.
                    if self._put(other, image := Span(*ends), number) > min(EDGE_FRAMES, image.length // 2):
                        waiting.append((other, image))

    def reaches(self, key: str, span: Span) -> bool:
        """Whether more frames of a span of the footage `key` are marked than the ends of a stretch are uncertain."""
        return len(self.within(key, span)) > min(EDGE_FRAMES, span.length // 2)

    def within(self, key: str, span: Span) -> np.ndarray:
        """The number of each frame of the span that is marked."""
        marks = self._marks.get(key, np.zeros(0, np.int32))[max(span.start, 0) : span.end]
        return marks[marks > 0]

    def _put(self, key: str, span: Span, number: int) -> int:
        marks = self._marks.setdefault(key, np.zeros(0, np.int32))
        if len(marks) < span.end:
            marks = self._marks[key] = np.pad(marks, (0, max(span.end, 2 * len(marks)) - len(marks)))
        is_new = marks[span.start : span.end] == 0
        marks[span.start : span.end][is_new] = number
        return int(is_new.sum())


class Footage:
    """What some pieces share, with each other and with the stored fingerprints `keys`. All go by `footage_key`.

    With `whole_views`, pieces that are cropped in different ways are compared uncropped too. With `workers`, the
    fingerprints that are missing are taken. `same` has the pairs of keys that show the same frames at the same
    times, and `family` gives all copies of one video the same key. `copies` that were found earlier count where
    there is no fingerprint to tell by. Each of the `parts` is a piece, a span of it, and a clip that shows that span.
    """

    def __init__(
        self,
        workspace: Workspace | None,
        pieces: Sequence[Piece],
        keys: Iterable[str] = (),
        *,
        copies: Iterable[tuple[Piece, Piece]] = (),
        parts: Sequence[tuple[Piece, Span, Piece]] = (),
        whole_views: bool = False,
        workers: Workers | None = None,
    ) -> None:
        self.store = Fingerprints(workspace) if workspace else None
        pieces = [*pieces, *(uncropped(pieces) if whole_views else ()), *(clip for _, _, clip in parts)]
        self._pieces, self._counts = {footage_key(each): each for each in pieces}, Counter(map(footage_key, pieces))
        self.keys = sorted({*self._pieces, *keys})
        if self.store and workers and len(self.keys) > 1:
            self.store.take(pieces, workers)
        self._seen = set(filter(self.store.has, self.keys)) if self.store else set()
        found = self._overlaps()
        self.same = [(each.first, each.second) for each in found if each.is_same]
        self.same += sharing((key, (each.digests, each.offset, each.frames)) for key, each in self._pieces.items())
        stretches = [(each.first, one, each.second, other) for each in found for one, other in each.stretches]
        unseen = [(one, other) for one, other in copies if not (self.has_seen(one) and self.has_seen(other))]
        stretches += [(footage_key(a), Span(0, a.frames), footage_key(b), Span(0, b.frames)) for a, b in unseen]
        stretches += [(footage_key(a), span, footage_key(b), Span(0, b.frames)) for a, span, b in parts]
        links = [(footage_key(one), footage_key(other)) for one, other in unseen]
        links += self.same + [(each.first, each.second) for each in found if each.is_copy]
        self.family = {key: own[0] for own in components(self.keys, links) for key in own}
        self._links: dict[str, list[tuple[Span, str, Span]]] = defaultdict(list)
        for first, one, second, other in (*stretches, *self._in_same_files()):
            self._links[first].append((one, second, other))
            self._links[second].append((other, first, one))

    def coverage(self) -> Coverage:
        return Coverage(self._links)

    def has_seen(self, piece: Piece) -> bool:
        return footage_key(piece) in self._seen

    def is_shared(self, key: str, span: Span | None = None) -> bool:
        """Whether any other piece or fingerprint shows some of this footage, or of a span of it."""
        return self._counts[key] > 1 or any(not span or span.intersection(own) for own, *_ in self._links.get(key, ()))

    def excerpts(self, key: str) -> Iterator[Span]:
        """The stretches of this footage that just one other video shows, with its copies."""
        links = [(here, self.family.get(other)) for here, other, _ in self._links.get(key, ())]
        return (span for span, _ in links if len({other for here, other in links if span.intersection(here)}) == 1)

    def span_of(self, key: str) -> Span:
        """All of a piece, or all that is shared of a video that is known by its fingerprint alone."""
        ends = (here.end for here, _, _ in self._links.get(key, ()))
        return Span(0, self._pieces[key].frames if key in self._pieces else max(ends, default=0))

    def _overlaps(self) -> list[Overlap]:
        if not (store := self.store):
            return []
        cache, seen = Cache(store.workspace, "overlaps", list[Overlap]), sorted(self._seen)

        def among(keys: list[str], read: Callable[[str], np.ndarray], *kind: str) -> list[Overlap]:
            key = key_of("overlaps", _VERSION, keys, *kind)
            return cache.get(key, lambda: list(find_overlaps(keys, read))) if len(keys) > 1 else []

        # Videos that went away under format 2 have only coarse fingerprints.
        unseen = (key for key in self.keys if key not in self._seen and store.has_coarse(key))
        gone = [key for key in unseen if key not in self._pieces or self._pieces[key].is_absent]
        coarse = among(gone + seen, store.read_coarse, "coarse") if gone else []
        return among(seen, store.read) + [each for each in coarse if each.first not in self._seen]

    def _in_same_files(self) -> Iterator[tuple[str, Span, str, Span]]:
        """Ties pieces to the files that several of them show a part of, under any crop."""
        uses = defaultdict(list)
        for key, piece in self._pieces.items():
            for (clip, at), digest in zip(on_piece_clock(piece.clips), piece.digests, strict=False):
                uses[digest].append((key, at, digest, clip.span))
        for own in uses.values():
            spans = sorted(use[3] for use in own)
            yield from own if any(one.intersection(other) for one, other in pairwise(spans)) else ()


def uncropped(pieces: Iterable[Piece]) -> list[Piece]:
    """The whole view of each piece that has a crop."""
    cropped = (piece for piece in pieces if any(clip.box for clip in piece.clips))
    return [replace(piece, clips=tuple(replace(clip, box=None) for clip in piece.clips)) for piece in cropped]


def components(nodes: Iterable[str], links: Iterable[tuple[str, str]]) -> list[list[str]]:
    """In the order of `nodes`. Links may pass through other things, which are not listed."""
    neighbours: dict[str, list[str]] = defaultdict(list)
    for one, other in links:
        neighbours[one].append(other)
        neighbours[other].append(one)
    roots: dict[str, str] = {}
    found = defaultdict(list)
    for node in nodes:
        waiting = [node]
        while waiting:
            if (reached := waiting.pop()) not in roots:
                roots[reached] = node
                waiting += neighbours.get(reached, ())
        found[roots[node]].append(node)
    return list(found.values())


def sharing(keyed: Iterable[tuple[str, Hashable | None]]) -> Iterator[tuple[str, str]]:
    """Links between the nodes that have the same key."""
    firsts: dict[Hashable, str] = {}
    for node, key in keyed:
        if key is not None and (first := firsts.setdefault(key, node)) != node:
            yield first, node
