"""Drawing a sample, estimating from it, and calibrating by it."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslsdata.alignment.metrics import as_typed, steps_of, threshold_between
from sslsdata.records import Clip, File, Pair, Piece, Sentence, Span
from sslsdata.review import estimate as calibration
from sslsdata.review.estimate import estimate_from, share_right
from sslsdata.review.samples import SampleOptions, answers_to, draw_sample
from sslsdata.store.corrections import Correction
from sslsdata.store.keys import sentence_ids
from sslsdata.store.pairs import Provenance
from tests.numbered_videos import read_numbers
from tests.review.decisions import TALK, cut_talk, decision, review_file, take_in
from tests.running import add_video, cut, evaluation, rows, sslsdata

CUT = Provenance("corpus", "align", "the built-in scorer", method="method")


def simulated(count):
    """Pairs that are less often right than their confidences say, and by id whether each is."""
    random = np.random.default_rng(0)
    sentences = tuple(Sentence(f"Sentence {at}.", at) for at in range(count))
    piece = Piece("talk", "talk", "train", (Clip("talk", Span(0, 50 * count), File(None, "digest")),), sentences)
    pairs = [
        Pair(name, "talk", at, sentences[at].text, 2 * at, 2 * at + 2, float(random.beta(5, 1)), None, "talk", "train")
        for at, name in enumerate(sentence_ids([piece])["talk"])
    ]
    return [piece], pairs, {pair.id: random.random() < pair.confidence**2 for pair in pairs}


def answered(sample, is_right):
    then = datetime(2020, 1, 1, tzinfo=UTC)
    moved = ((pair, 0 if is_right[pair.id] else 1) for pair in sample.pairs)
    log = [
        Correction("talk", p.text, "moved", then, p.start + by, p.end + by, p.id, sample=sample.name) for p, by in moved
    ]
    return answers_to(sample, log)


def test_the_interval_holds_the_true_precision_in_about_95_of_100_draws():
    pieces, pairs, is_right = simulated(300)
    held = 0
    for seed in range(200):
        sample = draw_sample(pairs, pieces, CUT, SampleOptions(count=60, seed=seed), 1)
        estimate = estimate_from(sample, answered(sample, is_right), CUT)
        held += estimate.low <= 100 * np.mean(list(is_right.values())) <= estimate.high
    assert 184 <= held <= 196


def test_the_interval_is_agresti_and_coulls_and_narrows_towards_a_census():
    share = share_right([1] * 40 + [0] * 10)
    assert (share.precision, share.low, share.high) == pytest.approx((80, 66.8, 88.9), abs=0.1)
    lows = [share_right([1] * 40 + [0] * 10, population).low for population in (1000, 100, 50)]
    assert share.low < lows[0] < lows[1] < lows[2] < 80


def test_calibration_brings_confidences_near_the_truth_and_raises_none_that_was_not_sampled():
    _, pairs, is_right = simulated(2000)
    raw = np.array([pair.confidence for pair in pairs])
    fitted = calibration.fit_calibration(raw[:300], np.array(list(is_right.values()), float)[:300], 0.0)
    assert np.abs(list(map(fitted.apply, raw)) - raw**2).mean() < np.abs(raw - raw**2).mean() / 3
    sure = raw[raw >= 0.9][:100]
    flattering = calibration.fit_calibration(sure, np.ones(100), 0.9)
    assert flattering.apply(0.7) == 0.7 and flattering.apply(0.9) > 0.95


def test_the_advised_threshold_gives_the_wanted_precision():
    pieces, pairs, is_right = simulated(3000)
    sample = draw_sample(pairs, pieces, CUT, SampleOptions(count=400, seed=0), 1)
    answers = answered(sample, is_right)
    fitted = calibration.fit_calibration(*np.array([(a.pair.confidence, a.rightness) for a in answers]).T, 0.0)
    pairs = [replace(pair, confidence=fitted.apply(pair.confidence)) for pair in pairs]
    reachable, impossible = estimate_from(sample, answers, replace(CUT, calibration=fitted), [90, 100]).advice
    kept = [is_right[pair.id] for pair in pairs if pair.confidence >= reachable.found.threshold]
    assert len(kept) == pytest.approx(reachable.found.keeps, abs=4) and np.mean(kept) == pytest.approx(0.9, abs=0.04)
    assert impossible.found is None


@given(st.integers(1, 40), st.integers(1, 40))
def test_shares_are_even_and_overlap_a_little(count, reviewers):
    pieces, pairs, _ = simulated(30)
    sample = draw_sample(pairs, pieces, CUT, SampleOptions(count=count, reviewers=min(reviewers, count), seed=0), 1)
    sizes = list(map(len, sample.shares().values()))
    assert len({pair.id for pair in sample.pairs}) == min(count, 30) and max(sizes) - min(sizes) <= 2
    assert sum(sizes) - len(sample.pairs) == (len(sizes) > 1) * max(round(0.15 * len(sample.pairs)), len(sizes))


def test_a_copys_sentence_is_drawn_only_if_the_best_copy_lacks_it():
    (piece,), pairs, _ = simulated(3)
    copy = replace(piece, piece_id="copy", video="copy", duplicate_of="talk")
    ids = sentence_ids([copy])["copy"]
    copied = [replace(pair, id=ids[pair.index], video="copy", duplicate_of="talk") for pair in pairs]
    sample = draw_sample([*pairs[:2], *copied], [piece, copy], CUT, SampleOptions(count=9), 1)
    assert {pair.id for pair in sample.pairs} == {pairs[0].id, pairs[1].id, copied[2].id}


@given(st.lists(st.floats(0, 1) | st.sampled_from([0.7675, 0.7679, 0.29]), min_size=1, max_size=30))
def test_a_threshold_typed_back_keeps_just_its_pairs(confidences):
    for step in steps_of(confidences):
        typed = float(as_typed(threshold_between(step.least, step.below)))
        assert sum(each >= typed for each in confidences) == step.pairs >= len(confidences) * step.share / 100


def draw(work, count, *options, status=0):
    return sslsdata("sample", count, "--seed", 0, "--context", 1, "-w", work, "--workers", 1, *options, status=status)


def answer(work, decisions, **head):
    path = review_file(work.parent / f"answers-{len(list(work.parent.glob('*.json')))}.json", *decisions)
    path.write_text(json.dumps(json.loads(path.read_text()) | head))
    return path


def test_only_answers_to_the_sample_count_and_as_they_were_drawn(tmp_path):
    work = cut_talk(tmp_path, "--no-clips")
    draw(work, 3)
    first, second, third = drawn = rows(work, "sample")
    take_in(work, answer(work, [decision(pair, "accepted") for pair in rows(work)], sample=None, reviewer="Ana"))
    take_in(work, answer(work, [decision(first, "rejected")]))
    assert "No decision answers the sample" in sslsdata("evaluate", "-w", work, status=2)
    assert "does not hold" in take_in(work, answer(work, [decision(first)], sample="9-abcdef"), status=1)

    shortened = decision(second, end=second["start"] + (second["end"] - second["start"]) / 3)
    take_in(work, whole := answer(work, [decision(first, "accepted"), shortened, decision(third, "rejected")]))
    assert evaluation(work)["sample"]["precision"] == pytest.approx(100 / 3) and rows(work, "sample") == drawn
    take_in(work, "--take-back", whole)
    sslsdata("evaluate", "-w", work, status=2)


def test_calibration_moves_nothing_is_applied_once_and_ends_with_its_method(tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "FEWEST_ANSWERS", 3)
    for first, name in enumerate("ab"):
        add_video(tmp_path / "videos", name, first=500 + first)
    work = cut_talk(tmp_path)
    before = rows(work)
    draw(work, 4)
    drawn = rows(work, "sample")
    output = take_in(work, answer(work, [decision(pair, "rejected") for pair in drawn]))
    assert "cut 0 and wrote 0 clips" in output
    after = rows(work)
    kept = [pair for pair in before if pair["id"] not in {each["id"] for each in drawn}]
    assert [pair | {"confidence": pair["raw_confidence"], "raw_confidence": None} for pair in after] == kept
    assert all(pair["confidence"] < pair["raw_confidence"] for pair in after)
    cut(None, work)
    assert rows(work) == after
    estimate = evaluation(work, "--precision", 99)["sample"]
    assert estimate["precision"] == 0 and estimate["advice"] == [{"wanted": 99, "found": None}]
    sslsdata("export", "srt", tmp_path / "out", "-w", work, "--workers", 1)
    assert "- Accuracy: 0.0% (95% interval" in (tmp_path / "out/README.md").read_text()

    draw(work, 2)
    assert {row["raw_confidence"] for row in rows(work, "sample")} <= {pair["confidence"] for pair in before}
    cut(None, work, "--no-clips", "--ignore-cue-times")
    assert {pair["raw_confidence"] for pair in rows(work)} == {None}
    assert "of an earlier cut" in sslsdata("evaluate", "-w", work)


def test_a_draw_that_cannot_be_made_says_why(tmp_path):
    (excluded := tmp_path / "excluded.txt").write_text("other")
    work = cut_talk(tmp_path, "--no-clips", "--exclude", excluded)
    excluded.write_text("talk")
    assert "changed since the pairs were cut" in draw(work, 3, status=2)
    excluded.write_text("other")
    assert "nothing to draw" in draw(work, 3, "--min-confidence", 1, status=2)
    assert "at least as many pairs" in draw(work, 1, "--reviewers", 2, status=2)
    assert "N is 0" in draw(work, 0, status=2)
    assert "Drew 6 of 6" in draw(work, 100)
    assert [read_numbers(path) for path in work.glob("samples/*/*/footage/*")] == [list(range(300))]
    (tmp_path / "videos/talk.mp4").unlink()
    assert "No footage of talk" in draw(work, 2, status=1)


def test_reviewers_who_differ_are_listed_whatever_their_clocks_say(tmp_path):
    work = cut_talk(tmp_path, "--no-clips")
    pairs = rows(work)
    ana = [decision(pair, "accepted", decided="2020-01-01T00:00:00Z") for pair in pairs[:2]]
    ben = [decision(pairs[0], end=pairs[0]["end"] - 0.2), decision(pairs[1], "rejected")]
    take_in(work, answer(work, ben), "--reviewer", "Ben")
    output = take_in(work, answer(work, ana, reviewer="Ana"))
    assert "agreed on 1 of 2 pairs" in output and "; Ben rejected it" in output
    assert [pair["corrected"] for pair in rows(work)[:2]] == [True, False]
    assert rows(work)[0]["end"] == pytest.approx(pairs[0]["end"] - 0.2)


def test_evaluate_and_the_import_say_one_thing_about_the_same_answers(tmp_path):
    work = cut_talk(tmp_path, "--no-clips")
    before = [pair["confidence"] for pair in rows(work)]
    draw(work, 4)
    first, *others = drawn = rows(work, "sample")
    third = decision(first, end=first["start"] + (first["end"] - first["start"]) / 3)
    for name, own in (("Ana", third), ("Ben", decision(first, "rejected"))):
        accepted = (decision(pair, "accepted") for pair in others)
        output = take_in(work, answer(work, [own, *accepted], reviewer=name, sample=drawn[0]["sample"]))
    assert "Reviewers agreed on 3 of 4 pairs" in output and "agreed on 3 of 4 pairs" in sslsdata("evaluate", "-w", work)
    estimate = evaluation(work)["sample"]
    figures = ("judged", "precision", "low", "high")
    assert [estimate["by_threshold"][-1][name] for name in figures] == [estimate[name] for name in figures]
    for row in estimate["by_threshold"]:
        assert row["keeps"] == sum(confidence >= row["threshold"] for confidence in before)

    cut(None, work, "--no-clips", "--min-confidence", estimate["by_threshold"][0]["threshold"])
    assert evaluation(work)["sample"]["by_threshold"] == estimate["by_threshold"]
    add_video(tmp_path / "videos", "talk", TALK, frames=300, first=3000)
    cut(None, work, "--no-clips")
    assert "No decision answers the sample" in sslsdata("evaluate", "-w", work, status=2)


def test_a_reviewers_folder_names_nothing_and_the_least_confident_pairs_measure_nothing(tmp_path):
    add_video(tmp_path / "videos/participant 07", "private", TALK, frames=300)
    sslsdata("build-benchmark", "folder", tmp_path / "videos", "-w", work := tmp_path / "secret", "--workers", 1)
    cut(None, work, "--no-clips")
    least = min(rows(work), key=lambda pair: pair["confidence"])
    draw(work, 1, "--least-confident")
    (drawn,), (folder,) = rows(work, "sample"), work.glob("samples/*/*")
    sent = b"".join(bytes(path.relative_to(folder)) + path.read_bytes() for path in folder.rglob("*.*"))
    assert drawn["id"] == least["id"]
    assert [
        name for name in ("participant", "private", "secret", tmp_path.name, least["id"]) if name.encode() in sent
    ] == []
    take_in(work, answer(work, [decision(drawn, "rejected")], sample=drawn["sample"]))
    assert len(rows(work)) == 5 and "no true times" in sslsdata("evaluate", "-w", work, status=2)
