from dataclasses import replace

import pytest

from sslsdata.store.pairs import read_pairs, read_provenance, write_pairs
from sslsdata.store.workspace import Workspace
from tests.corpus.captions.writing import srt
from tests.running import add_video, cut, evaluation, sslsdata, write_lines, write_splits
from tools.score_pairs import score_files

TRUTH = "video\tstart\tend\ttext\na\t0\t2\taaaa\na\t2\t6\tbbbb\na\t\t\tnever\n"


@pytest.fixture
def work(tmp_path):
    add_video(tmp_path / "videos", "a", ["aaaa", "bbbb"])
    cut(tmp_path / "videos", tmp_path / "work", "--decoder", "proportional", "--no-clips")
    (tmp_path / "truth.tsv").write_text(TRUTH)
    return tmp_path / "work"


def test_the_blind_decoder_equals_the_blind_baseline(work, tmp_path):
    scores = evaluation(work, "--truth", tmp_path / "truth.tsv")
    assert scores["pairs"] == scores["blind"]
    assert scores["pairs"]["mean_iou"] == pytest.approx((2 / 3 + 3 / 4) / 2)
    assert "blind" in sslsdata("evaluate", "-w", work, "--truth", tmp_path / "truth.tsv")


def test_a_table_from_a_spreadsheet_scores_the_same(work, tmp_path):
    saved = (
        "My truth;;;\r\nVideo;Start;End;Text\r\na.mp4;0,0;2,0;aaaa\r\n;;;\r\na.mp4;00:00:02;6;bbbb \r\nTotal;2;8;\r\n"
    )
    (tmp_path / "saved.csv").write_bytes(saved.encode("utf-8-sig"))
    assert (
        evaluation(work, "--truth", tmp_path / "saved.csv")["pairs"]
        == evaluation(work, "--truth", tmp_path / "truth.tsv")["pairs"]
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("A.en.vtt", srt((0, 2, "aaaa"), (2, 6, "<i>bbbb</i>"))),
        ("a/signhd.vtt", srt((36_000, 36_002, "aaaa"), (36_002, 36_006, "bbbb"))),
        ("a.csv", "begin,end,sentence\n0,2000,aaaa\n2000,6000,bbbb"),
        ("a.txt", "0.0\t2.0\taaaa\n2.0\t6.0\tbbbb"),
    ],
)
def test_the_truth_may_be_any_captions(work, tmp_path, name, text):
    (path := tmp_path / "true" / name).parent.mkdir(parents=True)
    path.write_text(text)
    scores = [
        evaluation(work, "--truth", truth)["pairs"] for truth in (tmp_path / "truth.tsv", tmp_path / "true", path)
    ]
    assert scores[0] == scores[1] == scores[2]


def test_a_doubted_cue_and_its_pair_are_not_scored(work, tmp_path):
    (tmp_path / "a.vtt").write_text(srt((0, 3, "aaaa"), (5, 6, "bbbb [INCORRECT]")))
    scores = evaluation(work, "--truth", tmp_path / "a.vtt")
    assert [scores["pairs"][name] for name in ("sentences", "pairs", "alignment_f1_50")] == [1, 1, 100]
    assert "Not scored" in scores["notes"][-1]


@pytest.mark.parametrize(("options", "sentences"), [([], 1), (["--keep-cues"], 2)])
def test_true_subtitles_are_grouped_as_the_captions_were(tmp_path, options, sentences):
    add_video(tmp_path / "videos", "a", None)
    (tmp_path / "videos/a.srt").write_text(srt("The shop opens", "at nine."))
    cut(tmp_path / "videos", tmp_path / "work", "--decoder", "cues", "--no-clips", *options)
    scores = evaluation(tmp_path / "work", "--truth", tmp_path / "videos")["pairs"]
    assert (scores["sentences"], scores["mean_iou"]) == (sentences, 1)


