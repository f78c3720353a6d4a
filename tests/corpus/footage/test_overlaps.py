import numpy as np
import pytest

from sslsdata.corpus.footage import overlaps
from sslsdata.corpus.footage.fingerprints import Fingerprinter
from tests.footage import pictures


def fingerprint(frames):
    taker = Fingerprinter()
    assert len(list(taker.watch(frames[::2]))) == len(frames[::2])
    return taker.result()


def find(**videos):
    prints = {name: fingerprint(frames) for name, frames in videos.items()}
    return {each.first + each.second: each for each in overlaps.find_overlaps(prints, prints.get)}


def with_caption_bar(frames):
    frames = frames.copy()
    frames[np.arange(len(frames)) % 60 < 40, -9:-3, 10:-10] = 0
    return frames


@pytest.mark.parametrize(
    "copy",
    [
        lambda: pictures(0, 300, (40, 30))[51:-30],
        lambda: pictures(0, 300) // 2 + 60 + np.random.default_rng(0).integers(0, 12, (300, 48, 64), np.uint8),
        lambda: with_caption_bar(pictures(0, 300)),
        lambda: np.pad(pictures(0, 300, (40, 30)), ((0, 0), (3, 3), (12, 12)))[..., ::-1],
        lambda: pictures(0, 300)[:, 3:-3, 6:-6],
        lambda: pictures(0, 300)[np.arange(0, 300, 25 / 24).astype(int)],
        lambda: np.concatenate([pictures(0, 300)[:130], pictures(0, 300)[181:]]),
        lambda: np.concatenate([pictures(7, 201), pictures(0, 300), pictures(8, 200)]),
    ],
    ids=[
        "scaled and trimmed",
        "faded and noisy",
        "captioned",
        "mirrored in bars",
        "cropped",
        "faster",
        "a part cut out",
        "within a longer one",
    ],
)
def test_a_copy_is_found_among_videos_of_one_studio(copy):
    found = find(a=pictures(0, 300), b=pictures(1, 300), c=copy(), d=pictures(2, 300))
    assert [name for name, each in found.items() if each.is_copy] == ["ac"]


def test_the_same_titles_make_no_copy_but_are_located():
    titles = pictures(9, 150)
    (overlap,) = find(
        a=np.concatenate([titles, pictures(1, 100)]), b=np.concatenate([titles, pictures(2, 100)])
    ).values()
    assert not overlap.is_copy
    assert [(span.start, pytest.approx(span.end, abs=12)) for span, _ in overlap.stretches] == [(0, 150)]


def test_still_pictures_and_single_frames_are_no_copies():
    still = pictures(0, 1).repeat(200, axis=0)
    assert not find(a=still, b=still[:150], c=still[:1])
    assert not find()


def test_five_shared_seconds_are_located_in_both_videos():
    shared = np.concatenate([pictures(2, 200), pictures(0, 400)[101:226, :, ::-1], pictures(3, 200)])
    ((one, other),) = find(a=pictures(0, 400), b=shared, c=pictures(1, 400))["ab"].stretches
    assert [one.start, one.end, other.start, other.end] == pytest.approx([101, 226, 200, 325], abs=12)


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        (lambda: pictures(0, 600, (40, 30))[:-3], True),
        (lambda: pictures(0, 606)[6:], False),
        (lambda: np.concatenate([pictures(0, 600)[:300], pictures(1, 75), pictures(0, 600)[375:]]), False),
    ],
    ids=["scaled", "a little earlier", "three seconds replaced"],
)
def test_only_the_same_frames_at_the_same_times_are_the_same(other, is_same):
    assert overlaps.shows_same(fingerprint(pictures(0, 600)), fingerprint(other())) == is_same


def test_the_number_of_comparisons_grows_with_the_videos_and_not_with_their_pairs(monkeypatch):
    titles, compared, compare = pictures(99, 100, (16, 16)), [], overlaps._stretches
    monkeypatch.setattr(overlaps, "_stretches", lambda *videos: compared.append(1) or compare(*videos))
    found = find(**{f"{seed} ": np.concatenate([titles, pictures(seed, 150, (16, 16))]) for seed in range(80)})
    assert (
        len(
            overlaps.components(
                {name for each in found.values() for name in (each.first, each.second)},
                [(each.first, each.second) for each in found.values()],
            )
        )
        == 1
    )
    assert not any(each.is_copy for each in found.values())
    assert len(compared) <= 5 * 80
