"""What is believed about sentences before the video is seen: how long they last, and what lies between them."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Self

import msgspec
import numpy as np

from sslsdata.alignment.calibration import Calibration
from sslsdata.records import Span

REFERENCE_CHARACTERS = 80
# Student's t rather than a normal curve: one odd sentence or cue must not drag its neighbours along.
DEGREES_OF_FREEDOM = 5
# The median absolute value of that distribution, in units of its spread.
MEDIAN_ABSOLUTE_DEVIATION = 0.727
# The default prior has this share of How2Sign's gaps, since a gap that is imposed costs more than one that is missed.
GAP_CAUTION = 0.25
_LONG_PAUSE_FRAMES = 75
_MIN_SENTENCES_TO_FIT = 30
_REWEIGHTINGS = 8


@dataclass(frozen=True)
class Durations:
    """The log of a sentence's duration is linear in the log of its length, plus the pace of its video, plus noise.

    The noise grows with the pace to the power `slack_exponent`: a signer with time to spare waits within sentences.
    """

    frames_at_reference: float = 150.0
    length_exponent: float = 0.85
    spread: float = 0.25
    spread_exponent: float = -0.3
    pace_spread: float = 0.3
    slack_exponent: float = 0.0

    def expected_frames(self, lengths: np.ndarray) -> np.ndarray:
        return self.frames_at_reference * (lengths / REFERENCE_CHARACTERS) ** self.length_exponent

    def spreads(self, lengths: np.ndarray) -> np.ndarray:
        return self.spread * (lengths / REFERENCE_CHARACTERS) ** self.spread_exponent


@dataclass(frozen=True)
class Pauses:
    """A pause is absent, short or long. The lengths of the last two are exponential, with these means."""

    short_share: float = 0.6
    long_share: float = 0.05
    short_frames: float = 12.0
    long_frames: float = 200.0

    def scaled(self, odds: float) -> Self:
        """With the odds of there being a pause multiplied."""
        factor = odds / (1 + (odds - 1) * (self.short_share + self.long_share))
        return replace(self, short_share=factor * self.short_share, long_share=factor * self.long_share)


@dataclass(frozen=True)
class CueErrors:
    """How far signing strays from cues that follow speech, once they are on the video's clock, and its usual lag."""

    start_spread_frames: float = 25.0
    end_spread_frames: float = 25.0
    lag_spread_frames: float = 30.0
    lag_frames: float = 10.0


@dataclass(frozen=True)
class Prior:
    """`unsigned` is the chance that a caption is never signed, and `uncaptioned` that a gap holds signing."""

    durations: Durations = Durations()
    between: Pauses = Pauses()
    outer: Pauses = Pauses(short_share=0.6, long_share=0.2, short_frames=25.0, long_frames=250.0)
    cues: CueErrors = CueErrors()
    unsigned: float = 0.003
    uncaptioned: float = 0.01
    calibration: Calibration = Calibration()


@dataclass(frozen=True)
class TimedText:
    """The sentences of one video with their spans, in order."""

    texts: Sequence[str]
    spans: Sequence[Span]
    frames: int


@cache
def default_prior() -> Prior:
    """Return what scripts/fit_prior.py found in the tables of How2Sign and PHOENIX-2014T."""
    return msgspec.json.decode(files("sslsdata.alignment").joinpath("prior.json").read_bytes(), type=Prior)


def text_lengths(texts: Iterable[str]) -> np.ndarray:
    """Lengths in characters. A Chinese, Japanese or Korean character says about as much as three letters."""
    return np.array([max(1, len(text) + 2 * _count_wide(text)) for text in texts], dtype=float)


