"""The advice that closes a run."""

import re
import shlex

import pytest

from sslsdata.store.workspace import Workspace
from tests.footage import add_signer
from tests.review.decisions import decision, review_file, take_in
from tests.running import cut, rows, sslsdata


def next_step(output):
    (command,) = re.findall(r"^Next.*?`sslsdata (.*?)`", output, re.MULTILINE)
    return shlex.split(command)


@pytest.fixture
def work(tmp_path):
    add_signer(tmp_path / "videos", "talk", 0, frames=150)
    return tmp_path / "my work"


def test_the_next_step_is_one_that_has_not_been_taken(work, tmp_path):
    here, output = ["-w", str(work)], cut(tmp_path / "videos", work, "--no-clips")
    assert "Check a few pairs" in output
    assert next_step(output) == ["segment-corpus", "--spotter", "asl", *here]
    assert next_step(cut(None, work, "--no-clips", "--sign-language", "gsg"))[2] == "FOLDER"

    first, second, third = (decision(pair, "accepted") for pair in rows(work))
    output = take_in(work, review_file(tmp_path / "a.json", first, second))
    assert "Check a few pairs" not in output
    assert next_step(output) == ["sample", "100", *here]

    sslsdata(*next_step(output), "--workers", 1)
    assert next_step(cut(None, work, "--no-clips")) == ["import-corrections", "FILE", *here]
    assert next_step(take_in(work, review_file(tmp_path / "b.json", third))) == ["evaluate", *here]


def test_every_command_that_an_error_names_has_the_workspace(work, tmp_path):
    cut(tmp_path / "videos", work, "--no-clips", "--decoder", "proportional")
    commands = re.findall("`sslsdata (.*?)`", sslsdata("evaluate", "-w", work, status=2))
    assert commands and all(shlex.split(each)[-2:] == ["-w", str(work)] for each in commands)


def test_a_pipeline_gives_only_its_last_steps_advice(work, tmp_path):
    (pipeline := tmp_path / "p.toml").write_text(
        '[build-benchmark]\ncorpus = "folder"\n[segment-corpus]\nclips = false'
    )
    output = sslsdata("run", pipeline, tmp_path / "videos", "-w", work, "--workers", 1)
    assert next_step(output)[:2] == ["segment-corpus", "--spotter"]


def test_the_card_says_what_the_spotter_was_trained_on(work, tmp_path):
    def card():
        sslsdata("export", "csv", tmp_path / "out", "-w", work, "--workers", 1)
        return (tmp_path / "out/README.md").read_text()

    cut(tmp_path / "videos", work, "--no-clips")
    assert "WLASL" not in card()
    Workspace.at(work).remember(cut=Workspace.at(work).record.cut | {"spotter": ["asl"]})
    assert "WLASL (Li et al., WACV 2020), whose makers allow academic use only" in card()
