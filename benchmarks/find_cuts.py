"""Time `segment-corpus --no-clips` beside a bare decode of the same videos, and time `--help`.

    python benchmarks/find_cuts.py VIDEOS [--repeats 3]

Both sides are whole commands, start-up included, and both spread the files over every core.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sslsdata.runner.workers import usable_cores
from sslsdata.video.probe import VIDEO_SUFFIXES

DECODE = """
import sys
from concurrent.futures import ProcessPoolExecutor
import av

def decode(path):
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))

with ProcessPoolExecutor(int(sys.argv[1])) as pool:
    list(pool.map(decode, sys.argv[2:]))
"""


def timed(*arguments):
    """Wall seconds, and CPU seconds of all the command's processes."""
    wall, cpu = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - wall, sum(os.times()[2:4]) - cpu


def find_cuts(videos):
    with tempfile.TemporaryDirectory() as workspace:
        return timed("-m", "sslsdata", "segment-corpus", videos, "--no-clips", "-w", workspace)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="report the fastest of this many runs")
    options = parser.parse_args()
    files = [path.absolute() for path in options.videos.rglob("*") if path.suffix.lower() in VIDEO_SUFFIXES]
    files.sort(key=lambda path: -path.stat().st_size)
    ways = {
        "bare decode": lambda: timed("-c", DECODE, usable_cores(), *files),
        "finding the cuts": lambda: find_cuts(options.videos),
        "--help": lambda: timed("-m", "sslsdata", "--help"),
    }
    runs = [{name: way() for name, way in ways.items()} for _ in range(options.repeats)]
    best = {name: min(run[name] for run in runs) for name in ways}
    print(f"{len(files)} videos, {usable_cores()} cores\n{'':18} {'wall s':>8} {'CPU s':>8}")
    for name, (wall, cpu) in best.items():
        print(f"{name:18} {wall:8.2f} {cpu:8.2f}")
    wall, cpu = (ours / bare for ours, bare in zip(best["finding the cuts"], best["bare decode"], strict=True))
    print(f"{'cuts / decode':18} {wall:8.2f} {cpu:8.2f}")


if __name__ == "__main__":
    main()
