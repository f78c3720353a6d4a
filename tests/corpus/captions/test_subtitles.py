import itertools
import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.corpus.captions.cues import Cue
from sslsdata.corpus.captions.read import read_captions
from sslsdata.corpus.captions.sentences import regroup
from sslsdata.corpus.captions.tables import read_table
from sslsdata.errors import BadFileError
from sslsdata.records import MAX_SENTENCES_PER_VIDEO
from tests.corpus.captions.writing import srt, texts


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "My film\n\n" + text.rstrip(),
        lambda text: text.replace("\n\n", "\n"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n", " \r\n"),
        lambda text: text.replace("0 --> ", "0 → "),
        lambda text: text.replace("0 --> ", "0->").replace(",", "."),
        lambda text: text.replace(",000", ""),
        lambda text: text.replace(",000", ":000"),
        lambda text: text.replace("04,000\n42", "04,000  X1:10 X2:20\n42"),
        lambda text: text + "4\n00:00:07,000 --> 00:00:08,000\n\n",
        lambda text: "\n\n".join(reversed(text.split("\n\n"))),
    ],
)
def test_untidy_subrip_gives_the_same_cues(read, change):
    cues = read(change(srt("Left --> right", "42", "Room\n101")), keep_cues=True)
    assert cues == [Cue("Left --> right", (0, 2)), Cue("42", (2, 4)), Cue("Room 101", (4, 6))]


def test_webvtt_notes_and_identifiers_are_not_speech(read):
    text = (
        "WEBVTT - t\n\nSTYLE\n::cue { color: red }\n\nintro\n00:01.000 --> 00:02.50 line:0\n<v Ann Lee>Hello.</v>\n\n"
        "NOTE check this\nlater\n\nsecond cue\n00:03.000 --> 00:04.000\nNOTE THE<00:03.200> TIME<00:03.500> HERE.\n"
    )
    assert read(text, "a.vtt") == [Cue("Hello.", (1, 2.5)), Cue("NOTE THE TIME HERE.", (3, 4))]


@pytest.mark.parametrize(
    "times", ["00:00:0x,000 --> 00:00:04,000", "00:00:02,000 -->", "00:00:02,000", "00:00:04,000 --> 00:00:02,000", ""]
)
def test_a_cue_with_bad_times_is_reported_in_its_place(read, times):
    cues = read(srt("One.", "Two.", "Three.").replace("00:00:02,000 --> 00:00:04,000", times))
    assert texts(cues) == ["One.", "Two.", "Three."]
    assert [cue.seconds for cue in cues] == [(0, 2), None, (4, 6)]
    assert cues[1].problem.startswith("a.srt, line ")


def test_substation(read):
    text = r"""[Script Info]
[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,Not shown.
Dialogue: 0,0:00:01.00,0:00:02.50,Default,Ann,0,0,0,,{\i1}Well,{\i0}\Nhello.
Dialogue: 1,0:00:01.00,0:00:02.50,Shadow,Ann,0,0,0,,Well,\Nhello.
Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,{\p1}m 0 0 l 9 9{\p0}
Dialogue: 0,soon,0:00:06.00,Default,,0,0,0,,Bye, now.
Dialogue: 0,0:00:07.00,0:00:07.50,Default,,0,0,0,,{\1c&H00ff00&}Good{\r}\nday{a note},\hall.
Dialogue: 0,0:00:07.50,0:00:08.00,Default,,0,0,0,,Good\n{\u1}day,{\u0}\hall.
"""
    first, second, third = read(text, "a.ass")
    assert third == Cue("Good day, all.", (7, 8))
    assert first == Cue("Well, hello.", (1, 2.5))
    assert second.text == "Bye, now." and "line 8" in second.problem


@pytest.mark.parametrize(
    ("cue", "text"),
    [
        ('{\\an8}<font color="red"><I>Tom &amp; Jerry&#39;s</I></font>&nbsp;show', "Tom & Jerry's show"),
        ("&gt;&gt; Anna: Good [door slams] morning.", "Good morning."),
        ("- JOHN: Hello.\n- (sighs) Hi.", "Hello. Hi."),
        ("It was fun (audience laughing), really.", "It was fun, really."),
        ("♪ Let it snow ♪", "Let it snow"),
        ("(door\ncloses)\nWho is it?", "Who is it?"),
        ("<ruby>漢<rt>かん</rt></ruby>字を\n書く［音楽］", "漢字を書く"),
        ("Use &lt;b&gt; for bold", "Use <b> for bold"),
    ],
)
def test_markup_sounds_and_speakers_are_dropped(read, cue, text):
    assert texts(read(srt(cue, "[Music]", "* Musik *", "♪♪"), keep_cues=True)) == [text]


