"""More inputs of each kind that test_cases.py has one of, and the look-alikes that must be left alone."""

import pytest

from sslsdata.corpus.captions.cues import Cue, from_programme_start, in_seconds
from sslsdata.corpus.captions.rows import read_caption_table
from sslsdata.errors import BadFileError
from tests.corpus.captions.writing import srt, texts

TWO = [Cue("The shop opens.", (1, 3)), Cue("We sell bread, too.", (4, 6))]


@pytest.mark.parametrize(
    "cues",
    [
        ["He [the president] said so."],
        ["She met", "[the president]", "in Rome."],
        ["She met [Mr] Obama there."],
        ["[He] said so."],
        ["It lies in [0, 1]"],
        ["I love *music* and art (jazz music) a lot."],
        ["She sells jewels (wedding rings) here."],
        ["We asked the agency", "(NASA)", "about it."],
        ["We went to the", "(very old) Tower of London."],
        ['He wrote "stop" (in red) Twice.'],
        ['"왜?"(질문)이라고 합니다.'],
        ["これは「手話」（しゅわ）と【大切】な言葉です。"],
        ["Ask Dr. (John) Smith."],
        ["(주)한국은 회사입니다."],
        ["We put it to the", "BBC: What next?"],
        ["It was built by", "NASA", "in 1970."],
        ["Press the key marked #"],
        ["#DeafPride is trending."],
        ["They cut the [NASA] budget."],
        ["She [was] there and walk[ed] [in Rome] a lot."],
        ["Er traf [den Kanzler] dort."],
        ["We like bread and they [like] milk."],
        ["(I never liked that place very much)"],
        ["(The music was too loud.)"],
        ["(Die Tür ist offen.)"],
        ["ASL: American Sign Language."],
        ["COVID-19: What you need to know."],
        ["TTY: 555-1234."],
        ["EMAIL: ann@example.org"],
        ["CDC: Wash your hands."],
        ["NAD: Why the NAD matters."],
    ],
)
def test_no_words_leave_a_sentence(read, cues):
    assert texts(read(srt("Hello there.", *cues))) == ["Hello there.", " ".join(cues)]


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["We sell", "[something falls over]", "bread."], ["We sell bread."]),
        (["We sell", "APPLAUSE", "bread."], ["We sell bread."]),
        (["[Ann] Hello.", "ANN: [quietly] Bye. [walks off]"], ["Hello.", "Bye."]),
        (["SHE SIGHS Oh dear.", "PHONE RINGS\nWho is it?", "Me. LAUGHTER"], ["Oh dear.", "Who is it?", "Me."]),
        (["Привет.", "АПЛОДИСМЕНТЫ", "Пока."], ["Привет.", "Пока."]),
        (["CHEERING AND APPLAUSE", "Thank you."], ["Thank you."]),
        (
            ["THE SHOP OPENS", "AT NINE.", "APPLAUSE", "THE BELL", "RINGS."],
            ["THE SHOP OPENS AT NINE.", "THE BELL RINGS."],
        ),
        (["Hello", "THANK YOU", "Goodbye"], ["Hello", "THANK YOU", "Goodbye"]),
        (["NO!", "Why not?"], ["NO!", "Why not?"]),
        (["# Row the boat", "along the stream. #", "Thanks."], ["Row the boat along the stream.", "Thanks."]),
        (["Listen to this", "♪ la la la ♪", "Lovely."], ["Listen to this", "la la la", "Lovely."]),
        (["so we [Music] went [ __ ] home", "[Applause]"], ["so we went home"]),
        (["[00:00:01] Hello."], ["Hello."]),
        (["{door creaks} Hi.", "<sighs> Bye.", "〔拍手〕", "< engine revs >", "Go."], ["Hi.", "Bye.", "Go."]),
        (["Hi.", "(people talking far away over very loud traffic)", "Go."], ["Hi.", "Go."]),
        (["Anna (off screen): Hi.", "MAN 2 [on radio]: Go.", "BEN: (in French) No."], ["Hi.", "Go.", "No."]),
        (["It is more private", "[OVERLAPPING] SARAH HAUER: You okay?"], ["It is more private", "You okay?"]),
        (["- DR. LEE (V.O.): HI.", "- ANN (ON TV): GO."], ["HI.", "GO."]),
        (
            ["Paris (France): a city.", "It is at C:\\home.", "Go\\h10\\hkm."],
            ["Paris (France): a city.", "It is at C:\\home.", "Go 10 km."],
        ),
        (["?מה נשמע-", '."הוא אמר "טוב'], ["מה נשמע?", 'הוא אמר "טוב".']),
        (
            ["Die Corona-\nRegeln und der 25-\njährige Mann.", "I was go-", "What?"],
            ["Die Corona-Regeln und der 25-jährige Mann.", "I was go- What?"],
        ),
        (["<u>No,</u> no.", "No, <u>no.</u>", "<u>No,</u> no.", "No, <u>no.</u>"], ["No, no.", "No, no."]),
        (["<c.hl>Go</c> on now.", "Go <c.hl>on</c> now.", "Go on now.", "Go on <c.hl>now.</c>"], ["Go on now."]),
        (["<u>你</u>好。", "你<u>好。</u>"], ["你好。"]),
        (["<c.red>Yes.</c>", "<c.blue>Yes.</c>", "<i>Yes.</i>", "Yes."], ["Yes."] * 4),
    ],
)
def test_sounds_and_songs(read, cues, expected):
    assert texts(read(srt(*cues))) == expected


