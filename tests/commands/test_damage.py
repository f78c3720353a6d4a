"""Each stored file is emptied, cut short, or partly zeroed. The commands mend it, or name a remedy that works."""

import os
import shutil

import pyarrow.parquet as pq
import pytest

from sslsdata.store.keys import digest_of
from sslsdata.store.parquet import read_rows
from tests.exports.corpus import export, files_in
from tests.review.decisions import decision, review_file, take_in
from tests.running import add_video, cut, rows, sslsdata


def zeroed(data):
    return data[: len(data) // 8] + bytes(len(data) // 2) + data[len(data) // 8 + len(data) // 2 :]


DAMAGES = {"emptied": lambda data: b"", "cut short": lambda data: data[: len(data) // 8], "zeroed": zeroed}
each_damage = pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)


def do_all(work, videos=None):
    cut(videos, work)
    sslsdata("extract-features", "--backbone", "motion", "-w", work, "--workers", 1)
    sslsdata("tokenize-signs", "-w", work, "--workers", 1, "--examples", 1)


def exported(work, out):
    export("webdataset", out / "frames", work)
    export("webdataset", out / "tokens", work, "--tokens")
    return {name: data for name, data in files_in(out).items() if name.endswith(".tar")}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    add_video(folder / "videos", "a", frames=75)
    cut(folder / "videos", folder / "work")
    take_in(folder / "work", review_file(folder / "review.json", decision(rows(folder / "work")[0], "accepted")))
    do_all(folder / "work")
    return folder, exported(folder / "work", folder / "out")


@pytest.fixture
def work(sound, tmp_path):
    return shutil.copytree(sound[0] / "work", tmp_path / "work")


def spoil(work, pattern, damage, *, keep_date=False):
    paths = [path for path in work.glob(pattern) if path.is_file()]
    assert paths
    for path in paths:
        before = path.stat()
        path.write_bytes(damage(path.read_bytes()))
        if keep_date:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@each_damage
@pytest.mark.parametrize(
    "pattern",
    ["clips/*/*", "features/*/*.tar", "features/*/*.parquet", "tokens/*.tar", "cache/**/*", "[prsv]*.parquet"],
)
def test_what_can_be_computed_again_is(sound, work, tmp_path, pattern, damage):
    spoil(work, pattern, damage)
    do_all(work)
    assert list(map(digest_of, sorted(work.glob("clips/*/*")))) == list(
        map(digest_of, sorted(sound[0].glob("work/clips/*/*")))
    )
    assert exported(work, tmp_path / "out") == sound[1]
    assert "stale" not in sslsdata("status", "-w", work)


@each_damage
def test_damaged_scores_are_computed_again_when_a_cut_needs_them(sound, work, damage):
    spoil(work, "cache/scores/*", damage)
    shutil.rmtree(work / "cache/cuts")
    cut(None, work)
    assert rows(work) == rows(sound[0] / "work")


def test_export_finds_damage_that_left_size_and_date_alone(sound, work, tmp_path):
    spoil(work, "clips/*/*", zeroed, keep_date=True)
    assert exported(work, tmp_path / "out") == sound[1]
    assert "3 clips missing or damaged" in sslsdata("status", "-w", work)

    spoil(work, "features/*/*.tar", zeroed, keep_date=True)
    assert "Run `sslsdata extract-features -w" in export("webdataset", tmp_path / "none", work, status=2)
    do_all(work)
    assert exported(work, tmp_path / "out") == sound[1]


@pytest.mark.parametrize("damage", [DAMAGES["emptied"], DAMAGES["cut short"]])
def test_files_from_before_there_were_checksums_are_kept_if_they_are_whole(sound, work, tmp_path, damage):
    def forget_checksums():
        shutil.rmtree(work / "cache/checksums")
        for index in work.glob("features/*/*.parquet"):
            pq.write_table(pq.read_table(index).replace_schema_metadata({"format_version": "1"}), index)

    forget_checksums()
    assert "stale" not in sslsdata("status", "-w", work)
    forget_checksums()
    spoil(work, "clips/*/*", damage)
    spoil(work, "features/*/*.tar", damage)
    do_all(work)
    assert exported(work, tmp_path / "out") == sound[1]


@pytest.mark.parametrize("table", ["pieces", "pairs", "rejected"])
def test_a_damaged_table_names_the_command_that_writes_it(work, tmp_path, table):
    spoil(work, f"{table}.parquet", DAMAGES["cut short"])
    for command in (["status"], ["export", "srt", tmp_path / "out"]):
        assert "Run `sslsdata segment-corpus" in sslsdata(*command, "-w", work, status=2)


def test_one_wrong_letter_in_a_table_is_found(work):
    spoil(work, "pairs.parquet", lambda data: data.replace(b"rain", b"ruin", 1))
    assert "pairs.parquet is damaged" in sslsdata("status", "-w", work, status=2)


@each_damage
def test_the_remedy_for_damaged_corrections_works(sound, work, damage):
    spoil(work, "corrections.parquet", damage)
    assert "move it away and run `sslsdata import-corrections" in cut(None, work, status=2)
    (work / "corrections.parquet").unlink()
    take_in(work, sound[0] / "review.json")
    assert read_rows(work / "corrections.parquet") == read_rows(sound[0] / "work/corrections.parquet")


@pytest.mark.parametrize("damage", [*DAMAGES.values(), lambda data: b"{}"])
def test_the_remedy_for_a_damaged_record_works(sound, work, damage):
    spoil(work, "workspace.json", damage)
    assert "Delete it, and repeat" in cut(None, work, status=2)
    (work / "workspace.json").unlink()
    assert "wrote 0 clips" in cut(sound[0] / "videos", work)
    assert rows(work) == rows(sound[0] / "work")
