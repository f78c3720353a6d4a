import csv
import io
from datetime import time

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.corpus.captions.tables import NoHeaderError, read_table
from sslsdata.corpus.captions.text import read_text, words_of
from sslsdata.corpus.captions.times import parse_seconds
from sslsdata.errors import BadFileError


def table(tmp_path, text):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode())
    return read_table(path, required={"video": ["video_name"], "text": ["sentence"]}, optional={"start": []})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["Grüße aus Köln.", "Ça va? Très bien, à bientôt…", "It’s “fine” – 5 €.", "¿Qué?", "Ja, süß!", "é", ""]
)
def test_usual_encodings_need_no_option(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(f"{text}\r\n".encode(encoding))
    assert read_text(tmp_path / "a") == text + "\n"


@pytest.mark.parametrize(
    "text",
    ["♪♪ ♪♪ ♪♪", "今日は晴れです。", "مرحبا بكم", "नमस्ते।", "😀😀😀", "Привет, мир.", "ÀÉÎ ÕÜ ÀÉÎ", "สวัสดี", "a→b ≠ ½"],
)
def test_utf8_is_never_taken_for_a_code_page(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode())
    assert read_text(tmp_path / "a") == read_text(tmp_path / "a", language="ru") == text


@pytest.mark.parametrize(
    ("encoding", "language", "text"),
    [
        ("windows-1251", "ru", "Сегодня будет дождь и ветер."),
        ("cp1254", "tr-TR", "Mağaza dokuzda açılıyor."),
        ("Shift-JIS", "jpn", "今日は晴れです。"),
        ("gbk", "zh-Hans", "今天天气很好。"),
        ("big5", "zh_TW", "今天天氣很好。"),
    ],
)
def test_a_code_page_is_named_or_follows_from_the_language(tmp_path, encoding, language, text):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a", language=language) == text
    assert read_text(tmp_path / "a", encoding=encoding, language="el") == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Да, привет."),
        ("cp1250", "Miłego dnia."),
        ("cp1254", "Mağaza."),
        ("cp949", "안녕하세요."),
        ("cp1256", "مرحبا"),
    ],
)
def test_another_code_page_is_not_taken_for_the_western_one(tmp_path, encoding, text):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    with pytest.raises(BadFileError, match=r"not Unicode.*--language or --encoding"):
        read_text(tmp_path / "a")


def test_a_named_encoding_wins_though_its_bytes_are_valid_utf8(tmp_path):
    (tmp_path / "a").write_bytes("今日は晴れです。".encode("iso2022_jp"))
    assert read_text(tmp_path / "a", encoding="iso2022_jp") == "今日は晴れです。"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "latin1", "mac-roman", "utf-32", "utf-8-sig", "cp850"])
def test_any_python_name_of_an_encoding_works(tmp_path, encoding):
    (tmp_path / "a").write_bytes("Schöne Grüße aus Köln".encode(encoding))
    assert read_text(tmp_path / "a", encoding=encoding) == "Schöne Grüße aus Köln"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[("12.5", 12.5), (" 12,5 ", 12.5), ("1:02.5", 62.5), ("00:01:02,500", 62.5), ("90:00", 5400), ("3 s", 3)],
        *[("1.250", 1.25), ("0,250", 0.25), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1 234,5", 1234.5), ("-1", -1)],
    ],
)
def test_times(text, seconds):
    assert parse_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "nan", "inf", "1e999", "1,250", "00:01:02:12", "1:75", "1:61:00", "1_0", "soon"])
def test_ambiguous_or_wrong_times_are_refused(text):
    with pytest.raises(BadFileError, match=repr(text)):
        parse_seconds(text)


def test_the_other_rows_decide_what_a_comma_means(tmp_path):
    assert table(tmp_path, "video;start;text\na;1,250;x")[0].seconds("start") == 1.25
    assert table(tmp_path, "video|start|text\na|1,250|x\na|2,5|y")[0].seconds("start") == 1.25
    assert table(tmp_path, "video;start;text\na;1,250;x\na;2.5;y")[0].seconds("start") == 1250
    with pytest.raises(BadFileError, match=r"line 2, column start: .*1250 or 1\.250"):
        table(tmp_path, "video|start|text\n3.1|1,250|x")[0].seconds("start")


