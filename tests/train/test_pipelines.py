"""`run` with a [train] table, and what a trained workspace can do afterwards."""

import pytest

from sslsdata.commands.run import plan_pipeline
from tests.commands.test_build import PIPELINES
from tests.running import cut, rows, sslsdata, write_splits
from tests.toy_signing import write_toy_corpus


@pytest.fixture
def run(tmp_path, bert):
    corpus = tmp_path / "corpus"
    truth = write_toy_corpus(corpus)
    splits = write_splits(tmp_path, {f"v{number}": "dev" if number < 4 else "train" for number in range(40)})
    (tmp_path / "all.toml").write_text(f"""
        [build-benchmark]
        corpus = "folder"
        captions = '{truth}'
        labelled = true
        splits = '{splits}'
        [embed-captions]
        model = '{bert}'
        [train]
        model = "tcn"
        width = 16
        epochs = 4
        layers = 2
        stride = 2
        learning-rate = 0.01
        [segment-corpus]
        workers = 1
        decoder = "segopt"
        [export]
        format = "signjoey"
        out = '{tmp_path / "out"}'
        split = "dev"
    """)
    return lambda work: sslsdata("run", tmp_path / "all.toml", corpus, "--features", corpus, "--gpus", 0, "-w", work)


def test_run_trains_cuts_with_the_result_and_does_neither_twice_even_after_a_move(run, tmp_path):
    first, second = run(tmp_path / "work"), run(tmp_path / "work")
    (checkpoint,) = tmp_path.glob("work/checkpoints/tcn-*/model.safetensors")
    assert "Trained tcn" in first
    assert "Had already trained tcn" in second
    assert str(checkpoint) in first.partition("== segment-corpus")[2]
    assert len(rows(tmp_path / "work")) + len(rows(tmp_path / "work", "rejected")) == 200
    assert [path.name for path in tmp_path.glob("out/*.gz")] == ["dev.pkl.gz"]

    pairs, moved = rows(tmp_path / "work"), (tmp_path / "work").rename(tmp_path / "moved")
    assert "stale" not in sslsdata("status", "-w", moved)
    assert str(moved / "checkpoints") in cut(None, moved, "--decoder", "segopt")
    assert rows(moved) == pairs


def test_training_without_labels_takes_one_of_the_gpus_that_made_the_features(tmp_path, monkeypatch):
    for module in ("commands.run", "runner.workers"):
        monkeypatch.setattr(f"sslsdata.{module}.count_gpus", lambda requested: requested)
    (folder,) = (path for path in PIPELINES if path.stem == "folder")
    steps = plan_pipeline(folder, {"root": tmp_path}, {"gpus": 2})
    assert steps["extract-features"].work.keywords["workers"].gpus == 2
    assert steps["train"].work.keywords["options"].gpus == 1
