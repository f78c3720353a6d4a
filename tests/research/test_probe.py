"""`probe-translation` on a made-up sign language."""

import json
import pickle
import shutil

import pytest
from click.testing import CliRunner

from sslsdata.cli import main
from sslsdata.research import translator
from sslsdata.research.paper_tables import read_runs
from sslsdata.research.probe import TOO_FEW, TRANSLATIONS
from sslsdata.runner.workers import Device
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace
from sslsdata.train import loop
from tests.running import cut, sslsdata, write_splits
from tests.toy_signing import write_toy_corpus

TINY = ("--width", 32, "--layers", 1, "--batch-size", 16, "--learning-rate", 6e-3, "--workers", 1)
SPLITS = {f"v{video}": "train" if video < 8 else "dev" if video < 10 else "test" for video in range(30)}


def build(folder, *, videos, seed, labelled=True, splits=None, dimensions=12):
    """Cut blindly, which here gives clips that mostly show other words."""
    corpus, work = folder / "corpus", folder / "work"
    truth = write_toy_corpus(corpus, videos=videos, seed=seed, dimensions=dimensions)
    options = ("--captions", truth, "--labelled") if labelled else ()
    options += ("--splits", write_splits(folder, splits)) if splits else ()
    sslsdata("build-benchmark", "folder", corpus, "--features", corpus, *options, "--workers", 1, "-w", work)
    cut(None, work, "--no-clips", "--decoder", "proportional")
    return work


def run(work, *options, steps=4, status=0):
    return sslsdata("probe-translation", "-w", work, *TINY, "--steps", steps, *options, status=status)


def figures(work, *options, steps=4):
    arguments = ("probe-translation", "-w", work, *TINY, "--steps", steps, "--json", *options)
    return json.loads(CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).stdout)


def translations(work):
    return list(map(json.loads, (work / TRANSLATIONS).read_text().splitlines()))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return build(tmp_path_factory.mktemp("base"), videos=30, seed=0, splits=SPLITS)


@pytest.fixture(scope="module")
def more(tmp_path_factory):
    return build(tmp_path_factory.mktemp("more"), videos=100, seed=1)


@pytest.fixture
def work(base, tmp_path):
    return shutil.copytree(base, tmp_path / "work")


def test_added_pairs_help_at_equal_steps(work, more):
    found = figures(work, "--add", more, steps=250)
    without = found["without"]
    assert (found["train_pairs"], without["train_pairs"]) == (540, 40)
    assert found["steps"] == without["steps"] == 250
    assert found["bleu1"] > found["shuffled_bleu1"] + 30
    assert 0 < found["gain"]["low"] < found["gain"]["bleu"] == found["bleu"] - without["bleu"] < found["gain"]["high"]
    assert "They help" in run(work, "--add", more, steps=250)
    assert set(translations(work)[0]) == {"id", "reference", "translation", "without"}


def test_a_limit_on_time_gives_both_models_the_same_steps(work, more):
    found = figures(work, "--add", more, "--cpu-minutes", 0.001, steps=5000)
    assert found["steps"] == found["without"]["steps"] < 5000


def test_filters_choose_what_is_learnt_and_not_what_is_scored(work):
    whole, filtered = figures(work), figures(work, "--min-seconds", 1.2)
    assert filtered["train_pairs"] < whole["train_pairs"] == 40
    assert filtered["scored_pairs"] == whole["scored_pairs"] == whole["scored_at_true_times"] == 100
    assert figures(work, "--split", "dev")["scored_pairs"] == 10


def test_it_learns_from_the_cut_and_is_scored_at_the_true_times(work, monkeypatch):
    seen, translate = {}, translator.Trained.translate

    def watched(model, utterances):
        seen.update(train={each.span for each in model.train}, test=[each.span for each in utterances])
        return translate(model, utterances)

    def labels(split):
        return [
            each.label for piece in read_pieces(Workspace.at(work)) if piece.split == split for each in piece.sentences
        ]

    monkeypatch.setattr(translator.Trained, "translate", watched)
    assert " as they were cut" in run(work)
    assert seen["test"] == labels("test")
    assert seen["train"] != set(labels("train"))
    assert "Train: 40 pairs at their true times." in run(work, "--true-times")
    assert seen["train"] == set(labels("train"))


