"""The report in a real browser."""

import json
import shutil
from dataclasses import replace

import av
import numpy as np
import pytest
from selenium.webdriver import Keys

from sslsdata.alignment.labels import LabelScheme
from sslsdata.records import Box
from sslsdata.review.report import write_report
from sslsdata.store.pieces import read_pieces, write_pieces
from sslsdata.store.workspace import Workspace
from tests.numbered_videos import draw_number, read_numbers, write_numbered_video
from tests.review.decisions import TALK, cut_talk, fixed, take_in
from tests.review.page.desk import assert_on_screen, assert_seeks_show, drag, frames, open_pair
from tests.running import add_video, cut, rows, write_lines


def test_play_move_an_edge_save_and_import(page, tmp_path):
    work = cut_talk(tmp_path)
    least_sure = min(rows(work), key=lambda pair: pair["confidence"])
    start, end = frames(least_sure)
    page.open(work)
    page.find('nav [href="#review"]').click()
    page.wait_for(f"review.player.frame === {min(end + 25, 300) - 1} && !review.player.isPlaying")
    assert page.text("#text") == least_sure["text"]
    assert page.value("document.querySelector('#screen video').played.length") > 0
    page.press("w")
    page.press("o", shift=True)
    assert_on_screen(page, end - 2)
    take_in(work, page.save())
    after = rows(work)[least_sure["index"]]
    assert after["clip"] != least_sure["clip"]
    assert read_numbers(work / after["clip"]) == list(range(start + 5, end - 1))
    page.open(work, "review")
    assert page.text("#tally") == "" and page.text("#queue-count") == "1 of 5"


def test_decisions_survive_a_reload_and_leaving_unsaved_ones_is_questioned(page, tmp_path):
    def is_questioned():
        return not page.value("dispatchEvent(new Event('beforeunload', { cancelable: true }))")

    work = cut_talk(tmp_path, "--no-clips")
    pairs = rows(work)
    open_pair(page, work, 0)
    assert not is_questioned()
    page.judge(Keys.ENTER, "x", "x", "u")
    assert page.text("#text") == TALK[2]
    page.open(work)
    assert page.text("#tally") == "2 decisions, 2 not saved" and is_questioned()
    saved = page.save()
    assert not is_questioned()
    take_in(work, saved)
    assert fixed(work) == {0: (pairs[0]["start"], pairs[0]["end"])}
    assert [row["text"] for row in rows(work, "rejected")] == ["Yes."]
    open_pair(page, work, 1)
    page.press(Keys.DELETE, Keys.UP, Keys.DELETE)
    take_in(work, page.save())
    assert rows(work) == pairs


