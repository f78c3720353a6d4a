"""The main job, from a folder to pairs and clips."""

import subprocess
import sys

import pandas as pd
import pytest

from sslsdata.records import to_frames
from sslsdata.store.keys import digest_of
from sslsdata.store.workspace import Workspace
from tests.numbered_videos import read_numbers
from tests.running import SENTENCES, add_video, cut, evaluation, rows, sslsdata, write_lines

SRT = (
    "1\n00:00:01,000 --> 00:00:01,500\nOne.\n\n"
    "2\n00:00:01,500 --> 00:00:03,000\nTwo.\n\n"
    "3\n00:00:03,000 --> 00:00:05,000\nThree.\n"
)


@pytest.fixture
def videos(tmp_path):
    return tmp_path / "videos"


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


def digests(folder):
    return {path: digest_of(path) for path in folder.rglob("*") if path.is_file()}


def test_each_clip_shows_the_frames_of_its_pair_whatever_the_name(videos, work):
    names = ["a b", "srf.2020-03-13", "-dash", "手話 [x]", "one/same", "two/same"]
    for number, name in enumerate(names):
        add_video(videos, name, first=200 * number)
    before = digests(videos)

    output = sslsdata("segment-corpus", videos, "-w", work, "--workers", 2)

    pairs = pd.read_parquet(work / "pairs.parquet")
    assert list(pairs.columns[:8]) == ["id", "video", "index", "text", "start", "end", "confidence", "clip"]
    assert pairs.groupby("video").text.agg(list).to_dict() == dict.fromkeys(names, SENTENCES)
    assert pairs.id.is_unique
    for pair in rows(work):
        first = 200 * names.index(pair["video"])
        assert read_numbers(work / pair["clip"]) == list(
            range(first + to_frames(pair["start"]), first + to_frames(pair["end"]))
        )
    assert digests(videos) == before
    assert all(name in output for name in ("pairs.parquet", "report.html"))


def test_cutting_at_the_cues(videos, work):
    add_video(videos, "a", None)
    (videos / "a.srt").write_text(SRT)
    cut(videos, work, "--decoder", "cues")
    assert [read_numbers(work / pair["clip"]) for pair in rows(work)] == [
        list(range(25, 38)),
        list(range(38, 75)),
        list(range(75, 125)),
    ]
    assert {pair["confidence"] for pair in rows(work)} == {None}


def test_bad_files_become_rows_and_the_others_finish(videos, work):
    add_video(videos, "good")
    add_video(videos, "garbage").write_bytes(b"not a video")
    whole = add_video(videos, "truncated")
    whole.write_bytes(whole.read_bytes()[:2000])
    add_video(videos, "captionless", None)
    add_video(videos, "empty", [])
    add_video(videos, "crowded", ["Hello there."] * 90)
    add_video(videos, "late", None, frames=70)
    (videos / "late.srt").write_text(SRT)
    (videos / "orphan.srt").write_text(SRT)

    output = cut(videos, work, "--no-clips", status=1)

    rejected = rows(work, "rejected")
    reasons = {row["video"]: row["reason"] for row in rejected}
    assert [pair["video"] for pair in rows(work)] == ["good"] * 3 + ["late"] * 2
    assert len(rows(work)) + sum(row["text"] is not None for row in rejected) == 3 * 5 + 90
    assert reasons.keys() == {"garbage", "truncated", "captionless", "empty", "crowded", "late", "orphan"}
    for video, cause in {"captionless": "caption", "empty": "empty", "crowded": "can fit", "late": "end"}.items():
        assert cause in reasons[video]
    assert "Failed: crowded (90 sentences)" in output
    assert {pair["clip"] for pair in rows(work)} == {None}


def test_min_confidence_rejects_without_failing(videos, work):
    add_video(videos, "a", ["Sentence of some length."] * 8, frames=500)
    cut(videos, work, "--no-clips")
    confidences = sorted(pair["confidence"] for pair in rows(work))
    cut(videos, work, "--min-confidence", confidences[3])
    assert sorted(pair["confidence"] for pair in rows(work)) == confidences[3:]
    assert ["below --min-confidence" in row["reason"] for row in rows(work, "rejected")] == [True] * 3
    assert len(list(work.glob("clips/*/*"))) == 5


