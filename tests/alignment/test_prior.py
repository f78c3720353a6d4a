import json
from dataclasses import asdict, astuple

import msgspec
import numpy as np
import pytest

from sslsdata.alignment.calibration import Calibration, fit_calibration
from sslsdata.alignment.prior import (
    DEGREES_OF_FREEDOM,
    Durations,
    Pauses,
    Prior,
    TimedText,
    fit_durations,
    fit_pauses,
    fit_prior,
    text_lengths,
)
from sslsdata.records import Span

TRUE = Durations(frames_at_reference=120, length_exponent=0.9, spread=0.2, spread_exponent=-0.3, pace_spread=0.25)


def video_of(lengths, frames):
    ends = np.cumsum(np.asarray(frames) + 5).tolist()
    spans = [Span(end - length, end) for end, length in zip(ends, frames, strict=True)]
    return TimedText(["x" * length for length in lengths], spans, ends[-1] + 10)


def simulated_videos(mislabelled=0.0):
    random, videos = np.random.default_rng(0), []
    for _ in range(300):
        lengths = random.integers(10, 200, 20)
        noise = TRUE.spreads(lengths) * random.standard_t(DEGREES_OF_FREEDOM, 20) + random.normal(0, TRUE.pace_spread)
        frames = np.where(random.random(20) < mislabelled, 100, TRUE.expected_frames(lengths) * np.exp(noise))
        videos.append(video_of(lengths, np.ceil(frames).astype(int).tolist()))
    return videos


def test_durations_are_recovered():
    assert astuple(fit_durations(simulated_videos())) == pytest.approx(astuple(TRUE), rel=0.1)


def test_mislabelled_rows_tilt_the_durations_less_than_a_plain_line():
    videos = simulated_videos(mislabelled=0.08)
    lengths, frames = np.array([(len(t), s.length) for v in videos for t, s in zip(v.texts, v.spans, strict=True)]).T
    least_squares = np.polyfit(np.log(lengths), np.log(frames), 1)[0]
    assert abs(fit_durations(videos).length_exponent - 0.9) < 0.75 * abs(least_squares - 0.9)


@pytest.mark.parametrize("lengths", [[40] * 40, list(range(1, 41))])
def test_sentences_of_one_duration_give_a_usable_prior(lengths):
    durations = fit_prior([video_of(lengths, [50] * 40)], Prior()).durations
    assert durations.expected_frames(np.array([5.0, 300.0])) == pytest.approx([50, 50], rel=0.01)
    assert 0 < durations.spread < 1 and 0 < durations.pace_spread < 1


def test_too_few_sentences_leave_the_prior_alone():
    assert fit_prior([video_of([20, 60], [30, 90]), TimedText([], [], 100)], Prior()) == Prior()


def test_pauses_are_counted_by_kind():
    pauses = fit_pauses([0] * 300 + [10] * 600 + [150] * 100, Pauses())
    assert astuple(pauses) == pytest.approx((0.6, 0.1, 10, 150), rel=0.02)


def test_no_kind_of_pause_becomes_impossible():
    assert min(astuple(fit_pauses([0] * 1000, Pauses()))) > 0


def test_calibration_is_recovered():
    random, true = np.random.default_rng(0), Calibration(slope=0.5, bias=-0.4)
    probabilities = random.uniform(0.01, 0.99, 5000)
    is_right = [random.random() < true.apply(probability) for probability in probabilities]
    assert astuple(fit_calibration(probabilities, is_right))[:2] == pytest.approx(astuple(true)[:2], abs=0.07)


def test_a_prior_survives_json():
    prior = Prior(durations=TRUE, calibration=Calibration(0.5, 0.1))
    assert msgspec.json.decode(json.dumps(asdict(prior)), type=Prior) == prior


def test_wide_characters_count_as_three():
    assert text_lengths(["abc", "", "äöü", "今日は"]).tolist() == [3, 1, 3, 9]