def log_student(deviations: np.ndarray) -> np.ndarray:
    """The log density, up to a constant, of deviations in units of their spread."""
    return -(DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(deviations**2 / DEGREES_OF_FREEDOM)


def fit_prior(videos: Sequence[TimedText], base: Prior) -> Prior:
    """`base` with the durations and pauses of these videos, if they are enough to tell."""
    videos = [video for video in videos if video.spans]
    if sum(len(video.spans) - 1 for video in videos) < _MIN_SENTENCES_TO_FIT:
        return base
    between = [later.start - earlier.end for video in videos for earlier, later in pairwise(video.spans)]
    outer = [gap for video in videos for gap in (video.spans[0].start, video.frames - video.spans[-1].end)]
    return replace(
        base,
        durations=fit_durations(videos),
        between=fit_pauses(between, base.between),
        outer=fit_pauses(outer, base.outer),
    )


def fit_durations(videos: Sequence[TimedText]) -> Durations:
    """Reweighted least squares under Student's t, so that mislabelled rows and one-word sentences tilt nothing."""
    owner = np.repeat(np.arange(len(videos)), [len(video.spans) for video in videos])
    log_lengths = np.log(text_lengths(text for video in videos for text in video.texts) / REFERENCE_CHARACTERS)
    log_frames = np.log([max(span.length, 1) for video in videos for span in video.spans])
    counts = np.bincount(owner)
    has_company = counts[owner] > 1
    weights = np.ones(len(owner))
    for _ in range(_REWEIGHTINGS):
        # Fitted within videos, so that slow signers with long sentences do not tilt the line.
        inputs, outputs = (values - _means(values, owner, weights)[owner] for values in (log_lengths, log_frames))
        exponent = _slope(inputs * np.sqrt(weights), outputs * np.sqrt(weights))
        deviations = np.abs(outputs - exponent * inputs) / np.sqrt(1 - 1 / np.maximum(counts[owner], 2))
        spread, spread_exponent = _fit_spread(log_lengths[has_company], deviations[has_company])
        spreads = spread * np.exp(spread_exponent * log_lengths)
        weights = 1 / (DEGREES_OF_FREEDOM * spreads**2 + deviations**2)
    residuals = log_frames - exponent * log_lengths
    pace_variance = _means(residuals, owner, weights).var() - spread**2 * np.mean(1 / counts)
    return Durations(
        frames_at_reference=float(np.exp(np.median(residuals))),
        length_exponent=exponent,
        spread=spread,
        spread_exponent=spread_exponent,
        pace_spread=float(np.sqrt(max(pace_variance, 0.1**2))),
    )


def fit_pauses(gap_frames: Sequence[int], base: Pauses) -> Pauses:
    """Shares and means, with `base` counted as two more gaps, so that no kind of pause becomes impossible."""
    gaps = np.array(gap_frames)
    short, long = gaps[(gaps > 0) & (gaps < _LONG_PAUSE_FRAMES)], gaps[gaps >= _LONG_PAUSE_FRAMES]
    return Pauses(
        short_share=(len(short) + 2 * base.short_share) / (len(gaps) + 2),
        long_share=(len(long) + 2 * base.long_share) / (len(gaps) + 2),
        short_frames=float(short.sum() + 2 * base.short_frames) / (len(short) + 2),
        long_frames=float(long.sum() + 2 * base.long_frames) / (len(long) + 2),
    )


def _count_wide(text: str) -> int:
    return 0 if text.isascii() else sum(unicodedata.east_asian_width(character) == "W" for character in text)


def _means(values: np.ndarray, owner: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(owner, weights * values) / np.bincount(owner, weights)


def _fit_spread(log_lengths: np.ndarray, deviations: np.ndarray) -> tuple[float, float]:
    """The spread at the reference length, and its exponent."""
    exponent = float(np.clip(_slope(log_lengths - log_lengths.mean(), np.log(deviations + 0.01)), -1, 0))
    spread = float(np.median(deviations / np.exp(exponent * log_lengths))) / MEDIAN_ABSOLUTE_DEVIATION
    return max(spread, 0.05), exponent


def _slope(centred_inputs: np.ndarray, outputs: np.ndarray) -> float:
    return float(centred_inputs @ outputs / (centred_inputs @ centred_inputs + 1e-6))
