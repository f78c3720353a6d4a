"""What each change causes to be computed again, counted over every stage."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from sslsdata.commands.segment_corpus import segment_corpus
from sslsdata.corpus.options import BuildOptions
from sslsdata.features.backbone import ExtractOptions
from sslsdata.features.extract import extract_features
from sslsdata.runner.workers import Workers
from sslsdata.scorers.cuts import SegmentOptions
from sslsdata.store.workspace import Workspace
from tests.numbered_videos import read_numbers
from tests.running import SENTENCES, add_video, cut, rows, sslsdata, write_lines


class Corpus:
    """Two videos, and a workspace in which everything has been done once."""

    def __init__(self, folder):
        self.videos, self.workspace = folder / "videos", Workspace.at(folder / "work")
        add_video(self.videos, "a")
        add_video(self.videos, "b", first=200)
        assert self.run() == {"scores": 2, "cuts": 2, "clips": 6, "features": 2}

    def run(self, *, crop=None, stride=4, processes=1, **cutting):
        workers = Workers(processes, gpus=0)
        with self.workspace.locked(create=True):
            build = BuildOptions(corpus="folder", root=self.videos, crop=crop)
            outcome = segment_corpus(self.workspace, build, replace(SegmentOptions(), **cutting), workers)
            outcome += extract_features(self.workspace, ExtractOptions(backbone="motion", stride=stride), workers)
        return {name: count for name, count in outcome.computed.items() if count}

    def status(self):
        return sslsdata("status", "-w", self.workspace.root)


@pytest.fixture
def corpus(tmp_path):
    return Corpus(tmp_path)


def test_a_video_is_added_or_replaced(corpus):
    ids = {pair["id"] for pair in rows(corpus.workspace.root)}
    add_video(corpus.videos, "c", first=400)
    assert "1 piece added, such as c" in corpus.status()
    assert corpus.run() == {"scores": 1, "cuts": 1, "clips": 3, "features": 1}
    assert ids < {pair["id"] for pair in rows(corpus.workspace.root)}
    add_video(corpus.videos, "a", first=600)
    assert "1 piece replaced, such as a" in corpus.status()
    assert corpus.run() == {"scores": 1, "cuts": 1, "clips": 3, "features": 1}
    assert "stale" not in corpus.status()


def test_a_caption_is_corrected(corpus):
    write_lines(corpus.videos, "a", [*SENTENCES[:2], "Take cake."])
    assert "with changed captions, such as a" in corpus.status()
    assert corpus.run() == {"cuts": 1}
    assert rows(corpus.workspace.root)[2]["text"] == "Take cake."


def test_the_crop_or_the_stride_changes(corpus):
    assert corpus.run(stride=2) == {"features": 2}
    assert corpus.run(crop="0.5,0,0.5,1") == {"scores": 2, "cuts": 2, "clips": 6, "features": 2}


def test_the_decoder_changes(corpus):
    assert corpus.run(decoder="segopt", clips=False) == {"cuts": 2}
    assert corpus.run(min_confidence=0.01) == {}


def test_the_workers_change_or_the_corpus_moves(corpus, tmp_path):
    assert corpus.run(processes=2) == {}
    corpus.videos = shutil.copytree(corpus.videos, tmp_path / "elsewhere")
    shutil.rmtree(tmp_path / "videos")
    assert "no longer at" in cut(None, corpus.workspace.root, status=2)
    assert corpus.run() == {}


def test_a_failure_is_tried_again(corpus):
    whole = (corpus.videos / "a.mp4").read_bytes()
    (corpus.videos / "a.mp4").write_bytes(whole[:1000])
    assert corpus.run() == {}
    assert "Failed: a (3 sentences)" in corpus.status()
    (corpus.videos / "a.mp4").write_bytes(whole)
    assert corpus.run() == {}
    assert rows(corpus.workspace.root, "rejected") == []


def test_a_run_that_is_killed_at_random_moments_ends_as_a_clean_one(tmp_path):
    videos, work = tmp_path / "videos", tmp_path / "work"
    for number in range(8):
        add_video(videos, f"v{number}", first=200 * number)
    cut(videos, tmp_path / "clean")
    command = [sys.executable, "-m", "sslsdata", "segment-corpus", videos, "-w", work, "--workers", "2"]
    moments = random.Random(0)
    for progress in ("cache/recordings/*", "cache/scores/*", "clips/*/*"):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as process:
            while process.poll() is None and not any(work.glob(progress)):
                time.sleep(0.002)
            time.sleep(moments.uniform(0, 0.02))
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode == -signal.SIGKILL, f"the run ended before it could be killed at {progress}"
        assert not (work / "pairs.parquet").exists()
    cut(videos, work)
    assert rows(work) == rows(tmp_path / "clean")
    assert {path.relative_to(work).as_posix() for path in work.glob("clips/*/*")} == {
        pair["clip"] for pair in rows(work)
    }
    assert all(
        read_numbers(work / pair["clip"]) == read_numbers(tmp_path / "clean" / pair["clip"]) for pair in rows(work)
    )
