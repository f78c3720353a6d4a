"""What users are told about their cues, and what the workspace keeps of its trust."""

import csv
import json
import shutil

import numpy as np
import pytest

from sslsdata.commands.demo import write_demo_corpus
from sslsdata.video.write import write_video
from tests.running import add_video, cut, evaluation, rows, write_lines


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    write_demo_corpus(folder := tmp_path_factory.mktemp("demo"))
    return folder


def late_captions(demo, folder, seconds):
    with (demo / "truth.tsv").open(encoding="utf-8") as file:
        lines = [row for row in csv.DictReader(file, delimiter="\t") if row["video"] == "weather"]
    folder.mkdir()
    shutil.copy(demo / "videos/weather.mp4", folder)
    cells = (f"{float(row['start']) + seconds}\t{float(row['end']) + seconds}\t{row['text']}\n" for row in lines)
    (folder / "weather.tsv").write_text("start\tend\ttext\n" + "".join(cells), encoding="utf-8")
    return folder


def test_late_cues_are_repaired_though_some_lie_past_the_end(demo, tmp_path):
    output = cut(late_captions(demo, tmp_path / "videos", 12), tmp_path / "work", "--no-clips")
    (verdict,) = rows(tmp_path / "work", "verdicts")
    assert (verdict["video"], verdict["verdict"], verdict["is_borne_out"]) == ("weather", "repaired", True)
    assert verdict["lag_seconds"] == pytest.approx([-12] * 7, abs=0.3)
    assert "Cues repaired: weather (cues moved by -1" in output
    assert [pair["confidence"] > 0.9 for pair in rows(tmp_path / "work")] == [True] * 7


def test_ignoring_cue_times_cuts_as_a_transcript_does(demo, tmp_path):
    videos = late_captions(demo, tmp_path / "videos", 5000)
    assert "Captions contradicted: weather" in cut(videos, tmp_path / "work", "--no-clips", status=1)
    cut(videos, tmp_path / "work", "--no-clips", "--ignore-cue-times")
    (videos / "weather.tsv").unlink()
    shutil.copy(demo / "videos/weather.txt", videos)
    cut(videos, tmp_path / "plain", "--no-clips")
    assert rows(tmp_path / "work") == rows(tmp_path / "plain") != []


def test_the_demo_is_cut_rightly(demo, tmp_path):
    cut(demo / "videos", tmp_path, "--no-clips")
    assert evaluation(tmp_path, "--truth", demo / "truth.tsv")["pairs"]["pair_accuracy_50"] >= 90


@pytest.mark.parametrize("colour", [0, 120])
@pytest.mark.parametrize("decoder", ["align", "segopt"])
def test_a_picture_that_never_changes_gives_no_pair(tmp_path, colour, decoder):
    write_video(tmp_path / "videos/talk.mp4", [np.full((48, 64, 3), colour, np.uint8)] * 150)
    (tmp_path / "videos/talk.srt").write_text("1\n00:00:01,000 --> 00:00:04,500\nThe shop opens at nine.\n")
    cut(tmp_path / "videos", tmp_path / "work", "--decoder", decoder)
    assert rows(tmp_path / "work") == []
    assert [row["reason"].startswith("no signer") for row in rows(tmp_path / "work", "rejected")] == [True]


def test_trust_is_learnt_again_only_on_request_or_when_the_corpus_has_doubled(tmp_path):
    videos, work = tmp_path / "videos", tmp_path / "work"

    def learnt_after(count, *options):
        for number in range(count):
            if not (videos / f"v{number}.mp4").exists():
                add_video(videos, f"v{number}", first=200 * number)
        cut(videos, work, "--no-clips", *options)
        (learnt,) = json.loads((work / "trust.json").read_text()).values()
        return len(learnt["piece_ids"])

    assert [learnt_after(count) for count in (1, 2, 3, 5, 6)] == [1, 1, 3, 3, 6]
    assert [learnt_after(7), learnt_after(7, "--relearn")] == [6, 7]
    (work / "trust.json").write_text("{")
    assert learnt_after(8) == 8


def test_a_filter_that_mostly_removes_short_sentences_says_so(tmp_path):
    add_video(tmp_path / "videos", "a", None, frames=1500)
    write_lines(tmp_path / "videos", "a", [text for n in range(4) for text in (f"{n} " + "long " * 40, f"Yes {n}.")])
    cut(tmp_path / "videos", tmp_path / "work", "--no-clips")
    threshold = sorted(pair["confidence"] for pair in rows(tmp_path / "work"))[4]
    output = cut(None, tmp_path / "work", "--no-clips", "--min-confidence", threshold)
    assert "mostly removes short sentences: it keeps 0 of 4 clips under 4 s, and 4 of 4 longer ones" in output