@pytest.mark.parametrize(
    ("language", "cues"),
    [
        ("de", "Siehe Abs. 3 und Art. 5.|Wählen Sie die 112.|Dort hilft man.|Nach 90. Minute fiel es."),
        (None, "Am 3. Oktober feiert Deutschland.|1. Wash your hands.|2. See Vol. 2."),
        ("en", '"Where are you?" Anna asked.|Nobody knew.'),
        ("pt", "O Sr. Silva mora na Av. Paulista.|A Profa. Ana chegou."),
        ("zh", '他说：“你好。”|老师问：“懂了吗？”学生点头。|"好。走吧。"他说。|他写了【注意！危险】几个字。'),
        ("ja", "本当ですか？と聞きました。|｢行く。｣と言った。|〝行こう！〟と言った。"),
        ("ko", "2025.6.3. 선거입니다.|행사는 2025. 6. 3.(화) 열립니다.|영화 <안녕! 친구>를 봤다."),
        ("ta", "திரு. ராமன் வந்தார்.|மு. க. ஸ்டாலின் பேசினார்."),
        ("ar", "ولد عام 1440 هـ. في مكة.|قال: «هل أنت بخير؟» ثم ذهب."),
        ("ja", "本当ですか？|とうとう来ました。|すごい！|とっても楽しいです。|えっ？|とんでもない。"),
        (
            "de",
            "Der ehem. Kanzler lobt die dt. Elf.|Die europ. Staaten geben staatl. Hilfe.|Er kommt evtl.|Das geht.",
        ),
        ("en", "Remember: Be kind.|Go.|Myth: It is easy.|No.|Remember: Rest.|So.|Myth: It is hard.|Yes."),
        ("en", "Goal: Sign.|Set a goal.|Plan: Learn.|Make a plan.|Goal: Teach.|So.|Plan: Wait.|Yes."),
        ("es", "Recuerda: Lava.|Sí.|Madrid: Sol.|No.|Recuerda: Come.|Bien."),
        ("en", "cat: a small animal.|dog: a loud one."),
        ("tr", "Sonra 2. Dünya Savaşı başladı."),
        ("th", "สวัสดีครับ|คุณสบายดีไหม?|เริ่มเวลา 9.00 น."),
    ],
)
def test_each_cue_is_one_sentence(read, language, cues):
    assert texts(read(srt(*cues.split("|")), language=language)) == cues.split("|")


