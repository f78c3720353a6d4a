"""Putting a badly cut video right: its times in order, and its text."""

import csv
import shutil
from itertools import pairwise

import pyarrow as pa
from selenium.webdriver import Keys

from sslsdata.records import to_frames
from sslsdata.review.report import write_report
from sslsdata.store.parquet import write_rows
from sslsdata.store.workspace import Workspace
from tests.corpus.captions.writing import srt
from tests.review.decisions import TALK, cut_talk, fixed, take_in
from tests.review.page.desk import decided, frames, mark, open_pair
from tests.running import add_video, cut, rows, sslsdata


def test_sixteen_real_sentences_of_a_drifting_cut_take_at_most_three_keys_each(page, shared, tmp_path):
    name, excerpts = "--8pSDeC-fg.1", shared / "data/excerpts"
    with (excerpts / "truth.tsv").open(newline="", encoding="utf-8") as file:
        truth = [row for row in csv.DictReader(file, delimiter="\t") if row["video"] == name and row["start"]][:16]
    spans = [(to_frames(float(row["start"])), to_frames(float(row["end"]))) for row in truth]
    spans = [(start, min(end, after)) for (start, end), (after, _) in pairwise([*spans, (10**6, 0)])]
    (videos := tmp_path / "videos").mkdir()
    shutil.copy(excerpts / f"videos/{name}.mp4", videos / "real.mp4")
    late = [[frame / 25 + 3 + 11 * frame / spans[-1][1] for frame in span] for span in spans]
    (videos / "real.srt").write_text(srt(*((*times, row["text"]) for times, row in zip(late, truth, strict=True))))
    cut(videos, work := tmp_path / "work", "--decoder", "cues", "--keep-cues", "--no-clips", status=1)

    def watch_until(frame):
        """Stands in for the minutes that the video would take to play there by itself."""
        assert page.value("review.player.isPlaying") or page.value("review.player.frame") <= frame
        page.value(f"review.player.seek({frame})")

    open_pair(page, work, 0)
    page.value("addEventListener('keydown', () => (window.presses = (window.presses ?? 0) + 1))")
    page.press("j")
    for at, (start, end) in enumerate(spans):
        assert page.text("#text") == truth[at]["text"]
        if not at or start != spans[at - 1][1]:
            watch_until(start)
            page.press("s")
        watch_until(end - 1)
        page.press("n")
        if at < 15:
            span, frame, is_playing = page.value("[review.span, review.player.frame, review.player.isPlaying]")
            assert span[0] == end <= frame < end + 100 and is_playing
    assert page.value("presses") <= 3 * 16
    take_in(work, page.save())
    assert [frames(pair) for pair in rows(work)] == spans and len(fixed(work)) == 16


