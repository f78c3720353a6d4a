"""`train` and `paper-tables` on a made-up sign language."""

import csv
import json
import re
import shlex
import shutil
import tempfile
from dataclasses import replace

import pytest
import torch

from sslsdata.alignment.labels import LabelScheme
from sslsdata.features.tracking import QUICK_POSES
from sslsdata.models.checkpoints import EvidenceWeights, load_checkpoint
from sslsdata.models.signbd import MatchHead
from sslsdata.runner.workers import Device
from sslsdata.store.features import FeatureStore
from sslsdata.store.pieces import read_pieces, write_pieces
from sslsdata.store.workspace import Workspace
from sslsdata.train import run
from sslsdata.train.loop import _train_with_others
from sslsdata.train.trainer import Trainer
from sslsdata.train.tuning import judge_blind
from tests.features.poses.figures import figure, save_holistic
from tests.footage import add_signer
from tests.running import cut, evaluation, rows, sslsdata, write_splits
from tests.toy_signing import write_toy_corpus

TINY = {"width": 16, "layers": 2, "stride": 2, "epochs": 2, "learning-rate": 0.01, "gpus": 0}


def recipe(work, **changes):
    path = work.parent / "recipe.toml"
    path.write_text("[train]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in (TINY | changes).items()))
    return path


def train(work, *options, status=0, **changes):
    return sslsdata("train", "-w", work, "--config", recipe(work, **changes), *options, status=status)


def trained(work):
    """The last result, whether or not it was adopted."""
    return max(work.glob("checkpoints/*/model.safetensors"), key=lambda path: path.stat().st_mtime_ns)


def in_use(work):
    return Workspace.at(work).record.checkpoint


def curves(work):
    with trained(work).with_name("curves.csv").open() as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]


def edit_pieces(work, edit):
    workspace = Workspace.at(work)
    write_pieces(workspace, [edit(piece) for piece in read_pieces(workspace)], LabelScheme())


def before_second_epoch(monkeypatch, action):
    train_epoch = Trainer.train_epoch

    def disturbed(trainer, examples):
        if trainer.epochs == 1:
            action(trainer)
        return train_epoch(trainer, examples)

    monkeypatch.setattr(Trainer, "train_epoch", disturbed)


@pytest.fixture(scope="module")
def learnt(prepared, tmp_path_factory):
    work = shutil.copytree(prepared, tmp_path_factory.mktemp("learnt") / "work")
    train(work, epochs=12)
    return trained(work)


def accuracy_on_new_videos(folder, checkpoint, **shape):
    """Pair accuracy at IoU 0.75 on videos without labels, and the blind baseline's."""
    truth, work = write_toy_corpus(folder / "new", seed=1, **shape), folder / "new-work"
    sslsdata("build-benchmark", "folder", folder / "new", "--features", folder / "new", "-w", work, "--workers", 1)
    cut(None, work, "--checkpoint", checkpoint)
    scores = evaluation(work, "--truth", truth)
    return scores["pairs"]["pair_accuracy_75"], scores["blind"]["pair_accuracy_75"]


@pytest.mark.parametrize("shape", [{"videos": 8}, {"videos": 1, "sentences": 100}], ids=["short", "long"])
def test_a_trained_model_beats_the_blind_baseline(learnt, tmp_path, shape):
    accuracy, blind = accuracy_on_new_videos(tmp_path, learnt, **shape)
    assert accuracy > blind + 25


def test_an_untrained_model_does_not(work, tmp_path):
    train(work, epochs=1, **{"learning-rate": 0.0})
    accuracy, blind = accuracy_on_new_videos(tmp_path, trained(work), videos=8)
    assert accuracy < blind + 10


def test_a_model_takes_the_place_only_of_a_worse_one(work, learnt, tmp_path):
    train(work, epochs=3)
    middling = trained(work)
    assert in_use(work) == str(middling)
    out = tmp_path / "mine.safetensors"
    train(work, "--init", learnt, "--out", out, epochs=1, **{"learning-rate": 0.0})
    best = out.read_bytes()
    assert in_use(work) == str(out)

    assert "for the checkpoint in use" in train(work, "--out", out, epochs=3)
    edit_pieces(work, lambda piece: piece if piece.split == "dev" else replace(piece, sentences=piece.sentences[:1]))
    train(work, "--no-labels", epochs=1)
    assert (in_use(work), out.read_bytes()) == (str(out), best)