@pytest.mark.parametrize(
    ("language", "cues", "expected"),
    [
        ("en", "We went to St.|Louis.", "We went to St. Louis."),
        ("zh", "我们介绍《加油！|妈妈》这部电影。", "我们介绍《加油！妈妈》这部电影。"),
        ("ja", "（男）今日は➡|晴れです。|田中≫はい。|《拍手》", "今日は晴れです。|はい。"),
        ("zh", "记者：下雨。|明天晴。|（王）好。", "下雨。|明天晴。|好。"),
        ("ko", "◀ 앵커 ▶ 안녕하세요.|-(남) 네.", "안녕하세요.|네."),
        ("de", "Nordrhein-|Westfalen wählt.|(Er lacht.)|* Die Tür knallt. *", "Nordrhein-Westfalen wählt."),
        ("de", "Wir haben gestern ...|... Kuchen gegessen.", "Wir haben gestern Kuchen gegessen."),
        ("de", "Ich dachte, …|… dass der ehem.|Kanzler kommt.", "Ich dachte, dass der ehem. Kanzler kommt."),
        ("en", "I waited...|...and waited...|Nothing came.", "I waited and waited...|Nothing came."),
        ("ja", "「値上げする。」|としています。", "「値上げする。」としています。"),
        ("he", "אני בן 25. אני גר כאן.", "אני בן 25.|אני גר כאן."),
        ("ar", "عمري 25. أسكن هنا.", "عمري 25.|أسكن هنا."),
        ("fr", "Il en a 25. Marie en a 30.", "Il en a 25.|Marie en a 30."),
        ("en", "Anna: Hi.|So.|Ben: Yes.|Go.|Anna: Sit.|No.|Ben: Sure.|Bye.", "Hi.|So.|Yes.|Go.|Sit.|No.|Sure.|Bye."),
        (
            "zh",
            "小明：好。|对。|小红：走。|是。|小明：来。|行。|小红：去。|嗯。",
            "好。|对。|走。|是。|来。|行。|去。|嗯。",
        ),
        (
            "en",
            "Ann (she/her): We talk|Ann (she/her): now.|jsmith: Yes.|Jan van Dijk: No.",
            "We talk now.|Yes.|No.",
        ),
        ("en", "Hi.|KIM: Go.|Age?|PATRICIA: 42.|Bye.", "Hi.|Go.|Age?|42.|Bye."),
        ("en", "Hi.|KIM: We went|to the|KIM: shop.|So.", "Hi.|We went to the shop.|So."),
        ("ar", "مرحبا بكم في [ضحك] النشرة|اليوم", "مرحبا بكم في النشرة|اليوم"),
        ("hi", "नमस्ते [तालियाँ] आज हम|बात करेंगे", "नमस्ते आज हम|बात करेंगे"),
        ("zh", "大家好[鼓掌]歡迎收看。", "大家好歡迎收看。"),
        ("pl", "dzień dobry [Muzyka] dziś|pada", "dzień dobry dziś|pada"),
        ("pl", "[Muzyka]|Dzień dobry [Muzyka] wszystkim.", "Dzień dobry wszystkim."),
        ("en", "We [hiccups] talk.|Hello,|[in English] my friend.", "We talk.|Hello, my friend."),
        ("en", "I thought that...|[man] ...you had left.", "I thought that you had left."),
        ("ar", "مرحبا بكم|(ضحك)|كيف حالكم؟|أنا بخير|وداعا", "مرحبا بكم|كيف حالكم؟|أنا بخير|وداعا"),
        ("th", "สวัสดีครับ|(เสียงดนตรี)|ไปไหน?|ดีมาก", "สวัสดีครับ|ไปไหน?|ดีมาก"),
        ("de", "Hallo.|(Tür fällt ins Schloss.)|Wer ist da?|♪ Musik ♪|Ich.", "Hallo.|Wer ist da?|Ich."),
        ("de", "(Er lacht.)|Hallo.|(Ein Hund bellt.)|(Ich habe Angst.)", "Hallo.|(Ich habe Angst.)"),
        ("en", "Hi.|(Crowd cheering and clapping in the distance)|(No audio.)|♪ upbeat music ♪", "Hi."),
        ("en", "(Speaker 1) Yes.|(DJ) Go.|(II) Stop.", "Yes.|Go.|(II) Stop."),
        ("en", "♪ I love music! ♪|♪ Sweet music ♪", "I love music!|Sweet music"),
        ("ja", "＜夜 雨が|降った。＞|ただいま。|≪（母）おかえり。", "夜 雨が降った。|ただいま。|おかえり。"),
        ("ja", "📱（着信音）|もしもし。|☎はい。|（母）＜昔のこと。＞", "もしもし。|はい。|昔のこと。"),
        ("nl", "De gebaren-\ntaal.", "De gebarentaal."),
        ("ar", ".صباح الخير|كيف حالك؟|أنا بخير،\n.شكراً", "صباح الخير.|كيف حالك؟|أنا بخير، شكراً."),
        ("he", ".זה עולה 50%", "זה עולה 50%."),
        ("en", "Hi.|McCOY: Go.|No.|Fine.|JOHN & MARY: Yes.|Well.|Speaker 1: So.", "Hi.|Go.|No.|Fine.|Yes.|Well.|So."),
        ("en", "Hi. ANNA: Go. - BEN: No.|Narrator:|They left.|Question: Why?", "Hi.|Go.|No.|They left.|Question: Why?"),
        ("en", "HI.|ANNA: GO HOME.|NO.|HE SAID: NO.|BYE.", "HI.|GO HOME.|NO.|HE SAID: NO.|BYE."),
        ("en", "Hi.|[ CHEERS AND|APPLAUSE ]|((thunder))|<LAUGHING & WHOOPS!>|Bye.", "Hi.|Bye."),
        ("en", "Hi.|(distant traffic)|and so we left.", "Hi.|and so we left."),
    ],
)
def test_only_the_signed_words_stay(read, language, cues, expected):
    assert "|".join(texts(read(srt(*cues.split("|")), language=language))) == expected


