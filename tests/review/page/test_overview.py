"""The pages that tell how far to trust the pairs, and what was left out."""

import re
import shlex
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from selenium.webdriver import Keys

from sslsdata import load_pairs
from sslsdata.errors import Cause
from sslsdata.review.report import write_report
from sslsdata.store.workspace import Workspace
from tests.corpus.captions.writing import srt
from tests.review.decisions import cut_talk
from tests.running import add_video, cut, evaluation, rows, sslsdata


def figures(page, selector):
    cells = f"[...document.querySelectorAll('{selector} tbody tr')].map((r) => [...r.cells].map((c) => c.textContent))"
    return page.value(cells)


def write_truth(path, pairs):
    lines = [f"{pair['video']}\t{pair['start']}\t{pair['end']}\t{pair['text']}" for pair in pairs]
    path.write_text("\n".join(["video\tstart\tend\ttext", *lines]))
    return path


def test_each_threshold_keeps_what_it_says_and_pairs_without_truth_are_not_wrong(page, tmp_path):
    add_video(tmp_path / "videos", "other", first=500)
    work = cut_talk(tmp_path, "--no-clips")
    pairs = rows(work)
    page.open(work)
    expected = figures(page, "#precision")
    assert page.text("#precision h2").endswith("expected")
    assert float(expected[-1][-1][:-1]) == pytest.approx(100 * np.mean([p["confidence"] for p in pairs]), abs=0.1)

    known = [pair for pair in pairs if pair["video"] == "talk"][:4]
    scores = evaluation(work, "--truth", write_truth(tmp_path / "truth.tsv", known))
    page.open(work)
    measured = figures(page, "#precision")
    assert measured[-1][1:] == ["9 (100%)", "4", "100.0%"]
    assert figures(page, "#trust")[0][2] == f"{scores['blind']['precision']:.1f}%"
    for threshold, kept, *_ in [*expected, *measured]:
        assert len(load_pairs(work, min_confidence=float(threshold))) == int(kept.split()[0])
    printed = re.findall(
        r"^ +(0\.\d+) +(\d+) +(\d+)", sslsdata("evaluate", "-w", work, "--truth", tmp_path / "truth.tsv"), re.M
    )
    assert printed == [(threshold, kept.split()[0], judged) for threshold, kept, judged, _ in measured]

    cut(None, work, "--no-clips", "--min-confidence", measured[-2][0])
    page.open(work)
    assert figures(page, "#precision") == measured and "Of those, 100.0% were right" in page.text("#trust")
    assert f"--min-confidence {float(measured[-2][0])}" in page.text("#options")

    cut(None, work, "--no-clips", "--min-confidence", sorted(pair["confidence"] for pair in pairs)[3])
    evaluation(work, "--truth", write_truth(tmp_path / "truth.tsv", pairs))
    page.open(work)
    assert [row[1] for row in figures(page, "#trust")[:2]] == ["100.0%", "66.7%"]


def test_the_demo_says_that_it_is_synthetic_and_each_video_shows_its_verdict(page, tmp_path):
    sslsdata("demo", "-w", tmp_path)
    page.open(tmp_path)
    assert "synthetic" in page.text("#alerts") and not re.search("Measured|--spotter", page.text("#trust"))
    assert "sentences with caption times" in page.text("#trust")
    page.go("videos")
    page.wait_for("document.querySelector('.verdict')")
    shown = page.value("[...document.querySelectorAll('.video :is(a, .badge)')].map((each) => each.textContent)")
    assert shown == [row[name] for row in rows(tmp_path, "verdicts") for name in ("video", "verdict")]
    page.find(".video canvas").click()
    page.wait_for("review.closeUp !== null")
    assert page.value("review.sentence.piece.video === VIDEOS[0] && review.span[1] > VIDEOS[0].frames / 2")
    page.go("videos")
    page.find(".video:nth-child(2) a").click()
    page.wait_for("review.sentence === VIDEOS[1].sentences[0] && !byId('review-page').hidden")
    page.go("videos")
    page.find("#video-search").send_keys("zebra")
    assert page.text("#no-video") == "Nothing matches “zebra”."

    # Another video's captions, whose length suggests a frame rate that no other video has.
    videos, last = tmp_path / "demo-corpus/videos", max(p["end"] for p in rows(tmp_path) if p["video"] == "baking")
    others = [pair for pair in rows(tmp_path) if pair["video"] == "weather"]
    rate = 1.5 * last / others[-1]["end"]
    (videos / "baking.srt").write_text(srt(*((rate * p["start"], rate * p["end"], p["text"]) for p in others)))
    cut(None, tmp_path, "--no-clips", "--relearn", status=1)
    page.open(tmp_path, "videos")
    page.find("#video-search").send_keys("baking")
    assert int(re.search(r"mean confidence (\d+)%", page.text("#video-list"))[1]) < 50


