"""What each release stored opens whole. Unpacking it elsewhere also moves the workspace."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from sslsdata import PairDataset
from sslsdata.store import parquet
from sslsdata.store.keys import key_of
from sslsdata.store.workspace import Workspace
from tests.numbered_videos import write_numbered_video
from tests.released.make_archive import PLACE
from tests.review.decisions import decision, fixed, review_file, take_in
from tests.running import cut, rows, sslsdata, write_lines


@pytest.fixture(params=[("3c2db17", 1), ("77407e1", 2)], ids=lambda release: release[0])
def stored(request, tmp_path, monkeypatch):
    commit, format_version = request.param
    with tarfile.open(Path(__file__).with_name(f"{commit}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    # As if the user's files had always been here, and only the workspace had moved.
    path = tmp_path / "work/workspace.json"
    assert json.loads(path.read_text())["format_version"] == format_version
    path.write_text(re.sub(f"{PLACE}(?!/work|/bert)", str(tmp_path), path.read_text()))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def computed_files(work):
    return {path: path.read_bytes() for name in ("features", "embeddings") for path in (work / name).glob("*/*")}


def test_a_workspace_is_read_as_it_is(stored):
    work = stored / "work"
    before = (work / "workspace.json").read_bytes()
    states = dict(
        line.rsplit("  ", 1)[0].rsplit(None, 1)
        for line in sslsdata("status", "-w", work).splitlines()
        if line[0] != " "
    )
    assert [states[stage] for stage in ("corpus", "features", "embeddings", "checkpoints", "sign tokens")] == [
        "done"
    ] * 5
    for source in ("features", "tokens"):
        assert [item["text"] for item in PairDataset(work, source=source)] == [pair["text"] for pair in rows(work)]
    assert (work / "workspace.json").read_bytes() == before


def test_a_workspace_goes_on_with_nothing_computed_again(stored):
    work = stored / "work"
    before, ids = computed_files(work), [(pair["id"], pair["split"]) for pair in rows(work)]
    (checkpoint,) = work.glob("checkpoints/tcn-*/model.safetensors")

    assert str(checkpoint) in cut(None, work)
    assert [(pair["id"], pair["split"]) for pair in rows(work)] == ids
    assert fixed(work) == {0: (0.4, 1.6)}
    assert [row["reason"] for row in rows(work, "rejected")] == ["rejected in review"]
    assert "0 pieces computed, 3 reused" in sslsdata(
        "extract-features", "--backbone", "motion", "--stride", 16, "-w", work
    )
    assert "Had already trained" in sslsdata("train", "--config", stored / "recipe.toml", "-w", work)
    assert "the tagger sign-tagger.safetensors" in sslsdata("tokenize-signs", "--examples", 0, "-w", work)
    assert computed_files(work) == before
    assert Workspace.at(work).record.text_model == str(PLACE / "bert")
    assert json.loads((work / "workspace.json").read_text())["checkpoint"] == f"./{checkpoint.relative_to(work)}"


def test_its_log_takes_new_decisions_and_knows_its_own_file_again(stored):
    work = stored / "work"
    before = rows(work, "corrections")
    assert "0 new" in take_in(work, stored / "review.json")
    take_in(work, review_file(stored / "new.json", decision(rows(work)[-1], "accepted", reviewer="Ana")))
    *kept, added = rows(work, "corrections")
    assert [{name: row[name] for name in before[0]} for row in kept] == before and added["reviewer"] == "Ana"
    assert (0.4, 1.6) in [(pair["start"], pair["end"]) for pair in rows(work) if pair["corrected"]]


def test_its_videos_can_be_renamed_before_the_first_run(stored):
    work = stored / "work"
    before, ids = computed_files(work), {(pair["id"], pair["split"]) for pair in rows(work)}
    for path in list((stored / "videos").iterdir()):
        path.rename(path.with_stem(f"new {path.stem}"))
    (stored / "times.csv").write_text((stored / "times.csv").read_text().replace("\nv", "\nnew v"))
    cut(None, work)
    assert {(pair["id"], pair["split"]) for pair in rows(work)} == ids
    assert fixed(work) == {0: (0.4, 1.6)}
    assert computed_files(work) == before


def test_one_of_its_videos_can_be_away_for_the_first_run(stored):
    work = stored / "work"
    before = {(pair["id"], pair["split"]) for pair in rows(work)}
    away = min((stored / "videos").iterdir())
    aside = away.rename(stored / away.name)
    cut(None, work, status=1)
    parquet._last_parsed.clear()  # As in a new process.
    aside.rename(away)
    cut(None, work)
    assert {(pair["id"], pair["split"]) for pair in rows(work)} == before


@pytest.mark.parametrize("stored", [("77407e1", 2)], indirect=True)
def test_a_video_that_went_before_the_upgrade_is_known_by_its_frames(stored):
    for name in ("videos/v0.mp4", "withdrawn.txt"):
        (stored / name).unlink()
    write_numbered_video(stored / "new/again.mp4", 140, first=400)
    write_lines(stored / "new", "again", ["Other words."])
    said = cut(stored / "new", stored / "w", "--exclude", stored / "work")
    assert "a copy of a video that --exclude work has" in said

    (last_read,) = stored.glob("work/cache/exclusions/*")  # It is named after the place of its list.
    last_read.rename(last_read.with_stem(key_of("exclusion", str(stored / "withdrawn.txt"))))
    assert "Excluded as last read" in cut(None, stored / "work", status=1)
    shutil.rmtree(stored / "work/cache")
    (stored / "new/again.mp4").rename(stored / "videos/again.mp4")
    (stored / "times.csv").write_text((stored / "times.csv").read_text() + "\nagain,0.2,1.8,Other words.")
    cut(None, stored / "work", "--checkpoint", "none", status=1)
    assert {pair["split"] for pair in rows(stored / "work") if pair["video"] == "again"} == {"test"}


def test_its_review_file_and_checkpoint_serve_a_new_workspace(stored):
    (checkpoint,) = stored.glob("work/checkpoints/tcn-*/model.safetensors")
    options = ("--captions", stored / "times.csv", "--checkpoint", checkpoint, "--visual-only", "--no-clips")
    cut(stored / "videos", stored / "new", *options)
    take_in(stored / "new", stored / "review.json")
    assert fixed(stored / "new") == {0: (0.4, 1.6)}
    # A new workspace makes its ids from the videos' content.
    assert [pair["text"] for pair in rows(stored / "new")] == [pair["text"] for pair in rows(stored / "work")]


def test_its_samples_are_kept_when_another_is_drawn(stored):
    work = stored / "work"
    before = rows(work, "sample") if (work / "sample.parquet").exists() else []
    cut(None, work)
    sslsdata("sample", 1, "-w", work)
    *kept, _ = rows(work, "sample")
    assert [{name: row[name] for name in old} for row, old in zip(kept, before, strict=True)] == before


def test_its_release_names_no_file(stored):
    sslsdata("export", "csv", stored / "out", "-w", stored / "work")
    table = (stored / "out/pairs.csv").read_text("utf-8-sig")
    assert len(table.splitlines()) > 6 and not re.search(r"\bv[013]\b", table)
