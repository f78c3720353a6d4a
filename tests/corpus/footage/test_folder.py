"""Identities, copies, splits, exclusions and provenance, as `segment-corpus` gives them."""

import json
import shutil

import av
import pytest

from sslsdata import PairDataset
from sslsdata.corpus.captions import text
from sslsdata.corpus.footage import fingerprints
from sslsdata.corpus.footage.fingerprints import Fingerprints
from sslsdata.video import timeline
from sslsdata.video.write import write_video
from tests.exports.corpus import export
from tests.footage import TEXTS, add_signer, pictures, rename
from tests.review.decisions import fixed, take_in
from tests.running import cut, rows, sslsdata, write_splits

QUICK = ("--decoder", "cues", "--no-clips")


@pytest.fixture
def videos(tmp_path):
    for seed, name in enumerate("abc"):
        add_signer(tmp_path / "all/videos", name, seed)
    return tmp_path / "all/videos"


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


def column(work, name):
    return {pair["video"]: pair[name] for pair in rows(work)}


def placed(work):
    return {(pair["id"], pair["split"], pair["start"], pair["end"]) for pair in rows(work)}


def correct(work, video):
    decision = {"video": video, "text": TEXTS[0], "verdict": "moved", "start": 0.2, "end": 1.0}
    (work / "r.json").write_text(json.dumps({"sslsdata": "review", "format_version": 1, "decisions": [decision]}))
    take_in(work, work / "r.json")


def test_renaming_and_naming_the_parent_change_and_compute_nothing(videos, work, tmp_path, monkeypatch):
    decodes, read = [], fingerprints.read_frames
    monkeypatch.setattr(fingerprints, "read_frames", lambda *clips, **how: decodes.append(1) or read(*clips, **how))
    assert "scored 3 videos" in cut(videos, work)
    assert len(decodes) == 3
    correct(work, "a")
    sslsdata("extract-features", "--backbone", "motion", "-w", work, "--workers", 1)
    before, clips = placed(work), set(column(work, "clip").values())

    for old, new in (("a", "deep/Ä"), ("b", "a"), ("c", "b")):
        rename(videos, old, new)
    assert "scored 0 videos, cut 0 and wrote 0 clips" in cut(videos.parent, work)
    assert (placed(work), set(column(work, "clip").values()), len(decodes)) == (before, clips, 3)
    assert [pair["video"] for pair in rows(work) if pair["corrected"]] == ["videos/deep/Ä"]
    assert fixed(work) == {0: (0.2, 1.0)}
    assert "0 pieces computed, 3 reused" in sslsdata("extract-features", "--backbone", "motion", "-w", work)
    cut(videos, tmp_path / "fresh", *QUICK)
    assert {each[:2] for each in placed(tmp_path / "fresh")} == {each[:2] for each in before}


def test_a_run_with_no_change_reads_no_video_fingerprint_or_side_file(videos, work, tmp_path, monkeypatch):
    add_signer(videos, "again", 0, size=(96, 72), id="x1", license="CC0", formats=["many"] * 10_000)
    for path in list(videos.glob("*.tsv")):
        path.rename(path.with_suffix(".txt")).write_text("\n".join(TEXTS))
    add_signer(tmp_path / "theirs", "x", 1, size=(48, 36))
    cut(tmp_path / "theirs", tmp_path / "other", *QUICK)
    calls = []
    for owner, name in ((av, "open"), (Fingerprints, "read"), (text, "_encoding")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, real=real, **how: calls.append(real) or real(*given, **how))
    assert "Copies of other videos: 1" in cut(videos, work, "--exclude", tmp_path / "other")
    assert len(set(calls)) == 3
    calls.clear()
    timeline._file_timeline.cache_clear()  # As in a new process.
    cut(videos, work)
    sslsdata("status", "-w", work)
    export("csv", tmp_path / "out", work)
    assert calls == []

    (videos / "again.info.json").write_text((videos / "again.info.json").read_text().replace("CC0", "MIT"))
    cut(videos, work)
    assert column(work, "licence")["again"] == "MIT"


