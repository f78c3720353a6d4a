"""build-benchmark and run, with features in place of video."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import webdataset

from sslsdata.commands.run import read_pipeline
from tests.numbered_videos import decode_video, read_numbers
from tests.running import SENTENCES, add_video, cut, rows, sslsdata, write_lines

PIPELINES = sorted((Path(__file__).parents[2] / "pipelines").glob("*.toml"))


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "corpus"
    folder.mkdir()
    for name in ("a.1", "b"):
        np.save(folder / f"{name}.npy", np.arange(150 * 4, dtype=np.float32).reshape(150, 4))
        write_lines(folder, name, SENTENCES)
    return folder


def build(corpus, *options, status=0):
    work = corpus.parent / "work"
    sslsdata("build-benchmark", "folder", corpus, "--features", corpus, "-w", work, *options, status=status)
    return work


def test_features_alone_give_shards_and_times_without_clips(corpus):
    work = build(corpus)
    tars = list(map(str, work.glob("features/*/*.tar")))
    samples = {
        each["json"]["piece_id"]: each["npy"] for each in webdataset.WebDataset(tars, shardshuffle=False).decode()
    }
    assert samples.keys() == {"a.1", "b"}
    assert (samples["b"] == np.load(corpus / "b.npy")).all()
    cut(None, work)
    assert [(pair["text"], pair["clip"]) for pair in rows(work)] == [(text, None) for text in SENTENCES] * 2


def test_bad_features_are_rejected_by_name(corpus):
    for name, array in {
        "nan": np.full((150, 4), np.nan),
        "narrow": np.ones((150, 3)),
        "short": np.ones((60, 4)),
    }.items():
        np.save(corpus / f"{name}.npy", array)
        write_lines(corpus, name, SENTENCES)
    add_video(corpus, "short")
    add_video(corpus, "without")
    reasons = {row["video"]: row["reason"] for row in rows(build(corpus, status=1), "rejected")}
    assert reasons.keys() == {"nan", "narrow", "short", "without"}
    for video, cause in {
        "nan": "NaN",
        "narrow": "3 dimensions",
        "short": "lasts 6.00 s",
        "without": "no feature",
    }.items():
        assert cause in reasons[video]


def test_labels_are_in_the_manifest(corpus, tmp_path):
    (tmp_path / "times.csv").write_text("video,start,end,text\nb,0.4,2.4,One.\nb,2.4,6,Two.\na.1,0,6,All.\n")
    work = build(corpus, "--captions", tmp_path / "times.csv", "--labelled")
    piece = pd.read_parquet(work / "pieces.parquet").set_index("piece_id").loc["b"]
    assert piece.labels.tolist() == [1] * 20 + [0] * 30 + [1] * 28 + [0] * 54 + [1] * 18
    assert [(each["text"], each["cue"]) for each in piece.sentences] == [("One.", None), ("Two.", None)]


def test_a_dry_run_writes_nothing(corpus):
    assert not build(corpus, "--dry-run").exists()


def test_an_option_of_another_corpus_is_refused(tmp_path):
    assert "--labelled does not apply" in sslsdata(
        "build-benchmark", "phoenix", tmp_path, "--labelled", "--dry-run", status=2
    )


def test_the_dry_run_of_the_real_phoenix_tables(shared):
    output = sslsdata("build-benchmark", "phoenix", shared / "data/phoenix2014t", "--dry-run")
    assert "8,257 of 8,257 sentences are in 1,024 pieces" in output
    assert "differs" not in output


@pytest.mark.parametrize("path", PIPELINES, ids=lambda path: path.name)
def test_the_projects_pipelines_are_valid(path):
    assert "segment-corpus" in read_pipeline(path)


def test_the_crop_of_the_cut_is_that_of_the_features_before_it(tmp_path):
    add_video(tmp_path / "videos", "a")
    (tmp_path / "mine.toml").write_text(
        '[build-benchmark]\ncorpus = "folder"\n[extract-features]\nbackbone = "motion"\n'
        '[segment-corpus]\ncrop = "0.5,0,0.5,1"\n'
    )
    sslsdata("run", tmp_path / "mine.toml", tmp_path / "videos", "-w", tmp_path / "work")
    assert decode_video(tmp_path / "work" / rows(tmp_path / "work")[0]["clip"])[0].shape == (48, 32, 3)
    assert "stale" not in sslsdata("status", "-w", tmp_path / "work")


def test_uncaptioned_videos_are_cut_when_asked_for(tmp_path):
    videos, work = tmp_path / "videos", tmp_path / "work"
    add_video(videos, "captioned")
    add_video(videos, "bare", None, first=200)
    assert "Failed: bare: no captions" in cut(videos, work, status=1)
    cut(videos, work, "--uncaptioned")
    bare = [pair for pair in rows(work) if pair["video"] == "bare"]
    assert {pair["text"] for pair in bare} == {""}
    for pair in bare:
        assert read_numbers(work / pair["clip"]) == [
            *range(200 + round(25 * pair["start"]), 200 + round(25 * pair["end"]))
        ]
    cut(None, work, "--no-uncaptioned", status=1)
    assert {pair["video"] for pair in rows(work)} == {"captioned"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_run_carries_out_a_file_saved_on_windows(corpus, tmp_path, encoding):
    text = '[build-benchmark]\r\ncorpus = "folder"\r\n[segment-corpus]\r\ndecoder = "proportional"\r\n'
    (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
    sslsdata("run", tmp_path / "mine.toml", corpus, "--features", corpus, "-w", tmp_path / "work")
    assert [pair["end"] for pair in rows(tmp_path / "work")] == [1.4, 4.92, 6.0] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train]\nepoch = 3", "unknown key 'epoch'. Did you mean epochs?"),
        ("[trian]", "Did you mean train?"),
        ('[train]\nepochs = "3"', "must be a whole number"),
        ('[segment-corpus]\ndecoder = "best"', "one of align, segopt"),
        ("[build-benchmark]", "corpus is missing"),
        ("[train\n", "not valid TOML"),
        ("", "names no stage"),
        (
            "[segment-corpus]\nmin-confidence = 90",
            "[segment-corpus]: --min-confidence is 90, but must be a number, from",
        ),
        ('[segment-corpus]\ncrop = "10,10,200,200"', "fractions"),
        ('[extract-features]\nbackbone = "motion"\nmode = "dense"', "--mode does not apply to motion"),
        ('[export]\nformat = "vtt"\nout = "out"\nsize = "64"', "--size does not apply to vtt"),
        ('[evaluate]\ntruth = "absent.tsv"', "'absent.tsv', which does not exist"),
        ("[train]\ngpus = 99", "--gpus 99"),
        ('[build-benchmark]\ncorpus = "phoenix"\n[segment-corpus]\nlanguage = "de"', "does not apply to phoenix"),
        (
            '[build-benchmark]\ncorpus = "folder"\ncrop = "auto"\n[segment-corpus]\ncrop = "none"',
            "its crop is not that",
        ),
    ],
)
def test_a_slip_in_a_pipeline_is_named_before_any_work(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    assert message in sslsdata("run", tmp_path / "mine.toml", "-w", tmp_path / "work", status=2)
    assert not (tmp_path / "work").exists()
