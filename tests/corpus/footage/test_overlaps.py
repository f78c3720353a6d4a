import numpy as np
import pytest

from sslsdata.corpus.footage import overlaps
from sslsdata.corpus.footage.overlaps import Fingerprinter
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
        lambda: np.concatenate([pictures(0, 300)[:130], pictures(0, 300)[181:]]),
        lambda: np.concatenate([pictures(7, 201), pictures(0, 300), pictures(8, 200)]),
    ],
    ids=["scaled and trimmed", "faded and noisy", "captioned", "a part cut out", "within a longer one"],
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
    assert [(span.start, pytest.approx(span.end, abs=16)) for span in overlap.spans[0]] == [(0, 150)]


def test_still_pictures_and_single_frames_are_no_copies():
    still = pictures(0, 1).repeat(200, axis=0)
    assert not find(a=still, b=still[:150], c=still[:1])
    assert not find()


def test_the_number_of_comparisons_grows_with_the_videos_and_not_with_their_pairs(monkeypatch):
    titles, compared, compare = pictures(99, 60, (16, 16)), [], overlaps._compare
    monkeypatch.setattr(overlaps, "_compare", lambda *videos: compared.append(1) or compare(*videos))
    found = find(**{f"{seed} ": np.concatenate([titles, pictures(seed, 150, (16, 16))]) for seed in range(60)})
    assert found
    assert not any(each.is_copy for each in found.values())
    assert len(compared) <= 3 * 60
