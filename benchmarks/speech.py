"""What --speech gains on real signing with a synthetic voice, and how the Whisper models compare.

    python benchmarks/speech.py DATA SCRATCH [PART ...] [--model ID] [--seed N]

SCRATCH keeps the broadcasts and their transcript, so a second run is quicker. Making them needs ffmpeg and piper-tts.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from accuracy import made, read_table, score, sslsdata, write_table
from huggingface_hub import hf_hub_download
from rapidfuzz.distance import Levenshtein
from scipy.signal import resample_poly

from sslsdata.corpus.options import BuildOptions
from sslsdata.corpus.speech import PART_FRAMES, Transcripts
from sslsdata.corpus.whisper import transcribe
from sslsdata.records import Span, to_seconds
from sslsdata.runner.workers import Device
from sslsdata.scorers.speech import match
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace
from sslsdata.video.tracks import SAMPLE_RATE

KINDS = ("spoken", "untimed", "live", "wander", "signed", "late", "other")
SHARE_REWORDED = 0.2


def cut(given, folder, *options):
    sslsdata(given.workspace, "segment-corpus", folder, "--no-clips", "--relearn", "--workers", 1, *options)
    return pq.read_table(given.workspace / "pairs.parquet").to_pylist()


def with_speech(given):
    return "--speech", "--speech-model", given.model


def broadcast(given, name):
    """A folder that holds the video alone."""
    (folder := given.scratch / name).mkdir(exist_ok=True)
    if not (folder / "broadcast.mp4").exists():
        os.link(given.folder / "spoken/broadcast.mp4", folder / "broadcast.mp4")
    return folder


def row(given, name, folder, truth, baseline):
    cells = [name]
    for options in (("--decoder", baseline, "--no-speech"), (), with_speech(given)):
        pairs = cut(given, folder, "--keep-cues", *options)
        found = score(pairs, truth)
        cells.append(f"{found['pair_accuracy_50']:.1f} ({found['mean_iou']:.3f})")
    sure = [pair for pair in pairs if pair["confidence"] >= 0.9]
    (verdict,) = pq.read_table(given.workspace / "verdicts.parquet").to_pylist()
    cells += [
        f"{found['mean_confidence']:.0f}",
        f"{len(sure)}, {score(sure, truth)['precision']:.0f}% right" if sure else "none",
        f"{verdict['verdict']}: {verdict['detail']}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def kinds(given):
    print("| captions | cues, or blind | without --speech | with it | mean confidence | at 0.9 or more | verdict |")
    for kind in KINDS:
        row(given, kind, given.folder / kind, given.truth, "proportional" if kind == "untimed" else "cues")


def reworded(given):
    """Of a fifth of the words, half are dropped and half become another of the captions' words."""
    random, others = np.random.default_rng(given.seed), " ".join(each["text"] for each in given.truth).split()

    def reword(text):
        words = [
            random.choice(["", random.choice(others)]) if random.random() < SHARE_REWORDED else word
            for word in text.split()
        ]
        return " ".join(filter(None, words)) or text

    texts = [{"text": reword(each["text"])} for each in given.truth]
    truth = [each | text for each, text in zip(given.truth, texts, strict=True)]
    for kind in ("spoken", "untimed", "live"):
        table = given.folder / kind / "broadcast.tsv"
        times = read_table(table) if table.exists() else [each | {"start": "", "end": ""} for each in truth]
        folder = broadcast(given, f"reworded-{kind}")
        write_table(folder / "broadcast.tsv", [each | text for each, text in zip(times, texts, strict=True)])
        row(given, f"{kind}, reworded", folder, truth, "cues" if table.exists() else "proportional")


def plain(text):
    return "".join(letter for letter in text.lower().replace("-", " ") if letter.isalnum() or letter == " ").split()