def test_lines_that_stay_beside_the_next_end_when_it_comes(read):
    cues = read(srt((1, 5, "So we went."), (3, 7, "It was late."), (5, 9, "We left.")))
    assert [cue.seconds for cue in cues] == [(1, 3), (3, 5), (5, 9)]


def test_the_lines_of_a_caption_may_start_a_frame_apart(read):
    assert read(srt((1, 3, "GOOD MORNING"), (1.04, 3, "AND WELCOME"))) == [Cue("GOOD MORNING AND WELCOME", (1, 3))]


def test_an_unknown_label_in_capitals_is_reported(read):
    label, sentence = read(srt("ENGINE REVS", "Off we go."), sounds=True)
    assert (label.text, label.is_failure, sentence) == ("ENGINE REVS", False, Cue("Off we go.", (2, 4)))
    assert "name of a sound" in label.problem


@pytest.mark.parametrize(
    ("cues", "count"),
    [
        (["We sell jam, etc.", "Nobody buys it."], 2),
        (["We open at 9 a.m.", "I like that."], 2),
        (["She moved to the U.S.", "In May she left."], 2),
        (["He works at Acme Inc.", "Please call him."], 2),
        (["Wir haben Brot usw.", "Ich mag das."], 2),
        (["We sell jam, etc.", "in the shop."], 1),
        (["She joined the U.S.", "Army in May."], 1),
        ([(0, 2, "She joined the U.S."), (4, 6, "Army life was hard.")], 2),
        (["She came from the U.S.", "Anna met her."], 2),
        (["Take vitamin C.", "Oranges have it.", "Ask John F.", "Kennedy."], 3),
        (["We said no. Anna left with No. 5 and Gen. Lee."], 2),
        (
            [
                "Es ist der 125.",
                "Jahrestag.",
                "Sie ist 25. Peter ist 30.",
                "Das war 1990. Anna kam am 3.10. nach Bonn.",
            ],
            5,
        ),
        (["Es ist ihr 100. Spiel und die 2. und 3. Liga spielt ab 4. Juni."], 1),
        (["डॉ. शर्मा यहाँ हैं. वह खुश है.", "ठीक है."], 3),
        (["ولد عام 1990 م.", "وصل أ.د. كريم. شكرا."], 3),
        (['"괜찮아요?" 하고 물었다. 네. 좋아요.'], 3),
        (["他说：“好。走吧。”然后走了。", "「はい。」", "ところで、雨です。"], 3),
        (["Zum 1000. Mal in der Hauptstr. 5.", "Er kam als 3.", "Peter weinte."], 3),
        (["डा. राम आए. पी.एम. मोदी बोले.", "તે ઘર છે. તે સારું છે."], 4),
        (["नमस्ते. आज बारिश है.", 'I said, "Hello." I asked, "Why?"'], 4),
        (["कीमत 20 रु.", "की है।"], 1),
        (["행사는 2025. 6. 3.", "서울에서 열립니다."], 1),
        (["Try a film, e.g.", "The Piano."], 1),
        (["Ask Mr.", "An about it."], 1),
        (["Good morning everyone", "Doors open at nine", "Bread is on the left,", "milk on the right", "Clear?"], 4),
        (["Guten Morgen", "Wir öffnen um neun", "Es gibt Brot", "Morgen ist zu", "Danke."], 5),
        (["大家好", "商店九点开门", "我们卖面包", "清楚吗？"], 4),
        (["GOOD MORNING", "DOORS OPEN AT NINE", "BREAD IS CHEAP", "IS THAT CLEAR?"], 4),
        (["Wir kaufen frisches", "Brot und kalte", "Milch."], 1),
        (["Yesterday we met", "John and", "Mary in", "Rome."], 1),
    ],
)
def test_how_many_sentences(read, cues, count):
    assert len(read(srt(*cues))) == count


