"""Folders as yt-dlp leaves them, and videos that carry their own subtitles."""

import json
import shutil
import subprocess

import av
import numpy as np
import pytest

from sslsdata.corpus.folder.downloads import has_machine_marks
from sslsdata.errors import Cause
from sslsdata.records import Clip, Span
from sslsdata.store.workspace import Workspace
from tests.corpus.captions.writing import srt
from tests.corpus.miniatures import lasting, read_corpus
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


@pytest.mark.parametrize(
    ("tag", "kind"),
    [
        *((tag, "automatic") for tag in ["en-de", "zh-Hans-en", "de-en-GB", "en-x-autogen", "fr"]),
        *((tag, "manual") for tag in ["en-GB", "de-DE", "de-de", "pt-br", "es-419", "zh-Hans", "it"]),
    ],
)
def test_machine_captions_by_their_tag_or_the_info(tmp_path, tag, kind):
    info = json.dumps({"subtitles": {"it": []}, "automatic_captions": {"it": [], "fr": []}})
    saved(tmp_path, **{"a.mp4": "", f"a.{tag}.srt": srt("Hi."), "a.info.json": info})
    assert read_corpus("folder", tmp_path, lasting(9)).pieces[0].caption_kind == kind


@pytest.mark.parametrize(("text", "title"), [(SCROLLING, "English"), (srt("Hi."), "English from German")])
def test_machine_captions_inside_the_video(tmp_path, text, title):
    saved(tmp_path, **{"t.srt": text})
    mux(tmp_path / "in/a.mkv", 100, tracks=[(tmp_path / "t.srt", {"title": title})])
    assert [pair["caption_kind"] for pair in pairs(tmp_path)] == ["automatic"]


WHOLE = "Shop [dQw4w9WgXcQ]"
SUBTITLES = srt((1, 3, "One."), (9, 12, "Edge."), (13, 15, "Two."), (22, 24, "Three."))


def parts(folder, lengths, info, captions=None):
    """The section's start and each sentence's start in seconds, by video, and the texts that were rejected."""
    saved(folder, **{f"{name}.mp4": "" for name in lengths}, **captions or {f"{WHOLE}.en.srt": SUBTITLES})
    saved(folder, **{f"{WHOLE}.info.json": json.dumps(info)} if info else {})
    corpus = read_corpus("folder", folder, lambda names: {n: Clip(n, Span(0, 25 * lengths[n])) for n in names})
    found = [(p.origin.section_start, {s.text: s.cue.start / 25 for s in p.sentences}) for p in corpus.pieces]
    return found, corpus.rejected


@pytest.mark.parametrize(("length", "start"), [(9, 11), (10, 10)], ids=["exact", "from a key frame"])
def test_a_section_takes_its_part_of_the_subtitles(tmp_path, length, start):
    found, rejected = parts(tmp_path, {WHOLE: length}, {"section_start": 11, "section_end": 20})
    assert found == [(start, {"Two.": 13 - start})]
    assert [(row.text, row.failed) for row in rejected] == [("One.", False), ("Edge.", False), ("Three.", False)]


def test_captions_that_were_made_for_a_section_are_not_shifted(tmp_path):
    own = {f"{WHOLE}.en.srt": srt((1, 3, "Own."))}
    assert parts(tmp_path, {WHOLE: 9}, {"section_start": 11, "section_end": 20}, own) == ([(11, {"Own.": 1})], ())


@pytest.mark.parametrize(("video", "info"), [("videos", "info"), ("media", "metadata"), ("talks", "other")])
def test_a_section_s_info_is_found_in_another_folder(tmp_path, video, info):
    for folder in (video, info):
        (tmp_path / folder).mkdir()
    files = {
        f"{video}/{WHOLE}.en.srt": SUBTITLES,
        f"{info}/{WHOLE}.info.json": json.dumps({"section_start": 11, "section_end": 20}),
    }
    assert parts(tmp_path, {f"{video}/{WHOLE}": 9}, None, files)[0] == [(11, {"Two.": 2})]


def test_chapters_share_the_subtitles_of_the_whole(tmp_path):
    chapters = {f"Shop - 00{number} Part [dQw4w9WgXcQ]": 10 for number in (1, 2)}
    found, rejected = parts(tmp_path, chapters, None)
    assert not found and all("--write-info-json" in row.reason for row in rejected)
    info = {"chapters": [{"start_time": start, "end_time": start + 10} for start in (0, 10, 20)]}
    found, rejected = parts(tmp_path, chapters, info)
    assert found == [(0, {"One.": 1}), (10, {"Two.": 3})]
    assert [(row.text, row.code) for row in rejected] == [(text, Cause.OUTSIDE_SECTION) for text in ("Edge.", "Three.")]
    beside, rejected = parts(tmp_path, chapters | {WHOLE: 30}, info)
    assert (beside[:2], len(beside[2][1]), rejected) == (found, 4, ())


def test_chapters_with_restricted_file_names(tmp_path):
    info = json.dumps({"chapters": [{"start_time": 0, "end_time": 10}, {"start_time": 10, "end_time": 20}]})
    files = {"Shop-[dQw4w9WgXcQ].en.srt": SUBTITLES, "Shop-[dQw4w9WgXcQ].info.json": info}
    assert parts(tmp_path, {"Shop-002-Part-[dQw4w9WgXcQ]": 10}, None, files)[0] == [(10, {"Two.": 3})]


def test_the_info_of_another_section_is_refused(tmp_path):
    found, rejected = parts(tmp_path, {WHOLE: 5}, {"section_start": 11, "section_end": 25, "duration": 30})
    assert not found and "it lasts 5 s" in rejected[0].reason


def test_features_are_matched_by_the_id(tmp_path):
    add_video(tmp_path / "in", WHOLE, ["Hi."], frames=50)
    np.save(tmp_path / "in/dQw4w9WgXcQ.npy", np.ones((50, 4)))
    cut(tmp_path / "in", tmp_path / "work", "--features", tmp_path / "in", "--no-clips", "--decoder", "proportional")
    (piece,) = rows(tmp_path / "work", "pieces")
    assert piece["video"] == WHOLE and "dQw4w9WgXcQ.npy" in str(piece["clips"])
    cut(None, tmp_path / "work", "--features", "none", "--no-clips", "--decoder", "proportional")
    assert Workspace.at(tmp_path / "work").record.features is None


def test_real_captions_are_told_apart(shared):
    names = ("rolling_demo", "youtube_dl", "youtube_asl_sample")
    assert [has_machine_marks(shared / f"data/captions/{name}.vtt") for name in names] == [True, True, False]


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


def test_a_track_of_images_gets_a_message(tmp_path):
    # Two segments of a Blu-ray's subtitles, each of which only ends a display set.
    segments = (b"PG" + (90_000 * second).to_bytes(4) * 2 + b"\x80\0\0" for second in (1, 2))
    (tmp_path / "t.sup").write_bytes(b"".join(segments))
    mux(tmp_path / "in/a.mkv", 100, tracks=[(tmp_path / "t.sup", {})])
    assert not pairs(tmp_path, status=1)
    assert "holds images of text" in rows(tmp_path / "work", "rejected")[0]["reason"]