def test_text_that_looks_like_a_missing_value_stays_text(videos, work):
    add_video(videos, "a", ["None", "N/A", "nan"])
    cut(videos, work, "--no-clips")
    assert list(pd.read_parquet(work / "pairs.parquet").text) == ["None", "N/A", "nan"]


def test_pairs_are_the_same_with_the_labels_removed(videos, tmp_path):
    add_video(videos, "a", ["One.", "Two.", "Three."])
    (tmp_path / "a.srt").write_text(SRT)
    sslsdata(
        "build-benchmark", "folder", videos, "--captions", tmp_path / "a.srt", "--labelled", "-w", tmp_path / "with"
    )
    cut(videos, tmp_path / "with", "--no-clips")
    cut(videos, tmp_path / "without", "--no-clips")
    assert rows(tmp_path / "with") == rows(tmp_path / "without")
    assert evaluation(tmp_path / "with")["pairs"]["sentences"] == 3
    assert "none" in cut(None, tmp_path / "with", "--decoder", "cues", status=2)


def test_a_workspace_in_use_is_refused(videos, work):
    add_video(videos, "a")
    with Workspace.at(work).locked(create=True):
        assert "in use" in cut(videos, work, status=2)
    cut(videos, work, "--no-clips")


def test_another_corpus_is_refused_and_nothing_is_lost(videos, work, tmp_path):
    add_video(videos, "a")
    add_video(videos, "b", first=300)
    add_video(tmp_path / "other", "a", first=600)
    cut(videos, work)
    before = rows(work), rows(work, "pieces"), digests(work / "clips")
    assert "another corpus" in cut(tmp_path / "other", work, status=2)
    assert "holds all of" in cut(videos / "a.mp4", work, status=2)
    assert (rows(work), rows(work, "pieces"), digests(work / "clips")) == before


def test_files_that_the_tool_did_not_write_are_left_alone(videos, work):
    add_video(videos, "a")
    work.mkdir()
    (work / "report.html").write_text("mine")
    assert "report.html" in cut(videos, work, status=2)
    (work / "report.html").unlink()
    cut(videos, work)
    mine = (work / rows(work)[0]["clip"]).with_name("favourite.mp4")
    mine.write_text("mine")
    write_lines(videos, "a", ["Only this."])
    cut(videos, work)
    assert set(work.glob("clips/*/*")) == {mine, work / rows(work)[0]["clip"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--min-confidence", 90], "from 0 to 1"),
        (["--decoder", "proportional", "--min-confidence", 0.5], "no confidence"),
        (["--crop", "10,10,200,200"], "fractions"),
        (["--checkpoint", "/no/such/file"], "no checkpoint"),
        (["--decoder", "cues"], "captions with times"),
    ],
)
def test_wrong_calls(videos, work, options, message):
    add_video(videos, "a")
    assert message in cut(videos, work, *options, status=2)


def test_a_later_format_is_refused(videos, work):
    add_video(videos, "a")
    cut(videos, work, "--no-clips")
    settings = work / "workspace.json"
    settings.write_text(settings.read_text().replace('"format_version": 3', '"format_version": 99'))
    assert "format version 99" in cut(videos, work, status=2)


def test_help_and_the_main_job_load_no_torch(videos, work):
    add_video(videos, "a")
    script = f"""
import sys
from sslsdata.cli import main
main(["--help"], standalone_mode=False)
assert not {{"numpy", "av", "pyarrow"}} & sys.modules.keys()
main(["segment-corpus", {str(videos)!r}, "-w", {str(work)!r}], standalone_mode=False)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_demo_beats_the_blind_baseline(tmp_path):
    assert "synthetic" in sslsdata("demo", "-w", tmp_path / "demo")
    scores = evaluation(tmp_path / "demo", "--truth", tmp_path / "demo/demo-corpus/truth.tsv")
    assert scores["pairs"]["mean_iou"] > scores["blind"]["mean_iou"] + 0.1
