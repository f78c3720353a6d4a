"""`train --no-labels` on a made-up sign language."""

import csv
import json
import shutil
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest

from sslsdata.alignment.aligner import Alignment
from sslsdata.alignment.placement import Placement
from sslsdata.models.checkpoints import EvidenceWeights, load_checkpoint
from sslsdata.records import Clip, Piece, Sentence, Span
from sslsdata.runner.workers import Workers
from sslsdata.scorers.cuts import evidence_to_train_from
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace
from sslsdata.train import self_training as rounds
from sslsdata.train.pseudo_labels import example_from
from sslsdata.train.trainer import Trainer
from tests.running import add_video, cut, evaluation, rows, sslsdata, write_lines
from tests.scorers.speech.test_command import SPANS, TEXTS, heard, talk, videos  # noqa: F401
from tests.toy_signing import write_toy_corpus

RECIPE = "[train]\nno-labels = true\nwidth = 16\nlayers = 2\nstride = 2\nlearning-rate = 0.01\ngpus = 0\n"


def build(folder, work, bert, *options):
    sslsdata("build-benchmark", "folder", folder, "--features", folder, "-w", work, "--workers", 1, *options)
    sslsdata("embed-captions", "--model", bert, "-w", work)
    return work


def train(work, *options, status=0):
    (work.parent / "recipe.toml").write_text(RECIPE)
    return sslsdata("train", "-w", work, "--config", work.parent / "recipe.toml", *options, status=status)


def checkpoint_of(work):
    return Path(Workspace.at(work).record.checkpoint or next(work.glob("checkpoints/*/model.safetensors")))


@pytest.fixture(scope="module")
def learnt(tmp_path_factory, bert):
    folder = tmp_path_factory.mktemp("unlabelled")
    truth = write_toy_corpus(folder / "corpus", videos=90)
    work = build(folder / "corpus", folder / "work", bert)
    assert "learnt little" not in train(work, "--epochs", 4)
    return work, truth


def test_it_learns_from_captions_alone(learnt):
    work, truth = learnt
    cut(None, work)
    scores = evaluation(work, "--truth", truth)
    assert scores["pairs"]["pair_accuracy_75"] > scores["blind"]["pair_accuracy_75"] + 35
    assert scores["pairs"]["sure_precision"] > 90


def test_a_worse_training_leaves_the_checkpoint_in_use(learnt, tmp_path, monkeypatch):
    work = shutil.copytree(learnt[0], tmp_path / "work")
    best = checkpoint_of(work)
    # As after an unlucky round: one keeps too little of what it started from to be trusted, and one just enough.
    for share, verdict in ((0.0, "learnt little"), (0.5, "Its gain on held-out videos is")):

        def weakened(model, *_, share=share):
            return replace(model, weights=EvidenceWeights(*(share * weight for weight in astuple(model.weights))))

        monkeypatch.setattr(rounds, "_calibrated", weakened)
        assert verdict in train(work, "--init", best, "--epochs", 1, "--learning-rate", share * 1e-9)
    assert checkpoint_of(work) == best


def test_a_long_video_with_mismatched_captions_stays_aligned(learnt, tmp_path, bert):
    truth = write_toy_corpus(tmp_path / "long", videos=1, sentences=150, seed=1)
    header, *true_rows = truth.read_text().splitlines()
    del true_rows[40], true_rows[90]
    never_signed = " ".join(f"w{letter}" for letter in "xwvutsrq")
    true_rows.insert(20, f"v0\t\t\t{never_signed}")
    truth.write_text("\n".join([header, *true_rows]))
    (tmp_path / "long/v0.txt").write_text("\n".join(row.split("\t")[3] for row in true_rows))
    work = build(tmp_path / "long", tmp_path / "work", bert)

    cut(None, work, "--checkpoint", checkpoint_of(learnt[0]))

    scores = evaluation(work, "--truth", truth)
    assert scores["pairs"]["pair_accuracy_50"] > 80 > 40 > scores["blind"]["pair_accuracy_50"]
    assert never_signed not in [pair["text"] for pair in rows(work) if pair["confidence"] > 0.5]


def test_a_correction_survives_a_change_of_checkpoint(learnt, tmp_path, bert):
    write_toy_corpus(tmp_path / "new", videos=1, seed=2)
    work = build(tmp_path / "new", tmp_path / "work", bert)
    cut(None, work)
    before = rows(work)
    decision = {"video": "v0", "text": before[0]["text"], "verdict": "moved", "start": 0.2, "end": 0.6}
    (tmp_path / "review.json").write_text(
        json.dumps({"sslsdata": "review", "format_version": 1, "decisions": [decision]})
    )
    sslsdata("import-corrections", tmp_path / "review.json", "-w", work)
    corrected = rows(work)

    cut(None, work, "--checkpoint", checkpoint_of(learnt[0]))

    assert rows(work)[0] == corrected[0] == before[0] | {"start": 0.2, "end": 0.6, "confidence": 1.0, "corrected": True}
    assert rows(work)[1:] != corrected[1:]


@pytest.mark.parametrize("count", [1, 30])
def test_where_nothing_can_be_learnt_it_says_so_and_cuts_as_the_built_in_scorer(tmp_path, bert, count):
    write_toy_corpus(tmp_path / "corpus", videos=count)
    for path in sorted((tmp_path / "corpus").glob("*.npy")):
        np.save(path, np.random.default_rng(int(path.stem[1:])).normal(size=np.load(path).shape))
    work = build(tmp_path / "corpus", tmp_path / "work", bert)
    cut(None, work)
    built_in = rows(work)
    lack = "it takes a gain of 3.33" if count > 1 else "no video could be held out"  # 150 over 45 sentences
    assert f"learnt little, and cannot be trusted: {lack}" in train(work, "--epochs", 2)
    assert Workspace.at(work).record.checkpoint is None
    assert "learnt little" in cut(None, work, "--checkpoint", checkpoint_of(work))
    assert rows(work) == built_in


