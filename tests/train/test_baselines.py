"""FACT and DiffAct learn from the picture alone, with no extra head to do it for them."""

import shutil

import numpy as np
import pandas as pd
import pytest

from sslsdata.alignment.labels import LabelScheme
from sslsdata.store.pieces import read_pieces, write_pieces
from sslsdata.store.workspace import Workspace
from tests.running import cut, evaluation, sslsdata
from tests.toy_signing import write_toy_corpus
from tests.train.test_train import curves, edit_pieces, train, trained


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """A workspace of the toy corpus, with a mark on the frames around each sentence's start."""
    corpus = tmp_path_factory.mktemp("marked") / "corpus"
    truth, work = write_toy_corpus(corpus, videos=60), corpus.with_name("work")
    for video, sentences in pd.read_table(truth).groupby("video"):
        features = np.load(corpus / f"{video}.npy")
        for start in (25 * sentences.start).round().astype(int):
            features[max(start - 2, 0) : start + 2] += 3
        np.save(corpus / f"{video}.npy", features)
    options = ("--features", corpus, "--captions", truth, "--labelled", "--workers", 1)
    sslsdata("build-benchmark", "folder", corpus, *options, "-w", work)
    return work


@pytest.mark.parametrize(("model", "own_loss"), [("fact", "attention_loss"), ("diffact", "change_loss")])
def test_it_learns_to_beat_the_blind_baseline(marked, tmp_path, model, own_loss):
    work = shutil.copytree(marked, tmp_path / "work")
    dev = next(piece for piece in read_pieces(Workspace.at(work)) if piece.split == "dev")
    edit_pieces(work, lambda piece: piece.without_labels() if piece.split == "dev" and piece != dev else piece)
    train(work, "--no-text", "--no-edge-head", model=model, epochs=6, layers=3)
    assert curves(work)[-1][own_loss] < 0.9 * curves(work)[0][own_loss]
    test = [piece for piece in read_pieces(Workspace.at(work)) if piece.split == "test"]
    write_pieces(Workspace.at(work), test, LabelScheme())
    cut(None, work, "--checkpoint", trained(work))
    scores = evaluation(work, "--split", "test")
    assert scores["pairs"]["pair_accuracy_75"] > scores["blind"]["pair_accuracy_75"] + 25
