"""Word spottings: from a table or a classifier to the sentences that they draw."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

from sslsdata.errors import UsageError
from sslsdata.scorers.classifier import read_vocabulary
from sslsdata.scorers.spottings import Spotting, read_spottings, spotted_words
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace
from tests.running import add_video, cut, evaluation, rows, sslsdata

TEXTS = ["She BAKED two loaves.", "Thank you for trying.", "The dog runs.", "The cat sleeps.", "明日は雨です"]


def gains(*spottings):
    """For each sentence, what a span of the first four seconds gains against the last four."""
    words = spotted_words([Spotting(*each) for each in spottings], TEXTS, 1000, "en")
    return np.array(
        [words.scores(at, 0, 250, 25)[0].reshape(10, 25).sum(axis=1) @ [1, *[0] * 8, -1] for at in range(5)]
    )


def drawn(word):
    return np.flatnonzero(gains((50, word, 1)) > 0.1).tolist()


@pytest.mark.parametrize(
    ("word", "sentences"),
    [("bakes", [0]), ("BAKE2", [0]), ("thank-you", [1]), ("running", [2]), ("the", [2, 3]), ("雨", [4])],
)
def test_words_match_across_case_and_inflection(word, sentences):
    assert drawn(word) == sentences


@pytest.mark.parametrize("word", ["", "?", "thank dog", "car", "do"])
def test_other_words_draw_nothing(word):
    assert drawn(word) == []


def test_rare_and_likely_words_weigh_more_and_a_repeat_counts_once():
    assert gains((50, "dog", 1))[2] > gains((50, "the", 1))[2] > 0
    both = gains((50, "dog", 0.9), (50, "cat", 0.5))
    assert both[2] > both[3] > 0
    assert gains((50, "dog", 1), (54, "dogs", 1))[2] == pytest.approx(gains((50, "dog", 1))[2], rel=0.01)


@pytest.fixture
def long_video(tmp_path):
    """Features of noise, and sentences whose length says little. Gives a function that cuts with spottings."""
    random, folder, work = np.random.default_rng(0), tmp_path / "corpus", tmp_path / "work"
    edges = np.cumsum([0, *(6 * random.lognormal(sigma=0.4, size=60))])
    words = [["".join(random.choice(list("bcdfgkpt"), 19)) for _ in range(4)] for _ in edges[1:]]
    folder.mkdir()
    np.save(folder / "talk.npy", random.normal(size=(int(edges[-1] * 25 / 4), 4)))
    (folder / "talk.txt").write_text("\n".join(map(" ".join, words)))
    lines = (f"talk,{a},{b},{' '.join(each)}\n" for a, b, each in zip(edges, edges[1:], words, strict=False))
    (tmp_path / "truth.csv").write_text("video,start,end,text\n" + "".join(lines))
    sslsdata("build-benchmark", "folder", folder, "--features", folder, "--feature-stride", 4, "-w", work)

    def scores(wrong_share):
        table = ["Video;Time;Word;Probability"]
        for start, end, each in zip(edges, edges[1:], words, strict=False):
            for at, word in enumerate(each[:3]):
                time = start + (at + 0.5) / 4 * (end - start)
                time = random.uniform(0, edges[-1]) if random.random() < (wrong_share or 0) else time
                table.append("talk.mp4;" + f"{time:.2f};{word.upper()};0.8".replace(".", ","))
        (tmp_path / "spottings.csv").write_text("\n".join(table))
        cut(None, work, "--no-clips", *(("--spottings", tmp_path / "spottings.csv") if wrong_share else ()))
        return evaluation(work, "--truth", tmp_path / "truth.csv")["pairs"]["pair_accuracy_50"], rows(work)

    return scores


def test_spottings_place_a_transcript_and_random_ones_change_nothing(long_video):
    without, pairs = long_video(None)
    assert long_video(1.0)[1] == pairs
    assert long_video(0.2)[0] >= max(88, without + 30)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("video,word\na,rain", "time"),
        ("video,time,word\na,1,", "line 2 has no word"),
        ("video,time,word\na,soon,rain", "line 2"),
        ("video,time,word,probability\na,1,rain,80", "not a number from 0 to 1"),
        ("video,time,word\nb,1,rain", "'b'"),
    ],
)
def test_a_wrong_table_is_refused(tmp_path, table, cause):
    add_video(tmp_path / "videos", "a")
    (tmp_path / "s.csv").write_text(table)
    assert cause in cut(tmp_path / "videos", tmp_path / "work", "--spottings", tmp_path / "s.csv", status=2)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.txt", b"0\tbook\r\n1\tthank you\r\n2\train\r\n3\tmore\r\n"),
        ("list.csv", b'"0.0","book"\n"1.0","thank you"\n"2.0","rain"'),
        ("list.txt", b"book\nthank you\nrain\n\n"),
        ("vocab.pkl", pickle.dumps({"words": ["book", "thank you", "rain"], "words_to_id": {}})),
    ],
)
def test_the_makers_word_lists_are_read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_vocabulary(tmp_path / name, 3) == ["book", "thank you", "rain"]
    with pytest.raises(UsageError, match="the weights tell 5 signs apart"):
        read_vocabulary(tmp_path / name, 5)


def test_a_pickled_object_is_never_loaded(tmp_path):
    (tmp_path / "vocab.pkl").write_bytes(pickle.dumps({"words": [Fraction(1, 2)]}))
    with pytest.raises(UsageError, match="can run code"):
        read_vocabulary(tmp_path / "vocab.pkl", 1)


def test_a_classifier_with_seeded_weights_spots_what_its_last_layer_says(tmp_path, monkeypatch):
    import torch

    from sslsdata.store.workspace import Workspace
    from tests.features.made_up import random_i3d_tensors, stored_features

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    words, work = ["morning", "rain", "care"], tmp_path / "work"
    weight = torch.randn(3, 1024, generator=torch.Generator().manual_seed(1)) / 100
    last = {"logits.conv3d.weight": weight[..., None, None, None], "logits.conv3d.bias": torch.tensor([0.0, 2, 0])}
    torch.save(random_i3d_tensors() | last, tmp_path / "i3d.pt")
    (tmp_path / "words.txt").write_text("\n".join(words))
    add_video(tmp_path / "videos", "a", frames=48)
    sslsdata("build-benchmark", "folder", tmp_path / "videos", "-w", work)
    weights = ("--weights", tmp_path / "i3d.pt", "--preprocessing", "bsl1k", "--stride", 24, "--workers", 1)
    sslsdata("extract-features", *weights, "--vocabulary", tmp_path / "words.txt", "-w", work)

    (features,) = stored_features(Workspace.at(work)).values()
    chances = (torch.from_numpy(features).float() @ weight.T + last["logits.conv3d.bias"]).softmax(1)
    found = [(row["time"], row["word"], row["probability"]) for row in rows(work, "spottings")]
    assert found == [
        (time, words[row.argmax()], pytest.approx(row.max().item(), abs=1e-3))
        for time, row in zip((0.48, 1.44), chances, strict=True)
    ]
    assert "spottings" in cut(None, work, "--no-clips").partition("Weights")[2]


def test_a_translator_s_windows_serve_as_spottings_with_any_decoder(tmp_path):
    texts = ["Apple banana cherry.", "Dog elephant fox.", "Grape house ice."]
    add_video(tmp_path / "in", "a", texts, frames=350)
    windows = [
        "0,2,apples and a banana",
        "2,4,the dogs and an elephant",
        "4,9,grapes",
        "9,14,houses of ice",
        "900,904,x",
    ]
    (table := tmp_path / "s.csv").write_text("\n".join(["video,start,end,text", *(f"a,{each}" for each in windows)]))
    cut(tmp_path / "in", work := tmp_path / "work", "--no-clips", "--decoder", "segopt")
    by_segopt = rows(work)
    assert "lie past the end" in cut(None, work, "--no-clips", "--spottings", table)
    assert 3 < rows(work)[2]["start"] < 7
    assert {"Apple", "banana", "Dog", "house"} <= {row["word"] for row in rows(work, "words")}
    assert "has no effect with --decoder segopt" in cut(None, work, "--no-clips", "--decoder", "segopt")
    assert rows(work) == by_segopt and not (work / "words.parquet").exists()


def test_a_table_of_spottings_is_read_in_the_code_page_of_the_corpus_s_language(tmp_path):
    add_video(tmp_path / "in", "a", ["Идёт дождь.", "Светит солнце."])
    (table := tmp_path / "s.csv").write_text("filename,time,word\na.mp4,1,дождь\na.mp4,5,солнце\n", encoding="cp1251")
    cut(tmp_path / "in", work := tmp_path / "work", "--no-clips", "--spottings", table, "--language", "ru")
    found = read_spottings(Workspace.at(work), table, read_pieces(Workspace.at(work)))
    assert [each.word for each in found["a"]] == ["дождь", "солнце"]