ENGLISH = [(1, 4, "The shop on the corner"), (4, 7, "opens at nine.")]
OTHERS = [
    ["Der Laden an der Ecke", "öffnet um neun."],
    ["Магазин на углу", "открыт с девяти."],
    ["街角的商店", "九点开门"],
]


@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize("layout", ["appended", "in turn", "a little later", "two lines", "styles"])
def test_two_languages_are_refused(read, other, layout):
    delay = 0.2 * (layout == "a little later")
    second = [(start + delay, end + delay, text) for (start, end, _), text in zip(ENGLISH, other, strict=True)]
    text, name = srt(*ENGLISH, *second), "a.srt"
    if layout in ("in turn", "a little later"):
        text = srt(*sorted(ENGLISH + second))
    elif layout == "two lines":
        text = srt(*((start, end, f"{a}\n{b}") for (start, end, a), b in zip(ENGLISH, other, strict=True)))
    elif layout == "styles":
        line = "Dialogue: 0,0:00:0{}.00,0:00:0{}.00,{},,0,0,0,,{}\n"
        events = (
            line.format(int(a), int(b), style, words)
            for style, cues in (("A", ENGLISH), ("B", second))
            for a, b, words in cues
        )
        text, name = "".join(events), "a.ass"
    with pytest.raises(BadFileError, match="two tracks or languages"):
        read(text, name)


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        ([ENGLISH[0], (2, 3, "Closed today."), ENGLISH[1]], ["The shop on the corner opens at nine.", "Closed today."]),
        ([(1, 4, "The shop"), (1, 4, "on the corner"), (4, 7, "opens"), (4, 7, "at nine.")], 1),
        ([(0, 4, "The shop"), (2, 6, "on the corner"), (4, 8, "opens"), (6, 8, "at nine.")], 1),
        (ENGLISH * 2, 1),
        (["- Is it open?\n- Yes."] * 1 + [f"- Is {n} open?\n- No." for n in range(5)], 12),
        (["Hello.\nHow are you?", "Fine.\nAnd you?"], 4),
    ],
)
def test_one_track_may_overlap_itself(read, cues, expected):
    sentences = texts(read(srt(*cues)))
    assert expected in (sentences, len(sentences))


