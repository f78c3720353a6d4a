import csv

import numpy as np
import pysubs2
import pytest

from sslsdata.commands.demo import write_demo_corpus
from sslsdata.records import Span
from sslsdata.video.crop import find_signer
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import load_timeline
from tests.video.test_read import clip_of


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo_corpus(folder)
    with (folder / "truth.tsv").open(newline="") as file:
        return folder / "videos", list(csv.DictReader(file, delimiter="\t"))


def test_the_captions_hold_the_true_sentences(demo):
    videos, truth = demo
    texts = {
        "weather": (videos / "weather.txt").read_text().splitlines(),
        "baking": [cue.text for cue in pysubs2.load(videos / "baking.srt")],
        "travel/trains": [cue.text for cue in pysubs2.load(videos / "travel/trains.en.vtt")],
    }
    assert {row["video"] for row in truth} == set(texts)
    for name, lines in texts.items():
        assert " ".join(lines) == " ".join(row["text"] for row in truth if row["video"] == name)
    assert not all(line.endswith(".") for line in texts["baking"])


def test_the_figure_moves_during_the_true_spans(demo):
    videos, truth = demo
    path = videos / "weather.mp4"
    frames = np.array(list(read_frames([clip_of(path)], size=(32, 24), pixel_format="gray")), float)
    motion = np.abs(np.diff(frames, axis=0)).mean(axis=(1, 2))
    signing = np.zeros(len(motion), bool)
    for row in truth:
        if row["video"] == "weather":
            span = Span.from_seconds(float(row["start"]), float(row["end"]))
            signing[span.start : span.end] = True
    assert motion[signing].mean() > 10 * motion[~signing].mean()
    assert find_signer(path, load_timeline(path).frames) is None
