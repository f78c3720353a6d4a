"""Folders as yt-dlp leaves them, and videos that carry their own subtitles."""

import shutil
import subprocess

import av
import numpy as np
import pytest

from sslsdata.corpus.captions.read import is_automatic
from tests.corpus.captions.writing import srt
from tests.running import add_video, cut, rows
from tests.video.muxing import mux

AUTOMATIC = "WEBVTT\n\n00:00:01.000 --> 00:00:03.000\n \nthe<00:00:01.500><c> machine</c><00:00:02.000><c> heard</c>\n"
SCROLLING = srt((1, 3, "the machine heard"), (3, 3.01, "the machine heard"))
ASS = (
    "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
    "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
    "Dialogue: 0,0:00:03.00,0:00:05.00,Default,,0,0,0,,{\\i1}Grüße,{\\i0}\\Nif a < b.\n"
)


def pairs(tmp_path, *options, status=0):
    cut(tmp_path / "in", tmp_path / "work", "--no-clips", "--decoder", "cues", *options, status=status)
    return rows(tmp_path / "work")


def saved(folder, **files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("files", "language", "expected"),
    [
        ({"en.srt": "English.", "ase.srt": "Signed."}, "en,ase", ("English.", "manual")),
        ({"de.srt": "Deutsch.", "ase.srt": "Signed."}, "en, ase", ("Signed.", "manual")),
        ({"en.vtt": AUTOMATIC, "ase.srt": "Signed."}, "en,ase", ("Signed.", "manual")),
        ({"en.srt": SCROLLING, "en-GB.srt": "British."}, "en", ("British.", "manual")),
        ({"en.auto.srt": "Heard.", "eng.srt": "Written."}, "en", ("Written.", "manual")),
        ({"en.vtt": AUTOMATIC, "de.srt": "Deutsch."}, "en,ase", ("the machine heard", "automatic")),
        ({"en-orig.srt": "Heard.", "fr.vtt": AUTOMATIC}, None, ("Heard.", "automatic")),
    ],
)
def test_the_best_captions_are_chosen_and_recorded(tmp_path, files, language, expected):
    add_video(tmp_path / "in", "a", None)
    saved(tmp_path / "in", **{f"a.{name}": text if "-->" in text else srt(text) for name, text in files.items()})
    (pair,) = pairs(tmp_path, *(["--language", language] if language else []))
    assert (pair["text"], pair["caption_kind"]) == expected


def test_real_captions_are_told_apart(shared):
    names = ("rolling_demo", "youtube_dl", "youtube_asl_sample")
    assert [is_automatic(shared / f"data/captions/{name}.vtt") for name in names] == [True, True, False]


def test_unfinished_downloads_are_reported(tmp_path):
    add_video(tmp_path / "in", "a", None)
    files = {"a.srt": srt("A."), "a.de.vtt.part": "", "b.f137.mp4.part": "", "b.en.srt": srt("B."), "c.webm.part": ""}
    saved(tmp_path / "in", **files)
    assert [pair["text"] for pair in pairs(tmp_path, status=1)] == ["A."]
    rejected = rows(tmp_path / "work", "rejected")
    assert [(row["text"], row["failed"]) for row in rejected] == [(None, False), ("B.", True), (None, True)]
    assert all(".part is an unfinished download" in row["reason"] for row in rejected)


def test_the_sound_of_an_unmerged_download_is_no_rival(tmp_path):
    add_video(tmp_path / "in", "A [abcDEF12345].f137", None)
    with av.open(str(tmp_path / "in/A [abcDEF12345].f251.webm"), "w") as container:
        stream = container.add_stream("libopus", rate=48_000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 9600), np.int16), format="s16", layout="mono")
        silence.rate = 48_000
        container.mux([*stream.encode(silence), *stream.encode(None)])
    saved(tmp_path / "in", **{"A [abcDEF12345].en.srt": srt("Hi.")})
    assert [(pair["video"], pair["text"]) for pair in pairs(tmp_path)] == [("A [abcDEF12345].f137", "Hi.")]


@pytest.mark.parametrize(("container", "kind"), [("mkv", "srt"), ("mkv", "ass"), ("webm", "vtt")])
def test_a_track_is_read_once_where_there_is_no_file(tmp_path, monkeypatch, container, kind):
    text = srt((3, 5, "<i>Grüße,</i>\nif a < b."))
    saved(tmp_path, **{"t.srt": text, "t.ass": ASS, "t.vtt": "WEBVTT\n\n" + text.replace(",0", ".0")})
    delay = 2 * (container == "mkv")
    mux(tmp_path / f"in/a.{container}", 150, picture_start=delay, tracks=[(tmp_path / f"t.{kind}", {})])
    for _ in range(2):
        (pair,) = pairs(tmp_path)
        assert (pair["start"] + delay, pair["end"] + delay, pair["text"]) == (3, 5, "Grüße, if a < b.")
        monkeypatch.delattr("sslsdata.corpus.measure.read_tracks", raising=False)
    saved(tmp_path / "in", **{"a.srt": srt((3, 5, "From the file."))})
    assert [pair["text"] for pair in pairs(tmp_path)] == ["From the file."]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="PyAV cannot convert subtitles for MP4")
def test_the_track_of_an_mp4(tmp_path):
    saved(tmp_path, **{"t.srt": srt((1, 3, "<i>Grüße</i> aus"), (3, 5, "Köln."))})
    (tmp_path / "in").mkdir()
    inputs = ["-i", add_video(tmp_path, "plain", None), "-i", tmp_path / "t.srt"]
    subprocess.run(["ffmpeg", "-v", "error", *inputs, "-c:s", "mov_text", tmp_path / "in/a.mp4"], check=True)
    assert [(pair["start"], pair["end"], pair["text"]) for pair in pairs(tmp_path)] == [(1, 5, "Grüße aus Köln.")]


def test_tracks_are_chosen_by_language(tmp_path):
    saved(tmp_path, **{"en.srt": srt("Hello."), "de.srt": srt("Hallo.")})
    languages = [(tmp_path / "en.srt", {"language": "eng"}), (tmp_path / "de.srt", {"language": "ger"})]
    mux(tmp_path / "in/a.mkv", 100, tracks=languages)
    assert not pairs(tmp_path, status=1)
    assert "--language (de, en)" in rows(tmp_path / "work", "rejected")[0]["reason"]
    assert [pair["text"] for pair in pairs(tmp_path, "--language", "fr,de")] == ["Hallo."]


def test_a_track_of_pictures_gets_a_message(tmp_path):
    # Two segments of a Blu-ray's subtitles, each of which only ends a display set.
    segments = (b"PG" + (90_000 * second).to_bytes(4) * 2 + b"\x80\0\0" for second in (1, 2))
    (tmp_path / "t.sup").write_bytes(b"".join(segments))
    mux(tmp_path / "in/a.mkv", 100, tracks=[(tmp_path / "t.sup", {})])
    assert not pairs(tmp_path, status=1)
    assert "holds pictures of text" in rows(tmp_path / "work", "rejected")[0]["reason"]