def test_a_long_cue_that_stays_on_screen_is_one(read):
    line = "We sell bread and milk."
    assert read(srt((1, 2.5, line), (2.5, 4, line), (4, 5, line), (6, 8, line))) == [
        Cue(line, (1, 5)),
        Cue(line, (6, 8)),
    ]
    assert len(read(srt(line, line), labelled=True)) == 2


def test_the_segments_of_a_stream(read):
    segment = "WEBVTT\nX-TIMESTAMP-MAP=LOCAL:{},MPEGTS:{}\n\n{}\n{}\n"
    text = (
        segment.format("00:00:00.000", 2**33 - 90_000, "00:01.000 --> 00:06.000", "Yes.")
        + segment.format("00:01:00.000", 450_000, "01:00.000 --> 01:01.000", "Yes.")
        + segment.format("00:00:00.000", 990_000, "00:01.000 --> 00:02.000", "No.")
    )
    assert read(text, "a.vtt") == [Cue("Yes.", (1, 7)), Cue("No.", (13, 14))]


@pytest.mark.parametrize("line_end", ["\r", "\r\n", "\r\r\n"])
def test_line_ends(tmp_path, read, line_end):
    assert read(srt(*((*cue.seconds, cue.text) for cue in TWO)).replace("\n", line_end)) == TWO


@pytest.mark.parametrize(
    ("name", "text", "seconds"),
    [
        ("a.vtt", "WEBVTT\n\n00:01.000 --> 00:59.1000\nHi.", (1, 60)),
        ("a.vtt", "WEBVTT\n\n00:01.2500 --> 00:03.1000\nHi.", (1.25, 3.1)),
        ("a.ass", "Dialogue: 0,0:00:01.25,0:00:03.100,A,,0,0,0,,Hi.", (1.25, 4)),
        ("a.ass", "Dialogue: 0,0:00:01.250,0:00:03.100,A,,0,0,0,,Hi.", (1.25, 3.1)),
        ("a.srt", "1\n00:00:01,000 --> 00:00:03,000 Hi.", (1, 3)),
    ],
)
def test_odd_time_lines(read, name, text, seconds):
    assert read(text, name) == [Cue("Hi.", seconds)]


@pytest.mark.parametrize(
    ("text", "timed"),
    [
        ("WEBVTT\n\nLost.\n\n00:01.000 --> 00:02.000\nOne.\n\nAlso lost.", [False, True, False]),
        ("00:00:01,000 --> 00:00:02,000\nOne.\n\nLost.", [True, False]),
        (srt("One.\n\nLost.", "Three.").replace("\n2\n", "\n3\n"), [True, False, True]),
        (srt("One.\n\nTwo.", "Three.\n\nFour."), [True] * 4),
        ("00:01.000 --> 00:02.000 One.\nLost.\n\nAlso lost.\n00:03.000 --> 00:04.000 Two.", [True, False, False, True]),
        (srt("One.\n00:00:01,500\nLost."), [True, False]),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\nOne and\n\nthe same.", [True]),
    ],
)
def test_text_without_times_takes_none_from_its_neighbour(read, text, timed):
    assert [bool(cue.seconds) for cue in read(text)] == timed


