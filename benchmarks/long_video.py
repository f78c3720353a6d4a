"""Time and peak memory of the main job on a 2-hour video with 1,500 sentences, and on a tenth of it.

    python benchmarks/long_video.py [VIDEO] [--no-clips]

The long videos are VIDEO played in a loop (by ffmpeg, without encoding), or else a synthetic demo video.
The sentences are made up and have no times, which is the aligner's most costly case.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from sslsdata.commands.demo import write_demo_corpus

SECONDS, SENTENCES = 7200, 1500


def write_corpus(source, folder, share):
    folder.mkdir()
    looped = ["-stream_loop", "-1", "-i", source, "-t", SECONDS * share, "-an", "-c", "copy", folder / "long.mp4"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, looped)], check=True)
    lengths = random.Random(0)
    lines = ("word " * lengths.randint(3, 20) for _ in range(round(SENTENCES * share)))
    (folder / "long.txt").write_text("\n".join(lines), encoding="utf-8")


def run(folder, options):
    """Wall seconds, and the most megabytes that all of the command's processes held together."""
    command = [sys.executable, "-m", "sslsdata", "segment-corpus", folder, "-w", f"{folder}-work", *options]
    began, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.1)
    if process.returncode:
        sys.exit(f"segment-corpus ended with status {process.returncode}")
    return time.perf_counter() - began, peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path, nargs="?")
    parser.add_argument("--no-clips", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not (source := options.video):
            write_demo_corpus(Path(scratch, "demo"))
            source = min(Path(scratch, "demo").rglob("*.mp4"))
        times = []
        for share in (0.1, 1):
            write_corpus(source.absolute(), folder := Path(scratch, f"share-{share}"), share)
            seconds, megabytes = run(folder, ["--no-clips"] if options.no_clips else [])
            times.append(seconds)
            size = f"{SECONDS * share / 60:4.0f} min, {SENTENCES * share:5.0f} sentences"
            print(f"{size}: {seconds:6.1f} s, {megabytes:4.0f} MB")
    print(f"Ten times the video took {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