def test_a_model_that_is_no_better_than_blind_is_not_used(work, monkeypatch):
    monkeypatch.setattr(run, "judge_blind", lambda dev: replace(judge_blind(dev), mean_iou=1.0))
    assert "does not use this checkpoint" in train(work, epochs=1)
    assert in_use(work) is None


def test_too_small_a_dev_split_judges_nothing(work):
    first, *others = [piece.piece_id for piece in read_pieces(Workspace.at(work)) if piece.split == "dev"]
    edit_pieces(work, lambda piece: piece.without_labels() if piece.piece_id in others else piece)
    output = train(work, epochs=1)
    assert "cannot be judged: the dev split has 5 labelled sentences" in output
    assert f"such as {others[0]}." in output and f"such as {first}." not in output
    assert in_use(work) is None
    sslsdata(*shlex.split(output.split("`")[-2])[1:], "--decoder", "segopt", "--workers", 1)
    assert in_use(work) == str(trained(work))


def test_a_damaged_checkpoint_is_trained_again(work):
    train(work, epochs=1)
    whole = trained(work).read_bytes()
    Workspace.at(work).remember(checkpoint=str(trained(work)))
    for damaged in (whole[:-100], whole[:-100] + bytes(100)):
        trained(work).write_bytes(damaged)
        assert f"Repeat the `sslsdata train -w {work}`" in cut(None, work, status=2)
    trained(work).with_name("state.pt").touch()
    assert "Had already" not in train(work, epochs=1)
    assert trained(work).read_bytes() == whole


def test_damaged_embeddings_are_made_again_and_status_sees_those_that_train_made(work, bert, monkeypatch):
    (shard,) = work.glob("embeddings/*/*")
    shard.write_bytes(shard.read_bytes()[:2000] + bytes(1000) + shard.read_bytes()[3000:])
    assert "damaged" in sslsdata("status", "-w", work)
    Workspace.at(work).remember(text_model=None)
    monkeypatch.setattr("sslsdata.features.embeddings.DEFAULT_TEXT_MODEL", str(bert))
    assert "Embedded 1" in train(work, epochs=1)
    assert re.search(rf"embeddings +done +{re.escape(str(bert))} \(1\d\d of", sslsdata("status", "-w", work))


def test_a_match_head_that_fails_on_dev_is_switched_off(work, monkeypatch):
    # As after learning a small corpus by heart: any other sentence explains new signing far better than its own.
    monkeypatch.setattr(MatchHead, "baselines", lambda head, steps: torch.full((len(steps), 11), 30.0))
    train(work, epochs=1)
    assert load_checkpoint(trained(work)).weights.match == 0
    assert curves(work)[0]["dev_pair_50"] > 40


def test_a_killed_run_resumes_to_the_same_checkpoint(work, tmp_path, monkeypatch):
    unbroken = shutil.copytree(work, tmp_path / "unbroken")
    train(unbroken)

    def interrupt(trainer):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        before_second_epoch(patch, interrupt)
        train(work, status=1)
    assert "Resuming after epoch 1" in train(work)
    assert trained(work).read_bytes() == trained(unbroken).read_bytes()
    assert [row["epoch"] for row in curves(work)] == [1, 2]
    assert "Had already trained" in train(work)


def test_the_best_epoch_is_kept_and_not_the_last(work, monkeypatch):
    before_second_epoch(monkeypatch, lambda trainer: [each.data.normal_(0, 3) for each in trainer.network.parameters()])
    train(work)
    assert max(each.abs().max() for each in load_checkpoint(trained(work)).network.parameters()) < 5


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(work, monkeypatch):
    before_second_epoch(monkeypatch, lambda trainer: trainer.network.trunk.head.bias.data.fill_(torch.nan))
    output = train(work, status=1)
    (kept,) = work.glob("checkpoints/*/best-so-far.safetensors")
    assert "NaN in epoch 2" in output
    assert str(kept) in output
    assert all(each.isfinite().all() for each in load_checkpoint(kept).network.parameters())


def test_two_processes_share_the_batches(work, tmp_path, monkeypatch):
    (spaced := tmp_path / "Ana María").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spaced))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    # Only the processes that are started have the real method.
    monkeypatch.setattr(Trainer, "train_epoch", None)
    train(work, "--processes", 2)
    first, last = curves(work)
    assert last["match_loss"] < first["match_loss"]