def test_undoing_a_saved_decision_withdraws_it_in_the_next_file(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips")
    open_pair(page, work, 2)
    page.judge("x")
    take_in(work, page.save())
    page.press("u")
    take_in(work, page.save())
    assert len(rows(work)) == len(TALK)


def test_a_page_older_than_the_captions_still_corrects_the_right_repeat(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips")
    pair = rows(work)[4]
    open_pair(page, work, 4)
    page.judge(Keys.ENTER)
    write_lines(tmp_path / "videos", "talk", ["Yes.", *TALK])
    cut(None, work, "--no-clips")
    page.open(work)
    take_in(work, page.save())
    assert fixed(work) == {5: (pair["start"], pair["end"])}


def test_edges_follow_the_mouse_and_stop_at_a_reviewed_neighbour(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips", "--decoder", "proportional")
    start, end = frames(rows(work)[2])
    open_pair(page, work, 1)
    page.judge(Keys.ENTER, "q")
    assert "neighbour is in the way" in page.text("#hint")
    drag(page, end, end + 20)
    page.press(Keys.DOWN)
    page.judge(Keys.ENTER)
    take_in(work, page.save())
    assert fixed(work)[2] == (start / 25, (end + 20) / 25)
    assert fixed(work)[3][0] == (end + 20) / 25


def test_markup_in_captions_and_names_stays_text(page, tmp_path):
    name = "<img src=x onerror=hacked=1> #1 100% $data"
    texts = ["</script><script>hacked=1</script>", "<!--<script> &amp; ${hacked=1}", "مرحبا <b>بكم</b>"]
    add_video(tmp_path / "videos", name, ["One.", "Two.", "Three."])
    (tmp_path / "videos/<svg onload=hacked=1>.mp4").write_text("no video")
    write_lines(tmp_path / "videos", "<svg onload=hacked=1>", ["Lost."])
    work = tmp_path / "<i>work"
    cut(tmp_path / "videos", work, status=1)
    rewrite(
        work, lambda piece: replace(piece, sentences=tuple(replace(s, text=texts[s.index]) for s in piece.sentences))
    )
    for index, text in enumerate(texts):
        open_pair(page, work, index)
        assert (page.text("#text"), page.text("#where"), page.text("#name")) == (text, name, "<i>work")
    assert page.value("getComputedStyle(byId('text')).direction") == "rtl"
    assert page.value("review.player.hasVideo && !review.player.note")
    page.judge(Keys.ENTER)
    assert json.loads(page.save().read_bytes())["decisions"][0]["text"] == texts[2]
    for part, shown in (("videos", name), ("rejected", "<svg onload=hacked=1>")):
        page.go(part)
        page.value("document.querySelectorAll('.group').forEach((group) => (group.open = true))")
        page.wait_for(f"byId('{part}-page').innerText.includes({json.dumps(shown)})")
    assert page.value("[window.hacked ?? null, document.scripts.length, document.images.length]") == [None, 2, 0]


def rewrite(work, change):
    workspace = Workspace.at(work)
    write_pieces(workspace, [change(piece) for piece in read_pieces(workspace)], LabelScheme())
    write_report(workspace)


def test_without_the_source_the_clips_stand_in_and_without_them_nothing_is_decided(page, tmp_path):
    work = cut_talk(tmp_path, "--decoder", "proportional")
    start, end = frames(rows(work)[2])
    shutil.rmtree(tmp_path / "videos")
    open_pair(page, work, 2)
    page.wait_for(f"review.player.frame === {end + 24} && !review.player.isPlaying")
    assert "neighbouring clips stand in" in page.text("#media-note")
    assert_seeks_show(page, {frame: frame for frame in (start - 1, start, end)})
    shutil.rmtree(work / "clips")
    open_pair(page, work, 2)
    page.press(Keys.ENTER)
    assert "clips are missing too" in page.text("#blank") and page.text("#tally") == ""


def test_a_corpus_of_features_says_that_there_is_nothing_to_watch(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips")
    rewrite(work, lambda piece: replace(piece, clips=(replace(piece.clips[0], video=None),)))
    open_pair(page, work, 0)
    assert "features but no video" in page.text("#blank")


def test_grouped_clips_crops_and_late_timestamps_show_the_right_frames(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips")
    write_numbered_video(tmp_path / "videos/first.webm", 120, first=1000, rate=30)
    with av.open(tmp_path / "videos/late.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=25, width=128, height=96)
        for number in range(250):
            picture = np.pad(draw_number(2000 + number), ((48, 0), (64, 0), (0, 0)))
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts = 125 + number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))

    def regroup(piece):
        def clip(name, start, end, box):
            whole = piece.clips[0]
            video = replace(whole.video, path=tmp_path / "videos" / name)
            return replace(whole, video=video, span=replace(whole.span, start=start, end=end), box=box)

        return replace(
            piece, clips=(clip("first.webm", 0, 100, None), clip("late.mp4", 50, 250, Box(0.5, 0.5, 0.5, 0.5)))
        )

    rewrite(work, regroup)
    open_pair(page, work, 2)
    assert_seeks_show(page, {50: 1060, 100: 2050, 299: 2249})
    page.value("review.player.play(95, 106)")
    assert_on_screen(page, 2055)


def test_the_source_is_found_after_it_moved_with_the_workspace(page, tmp_path):
    cut_talk(tmp_path / "here", "--no-clips")
    (tmp_path / "here").rename(tmp_path / "there")
    open_pair(page, tmp_path / "there/work", 2)
    assert_seeks_show(page, {123: 123})


@pytest.mark.parametrize("count", [60, 300_000])
def test_both_ends_of_a_long_list_can_be_reached(page, tmp_path, count):
    open_pair(page, cut_talk(tmp_path, "--no-clips"), 0)
    page.value(f"void (queue = [SENTENCES[0], ...Array({count}).fill(SENTENCES[1]), SENTENCES[5]], drawQueue())")
    page.value("byId('queue').scrollTop = 1e9")
    page.wait_for(f"byId('rows').lastChild.innerText.includes('{TALK[5]}')")
    page.find("#rows > :last-child").click()
    assert page.text("#queue-count") == f"{count + 2:,} of {count + 2:,}" and page.value("document.all.length") < 1000
    page.value("review.select(SENTENCES[0])")
    assert TALK[0] in page.text("#rows [aria-current=true]")


def test_a_run_without_pairs_still_shows_why(page, tmp_path):
    add_video(tmp_path / "videos", "silent", None)
    cut(tmp_path / "videos", tmp_path / "work", status=1)
    page.open(tmp_path / "work", "review")
    assert page.text("#nothing")
    page.open(tmp_path / "work", "rejected")
    page.find(".group summary").click()
    page.wait_for("byId('rejected-page').innerText.includes('silent')")
    assert rows(tmp_path / "work", "rejected")[0]["reason"] in page.text(".group table")
