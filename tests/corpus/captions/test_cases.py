"""Inputs that once gave a wrong text or time without a word."""

import shutil
from pathlib import Path

import pytest

from tests.corpus.miniatures import lasting, read_corpus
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
    "whisper-highlight-repeats": [
        (1, 2.48, "Good morning, everyone."),
        (3.08, 6.2, "We start with the weather today."),
        (6.8, 8.28, "It will rain."),
    ],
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


# By video, with | between the sentences.
TEXTS = {
    "abbreviation-in-caseless-script": {
        "arabic": "قال د. سامي إن الجو جميل.|وصل أ. كريم صباحا.",
        "hindi": "आज डॉ. शर्मा हमारे साथ हैं।|ए. पी. सिंह कल आएंगे।|किताब 50 रु. की है।",
        "korean": "행사는 2025. 6. 3. 서울에서 열립니다.|많이 참석해 주세요.",
    },
    "cjk-cut-inside-quotation": {
        "chinese": "今晚我们介绍《加油！妈妈》这部电影。|它讲的是一个聋人家庭。",
        "japanese": "知事は「準備はできた。」と述べました。|「大丈夫ですか？」と聞きました。|"
        "市長は「雨が続く。川に近づかないで」と話しました。",
    },
    "cjk-speaker-in-parentheses": {
        "chinese": "今天下雨。|谢谢。",
        "japanese": "明日は雨です。|傘が要りますね。|そうですね。",
        "korean": "오늘의 소식입니다.|비가 내립니다.",
    },
    "german-ordinal-over-99": {"talk": "Heute ist der 125. Jahrestag der Schule.|Sie gewann zum 100. Mal."},
    "german-sentence-ends-in-number": {
        "talk": "Morgen steigen die Werte auf 25.|Am Abend wird es kühler.|Das Spiel endete 3 zu 1.|"
        "Die Fans feiern bis zum 3. Mai."
    },
    "hard-space-in-text": {"talk": f"{OPENS}|{SELLS}"},
    "hyphen-at-line-end": {
        "shop": "She is a well-known baker.",
        "talk": "Die Bundesregierung plant neue Regeln.|Sie gelten für Gebärdensprachdolmetscher im Land.|"
        "Das betrifft Nord- und Süddeutschland.",
    },
    "lines-as-cues-refused": {
        "talk": "GOOD MORNING EVERYONE AND WELCOME TO THE SHOP|WE OPEN AT NINE|THANK YOU FOR COMING TO SEE US TODAY"
    },
    "markup-in-txt-becomes-pairs": {
        "textedit": "",
        **dict.fromkeys(["whisper", "youtube"], "The shop opens.|We sell bread."),
    },
    "rtl-punctuation-first": {
        "talk": "בוקר טוב לכולם.|היום חם.|מחר ירד גשם.|אתם מוכנים?|אנחנו נלמד על מזג האוויר.|תודה שצפיתם."
    },
    "sound-before-pause-kept": {"talk": "Good morning.|The shop opens at nine today."},
    "sound-in-angle-brackets": {"talk": "Good morning.|We open at nine.|That is all."},
    "speaker-label-kept": {
        "talk": "Good morning.|The shop is closed.|We open at nine.|We sell bread.|They came back on Monday."
    },
    "thai-abbreviation-joins-cues": {
        "talk": "วันนี้อากาศดีมาก|เราไปโรงเรียนด้วยกัน|ครูสอนภาษามือ|ทุกคนชอบเรียน|เราเริ่มเรียนเวลา 9.00 น. ทุกวัน|"
        "ขอบคุณที่รับชม|พบกันใหม่พรุ่งนี้"
    },
    "unread-format-not-named": {
        **dict.fromkeys("ab", f"{OPENS}|We sell bread."),
        **dict.fromkeys("cdeh", "The shop opens.|We sell bread."),
        **{"f": f"{OPENS}|{SELLS}", "g": ""},
    },
}
REJECTED = {
    "markup-in-txt-becomes-pairs": [(None, "textedit.txt is RTF, not plain text. Save it as")],
    "sound-before-pause-kept": [("(distant thunder)", "sound tag")],
    "sound-in-angle-brackets": [("<LAUGHING>", "sound tag"), ("<DOOR SLAMS>", "sound tag")],
    "speaker-label-kept": [("NARRATOR:", "speaker's name")],
    "unread-format-not-named": [(None, "g.docx is of a format that is not read. Save it as SRT")],
}


@pytest.mark.parametrize("case", TEXTS)
def test_the_sentences_are_right(prepare, case):
    videos, _ = prepare(case, None)
    for name in TEXTS[case]:
        (videos / f"{name}.mp4").touch()
    corpus = read_corpus("folder", videos, lasting(24))
    found = {piece.video: "|".join(piece.texts) for piece in corpus.pieces}
    assert found == {name: text for name, text in TEXTS[case].items() if text}
    for row, (text, reason) in zip(corpus.rejected, REJECTED.get(case, []), strict=True):
        assert (row.text, row.failed) == (text, text is None) and reason in row.reason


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
