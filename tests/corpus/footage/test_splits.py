from collections import Counter, defaultdict
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from sslsdata.corpus.footage.splits import Member, assign_splits, has_enough_channels

# Each video shows one of 40 recordings. A recording has its channel, and some have a group of the user's.
batches = st.lists(st.lists(st.integers(0, 39), min_size=1, max_size=40), min_size=1, max_size=4)


def splits_by(key, members, splits):
    found = defaultdict(set)
    for each in members:
        if key(each) is not None:
            found[key(each)].add(splits[each.id])
    return found


@given(batches, st.lists(st.integers(0, 25), min_size=40, max_size=40), st.text("ab", max_size=4))
def test_no_recording_or_group_is_in_two_splits_and_adding_videos_moves_none(batches, channels, salt):
    members, recordings, before, always_by_channel = [], {}, {}, True
    for batch in batches:
        members = [replace(each, held=before[each.id]) for each in members]
        for shown in batch:
            recordings[name := f"{salt}{len(members)}"] = shown
            group = f"signer {shown % 3}" if shown < 9 else None
            members.append(Member(name, group=group, channel=None if group else str(channels[shown])))
        copies = [(a, b) for a in recordings for b in recordings if a < b and recordings[a] == recordings[b]]
        splits = assign_splits(members, copies)
        assert splits == assign_splits(members[::-1], copies[::-1])
        assert splits.items() >= before.items()
        always_by_channel &= has_enough_channels(members, copies)
        keys = [lambda each: recordings[each.id], lambda each: each.group]
        for key in keys + [lambda each: each.channel] * always_by_channel:
            assert all(len(own) == 1 for own in splits_by(key, members, splits).values())
        before = splits


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=12), st.integers(1, 29))
def test_a_new_video_moves_none_whatever_it_links(links, count):
    members = [Member(str(at), channel=str(at % 15)) for at in range(30)]
    copies = [(str(a), str(b)) for a, b in links]
    before = assign_splits(members[:count], [(str(a), str(b)) for a, b in links if max(a, b) < count])
    assert (
        assign_splits([replace(each, held=before.get(each.id)) for each in members], copies).items() >= before.items()
    )


def test_lone_videos_are_split_80_10_10():
    counts = Counter(assign_splits([Member(str(at)) for at in range(2000)], []).values())
    assert [round(counts[split] / 200) for split in ("train", "dev", "test")] == [8, 1, 1]


def test_too_few_channels_are_split_by_video():
    members = [Member(str(at), channel=str(at % 2)) for at in range(100)]
    assert [len(own) for own in splits_by(lambda each: each.channel, members, assign_splits(members, [])).values()] == [
        3,
        3,
    ]


@given(st.text(max_size=3))
def test_few_groups_fill_all_splits_and_a_huge_one_trains(salt):
    members = [Member(f"{salt}{at}", group=f"{salt}{min(at, 2)}") for at in range(20)]
    splits = assign_splits(members, [])
    assert Counter(splits.values()) == {"train": 18, "dev": 1, "test": 1}


def test_the_users_table_moves_a_video_with_its_copies_and_its_group():
    members = [
        Member("a", "train", given="test", group="g", regrouped=True),
        Member("copy", "train"),
        Member("mate", "dev", group="g", regrouped=True),
        Member("other", "train"),
    ]
    assert assign_splits(members, [("a", "copy")]) == {"a": "test", "copy": "test", "mate": "test", "other": "train"}