def test_videos_that_are_gone_are_explained(tmp_path, bert):
    video, work = add_video(tmp_path / "videos", "a"), tmp_path / "work"
    sslsdata("build-benchmark", "folder", video.parent, "-w", work)
    sslsdata("extract-features", "--backbone", "motion", "-w", work)
    sslsdata("embed-captions", "--model", bert, "-w", work)
    video.unlink()
    shutil.rmtree(work / "cache/scores")
    assert "None of the videos can be read" in train(work, status=2)


def test_labels_are_read_only_when_they_are_mixed_in(work, monkeypatch):
    taught, train_epoch = [], Trainer.train_epoch
    monkeypatch.setattr(Trainer, "train_epoch", lambda self, given: taught.append(given) or train_epoch(self, given))
    train(work, "--epochs", 1)
    train(work, "--epochs", 1, "--mix-labels")
    labels = {row["piece_id"]: [Span(**each["label"]) for each in row["sentences"]] for row in rows(work, "pieces")}
    plain, mixed = (
        [example for example in each if list(example.spans) == labels[example.piece.piece_id]] for each in taught
    )
    assert not plain
    assert {example.piece.split for example in mixed} == {"train"}
    assert "test" not in {example.piece.split for examples in taught for example in examples}


def test_it_starts_from_the_evidence_of_the_last_cut_and_new_evidence_trains_again(tmp_path, bert):
    truth = write_toy_corpus(tmp_path / "corpus", videos=3, sentences=12)
    work = build(tmp_path / "corpus", tmp_path / "work", bert)
    workspace = Workspace.at(work)

    def has_words():
        pieces, evidence, _ = evidence_to_train_from(workspace, read_pieces(workspace), Workers(1))
        return [bool(evidence(piece).content) for piece in pieces]

    def runs():
        train(work, "--epochs", 1)
        return len(list(work.glob("checkpoints/*/model.safetensors")))

    assert (has_words(), runs(), runs()) == ([False] * 3, 1, 1)
    cut(None, work, "--spottings", truth)
    assert (has_words(), runs(), runs()) == ([True] * 3, 2, 2)
    truth.write_text("\n".join(truth.read_text().splitlines()[:-1]))
    assert runs() == 3

    # As if the weights had been learnt before the last videos came.
    learnt = json.loads((work / "trust.json").read_text())
    for each in learnt.values():
        each["trust"]["weights"] = dict.fromkeys(each["trust"]["weights"], 0.123)
    (work / "trust.json").write_text(json.dumps(learnt))
    shutil.rmtree(work / "checkpoints")
    assert (runs(), runs()) == (1, 1)
    cut(None, work, "--relearn")
    assert runs() == 2


def test_it_starts_from_the_times_of_the_speech(videos, heard, tmp_path, bert, monkeypatch):  # noqa: F811
    taught, train_epoch = [], Trainer.train_epoch
    monkeypatch.setattr(Trainer, "train_epoch", lambda self, given: taught.append(given) or train_epoch(self, given))
    write_lines(videos, "a", TEXTS)
    work = tmp_path / "work"
    sslsdata("build-benchmark", "folder", videos, "-w", work, "--workers", 1)
    sslsdata("extract-features", "--backbone", "motion", "-w", work, "--workers", 1)
    sslsdata("embed-captions", "--model", bert, "-w", work)
    train(work, "--epochs", 1)
    cut(None, work, "--speech", "--no-clips")
    train(work, "--epochs", 1)
    without, with_speech = (
        sum(own.iou(true) >= 0.5 for own, true in zip(each[0].spans, SPANS, strict=True) if own) for each in taught
    )
    assert with_speech >= without + len(SPANS) // 2


def test_a_stopped_run_goes_on_to_the_same_result(tmp_path, bert, monkeypatch):
    write_toy_corpus(tmp_path / "corpus", videos=12)
    unbroken, broken = (build(tmp_path / "corpus", tmp_path / name, bert) for name in ("unbroken", "broken"))
    train(unbroken, "--epochs", 3)
    train_epoch = Trainer.train_epoch

    def stopping(trainer, examples):
        if trainer.epochs == 2:
            raise KeyboardInterrupt
        return train_epoch(trainer, examples)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train_epoch", stopping)
        train(broken, "--epochs", 3, status=1)
    assert "Resuming after epoch 2" in train(broken, "--epochs", 3)
    assert load_checkpoint(checkpoint_of(broken)).digest == load_checkpoint(checkpoint_of(unbroken)).digest
    curves = [
        list(csv.reader(checkpoint_of(work).with_name("curves.csv").read_text().splitlines()))
        for work in (broken, unbroken)
    ]
    assert curves[0] == curves[1]


def test_short_gaps_are_closed_but_a_known_span_never_moves():
    spans = [Span(5, 50), Span(60, 100), Span(110, 150), Span(200, 290)]
    piece = Piece("p", "p", "train", (Clip("p", Span(0, 300)),), tuple(Sentence("text", n) for n in range(5)))
    placements = [
        Placement(spans[0], 0.5),
        Placement(spans[1], 0.6),
        None,
        Placement(spans[2], 1.0),
        Placement(spans[3], 0.8),
    ]
    example = example_from(piece, {3: spans[2]}, Alignment(placements, [], np.ones(len(placements))))
    assert example.spans == [Span(0, 55), Span(55, 110), None, Span(110, 150), Span(200, 300)]
    assert example.weights == [0.5, 0.6, 0.0, 1.0, 0.8]
