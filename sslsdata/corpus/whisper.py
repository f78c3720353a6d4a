"""Whisper (Radford et al., 2022): the words in the parts of a sound track where somebody speaks, with times."""

import inspect
import io
import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import numpy as np
import torch
from scipy.ndimage import median_filter
from silero_vad import get_speech_timestamps
from torch import Tensor
from transformers import AutoConfig, WhisperForConditionalGeneration, WhisperProcessor
from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE
from transformers.utils import logging

from sslsdata.corpus.captions.text import is_unspaced
from sslsdata.corpus.speech import Word
from sslsdata.errors import GpuError, UsageError, from_the_hub
from sslsdata.records import FRAMES_PER_SECOND, Span
from sslsdata.runner.workers import Device
from sslsdata.video.tracks import SAMPLE_RATE, SAMPLES_PER_FRAME

WINDOW_FRAMES = 30 * FRAMES_PER_SECOND
_SHORTEST_FULL_WINDOW_FRAMES = 18 * FRAMES_PER_SECOND
_VOICE_SETTINGS = {"sampling_rate": SAMPLE_RATE, "max_speech_duration_s": 28, "speech_pad_ms": 120}
_WINDOWS_AT_ONCE = 8
_STEPS_PER_FRAME = 2
_SMOOTHING_FRAMES = 3
# The makers' sign of a text that is guessed, as a mean over its tokens.
_LEAST_LOG_PROBABILITY = -1.0
_LOOP_CHARACTERS = 12
# Models that know English alone have fewer tokens.
_MULTILINGUAL_TOKENS = 51_865
# This much speech without a word means that Whisper has skipped some.
_MOST_WORDLESS_FRAMES = 75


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


def find_voice(samples: np.ndarray) -> list[Span]:
    """Stretches of speech in frames, in order. Each fits into a window."""
    if not samples.any():
        return []
    stretches = get_speech_timestamps(torch.from_numpy(samples), _detector(), **_VOICE_SETTINGS)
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
        # From memory, since torch cannot open a Windows path that is not ASCII.
        return torch.jit.load(io.BytesIO((files("silero_vad.data") / "silero_vad.jit").read_bytes())).eval()


@dataclass(frozen=True)
class _Step:
    """A token that the decoder wrote. `attention` is (heads, frames of the window)."""

    token: int
    log_probability: float
    attention: np.ndarray


def transcribe(model: str, samples: np.ndarray, device: Device, *, until_frame: int) -> list[Word]:
    """The window that holds `until_frame` is heard to its end. The model is loaded only if somebody speaks."""
    torch.set_num_threads(1)
    windows = [window for window in into_windows(find_voice(samples)) if window[0].start < until_frame]
    torch.set_num_threads(device.threads)
    words: list[Word] = []
    while windows:
        batch, windows = windows[:_WINDOWS_AT_ONCE], windows[_WINDOWS_AT_ONCE:]
        for window, heard in zip(batch, _load(model, device.name).read(samples, batch), strict=True):
            start, voiced = window[0].start, np.cumsum(_voiced(window))
            wordless = np.diff([0, *(voiced[word.span.start - start] for word in heard), voiced[-1]]).max()
            if len(window) > 1 and (not heard or wordless > _MOST_WORDLESS_FRAMES):
                middle = 1 + int(np.argmin([abs(2 * each.start - start - window[-1].end) for each in window[1:]]))
                windows += [window[:middle], window[middle:]]
            else:
                words += heard
    return sorted(words, key=lambda word: word.span.start)


def is_loop(text: str) -> bool:
    """Whether most of it repeats. The makers test by compression, which depends on the script."""
    runs = [text[at : at + _LOOP_CHARACTERS] for at in range(len(text) - _LOOP_CHARACTERS)]
    return len(runs) > 2 * len(set(runs))


def _voiced(window: Sequence[Span]) -> np.ndarray:
    """By frame, from the window's start."""
    voiced = np.zeros(window[-1].end - window[0].start, bool)
    for stretch in window:
        voiced[stretch.start - window[0].start : stretch.end - window[0].start] = True
    return voiced


