"""CPU time of the commands that should find little to do, in a large workspace of tiny synthetic videos.

    python benchmarks/run_again.py [--videos 3000] [--folder DIR]

Each video has 17 sentences in a SubRip file. To spare a long first cut, 30 videos are cut, and then copied with their
captions and clips under other names. Times include starting Python, and are the least of three runs. --folder keeps
the corpus and the workspace.
"""

import argparse
import json
import random
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq

from sslsdata.store.keys import safe_name
from sslsdata.video.write import write_video

ORIGINALS, SENTENCES, FRAMES_PER_SENTENCE, TRIALS = 30, 17, 25, 3
WORDS = ["rain", "north", "today", "wind", "cloud", "later", "morning", "coast", "snow", "warm", "night", "south"]


def write_originals(folder):
    picture = np.kron(np.random.default_rng(0).integers(256, size=(8, 8)), np.ones((4, 4))).astype(np.uint8)
    write_video(folder / "v0.mp4", (np.roll(picture, shift, 1) for shift in range(SENTENCES * FRAMES_PER_SENTENCE)))
    video, words = (folder / "v0.mp4").read_bytes(), random.Random(0)
    for number in range(ORIGINALS):
        # An MP4 box that players skip gives each file its own digest.
        (folder / f"v{number}.mp4").write_bytes(video + b"\0\0\0\x0cfree" + number.to_bytes(4))
        cues = (
            f"{at + 1}\n00:00:{at:02},000 --> 00:00:{at + 1:02},000\nThe {' '.join(words.sample(WORDS, 6))}.\n\n"
            for at in range(SENTENCES)
        )
        (folder / f"v{number}.srt").write_text("".join(cues))


def fill(videos, work, count):
    write_originals(videos)
    cpu_seconds("segment-corpus", videos, "-w", work, "--workers", 1)
    for number in range(ORIGINALS, count):
        original, copy = f"v{number % ORIGINALS}", f"v{number}"
        for suffix in (".mp4", ".srt"):
            shutil.copyfile(videos / f"{original}{suffix}", videos / f"{copy}{suffix}")
        shutil.copytree(work / "clips" / safe_name(original), work / "clips" / safe_name(copy))
    # Trust would be learnt again from a corpus that has grown so much, and every cut with it.
    names = {"piece_ids": [f"v{number}" for number in range(count)]}
    trust = json.loads((work / "trust.json").read_text())
    (work / "trust.json").write_text(json.dumps({key: learnt | names for key, learnt in trust.items()}))
    cpu_seconds("segment-corpus", videos, "-w", work, "--workers", 1)


def cpu_seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "sslsdata", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_correction(path, work):
    """Shortens one pair that has not been corrected yet."""
    pair = next(row for row in pq.read_table(work / "pairs.parquet").to_pylist() if not row["corrected"])
    decision = {name: pair[name] for name in ("id", "video", "text", "start")} | {"end": pair["end"] - 0.04}
    path.write_text(
        json.dumps({"sslsdata": "review", "format_version": 1, "decisions": [decision | {"verdict": "moved"}]})
    )
    return path


def change_modes(videos):
    for path in videos.iterdir():
        path.chmod(path.stat().st_mode ^ 0o020)


def after_adding_info(videos, work):
    """Each video gets a link to an info.json of 500 kB, the size that a list of automatic captions gives it."""
    if not (first := videos / "v0.info.json").exists():
        tracks = [{"url": f"https://example.org/{number:0400}", "name": "Français"} for number in range(1100)]
        info = {"upload_date": "20200313", "automatic_captions": {"fr": tracks}}
        first.write_text(json.dumps(info, ensure_ascii=False), encoding="utf-8")
        for path in list(videos.glob("v[1-9]*.mp4")):
            path.with_suffix(".info.json").hardlink_to(first)
        cpu_seconds("segment-corpus", videos, "-w", work)
    return cpu_seconds("segment-corpus", videos, "-w", work)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=3000)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        videos, work = folder / "videos", folder / "work"
        if not videos.exists():
            fill(videos, work, arguments.videos)
        if infos := list(videos.glob("*.info.json")):
            for path in infos:
                path.unlink()
            cpu_seconds("segment-corpus", videos, "-w", work)
        trials = {
            "no change": lambda: cpu_seconds("segment-corpus", videos, "-w", work),
            "one correction": lambda: cpu_seconds(
                "import-corrections", write_correction(folder / "review.json", work), "-w", work
            ),
            "status": lambda: cpu_seconds("status", "-w", work),
            "status after chmod": lambda: change_modes(videos) or cpu_seconds("status", "-w", work),
            "no change, with info.json": lambda: after_adding_info(videos, work),
        }
        for name, trial in trials.items():
            print(f"{name}: {min(trial() for _ in range(TRIALS)):.1f} s", flush=True)


if __name__ == "__main__":
    main()