def test_playback_runs_on_through_the_marks_and_has_long_steps_and_speeds(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips", "--decoder", "proportional")
    open_pair(page, work, 0)
    page.press("h")
    page.wait_for("review.player.frame > 5")
    page.press("s")
    page.wait_for("review.player.frame > review.span[0] + 10")
    page.value("void (review.player.pause = () => (window.wasStopped = true))")
    page.press("n")
    end = decided(page)[0][1][1]
    page.wait_for(f"review.player.frame > {end + 5}")
    assert page.value("[window.wasStopped ?? false, review.span[0], review.sentence.position]") == [False, end, 1]
    page.value("delete review.player.pause")
    page.press("f", "f", "l")
    page.wait_for("document.querySelector('#screen video').playbackRate === 2")
    page.value("review.player.seek(10)")
    page.press("l", shift=True)
    page.press("j")
    assert page.value("review.player.frame") == 210

    page.press("u")
    assert decided(page) == {} and page.text("#text") == TALK[0]
    page.wait_for("review.hasSeen")
    mark(page, 100, "s")
    mark(page, 129, "e")
    page.press(Keys.ENTER)
    assert page.value("[review.span[0], review.player.frame >= 130, review.player.isPlaying]") == [130, True, True]


def test_retyped_split_and_joined_sentences_survive_a_cut_and_reach_an_export(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips", "--decoder", "proportional")
    captions, spans = (tmp_path / "videos/talk.txt").read_bytes(), list(map(frames, rows(work)))
    open_pair(page, work, 0)
    page.judge(Keys.ENTER)
    page.press(Keys.UP, "t")
    page.chord("a")
    page.press("Good morning <all>.", Keys.ENTER, "a", "Unusual sign", Keys.ENTER, Keys.DOWN, Keys.DOWN)
    page.wait_for("review.hasSeen")
    mark(page, middle := spans[2][0] + 15, "d")
    page.press(Keys.RIGHT, Keys.RIGHT, Keys.ENTER, "u", "r", Keys.DOWN, Keys.DOWN, "m")
    page.judge(Keys.ENTER)
    wanted = ["Good morning <all>.", "Yes.", "It rains", "today.", "Take a coat. Yes.", "Goodbye now."]
    page.open(work, "review")
    assert page.value("queue.map((each) => each.text)") == wanted
    assert "Waiting" not in take_in(work, page.save())

    cut(None, work, "--no-clips")
    sslsdata("export", "csv", tmp_path / "out", "-w", work, "--workers", 1)
    with (tmp_path / "out/pairs.csv").open(newline="", encoding="utf-8-sig") as file:
        assert [row["text"] for row in csv.DictReader(file)] == wanted
    decided_spans = {0: spans[0], 2: (spans[2][0], middle), 3: (middle, spans[2][1]), 4: (spans[3][0], spans[4][1])}
    assert {pair["index"]: frames(pair) for pair in rows(work) if pair["corrected"]} == decided_spans
    assert (tmp_path / "videos/talk.txt").read_bytes() == captions
    open_pair(page, work, 0)
    assert page.text("#tally") == "" and "It was: Hello there." in page.text("#remarks")
    assert "Unusual sign" in page.text("#remarks")

    # A second round mends what the first one made, and an undo reaches a file that was imported.
    page.press(Keys.DOWN, Keys.DOWN, "m")
    assert "Waiting" not in take_in(work, page.save())
    assert (rows(work)[2]["text"], frames(rows(work)[2])) == (TALK[2], spans[2])
    page.press("u")
    assert "Waiting" not in take_in(work, page.save())
    assert [pair["text"] for pair in rows(work)] == wanted and len(fixed(work)) == 4


def test_an_edit_counts_as_a_review_and_a_joined_pair_has_no_confidence_until_it_is_cut(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips")
    open_pair(page, work, 2)
    page.press("m")
    assert page.text("#standing") == "not reviewed"
    page.open(work)
    assert "0 of 6 sentences" in page.text("#method")
    page.go("review")
    page.press("u")
    assert page.text("#standing").startswith("confidence")
    page.press("t", " Really.", Keys.ENTER)
    take_in(work, page.save())
    page.open(work)
    assert "Reviewed sentences\n1\n" in page.text("#totals")


def test_the_close_up_stays_close_and_shows_the_spotted_words(page, tmp_path):
    texts = ["It rains (a lot), and the rain rains on.", *(f"Sentence {number}." for number in range(11))]
    add_video(tmp_path / "videos", "long", texts, frames=1500)
    cut(tmp_path / "videos", work := tmp_path / "work", "--no-clips", "--decoder", "proportional")
    found = [("rain", 2.0), ("(a lot)", 1.0), ("rains", 0.4), ("rains", 3.0)]
    words = [
        {"id": rows(work)[0]["id"], "word": word, "start": at, "end": at + 0.4, "score": 0.8} for word, at in found
    ]
    write_rows(work / "words.parquet", words, pa.Table.from_pylist(words).schema)
    write_report(Workspace.at(work))
    open_pair(page, work, 11)
    for index in (0, 10, 0):
        page.value(f"review.select(SENTENCES[{index}])")
        (low, high), (start, end) = page.value("[review.closeUp.range, review.span]")
        assert low <= start and end <= high and (high - low) - (end - start) <= 8 * 25
    marked = "It <mark>rains</mark> <mark>(a lot)</mark>, and the <mark>rain</mark> <mark>rains</mark> on."
    assert page.value("byId('text').innerHTML.replace(/ title=.*?>/g, '>')") == marked
    pixel = "[...review.closeUp.pen.getImageData(review.closeUp.x(55), review.closeUp.spanTop + 5, 1, 1).data]"
    assert page.value(pixel) == [255, 217, 102, 255]