def test_identical_files_keep_their_own_ids_and_corrections(videos, work):
    for name in "def":
        for suffix in ("mp4", "tsv"):
            shutil.copy(videos / f"a.{suffix}", videos / f"{name}.{suffix}")
    cut(videos, work, *QUICK)
    correct(work, "d")
    correct(work, "e")
    before = placed(work)
    rename(videos, "a", "z")
    cut(videos.parent, work, *QUICK)
    assert placed(work) == before
    assert [pair["video"] for pair in rows(work) if pair["corrected"]] == ["videos/d", "videos/e"]


def test_a_correction_follows_a_video_that_is_downloaded_anew_under_another_title(tmp_path, work):
    add_signer(tmp_path / "v", "Old [abcDEF12345]", 0)
    cut(tmp_path / "v", work, *QUICK)
    correct(work, "Old [abcDEF12345]")
    shutil.rmtree(tmp_path / "v")
    add_signer(tmp_path / "v", "New [abcDEF12345]", 0, size=(96, 72))
    cut(tmp_path / "v", work, *QUICK)
    assert fixed(work) == {0: (0.2, 1.0)}
    assert rows(work, "rejected") == []


def test_a_video_that_comes_back_under_another_name_is_no_longer_gone(videos, work):
    cut(videos, work, *QUICK)
    rename(videos, "a", ".away/a")
    assert "gone since an earlier run" in cut(videos, work, *QUICK)
    (videos / ".away").rename(videos / "back")
    cut(videos, work, *QUICK)
    assert (len(rows(work)), rows(work, "rejected")) == (9, [])


def test_an_excerpt_never_takes_the_place_of_the_whole(tmp_path, work):
    add_signer(tmp_path / "v", "whole", 0, frames=400)
    write_video(add_signer(tmp_path / "v", "excerpt", 0), pictures(0, 400)[100:200])
    cut(tmp_path / "v", work, *QUICK)
    assert column(work, "duplicate_of") == {"excerpt": "whole", "whole": None}


def test_identical_files_are_cut_in_one_split_and_exported_once(videos, work, tmp_path):
    for number in range(11):
        for suffix in ("mp4", "tsv"):
            shutil.copy(videos / f"a.{suffix}", videos / f"a{number}.{suffix}")
    assert "Copies of other videos: 11" in cut(videos, work, *QUICK)
    assert len({pair["id"] for pair in rows(work)}) == 14 * 3
    assert len({split for video, split in column(work, "split").items() if video[0] == "a"}) == 1
    assert column(work, "duplicate_of") == {f"a{number}": "a" for number in range(11)} | dict.fromkeys("abc")
    assert "Exported 9 pairs" in export("csv", tmp_path / "one", work)
    assert "Exported 42 pairs" in export("csv", tmp_path / "all-of", work, "--keep-duplicates")
    assert "Exported 42 pairs" in export("srt", tmp_path / "srt", work)
    assert (len(PairDataset(work)), len(PairDataset(work, keep_duplicates=True))) == (9, 42)


@pytest.mark.parametrize("command", [("segment-corpus", *QUICK), ("segment-corpus",), ("build-benchmark", "folder")])
def test_a_later_copy_joins_its_original_even_when_that_has_gone(videos, work, tmp_path, command):
    def run(*options):
        sslsdata(*command, videos, "-w", work, "--workers", 1, *options)
        return {row["video"]: (row["split"], row["duplicate_of"]) for row in rows(work, "pieces")}

    run("--splits", write_splits(tmp_path, {"a": "test", "b": "dev", "c": "train"}))
    add_signer(videos, "small a", 0, skip=21, size=(48, 36), texts=["Other words."])
    add_signer(videos, "large c", 2, size=(96, 72))
    add_signer(videos, "small b", 1, skip=10, size=(48, 36))
    for path in videos.glob("b.*"):
        path.unlink()
    assert run() == {
        "a": ("test", None),
        "small a": ("test", "a"),
        "small b": ("dev", None),
        "c": ("train", "large c"),
        "large c": ("train", None),
    }


