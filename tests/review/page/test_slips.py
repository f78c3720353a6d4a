"""What a reviewer does by accident must not become a decision."""

import json
import re
import shlex
import shutil

import pytest
from selenium.webdriver import ActionChains, Keys

from tests.review.decisions import TALK, cut_talk, decision, fixed, review_file, take_in
from tests.review.page.desk import decided, drag, frames, mark, open_pair
from tests.running import cut, rows, sslsdata, write_lines


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    return cut_talk(tmp_path_factory.mktemp("blind"), "--no-clips", "--decoder", "proportional")


@pytest.fixture
def spans(page, blind):
    """The desk shows the third pair of a workspace that no test changes."""
    open_pair(page, blind, 2)
    page.wait_for("review.hasSeen")
    yield [frames(pair) for pair in rows(blind)]
    page.value("localStorage.clear()")


def key_down(key, **details):
    """For presses that must come faster than a driver can send them, or be marked as held."""
    details = json.dumps({"key": key, "bubbles": True, **details})
    return f"byId('desk').dispatchEvent(new KeyboardEvent('keydown', {details}))"


def test_a_blocked_move_records_nothing(page, spans):
    start, end = spans[2]
    drag(page, start, end + 20)
    drag(page, end, start + 1)
    assert decided(page) == {} and "too short" in page.text("#hint")
    page.press(Keys.DOWN)
    page.judge(Keys.ENTER)
    page.press(Keys.UP, Keys.UP)
    page.wait_for("review.hasSeen")
    for frame, key in ((spans[4][1], "s"), (spans[3][0] + 30, "s"), (spans[4][1], "e")):
        mark(page, frame, key)
        assert "neighbour is in the way" in page.text("#hint") and page.value("review.player.frame") == frame
    drag(page, end, end + 20)
    assert list(decided(page)) == [3]
    page.press(Keys.DOWN, Keys.DOWN)
    page.wait_for("review.hasSeen")
    page.press("w")
    mark(page, spans[3][1] - 5, "s")
    assert page.value("review.span[0]") == spans[3][1] and page.text("#hint") == ""


def test_slips_of_the_marking_keys_become_no_labels(page, spans):
    start, end = spans[2]
    page.wait_for("review.player.hasRunOut")
    for key in "sen":
        page.press(key)
        assert "played to its end" in page.text("#hint") and page.text("#tally") == ""
    page.press("q", "w")
    assert page.text("#tally") == ""
    page.press("q", Keys.DOWN, Keys.UP)
    page.wait_for("review.hasSeen")
    page.press("w")
    assert page.text("#tally") == ""
    mark(page, start + 10, "s")
    page.press("e")
    assert decided(page) == {2: ("moved", (start + 10, end))} and "too short" in page.text("#hint")


def test_an_unfinished_move_is_neither_lost_nor_saved_without_a_word(page, spans, blind):
    mark(page, 230, "s")
    assert page.text("#tally") == "1 unfinished move" and decided(page) == {}
    page.chord("s")
    assert "Not saved: 1 unfinished move" in page.text("#banner")
    page.press(Keys.DOWN, Keys.UP)
    page.open(blind, "review")
    page.wait_for("review.hasSeen")
    assert page.value("review.span[0]") == 230 and "unfinished" in page.text("#pair-note")
    mark(page, 259, "e")
    (saved,) = json.loads(page.save().read_bytes())["decisions"]
    assert (saved["start"], saved["end"], page.text("#tally")) == (9.2, 10.4, "1 decision, all saved")


def test_a_join_keeps_notes_and_placed_edges_and_fixes_no_other(page, spans):
    page.press("w", "a", "First", Keys.ENTER, Keys.DOWN, "a", "second", Keys.ENTER, Keys.UP, "m")
    assert decided(page) == {} and page.value("review.span") == [spans[2][0] + 5, spans[3][1]]
    page.press("m")
    assert "1 unfinished move" in page.text("#tally") and "First second" in page.text("#remarks")
    page.judge(Keys.ENTER)
    assert decided(page) == {2: ("moved", (spans[2][0] + 5, spans[4][1]))}


def test_a_join_keeps_a_start_that_lies_beyond_the_next_sentence(page, spans):
    mark(page, 230, "s")
    page.press("m")
    assert page.value("[review.span[0], review.guessed]") == [230, [1]]
    page.press("u", Keys.DOWN)
    page.wait_for("review.hasSeen")
    mark(page, 59, "e")
    page.press(Keys.UP, "m")
    assert "ends before this one starts" in page.text("#hint") and page.text("#text") == TALK[2]


