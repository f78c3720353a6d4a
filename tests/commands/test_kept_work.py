"""A slip loses no finished work. Only `clean` deletes it."""

import shutil

import pytest

from sslsdata.store.workspace import Workspace
from tests.features.made_up import stored_features
from tests.review.decisions import decision, review_file, take_in
from tests.running import SENTENCES, add_video, cut, rows, sslsdata, write_lines

CROP = ("--crop", "0,0,0.5,1")
UNCROPPED = ("--crop", "none")


@pytest.fixture
def videos(tmp_path):
    add_video(tmp_path / "videos", "a", frames=75)
    add_video(tmp_path / "videos", "drive/b", frames=75, first=200)
    return tmp_path / "videos"


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


def clips_in(work):
    return {path.relative_to(work).as_posix(): path.stat().st_mtime_ns for path in work.glob("clips/*/*")}


def extract(work):
    return sslsdata("extract-features", "--backbone", "motion", "-w", work, "--workers", 1)


@pytest.mark.parametrize(
    "slip", [(*CROP, "--min-confidence", 1), (*CROP, "--decoder", "proportional"), (*CROP, "--no-clips"), UNCROPPED]
)
def test_clips_leave_with_a_slip_and_come_back_for_free(videos, work, slip):
    cut(videos, work, *CROP)
    before = clips_in(work)
    assert "sslsdata clean" in cut(videos, work, *slip)
    assert clips_in(work).keys() == {pair["clip"] for pair in rows(work) if pair["clip"]} != before.keys()
    assert "wrote 0 clips" in cut(videos, work, *CROP)
    assert clips_in(work) == before


def test_the_language_is_remembered_until_it_is_cleared(videos, work):
    write_lines(videos, "a.de", ["Guten Morgen.", "Bis bald."])
    (videos / "a.txt").rename(videos / "a.en.txt")
    cut(videos, work, "--language", "de")
    before = clips_in(work)
    cut(videos, work)
    assert clips_in(work) == before
    assert "Remembered options: --language de" in sslsdata("status", "-w", work)
    assert "several captions match" in cut(videos, work, "--language", "none", status=1)


def test_changing_the_crop_keeps_the_features(videos, work, monkeypatch):
    monkeypatch.setattr("sslsdata.features.extract.TASKS_PER_RUN", 0.5)
    cut(videos, work, *CROP, "--no-clips")
    extract(work)
    cropped = stored_features(Workspace.at(work))
    cut(videos, work, *UNCROPPED, "--no-clips")
    assert "2 pieces computed" in extract(work)
    assert stored_features(Workspace.at(work)).keys() == cropped.keys()
    cut(videos, work, *CROP, "--no-clips")
    assert "0 pieces computed" in extract(work)
    assert {key: rows.tobytes() for key, rows in stored_features(Workspace.at(work)).items()} == {
        key: rows.tobytes() for key, rows in cropped.items()
    }


def test_a_clip_is_reused_when_its_sentence_gets_another_number(videos, work):
    cues = ["00:00:00,000 --> 00:00:01,000\nOne.\n\n", "00:00:01,000 --> 00:00:02,000\nTwo.\n\n"]
    (videos / "a.txt").unlink()
    for kept, written in ((cues, 2), (cues[1:], 0)):
        (videos / "a.srt").write_text("".join(f"{number}\n{cue}" for number, cue in enumerate(kept, 1)))
        assert f"wrote {written} clips" in cut(videos / "a.mp4", work, "--decoder", "cues")


def test_a_drive_that_is_away_is_reported_until_it_is_back(videos, work, tmp_path):
    cut(videos, work)
    before, review = clips_in(work), review_file(tmp_path / "review.json", decision(rows(work)[0], "accepted"))
    (videos / "drive").rename(tmp_path / "away")
    for output in (take_in(work, review), cut(videos, work)):
        assert "3 sentences rejected" in output
        assert "drive/b (3 sentences): gone" in output
    assert [row["text"] for row in rows(work, "rejected")] == SENTENCES

    (tmp_path / "away").rename(videos / "drive")
    cut(videos, work)
    assert rows(work, "rejected") == []
    assert {name: time for name, time in before.items() if "drive" in name}.items() <= clips_in(work).items()


def test_a_video_is_not_gone_if_it_was_renamed_or_its_captions_account_for_it(videos, work):
    cut(videos, work, "--no-clips")
    (videos / "drive").rename(videos / "disk")
    (videos / "a.mp4").unlink()
    cut(videos, work, "--no-clips", status=1)
    assert [(row["video"], row["reason"][:8]) for row in rows(work, "rejected")] == [("a", "no video")] * 3


def test_clean_frees_what_status_says_and_nothing_that_is_wanted(videos, work):
    cut(videos, work, *CROP)
    extract(work)
    assert "would free nothing" in sslsdata("status", "-w", work)
    cut(videos, work, *UNCROPPED)
    extract(work)
    shutil.rmtree(videos / "drive")
    cut(videos, work)
    wanted, mine = clips_in(work), next(work.glob("spare/clips/a-*")) / "mine.mp4"
    mine.touch()

    promised = sslsdata("status", "-w", work).partition("would free ")[2]
    assert "(9 clips and features of 2 pieces, with the work on 1 video now gone)" in promised
    assert sslsdata("clean", "-w", work) == f"Freed {promised}"

    assert [path for path in work.glob("spare/**/*") if path.is_file()] == [mine]
    assert clips_in(work) == wanted
    assert list(stored_features(Workspace.at(work))) == [("a", 0)]
    assert "0 pieces computed" in extract(work)
    assert rows(work, "rejected") == []
    assert "nothing to free" in sslsdata("clean", "-w", work)