def test_channels_stay_together_and_groups_take_their_place(tmp_path, work):
    for at in range(24):
        add_signer(tmp_path / "v", f"v{at}", at, frames=25, texts=TEXTS[:1], id=f"id{at}", channel=f"c{at % 12}")
    cut(tmp_path / "v", work, *QUICK)
    assert len({(pair["channel"], pair["split"]) for pair in rows(work)}) == 12
    assert len(set(column(work, "split").values())) == 3
    (tmp_path / "v/signers.csv").write_text("Video ID;Signer\n" + "".join(f"id{at};S{at // 6}\n" for at in range(24)))
    cut(None, work, *QUICK, "--splits", tmp_path / "v/signers.csv")
    assert len({(int(video[1:]) // 6, split) for video, split in column(work, "split").items()}) == 4


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("video,split\na,tset", "line 2: the split is 'tset'"),
        ("video,split\na,test\na.mp4,train", "line 3: an earlier row"),
        ("video,split,signer\na,test,Jo\nb,train,jo", "is in both test and train"),
        ("video,colour\na,red", "none of these columns: split, group"),
        ("video,split\nz,test", "names none of the videos"),
        ("a,test", "no header row"),
        ("video,split\na,test\n#NAME?,test", "a spreadsheet has turned an id into #NAME?"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(videos, work, tmp_path, table, cause):
    (tmp_path / "t.csv").write_text(table)
    assert cause in cut(videos, work, *QUICK, "--splits", tmp_path / "t.csv", status=2)


@pytest.mark.parametrize(
    "listing",
    ["-bcDEF12345\n", "youtube -bcDEF12345", "# Test\nhttps://youtu.be/-bcDEF12345?t=1", "vid\tyid\n1\t-bcDEF12345"],
)
def test_a_list_excludes_a_video_and_its_copy_until_told_otherwise(videos, work, listing):
    rename(videos, "a", "Talk [-bcDEF12345]")
    add_signer(videos, "again", 0, skip=11, size=(48, 36))
    (videos / "test ids.txt").write_text(listing)
    cut(videos, work, *QUICK, "--exclude", videos / "test ids.txt")
    assert set(column(work, "split")) == {"b", "c"}
    assert len(rows(work, "rejected")) == 6
    (videos / "test ids.txt").unlink()
    cut(videos, work, *QUICK)
    assert set(column(work, "split")) == {"b", "c"}
    cut(videos, work, *QUICK, "--exclude", "none")
    assert len(column(work, "split")) == 4


@pytest.mark.parametrize(
    ("name", "listing"),
    [
        ("Talk--bcDEF12345", "https://youtu.be/-bcDEF12345"),
        ("-bcDEF12345.part1", '["-bcDEF12345", "other"]'),
        ("-bcDEF12345.f137", "abcDEF00000 -bcDEF12345 abcDEF00001"),
        ("Talk [123456789]", "vimeo 123456789"),
        ("Talk [-bcDEF12345]", "Name,Link\nJo,=-bcDEF12345"),
        ("sub/Größe, 2", "D:\\downloads\\sub\\größe, 2.mp4"),
    ],
)
def test_a_list_finds_a_video_however_both_name_it(videos, work, tmp_path, name, listing):
    rename(videos, "a", name)
    rename(videos, "b", "episode_001 part 2")
    (tmp_path / "ids.txt").write_text(f"{listing}\nepisode_001", encoding="utf-8")
    cut(videos, work, *QUICK, "--exclude", tmp_path / "ids.txt")
    assert set(column(work, "split")) == {"episode_001 part 2", "c"}


def test_names_in_lists_and_tables_hold_after_renaming(videos, work, tmp_path):
    (tmp_path / "ids.txt").write_bytes("погода.mp4".encode("cp1251"))
    rename(videos, "a", "погода")
    table = write_splits(tmp_path, {"b": "test"})
    cut(videos, work, *QUICK, "--exclude", tmp_path / "ids.txt", "--splits", table, "--language", "ru")
    rename(videos, "погода", "z")
    add_signer(videos.parent / "more", "b", 9)
    cut(videos.parent, work, *QUICK, "--language", "ru")
    assert set(column(work, "split")) == {"videos/b", "videos/c", "more/b"}
    assert column(work, "split")["videos/b"] == "test"
    assert "3 of videos that --exclude names" in export("csv", tmp_path / "out", work)


@pytest.mark.parametrize("cell", ["#NAME?", "1.23457E+17"])
def test_a_list_whose_id_a_spreadsheet_has_ruined_is_refused(videos, work, tmp_path, cell):
    (tmp_path / "ids.csv").write_text(f"a\n{cell}\n")
    assert f"turned an id into {cell}" in cut(videos, work, "--exclude", tmp_path / "ids.csv", status=2)


def test_a_table_gives_ids_to_videos_that_it_names_by_title(videos, work, tmp_path):
    (tmp_path / "t.csv").write_text("video_id,title,date\nx1,a,3/4/2020\nx2,b,3/25/2020\n")
    cut(videos, work, *QUICK, "--provenance", tmp_path / "t.csv")
    assert column(work, "source_id") == {"a": "x1", "b": "x2", "c": None}
    assert column(work, "date")["a"] == "2020-03-04"
    assert "--provenance gives it): 9 of 9 pairs" in export("csv", tmp_path / "out", work)


def test_a_workspace_excludes_by_pictures_and_by_id(videos, work, tmp_path):
    add_signer(tmp_path / "theirs", "c", 0, skip=11, size=(48, 36))
    add_signer(tmp_path / "theirs", "x", 8, id="abc")
    add_signer(tmp_path / "theirs", "y", 9, id="abcDEF12345")
    add_signer(videos, "Talk-abcDEF12345", 10)
    (videos / "b.info.json").write_text('{"id": "abc"}')
    cut(tmp_path / "theirs", tmp_path / "other", *QUICK)
    cut(videos, work, *QUICK, "--exclude", tmp_path / "other")
    assert set(column(work, "split")) == {"c"}
    export("csv", tmp_path / "out", work)
    assert "no workspace" in cut(videos, work, "--exclude", tmp_path / "theirs", status=2)
    assert "does not exist" in cut(videos, work, "--exclude", tmp_path / "typo", status=2)


def test_provenance_comes_from_info_json_a_table_or_the_name(videos, work, tmp_path):
    info = {"id": "x1", "webpage_url": "https://example.org/x1", "channel": "News", "upload_date": "20200313"}
    (videos / "a.info.json").write_text(json.dumps(info | {"license": "CC BY", "formats": [{"fps": float("nan")}]}))
    (videos / "c.info.json").write_text('{"id": ')
    rename(videos, "b", "Talk [abcDEF12345]")
    (tmp_path / "t.csv").write_text("file,License\nabcDEF12345,CC BY-NC\n")
    assert "c.info.json" in cut(videos, work, *QUICK, "--provenance", tmp_path / "t.csv")
    names = ("source_id", "url", "channel", "date", "licence")
    expected = {
        "a": ("x1", "https://example.org/x1", "News", "2020-03-13", "CC BY"),
        "Talk [abcDEF12345]": ("abcDEF12345", None, None, None, "CC BY-NC"),
        "c": (None,) * 5,
    }
    assert {pair["video"]: tuple(map(pair.get, names)) for pair in rows(work)} == expected
    export("srt", tmp_path / "out", work)
    exported = map(json.loads, (tmp_path / "out/metadata.jsonl").read_text().splitlines())
    assert {pair["source"]: tuple(map(pair.get, names)) for pair in exported} == expected
    assert "| CC BY-NC | 3 | 1 | 0.001 |" in (tmp_path / "out/README.md").read_text()
    for at, (licence, count) in enumerate([("cc by", 3), ("CC *", 6), ("unknown", 3)]):
        assert f"Exported {count} pairs" in export("csv", tmp_path / f"out{at}", work, "--licence", licence)
    assert "9 with manual text" in export("csv", tmp_path / "none", work, "--caption-kind", "automatic", status=1)

    (tmp_path / "t.csv").write_text("file,License\nabcDEF12345,withdrawn\n")
    assert "segment-corpus" in export("csv", tmp_path / "stale", work, status=2)
