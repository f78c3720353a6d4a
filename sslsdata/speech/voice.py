"""Where somebody speaks. Whisper invents words for silence and music, so it is shown nothing else."""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from silero_vad import get_speech_timestamps, load_silero_vad

from sslsdata.records import FRAMES_PER_SECOND, Span
from sslsdata.video.sound import SAMPLE_RATE, SAMPLES_PER_FRAME

WINDOW_FRAMES = 30 * FRAMES_PER_SECOND
_LONGEST_STRETCH_SECONDS = 28
_PADDING_MILLISECONDS = 120
_SHORTEST_FULL_WINDOW_FRAMES = 18 * FRAMES_PER_SECOND


def find_voice(samples: np.ndarray) -> list[Span]:
    """Stretches of speech in frames, in order. Each fits into a window."""
    if not samples.any():
        return []
    stretches = get_speech_timestamps(
        torch.from_numpy(samples),
        _detector(),
        sampling_rate=SAMPLE_RATE,
        max_speech_duration_s=_LONGEST_STRETCH_SECONDS,
        speech_pad_ms=_PADDING_MILLISECONDS,
    )
    spans = (Span(each["start"] // SAMPLES_PER_FRAME, each["end"] // SAMPLES_PER_FRAME) for each in stretches)
    return [span for span in spans if span.length > 0]


def into_windows(stretches: Sequence[Span]) -> list[Sequence[Span]]:
    """Groups that Whisper hears at once. It tends to end a sentence with each, so they end at long pauses."""
    windows, first = [], 0
    while first < len(stretches):
        start, last = stretches[first].start, first + 1
        while last < len(stretches) and stretches[last].end - start <= WINDOW_FRAMES:
            last += 1
        if last < len(stretches):
            ends = [at for at in range(first + 1, last) if stretches[at].start - start >= _SHORTEST_FULL_WINDOW_FRAMES]
            last = max([last, *ends], key=lambda at: stretches[at].start - stretches[at - 1].end)
        windows.append(stretches[first:last])
        first = last
    return windows


@cache
def _detector() -> Any:
    with warnings.catch_warnings(action="ignore"):  # It is TorchScript, which torch calls deprecated.
        return load_silero_vad()
