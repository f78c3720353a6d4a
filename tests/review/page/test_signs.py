"""The report's page of sign segments."""

import base64
import io
import shlex

import numpy as np
import pytest
from PIL import Image

from sslsdata.review.report import write_report
from sslsdata.store.signs import read_sign_plots
from sslsdata.store.workspace import Workspace
from tests.exports.corpus import change_pairs
from tests.numbered_videos import draw_number
from tests.review.decisions import cut_talk
from tests.running import add_video, cut, evaluation, rows, sslsdata
from tests.toy_signing import write_tiny_bert, write_toy_corpus

TEXT = "<img src=x onerror=alert(1)> & so on."


def test_each_band_shows_its_own_frames_until_the_pairs_change(page, tmp_path):
    add_video(tmp_path / "videos", "a", ["One."], frames=32)
    cut(tmp_path / "videos", work := tmp_path / "work", "--decoder", "proportional", "--no-clips")
    change_pairs(work, text=[TEXT])
    np.save(tags := tmp_path / "a.npy", np.array(list("2111" * 2 + "0" * 12 + "2111" * 3), int))
    sslsdata("tokenize-signs", "-w", work, "--tags", tags, "--fallback-frames", 4, "--workers", 1)

    page.open(work, "signs")
    assert TEXT in page.text("#signs-page")
    assert "0.250" in page.text("#signs-page table")
    bands = page.value(
        "[...document.querySelectorAll('.filmstrip .band')].map((band) => "
        "[getComputedStyle(band).backgroundColor, band.matches('.fallback'), band.lastChild.src])"
    )
    assert page.text(".band figcaption") == "1 · 4 frames"
    colours, fallback, sources = zip(*bands, strict=True)
    assert colours == colours[:2] * 4
    assert colours[0] != colours[1]
    assert fallback == (False,) * 2 + (True,) * 3 + (False,) * 3
    for band, source in enumerate(sources):
        shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))), float)
        errors = [np.abs(shown - draw_number(number, (128, 96))).mean() for number in range(32)]
        assert np.argmin(errors) == 4 * band + 2

    change_pairs(work, end=[1.0])
    write_report(Workspace.at(work))
    page.open(work, "signs")
    assert "Signs" not in page.text("nav")


def test_a_filmstrip_shows_the_whole_of_a_long_pair(page, tmp_path):
    add_video(tmp_path / "videos", "a", ["A long one."], frames=400)
    cut(tmp_path / "videos", work := tmp_path / "work", "--decoder", "proportional", "--no-clips")
    sslsdata("tokenize-signs", "-w", work, "--workers", 1)
    page.open(work, "signs")
    assert page.value("document.querySelectorAll('.filmstrip img').length") == len(rows(work, "signs"))


def test_the_map_finds_the_word_of_each_sign(page, tmp_path):
    truth, work = write_toy_corpus(corpus := tmp_path / "corpus"), tmp_path / "work"
    options = ("--features", corpus, "--captions", truth, "--labelled", "--workers", 1)
    sslsdata("build-benchmark", "folder", corpus, *options, "-w", work)
    sslsdata("embed-captions", "--model", write_tiny_bert(tmp_path / "bert"), "-w", work)
    (recipe := tmp_path / "recipe.toml").write_text(
        '[train]\nmodel = "tcn"\nwidth = 24\nlayers = 2\nstride = 2\nepochs = 10\nlearning_rate = 0.01\ngpus = 0\n'
    )
    sslsdata("train", "-w", work, "--config", recipe)
    cut(None, work)
    sslsdata("tokenize-signs", "-w", work, "--examples", 60, "--workers", 1)

    examples = read_sign_plots(Workspace.at(work))["examples"]
    assert all(example["map"]["words"] == example["text"].split() for example in examples)
    maps = [np.array(example["map"]["similarities"]) for example in examples]
    # The toy language signs its words in order, so with a token for each word the best ones lie on the diagonal.
    right = np.concatenate(
        [each.argmax(axis=0) == np.arange(len(each)) for each in maps if each.shape[0] == each.shape[1]]
    )
    assert len(right) > 30
    assert right.mean() > 0.55  # By chance, a third.
    page.open(work, "signs")
    assert page.value("document.querySelectorAll('.word-map tbody td').length") == sum(each.size for each in maps)
    shares = "[...document.querySelector('.word-map tbody').rows].map((row) => [...row.cells].slice(1).map((cell) => "
    shown = np.array(page.value(shares + "parseFloat(cell.style.getPropertyValue('--share'))))"))
    assert shown.argmax() == maps[0].argmax() and shown.max() == pytest.approx(100)

    page.go("overview")
    assert "the checkpoint" in page.text("#method")
    assert "--spotter" not in page.text("#trust")
    scores = evaluation(work)
    page.open(work)
    assert f"{scores['pairs']['precision']:.1f}%" in page.text("#trust") and "split: test" in page.text("#trust")


def test_signs_says_that_it_is_a_sample_shows_a_chosen_pair_and_goes_with_its_features(page, tmp_path):
    work = cut_talk(tmp_path, "--no-clips")
    sslsdata("tokenize-signs", "-w", work, "--examples", 1, "--fallback-frames", 7, "--workers", 1)
    tokens = rows(work, "signs")
    page.open(work, "signs")
    assert "a sample of 1 of the 6 pairs" in page.text("#sign-lead")
    page.find("#sign-search").send_keys("goodbye")
    sslsdata(*shlex.split(page.text("#sign-examples code"))[1:], "--workers", 1)
    page.find("#sign-search").send_keys("q")
    assert "Nothing matches" in page.text("#sign-lead")
    page.open(work, "signs")
    assert page.text("#sign-examples h2") == "Goodbye now." and rows(work, "signs") == tokens

    sslsdata("extract-features", "-w", work, "--backbone", "motion", "--stride", 16, "--workers", 1)
    page.open(work, "signs")
    assert "Signs" not in page.text("nav")
