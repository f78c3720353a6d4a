"""Puts recordings into splits by a hash. Copies and groups stay together, and what has a split keeps it."""

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sslsdata.corpus.footage.overlaps import components, sharing
from sslsdata.records import SPLITS

SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_of(recording: str) -> str:
    """Train, dev or test, with chances of 80, 10 and 10 in a hundred."""
    tenth = int.from_bytes(hashlib.sha256(recording.encode()).digest()[:8]) % 10
    return {8: "dev", 9: "test"}.get(tenth, "train")


# With fewer, dev and test could not get a tenth each.
FEWEST_GROUPS = 10
# A group with more of the videos than this would swamp dev or test.
_LARGEST_HELD_OUT = 0.25


@dataclass(frozen=True)
class Member:
    """`held` is its split so far. `given` and `group` are from the user, who has `regrouped` it since it was placed."""

    id: str
    held: str | None = None
    given: str | None = None
    group: str | None = None
    regrouped: bool = False
    channel: str | None = None


def has_enough_channels(members: Sequence[Member], copies: Iterable[tuple[str, str]]) -> bool:
    links = [*copies, *sharing((each.id, _group(each, by_channel=True)) for each in members)]
    return len(components((each.id for each in members), links)) >= FEWEST_GROUPS


def assign_splits(members: Sequence[Member], copies: Sequence[tuple[str, str]]) -> dict[str, str]:
    """By id. Where a new copy links two splits, its footage counts for more than its group."""
    by_channel = has_enough_channels(members, copies)
    groups = {each.id: group for each in members if (group := _group(each, by_channel=by_channel))}
    units = components(sorted(each.id for each in members), copies)
    splits = _settled({each.id: each for each in members}, units)
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for name in sorted(splits.keys() & groups.keys()):
        votes[groups[name]][splits[name]] += 1
    homes = {group: max(SPLITS, key=counts.__getitem__) for group, counts in votes.items()}
    waiting: dict[str, list[list[str]]] = defaultdict(list)
    reached = deque(homes)

    def put(unit: Sequence[str], split: str) -> None:
        for name in unit:
            splits.setdefault(name, split)
            if name in groups and groups[name] not in homes:
                homes[groups[name]] = splits[name]
                reached.append(groups[name])

    for unit in units:
        if placed := [splits[name] for name in unit if name in splits]:
            put(unit, max(placed, key=SPLITS.index))
        else:
            for name in (name for name in unit if name in groups):
                waiting[groups[name]].append(unit)
    while reached:
        for unit in waiting[group := reached.popleft()]:
            put(unit, splits.get(unit[0], homes[group]))
    new = [name for unit in units for name in unit if name not in splits]
    families = components(new, [*copies, *sharing((name, groups.get(name)) for name in new)])
    return splits | _drawn(families, groups, set(splits.values()), len(members))


def _group(member: Member, *, by_channel: bool) -> str | None:
    if member.group:
        return f"group {member.group}"
    return f"channel {member.channel}" if member.channel and by_channel else None


def _settled(members: Mapping[str, Member], units: Sequence[Sequence[str]]) -> dict[str, str]:
    """The splits that are given or held. Only the user's table moves a recording, and its copies go with it."""
    given_to = {each.group: each.given for each in members.values() if each.group and each.given}
    given = {name: split for name, each in members.items() if (split := each.given or given_to.get(each.group or ""))}
    spread: dict[str | None, set[str]] = defaultdict(set)
    for each in members.values():
        spread[each.group].update([each.held] if each.held else [])
    torn = {each.group for each in members.values() if each.group and each.regrouped and len(spread[each.group]) > 1}
    splits = dict(given)
    for unit in units:
        moves = any(members[name].group in torn for name in unit)
        moves |= any(name in given and members[name].held not in (None, given[name]) for name in unit)
        for name in unit:
            each = members[name]
            if each.held and name not in given and not (each.group in torn or (moves and not each.group)):
                splits[name] = each.held
    return splits


def _drawn(families: Sequence[Sequence[str]], groups: Mapping[str, str], used: set[str], total: int) -> dict[str, str]:
    """By hash. Groups are few and uneven, so a split that they would leave empty gets the smallest one of train."""
    drawn = []
    for family in families:
        names = [groups[name] for name in family if name in groups]
        is_large = names and len(family) > _LARGEST_HELD_OUT * total
        drawn.append("train" if is_large else split_of(min(names or family)))
    for split in SPLITS if groups else ():
        counts = Counter([*drawn, *used])
        spare = [at for at, each in enumerate(drawn) if counts[each] > 1]
        if not counts[split] and spare:
            drawn[min(spare, key=lambda at: (drawn[at] != "train", len(families[at])))] = split
    return {name: split for family, split in zip(families, drawn, strict=True) for name in family}
