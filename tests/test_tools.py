"""The makers of measured corpora, on made-up tables in the published layouts."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.running import sslsdata
from tools import make_cue_corpus
from tools.score_pairs import score_files

SIMULATOR = Path(__file__).parents[1] / "tools/simulate_phoenix_features.py"
CLIPS = {"train": 1, "dev": 2, "test": 3}
BROADCAST = "01April_2010_Thursday_heute"


def write(path, rows, delimiter="\t"):
    """With a byte-order mark and CRLF, as a spreadsheet saves it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(delimiter.join(map(str, row)) + "\r\n" for row in rows).encode("utf-8-sig"))


@pytest.fixture
def data(tmp_path):
    """One broadcast of three clips, each of 2 s with a pause and two signs."""
    tables = tmp_path / "data/phoenix2014t"
    states = " ".join(["0"] * 10 + ["1"] * 10 + ["3"] * 10 + ["4"] * 20)
    alignments = [(f"{BROADCAST}-{number}", split, 50, states) for split, number in CLIPS.items()]
    write(tables / "frames_and_alignments.tsv", [("name", "split", "num_frames", "pami0"), *alignments])
    for split, number in CLIPS.items():
        row = (f"{BROADCAST}-{number}", "", -1, -1, "Signer01", "A B", f"satz {number}")
        header = ("name", "video", "start", "end", "speaker", "orth", "translation")
        write(tables / f"PHOENIX-2014-T.{split}.corpus.csv", [header, row], "|")
    return tables.parent


def simulate(*arguments):
    return subprocess.run([sys.executable, SIMULATOR, *arguments], capture_output=True, text=True)


def test_simulated_clips_make_a_benchmark_and_are_not_written_over(data, tmp_path):
    out = tmp_path / "simulated"
    assert simulate(data, out).returncode == 0
    sslsdata("build-benchmark", "phoenix", data / "phoenix2014t", "--features", out, "-w", tmp_path / "work")

    assert pq.read_table(tmp_path / "work/pieces.parquet")["frames"].to_pylist() == [150]
    signs = (tmp_path / "simulated.signs.tsv").read_text().splitlines()
    assert signs[1:3] == [f"{BROADCAST}-1\t0.4\t1.2\t1", f"{BROADCAST}-1\t1.2\t2.0\t2"]
    assert "Name a new folder" in simulate(data, out, "--joined").stderr


def test_a_joined_simulation_follows_its_seed_and_its_truth(data, tmp_path):
    for name, seed in {"a": "0", "b": "0", "c": "1"}.items():
        simulate(data, tmp_path / name, "--joined", "--seed", seed)
    a, b, c = (np.load(tmp_path / name / f"{BROADCAST}-1.npy") for name in "abc")
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)

    sslsdata("build-benchmark", "folder", tmp_path / "a", "--features", tmp_path / "a", "-w", tmp_path / "work")
    sslsdata("segment-corpus", "--decoder", "proportional", "-w", tmp_path / "work")
    assert score_files(tmp_path / "work/pairs.parquet", tmp_path / "a.truth.tsv")["mean_iou"] == 1


def test_the_cue_corpus_leaves_out_rows_that_were_never_realigned(tmp_path):
    def table(name, suffix, starts):
        header = ("VIDEO_NAME", "SENTENCE_NAME", f"START{suffix}", f"END{suffix}", "SENTENCE")
        rows = [("v", f"v_{n}", start, start + 2, f"Text {n}.") for n, start in enumerate(starts)]
        write(tmp_path / "how2sign" / name, [header, *rows])

    table("how2sign_val.csv", "", [0, 3, 6, 9])
    table("how2sign_realigned_val.csv", "_REALIGNED", [1, 3, 7, 10])
    make_cue_corpus.main(tmp_path, tmp_path / "out", "speech", 0)

    def starts(name):
        return [float(line.split("\t")[1]) for line in (tmp_path / name).read_text().splitlines()[1:]]

    assert (starts("out/captions.tsv"), starts("out.truth.tsv")) == ([0, 6, 9], [1, 7, 10])
