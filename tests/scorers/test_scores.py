"""`--scores DIR`, on features of noise and synthetic arrays."""

import shutil

import numpy as np
import pytest

import sslsdata as api
from sslsdata.records import Span
from tests.alignment.synthetic import recording, similarity
from tests.footage import add_signer, rename
from tests.running import cut, rows, sslsdata, write_lines

LENGTHS, SPANS, FRAMES = recording(3, 30)
TEXTS = ["".join(np.random.default_rng(at).choice(list("abcdefgh"), len(each))) for at, each in enumerate(LENGTHS)]
TABLE = similarity(SPANS, FRAMES, strength=0.8)


@pytest.fixture
def work(tmp_path):
    for name in ("in", "scores"):
        (tmp_path / name).mkdir()
    for seed, name in enumerate("ab"):
        np.save(tmp_path / f"in/{name}.npy", np.random.default_rng(seed).normal(size=(FRAMES // 4, 4)))
        write_lines(tmp_path / "in", name, [f"{name}{text}" for text in TEXTS])
    cut(tmp_path / "in", tmp_path / "work", "--features", tmp_path / "in", "--feature-stride", 4)
    return tmp_path / "work"


def scored(work, status=0, **arrays):
    if arrays:
        np.savez(work.parent / "scores/a.npz", **arrays)
    return cut(None, work, "--scores", work.parent / "scores", status=status)


def right(work):
    pairs = [row for row in rows(work) if row["video"] == "a"]
    return sum(Span.from_seconds(row["start"], row["end"]).iou(SPANS[row["index"]]) >= 0.5 for row in pairs)


def test_embeddings_place_the_sentences_and_useless_boundaries_get_no_weight(work):
    blind, random = right(work), np.random.default_rng(0)
    assert api.load_sentences(work).query("name == 'a'").text.tolist() == [f"a{text}" for text in TEXTS]
    texts, noise = random.normal(size=(30, 64)), np.zeros(FRAMES // 4)
    noise[random.integers(len(noise), size=30)] = 1
    said = scored(work, video_embeddings=TABLE.T @ texts, text_embeddings=texts, boundaries=noise)
    assert right(work) >= max(26, blind + 8)
    assert "explains no video: the boundaries" in said and "1 video had no scores" in said


def test_a_source_that_was_set_aside_is_tried_again_once_it_is_mended(work):
    assert "explains no video" in scored(work, similarity=TABLE[::-1])
    assert "explains no video" not in scored(work, similarity=TABLE)
    assert right(work) >= 27


def test_rows_that_no_longer_fit_their_captions_are_reported(work):
    np.savez(work.parent / "scores/b.npz", similarity=TABLE + 1)
    scored(work, similarity=TABLE)
    texts = [f"a{text}" for text in TEXTS]
    write_lines(work.parent / "in", "a", [f"{texts[0]}!", *texts[1:]])
    assert "Not used" not in scored(work)
    write_lines(work.parent / "in", "a", [*texts[1:], texts[0]])
    shutil.rmtree(work / "cache")
    assert "a.npz: its row 0 was made for" in scored(work, status=1)
    write_lines(work.parent / "in", "a", texts[1:])
    assert "rows for 30 sentences, and the captions now have 29" in scored(work, status=1)


def test_a_file_goes_by_the_present_name_of_its_video(tmp_path):
    add_signer(tmp_path / "in", "old", 0, texts=["One.", "Two."])
    cut(tmp_path / "in", work := tmp_path / "work", "--no-clips")
    rename(tmp_path / "in", "old", "a")
    add_signer(tmp_path / "in", "old", 1, texts=["Three."])
    cut(None, work, "--no-clips")
    assert api.load_sentences(work).query("name == 'a'").text.tolist() == ["One.", "Two."]
    (tmp_path / "scores").mkdir()
    assert "Not used" not in scored(work, similarity=np.eye(2))


def test_bad_files_are_named(work):
    assert "must be 30 sentences by steps" in scored(work, 2, similarity=TABLE.T)
    assert "text_embeddings is missing" in scored(work, 2, video_embeddings=TABLE)
    assert "holds none of similarity" in scored(work, 2, sim=TABLE)
    (work.parent / "scores/a.npz").write_text("text")
    assert "not a file of plain arrays" in scored(work, 2)
    assert "not a folder of .npz files" in sslsdata(
        "segment-corpus", "-w", work, "--scores", work.parent / "in", status=2
    )


def test_segopt_follows_true_boundaries_beside_useless_ones(work):
    random, true = np.random.default_rng(0), np.zeros(FRAMES // 4)
    for span in SPANS[1:]:
        true[span.start // 4 - 2 : span.start // 4 + 2] = 1
    (noise := work.parent / "noise").mkdir()
    np.savez(work.parent / "scores/a.npz", boundaries=true)
    np.savez(noise / "a.npz", boundaries=random.random(len(true)))
    cut(None, work, "--scores", work.parent / "scores", "--scores", noise, "--decoder", "segopt")
    assert right(work) >= 28