def test_sentences_that_the_corpus_lacks_score_zero_and_are_named(work, tmp_path):
    (tmp_path / "truth.tsv").write_text(TRUTH + "a\t6\t7\tcccc\nb\t0\t1\tdddd\n")
    scores = evaluation(work, "--truth", tmp_path / "truth.tsv")
    assert scores["pairs"]["pair_accuracy_50"] == 50
    assert "such as b" in scores["notes"][1]
    assert "'cccc'" in scores["notes"][2]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("video\tstart\tend\ttext\na\t3\t1\taaaa\n", "line 2"),
        ("video\tstart\tend\ttext\nz\t0\t1\taaaa\n", "No video of"),
        ("name\twords\n", "no header row"),
    ],
)
def test_a_bad_table_is_explained(work, tmp_path, table, message):
    (tmp_path / "truth.tsv").write_text(table)
    assert message in sslsdata("evaluate", "-w", work, "--truth", tmp_path / "truth.tsv", status=2)


def test_no_truth_and_stale_pairs_are_explained(work, tmp_path):
    assert "--truth" in sslsdata("evaluate", "-w", work, status=2)
    write_lines(tmp_path / "videos", "a", ["other"])
    sslsdata("build-benchmark", "folder", tmp_path / "videos", "-w", work)
    assert "segment-corpus" in sslsdata("evaluate", "-w", work, "--truth", tmp_path / "truth.tsv", status=2)


def test_real_signing_beats_the_blind_baseline_and_the_scorers_agree(shared, tmp_path):
    """The built-in parameters were fitted on these videos, so this guards against regressions and measures nothing."""
    excerpts = shared / "data/excerpts"
    cut(excerpts / "videos", tmp_path, "--no-clips")
    ours = evaluation(tmp_path, "--truth", excerpts / "truth.tsv")
    for name, theirs in score_files(tmp_path / "pairs.parquet", excerpts / "truth.tsv").items():
        assert ours["pairs"][name] == pytest.approx(theirs, abs=0.001 if name == "mean_iou" else 0.051), name
    assert ours["blind"]["mean_iou"] == pytest.approx(0.563, abs=0.001)
    assert ours["pairs"]["mean_iou"] >= 0.57

    cut(excerpts / "videos", tmp_path, "--no-clips", "--captions", excerpts / "speech-timed", "--keep-cues", status=1)
    cued = evaluation(tmp_path, "--truth", excerpts / "truth.tsv")
    assert cued["pairs_with_cues"]["mean_iou"] >= cued["cues"]["mean_iou"] + 0.025


@pytest.mark.parametrize(("rest", "precision"), [("", 100), ("a\t\t\tbbbb\n", 50)])
def test_a_pair_that_the_truth_omits_is_not_scored_and_one_never_signed_is_wrong(work, tmp_path, rest, precision):
    (tmp_path / "truth.tsv").write_text(f"video\tstart\tend\ttext\na\t0\t3\taaaa\n{rest}")
    scores = evaluation(work, "--truth", tmp_path / "truth.tsv")["pairs"]
    assert (scores["precision"], scores["coverage"]) == (precision, 100)


def test_cues_are_scored_only_where_there_are_any(work, tmp_path):
    add_video(tmp_path / "videos", "b", None, first=1)
    (tmp_path / "videos/b.srt").write_text(srt((1, 3, "Cued.")))
    cut(None, work, "--decoder", "proportional", "--no-clips")
    (tmp_path / "truth.tsv").write_text(TRUTH + "b\t1\t3\tCued.\n")
    scores = evaluation(work, "--truth", tmp_path / "truth.tsv")
    assert (scores["cues"]["pair_accuracy_50"], scores["pairs_with_cues"]["pair_accuracy_50"]) == (100, 0)


def test_a_checkpoint_is_not_scored_on_test_footage_that_train_holds(work, tmp_path):
    add_video(tmp_path / "videos", "b", ["cccc"], first=500)
    add_video(tmp_path / "videos", "copy", ["dddd"], first=500)
    splits = write_splits(tmp_path, {"a": "test", "b": "test", "copy": "train"})
    cut(None, work, "--decoder", "proportional", "--no-clips", "--splits", splits)
    (tmp_path / "truth.tsv").write_text(TRUTH + "b\t0\t6\tcccc\n")
    workspace = Workspace.at(work)
    write_pairs(workspace, read_pairs(workspace), replace(read_provenance(workspace), checkpoint="digest"))
    scores = evaluation(work, "--truth", tmp_path / "truth.tsv", "--split", "test")
    assert scores["pairs"]["sentences"] == 2 and "training saw" in scores["notes"][-1]
