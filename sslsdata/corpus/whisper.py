"""Whisper (Radford et al., 2022): the words in the parts of a sound track where somebody speaks, with times."""

import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
from scipy.ndimage import median_filter
from silero_vad import get_speech_timestamps, load_silero_vad
from torch import Tensor
from transformers import AutoConfig, WhisperForConditionalGeneration, WhisperProcessor
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import logging

from sslsdata.corpus.captions.cues import is_unspaced
from sslsdata.corpus.speech import Word
from sslsdata.errors import GpuError, UsageError, from_the_hub
from sslsdata.records import FRAMES_PER_SECOND, Span
from sslsdata.runner.workers import Device
from sslsdata.video.sound import SAMPLE_RATE, SAMPLES_PER_FRAME

_SMOOTHING_FRAMES = 3


def token_starts(attention: np.ndarray) -> np.ndarray:
    """For (heads, tokens, frames), each token's first frame on the best path through all tokens and frames in order."""
    scores = (attention - attention.mean(axis=1, keepdims=True)) / (attention.std(axis=1, keepdims=True) + 1e-9)
    scores = median_filter(scores, _SMOOTHING_FRAMES, axes=2).mean(axis=0, dtype=np.float64)
    totals = np.cumsum(scores, axis=1)
    best, entries = totals[0], []
    for score, total in zip(scores[1:], totals[1:], strict=True):
        # A token takes over from the one before on the next frame, or on the same.
        entry = np.maximum(best, np.append(-np.inf, best[:-1])) + score - total
        entries.append((entry, best))
        best = total + np.maximum.accumulate(entry)
    starts, last = [], scores.shape[1] - 1
    for entry, before in reversed(entries):
        starts.append(start := int(entry[: last + 1].argmax()))
        last = start - 1 if start and before[start - 1] >= before[start] else start
    return np.array([0, *reversed(starts)])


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


_WINDOWS_AT_ONCE = 8
_STEPS_PER_FRAME = 2
# The makers' sign of a text that is guessed, as a mean over its tokens.
_LEAST_LOG_PROBABILITY = -1.0
_LOOP_CHARACTERS = 12
# This much speech without a word means that Whisper has skipped some.
_MOST_WORDLESS_FRAMES = 75


@dataclass(frozen=True)
class _Reading:
    words: list[Word]
    is_credible: bool


def transcribe(model: str, samples: np.ndarray, device: Device, *, until_frame: int) -> list[Word]:
    """The window that holds `until_frame` is heard to its end. The model is loaded only if somebody speaks."""
    torch.set_num_threads(1)
    windows = [window for window in into_windows(find_voice(samples)) if window[0].start < until_frame]
    torch.set_num_threads(device.threads)
    words: list[Word] = []
    while windows:
        batch, windows = windows[:_WINDOWS_AT_ONCE], windows[_WINDOWS_AT_ONCE:]
        for window, reading in zip(batch, _load(model, device.name).read(samples, batch), strict=True):
            if len(window) > 1 and (not reading.is_credible or _has_skipped(window, reading.words)):
                windows += _halves(window)
            elif reading.is_credible:
                words += reading.words
    return sorted(words, key=lambda word: word.span.start)


def is_loop(text: str) -> bool:
    """Whether most of it repeats. The makers test by compression, which depends on the script."""
    runs = [text[at : at + _LOOP_CHARACTERS] for at in range(len(text) - _LOOP_CHARACTERS)]
    return len(runs) > 2 * len(set(runs))


def _has_skipped(window: Sequence[Span], words: Sequence[Word]) -> bool:
    voiced = np.cumsum(_voiced(window))
    marks = [voiced[word.span.start - window[0].start] for word in words]
    return bool(np.diff([0, *marks, voiced[-1]]).max() > _MOST_WORDLESS_FRAMES)


def _halves(window: Sequence[Span]) -> list[Sequence[Span]]:
    middle = min(range(1, len(window)), key=lambda at: abs(2 * window[at].start - window[0].start - window[-1].end))
    return [window[:middle], window[middle:]]


def _voiced(window: Sequence[Span]) -> np.ndarray:
    """By frame, from the window's start."""
    voiced = np.zeros(window[-1].end - window[0].start, bool)
    for stretch in window:
        voiced[stretch.start - window[0].start : stretch.end - window[0].start] = True
    return voiced