@pytest.mark.parametrize(
    "text",
    [
        'video,text\na,"Yes, ""sure""."\nb,None\n',
        'video,text\na,Yes, "sure".\nb,None\n',
        'video, text\na, "Yes, ""sure""." \nb, None\n',
        '\ufeffsep=;\r\nMy captions;;\r\n;;\r\n Video Name ;SENTENCE;\r\na;"Yes, ""sure"".";\r\n;;\r\nb;None;\r\n',
        'id|text|video\r1|Yes, "sure".|a\r2|None|b',
        'video\ttext\na\tYes, "sure".\nvideo\ttext\nb\tNone',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    rows = table(tmp_path, text)
    assert [(row["video"], row["text"], row["start"]) for row in rows] == [("a", 'Yes, "sure".', ""), ("b", "None", "")]


def test_a_quotation_over_several_rows_swallows_none(tmp_path):
    rows = table(tmp_path, 'video\ttext\na\t"It was late.\nb\tWe left."\nc\t"Why," he asked.\nd\t"Open')
    assert [row["text"] for row in rows] == ['"It was late.', 'We left."', '"Why," he asked.', '"Open']
    assert [row.line for row in rows] == [2, 3, 4, 5]


@given(st.lists(st.text('ab ",;\n', min_size=1).map(str.strip).filter(bool), max_size=5), st.sampled_from("\t,;|"))
def test_what_a_spreadsheet_writes_is_read_back(tmp_path_factory, texts, delimiter):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerows([("video", "text"), *(("v", text) for text in texts)])
    assert [row["text"] for row in table(tmp_path_factory.getbasetemp(), written.getvalue())] == texts


def test_unclear_tables_name_the_cause(tmp_path):
    with pytest.raises(NoHeaderError, match=r"sentence.*'frame,x'"):
        table(tmp_path, "frame,x\n1,2")
    with pytest.raises(BadFileError, match="two columns named 'text'"):
        table(tmp_path, "video,text,Text\na,b,c")
    with pytest.raises(BadFileError, match="line 2, has more cells"):
        table(tmp_path, "video,start,text\na,1,5,Hello")


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if "Data" in sheets:
        book["Data"]["B6"].number_format = "h:mm"
    book.save(tmp_path / "a.XLSX")
    return read_table(tmp_path / "a.XLSX", required={"video": [], "text": []}, optional={"start": []})


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    rows = [["My captions"], ["Video", "Start", "Text"], [7, 1.25, 'Yes, "sure".\nGo.', "a remark"], []]
    rows += [["#NAME?", time(0, 1, 2, 500_000), "None"], ["b", time(1, 2), 42]]
    found = workbook(tmp_path, Notes=[["Read me"]], Data=rows)
    expected = [("7", 1.25, 'Yes, "sure".\nGo.'), ("#NAME?", 62.5, "None"), ("b", 62, "42")]
    assert [(row["video"], row.seconds("start"), row["text"]) for row in found] == expected
    with pytest.raises(BadFileError, match=r"several sheets \(One, Two\)"):
        workbook(tmp_path, One=rows, Two=rows)


@pytest.mark.parametrize(("name", "cause"), [("a.csv", "larger than 1,000 MB"), ("a.xlsx", "Excel"), ("a.ods", "Save")])
def test_a_table_that_is_too_large_or_of_another_kind(tmp_path, name, cause):
    with (tmp_path / name).open("wb") as file:
        file.truncate(1_000_000_001 if name == "a.csv" else 10)
    with pytest.raises(BadFileError, match=cause):
        read_table(tmp_path / name, required={"video": []})


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("Ça, c’est l'ÉTÉ!", "ca c'est l’ete", True),
        ("為什麼我們看著天氣？", "为什么我们看着天气", True),
        ("كَتَبَ", "كتب", True),
        ("काम", "कम", False),
        ("が", "か", False),
    ],
)
def test_the_words_that_are_compared(first, second, is_same):
    assert (words_of(first) == words_of(second)) == is_same
    assert words_of("आज मौसम, 晴れ") == ["आज", "मौसम", "晴", "れ"]
