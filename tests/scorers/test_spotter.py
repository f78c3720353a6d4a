"""The spotter, on a stick figure with made-up signs, and on real clips where they are at hand."""

import importlib.util
import shutil
from pathlib import Path

import numpy as np
import pytest

from sslsdata.errors import BadFileError, UsageError
from sslsdata.features import spotter as encoding
from sslsdata.features.landmarks import LEFT_HAND, RIGHT_HAND
from sslsdata.features.pose import hands_of, pose_features
from sslsdata.features.pose_finder import require_networks
from sslsdata.records import Span
from sslsdata.scorers.dictionary import _words_by_file
from sslsdata.scorers.vocabulary import Vocabulary, language_of
from sslsdata.store.features import current_features
from sslsdata.store.workspace import Workspace
from tests.features.poses.figures import figure, save_holistic
from tests.running import cut, rows, sslsdata, write_lines

WORDS = ["apple", "bread", "chair", "door", "eagle", "forest", "garden", "house"]
WORDS += ["island", "jacket", "king", "lemon", "mouse", "night", "ocean", "paper"]
SIGN_FRAMES = 14


def sign(word, frames):
    """Each word has hand shapes, places and a movement of its own."""
    random, landmarks = np.random.default_rng(WORDS.index(word)), figure(frames)
    for hand in (LEFT_HAND, RIGHT_HAND):
        path = random.uniform((270, 100), (370, 190)) + np.linspace(0, 1, frames)[:, None] * random.normal(0, 12, 2)
        bones = random.normal(0, 6, 2) + random.normal(0, 5, (5, 4, 2))
        landmarks[:, hand, :2] = path[:, None] + np.vstack([(0, 0), bones.cumsum(axis=1).reshape(20, 2)])
    return landmarks


def talk(folder, name, seed):
    """Sentences of unlike lengths in signs, whose texts are all as long. Gives their spans."""
    random = np.random.default_rng(seed)
    sentences = [random.choice(WORDS, random.integers(3, 11)).tolist() for _ in range(12)]
    save_holistic(
        folder / f"{name}.pose", np.concatenate([sign(word, SIGN_FRAMES) for each in sentences for word in each])
    )
    write_lines(folder, name, [f"{each[0].title()}s {each[len(each) // 2]} and {each[-1]}s." for each in sentences])
    edges = (SIGN_FRAMES * np.cumsum([0, *map(len, sentences)])).tolist()
    return list(map(Span, edges, edges[1:]))


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    names = ["{}.pose", "{}-2.pose", "{}/any.pose", "listed/clip {}.pose"]
    for number, word in enumerate(WORDS):
        save_holistic(tmp_path / "signs" / names[number % 4].format(word), sign(word, 2 * SIGN_FRAMES))
    table = "".join(f"listed/clip {word}.pose,{word}; other\n" for word in WORDS[3::4])
    (tmp_path / "signs/words.csv").write_text("File,Word\n" + table)
    spans = talk(tmp_path / "in", "a", 0)
    cut("in", "work", "--features", "in")
    return spans


def right(spans):
    pairs = [row for row in rows("work") if row["video"] == "a"]
    return sum(Span.from_seconds(row["start"], row["end"]).iou(spans[row["index"]]) >= 0.5 for row in pairs)


def test_a_dictionary_places_a_transcript_and_tells_another_video_s_captions(corpus):
    without, handless = right(corpus), figure(20)
    handless[:, LEFT_HAND.start :] = 0
    save_holistic(Path("signs/nothing.pose"), handless)
    said = cut(None, "work", "--spotter", "signs")
    assert "nothing.pose: no hand is seen" in said and "holds 75% of the captions' words" in said
    assert right(corpus) == 12 > without + 2
    pairs, words = {row["id"]: row for row in rows("work")}, rows("work", "words")
    assert len(words) >= 25
    assert all(row["word"] in (pair := pairs[row["id"]])["text"] and pair["start"] <= row["start"] for row in words)

    talk(Path("in"), "b", 1)
    write_lines("in", "b", [f"{a} {b} and {c}." for a, b, c in np.random.default_rng(5).choice(WORDS, (12, 3))])
    cut(None, "work")
    assert [row["verdict"] for row in rows("work", "verdicts")] == ["untimed", "contradicted"]
    assert max(row["confidence"] for row in rows("work") if row["video"] == "b") <= 0.25


