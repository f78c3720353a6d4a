import os
import unicodedata

import pytest

from sslsdata.corpus.folder import files as folder_files
from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.records import Clip, Span
from tests.corpus.miniatures import read_corpus

SRT = "1\n00:00:01,000 --> 00:00:02,000\n{}\n"


def measure(videos):
    """Every video lasts ten seconds, but for those that say they are broken."""
    return {
        name: BadFileError("unreadable video") if path and path.read_text() == "broken" else Clip(name, Span(0, 250))
        for name, path in videos.items()
    }


@pytest.fixture
def read(tmp_path):
    def read(videos, files, *, root=".", captions=None, **options):
        for name, text in (dict.fromkeys(videos, "") | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return read_corpus("folder", tmp_path / root, measure, captions=captions and tmp_path / captions, **options)

    return read


def texts(corpus):
    return {piece.video: [sentence.text for sentence in piece.sentences] for piece in corpus.pieces}


def rows(corpus):
    return [(row.video, row.text) for row in corpus.rejected]


@pytest.mark.parametrize(
    ("video", "caption"),
    [
        ("a.MP4", "a.SRT"),
        ("a.mp4", "a.en-US.srt"),
        ("a.mp4", "A.eng.sdh.srt"),
        ("a.mp4", "a.mp4.srt"),
        ("a.mp4", "a.srt.txt"),
        ("x/-srf.2020-03-13.webm", "x/-srf.2020-03-13.de.srt"),
        (unicodedata.normalize("NFD", "Köln/é.mp4"), "Köln/é.srt"),
        ("My talk [dQw4w9WgXcQ].mkv", "My talk [dQw4w9WgXcQ].en-orig.srt"),
        ("My talk [dQw4w9WgXcQ].mkv", "dQw4w9WgXcQ.en.srt"),
        ("videos/x/a.mp4", "subtitles/x/a.srt"),
        ("videos/5085.mp4", "subtitles/5085/signhd.vtt"),
        ("x/video.mp4", "x/captions.en.srt"),
        ("x/video.mp4", "x.srt"),
        ("a.fhls-1080p.mp4", "a.en.srt"),
    ],
)
def test_captions_are_found_by_name(read, video, caption):
    corpus = read([video], {caption: SRT.format("Hi.")})
    (piece,) = corpus.pieces
    assert piece.piece_id == piece.video == video.rpartition(".")[0]
    assert [(s.text, s.cue, s.label) for s in piece.sentences] == [("Hi.", Span(25, 50), None)]
    assert not corpus.rejected


def test_captions_never_go_to_a_namesake(read):
    files = {"a.1.txt": "One", "a.2.txt": "Two", "a.en.txt": "Three", "x/b.txt": "Four"}
    corpus = read(["a.mp4", "a.1.mp4", "a.en.mp4", "y/b.mp4"], files)
    assert texts(corpus) == {"a.1": ["One"], "a.en": ["Three"]}
    assert rows(corpus) == [("a", None), ("a.2", "Two"), ("x/b", "Four"), ("y/b", None)]


def test_a_word_in_brackets_is_no_id(read):
    files = {"Monday [interpreted].txt": "Lost", "Old title [76979871].txt": "Hi"}
    assert texts(read(["Tuesday [interpreted].mp4", "New [76979871].mp4"], files)) == {"New [76979871]": ["Hi"]}


def test_a_caption_folder_is_mirrored_or_flat(read):
    files = {"c/x/a.txt": "X", "c/y/a.txt": "Y", "c/b.txt": "B", "c/d.txt": "D", "v/x/b.txt": "Beside"}
    corpus = read([f"v/{name}.mp4" for name in ["x/a", "y/a", "x/b", "x/d", "y/d"]], files, root="v", captions="c")
    assert texts(corpus) == {"x/a": ["X"], "x/b": ["B"], "y/a": ["Y"]}
    assert rows(corpus) == [("d", "D"), ("x/d", None), ("y/d", None)]
    assert all("d.txt fits several videos" in row.reason for row in corpus.rejected)


def test_namesakes_are_not_compared_one_by_one(monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr(folder_files, "_folded", lambda name: calls.append(name) or name.casefold())
    names = folder_files.VideoNames([f"id{number}/video" for number in range(300)], tmp_path)
    for number in range(300):
        assert names.match(f"all/ID{number}/Video.mp4", any_folder=True).videos == (f"id{number}/video",)
    assert len(calls) < 20 * 300


def test_a_table_of_all_videos_may_be_saved_as_text(read):
    assert texts(read(["a.mp4", "b.mp4"], {"all.txt": "video\ttext\na\tA.\nb\tB."})) == {"a": ["A."], "b": ["B."]}


def test_rival_captions_need_a_choice(read):
    files = {"a.en-GB.srt": SRT.format("Hi."), "a.de.srt": SRT.format("Hallo."), "a.txt": "Plain"}
    (row,) = read(["a.mp4"], files).rejected
    assert all(part in row.reason for part in [*files, "--language (de, en-GB)", "--caption-format (srt, txt)"])
    for options, text in [({"language": "en"}, "Hi."), ({"caption_format": "TXT"}, "Plain")]:
        corpus = read([], {}, **options)
        assert (texts(corpus), corpus.rejected) == ({"a": [text]}, ())
    assert texts(read(["b.mp4"], {"b.txt": "Only"}, language="de", caption_format="srt")) == {
        "a": ["Hallo."],
        "b": ["Only"],
    }
    (row,) = read(["c.mp4"], {"c.de.txt": "Hallo", "c.fr.docx": ""}, language="fr").rejected
    assert "no captions for --language fr" in row.reason and "c.fr.docx is of a format" in row.reason


def test_rare_formats_and_other_json_are_no_rivals(read):
    whisper = '{"segments": [{"start": 1, "end": 2, "text": "Heard."}]}'
    files = {"a.srt": SRT.format("Hi."), "a.json": whisper, "b.json": whisper, "c.json": '{"fps": 25}', "d.json": "{}"}
    corpus = read(["a.mp4", "b.mp4", "c.mp4"], files)
    assert [(piece.texts, piece.caption_kind) for piece in corpus.pieces] == [
        (["Hi."], "manual"),
        (["Heard."], "automatic"),
    ]
    (row,) = corpus.rejected
    assert row.code == Cause.NO_CAPTIONS and "c.json is of a format that is not read" in row.reason


def test_table_cells_name_videos_in_many_ways(read):
    table = (
        "Video;Start (s);End (s);Text\nx\\a.mp4;3,5;4;Two. Three\na;1;2;One\nD:\\data\\b.1.MP4;;;B\ngone;;;Lost\n;;;Who"
    )
    corpus = read(["x/a.mp4", "b.1.mp4"], {"all.csv": table})
    assert texts(corpus) == {"b.1": ["B"], "x/a": ["One", "Two. Three"]}
    assert corpus.pieces[1].sentences[1].cue == Span(88, 100)
    assert rows(corpus) == [("all.csv", "Who"), ("gone", "Lost")]


def test_a_table_speaks_of_its_own_folder(read):
    files = {"x/t.csv": "video,text\na,X\nb,Lost", "y/a.tsv": "start_ms\tend_ms\ttext\n1000\t2000\tY"}
    corpus = read(["x/a.mp4", "y/a.mp4", "y/b.mp4"], files)
    assert texts(corpus) == {"x/a": ["X"], "y/a": ["Y"]}
    assert corpus.pieces[1].sentences[0].cue == Span(25, 50)
    assert rows(corpus) == [("b", "Lost"), ("y/b", None)]


def test_rows_of_two_recordings_are_not_merged(read):
    corpus = read(["a.mp4"], {"t.csv": "video,text\nx/a,X\ny/a,Y"})
    assert not corpus.pieces
    assert "rows for x/a" in corpus.rejected[0].reason


def test_every_sentence_is_kept_or_rejected_with_its_cause(read):
    times = "start,end,text\n1,1,Instant\n2,x,Typo\n3,,Open\n4,5,[Music]\n9,12,Over\n10,11,Late\n90000,90001,Never"
    files = {"a.csv": times, "b.mp4": "broken", "b.txt": "One\nTwo", "d.srt": "\n", "e.txt": "Twin", "f.vtt": "junk"}
    corpus = read(["a.mp4", "c.mp4", "d.mp4", "e.mp4", "e.mkv", "f.mp4"], files)
    (piece,) = corpus.pieces
    assert [(s.index, s.text, s.cue) for s in piece.sentences] == [
        (0, "Instant", Span(25, 26)),
        (4, "Over", Span(225, 300)),
        (5, "Late", Span(250, 275)),
    ]
    expected = [
        ("a", "Typo", "line 3, column end"),
        ("a", "Open", "has no end"),
        ("a", "[Music]", "sound tag"),
        ("a", "Never", "past the end"),
        ("b", "One", "unreadable"),
        ("b", "Two", "unreadable"),
        ("c", None, "no captions"),
        ("d", None, "d.srt is empty"),
        ("e", "Twin", "e.mkv and e.mp4"),
        ("f", None, "f.vtt has no line"),
    ]
    assert rows(corpus) == [row[:2] for row in expected]
    assert all(cause in row.reason for row, (*_, cause) in zip(corpus.rejected, expected, strict=True))
    assert [row.text for row in corpus.rejected if not row.failed] == ["[Music]"]


def test_labelled_times_are_labels_only(read):
    files = {"a.csv": "start,end,text\n0,3,A\n2,6,B\n4,5,Inside\n,,Untimed", "b.srt": SRT.format("One. Two.")}
    corpus = read(["a.mp4", "b.mp4"], files, labelled=True)
    sentences = [(s.text, s.cue, s.label) for piece in corpus.pieces for s in piece.sentences]
    assert sentences == [("A", None, Span(0, 62)), ("B", None, Span(62, 150)), ("One. Two.", None, Span(25, 50))]
    assert rows(corpus) == [("a", "Inside"), ("a", "Untimed")]


def test_paperwork_hidden_files_and_outputs_are_passed_over(read, tmp_path):
    others = ["README.txt", "LICENSE.txt", "._a.txt", "work/workspace.json", "out/.sslsdata-export"]
    files = {"a.txt": "Hi", "notes.txt": "Notes", "a.csv": "frame,x\n1,2", "signers.csv": "video,age\na,30"}
    videos = ["a.mp4", "notes.mp4", "._a.mp4", ".cache/b.mp4", "work/clips/c.mp4", "out/d.mp4"]
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "up").symlink_to(tmp_path.parent)
    (tmp_path / "self").symlink_to(tmp_path / "self")
    corpus = read(videos, dict.fromkeys(others, "Words") | files)
    assert (texts(corpus), corpus.rejected) == ({"a": ["Hi"], "notes": ["Notes"]}, ())


def test_a_table_with_other_headings_is_named_when_captions_are_missing(read):
    (row,) = read(["a.mp4"], {"all.csv": "film,words\na,Hi"}).rejected
    assert "all.csv has no header row" in row.reason


def test_pictures_and_descriptions_are_not_to_be_saved_as_captions(read):
    (row,) = read(["a.mp4"], dict.fromkeys(["a.webp", "a.JPG", "a.description", "a.m4a"], "")).rejected
    assert row.code == Cause.NO_CAPTIONS and "Save it" not in row.reason


def test_linked_folders_are_read_once(read, tmp_path):
    read(["v/real/a.mp4", "disk/b.mp4"], {"v/real/a.txt": "A", "disk/b.txt": "B"})
    (tmp_path / "v/alias").symlink_to(tmp_path / "v/real")
    (tmp_path / "v/more").symlink_to(tmp_path / "disk")
    assert texts(read([], {}, root="v")) == {"more/b": ["B"], "real/a": ["A"]}


def test_one_video(read):
    files = {"x/a.txt": "A", "x/a.en.txt": "Other", "x/gone.txt": "Lost", "words.txt": "Given"}
    files["t.csv"] = "video,text\nx/a,Row\ny/a,Other"
    for captions, text in [(None, "A"), ("words.txt", "Given"), ("t.csv", "Row")]:
        corpus = read(["x/a.mp4", "x/a.en.mp4"], files, root="x/a.mp4", captions=captions)
        assert (texts(corpus), corpus.rejected) == ({"a": [text]}, ())


def test_features_stand_in_for_videos_and_only_wanted_videos_are_measured(tmp_path):
    for name in ["a.txt", "b.txt", "b.mp4", "c.mp4"]:
        (tmp_path / name).write_text("Hi")
    calls = []

    def recording(videos):
        calls.append(videos)
        return measure(videos)

    for name in ("a.npy", "b.npy"):
        (tmp_path / name).touch()
    assert texts(read_corpus("folder", tmp_path, recording, features=tmp_path)).keys() == {"a", "b"}
    assert calls == [{"a": None, "b": tmp_path / "b.mp4"}]
    assert texts(read_corpus("folder", tmp_path, measure, uncaptioned=True)) == {"b": ["Hi"], "c": []}


def test_features_may_lie_in_other_subfolders(read, tmp_path):
    assert texts(read([], {"a.txt": "Hi", "f/train/a.npy": ""}, features=tmp_path / "f")) == {"train/a": ["Hi"]}
    corpus = read(["a.mp4"], {}, features=tmp_path / "f")
    assert (texts(corpus), corpus.rejected) == ({"a": ["Hi"]}, ())


def test_a_name_that_is_not_unicode_is_rejected_in_printable_form(read):
    name = os.fsdecode(b"caf\xe9")
    try:
        (row,) = read([f"{name}.mp4"], {f"{name}.txt": "Hi"}).rejected
    except OSError:
        pytest.skip("this file system takes Unicode names only")
    assert (row.video, row.text) == ("caf\\xe9", "Hi")
    assert "not valid Unicode" in row.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"root": "empty"}, r"no videos in .*\.mp4"),
        ({"root": "absent"}, "does not exist"),
        ({"root": "a.txt"}, "is a caption file"),
        ({"captions": "absent"}, "does not exist"),
        ({"captions": "a.mp4"}, "not of a known format"),
        ({"captions": "empty/t.csv"}, "no header row"),
        ({"encoding": "klingon"}, "--encoding klingon"),
        ({"encoding": "base64"}, "--encoding base64"),
        ({"caption_format": "doc"}, "Choose from txt, srt"),
    ],
)
def test_wrong_calls(read, options, message):
    with pytest.raises(UsageError, match=message):
        read(["a.mp4"], {"a.txt": "Hi", "empty/t.csv": "x,y"}, **options)


def test_the_excerpts_read_alike_from_text_and_from_their_table(shared):
    excerpts = shared / "data/excerpts"
    plain = read_corpus("folder", excerpts / "videos", lambda names: {n: Clip(n, Span(0, 9000)) for n in names})
    clips = {piece.video: piece.clips[0] for piece in plain.pieces}
    timed = read_corpus("folder", excerpts / "videos", lambda _: clips, captions=excerpts / "truth.tsv", labelled=True)
    assert texts(plain) == texts(timed)
    assert sum(map(len, texts(plain).values())) == 121