class _Whisper:
    """Greedy decoding that needs no generation config, which fine-tuned and distilled models often lack or have wrong.

    One pass gives the language, the text, its probability and the attention that times it.
    """

    def __init__(self, name: str, device: str) -> None:
        self.processor, self.model = _checked_model(name, device)
        config, settings = self.model.config, self.model.generation_config
        vocabulary, self.decode = self.processor.tokenizer.get_vocab(), self.processor.tokenizer.decode
        self.start, self.end = vocabulary["<|startoftranscript|>"], vocabulary["<|endoftext|>"]
        self.prompt = [vocabulary["<|notimestamps|>"]]
        # transformers has renamed it within version 5.
        self.cache_name = "cache" if "cache" in inspect.signature(self.model.forward).parameters else "past_key_values"
        self.languages = []
        if config.vocab_size >= _MULTILINGUAL_TOKENS:
            self.prompt.insert(0, vocabulary["<|transcribe|>"])
            self.languages = [vocabulary[token] for code in LANGUAGES if (token := f"<|{code}|>") in vocabulary]
            # A model that was tuned on one language says so, and may have forgotten how to detect it.
            own = str(getattr(settings, "language", None)).lower().strip("<|>")
            if token := vocabulary.get(f"<|{TO_LANGUAGE_CODE.get(own, own)}|>"):
                self.languages = [token]
        self.banned = [token for token in getattr(settings, "suppress_tokens", None) or () if token < self.end]
        # A distilled model may name its teacher's heads, and a tuned one none. Those that follow the sound come late.
        heads = list(itertools.product(range(config.decoder_layers), range(config.decoder_attention_heads)))
        named = list(map(tuple, getattr(settings, "alignment_heads", None) or ()))
        self.heads = named if named and set(named) <= set(heads) else heads[len(heads) // 2 :]

    @torch.inference_mode()
    def read(self, samples: np.ndarray, windows: Sequence[Sequence[Span]]) -> list[list[Word]]:
        self.model.set_attn_implementation("sdpa")
        states = torch.cat([self._encode(samples, window) for window in windows])
        # Only this kind tells where it attends.
        self.model.set_attn_implementation("eager")
        return [self._timed(steps, window) for steps, window in zip(self._decode(states), windows, strict=True)]

    def _encode(self, samples: np.ndarray, window: Sequence[Span]) -> Tensor:
        sound = samples[window[0].start * SAMPLES_PER_FRAME : window[-1].end * SAMPLES_PER_FRAME]
        features = self.processor(sound, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        return self.model.get_encoder()(features.to(self.model.device, self.model.dtype)).last_hidden_state

    def _decode(self, states: Tensor) -> list[list[_Step]]:
        """Each window's steps, the last of which ends its text. Empty for one that goes round in a loop."""
        steps: list[list[_Step]] = [[] for _ in states]
        rows, past = list(range(len(states))), None
        tokens = torch.tensor([[self.start]] * len(rows), device=states.device)
        if self.languages:
            output = self.model(encoder_outputs=(states,), decoder_input_ids=tokens, use_cache=True)
            likeliest = output.logits[:, -1, self.languages].argmax(dim=1).tolist()
            tokens, past = tokens.new_tensor([[self.languages[at]] for at in likeliest]), output[self.cache_name]
        tokens = torch.hstack([tokens, tokens.new_tensor([self.prompt] * len(rows))])
        for count in range(1, self.model.config.max_target_positions - len(self.prompt) - 1):
            inputs = {"encoder_outputs": (states,), "decoder_input_ids": tokens, self.cache_name: past}
            output = self.model(**inputs, use_cache=True, output_attentions=True)
            scores, past = output.logits[:, -1].float().log_softmax(dim=1)[:, : self.end + 1], output[self.cache_name]
            if scores.isnan().any():
                if scores.is_cpu:
                    raise UsageError("The speech model's results are not finite: its weights are damaged.")
                raise GpuError("its results are not finite, from a fault or from overflow in half precision")
            scores[:, self.banned + [self.end] * (count == 1)] = -math.inf
            best, tokens = scores.max(dim=1, keepdim=True)
            attention = torch.stack([output.cross_attentions[layer][:, head, -1] for layer, head in self.heads], dim=1)
            by_frame = attention.float().unflatten(2, (-1, _STEPS_PER_FRAME)).sum(3).cpu().numpy()
            for row, *step in zip(rows, tokens[:, 0].tolist(), best[:, 0].tolist(), by_frame, strict=True):
                steps[row].append(_Step(*step))
                if count % 64 == 0 and is_loop(self.decode([each.token for each in steps[row]])):
                    steps[row] = []
            if not (going := [at for at, row in enumerate(rows) if steps[row] and steps[row][-1].token != self.end]):
                break
            if len(going) < len(rows):
                past.batch_select_indices(tokens.new_tensor(going))
                rows, tokens, states = [rows[at] for at in going], tokens[going], states[going]
        return steps

    def _timed(self, steps: Sequence[_Step], window: Sequence[Span]) -> list[Word]:
        """Each word lies where the model attended as it wrote the word. A text that seems guessed gives none."""
        text, log_probability = [step.token for step in steps[:-1]], sum(step.log_probability for step in steps[:-1])
        if not text or log_probability / len(text) < _LEAST_LOG_PROBABILITY or is_loop(self.decode(text)):
            return []
        voiced = np.flatnonzero(_voiced(window))
        starts = token_starts(np.stack([step.attention[:, voiced] for step in steps], axis=1))
        frames = voiced + window[0].start
        return [
            Word(word, _longest_run(frames[starts[begin] : max(starts[stop], starts[begin] + 1)]))
            for word, begin, stop in self._words(text)
        ]

    def _words(self, tokens: Sequence[int]) -> Iterator[tuple[str, int, int]]:
        """Each word with its first token and the one after its last. A character may take several tokens."""
        word, first, done = "", 0, 0
        for stop in range(1, len(tokens) + 1):
            piece = self.decode(tokens[done:stop], clean_up_tokenization_spaces=False)
            if not piece or piece.endswith("\N{REPLACEMENT CHARACTER}"):
                continue
            if word.strip() and (piece[0].isspace() or (piece[0].isalpha() and is_unspaced(piece[0]))):
                yield word, first, done
                word, first = "", done
            word, done = word + piece, stop
        if word.strip():
            yield word, first, done


def _checked_model(name: str, device: str) -> tuple[Any, Any]:
    """The processor and the model. Raises UsageError, with the cause, unless they are Whisper's and fit each other."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    failure = (
        f"Cannot load the speech model {name!r}. Give --speech-model the hub id or folder of a Whisper model that "
        "transformers saved, with its processor. Those of faster-whisper and whisper.cpp will not do."
    )
    with from_the_hub(failure):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type != "whisper":
            raise UsageError(f"--speech-model {name} is a {config.model_type} model, not Whisper.")
        processor: Any = WhisperProcessor.from_pretrained(name)
        tokens, bins = processor.tokenizer.get_vocab(), processor.feature_extractor.feature_size
        has_tokens = (
            tokens.get("<|startoftranscript|>") == config.decoder_start_token_id and "<|notimestamps|>" in tokens
        )
        if not has_tokens or bins != config.num_mel_bins:
            raise UsageError(f"The speech model {name} lacks its own tokenizer or processor. Copy its base model's.")
        dtype = torch.float32 if device == "cpu" else torch.float16
        loaded: Any = WhisperForConditionalGeneration.from_pretrained(name, dtype=dtype, output_loading_info=True)
    if missing := sorted(loaded[1]["missing_keys"]):  # transformers would fill these with random numbers.
        raise UsageError(f"The weights of the speech model {name} lack {missing[0]}.")
    return processor, loaded[0].to(device).eval()


def _longest_run(frames: np.ndarray) -> Span:
    """No word has a pause inside it, so the rest belongs to its neighbour."""
    run = max(np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1), key=len)
    return Span(int(run[0]), int(run[-1]) + 1)


_load = lru_cache(maxsize=1)(_Whisper)