def test_a_spotter_of_another_language_is_set_aside_until_the_user_s_signs_are_added(corpus):
    before = [(row["start"], row["end"]) for row in rows("work")]
    assert "another sign language, or the captions" in cut(None, "work", "--spotter", "asl")
    assert [(row["start"], row["end"]) for row in rows("work")] == before
    cut(None, "work", "--spotter", "asl", "--spotter", "signs")
    assert right(corpus) >= 11
    assert "does not exist" in cut(None, "work", "--spotter", "bsl", status=2)
    assert "no header row" in cut(None, "work", "--spotter", "in/a.txt", status=2)


def test_the_encoder_is_a_backbone(corpus):
    sslsdata("extract-features", "--backbone", "spotter", "-w", "work")
    (entry,) = current_features(Workspace.at(Path("work"))).index().values()
    assert entry.read().shape == (-(-corpus[-1].end // 4), 192)


def test_the_vectors_do_not_depend_on_the_dominant_hand_the_place_the_size_or_the_blocks(monkeypatch):
    landmarks = np.concatenate([sign(word, 8) for word in WORDS])
    hands, encoder = hands_of(pose_features(landmarks, 2)), encoding.load_encoder()
    vectors = encoder.encode(hands)
    np.testing.assert_allclose(encoder.encode(hands[:, ::-1] * np.float32([-1, 1])), vectors, atol=1e-4)
    landmarks[..., :2] = 0.4 * landmarks[..., :2] + 300
    monkeypatch.setattr(encoding, "_STEPS_AT_ONCE", 20)
    np.testing.assert_allclose(encoder.encode(hands_of(pose_features(landmarks, 2))), vectors, atol=2e-3)


def test_the_package_s_encoder_is_the_network_that_the_script_trains():
    torch = pytest.importorskip("torch")
    spec = importlib.util.spec_from_file_location("script", Path(__file__).parents[2] / "scripts/train_spotter.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    hands, encoder = hands_of(pose_features(sign("door", 9), 2)), encoding.load_encoder()
    network = script.Network((features := encoding.hand_features(hands)).shape[2], 1, 0.1).eval()
    network.layers.load_state_dict({name: torch.tensor(each) for name, each in encoder.arrays.items() if "." in name})
    np.testing.assert_allclose(encoding.unit(network(features).detach().numpy()), encoder.encode(hands), atol=1e-4)


def test_words_and_phrases_match_by_lemma_in_the_captions_language():
    found = Vocabulary(["go", "child", "thank you", "GO-2", "good morning"], "en").find("Thank you, the children went.")
    assert {number: written for number, (written, _) in found.items()} == {2: "Thank you", 1: "children", 0: "went"}
    assert language_of(["Morgen regnet es in den Bergen."], None) == "de"
    assert list(Vocabulary(["Berg", "regnen"], "de").find("Morgen regnet es in den Bergen.")) == [1, 0]
    assert list(Vocabulary(["HAUS"], "de").find("Dort stehen Häuser.")) == [0]
    assert language_of([], "hr-HR") == "hbs"
    assert list(Vocabulary(["大学", "学生"], None).find("大家都是学生。")) == [1]


def test_real_signing_is_cut_by_its_words(shared, tmp_path):
    try:
        require_networks()
    except UsageError as error:
        pytest.skip(str(error))
    for path in (shared / "data/excerpts/videos").glob("_93xgBE3NgA.2.*"):
        shutil.copyfile(path, tmp_path / path.name)
    assert "placed by their words" in cut(tmp_path, tmp_path / "work", "--spotter", "asl", "--no-clips")
    truth = [line.split("\t") for line in (shared / "data/excerpts/truth.tsv").read_text().splitlines()]
    spans = [Span.from_seconds(float(row[1]), float(row[2])) for row in truth if row[0] == "_93xgBE3NgA.2"]
    found = [Span.from_seconds(row["start"], row["end"]) for row in rows(tmp_path / "work")]
    assert np.mean([one.iou(other) for one, other in zip(found, spans, strict=True)]) > 0.75


def test_a_dictionary_s_table_is_read_as_people_type_it(tmp_path):
    (tmp_path / "clips").mkdir()
    for name in ("1.mp4", "2.mp4"):
        (tmp_path / "clips" / name).touch()
    (tmp_path / "words.csv").write_text("file,word\n1.MP4,苹果，水果\nclips\\2,雨\n", encoding="gb18030")
    assert list(_words_by_file(tmp_path, "zh").values()) == [["苹果", "水果"], ["雨"]]
    (tmp_path / "words.csv").write_text("Datei;Wort\n1.mp4;Apfel\n")
    with pytest.raises(BadFileError, match="no header row"):
        _words_by_file(tmp_path, None)
