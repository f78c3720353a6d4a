"""Each format gives the same cues, however its file was saved."""

import json
import struct

import pytest

from sslsdata.corpus.captions.cues import Cue
from sslsdata.corpus.captions.read import read_captions
from sslsdata.errors import BadFileError
from tests.corpus.captions.writing import texts

TWO = [Cue("Café & shop opens.", (1, 3)), Cue("We sell bread.", (4, 6))]
TTML = """<?xml version="1.0" encoding="utf-8"?>
<tt xmlns="http://www.w3.org/ns/ttml" xmlns:p="http://www.w3.org/ns/ttml#parameter" p:frameRate="25" p:tickRate="100">
<body><div begin="1s"><div>
<p begin="0s" dur="200t">Café &amp; <span>shop</span><br/>
  opens.</p>
<p><span begin="00:00:03:00" end="0:05,0">We sell bread.</span></p>
</div></div></body></tt>"""
SAMI = """<SAMI><HEAD><STYLE><!-- .ENCC { Name: English; lang: en-US; } --></STYLE></HEAD><BODY>
<SYNC Start=1000><P Class=ENCC ID=Source>Ann<P Class=ENCC>Café &amp; <i>shop</i><BR>opens.
<SYNC Start="3000"><P Class=ENCC>&nbsp;
<sync start=4000ms><p class=encc>We sell bread.</p></sync>
<SYNC Start=6000><P Class=ENCC>&nbsp;</BODY></SAMI>"""
SEGMENTS = [{"start": cue.seconds[0], "end": cue.seconds[1], "text": f" {cue.text}"} for cue in TWO]
CPP = [{"timestamps": {"from": f"0:0{s['start']},0", "to": f"0:0{s['end']},0"}, "text": s["text"]} for s in SEGMENTS]
EVENTS = [
    {"tStartMs": 0, "dDurationMs": 9000, "id": 1},
    {"tStartMs": 1000, "dDurationMs": 2000, "segs": [{"utf8": "Café & shop"}, {"utf8": "\nopens."}]},
    {"tStartMs": 3500, "aAppend": 1, "segs": [{"utf8": "\n"}]},
    {"tStartMs": 4000, "dDurationMs": 2000, "segs": [{"utf8": "We sell bread."}]},
]
FILES = {
    "a.ttml": TTML,
    "a.dfxp": TTML.replace("ns/ttml", "2006/10/ttaf1"),
    "html.ttml": TTML.replace("<span>shop</span><br/>\n  ", '<font color="red"><I>shop</I></font><BR/>'),
    "a.smi": SAMI,
    "a.sbv": "0:00:01.000,0:00:03.000\nCafé & shop[br]opens.\n\n0:00:04.000,0:00:06.000\nWe sell\nbread.\n",
    "a.json": json.dumps({"text": "", "segments": SEGMENTS}, ensure_ascii=False, indent=1),
    "hub.json": json.dumps({"chunks": [{"timestamp": cue.seconds, "text": cue.text} for cue in TWO]}),
    "cpp.json": json.dumps({"transcription": CPP}),
    "a.itt": TTML.replace("00:00:03:00", "00:00:03;00").replace("0:05,0", "00:00:05:000"),
    "a.json3": json.dumps({"events": EVENTS}, ensure_ascii=False),
    "a.srv3": '<timedtext><body><p t="1000" d="2000">Café &amp; shop opens.</p>\n'
    '<p t="4000" d="2000"><s>We</s><s t="200"> sell bread.</s></p></body></timedtext>',
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_same_cues(tmp_path, name):
    for saved_as, encoding, line_end in [
        (name, "utf-8", "\n"),
        (name.upper(), "utf-16", "\r\n"),
        (name, "cp1252", "\r"),
        (f"{name}.txt", "utf-8-sig", "\r\n"),
    ]:
        (tmp_path / saved_as).write_bytes(FILES[name].replace("\n", line_end).encode(encoding))
        assert read_captions(tmp_path / saved_as) == TWO, (saved_as, encoding)


@pytest.mark.parametrize("start", [None, float("nan")])
def test_a_segment_without_a_time_costs_only_itself(read, start):
    first, second = read(json.dumps([SEGMENTS[0] | {"start": start}, SEGMENTS[1]]), "a.json")
    assert "segment 1" in first.problem and second == TWO[1]


@pytest.mark.parametrize("tag", ["ko-KR", "kr-KR"])
def test_sami_in_two_languages_and_its_own_code_page(tmp_path, tag):
    syncs = "<SYNC Start=1000><P Class=KRCC>안녕하세요.<P Class=ENCC>Hello.<SYNC Start=9000><P Class=KRCC>&nbsp;"
    text = "<SAMI><STYLE>.KRCC { lang: ko-KR; } .ENCC { lang: en-US; }</STYLE><BODY>".replace("ko-KR", tag) + syncs
    (path := tmp_path / "a.smi").write_bytes(text.encode("cp949"))
    assert read_captions(path, language="ko") == [Cue("안녕하세요.", (1, 9))]
    assert texts(read_captions(path, language="en")) == ["Hello."]
    with pytest.raises(BadFileError, match=r"several languages \(en-us, k[or]-kr\)"):
        read_captions(path)


def test_sami_keeps_angle_brackets_that_are_no_tag(read):
    assert texts(read("<SAMI><SYNC Start=1000><P>영화 <기생충>을 <b>봤다.</b>", "a.smi")) == ["영화 <기생충>을 봤다."]


def test_sbv_text_may_begin_with_times_of_day(read):
    text = "10:30-11:00 is the break."
    assert read(f"0:00:01.000,0:00:03.000\n{text}", "a.sbv") == [Cue(text, (1, 3))]


def test_ttml_with_a_colon_before_its_milliseconds(read):
    text = '<tt><body><div><p begin="00:00:01:500" end="00:00:03:250">Hi.</p></div></body></tt>'
    assert read(text, "a.dfxp") == [Cue("Hi.", (1.5, 3.25))]


@pytest.mark.parametrize(
    ("declared", "used", "text"),
    [("gb2312", "gbk", "朱镕基来了。"), ("Shift_JIS", "cp932", "①です。"), ("EUC-KR", "cp949", "똠방각하.")],
)
def test_xml_holds_more_than_its_declared_encoding_has(tmp_path, declared, used, text):
    xml = (
        f'<?xml version="1.0" encoding="{declared}"?><tt><body><div><p begin="1s" end="3s">{text}</p></div></body></tt>'
    )
    (tmp_path / "a.ttml").write_bytes(xml.encode(used))
    assert read_captions(tmp_path / "a.ttml") == [Cue(text, (1, 3))]


@pytest.mark.parametrize("mode", ["nonDrop", "dropNTSC"])
@pytest.mark.parametrize("hour", [0, 1, 10])
def test_ttml_with_timecodes(read, mode, hour):
    settings = f'p:frameRate="30" p:frameRateMultiplier="1000 1001" p:timeBase="smpte" p:dropMode="{mode}"'
    body = f'<body><div><p begin="{hour:02}:00:01:12" end="{hour:02}:00:03:00">Hi.</p></div></body>'
    (cue,) = read(f'<tt xmlns:p="http://www.w3.org/ns/ttml#parameter" {settings}>{body}</tt>', "a.itt")
    assert cue.seconds == pytest.approx((3600 * hour + 1.4, 3600 * hour + 3), abs=0.05)


def scc(*lines):
    def words(text):
        data = bytes(each | 0x80 * (each.bit_count() % 2 == 0) for each in text.encode() + b"\0" * (len(text) % 2))
        return data.hex(" ", 2)

    return "Scenarist_SCC V1.0\n\n" + "".join(f"{time}\t{codes.format(words(text))}\n\n" for time, codes, text in lines)


@pytest.mark.parametrize("change", [str, str.upper, lambda text: text.replace("\t", "  ").replace("\n", " \r\n")])
@pytest.mark.parametrize(("hour", "mark"), [(0, ":"), (10, ":"), (1, ";")])
def test_scc(read, change, hour, mark):
    shown = (f"{hour:02}:00:01{mark}00", "94ae 9420 9470 {} 942f", "Hello.")
    (cue,) = read(change(scc(shown, (f"{hour:02}:00:03{mark}00", "942c", ""))), "a.scc")
    assert (cue.text, cue.seconds) == ("Hello.", pytest.approx((3600 * hour + 1.2, 3600 * hour + 3), abs=0.1))


def test_scc_that_rolls_up_gives_each_line_once(read):
    lines = ["THE SHOP OPENS", "AT NINE.", "WE SELL BREAD", "AND MILK."]
    text = scc(*((f"00:00:0{2 * at}:00", "9425 94ad 9470 {}", line) for at, line in enumerate(lines, start=1)))
    assert texts(read(text, "a.scc")) == ["THE SHOP OPENS AT NINE.", "WE SELL BREAD AND MILK."]


def test_ebu_stl(tmp_path):
    def block(number, start, end, text, is_comment=False, cumulative=0):
        times = 0, 0, start, 0, 0, 0, end, 0
        return struct.pack("<BH13B", 0, number, 255, cumulative, *times, 20, 2, is_comment) + text.ljust(112, b"\x8f")

    header = b"850STL25.0110009".ljust(238) + b"00003000030014023".ljust(786)
    blocks = block(1, 1, 3, b"\x0dCaf\xc2e & shop\x8a\x8aopens."), block(2, 3, 4, b"Check.", True)
    (path := tmp_path / "a.STL").write_bytes(data := header + b"".join(blocks) + block(3, 4, 6, b"We sell bread."))
    assert read_captions(path) == TWO
    path.write_bytes(header + block(1, 1, 8, b"Knock.", cumulative=1) + block(2, 4, 8, b"Who?", cumulative=3))
    assert read_captions(path) == [Cue("Knock.", (1, 4)), Cue("Who?", (4, 8))]
    path.write_bytes(data[:-50])
    with pytest.raises(BadFileError, match="EBU STL that cannot be read"):
        read_captions(path)


@pytest.mark.parametrize("name", ["a.txt", "a.srt"])
@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('{"title": "A shop."}', "JSON"),
        ('[\n "One.",\n "Two."\n]', "JSON"),
        ('{"text": "One."}\n{"text": "Two."}', "JSON"),
        ("<notes>\n<line>One.</line>\n</notes>", "XML"),
        ("<!DOCTYPE html>\n<p>One.<p>Two.", "XML"),
        (TTML[:-30], "XML"),
        ('<p begin="1">One.</p>\n<p begin="2">Two.</p>', "XML"),
        ("{\\RTF1 One.}", "RTF"),
        ("{\\rtf1\\ansi One.}", "RTF"),
    ],
)
def test_markup_is_never_taken_for_sentences(read, name, text, kind):
    with pytest.raises(BadFileError, match=f"is {kind}.*Save it as"):
        read(text, name)


@pytest.mark.parametrize("first", ["[Ann] Hello.", '["Why?"] he asked.', "{laughs} Hello.", "<i>Hello.</i>", "<3 you"])
def test_sentences_may_begin_with_brackets(read, first):
    assert texts(read(f"{first}\n<i>Bye.</i>", "a.txt")) == [first, "<i>Bye.</i>"]