class _Whisper:
    def __init__(self, name: str, device: str) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        failure = f"Cannot load the speech model {name!r}. Give --speech-model the hub id or folder of a Whisper model."
        with from_the_hub(failure):
            kind = AutoConfig.from_pretrained(name, trust_remote_code=False).model_type
        if kind != "whisper":
            raise UsageError(f"--speech-model {name} is a {kind} model, not Whisper.")
        dtype = torch.float32 if device == "cpu" else torch.float16
        with from_the_hub(failure):
            self.processor = WhisperProcessor.from_pretrained(name)
            loaded: Any = WhisperForConditionalGeneration.from_pretrained(name, dtype=dtype, output_loading_info=True)
        model, report = loaded
        # transformers would fill these with random numbers.
        if missing := sorted(report["missing_keys"]):
            raise UsageError(f"The weights of the speech model {name} lack {missing[0]}.")
        self.model, self.settings = model.to(device).eval(), model.generation_config
        layers, heads = model.config.decoder_layers, model.config.decoder_attention_heads
        # A fine-tuned model may not name the heads that follow the sound. They are in the later layers.
        later = list(itertools.product(range(layers // 2, layers), range(heads)))
        self.heads = getattr(self.settings, "alignment_heads", None) or later

    @torch.inference_mode()
    def read(self, samples: np.ndarray, windows: Sequence[Sequence[Span]]) -> list[_Reading]:
        self.model.set_attn_implementation("sdpa")
        states = torch.cat([self._encode(samples, window) for window in windows])
        languages = self._languages(states)
        found = self.model.generate(
            encoder_outputs=BaseModelOutput(states),
            return_timestamps=False,
            force_unique_generate_call=True,
            num_beams=1,
            **({"language": languages, "task": "transcribe"} if languages else {}),
        )
        # Only this slower kind tells where it attends.
        self.model.set_attn_implementation("eager")
        return [self._timed(*each) for each in zip(found, states, windows, strict=True)]

    def _encode(self, samples: np.ndarray, window: Sequence[Span]) -> Tensor:
        sound = samples[window[0].start * SAMPLES_PER_FRAME : window[-1].end * SAMPLES_PER_FRAME]
        features = self.processor(sound, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        return self.model.get_encoder()(features.to(self.model.device, self.model.dtype)).last_hidden_state

    def _languages(self, states: Tensor) -> list[str]:
        """Empty for a model that knows English alone."""
        if not getattr(self.settings, "is_multilingual", False):
            return []
        tokens = self.model.detect_language(encoder_outputs=BaseModelOutput(states))
        return self.processor.tokenizer.convert_ids_to_tokens(tokens.tolist())

    def _timed(self, tokens: Tensor, states: Tensor, window: Sequence[Span]) -> _Reading:
        """Reads the text once more, for its probability and for the sound that each token attends to."""
        end, ids = self.processor.tokenizer.eos_token_id, tokens.tolist()
        first = ids.index(self.settings.no_timestamps_token_id) + 1
        text = list(itertools.takewhile(lambda token: token < end, ids[first:]))
        if not text:
            return _Reading([], is_credible=False)
        output = self.model(
            encoder_outputs=BaseModelOutput(states[None]),
            decoder_input_ids=tokens[None, : first + len(text)],
            output_attentions=True,
            use_cache=False,
        )
        logits = output.logits[0, first - 1 : -1].float()
        log_probability = -torch.nn.functional.cross_entropy(logits, tokens[first : first + len(text)]).item()
        if not math.isfinite(log_probability):
            if logits.is_cpu:
                raise UsageError("The speech model's results are not finite: its weights are damaged.")
            raise GpuError("its results are not finite, from a fault or from overflow in half precision")
        if log_probability < _LEAST_LOG_PROBABILITY or is_loop(self.processor.tokenizer.decode(text)):
            return _Reading([], is_credible=False)
        voiced = np.flatnonzero(_voiced(window))
        attention = torch.stack([output.cross_attentions[layer][0, head, first - 1 :] for layer, head in self.heads])
        by_frame = attention.float().unflatten(2, (-1, _STEPS_PER_FRAME)).sum(3).cpu().numpy()
        starts, frames = token_starts(by_frame[:, :, voiced]), voiced + window[0].start
        words = [
            Word(word, _longest_run(frames[starts[begin] : max(starts[stop], starts[begin] + 1)]))
            for word, begin, stop in self._words(text)
        ]
        return _Reading(words, is_credible=True)

    def _words(self, tokens: Sequence[int]) -> Iterator[tuple[str, int, int]]:
        """Each word with its first token and the one after its last. A character may take several tokens."""
        word, first, done = "", 0, 0
        for stop in range(1, len(tokens) + 1):
            piece = self.processor.tokenizer.decode(tokens[done:stop], clean_up_tokenization_spaces=False)
            if not piece or piece.endswith("\N{REPLACEMENT CHARACTER}"):
                continue
            if word.strip() and (piece[0].isspace() or (piece[0].isalpha() and is_unspaced(piece[0]))):
                yield word, first, done
                word, first = "", done
            word, done = word + piece, stop
        if word.strip():
            yield word, first, done


def _longest_run(frames: np.ndarray) -> Span:
    """No word has a pause inside it, so the rest belongs to its neighbour."""
    run = max(np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1), key=len)
    return Span(int(run[0]), int(run[-1]) + 1)


_load = lru_cache(maxsize=1)(_Whisper)