@pytest.mark.parametrize(
    "form",
    [
        "[00:0{0}.000 --> 00:0{1}.000]  {2}",
        "[{0}.00s -> {1}.00s] {2}",
        "\x1b[32m[00:0{0}.000\xa0--> 00:0{1}.000]\x1b[0m {2}",
        '"Translation"\t"{0}.0"\t"{1}.0"\t"{2}"',
        "0:0{0} - 0:0{1} {2}",
        "(00:00:0{0}-00:00:0{1}): {2}",
        "00:00:0{0},000 --> 00:00:0{1},000 {2}",
        "0:00:0{0}.000,0:00:0{1}.000\n{2}\n",
        "{0}.000000\t{1}.000000\t{2}",
        "{0}\t{1}\t{2}",
        "{0},0;{1},0;{2}",
        '{0}.0,{1}.0,"{2}"',
        "English\tAnn\t00:00:0{0}.000\t{0}.0\t00:00:0{1}.000\t{1}.0\t00:00:02.000\t2.0\t{2}",
        "English\t\t{0}.0\t{1}.0\t2.0\t{2}",
    ],
)
def test_times_in_a_text_file_are_read(read, form):
    assert read("\n".join(form.format(*cue.seconds, cue.text) for cue in TWO), "a.txt") == TWO


def test_a_spreadsheet_saved_as_text_is_a_table(read):
    assert read('My film\n\nText\tStart\tEnd\nThe shop opens.\t1\t3\n"We sell bread, too."\t4\t6', "a.txt") == TWO


def test_the_tiers_of_an_export_need_a_choice(read):
    text = "English\t\t1.0\t3.0\tHello.\nGerman\t\t1.0\t3.0\tHallo."
    with pytest.raises(BadFileError, match="--tier"):
        read(text, "a.txt")
    assert read(text, "a.txt", tier="german") == [Cue("Hallo.", (1, 3))]


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        *((form, "timestamps") for form in ["0:0{0}\n{2}", "0:0{0} {2}", "[00:0{0}.00]{2}", "Ann  0:0{0}\n{2}"]),
        *(
            (form, "timestamps")
            for form in ["{2} (00:0{0})", "{{{0}0}}{{{1}0}}{2}", "Ann (00:0{0}): {2}", "{0} {1} {2}"]
        ),
        *((form, "is a table") for form in ["{0}\t{2}", "{2}\t{0}\t{1}", "{2}\tDer Laden", "{0}|{2}", "0:0{0};{2}"]),
        *((form, "timestamps") for form in ["{0}. 00:0{0}-00:0{1} {2}", "{0}-{1} {2}", "{0}.5-{1}.0: {2}", "{0}s {2}"]),
        ("{0}\t{0}.5\t{1}.0\t{2}", "is a table"),
    ],
)
def test_other_times_and_tables_are_refused(read, form, cause):
    with pytest.raises(BadFileError, match=cause):
        read("\n".join(form.format(*cue.seconds, cue.text) for cue in TWO), "a.txt")


@pytest.mark.parametrize(
    "lines",
    [
        ["10:30 is when we open.", "We close at 18:00.", "See John 3:16."],
        ["10:30-11:00 is our break.", "Then we work."],
        ["He ran it in 2:01:39.", "1,250 people came, 2,000 left."],
        ["Count 1, 2, 3, and jump.", "Again, 1, 2, 3, go!"],
        ["We came; we saw.", "We left; it rained."],
        ["Read the title, text, and notes", "Translation, however, is hard"],
        ["We meet at 10:30", "We leave at 11:00"],
        ["3.5 million people sign.", "2.5 million do not."],
    ],
)
def test_sentences_with_numbers_are_sentences(read, lines):
    assert texts(read("\n".join(lines), "a.txt")) == lines


