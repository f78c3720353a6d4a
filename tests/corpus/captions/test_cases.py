"""Inputs that once gave a wrong text or time without a word, each through the command line."""

import shutil
from pathlib import Path

import pytest

from tests.numbered_videos import read_numbers, write_numbered_video
from tests.running import cut, evaluation, rows, sslsdata
from tests.video.muxing import mux

CASES = Path(__file__).parent / "cases"
OPENS, SELLS, AGAIN = "The shop opens at nine.", "We sell bread and milk.", "Please come again soon."
BEFORE = (
    "Before the shop opens each morning we have to carry in the crates from the van and then put everything on the "
    "shelves in the order that our customers know, which means the bread, the milk, the eggs, the cheese, the fruit, "
    "the jam, etc."
)
ENJOY = (
    "I really enjoy this quiet hour much more than the busy afternoon at the till, because nobody is waiting for me "
    "and I can think about the rest of the day, and because the street outside is still empty and the light is coming "
    "up over the roofs of the houses on the other side of the old market square."
)
PAIRS = {
    "abbreviation-at-sentence-end": [(1, 8.52, BEFORE), (8.52, 18.52, ENJOY)],
    "bracketed-words-lost": [(1, 5, "The first point is [1, 2] and the second is [3, -1].")],
    "broadcast-clock-offset": [(1, 3, OPENS), (4, 6, SELLS)],
    "broadcast-sound-labels": [(2, 4, OPENS), (6, 8, SELLS), (9, 11, "Row the boat along"), (11, 13, AGAIN)],
    "cr-line-ends": [(1, 3, OPENS), (4, 8, SELLS)],
    "cue-repeated-back-to-back": [(1, 4, OPENS), (4.52, 7.52, SELLS), (8, 10, AGAIN)],
    "elan-other-cameras-offset": [(5, 7, OPENS)],
    "elan-subdivision-same-span": [(1, 5, OPENS), (5, 9, SELLS), (9, 13, AGAIN)],
    "hls-segments-own-clock": [(1, 4, OPENS), (6.52, 10, SELLS), (12.2, 16, AGAIN)],
    "latin-code-page-garbled": [(1, 3, "Mağaza dokuzda açılıyor."), (4, 6, "Teşekkür ederiz.")],
    "milliseconds-1000": [(1, 4, OPENS), (6, 8, SELLS)],
    "parentheses-after-quote-lost": [(1, 5, '이 단어는 "sign"(수어 단어)이라고 합니다.')],
    "partly-punctuated-merged": [
        (1, 3, "Dzień dobry wszystkim"),
        (3, 6, "Sklep otwieramy o dziewiątej"),
        (6, 9, "Mamy chleb, mleko i masło"),
        (9, 12, "Jutro będzie zamknięte"),
        (12, 15, "Czy to jasne?"),
    ],
    "table-in-milliseconds": [(0, 3, OPENS), (3, 7, SELLS), (7, 11, AGAIN)],
    "time-columns-ignored": [(1, 3, OPENS), (4, 6, SELLS)],
    "txt-that-is-a-table": [(1, 3, OPENS), (4, 6, SELLS)],
    "txt-with-timestamps": [(0, 3, OPENS), (3, 7, SELLS), (7, 11, AGAIN)],
}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_numbered_video(tmp_path_factory.mktemp("video") / "talk.mp4", 500)


@pytest.fixture
def prepare(tmp_path, video):
    def prepare(case, name="talk.mp4"):
        shutil.copytree(CASES / case, tmp_path / "in")
        if name:
            shutil.copy(video, tmp_path / "in" / name)
        return tmp_path / "in", tmp_path / "work"

    return prepare


def cut_at_cues(videos, work, status=0):
    output = cut(videos, work, "--no-clips", "--decoder", "cues", status=status)
    return [(pair["start"], pair["end"], pair["text"]) for pair in rows(work)], output


@pytest.mark.parametrize("case", PAIRS)
def test_the_pairs_are_right(prepare, case):
    assert cut_at_cues(*prepare(case))[0] == PAIRS[case]


@pytest.mark.parametrize(
    ("case", "assumption", "file"),
    [
        ("latin-code-page-garbled", "read in cp1254", "talk.tr.srt"),
        ("broadcast-clock-offset", "counted from 10:00:00", "talk.srt"),
        ("table-in-milliseconds", "read as milliseconds", "talk.tsv"),
    ],
)
def test_the_summary_says_what_was_assumed(prepare, case, assumption, file):
    (line,) = [line for line in cut_at_cues(*prepare(case))[1].splitlines() if assumption in line]
    assert line.endswith(file)


def test_two_languages_in_one_file(prepare):
    pairs, output = cut_at_cues(*prepare("two-languages-one-file"), status=1)
    assert not pairs and "two tracks or languages" in output


def test_a_cue_without_times(prepare):
    videos, work = prepare("vtt-cue-without-times")
    assert cut_at_cues(videos, work, status=1)[0] == [(1, 3, OPENS), (9, 11, AGAIN)]
    (row,) = rows(work, "rejected")
    assert row["text"] == SELLS and "line 6" in row["reason"]


def test_an_unmerged_download(prepare):
    assert cut_at_cues(*prepare("yt-dlp-unmerged-name", "Shop [abcDEF12345].f137.mp4"))[0] == [(1, 3, OPENS)]


def test_the_truth_names_videos_in_any_case(prepare, tmp_path):
    videos, work = prepare("truth-name-case")
    cut_at_cues(videos, work)
    (tmp_path / "truth.tsv").write_text(f"video\tstart\tend\ttext\nTalk\t1\t3\t{OPENS}\n")
    assert evaluation(work, "--truth", tmp_path / "truth.tsv")["pairs"]["pair_accuracy_50"] == 100


def test_a_label_that_is_too_short_for_its_text(prepare):
    root, work = prepare("label-too-short-for-text", "AAAAAAAAAAA-5-rgb_front.mp4")
    sslsdata("build-benchmark", "how2sign", root, "-w", work, "--workers", 1)
    assert [each["text"] for piece in rows(work, "pieces") for each in piece["sentences"]] == [OPENS, SELLS]
    assert "too short for its text" in rows(work, "rejected")[0]["reason"]


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "ts"])
def test_the_picture_starts_after_the_sound(prepare, tmp_path, suffix):
    videos, work = prepare("picture-starts-after-sound", None)
    mux(videos / f"talk.{suffix}", 200, picture_start=2)
    cut(videos, work, "--decoder", "cues")
    assert [(pair["start"], pair["end"]) for pair in rows(work)] == [(1, 3), (6.4, 7.6)]
    assert [read_numbers(work / pair["clip"]) for pair in rows(work)] == [[*range(25, 75)], [*range(160, 190)]]
    assert evaluation(work, "--truth", videos / "talk.srt")["pairs"]["mean_iou"] == pytest.approx(1, abs=0.02)
    sslsdata("export", "srt", tmp_path / "out", "-w", work)
    assert "00:00:03,0" in next((tmp_path / "out").rglob("*.srt")).read_text()
