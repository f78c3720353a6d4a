"""`segment-corpus --size`, and what a long run says of itself beforehand."""

import pytest

from sslsdata.exports import media
from tests.numbered_videos import decode_video, read_numbers
from tests.running import add_video, cut, rows, sslsdata


@pytest.fixture
def videos(tmp_path):
    return add_video(tmp_path / "videos", "a").parent


def shapes(paths):
    return {decode_video(path)[0].shape[1::-1] for path in paths}


def clips_of(work):
    return [work / pair["clip"] for pair in rows(work)]


@pytest.mark.parametrize(("size", "shape"), [("24", (32, 24)), ("40x40", (40, 40))])
def test_clips_have_the_size_that_was_last_asked_for_and_the_same_pictures(videos, tmp_path, size, shape):
    cut(videos, work := tmp_path / "work", "--decoder", "proportional")
    whole, numbers = clips_of(work), list(map(read_numbers, clips_of(work)))
    cut(videos, work, "--decoder", "proportional", "--size", size)
    assert shapes(clips_of(work)) == {shape}
    assert list(map(read_numbers, clips_of(work))) == numbers
    cut(videos, work, "--decoder", "proportional")
    assert (clips_of(work), shapes(whole)) == (whole, {(64, 48)})


def test_an_export_takes_the_scaled_clips_unless_it_is_given_another_size(videos, tmp_path, monkeypatch):
    cut(videos, work := tmp_path / "work", "--decoder", "proportional", "--size", 24)
    sslsdata("export", "videofolder", tmp_path / "large", "-w", work, "--size", 48)
    assert shapes((tmp_path / "large").rglob("*.mp4")) == {(64, 48)}
    monkeypatch.setattr(media, "cut_clips", pytest.fail)
    sslsdata("export", "videofolder", tmp_path / "small", "-w", work)
    assert shapes((tmp_path / "small").rglob("*.mp4")) == {(32, 24)}
    assert "at the size 24" in (tmp_path / "small/README.md").read_text()


@pytest.mark.parametrize(
    ("options", "cause"), [(("25",), "even"), (("big",), "WIDTH"), (("24", "--no-clips"), "cannot")]
)
def test_a_wrong_size_is_refused_before_any_work(videos, tmp_path, options, cause):
    assert cause in cut(videos, tmp_path / "work", "--size", *options, status=2)
    assert not (tmp_path / "work/pieces.parquet").exists()
