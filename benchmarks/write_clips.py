"""Time the writing of clips: one pass over each video, beside one ffmpeg process for each clip.

    python benchmarks/write_clips.py VIDEOS TRUTH.tsv [--limit 3] [--threads 1] [--repeats 1]

TRUTH.tsv has the columns video, start and end. Both ways get the same encoder settings and number of threads.
"""

import argparse
import csv
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from sslsdata.records import Clip, File, Span, to_seconds
from sslsdata.video.cut import ENCODER_SETTINGS, cut_clips
from sslsdata.video.timeline import VIDEO_SUFFIXES, load_timeline, probe


def in_one_pass(video, cuts, threads):
    cut_clips([Clip(video.stem, Span(0, probe(video).frames), File(video, ""))], cuts, threads=threads)


def with_ffmpeg(video, cuts, threads):
    settings = [part for name, value in ENCODER_SETTINGS.items() for part in (f"-{name}", value)]
    for span, path in cuts:
        # With -ss before the input, ffmpeg seeks and decodes only from the key frame before the clip.
        reading = ["-threads", threads, "-ss", to_seconds(span.start), "-t", to_seconds(span.length), "-i", video]
        writing = ["-an", *settings, "-threads", threads, "-fps_mode", "passthrough", "-movflags", "+faststart", path]
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, reading + writing)], check=True)


def read_spans(folder, truth):
    videos = {
        path.relative_to(folder).with_suffix("").as_posix(): path.absolute()
        for path in folder.rglob("*")
        if path.suffix.lower() in VIDEO_SUFFIXES
    }
    spans = defaultdict(list)
    with truth.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            spans[videos[row["video"]]].append(Span.from_seconds(float(row["start"]), float(row["end"])))
    return list(spans.items())


def measure(write, work, threads):
    """Wall seconds, CPU seconds with those of child processes, pictures and megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        for number, (video, spans) in enumerate(work):
            write(video, [(span, Path(folder, f"{number}-{index}.mp4")) for index, span in enumerate(spans)], threads)
        wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
        clips = list(Path(folder).iterdir())
        return (
            wall,
            cpu,
            sum(load_timeline(clip).pictures for clip in clips),
            sum(clip.stat().st_size for clip in clips) / 1e6,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--limit", type=int, help="use only this many videos")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=1, help="report the fastest of this many runs")
    options = parser.parse_args()
    work = read_spans(options.videos, options.truth)[: options.limit]
    print(f"{len(work)} videos, {sum(len(spans) for _, spans in work)} clips, {ENCODER_SETTINGS}")
    ways = {"one pass": in_one_pass, "ffmpeg per clip": with_ffmpeg}
    runs = [{name: measure(way, work, options.threads) for name, way in ways.items()} for _ in range(options.repeats)]
    print(f"{'':16} {'wall s':>8} {'CPU s':>8} {'pictures':>9} {'MB':>7}")
    for name in ways:
        print("{:16} {:8.1f} {:8.1f} {:9} {:7.1f}".format(name, *min(run[name] for run in runs)))


if __name__ == "__main__":
    main()