def test_advice_is_for_one_video_and_copies_and_encodings_show_on_a_phone_too(page, tmp_path):
    work, videos = cut_talk(tmp_path, "--no-clips"), tmp_path / "videos"
    shutil.copy(videos / "talk.mp4", videos / "again.mp4")
    (videos / "again.txt").write_bytes("Grüße aus Köln.\nSchönes Wetter.".encode("cp1252"))
    add_video(videos, "-it's late", None, first=500)
    (videos / "-it's late.srt").write_text(srt((0, 2, "One."), (3, 5, "Two.")))
    cut(None, work, "--no-clips")

    def contradict(**changes):
        late = {"verdict": "contradicted", "advice": "Check.", "cue_seconds": [0, 3], "lag_seconds": [1, 2.5]} | changes
        verdicts = [row | late if row["video"] == "-it's late" else row for row in rows(work, "verdicts")]
        pq.write_table(pa.Table.from_pylist(verdicts, pq.read_schema(path := work / "verdicts.parquet")), path)
        write_report(Workspace.at(work))
        page.open(work)

    # Cues cannot be at fault where the words are not found.
    contradict(set_aside=["spotter"])
    assert "--ignore-cue-times-of" not in page.value("byId('video-list').textContent")
    contradict(set_aside=[])
    assert "contradicted 1 video. The video speaks against" in page.text("#method")
    assert f"segment-corpus -w {work} --no-clips --spotter asl" in page.text("#trust")
    assert "cp1252" in page.text("#notes") and "again.txt" in page.text("#notes")
    with page.sized(390, 844):
        for part in ("overview", "review", "rejected", "videos"):
            page.go(part)
            assert page.value("document.documentElement.scrollWidth") == 390
        assert page.value("[...document.querySelectorAll('.verdict')].every((p) => p.scrollWidth <= p.clientWidth)")
    page.find("#video-verdict [value=copy]").click()
    assert "shares footage with" in page.text("#video-list") and page.value("byId('video-list').children.length") == 1
    page.find("#video-verdict [value=contradicted]").click()
    assert "moved by 1.0 to 2.5 s" in page.text(".timing")
    command = shlex.split(page.text("#video-list .verdict + .verdict code"))
    assert command[-2:] == ["--no-clips", "--ignore-cue-times-of=-it's late"]
    others = [pair for pair in rows(work) if pair["video"] != "-it's late"]
    sslsdata(*command[1:], "--workers", 1)
    page.open(work)
    assert "--ignore-cue-times-of" in page.text("#options") and all(pair in rows(work) for pair in others)


def test_rejected_is_folded_by_cause_has_remedies_and_can_be_searched(page, tmp_path):
    add_video(videos := tmp_path / "videos", "good")
    for first, name in enumerate(("a", "no", "my long talk"), 1):
        add_video(videos, name, None, frames=10, first=first)
        add_video(videos, f"{name} too", None, frames=10, first=first + 5)
        (videos / f"{name} too.srt").write_text("")
    output = cut(videos, work := tmp_path / "work", "--no-clips", status=1)
    assert output.count("and 2 others") == 2
    page.open(work)
    assert re.search(r"from (\d+) video", output)[1] == page.text("#totals div:nth-child(2) b")
    page.go("rejected")
    groups = page.value(
        "[...byId('causes').children].map((g) => [g.open, ...[...g.firstChild.children].map((e) => e.innerText)])"
    )
    assert [count for _, _, _, count, _ in groups[:2]] == ["3 videos"] * 2
    assert all(remedy and not is_open for is_open, *_, remedy in groups)
    page.find("#rejected-search").send_keys("LONG TALK TOO")
    page.wait_for("document.querySelector('#causes table')")
    assert [row[0] for row in figures(page, "#causes")] == ["my long talk too"]
    page.find("#rejected-search").send_keys("x", Keys.ENTER)
    assert "Nothing matches" in page.text("#rejected-lead")
    page.find("#rejected-search").clear()
    page.find("#rejected-search").send_keys(Cause.NO_CAPTIONS.heading)
    assert page.text("#causes .reason") == Cause.NO_CAPTIONS.heading


def test_a_failure_of_a_later_command_shows_at_once_and_goes_with_the_video(page, tmp_path):
    add_video(tmp_path / "videos", "other", first=500)
    work = cut_talk(tmp_path, "--no-clips")
    (tmp_path / "videos/other.mp4").rename(tmp_path / "other.mp4")
    sslsdata("extract-features", "-w", work, "--backbone", "motion", "--workers", 1, status=1)
    page.open(work)
    assert page.text("#alerts") == "Videos that lack features: 1. See why"
    add_video(tmp_path / "videos", "other", first=600)
    assert "Failed" not in cut(None, work, "--no-clips")
    page.open(work)
    assert page.text("#alerts") == ""
