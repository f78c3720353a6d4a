import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from sslsdata.errors import UsageError
from sslsdata.features.embeddings import DEFAULT_TEXT_MODEL, PAPER_TEXT_MODEL, TextEncoder, embed_texts, text_model_of
from sslsdata.runner.workers import Device
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.workspace import Workspace
from tests.runner.fake_gpus import pretend_gpus
from tests.running import cut, sslsdata, write_splits
from tests.toy_signing import write_toy_corpus
from tests.train.test_train import train


def test_a_sentence_gets_the_same_vectors_alone_and_in_a_batch(bert):
    encoder = TextEncoder(str(bert))
    (alone,), (_, batched, _) = encoder.encode(["wa wb"]), encoder.encode(["wc", "wa wb", "wd we wf wg"])
    assert (alone.shape, alone.dtype) == ((4, 24), np.float16)
    assert batched == pytest.approx(alone, abs=2e-3)


def test_a_sentence_beyond_the_limit_loses_no_word(bert):
    long, tail = TextEncoder(str(bert)).encode(["wa " * 28 + "wb wc", "wb wc"])
    assert len(long) == 30 + 3 * 2
    assert long[-4:] == pytest.approx(tail, abs=2e-3)


def test_any_sentence_is_read_back_from_any_shard(tmp_path):
    store = EmbeddingStore(Workspace.at(tmp_path), "some/model")
    texts = ["None", *(f"sentence {number}" for number in range(40))]
    vectors = [np.full((1 + number % 3, 4), number, np.float16) for number in range(len(texts))]
    store.write(texts[:21], vectors[:21])
    assert store.missing(texts) == texts[21:]
    store.write(texts[21:], vectors[21:])
    for reader in (store, pickle.loads(pickle.dumps(store))):
        assert all(np.array_equal(reader.read(text), array) for text, array in zip(texts, vectors, strict=True))
    assert set(pd.read_parquet(store.folder)["text"]) == set(texts)
    with pytest.raises(UsageError, match="embed-captions"):
        store.read("another")


def test_only_new_sentences_are_embedded(work, bert):
    assert "Embedded 0 sentences" in sslsdata("embed-captions", "-w", work)
    assert embed_texts(Workspace.at(work), str(bert), ["wa wa wa"] * 2, gpus=0).computed == {"embeddings": 1}


def test_stored_vectors_of_the_papers_model_make_it_the_default(work):
    workspace = Workspace.at(work)
    workspace.remember(text_model=None)
    assert text_model_of(workspace) == DEFAULT_TEXT_MODEL
    EmbeddingStore(workspace, PAPER_TEXT_MODEL).write(["wa"], [np.ones((3, 4))])
    assert text_model_of(workspace) == PAPER_TEXT_MODEL


def test_a_folder_that_is_no_model_is_refused_and_not_remembered(work, bert, tmp_path):
    assert "Cannot load the text model" in sslsdata("embed-captions", "--model", tmp_path, "-w", work, status=2)
    assert Workspace.at(work).record.text_model == str(bert)


@pytest.mark.parametrize(
    "command", [("embed-captions",), ("train", "--epochs", 1), ("train", "--no-labels"), ("run", "pipeline.toml")]
)
def test_gpus_0_keeps_the_text_model_off_the_gpu(command, work, monkeypatch):
    def stop(name, *, device):
        raise UsageError(f"on {device}")

    pretend_gpus(monkeypatch)
    monkeypatch.setattr("sslsdata.features.embeddings.TextEncoder", stop)
    monkeypatch.chdir(work.parent)
    (work.parent / "pipeline.toml").write_text("[embed-captions]")
    shutil.rmtree(work / "embeddings")
    assert "on cuda:0" in sslsdata(*command, "-w", work, status=2)
    assert "on cpu" in sslsdata(*command, "-w", work, "--gpus", 0, status=2)


def test_a_full_gpu_in_the_commands_own_process_gets_a_remedy(work, monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB.")

    monkeypatch.setattr(TextEncoder, "encode", fail)
    shutil.rmtree(work / "embeddings")
    assert "--gpus 0" in sslsdata("embed-captions", "-w", work, status=1)


def test_a_cut_gives_gpus_only_to_networks_and_none_with_gpus_0(tmp_path, bert, monkeypatch):
    def on_one_core(workers, *, tasks):
        asked.append((workers.processes, workers.gpus))
        return [Device("cpu", 1)]

    corpus, work = tmp_path / "corpus", tmp_path / "work"
    options = ("--captions", write_toy_corpus(corpus, videos=2), "--labelled", "--workers", 1)
    options += ("--splits", write_splits(tmp_path, {"v0": "train", "v1": "dev"}))
    sslsdata("build-benchmark", "folder", corpus, "--features", corpus, *options, "-w", work)
    sslsdata("embed-captions", "--model", bert, "-w", work)
    train(work, "--out", work.parent / "model.safetensors", epochs=1)
    pretend_gpus(monkeypatch)
    shutil.rmtree(work / "embeddings")
    cut(None, work, "--checkpoint", work.parent / "model.safetensors", "--gpus", 0)

    asked = []
    shutil.rmtree(work / "cache/scores")
    shutil.rmtree(work / "cache/cuts")
    monkeypatch.setattr("sslsdata.runner.run.assign_devices", on_one_core)
    monkeypatch.setattr("sslsdata.scorers.cuts._SENTENCES_WORTH_WORKERS", 0)
    sslsdata("segment-corpus", "-w", work, "--workers", 5, "--gpus", 1)
    assert asked.count((5, 1)) == 1
    assert set(asked) == {(5, 0), (5, 1)}
    assert asked[-1] == (5, 0)
