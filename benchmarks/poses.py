"""The speed of the whole `segment-corpus --spotter asl --no-clips`, against MediaPipe Holistic alone.

    pip install mediapipe==0.10.14     # the last that downloads nothing; it needs Python 3.12 or earlier
    python benchmarks/poses.py VIDEOS SCRATCH [--workers]

VIDEOS is a folder with captions. Holistic is given the same 12.5 frames a second, already decoded, of the first 20 s
of each video. --workers also times the command by the clock with two workers, and compares the cuts.
"""

import argparse
import itertools
import resource
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq

from sslsdata.records import Clip, File, Span, count_frames
from sslsdata.video.read import read_frames
from sslsdata.video.timeline import load_timeline

HOLISTIC_FRAMES = 250


def cut(videos, workspace, *options):
    """CPU seconds, seconds by the clock, and the spans."""
    command = ["segment-corpus", videos, "-w", workspace, "--no-clips", *options]
    before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run([sys.executable, "-m", "sslsdata", *map(str, command)], check=True, capture_output=True)
    spans = pq.read_table(workspace / "pairs.parquet", columns=["start", "end"]).to_pylist()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, time.perf_counter() - start, spans


def holistic_seconds(clips):
    """CPU seconds for a frame, over all its threads."""
    from mediapipe.python.solutions.holistic import Holistic

    seconds = count = 0
    for clip in clips:
        frames = read_frames([clip], size=lambda *size: size, pixel_format="rgb24", every=2)
        first, *others = itertools.islice(frames, HOLISTIC_FRAMES)
        with Holistic(model_complexity=1) as graph:
            graph.process(first)
            start = time.process_time()
            for frame in others:
                graph.process(frame)
            seconds, count = seconds + time.process_time() - start, count + len(others)
    return seconds / count


def main(videos, workers, scratch):
    paths = sorted(videos.glob("*.mp4"))
    clips = [Clip(path.stem, Span(0, load_timeline(path).frames), File(path, "")) for path in paths]
    hours, theirs = count_frames(clips) / 25 / 3600, holistic_seconds(clips) * 12.5 * 60
    seconds, wall, spans = cut(videos, scratch / "one", "--spotter", "asl", "--workers", 1)
    ours = seconds / 60 / hours
    print(f"CPU minutes for an hour: Holistic {theirs:.1f}, sslsdata {ours:.1f}: {theirs / ours:.2f} times as fast")
    costs = [cut(videos, scratch / "one", "--relearn", "--workers", 1, "--spotter", "none", "--poses")[0]]
    for path in (scratch / "one/cache/scores").iterdir():
        if b"Words.cells" in path.read_bytes():
            path.unlink()
    for path in (scratch / "one/cache/cuts").iterdir():
        path.unlink()
    costs.append(cut(videos, scratch / "one", "--relearn", "--workers", 1, "--spotter", "asl")[0])
    print(f"The spotter adds {(costs[1] - costs[0]) / hours:.1f} CPU seconds an hour to the poses")
    if workers:
        _, shared, again = cut(videos, scratch / "two", "--spotter", "asl", "--workers", 2)
        print(
            f"Two workers take {shared / wall:.2f} of the time, with {'the same' if again == spans else 'OTHER'} cuts"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("scratch", type=Path, help="A new folder.")
    parser.add_argument("--workers", action="store_true")
    main(**vars(parser.parse_args()))
