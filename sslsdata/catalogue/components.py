"""Things that are linked, directly or through others."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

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