@pytest.mark.parametrize(
    "text",
    [
        *["If a < b and c > d, stop.", "x<y and z>w", "The agency (NASA) said so.", "(That was in 1990.)", "None"],
        *["-5 degrees tonight.", "Remember: it is R&D &notes; too.", "WARNING: Hot.", "HE SAID: NO.", "(a) First"],
        *["Take a[0] at 10:30.", "2 * 3 * 4", "Use {braces}.", "I study (music theory) here."],
    ],
)
def test_real_text_is_kept(read, text):
    assert texts(read(srt(text), keep_cues=True)) == [text]


def test_names_are_speakers_where_most_cues_have_one(read):
    assert texts(read(srt("Ann Lee: Hello.", "Bo: Hi."))) == ["Hello.", "Hi."]


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["a b", "a b\nc d", "c d\ne f", "e f"], ["a b", "c d", "e f"]),
        (["a", "a\nb", "a\nb\nc", "b\nc\nd"], ["a", "b", "c", "d"]),
        (["we", "we went", "we went home", "next"], ["we went home", "next"]),
        (
            [(0, 2, "no"), (2, 2.01, "no"), (2.01, 4, "no\nno"), (4, 4.01, "no"), (4.01, 6, "no\nyes")],
            ["no", "no", "yes"],
        ),
        (["No.", "No.", "No."], ["No.", "No.", "No."]),
        (["Thank you very much.", "Thank you very much."], ["Thank you very much."] * 2),
        (["Thank you", "Thank you very much"], ["Thank you", "Thank you very much"]),
        (["No.", "No.\nI said no."], ["No.", "No. I said no."]),
    ],
)
def test_rolling_is_undone_and_true_repeats_stay(read, cues, expected):
    assert texts(read(srt(*cues), keep_cues=True)) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rolling_demo", ["my career in side projects and open", "source basically this is so i've been"]),
        ("youtube_asl_sample", ["Among other interpretations of", "this suggestive question,"]),
        ("youtube_dl", ["yeah", "what", "this will happen is I'm telling"]),
    ],
)
def test_real_rolling_captions(shared, name, expected):
    assert texts(read_captions(shared / "data/captions" / f"{name}.vtt")) == expected


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["Dr.", "Lee paid $3.50 in the U.S. last", "year. Why? J. K. Rowling knows."], "year.|Why?|knows."),
        (['"Stop!" he said. "It is', 'late." We said no. So it is. Fine.'], 'said.|late."|no.|is.|Fine.'),
        (["I waited...", "and waited...", "Nothing came."], "waited...|came."),
        (["Es ist der 3. Oktober und es gibt z. B.", "Regen. Dr. Kurz ist da."], "Regen.|da."),
        (["I am 25. She is 30.", "We chose plan B. It failed."], "25.|30.|B.|failed."),
        (["La Sra. Ruiz llegó. ¿Cómo", "está? Bien."], "llegó.|está?|Bien."),
        (["Это было в 1990 г. в", "Москве. Да."], "Москве.|Да."),
        (["आज मौसम", "अच्छा है। कल बारिश होगी।"], "है।|होगी।"),
        (["वह घर गया| मैं भी", "गया | ठीक है|"], "गया||||है|"),
        (["Type a | b here."], "here."),
        (["Ask Bob. 20 people came.", "It was in May. 5 of us went on Jan. 5."], "Bob.|came.|May.|5."),
        (["كيف", "حالك؟ أنا بخير."], "حالك؟|بخير."),
        (["오늘은", "맑습니다. 내일은 비가 옵니다."], "맑습니다.|옵니다."),
        (["Τι κάνεις; Είμαι", "καλά."], "κάνεις;|καλά."),
        (["it is late. we", "go home."], "late.|home."),
        (["Harry Potter", "His name sign is", "this."], "Potter|this."),
        (["Hello. This one has", "no full stop"], "Hello.|stop"),
        (["no marks", "at all", "in here"], "marks|all|here"),
        (
            ["Hello.", "so we", "went on", "and on", "for days", "and stopped.", "Good."],
            "Hello.|we|on|on|days|stopped.|Good.",
        ),
        ([(0, 2, "We went"), (20, 22, "home.")], "went|home."),
    ],
)
def test_where_sentences_end(read, cues, expected):
    sentences = texts(read(srt(*cues)))
    assert "|".join(sentence.split()[-1] for sentence in sentences) == expected
    assert " ".join(sentences) == " ".join(cue if isinstance(cue, str) else cue[2] for cue in cues)


