"""What readers and trainers make of an export with their own calls and limits."""

import glob
import re
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import webdataset
import yaml

from sslsdata.exports import selection
from tests.corpus.miniatures import write_phoenix_table
from tests.exports.corpus import export
from tests.running import cut, sslsdata, write_lines

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def corpus_of(folder, lines, rows):
    """One video in the training split, as features alone."""
    folder.mkdir()
    np.save(folder / "a.npy", np.ones((rows, 1024), np.float16))
    write_lines(folder, "a", lines)
    sslsdata("build-benchmark", "folder", folder, "--features", folder, "-w", folder.parent / "work", "--workers", 1)
    cut(None, folder.parent / "work", "--decoder", "proportional")
    return folder.parent / "work"


def settings_in(out):
    return yaml.safe_load((out / "settings.yaml").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("pairs", "shards"), [(1, 1), (40, 20)])
def test_the_data_cards_call_works_with_several_loader_workers(pairs, shards, tmp_path, out):
    export("webdataset", out, corpus_of(tmp_path / "in", [f"Line {n}." for n in range(pairs)], 400))
    (call,) = re.findall(r"`(webdataset\.WebDataset.*?)`", (out / "README.md").read_text())
    with chdir(out):
        dataset = eval(call, {"webdataset": webdataset, "glob": glob})
        assert len(list(torch.utils.data.DataLoader(dataset, num_workers=2, batch_size=None))) == pairs
    assert len(list(out.glob("*.tar"))) == shards


def test_datasets_reads_fields_that_only_some_pairs_have(template, out, monkeypatch, load_dataset):
    def sparse(*arguments):
        (part,) = selection.gather(*arguments)
        first, *others = part.items
        glossed = replace(first, sentence=replace(first.sentence, gloss="WIND", signer="Signer01"))
        return [replace(part, items=[glossed, *(item.changed(confidence=None) for item in others)])]

    monkeypatch.setattr("sslsdata.commands.export.gather", sparse)
    export("webdataset", out, template, "--no-clips")
    for order in (1, -1):
        files = sorted(map(str, out.glob("*.tar")))[::order]
        loaded = load_dataset("webdataset", data_files=files)["train"]
        found = sorted((row["gloss"], row["confidence"], row["sentence_id"]) for row in loaded["json"])
        assert found == [("", -1, None)] * 8 + [("WIND", 0.1, None)]


def test_with_their_settings_the_trainers_drop_no_pair(tmp_path):
    work = corpus_of(tmp_path / "in", ["Yes.", "A long one " * 150 + "ends."], 1300)
    export("fairseq", out := tmp_path / "手話: #1", work)
    task, dataset = settings_in(out)["task"], settings_in(out)["dataset"]
    rows = pd.read_csv(Path(task["data"], dataset["train_subset"] + ".tsv"), sep="\t").signs_length
    assert task["min_source_positions"] <= rows.min() < 25
    assert task["max_source_positions"] >= rows.max() > 1024
    assert dataset["valid_subset"] is None

    export("signjoey", out := tmp_path / "joey", work)
    data = settings_in(out)["data"]
    samples = pd.read_pickle(Path(data["data_path"], data["train"]))
    assert (data["max_sent_length"], data["feature_size"]) == max(sample["sign"].shape for sample in samples)
    assert settings_in(out)["training"] == {"recognition_loss_weight": 0}


def test_signjoey_recognises_glosses_where_every_pair_has_them(tmp_path, out):
    root, work, name = tmp_path / "phoenix", tmp_path / "work", "01April_2010_Thursday_heute-10"
    write_phoenix_table(root, "train", [name])
    np.save(root / f"{name}.npy", np.ones((20, 4)))
    sslsdata("build-benchmark", "phoenix", root, "--features", root, "-w", work, "--workers", 1)
    cut(None, work, "--decoder", "proportional")
    export("signjoey", out, work)
    assert settings_in(out)["training"] == {"recognition_loss_weight": 1}


def test_gfslts_settings_lead_to_the_pictures(template, out):
    export("gfslt", out, template, "--split", "dev")
    data = settings_in(out)["data"]
    entry = next(iter(pd.read_pickle(data["dev_label_path"], compression="gzip").values()))
    assert Path(data["img_path"] + entry["imgs_path"][0]).is_file()
