"""A benchmark's official splits, and --add."""

import gzip
import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from sslsdata import PairDataset, api, load_pairs
from sslsdata.video.write import write_video
from tests.corpus.miniatures import write_phoenix_table
from tests.exports.corpus import change_pairs, export, files_in
from tests.footage import add_signer, pictures
from tests.numbered_videos import read_numbers, write_numbered_video
from tests.running import cut, evaluation, rows, sslsdata, write_splits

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


def metadata_in(out):
    return [json.loads(line) for line in (out / "metadata.jsonl").read_text().splitlines()]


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
    assert "work-batch1: 4 that repeat footage of dev or test; work-batch2: 3 that repeat footage which" in said
    card = (out / "README.md").read_text()
    for line in ("| base | 3 | 1 |", "| work-batch1 | 4 | 2 |", "| work-batch2 | 1 | 1 |", "in dev or test: 1 of 5"):
        assert line in card
    licences = [row["licence"] for row in metadata_in(out)]
    assert licences == ["CC BY-NC-SA 3.0"] * 3 + [None] * 5


def test_the_benchmark_comes_at_its_true_times(top, tmp_path):
    def times(out, *options):
        export("signjoey", out, top / "base", "--add", top / "work-batch2", *options)
        return [row["end"] for row in metadata_in(out)[:3]]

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


def test_a_benchmarks_dev_and_test_are_whole_and_at_their_true_times(top, out, tmp_path):
    export("signjoey", out, top / "base", "--max-seconds", 3.5, "--licence", "CC0")
    assert [(row["split"], row["start"], row["end"]) for row in metadata_in(out)] == [("dev", 4, 8), ("test", 8, 12)]
    assert list(load_pairs(top / "base", split="train")["text"]) == [CLIPS["train"]]
    assert list(load_pairs(top / "base")["split"]) == list(CLIPS)

    other = shutil.copytree(top / "base", tmp_path / "other")
    change_pairs(other, start=[0, 5, 9], end=[5, 9, 12])
    export("signjoey", out, other, "--overwrite")
    assert [row["end"] for row in metadata_in(out)] == [4, 8, 12]
    assert "2 of its own official dev or test" in export("csv", tmp_path / "csv", top / "work-batch2", "--add", other)


def test_videos_that_a_table_does_not_list_keep_their_official_splits(tmp_path):
    root, work = tmp_path / "phoenix", tmp_path / "work"
    for day, split in enumerate(CLIPS, 1):
        write_phoenix_table(root, split, [name := f"0{day}April_2010_Thursday_heute-{day}"])
        np.save(root / f"{name}.npy", np.full((20, 4), day))
    sslsdata("build-benchmark", "phoenix", root, "--features", root, "-w", work, "--workers", 1)
    table = write_splits(tmp_path, {rows(work, "pieces")[0]["video"]: "dev"})
    cut(None, work, "--decoder", "proportional", "--splits", table)
    assert "train 0, dev 2, test 1" in export("csv", tmp_path / "out", work)


def test_a_merged_export_has_one_rate_and_size_and_names_its_languages(top, out, tmp_path):
    write_numbered_video(tmp_path / "v/a.mp4", 60, rate=30, size=(32, 32))
    (tmp_path / "v/a.en.txt").write_text("Hello.\n")
    cut(tmp_path / "v", tmp_path / "asl", "--decoder", "proportional", "--no-clips", "--sign-language", "ase")
    added = ("--add", tmp_path / "asl")
    assert "Add --fps 25 --size 224x224" in export("multimodalhugs", out, top / "base", *added, status=2)
    said = export("multimodalhugs", out, top / "base", *added, "--fps", 10, "--size", "32x32")
    assert "Different sign languages are mixed: 3 gsg, 1 ase" in said
    train = pd.read_csv(out / "train.tsv", sep="\t")
    assert list(train.encoder_prompt + train.decoder_prompt) == ["__gsg____de__", "__ase____en__"]
    settings = yaml.safe_load((out / "settings.yaml").read_text())
    assert settings["processor"]["new_vocabulary"] == "__ase__,__de__,__en__,__gsg__"
    assert settings["data"]["max_frames"] is None
    assert read_numbers(train.signal[1]) == list(range(0, 60, 3))
    assert [(row["source"], row["frames"]) for row in metadata_in(out)] == [("base", 40)] * 3 + [("asl", 20)]
    dataset = PairDataset(top / "base", add=tmp_path / "asl", fps=10, split="train", size=(32, 32))
    assert [(len(item["video"]), item["sign_language"]) for item in dataset] == [(40, "gsg"), (20, "ase")]


def test_python_alone_writes_the_same_export_as_the_command_line(top, tmp_path):
    api.build_benchmark("phoenix", top / "phoenix", tmp_path / "base", workers=1)
    api.cut_video(workspace=tmp_path / "base", decoder="proportional", clips=False, workers=1)
    names = ["work-batch1", "work-batch2"]
    for name in names:
        api.cut_video(top / name[5:], tmp_path / name, decoder="cues", clips=False, workers=1)
    written = api.export(
        "videofolder", tmp_path / "ours", tmp_path / "base", add=[tmp_path / name for name in names], size=(32, 24)
    )
    export(
        "videofolder",
        tmp_path / "theirs",
        top / "base",
        "--add",
        top / names[0],
        "--add",
        top / names[1],
        "--size",
        "32x24",
    )
    ours, theirs = ({**files_in(each), ".sslsdata-export": None} for each in (written, tmp_path / "theirs"))
    assert ours == theirs and len(ours) == 8 + 3 + 2
    assert api.evaluate(tmp_path / "base") == evaluation(top / "base")
