"""The real models, on a synthetic voice. whisper-tiny is downloaded."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from scipy.io import wavfile
from scipy.signal import resample_poly

from sslsdata.corpus.whisper import WINDOW_FRAMES, into_windows, is_loop, transcribe
from sslsdata.errors import UsageError
from sslsdata.records import Span
from sslsdata.runner.workers import Device
from sslsdata.scorers.speech import match
from sslsdata.video.tracks import SAMPLE_RATE, SAMPLES_PER_FRAME

SEAT = Device("cpu", 1)
SAID = {
    100: "Good morning, and welcome to the news.",
    300: "The president will visit the university on Monday.",
    900: "Thank you very much, and have a nice day.",
}


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is absent")
    path, samples, spans = tmp_path_factory.mktemp("voice") / "a.wav", np.zeros(45 * SAMPLE_RATE, np.float32), []
    for start, text in SAID.items():
        subprocess.run(["espeak-ng", "-v", "en-us", "-s", "150", "-z", "-w", path, text], check=True)
        rate, sound = wavfile.read(path)
        sound = resample_poly(sound / 32768, SAMPLE_RATE, rate)
        samples[start * SAMPLES_PER_FRAME :][: len(sound)] = sound
        spans.append(Span(start, start + len(sound) // SAMPLES_PER_FRAME))
    return samples, spans


@pytest.fixture(scope="module")
def tiny():
    try:
        return snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "*.txt", "*.safetensors"])
    except OSError:
        pytest.skip("the model hub cannot be reached")


def test_sentences_are_found_where_they_were_spoken(speech, tiny):
    samples, spans = speech
    found = match(list(SAID.values()), transcribe(tiny, samples, SEAT, until_frame=2000)).spans
    assert min(ours.iou(true) for ours, true in zip(found, spans, strict=True)) > 0.8


def changed_copy(tiny, folder, settings, without=()):
    for path in Path(tiny).iterdir():
        if not path.name.startswith(("generation_config", *without)):
            shutil.copy(path, folder)
    if settings:
        (folder / "generation_config.json").write_text(json.dumps(settings))
    return str(folder)


@pytest.mark.parametrize("settings", [None, {"alignment_heads": [[25, 6]], "language": "english"}])
def test_tuned_and_distilled_models_need_no_right_settings(speech, tiny, tmp_path, settings):
    words = transcribe(changed_copy(tiny, tmp_path, settings), speech[0][: 10 * SAMPLE_RATE], SEAT, until_frame=2000)
    assert match([SAID[100]], words).spans[0].iou(speech[1][0]) > 0.7


def test_a_model_without_its_tokenizer_is_refused(speech, tiny, tmp_path):
    model = changed_copy(tiny, tmp_path, None, ("tokenizer", "vocab", "merges", "added", "model"))
    with pytest.raises(UsageError, match=r"its own tokenizer|with its processor"):
        transcribe(model, speech[0][: 10 * SAMPLE_RATE], SEAT, until_frame=2000)


def music(time):
    notes = 220 * 2 ** (np.random.default_rng(0).choice([0, 2, 4, 7, 9, 12], 100) / 12)
    pitch = notes[(time * 3).astype(int)]
    return 0.2 * np.exp(-4 * (time * 3 % 1)) * sum(np.sin(2 * np.pi * each * pitch * time) / each for each in (1, 2, 3))


@pytest.mark.parametrize(
    "sound", [np.zeros_like, lambda time: np.random.default_rng(0).normal(0, 0.1, len(time)), music]
)
def test_silence_noise_and_music_never_reach_the_model(sound):
    samples = sound(np.arange(15 * SAMPLE_RATE) / SAMPLE_RATE).astype(np.float32)
    assert transcribe("no model is loaded", samples, SEAT, until_frame=2000) == []


@pytest.mark.parametrize(("config", "cause"), [(None, "Cannot load the speech model"), ("bert", "a bert model, not")])
def test_a_folder_without_whisper_is_refused(speech, tmp_path, config, cause):
    if config:
        (tmp_path / "config.json").write_text(f'{{"model_type": "{config}"}}')
    with pytest.raises(UsageError, match=cause):
        transcribe(str(tmp_path), speech[0][: 10 * SAMPLE_RATE], SEAT, until_frame=2000)


def test_windows_hold_all_the_speech_and_fit_the_model():
    edges = np.cumsum(np.random.default_rng(0).integers(1, 300, 400)).tolist()
    stretches = list(map(Span, edges[::2], edges[1::2]))
    windows = into_windows(stretches)
    assert [stretch for window in windows for stretch in window] == stretches
    assert max(window[-1].end - window[0].start for window in windows) <= WINDOW_FRAMES
    assert len(windows) < 0.6 * len(stretches)


def test_a_loop_is_told_from_speech_that_repeats_a_little():
    assert is_loop("We begin. " + "Thank you for watching. " * 6)
    assert not is_loop("No, no, no. Thank you very much. Thank you very much, and welcome to the news.")
