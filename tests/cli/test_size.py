"""`segment-corpus --size`, and what a long run says of itself beforehand."""

import re

import pytest

from sslsdata.export import media
from sslsdata.stages.segment import forecast
from tests.commands import add_video, cut, rows, sslsdata
from tests.numbered_videos import decode_video, read_numbers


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
    monkeypatch.delattr(media, "cut_clips")
    sslsdata("export", "videofolder", tmp_path / "small", "-w", work)
    assert shapes((tmp_path / "small").rglob("*.mp4")) == {(32, 24)}
    assert "at the size 24" in (tmp_path / "small/README.md").read_text()


@pytest.mark.parametrize(
    ("options", "cause"), [(("25",), "even"), (("big",), "WIDTH"), (("24", "--no-clips"), "cannot")]
)
def test_a_wrong_size_is_refused_before_any_work(videos, tmp_path, options, cause):
    assert cause in cut(videos, tmp_path / "work", "--size", *options, status=2)
    assert not (tmp_path / "work/pieces.parquet").exists()


def test_only_work_that_is_long_and_still_to_do_is_forecast(videos, tmp_path, monkeypatch):
    assert "take about" not in cut(videos, tmp_path / "short")
    monkeypatch.setattr(forecast, "LONG_RUN_FRAMES", 25)
    output = cut(videos, work := tmp_path / "work")
    assert re.findall(r"^(\w+) .* take about 1 min on 1 core", output, re.MULTILINE) == ["Scoring", "Clips", "Writing"]
    assert "take about" not in cut(videos, work)

    output = cut(videos, work, "--size", 24)
    kilobytes = float(re.search(r"^Writing .* and (\S+) kB", output, re.MULTILINE)[1])
    assert "Scoring" not in output
    assert 0.4 < 1000 * kilobytes / sum(path.stat().st_size for path in clips_of(work)) < 2
