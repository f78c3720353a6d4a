"""A benchmark's official splits, and --add."""

import gzip
import json
import pickle
import shutil

import numpy as np
import pytest

from sslsdata import PairDataset, load_pairs
from sslsdata.video.write import write_video
from tests.exports.corpus import export
from tests.footage import add_signer, pictures
from tests.running import cut, rows, sslsdata

# One broadcast, whose clips lie in all three splits.
CLIPS = {"train": "es regnet", "dev": "morgen schnee", "test": "guten abend"}


def extract(work, *options):
    sslsdata("extract-features", "--backbone", "motion", *options, "-w", work, "--workers", 1)


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("merge")
    for seed, (split, text) in enumerate(CLIPS.items()):
        name = f"01April_2010_Thursday_heute-{seed}"
        write_video(top / f"phoenix/{name}.mp4", pictures(seed, 100))
        (top / f"phoenix/PHOENIX-2014-T.{split}.corpus.csv").write_text(f"name|translation\n{name}|{text}\n")
    sslsdata("build-benchmark", "phoenix", top / "phoenix", "-w", top / "base", "--workers", 1)
    cut(None, top / "base", "--decoder", "proportional", "--no-clips")

    add_signer(top / "batch1", "new", 10, texts=["Guten Abend!", "Etwas anderes."])
    add_signer(top / "batch1", "leak", 2, skip=9, size=(48, 36))
    long = add_signer(top / "batch1", "long", 11, frames=600, texts=["Vorher.", "Mittendrin.", "Danach."])
    write_video(long, np.concatenate([pictures(11, 250), pictures(1, 100), pictures(12, 250)]))
    add_signer(top / "batch2", "new", 20, texts=["Zweiter Teil."])
    add_signer(top / "batch2", "again", 10, size=(48, 36))
    for name in ("batch1", "batch2"):
        cut(top / name, top / f"work-{name}", "--decoder", "cues", "--no-clips")
    for name in ("base", "work-batch1", "work-batch2"):
        extract(top / name)
    return top


def texts_in(out):
    return {
        path.name.partition(".")[0]: sorted(each["text"] for each in pickle.loads(gzip.decompress(path.read_bytes())))
        for path in out.glob("*.pkl.gz")
    }


def test_trainers_get_the_official_splits_unless_they_decline(top, out, tmp_path):
    export("signjoey", out, top / "base")
    assert texts_in(out) == {split: [text] for split, text in CLIPS.items()}
    assert [item["text"] for item in PairDataset(top / "base", split="test")] == [CLIPS["test"]]
    assert list(load_pairs(top / "base", official_splits=True)["split"]) == list(CLIPS)
    export("signjoey", tmp_path / "own", top / "base", "--no-official-splits")
    assert list(texts_in(tmp_path / "own")) == [rows(top / "base")[0]["split"]]


def test_added_pairs_join_train_without_what_dev_and_test_show(top, out):
    said = export("signjoey", out, top / "base", "--add", top / "work-batch1", "--add", top / "work-batch2")
    train = ["Danach.", "Etwas anderes.", "Guten Abend!", "Vorher.", "Zweiter Teil.", "es regnet"]
    assert texts_in(out) == {"train": train, "dev": [CLIPS["dev"]], "test": [CLIPS["test"]]}
    assert "work-batch1: 4 that repeat footage of dev or test; work-batch2: 3 that repeat footage of train" in said
    card = (out / "README.md").read_text()
    for line in ("| base | 3 | 1 |", "| work-batch1 | 4 | 2 |", "| work-batch2 | 1 | 1 |", "in dev or test: 1 of 5"):
        assert line in card
    licences = [json.loads(line)["licence"] for line in (out / "metadata.jsonl").read_text().splitlines()]
    assert licences == ["CC BY-NC-SA 3.0"] * 3 + [None] * 5


def test_the_benchmark_comes_at_its_true_times(top, tmp_path):
    def times(out, *options):
        export("signjoey", out, top / "base", "--add", top / "work-batch2", *options)
        return [json.loads(line)["end"] for line in (out / "metadata.jsonl").read_text().splitlines()[:3]]

    assert times(tmp_path / "true") == [4, 8, 12]
    assert times(tmp_path / "cut", "--no-true-times") == [pair["end"] for pair in rows(top / "base")] != [4, 8, 12]


def test_a_filter_on_the_base_lets_no_leak_in(top, out):
    said = export(
        "videofolder", out, top / "base", "--add", top / "work-batch1", "--split", "train", "--keep-duplicates"
    )
    assert "4 that repeat footage of dev or test" in said
    assert len(list(out.rglob("*.mp4"))) == 5


def test_features_of_another_kind_and_wrong_calls_are_refused(top, out, tmp_path):
    other = shutil.copytree(top / "work-batch2", tmp_path / "other")
    extract(other, "--stride", 8)
    assert "which differ in stride" in export("signjoey", out, top / "base", "--add", other, status=2)
    assert "is not a workspace" in export("csv", out, top / "base", "--add", top / "batch1", status=2)
    assert "Name another one" in export("csv", out, top / "base", "--add", top / "base", status=2)
    assert "does not apply to srt" in export("srt", out, top / "base", "--add", other, status=2)
    assert not out.exists()