def test_fine_tuning_starts_from_the_checkpoint_and_records_both_corpora(work, learnt):
    edit_pieces(work, lambda piece: piece.without_labels() if piece.piece_id == "v0" else piece)
    train(work, "--init", learnt, "--model", "tcn", epochs=1, width=4, **{"learning-rate": 0.0})
    before, after = (load_checkpoint(path).network for path in (learnt, trained(work)))
    assert before.trained_on == ("a folder of videos (180 sentences in 36 pieces, 4 min; licences: not stated)",)
    assert after.trained_on[0] == before.trained_on[0] and "175 sentences" in after.trained_on[1]
    assert all(torch.equal(*both) for both in zip(before.parameters(), after.parameters(), strict=True))


def test_a_budget_of_cpu_time_ends_the_run(work):
    train(work, "--cpu-minutes", 0.001, epochs=1000)
    assert len(curves(work)) < 20


def test_a_visual_only_model_needs_no_embeddings_and_cuts_videos_without_captions(work, tmp_path):
    shutil.rmtree(work / "embeddings")
    train(work, "--no-text", "--out", tmp_path / "visual.safetensors", epochs=1)
    assert not (work / "embeddings").exists()
    assert load_checkpoint(tmp_path / "visual.safetensors").text_model is None
    cut(None, work, "--decoder", "segopt", "--checkpoint", tmp_path / "visual.safetensors")
    assert len(rows(work)) + len(rows(work, "rejected")) == 200


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda piece: piece.without_labels(), "train --no-labels"),
        (lambda piece: replace(piece, split="train"), "dev split is empty"),
        (lambda piece: replace(piece, clips=piece.clips * 2), "missing or stale"),
    ],
)
def test_a_corpus_that_cannot_be_trained_on_is_refused(work, edit, message):
    edit_pieces(work, edit)
    assert message in train(work, status=2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"epoch": 3}, "Did you mean epochs?"), ({"epochs": 0}, "at least 1"), ({"model": "lstm"}, "ms-tcn++")],
)
def test_a_wrong_setting_is_refused(work, changes, message):
    assert message in train(work, status=2, **changes)


