"""One long video of real signing, with its captions gone wrong in the usual ways.

    python tools/make_broadcasts.py DATA OUT [--speech]

The excerpts that have speech times are laid end to end (15 minutes, 111 sentences). Each kind gets a folder,
OUT/KIND, with broadcast.mp4 and its captions. OUT/truth.tsv holds the true times of the signing. It needs ffmpeg.

    signed    the true times, as a deaf creator writes them
    slow      those, timed for 25 fps on a 23.976 fps copy
    late      those, 30 s late
    jump      those, 10 s later from halfway, as after a break that was cut out
    wander    those, 0 to 10 s late in a wave
    spoken    the real times of the speech
    live      those, 2 to 15 s late, drawn again each minute, as live subtitles are
    untimed   a transcript
    other     the excerpts' captions in reverse order: no pair can be right
    black     the true times on a black picture
    testcard  the true times on a moving test pattern

`--speech` adds a sound track in which a synthetic voice says each sentence at its real speech time. It is far cleaner
than real speech. It needs `pip install piper-tts huggingface_hub`.
"""

import argparse
import csv
import math
import os
import re
import subprocess
import tempfile
import wave
from pathlib import Path

import numpy as np

SAMPLE_RATE = 22050
Row = tuple[float, float, str]


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def shifted(rows: list[Row], seconds: float) -> list[Row]:
    return [(start + seconds, end + seconds, text) for start, end, text in rows]


def read_excerpt(excerpts: Path, name: str, part: Path) -> tuple[list[Row], list[Row], float]:
    """Writes the excerpt at 25 fps, and returns its signing times, its speech times and its length."""
    ffmpeg("-i", excerpts / f"videos/{name}.mp4", "-an", "-vf", "fps=25", "-preset", "ultrafast", "-crf", 20, part)
    probe = ["ffprobe", "-v", "error", "-show_entries", "format=duration", "-of", "csv=p=0", part]
    with (excerpts / "truth.tsv").open(newline="", encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["video"] == name]
    signed = [(float(row["start"]), float(row["end"]), row["text"]) for row in rows]
    subtitles = (excerpts / f"speech-timed/{name}.vtt").read_text(encoding="utf-8")
    stamps = re.findall(r"00:(\d\d):([\d.]+) --> 00:(\d\d):([\d.]+)", subtitles)
    times = [(int(m[0]) * 60 + float(m[1]), int(m[2]) * 60 + float(m[3])) for m in stamps]
    spoken = [(start, end, row[2]) for (start, end), row in zip(times, signed, strict=True)]
    return signed, spoken, float(subprocess.check_output(probe))


def speak(rows: list[Row], seconds: float, path: Path) -> None:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    name = "en/en_US/john/medium/en_US-john-medium.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json")))

    def say(text: str, scale: float) -> np.ndarray:
        settings = SynthesisConfig(length_scale=scale, noise_scale=0, noise_w_scale=0)
        return np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text, settings)])

    track = np.random.default_rng(0).normal(0, 0.003, int((seconds + 30) * SAMPLE_RATE))
    for start, end, text in rows:
        sound = say(text, float(np.clip((end - start) * SAMPLE_RATE / len(say(text, 1)), 0.6, 1.6)))
        track[int(start * SAMPLE_RATE) :][: len(sound)] += 0.5 * sound
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((track[: int(seconds * SAMPLE_RATE)].clip(-1, 1) * 32767).astype("<i2").tobytes())


def write_table(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = [("broadcast", f"{start:.2f}", f"{end:.2f}", text) for start, end, text in rows]
        csv.writer(file, delimiter="\t").writerows([("video", "start", "end", "text"), *table])


def main(data: Path, out: Path, speech: bool, seed: int) -> None:
    excerpts = data / "excerpts"
    names = sorted(path.stem for path in (excerpts / "speech-timed").glob("*.vtt"))
    if not names:
        raise SystemExit(f"{excerpts / 'speech-timed'} holds no .vtt files. docs/data.md says what DATA must hold.")
    out.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        parts = [read_excerpt(excerpts, name, scratch / f"{number}.mp4") for number, name in enumerate(names)]
        signed, spoken, other, seconds = [], [], [], 0.0
        for part in parts:
            signed, spoken = signed + shifted(part[0], seconds), spoken + shifted(part[1], seconds)
            other, seconds = part[0] + shifted(other, part[2]), seconds + part[2]
        (scratch / "list").write_text("".join(f"file {number}.mp4\n" for number in range(len(names))))
        if speech:
            speak(spoken, seconds, scratch / "speech.wav")
        sound = ["-i", scratch / "speech.wav"] if speech else []
        ffmpeg("-f", "concat", "-i", scratch / "list", *sound, "-c:v", "copy", out / "signing.mp4")
    for name, source in {"black": "color=black:", "testcard": "testsrc="}.items():
        ffmpeg("-f", "lavfi", "-i", f"{source}s=128x72:r=25:d={seconds}", "-pix_fmt", "yuv420p", out / f"{name}.mp4")

    lags = np.random.default_rng(seed).uniform(2, 15, int(seconds / 60) + 2)
    clocks = {
        "signed": (signed, lambda t: t),
        "slow": (signed, lambda t: t * 23.976 / 25),
        "late": (signed, lambda t: t + 30),
        "wander": (signed, lambda t: t + 5 + 5 * math.sin(t / 40)),
        "spoken": (spoken, lambda t: t),
        "live": (spoken, lambda t: t + np.interp(t / 60, range(len(lags)), lags)),
    }
    kinds = {kind: [(clock(a), clock(b), text) for a, b, text in rows] for kind, (rows, clock) in clocks.items()}
    kinds["jump"] = [shifted([row], 10 * (row[0] > seconds / 2))[0] for row in signed]
    for kind, rows in (kinds | {"other": other, "untimed": signed, "black": signed, "testcard": signed}).items():
        (out / kind).mkdir()
        os.link(out / f"{kind if kind in ('black', 'testcard') else 'signing'}.mp4", out / kind / "broadcast.mp4")
        if kind == "untimed":
            (out / kind / "broadcast.txt").write_text("".join(f"{row[2]}\n" for row in rows), encoding="utf-8")
        else:
            write_table(out / kind / "broadcast.tsv", rows)
    for name in ("signing", "black", "testcard"):
        (out / f"{name}.mp4").unlink()
    write_table(out / "truth.tsv", signed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of public inputs: see docs/data.md")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--speech", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