def test_annotating_passes_a_rejected_sentence_and_leaves_it_rejected(page, spans):
    page.press(Keys.DOWN)
    page.judge("x")
    page.press(Keys.UP, Keys.UP)
    page.wait_for("review.hasSeen")
    mark(page, 159, "n")
    assert page.value("[review.sentence.position, review.span[0], review.player.isPlaying]") == [4, 160, True]
    page.wait_for("review.hasSeen")
    mark(page, 199, "n")
    assert decided(page) == {2: ("moved", (spans[2][0], 160)), 3: ("rejected", spans[3]), 4: ("moved", (160, 200))}


def test_the_warning_of_an_unfinished_move_goes_with_the_move(page, spans):
    mark(page, 230, "s")
    page.chord("s")
    assert "Not saved" in page.text("#banner")
    page.press(Keys.DELETE)
    assert page.text("#banner") == ""


def test_work_in_the_browser_survives_an_import_and_an_edit_of_the_captions(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips", "--decoder", "proportional")
    open_pair(page, work, 2)
    page.wait_for("review.hasSeen")
    mark(page, 230, "s")
    page.press("t", " Really.", Keys.ENTER, Keys.UP, Keys.UP)
    page.judge("x")
    take_in(work, page.save())
    write_lines(tmp_path / "videos", "talk", ["Hello, there!", *TALK[1:5], "See you."])
    page.value("review.select(SENTENCES[5])")
    page.judge("x")
    cut(None, work, "--no-clips", "--decoder", "proportional")
    open_pair(page, work, 2)
    assert page.value("SENTENCES.slice(0, 3).map(labelOf)") == ["✕ rejected", "not reviewed", "unfinished"]
    assert (page.text("#text"), page.value("review.span[0]")) == ("It rains today. Really.", 230)
    take_in(work, page.save(), status=1)
    page.open(work)
    page.go("rejected")
    assert "wait, since the captions no longer hold" in page.text("#causes")


def test_a_reload_keeps_the_list_the_place_and_the_history(page, spans, blind):
    page.judge(Keys.ENTER, "x", Keys.ENTER)
    page.press("u")
    page.open(blind, "review")
    assert (page.value("byId('scope').value"), page.text("#queue-count")) == ("video", "5 of 6")
    page.press("r")
    assert list(decided(page)) == [2, 3, 4]
    ActionChains(page.driver, duration=0).double_click(page.find('[data-key="u"]')).perform()
    assert list(decided(page)) == [2]
    page.find("#scope [value=unsure]").click()
    page.value("byId('scope').focus()")
    page.judge("x")
    assert list(decided(page)) == [0, 2]
    times = re.findall(r"\d+:[\d.]+", page.text("#review-page"))
    assert len(times) > 6 and all(re.fullmatch(r"\d:\d\d\.\d\d", time) for time in times)


def test_decisions_that_a_released_page_left_in_the_browser_are_kept(page, spans, blind):
    identity = page.value("identityOf(review.sentence)")
    old = {"verdict": "rejected", "start": None, "end": None, **identity, "decided": "2026-01-01T00:00:00.000Z"}
    entry = json.dumps({"decision": old | {"reviewer": "Ana", "replaces": []}, "saved": False, "sent": []})
    key = json.dumps(["talk", TALK[2], identity["recording"], 0, 1])
    page.value(f"localStorage.setItem(`sslsdata:${{DATA.storageKey}}:{key}`, {json.dumps(entry)})")
    page.open(blind, "review")
    assert decided(page) == {2: ("rejected", spans[2])} and page.text("#tally") == "1 decision, 1 not saved"
    assert json.loads(page.save().read_bytes())["decisions"][0]["reviewer"] == "Ana"


def test_a_wobble_moves_nothing_and_the_body_can_be_dragged(page, spans):
    start, end = spans[2]
    drag(page, end - 1, end - 1, pixels=1)
    drag(page, start + 30, start + 30, pixels=-2)
    assert decided(page) == {}
    drag(page, start + 30, start + 40)
    assert decided(page) == {2: ("moved", (start + 10, end + 10))}


@pytest.mark.parametrize("key", ["enter", "x"])
def test_a_double_click_or_a_double_press_judges_one_pair(page, spans, key):
    ActionChains(page.driver, duration=0).double_click(page.find(f'[data-key="{key}"]')).perform()
    assert list(decided(page)) == [2]
    page.wait_for("review.hasSeen")
    page.value(f"[1, 2].forEach(() => {key_down(key)})")
    assert list(decided(page)) == [2, 3] and "not been shown" in page.text("#hint")


def test_one_undo_takes_back_one_decision_and_redo_restores_it(page, spans):
    page.judge(Keys.ENTER, "x")
    page.wait_for("review.hasSeen")
    page.press("o", "p", "p", "p")
    whole = decided(page)
    assert whole[4] == ("moved", (spans[4][0], spans[4][1] + 10))
    page.press("u")
    for _ in range(3):
        page.value(key_down("u", repeat=True))
    assert list(decided(page)) == [2, 3]
    page.chord("z")
    assert list(decided(page)) == [2]
    page.chord("z", shift=True)
    page.press("u", "r")
    assert list(decided(page)) == [2, 3]
    page.press("r", "r")
    assert decided(page) == whole and "nothing to redo" in page.text("#hint")


def test_the_buttons_stay_on_a_small_screen(page, spans):
    page.press("x")
    page.value("void (DATA.workspace = '/a/long/path'.repeat(12))")
    page.save()
    for width, height, least in ((1093, 530, 200), (390, 844, 180)):
        with page.sized(width, height):
            boxes = page.value(
                "[...document.querySelectorAll('#desk [data-key]')].map((b) => b.getBoundingClientRect())"
            )
            assert all(box["bottom"] <= height and box["right"] <= width for box in boxes)
            assert page.find("#stage").size["height"] >= least


def test_a_filtered_sentence_is_found_and_offered_the_decoders_span(page, tmp_path):
    work = cut_talk(tmp_path)
    pairs = rows(work)
    least = min(pairs, key=lambda pair: pair["confidence"])
    cut(None, work, "--min-confidence", sorted(pair["confidence"] for pair in pairs)[3])

    def find_it():
        page.open(work, "review")
        page.find("#pair-search").clear()
        page.find("#pair-search").send_keys(least["text"], Keys.ENTER)
        page.value(f"review.select(queue.find((each) => each.position === {least['index']}))")

    (tmp_path / "videos").rename(tmp_path / "away")
    find_it()
    page.wait_for("review.player.hasVideo !== null && !review.player.isPlaying")
    page.press(Keys.ENTER, "p", "x")
    assert page.value("review.player.hasVideo") and decided(page) == {}
    (tmp_path / "away").rename(tmp_path / "videos")
    find_it()
    page.judge(Keys.ENTER)
    take_in(work, page.save())
    assert fixed(work) == {least["index"]: (least["start"], least["end"])}
    page.find("#pair-search").send_keys("zebra")
    assert "Nothing matches" in page.text("#nothing")


def test_a_far_move_warns_waits_for_enter_and_its_victims_are_named(page, tmp_path):
    work = cut_talk(tmp_path / "my talks", "--no-clips")
    open_pair(page, work, 3)
    page.wait_for("review.hasSeen")
    mark(page, 0, "s")
    assert decided(page) == {} and "the place of 3 other sentences" in page.text("#pair-note")
    page.judge(Keys.ENTER)
    assert (
        page.value("SENTENCES.slice(0, 3).map((each) => [labelOf(each), shownSpan(each)])") == [["displaced", None]] * 3
    )
    saved = page.save()
    *_, workspace_flag, workspace = shlex.split(page.text("#banner").rpartition(": ")[2])
    output = sslsdata("import-corrections", saved, workspace_flag, workspace, "--workers", 1)
    assert f"No longer pairs after this cut: 3 sentences.\n  talk: {TALK[0]!r}: no room" in output
    assert {row["reason"][:8] for row in rows(work, "rejected")} == {"no room:"}

    open_pair(page, work, 3)
    page.press(Keys.DELETE, Keys.UP)
    page.judge(Keys.ENTER)
    assert list(decided(page)) == [3] and "set its start and end" in page.text("#hint")
    mark(page, page.value("review.span[0]") + 15, "n")
    assert list(decided(page)) == [3] and "Set the start" in page.text("#hint")


def test_a_second_reviewer_neither_erases_nor_outranks_the_owner(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips")
    pair = rows(work)[2]
    (sent := tmp_path / "sent").mkdir()
    shutil.copy(work / "report.html", sent)
    take_in(work, review_file(tmp_path / "owner.json", decision(pair, "accepted")))
    owners = fixed(work)

    open_pair(page, sent, 2)
    page.judge("x")
    assert "reviewers disagree (browser-" in take_in(work, page.save()) and fixed(work) == {}
    page.press("u")
    take_in(work, page.save())
    assert fixed(work) == owners

    page.press("r")
    take_in(work, page.save())
    page.open(work, "review")
    page.find("#reviewer").send_keys("Owner", Keys.ESCAPE)
    page.find("#scope option[value=disputed]").click()
    page.value("byId('desk').focus()")
    assert "rejected it" in page.text("#pair-note")
    page.judge(Keys.ENTER)
    assert json.loads((saved := page.save()).read_bytes())["decisions"][0]["reviewer"] == "Owner"
    page.value("localStorage.clear()")
    assert "disagree" not in take_in(work, saved) and fixed(work) == owners


def test_a_fast_clock_doubles_nothing(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips")
    open_pair(page, work, 2)
    page.value("void (Date.now = ((now) => () => now() + 100_000)(Date.now))")
    page.judge("x")
    take_in(work, page.save())
    page.judge("x")
    assert "1 new" in take_in(work, page.save()) and len(rows(work, "corrections")) == 2
    page.open(work)
    assert page.text("#tally") == ""