def test_added_copies_of_test_videos_are_left_out(work, tmp_path):
    twin = build(tmp_path / "twin", videos=33, seed=0)
    output = run(work, "--add", twin)
    assert "110 pairs that repeat footage of dev or test" in output
    assert figures(work, "--add", twin)["train_pairs"] == 40 + 15


def test_a_stopped_run_goes_on_to_the_same_result(work, base, tmp_path, monkeypatch):
    monkeypatch.setattr(translator, "EPOCH_STEPS", 3)
    unbroken = shutil.copytree(base, tmp_path / "unbroken")
    run(unbroken, steps=9)
    run_epoch = loop.Loop.run_epoch

    def stopping(self, *arguments):
        if self.epochs == 2:
            raise KeyboardInterrupt
        return run_epoch(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop.Loop, "run_epoch", stopping)
        run(work, steps=9, status=1)
    assert "Resuming after epoch 2" in run(work, steps=9)

    def losses(folder):
        return [line.split(",")[2:] for line in next(folder.glob("checkpoints/*/curves.csv")).read_text().splitlines()]

    assert losses(work) == losses(unbroken)
    assert translations(work) == translations(unbroken)
    assert "Step" not in run(work, steps=9)
    next(work.glob("checkpoints/*/model.pt")).write_bytes(b"")
    assert "Step 9" in run(work, steps=9)


def test_tokens_are_matched_with_words_and_then_translated(work, more, tmp_path):
    assert "Run `sslsdata tokenize-signs" in run(work, "--tokens", status=2)
    work = shutil.copytree(more, tmp_path / "more")
    sslsdata("tokenize-signs", "-w", work, "--fallback-frames", 6, "--examples", 0)
    found = figures(work, "--tokens", "--true-times", steps=200)
    assert "fallback segments of 6 frames" in found["features"]
    assert found["mean_rows"] < 0.6 * figures(work)["mean_rows"]
    assert found["bleu1"] > found["shuffled_bleu1"] + 30


def test_it_trains_as_one_of_several_processes(work, tmp_path, monkeypatch):
    """Gradients are shared even in a group of one, which then fails on any part of the network that has none."""

    def in_a_group(training, **_):
        loop._train_with_others(pickle.loads(pickle.dumps(training)), tmp_path / "group", 1, 0, Device("cpu", 1))

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr(translator, "train_together", in_a_group)
    assert figures(work, steps=12)["steps"] == 12


def test_a_pipeline_file_probes_too(work, more, tmp_path):
    (pipeline := tmp_path / "probe.toml").write_text(f"[probe-translation]\nadd = ['{more}']\nsteps = 2\nwidth = 8\n")
    assert "without --add" in sslsdata("run", pipeline, "-w", work, "--workers", 1)


def test_few_pairs_are_called_too_few(work):
    assert TOO_FEW in run(work)
    assert figures(work)["too_few"]


def test_pairs_without_true_times_are_scored_as_cut_and_called_so(tmp_path):
    work = build(tmp_path, videos=30, seed=0, labelled=False, splits=SPLITS)
    assert "Scored on test: 100 pairs as they were cut." in run(work)


def test_wrong_calls_are_refused_before_any_training(work, tmp_path):
    other = build(tmp_path / "other", videos=3, seed=2, dimensions=7)
    assert "Features of two kinds" in run(work, "--add", other, status=2)
    assert "is not a workspace" in run(work, "--add", tmp_path / "nowhere", status=2)
    assert "no pair to train on" in run(work, "--min-seconds", 100, status=2)
    assert "multiple of 4" in run(work, "--width", 30, status=2)
    assert "one split" in run(work, "--split", "dev", "--split", "test", status=2)
    untested = build(tmp_path / "untested", videos=3, seed=2, splits=dict.fromkeys(("v0", "v1", "v2"), "train"))
    assert "The test split has no pair to score" in run(untested, status=2)
    assert not list(tmp_path.glob("**/checkpoints"))


def test_runs_of_four_hold_the_same_sentences_as_the_singles(base):
    workspace = Workspace.at(base)
    singles, runs = (read_runs(workspace, read_pieces(workspace), size)["test"] for size in (1, 4))
    assert len(singles) == 4 * len(runs) == 80
    assert runs[0].text == " ".join(each.text for each in singles[:4])
    assert (runs[0].span.start, runs[0].span.end) == (singles[0].span.start, singles[3].span.end)
