"""Which videos are copies of one another, and which of them is the best."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import permutations
from typing import TypeVar

from sslsdata.corpus.footage.fingerprints import footage_key
from sslsdata.corpus.footage.overlaps import Overlap
from sslsdata.errors import BadFileError
from sslsdata.records import CAPTION_KINDS, SPLITS, File, Piece
from sslsdata.store.cache import Cache
from sslsdata.store.workspace import Workspace
from sslsdata.video.timeline import probe

Node = TypeVar("Node", bound=Hashable)


def components(nodes: Iterable[Node], links: Iterable[tuple[Node, Node]]) -> list[list[Node]]:
    """In the order of `nodes`. Links may pass through other things, which are not listed."""
    neighbours: dict[Node, list[Node]] = defaultdict(list)
    for one, other in links:
        neighbours[one].append(other)
        neighbours[other].append(one)
    roots: dict[Node, Node] = {}
    found = defaultdict(list)
    for node in nodes:
        waiting = [node]
        while waiting:
            if (reached := waiting.pop()) not in roots:
                roots[reached] = node
                waiting += neighbours.get(reached, ())
        found[roots[node]].append(node)
    return list(found.values())


def sharing(keyed: Iterable[tuple[Node, Hashable | None]]) -> Iterator[tuple[Node, Node]]:
    """Links between the nodes that have the same key."""
    firsts: dict[Hashable, Node] = {}
    for node, key in keyed:
        if key is not None and (first := firsts.setdefault(key, node)) != node:
            yield first, node


# Another encoding of the whole may be this much shorter.
_WHOLE_FRAMES = 12
_SAME_SHARE = 0.8
_HELD_SHARE = 0.5


def best_copies(
    workspace: Workspace | None, pieces: Sequence[Piece], overlaps: Sequence[Overlap[str]], reviewed: Collection[str]
) -> dict[str, str]:
    """By `piece_id`, the name of the video that takes each copy's place. `reviewed` are pieces that have corrections.

    Two parts of one long video are no copies of each other, so both stay if the long one does not. Nor does an
    excerpt take the place of the whole, however good its captions, unless that lies in another split.
    """
    keys = {piece.piece_id: footage_key(piece) for piece in pieces}
    same = [(each.first, each.second) for each in overlaps if each.is_copy and min(each.shares) >= _SAME_SHARE]
    same += sharing((keys[piece.piece_id], piece.digests) for piece in pieces)
    footages = components(
        sorted({*keys.values(), *(key for each in overlaps for key in (each.first, each.second))}), same
    )
    footage_of = {key: members[0] for members in footages for key in members}
    links = [(footage_of[each.first], footage_of[each.second]) for each in overlaps if each.is_copy]
    # By footage, those that it is linked to, and whether each holds enough of it to stand for it.
    stands_for: dict[str, dict[str, bool]] = defaultdict(dict)
    for each in (each for each in overlaps if each.is_copy):
        for (own, other), share in zip(permutations((each.first, each.second)), each.shares, strict=True):
            known = stands_for[footage_of[own]]
            known[footage_of[other]] = known.get(footage_of[other]) or share >= min(_HELD_SHARE, max(each.shares))
    by_id, best = {piece.piece_id: piece for piece in pieces}, {}
    nodes = {name: ("piece", name) for name in by_id}
    ties = [(nodes[name], ("footage", footage_of[key])) for name, key in keys.items()]
    for family in components(nodes.values(), [*ties, *((("footage", a), ("footage", b)) for a, b in links)]):
        # By footage, the best piece of those that an export can hold.
        leaders: dict[str, Piece] = {}
        for piece in _ranked(workspace, [by_id[name] for _, name in family], reviewed):
            own = footage_of[keys[piece.piece_id]]
            near = stands_for[own] | {own: True}
            rivals = [(other, near[footage]) for footage, other in leaders.items() if footage in near]
            elsewhere = [other.video for other, _ in rivals if other.split != piece.split]
            better = [other.video for other, is_enough in rivals if is_enough and other.piece_id not in best]
            if elsewhere or better:
                best[piece.piece_id] = (elsewhere or better)[0]
            if not elsewhere:
                leaders.setdefault(own, piece)
    return best


def _ranked(workspace: Workspace | None, pieces: list[Piece], reviewed: Collection[str]) -> list[Piece]:
    """Of copies in two splits, the one in train stays: a model may have seen it already."""
    if len(pieces) == 1:
        return pieces
    files = {piece.digests: piece.clips[0].video for piece in pieces}
    sharpness = {digests: _sharpness(workspace, video) for digests, video in files.items()}
    whole = max(piece.frames for piece in pieces) - _WHOLE_FRAMES

    def rank(piece: Piece) -> tuple[object, ...]:
        return (
            SPLITS.index(piece.split),
            piece.piece_id not in reviewed,
            CAPTION_KINDS.index(piece.caption_kind) if piece.sentences else len(CAPTION_KINDS),
            -min(piece.frames, whole),
            *(-number for number in sharpness[piece.digests]),
            len(piece.identity),
            piece.identity,
        )

    return sorted(pieces, key=rank)


def _sharpness(workspace: Workspace | None, video: File | None) -> Sequence[int]:
    """Pixels and bytes. They are kept, since finding them reads the whole file."""
    cache = Cache(workspace, "sizes")
    found = cache.read(video.digest) if cache and video else None
    with suppress(BadFileError, OSError):
        if video and not found:
            info = probe(video.path)
            found = [info.width * info.height, video.path.stat().st_size]
            if cache:
                cache.write(video.digest, found)
    return found or (0, 0)