def test_out_never_replaces_another_file(work, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not a checkpoint" in train(work, "--out", tmp_path / "notes.txt", status=2)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_other_features_than_the_checkpoints_are_refused(learnt, tmp_path):
    corpus, work = tmp_path / "wide", tmp_path / "work"
    options = ("--features", corpus, "--captions", write_toy_corpus(corpus, dimensions=7), "--labelled")
    sslsdata("build-benchmark", "folder", corpus, *options, "-w", work, "--workers", 1)
    assert "other features" in train(work, "--init", learnt, status=2)
    assert "dimensions 7 against 12" in cut(None, work, "--checkpoint", learnt, status=2)


def test_the_tables_share_runs_and_resume(work, monkeypatch):
    # Trying other weights after each epoch is most of the cost of so small a run.
    monkeypatch.setattr(run, "rough_weights", lambda dev, *_: (EvidenceWeights(), judge_blind(dev)))
    one_of_each = {piece.split: piece for piece in read_pieces(Workspace.at(work))}
    write_pieces(Workspace.at(work), list(one_of_each.values()), LabelScheme())
    command = (
        "paper-tables",
        "-w",
        work,
        "--config",
        # The tables train with labels, whatever the file is otherwise for.
        recipe(work, epochs=1, width=4, layers=1, stride=4, **{"no-labels": True}),
        "--translator-steps",
        2,
    )
    first, second = sslsdata(*command), sslsdata(*command)
    assert "20 runs, of which 0 were already done" in first
    assert "20 runs, of which 20 were already done" in second
    table_rows = [line for line in second.splitlines() if line.startswith("|")]
    assert table_rows == [line for line in first.splitlines() if line.startswith("|")]
    assert sum(line.startswith("| blind") for line in table_rows) == 7
    assert [row.split("|")[1].strip() for row in table_rows[-3:]] == [
        "single sentences",
        "runs of four, the same model",
        "runs of four, trained again",
    ]
    assert Workspace.at(work).record.checkpoint is None


def test_models_get_the_features_that_they_read_and_the_current_ones_stay(tmp_path):
    work, table = tmp_path / "work", tmp_path / "times.csv"
    for name, seed in (("a", 0), ("b", 1)):
        add_signer(tmp_path / "videos", name, seed, texts=[f"One of {name}.", f"Two of {name}."])
    table.write_text("video,start,end\na,0.2,0.6\na,0.8,1.4\n")
    splits = write_splits(tmp_path, {"a": "train", "b": "dev"})
    sslsdata(
        "build-benchmark", "folder", tmp_path / "videos", "--labelled", "--splits", splits, "-w", work, "--workers", 1
    )
    extract = ("extract-features", "--backbone", "motion", "-w", work, "--workers", 1, "--stride")
    sslsdata(*extract, 8)
    train(work, "--no-text", "--out", tmp_path / "model.safetensors", epochs=1)
    tagger = (
        "--signs",
        table,
        "--epochs",
        1,
        "--batch-size",
        1,
        "--width",
        4,
        "--out",
        tmp_path / "tagger.safetensors",
    )
    assert "cannot be judged" in sslsdata("train", "--model", "sign-tagger", *tagger, "-w", work)
    cut(None, work, "--decoder", "proportional", "--no-clips")
    (old,) = work.glob("features/motion-stride8-*")
    sslsdata(*extract, 4)

    shutil.rmtree(old)
    assert "2 pieces computed" in sslsdata("tokenize-signs", "--tagger", tagger[-1], "-w", work, "--workers", 1)
    shutil.rmtree(old)
    train(work, "--init", tmp_path / "model.safetensors", "--no-text", epochs=1)
    assert old.exists() and Workspace.at(work).record.features.stride == 4


@pytest.mark.parametrize("kind", ["quick poses", "spotter"])
def test_models_of_pose_features_serve_another_workspace(tmp_path, kind):
    folder, work, new = tmp_path / "in", tmp_path / "work", tmp_path / "new"
    for seed, name in enumerate("ab"):
        save_holistic(folder / f"{name}.pose", figure(100, [(5, 45), (55, 95)], seed))
    times = tmp_path / "times.csv"
    times.write_text(
        "video,start,end,text\n" + "".join(f"{at},0.2,1.8,One {at}.\n{at},2.2,3.8,Two {at}.\n" for at in "ab")
    )
    options = ("--features", folder, "--captions", times, "--labelled", "--workers", 1)
    for each in (work, new):
        sslsdata(
            "build-benchmark",
            "folder",
            folder,
            *options,
            "--splits",
            write_splits(tmp_path, {"a": "train", "b": "dev"}),
            "-w",
            each,
        )
    if kind == "spotter":
        sslsdata("extract-features", "--backbone", "spotter", "-w", work)
    else:
        # As a cut of videos with --poses leaves it.
        cut(None, work)
        Workspace.at(work).remember(features=QUICK_POSES)
    model, tagger = tmp_path / "model.safetensors", tmp_path / "tagger.safetensors"
    train(work, "--no-text", "--out", model, epochs=1)
    tiny = ("--epochs", 1, "--batch-size", 1, "--width", 4, "--layers", 1)
    sslsdata("train", "--model", "sign-tagger", "--signs", times, *tiny, "--out", tagger, "-w", work)
    store, current = (
        FeatureStore(Workspace.at(new), Workspace.at(work).record.features),
        Workspace.at(new).record.features,
    )
    assert load_checkpoint(model).features == store.spec != current

    train(new, "--init", model, epochs=1)
    shutil.rmtree(store.folder)
    cut(None, new, "--decoder", "proportional")
    assert "Tokenized 4 of 4" in sslsdata("tokenize-signs", "--tagger", tagger, "-w", new)
    assert Workspace.at(new).record.features == current
    shutil.rmtree(store.folder)
    cut(None, new, "--checkpoint", model)
    assert len(rows(new)) == 4 and len(store.index()) == 2


def test_fine_tuning_finds_imported_features_that_are_no_longer_the_current_ones(work, learnt):
    Workspace.at(work).remember(features=QUICK_POSES)
    assert "Trained signbd" in train(work, "--init", learnt, epochs=1)


def test_gpus_share_gradients_without_nccl(tmp_path, monkeypatch):
    """As on Windows."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "set_device", lambda name: None)
    seen = []
    _train_with_others(
        lambda *_: seen.append(torch.distributed.get_backend()), tmp_path / "a", 1, 0, Device("cuda:0", 1)
    )
    assert seen == ["gloo"]


def test_a_checkpoint_is_not_scored_on_a_video_that_has_moved_from_train_to_test(work, tmp_path):
    train(work, epochs=1)
    pieces = read_pieces(Workspace.at(work))
    moved = next(piece for piece in pieces if piece.split == "train")
    table = write_splits(tmp_path, {moved.video: "test"})
    cut(None, work, "--checkpoint", trained(work), "--splits", table, "--decoder", "segopt")
    scores = evaluation(work)
    assert scores["pairs"]["sentences"] == sum(len(piece.sentences) for piece in pieces if piece.split == "test")
    assert "training saw their footage or captions: 1 piece" in " ".join(scores["notes"])
