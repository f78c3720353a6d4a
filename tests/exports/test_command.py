"""Filters, the data card, wrong calls, and the safety of the export's folder."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sslsdata.exports.formats import subtitles
from tests.exports.corpus import change_pairs, export, files_in
from tests.running import add_video, cut, rows, sslsdata, write_lines


def exported_ids(out):
    return sorted(path.stem for path in out.rglob("*.npy"))


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        (("--min-confidence", 0.7), lambda pair: pair["confidence"] >= 0.7),
        (("--min-seconds", 0.2), lambda pair: pair["index"] > 0),
        (("--max-seconds", 0.2), lambda pair: pair["index"] < 2),
        (("--split", "dev", "--split", "test"), lambda pair: pair["split"] != "train"),
    ],
)
def test_filters(work, out, options, passes):
    # As floats, 0.36 - 0.16 is less than 0.2.
    change_pairs(work, start=[0, 0.16, 0.36] * 3, end=[0.16, 0.36, 2] * 3)
    export("fairseq", out, work, *options)
    assert exported_ids(out) == sorted(pair["id"] for pair in rows(work) if passes(pair))


def test_the_card_tells_what_is_there_and_what_is_not(work, out):
    change_pairs(work, start=[0] * 9, end=[0.4, 1, 2.4] * 3)
    export("fairseq", out, work, "--min-confidence", 0.25)

    card = (out / "README.md").read_text()
    assert "| all | 7 | 3 | 0.003 | 1.4 |" in card
    bins = [line.split()[:5] for line in card.split("```")[1].strip().splitlines()]
    assert bins == [[str(second), "to", str(second + 1), "s", count] for second, count in enumerate("223")]
    assert all(
        fact in card for fact in ("decoder proportional", "confidence at least 0.25", "2 below --min-confidence")
    )


def test_a_translation_trainer_gets_no_empty_text_unless_asked(work, out):
    change_pairs(work, text=[""] * 2 + ["Text."] * 7)
    assert "2 without text" in export("fairseq", out, work)
    assert len(exported_ids(out)) == 7
    export("fairseq", out, work, "--keep-empty", "--overwrite")
    assert len(exported_ids(out)) == 9


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("srt", ("--size", "64x64"), "does not apply to srt"),
        ("fairseq", ("--no-features",), "--no-features does not apply"),
        ("videofolder", ("--size", "63x64"), "must be even"),
        ("gfslt", ("--size", "big"), "WIDTHxHEIGHT"),
        ("gfslt", ("--size", "99999"), "8192"),
        ("srt", ("--min-confidence", 90), "from 0 to 1"),
        ("srt", ("--min-confidence", "nan"), "from 0 to 1"),
        ("srt", ("--min-seconds", 3, "--max-seconds", 2), "No clip lasts"),
        ("srt", ("--official-splits",), "needs a benchmark"),
        ("webdataset", ("--no-clips", "--no-features"), "only text"),
    ],
)
def test_a_wrong_call_writes_nothing(template, out, kind, options, message):
    assert message in export(kind, out, template, *options, status=2)
    assert not out.exists()


def test_what_is_missing_or_stale_is_named(tmp_path, out):
    videos, work = tmp_path / "videos", tmp_path / "work"
    add_video(videos, "a", frames=60)
    sslsdata("build-benchmark", "folder", videos, "-w", work, "--workers", 1)
    assert "segment-corpus" in export("srt", out, work, status=2)
    cut(None, work, "--decoder", "proportional", "--no-clips")
    assert "extract-features" in export("signjoey", out, work, status=2)
    assert "--decoder align" in export("srt", out, work, "--min-confidence", 0.5, status=2)

    sslsdata("extract-features", "--backbone", "motion", "-w", work, "--workers", 1)
    add_video(videos, "b", frames=60, first=100)
    cut(None, work, "--decoder", "proportional", "--no-clips")
    assert "only arrays of 1024 dimensions, and these have 288" in export("fairseq", out, work, status=2)
    assert not out.exists()
    assert "Failed: b (3 sentences): it has no features" in export("signjoey", out, work, status=1)
    (samples,) = map(pd.read_pickle, out.glob("*.pkl.gz"))
    assert sum(len(sample["sign"]) for sample in samples) == 60 / 4

    add_video(videos, "a", frames=60, first=7)
    assert "1 piece replaced, such as a" in export("videofolder", out, work, "--overwrite", status=2)
    (videos / "a.mp4").rename(tmp_path / "a.mp4")
    assert "has moved or changed" in export("videofolder", out, work, "--overwrite", status=1)
    assert len(list(out.rglob("*.mp4"))) == 3
    (tmp_path / "a.mp4").rename(videos / "a.mp4")

    write_lines(videos, "a", ["Changed."])
    sslsdata("build-benchmark", "folder", videos, "-w", work, "--workers", 1)
    assert "corpus has changed" in export("srt", out, work, status=2)


def test_a_corpus_without_video(tmp_path, out):
    (features := tmp_path / "features").mkdir()
    np.save(features / "a.npy", np.ones((60, 3)))
    write_lines(features, "a", ["One.", "Two."])
    work = tmp_path / "work"
    sslsdata("build-benchmark", "folder", features, "--features", features, "-w", work, "--workers", 1)
    cut(None, work, "--decoder", "proportional")

    assert "no video" in export("videofolder", out, work, status=2)
    assert "Exported 2 pairs" in export("webdataset", out, work)
    assert "Exported 2 pairs" in export("elan", out, work, "--overwrite")


def test_a_folder_of_the_users_is_left_alone(template, out):
    out.mkdir()
    (out / "README.md").write_text("mine")
    assert "did not export" in export("srt", out, template, status=2)
    assert "is a file" in export("srt", out / "README.md", template, status=2)
    assert "belongs to the workspace" in export("srt", template / "clips/new", template, status=2)
    assert files_in(out) == {"README.md": b"mine"}


@pytest.mark.parametrize(
    "other",
    [
        ("vtt", "--split", "train", "--split", "test"),
        ("srt", "--split", "dev"),
        ("srt",),
        ("srt", "--split", "train", "--split", "test", "--min-confidence", 0.2),
    ],
)
def test_another_format_or_selection_needs_overwrite(template, out, other):
    export("srt", out, template, "--split", "train", "--split", "test")
    before = files_in(out)
    refusal = export(other[0], out, template, *other[1:], status=2)
    assert "(srt --split test --split train)" in refusal
    assert "--overwrite" in refusal
    assert files_in(out) == before
    export("srt", out, template, "--split", "test", "--split", "train")
    export(other[0], out, template, *other[1:], "--overwrite")
    assert files_in(out).keys() != before.keys() or "at least 0.2" in (out / "README.md").read_text()


def test_an_export_of_another_corpus_needs_overwrite(template, out, tmp_path):
    add_video(tmp_path / "videos", "a", frames=60)
    cut(tmp_path / "videos", tmp_path / "work", "--decoder", "proportional", "--no-clips")
    export("srt", out, template)
    assert "another corpus" in export("srt", out, tmp_path / "work", status=2)


def test_pairs_without_a_confidence_are_left_out_by_min_confidence(work, out):
    change_pairs(work, confidence=[None] + [0.9] * 8)
    assert "1 without a confidence" in export("srt", out, work, "--min-confidence", 0.5)
    assert "| all | 8 |" in (out / "README.md").read_text()


def test_an_export_replaces_the_last_and_keeps_what_the_user_added(template, out, tmp_path):
    export("fairseq", out, template)
    (out / "features/train/notes.txt").write_text("mine")
    export("srt", out, template, "--overwrite")

    export("srt", tmp_path / "fresh", template)
    assert files_in(out) == files_in(tmp_path / "fresh") | {"features/train/notes.txt": b"mine"}


@pytest.mark.parametrize("kind", ["elan", "vtt"])
def test_an_edited_file_is_never_replaced(template, out, kind):
    export(kind, out, template)
    (path,) = out.glob("srf*")
    path.write_bytes(path.read_bytes().replace(b"0", b"1", 1))
    before = files_in(out)

    for again in (kind, "fairseq"):
        assert path.name in export(again, out, template, "--overwrite", status=2)
    assert files_in(out) == before
    path.unlink()
    export(kind, out, template)


def test_a_file_saved_during_the_export_is_not_replaced(template, out, monkeypatch):
    export("srt", out, template)
    path, write = out / "srf.2020-03-13.srt", subtitles.write_srt
    monkeypatch.setattr(subtitles, "write_srt", lambda contents: (write(contents), path.write_text("mine")))
    assert "edited since" in export("srt", out, template, status=2)
    assert path.read_text() == "mine"


def test_a_file_of_the_users_in_the_way_stops_the_export(template, out):
    export("srt", out, template)
    (out / "train.tsv").write_text("mine")
    before = files_in(out)
    assert "train.tsv" in export("fairseq", out, template, "--overwrite", status=2)
    assert files_in(out) == before


def test_a_stop_while_writing_leaves_the_last_export(template, out, monkeypatch):
    def stop(contents):
        (contents.folder / "half.srt").write_text("1")
        raise KeyboardInterrupt

    monkeypatch.setattr(subtitles, "write_srt", stop)
    export("srt", out, template, status=1)
    assert not out.exists()
    export("vtt", out, template)
    before = files_in(out)
    export("srt", out, template, "--overwrite", status=1)
    assert files_in(out) == before


def test_a_kill_while_files_are_moved_looks_incomplete_and_is_mended(template, out, tmp_path, monkeypatch):
    export("fairseq", out, template)
    whole, replace, moved = files_in(out), Path.replace, []

    def copy_midway(path, target):
        moved.append(path.suffix)
        if path.suffix == ".npy" and moved.count(".npy") == 5:
            shutil.copytree(out, tmp_path / "killed")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_midway)
        export("fairseq", out, template)
    shutil.rmtree(out)
    (tmp_path / "killed").rename(out)

    assert "incomplete" in (out / "README.md").read_text()
    assert not list(out.glob("*.tsv"))
    export("fairseq", out, template)
    assert files_in(out) == whole


def test_a_second_export_into_a_folder_in_use_is_refused(template, work, out, monkeypatch):
    said, write = [], subtitles.write_srt
    monkeypatch.setattr(
        subtitles, "write_srt", lambda contents: (said.append(export("csv", out, work, status=2)), write(contents))
    )
    export("srt", out, template)
    assert "in use by another export" in said[0]
    assert len(list(out.rglob("*.srt"))) == 3


def test_a_threshold_that_keeps_nothing_names_one_that_would(template, out):
    assert "--min-confidence 0.5 would keep 5" in export("csv", out, template, "--min-confidence", 0.95, status=1)
    assert "9 too short" in export("srt", out, template, "--min-seconds", 100, status=1)
    assert not out.exists()