def table(tmp_path, header, *rows):
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    return [row.cue for row in read_caption_table(tmp_path / "a.csv")]


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms", "00:00:01.000,00:00:03.000", "00:00:04.000,00:00:06.000"),
        ("Begin Time - msec,End Time - msec", "1000,3000", "4000,6000"),
        ("Start (ms),Duration (ms)", "1000,2000", "4000,2000"),
        ("startTimeInMillis,end [milliseconds]", "1000,3000", "4000,6000"),
        ("time_start,time_end", "1,3", "4,6"),
        ("TC In,TC Out", "0:01,0:03", "0:04,0:06"),
        ("start_time_sec,Finish", "1,3", "4,6"),
    ],
)
def test_headings_of_times(tmp_path, header, first, second):
    assert table(tmp_path, f"{header},text", f"{first},{TWO[0].text}", f'{second},"{TWO[1].text}"') == TWO


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Anfang,Schluss", "1,3", "4,6"),
        ("start_frame,end_frame", "25,75", "100,150"),
        ("id,Moment", "1,0:01", "2,0:04"),
        ("id,When", "1,0:01-0:03", "2,0:04-0:06"),
        ("id,at", "1,1.5", "2,4.25"),
        ("id,timestamp", "1,1", "2,4"),
    ],
)
def test_times_under_other_headings_are_not_ignored(tmp_path, header, first, second):
    with pytest.raises(BadFileError, match=f"times under.*{header.partition(',')[2]}"):
        table(tmp_path, f"{header},text", f"{first},One.", f"{second},Two.")


def test_other_numbers_are_no_times(tmp_path):
    assert table(tmp_path, "signer,age,text", "1,20,One.", "2,30,Two.") == [Cue("One."), Cue("Two.")]
    rows = ["1,5,0.5,2.5,2024-01-01 10:00,One.", "2,7,0.9,3.5,2024-01-01 10:05,Two."]
    assert table(tmp_path, "id,n_words,score,duration,saved,text", *rows) == [Cue("One."), Cue("Two.")]


def scaled(factor, shift=0):
    return [Cue(cue.text, tuple(factor * time + shift for time in cue.seconds)) for cue in TWO]


def test_the_unit_of_a_table():
    assert in_seconds(scaled(1000), 20, "a") == in_seconds(TWO, 20, "a") == in_seconds(TWO, 2, "a") == TWO
    for factor in (25, 60, 100, 1e6, 1 / 86400):
        assert all("other unit" in cue.problem for cue in in_seconds(scaled(factor), 20, "a")), factor


def test_a_broadcasters_clock():
    for hours in (1, 10):
        assert from_programme_start(scaled(1, 3600 * hours), 20, "a") == TWO
    assert from_programme_start([Cue("Title", (0, 1)), *scaled(1, 36_000)], 20, "a")[1:] == TWO
    late = scaled(1, 3600)
    assert from_programme_start(late, 7200, "a") == late
    assert from_programme_start(scaled(1000, 3600), 5000, "a") == scaled(1000)


@pytest.mark.parametrize(
    "remark", ["[NOT SURE WHERE]", "[INCORRECT]", "[INAPPROPRIATE SIGN]", "[not\nsure]", "[elsewhere]"]
)
def test_a_cue_with_a_remark_is_a_hint_but_no_label(read, remark):
    text = srt(f"The shop opens. {remark}", "[Ann] Come in. [laughs]")
    assert read(text) == [Cue("The shop opens.", (0, 2)), Cue("Come in.", (2, 4))]
    doubted, sound = read(text, labelled=True)
    assert (doubted.text, doubted.is_failure, sound.problem) == ("The shop opens.", False, None)
    assert "no label" in doubted.problem


@pytest.mark.parametrize("name", ["a.txt", "a.srt"])
def test_a_cue_that_is_only_a_remark_is_rejected_and_not_lost(read, name):
    lines = ["Hello.", "[NOT SURE WHERE]"]
    cues = read(srt(*lines) if name == "a.srt" else "\n".join(lines), name, sounds=True)
    assert [(cue.text, bool(cue.problem)) for cue in cues] == [("Hello.", False), ("[NOT SURE WHERE]", True)]
