"""A sample, from the draw through the reviewers' folders to the estimate."""

import shutil

from selenium.webdriver import Keys

from tests.review.decisions import cut_talk, take_in
from tests.review.page.desk import assert_seeks_show, frames, mark
from tests.running import evaluation, rows, sslsdata


def test_the_whole_round_from_the_reviewers_folders_alone(page, tmp_path):
    work = cut_talk(tmp_path / "owner", "--no-clips")
    sslsdata("sample", 4, "--reviewers", 2, "--context", 3, "--seed", 1, "-w", work, "--workers", 1)
    drawn = rows(work, "sample")
    shutil.copytree(work / "samples" / drawn[0]["sample"], tmp_path / "sent")
    (tmp_path / "owner").rename(tmp_path / "away")
    disputed = next(pair for pair in drawn if len(pair["reviewers"]) == 2)
    elsewhere = next(pair for pair in drawn if len(pair["reviewers"]) == 1 and pair["start"] > 3)
    (returned := tmp_path / "returned").mkdir()

    for reviewer in ("reviewer-1", "reviewer-2"):
        source = (tmp_path / "sent" / reviewer / "review.html").read_text()
        assert str(tmp_path) not in source
        assert not any(f"{pair['confidence']:.4f}"[:5] in source for pair in drawn)
        page.open(tmp_path / "sent" / reviewer, "", "review.html")
        for pair in (pair for pair in drawn if reviewer in pair["reviewers"]):
            page.wait_for("review.hasSeen")
            assert page.text("#text") == pair["text"] and "%" not in page.text("body")
            start, _ = frames(pair)
            if pair is elsewhere:
                assert_seeks_show(page, {start - 75: start - 75, start: start})
                mark(page, start - 20, "e")
            page.press("x" if pair is disputed and reviewer == "reviewer-2" else Keys.ENTER)
        assert "All are judged" in page.text("#hint")
        page.open(tmp_path / "sent" / reviewer, "", "review.html")
        assert page.text("#tally").startswith("3 of 3 judged")
        shutil.copy(page.save(), returned)
        assert "Send that file" in page.text("#banner")

    (tmp_path / "away").rename(tmp_path / "owner")
    assert "reviewer-2 rejected it" in take_in(work, returned)
    estimate = evaluation(work)["sample"]
    assert (estimate["judged"], estimate["precision"]) == (4, 62.5)
    assert estimate["low"] < 62.5 < estimate["high"]
    assert (estimate["agreement"]["pairs"], estimate["agreement"]["agreed"]) == (2, 1)
    page.open(work)
    assert "62.5% (95% interval" in page.text("#trust") and "agreed on 1 of 2" in page.text("#trust")
    interval = page.value("document.querySelector('#precision tr:last-child td:last-child').textContent")
    assert f"(95% interval: {interval[:-1]})" in page.text("#trust")
    assert page.text("#precision h2").endswith("sampled") and "reviewers disagree: 1" in page.text("#alerts")