def uncaptioned(given):
    """A pair's true span is that of the words it holds, which share out their sentences' signing evenly."""
    pairs = cut(given, broadcast(given, "uncaptioned"), *with_speech(given))
    said, spans, sentences = [], [], []
    for number, each in enumerate(given.truth):
        words = plain(each["text"])
        edges = np.linspace(float(each["start"]), float(each["end"]), len(words) + 1)
        said, sentences = said + words, sentences + [number] * len(words)
        spans += map(Span.from_seconds, edges, edges[1:])
    heard = [(number, word) for number, pair in enumerate(pairs) for word in plain(pair["text"])]
    written, held = [word for _, word in heard], [[] for _ in pairs]
    for block in Levenshtein.opcodes(said, written):
        if block.tag in ("equal", "replace"):
            for at, (number, _) in enumerate(heard[block.dest_start : block.dest_end], block.src_start):
                held[number].append(at)

    def right(cuts):
        true = [Span(spans[words[0]].start, spans[words[-1]].end) if words else None for words in held]
        return np.mean([bool(span and span.iou(cut) >= 0.5) for span, cut in zip(true, cuts, strict=True)])

    blind = np.cumsum([0, *(len(pair["text"]) for pair in pairs)])
    blind = blind * to_seconds(read_pieces(Workspace.at(given.workspace))[0].frames) / blind[-1]
    whole = sum(
        bool(words) and words == [at for at, each in enumerate(sentences) if each == sentences[words[0]]]
        for words in held
    )
    print(
        f"No captions: {len(pairs)} pairs for {len(given.truth)} sentences, of which {whole} hold exactly one. "
        f"Word error rate {Levenshtein.distance(said, written) / len(said):.1%}. "
        f"Right: {right([Span.from_seconds(pair['start'], pair['end']) for pair in pairs]):.1%}, "
        f"blind {right(list(map(Span.from_seconds, blind, blind[1:]))):.1%}. "
        f"Mean confidence {np.mean([pair['confidence'] for pair in pairs]):.0%}."
    )


def timing(given):
    """The voice begins each sentence at its cue in `spoken`."""
    cut(given, given.folder / "untimed", *with_speech(given))
    workspace, rows = Workspace.at(given.workspace), read_table(given.folder / "spoken/broadcast.tsv")
    words = Transcripts.asked_for(workspace, workspace.recall("corpus", BuildOptions)).words(read_pieces(workspace)[0])
    found = zip(match([each["text"] for each in rows], words).spans, rows, strict=True)
    errors = [abs(to_seconds(span.start) - float(each["start"])) for span, each in found if span]
    median, most = np.percentile(errors, (50, 95))
    print(
        f"{len(errors)} of {len(rows)} sentences found. Error of their starts: median {median:.2f} s, 95% {most:.2f} s."
    )


def voiced_sentences(given, seconds=120):
    """How2Sign's sentences in a synthetic voice, clean and under a second voice and noise at 5 dB, and their words."""
    from piper import PiperVoice

    name = "en/en_US/john/medium/en_US-john-medium.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json")))
    clean, said = np.zeros(0), []
    for each in read_table(given.data / "excerpts/truth.tsv"):
        if len(clean) < seconds * SAMPLE_RATE:
            sound = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(each["text"])])
            sound = resample_poly(sound, SAMPLE_RATE, voice.config.sample_rate)
            clean, said = np.concatenate([clean, sound, np.zeros(SAMPLE_RATE // 2)]), said + plain(each["text"])
    noise = clean[::-1] + np.random.default_rng(given.seed).normal(0, clean.std(), len(clean))
    noisy = clean + noise * clean.std() / noise.std() / 10 ** (5 / 20)
    return {"clean": np.float32(clean / 2), "noisy": np.float32(noisy / 2)}, said


def models(given):
    """Word errors and cost on one thread, without start-up."""
    sounds, said = voiced_sentences(given)
    for model in ("openai/whisper-tiny", "openai/whisper-base", "openai/whisper-small"):
        transcribe(model, sounds["clean"][: 2 * SAMPLE_RATE], Device("cpu", 1), until_frame=PART_FRAMES)
        for name, samples in sounds.items():
            start = time.process_time()
            words = transcribe(model, samples, Device("cpu", 1), until_frame=PART_FRAMES)
            minutes = 60 * (time.process_time() - start) * SAMPLE_RATE / len(samples)
            errors = Levenshtein.distance(said, plain("".join(word.text for word in words)))
            print(f"{model}, {name}: {errors} errors in {len(said)} words, {minutes:.1f} CPU minutes an hour.")


PARTS = {part.__name__: part for part in (timing, kinds, reworded, uncaptioned, models)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    given.scratch = given.scratch.resolve()
    given.scratch.mkdir(parents=True, exist_ok=True)
    name = f"broadcasts-speech-{given.seed}"
    if given.parts != ["models"]:
        given.folder = made(given.scratch / name, "make_broadcasts", given.data, "--speech", "--seed", given.seed)
        given.workspace, given.truth = given.scratch / f"w-{name}", read_table(given.folder / "truth.tsv")
    for part in given.parts or PARTS:
        PARTS[part](given)