def share_that_comes_back(sentences, width):
    """Of sentences that are joined into running text, and cut every `width` characters whatever their ends."""
    whole = 0
    for first in range(0, len(sentences), 10):
        lines = textwrap.wrap(" ".join(group := sentences[first : first + 10]), width, break_on_hyphens=False)
        found = texts(regroup([Cue(line, (2 * at, 2 * at + 2)) for at, line in enumerate(lines)], language="en"))
        whole += sum(sentence in found for sentence in group)
    return whole / len(sentences)


@pytest.mark.parametrize("table", ["how2sign/how2sign_realigned_test.csv", "openasl/openasl-slice.tsv"])
def test_real_sentences_come_back_whole(shared, table):
    rows = read_table(shared / "data" / table, required={"text": ["sentence", "raw-text"]})
    sentences = [" ".join(row["text"].split()) for row in rows]
    punctuated = [each for each in sentences if re.fullmatch(r"\W*[A-Z\d].*[.!?][\"'”’)]*", each)]
    # Some rows hold several sentences.
    single = [each for each in punctuated if not re.search(r"(?:\b[a-z]{3,}\.|[!?])\W* [A-Z]", each)]
    assert share_that_comes_back(single, 80) >= 0.99


def test_chinese_and_japanese_get_no_spaces(read):
    assert texts(read(srt("今日は", "晴れです。「行く。」と言った。", "你好！再见。"))) == [
        *["今日は晴れです。", "「行く。」と言った。", "你好！", "再见。"]
    ]


def test_times_inside_a_cue_follow_the_text(read):
    assert read(srt((0, 10, "Yes. So it"), (10, 12, "goes."))) == [Cue("Yes.", (0, 4)), Cue("So it goes.", (4, 12))]


def test_decomposed_accents_give_the_same_sentences(read):
    assert read(srt("Gru\u0308n. Ja.")) == read(srt("Grün. Ja."))


def test_a_long_stretch_without_punctuation_keeps_its_cues(read):
    lines = [f"line number {number} runs on, and on" for number in range(40)]
    assert texts(read(srt(*lines, "to here.", "One more", "sentence."))) == [*lines, "to here.", "One more sentence."]


WORDS = st.sampled_from(["a", "The", "end.", "Dr.", "why?", "3.", "so...", '"No."', "字。", "字", "∯b", "U.S."])


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9), st.lists(WORDS, min_size=1, max_size=5)), max_size=12))
def test_regrouping_keeps_every_character_and_the_order_of_time(parts):
    cues, now = [], 0
    for gap, length, words in parts:
        cues.append(Cue(" ".join(words), (now + gap, now + gap + length)))
        now += gap + length
    sentences = list(regroup(cues))
    assert "".join(texts(sentences)).replace(" ", "") == "".join(texts(cues)).replace(" ", "")
    times = [0, *(time for sentence in sentences for time in sentence.seconds), now]
    assert all(earlier <= later + 1e-9 for earlier, later in itertools.pairwise(times))


def test_lines_of_text_are_never_split_or_cleaned(read):
    assert read("One. Two <b>.\n\n  N/A \t here\n", "a.txt") == [Cue("One. Two <b>."), Cue("N/A here")]


def test_subtitles_saved_as_txt_are_subtitles(read):
    assert read(srt("Hello."), "a.srt.txt") == [Cue("Hello.", (0, 2))]


def test_the_limit_on_sentences(read):
    assert len(read("Hi.\n" * MAX_SENTENCES_PER_VIDEO, "a.txt")) == MAX_SENTENCES_PER_VIDEO
    with pytest.raises(BadFileError, match="more than 20,000 sentences"):
        read("Hi.\n" * (MAX_SENTENCES_PER_VIDEO + 1), "a.txt")
    with pytest.raises(BadFileError, match="more than 20,000 sentences"):
        read(srt(*["Hi! " * 100, "Ho! " * 100] * 101))
