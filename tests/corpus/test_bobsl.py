"""A miniature in BOBSL's layout. Its sentences are invented."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from tests.corpus.captions.writing import srt
from tests.running import cut, evaluation, rows, sslsdata

HEARD = [(1, 3, "The shop opens"), (4, 6, "at nine."), (7, 9, "We sell bread."), (10, 12, "Come again.")]
SIGNED = [(start + 2, end + 2, text + " [NOT SURE WHERE]" * ("bread" in text)) for start, end, text in HEARD]


@pytest.fixture
def root(tmp_path):
    subtitles = {
        "audio-aligned-heuristic-correction/1.vtt": HEARD,
        "audio-aligned/1/signhd.vtt": HEARD[:1],
        "audio-aligned/2/signhd.vtt": HEARD,
        "manually-aligned/1/signhd.vtt": SIGNED,
    }
    for name, cues in subtitles.items():
        (path := tmp_path / "bobsl/subtitles" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("WEBVTT\n\n" + srt(*cues).replace(",", "."))
    features = np.random.default_rng(0).random((122, 8), np.float32)
    for name in "12":
        (tmp_path / "bobsl/features/i3d" / name).mkdir(parents=True)
    np.save(tmp_path / "bobsl/features/i3d/1/features.npy", features)
    savemat(tmp_path / "bobsl/features/i3d/2/features.mat", {"preds": features})
    (tmp_path / "bobsl/subset2episode.json").write_text(json.dumps({"train": ["2"], "test": ["1"]}))
    return tmp_path / "bobsl"


def build(root, *options, corpus="bobsl", stride=4, status=0):
    clock = ["--feature-stride", stride, "--feature-window", 4 * stride]
    features = ["--features", root / "features/i3d", *clock]
    return sslsdata("build-benchmark", corpus, root, "-w", root.parent / "work", *features, *options, status=status)


def test_cues_and_labels_come_from_their_own_folders(root):
    build(root, "--splits", "official")
    labelled, cued = rows(root.parent / "work", "pieces")
    assert [(piece["video"], piece["split"], piece["frames"]) for piece in (labelled, cued)] == [
        ("1", "test", 500),
        ("2", "train", 500),
    ]
    starts = [(each["text"], each["cue"]["start"], each["label"]["start"]) for each in labelled["sentences"]]
    assert starts == [("The shop opens", 25, 75), ("at nine.", 100, 150), ("Come again.", 250, 300)]
    assert [each["label"] for each in cued["sentences"]] == [None] * 4
    (row,) = rows(root.parent / "work", "rejected")
    assert (row["text"], row["failed"]) == ("We sell bread.", False) and "[NOT SURE WHERE]" in row["reason"]


def test_the_labels_and_their_folder_score_alike(root):
    build(root)
    cut(None, root.parent / "work", "--decoder", "cues", "--no-clips")
    scores = evaluation(root.parent / "work")["pairs"]
    assert (scores["sentences"], scores["mean_start_offset_s"], scores["alignment_f1_10"]) == (3, 2, 0)
    assert evaluation(root.parent / "work", "--truth", root / "subtitles/manually-aligned")["pairs"] == scores


def test_sounds_and_lyrics_are_scored_as_in_the_published_scorer(root):
    cues = [(1, 3, "APPLAUSE"), (4, 6, "(laughs)"), (7, 9, "♪ La la ♪"), (10, 12, "Hi."), (13, 15, "[a remark] Bye.")]
    for name in ("audio-aligned-heuristic-correction/1.vtt", "manually-aligned/1/signhd.vtt"):
        (root / "subtitles" / name).write_text(srt(*cues), encoding="utf-8")
    build(root)
    cut(None, work := root.parent / "work", "--decoder", "cues", "--no-clips")
    for options in ((), ("--truth", root / "subtitles/manually-aligned")):
        scores = evaluation(work, *options)["pairs"]
        assert (scores["sentences"], scores["alignment_f1_50"]) == (4, 100)


def test_a_marked_cue_is_no_label_in_any_folder(root):
    build(root, "--captions", root / "subtitles/manually-aligned", "--labelled", corpus="folder", status=1)
    (piece,) = rows(root.parent / "work", "pieces")
    assert [each["text"] for each in piece["sentences"]] == ["The shop opens", "at nine.", "Come again."]


def test_features_with_the_wrong_stride_are_refused(root):
    assert "--feature-stride 4" in build(root, stride=1, status=1)


def test_a_damaged_mat_file_costs_its_own_episode(root):
    (root / "features/i3d/2/features.mat").write_bytes(b"MATLAB 5.0")
    assert "MATLAB file" in build(root, status=1)
    assert [piece["video"] for piece in rows(root.parent / "work", "pieces")] == ["1"]


def test_the_pipeline_runs_from_the_download(root):
    steps = (Path(__file__).parents[2] / "pipelines/bobsl.toml").read_text().split("\n\n")
    (root / "short.toml").write_text("\n\n".join(step for step in steps if not step.startswith("[train]")))
    arguments = [root / "short.toml", root, "--features", root / "features/i3d", "-w", root.parent / "work"]
    assert "3 sentences of the corpus's labels" in sslsdata("run", *arguments, "--workers", 1)
