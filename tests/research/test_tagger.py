"""train --model sign-tagger, on synthetic signs that are noisy vectors."""

import json
import re

import numpy as np
import pytest
import torch

from sslsdata.records import Clip, FeatureSpec, Piece, Span
from sslsdata.research.signs import Annotation, tags_of
from sslsdata.research.tagger import TaggerNetwork, probabilities, tagged_piece, true_signs
from sslsdata.store.workspace import Workspace
from tests.corpus.miniatures import write_table
from tests.runner.fake_gpus import pretend_gpus
from tests.running import cut, rows, sslsdata, write_lines

STRIDE = 2


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Half of the dimensions change at other times than the signs do, which only training can learn to ignore."""
    folder, random, table = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0), [["video", "start", "end"]]
    (features := folder / "features").mkdir()
    for name in (f"v{number}" for number in range(30)):
        lengths = random.integers(3, 9, 40)
        halves = [
            np.repeat(random.normal(size=(40, 6)), each, axis=0) for each in (lengths, random.permutation(lengths))
        ]
        np.save(features / f"{name}.npy", np.hstack(halves) + 0.05 * random.normal(size=(lengths.sum(), 12)))
        write_lines(features, name, ["One sentence.", "And another."])
        ends = np.cumsum(lengths)
        table += [
            [name, start * STRIDE / 25, end * STRIDE / 25] for start, end in zip(ends - lengths, ends, strict=True)
        ]
    write_table(folder / "signs.tsv", table)
    (folder / "small.toml").write_text("[train]\nwidth = 16\nlayers = 1\nbatch_size = 8\nlearning_rate = 0.01\n")
    options = ("--features", features, "--feature-stride", STRIDE, "-w", folder / "work", "--workers", 1)
    sslsdata("build-benchmark", "folder", features, *options)
    return folder


def train(corpus, *options, status=0):
    given = ("-w", corpus / "work", "--config", corpus / "small.toml", "--gpus", 0)
    return sslsdata("train", "--model", "sign-tagger", *given, *options, status=status)


def test_the_tagger_beats_both_baselines_and_is_then_used(corpus, monkeypatch):
    work = corpus / "work"
    Workspace.at(work).remember(checkpoint="sentences.safetensors")
    output = train(corpus, "--signs", corpus / "signs.tsv", "--epochs", 4)

    scores = re.search(r"on test .*: (\S+) \(built-in rule (\S+), windows of 10 frames (\S+)\)", output).groups()
    tagger, *baselines = map(float, scores)
    assert tagger > max(baselines) + 10
    assert json.loads((work / "workspace.json").read_text())["checkpoint"] == "sentences.safetensors"

    in_use = (work / "checkpoints/sign-tagger.safetensors").read_bytes()
    assert "used only if" in train(corpus, "--signs", corpus / "signs.tsv", "--epochs", 1, "--learning-rate", 1e-9)
    assert Workspace.at(work).record.tagger.read_bytes() == in_use
    assert len(list(work.glob("checkpoints/sign-tagger-*"))) == 1

    cut(None, work, "--decoder", "proportional")
    pretend_gpus(monkeypatch)
    assert "the tagger sign-tagger.safetensors" in sslsdata("tokenize-signs", "-w", work, "--examples", 0, "--gpus", 0)
    assert len(rows(work, "signs")) == pytest.approx(30 * 40, rel=0.2)
    assert "built-in rule" in sslsdata("tokenize-signs", "-w", work, "--tagger", "none", "--examples", 0)


def test_wrong_calls(corpus, tmp_path):
    assert "needs --signs" in train(corpus, status=2)
    assert "--stride does not apply" in train(corpus, "--stride", 2, status=2)
    others = write_table(tmp_path / "others.tsv", [["video", "start", "end"], ["other", 0, 1]])
    assert "No name in" in train(corpus, "--signs", others, status=2)
    assert "not replaced" in train(corpus, "--signs", corpus / "signs.tsv", "--out", others, status=2)
    assert "is a file" in train(corpus, "--signs", corpus / "signs.tsv", "--out", others / "tagger", status=2)
    assert "is for --model sign-tagger" in sslsdata("train", "--signs", others, status=2)


def test_a_stretch_that_nobody_glossed_is_not_taken_for_rest():
    signs = [Span(10, 20), Span(20, 25), Span(40, 50), Span(500, 510)]
    piece = Piece("a", "a", "train", (Clip("a", Span(0, 1000)),), ())
    example = tagged_piece(piece, None, [Annotation(0, tags_of(signs, 1000), exhaustive=False)])

    assert example.stretches == [Span(0, 100), Span(450, 560)]
    assert example.tags[[30, 300]].tolist() == [0, -1]
    assert true_signs(example.tags) == signs


@pytest.mark.parametrize(("stride", "rows"), [(1, 1), (1, 97), (4, 1000), (200, 3)])
def test_windows_give_each_frame_its_own_probabilities(stride, rows):
    class Echo(TaggerNetwork):
        def forward(self, rows):
            return torch.logit(rows).repeat_interleave(stride, dim=1)

    features = np.random.default_rng(0).uniform(size=(rows, 2))
    found = probabilities(Echo(FeatureSpec("any", 2, stride, 0), width=4, layers=1), features)
    assert np.allclose(found, features.repeat(stride, axis=0), atol=1e-5)
