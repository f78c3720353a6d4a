"""`sslsdata.align`, on synthetic arrays whose true spans are known."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import sslsdata
from sslsdata.records import Span
from tests.alignment.synthetic import recording, similarity

TEXTS, SPANS, FRAMES = recording(0, 40)
SECONDS, TRUE_CUES = FRAMES / 25, [(span.start / 25, span.end / 25) for span in SPANS]
TABLE = similarity(SPANS, FRAMES, strength=0.6)


def ious(**given):
    found = sslsdata.align(TEXTS, SECONDS, **given).fillna(0)
    return np.array(
        [Span.from_seconds(*row).iou(true) for row, true in zip(found[["start", "end"]].values, SPANS, strict=True)]
    )


def test_similarity_places_a_transcript_whatever_its_scale():
    found = ious(similarity=TABLE)
    assert found.mean() > max(0.75, ious().mean() + 0.3)
    for table in (TABLE * 0.001, TABLE * 1000 - 7):
        assert ious(similarity=table) == pytest.approx(found, abs=0.02)


def test_probabilities_do_as_well_as_their_logits():
    chances = np.exp(3 * TABLE) / np.exp(3 * TABLE).sum(axis=0)
    assert ious(similarity=chances).mean() > ious(similarity=TABLE).mean() - 0.03


@pytest.mark.parametrize(("shift", "fill"), [(5, 0), (-5, 0), (0, -1e9)])
def test_cells_far_from_a_sentence_may_be_left_unscored(shift, fill):
    is_near = np.abs(np.linspace(0, 40, TABLE.shape[1]) - np.arange(40)[:, None]) < 7
    assert ious(similarity=np.where(is_near, TABLE + shift, fill)).mean() > ious(similarity=TABLE).mean() - 0.05
    noise = np.where(is_near, similarity(SPANS, FRAMES, strength=0) + shift, fill)
    assert sslsdata.align(TEXTS, SECONDS, similarity=noise).attrs["weights"] == {"similarity": 0}


@pytest.mark.parametrize(("low", "high"), [(None, 3), (3, None)])
def test_scores_that_were_clipped_are_not_taken_for_unscored_cells(low, high):
    assert ious(similarity=similarity(SPANS, FRAMES, strength=6).clip(low, high)).mean() > 0.9


def test_a_clear_similarity_leaves_long_pauses_out():
    random = np.random.default_rng(0)
    spans = np.cumsum(random.uniform((0, 2), (8, 8), (10, 2))).reshape(-1, 2)
    steps = np.arange(0.1, seconds := round(spans[-1, 1]) + 1, 0.2)
    table = random.normal((spans[:, :1] <= steps) & (steps < spans[:, 1:]), 0.1)
    found = sslsdata.align(["One sentence, as long as all the others."] * 10, seconds, similarity=table)
    assert np.abs(found[["start", "end"]].values - spans).mean() < 0.3


@pytest.mark.parametrize("stride", [1, 3, 25])
def test_steps_may_come_at_any_rate(stride):
    assert ious(similarity=similarity(SPANS, FRAMES, strength=0.4 * stride**0.5, stride=stride)).mean() > 0.7


def test_boundaries_alone_place_it():
    curve = np.random.default_rng(0).uniform(0, 0.1, FRAMES // 5)
    curve[[span.start // 5 for span in SPANS]] = 0.9
    assert ious(boundaries=curve).mean() > 0.85


@pytest.mark.parametrize("table", [similarity(SPANS, FRAMES, strength=0), np.ones((40, 10)), TABLE[::-1]])
def test_a_useless_array_changes_nothing(table):
    assert ious(similarity=table).mean() > ious().mean() - 0.03
    assert ious(cues=TRUE_CUES, similarity=table).mean() > ious(cues=TRUE_CUES).mean() - 0.01


def test_similarity_confirms_and_repairs_cues_and_some_may_be_missing():
    late = [None if at % 7 == 3 else (start + 9, end + 9) for at, (start, end) in enumerate(TRUE_CUES)]
    assert sslsdata.align(TEXTS, SECONDS, late, TABLE).attrs["verdict"] == "repaired"
    assert ious(cues=late, similarity=TABLE).mean() > 0.8


def test_a_sentence_that_is_not_placed_is_nan():
    found = sslsdata.align(["One is here.", "Two is here.", "Six is not."], 8, [(0, 4), (4, 8), (500, 504)])
    assert list(found) == ["start", "end", "confidence"]
    assert found.isna().values.tolist() == [[False] * 3, [False] * 3, [True] * 3]


@pytest.mark.parametrize(
    ("count", "steps", "seconds"), [(1, 1, 0.5), (1, 50, 9), (2, 1, 4), (2, 3, 60), (3, 5000, 2.01)]
)
def test_small_inputs_give_spans_within_the_video(count, steps, seconds):
    random = np.random.default_rng(0)
    found = sslsdata.align(
        ["A word."] * count, seconds, None, random.random((count, steps)), random.random(steps)
    ).dropna()
    assert len(found) and (found.start < found.end).all() and found.end.max() <= seconds


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"texts": []}, "texts must be a list"),
        ({"texts": "ab"}, "texts must be a list"),
        ({"seconds": 0}, "seconds is 0"),
        ({"seconds": float("nan")}, "seconds is nan"),
        ({"texts": None}, "texts must be"),
        ({"texts": pd.DataFrame({"text": ["One.", "Two."]})}, "texts must be"),
        ({"similarity": [[1, 2], [3, np.finfo(np.float32).min]]}, "not scored the value 0"),
        ({"cues": 5}, "0 cues for 2 texts"),
        ({"seconds": 0.1}, "more sentences than can fit"),
        ({"cues": [(0, 1)]}, "1 cues for 2 texts"),
        ({"cues": [(0, 1), (3, 2)]}, "a later end"),
        ({"cues": [(0, 1), (np.nan, 2)]}, "without NaN"),
        ({"similarity": np.ones((9, 2))}, r"shape \(9, 2\), but must be 2 sentences by steps"),
        ({"similarity": np.ones((2, 0))}, "not empty"),
        ({"similarity": [[1, 2], [3, np.nan]]}, r"NaN or infinity, first at \[1, 1\]"),
        ({"similarity": [[1, 2], [3]]}, "not an array of numbers"),
        ({"boundaries": np.ones((2, 9))}, "must be steps"),
        ({"boundaries": ["a"]}, "must hold numbers"),
    ],
)
def test_wrong_input_is_named(given, message):
    with pytest.raises(sslsdata.SslsdataError, match=message):
        sslsdata.align(**{"texts": ["One.", "Two."], "seconds": 5} | given)


def test_it_needs_no_workspace_video_or_torch():
    script = (
        "import sys, sslsdata; sslsdata.align(['a'], 2); print({'torch', 'av', 'sslsdata.store'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_cues_may_be_a_table_with_missing_times():
    texts, table = ["One.", "Two.", "Three."], pd.DataFrame({"start": [1, None, 8], "end": [3, None, 9.5]})
    assert sslsdata.align(texts, 12, table).equals(sslsdata.align(texts, 12, [(1, 3), None, (8, 9.5)]))


def spread_out(count, *, pause, lead_in=0.5):
    """Texts, spans in seconds, the length, and a noisy similarity of six steps a second."""
    texts, spans, _ = recording(1, count)
    random, lengths = np.random.default_rng(1), np.array([span.length / 25 for span in spans])
    ends = lead_in + np.cumsum(lengths + np.append(0, random.exponential(pause, count - 1)))
    spans, steps = np.column_stack([ends - lengths, ends]), np.arange(1 / 12, ends[-1] + 0.5, 1 / 6)
    return texts, spans, ends[-1] + 0.5, random.normal((spans[:, :1] <= steps) & (steps < spans[:, 1:]), 0.5)


def share_right(found, spans):
    shared = np.minimum(found["end"], spans[:, 1]) - np.maximum(found["start"], spans[:, 0])
    return np.mean(shared >= (np.maximum(found["end"], spans[:, 1]) - np.minimum(found["start"], spans[:, 0])) / 2)


@pytest.mark.parametrize(("count", "pause", "lead_in"), [(20, 30, 0.5), (120, 0.3, 500)])
def test_a_similarity_finds_sentences_in_a_video_with_much_spare_time(count, pause, lead_in):
    texts, spans, seconds, table = spread_out(count, pause=pause, lead_in=lead_in)
    found = sslsdata.align(texts, seconds, similarity=table)
    assert share_right(found, spans) >= 0.9 and abs(found["confidence"].mean() - share_right(found, spans)) < 0.1


def test_true_cues_far_apart_stay_right():
    texts, spans, seconds, _ = spread_out(30, pause=30)
    assert share_right(sslsdata.align(texts, seconds, spans), spans) >= 0.95


def test_noise_gets_no_weight_in_a_long_video():
    texts, _, frames = recording(2, 250)
    for seed in (2, 5, 8):
        table = np.random.default_rng(seed).normal(size=(250, frames // 4))
        assert sslsdata.align(texts, frames / 25, similarity=table).attrs["weights"] == {"similarity": 0}


def test_noise_that_passes_for_evidence_gives_no_high_confidence():
    texts, _, frames = recording(0, 4)
    tables = np.random.default_rng(0).normal(size=(60, 4, frames // 4))
    found = [sslsdata.align(texts, frames / 25, similarity=table) for table in tables]
    assert any(each.attrs["weights"]["similarity"] for each in found)
    assert max(each["confidence"].max() for each in found) < 0.9
