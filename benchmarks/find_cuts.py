"""Time `segment-corpus` beside a bare decode of the same videos, and time `--help`.

    python benchmarks/find_cuts.py VIDEOS [--height 1080] [--limit 3] [--clips] [--truth TRUTH.tsv] [--repeats 3]

Both sides are whole commands, start-up included, in one process with one thread. With --truth, the cuts from rough
decoding are scored beside those from exact decoding and the blind baseline.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from sslsdata.video.timeline import VIDEO_SUFFIXES

DECODE = """
import sys, av
for path in sys.argv[1:]:
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        sum(1 for _ in container.decode(video=0))
"""
EXACT = "import sslsdata.video.timeline as t, sslsdata.cli as cli; t._COSTLY_PIXELS = 1 << 60; cli.main()"
SCORER = Path(__file__).parents[1] / "tools/score_pairs.py"


def run(*arguments):
    """The CPU seconds of a Python command, and its output."""
    before, environment = sum(os.times()[2:4]), os.environ | {"OMP_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, *map(str, arguments)], env=environment)
    return {"CPU s": sum(os.times()[2:4]) - before}, output


def cut(videos, truth, *options, program=("-m", "sslsdata")):
    with tempfile.TemporaryDirectory() as work:
        figures, _ = run(*program, "segment-corpus", videos, "-w", work, "--workers", 1, *options)
        if megabytes := sum(clip.stat().st_size for clip in Path(work).glob("clips/*/*.mp4")) / 1e6:
            figures["MB"] = megabytes
        elif truth:
            figures["mean IoU"] = json.loads(run(SCORER, Path(work, "pairs.parquet"), truth)[1])["mean_iou"]
        return figures


def prepare(videos, folder, height, limit):
    """The smallest videos with their captions, scaled and encoded again if a height is given."""
    files = [path.absolute() for path in videos.iterdir() if path.suffix.lower() in VIDEO_SUFFIXES]
    for path in sorted(files, key=lambda path: path.stat().st_size)[:limit]:
        shutil.copy(path.with_suffix(".txt"), folder)
        if height:
            scaling = ["-vf", f"scale=-2:{height}:flags=fast_bilinear", "-an", "-c:v", "libx264", "-preset", "veryfast"]
            subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", path, *scaling, folder / path.name], check=True)
        else:
            (folder / path.name).symlink_to(path)
        yield folder / path.name


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", type=Path, help="a folder of videos, each with a .txt")
    parser.add_argument("--height", type=int, help="scale the videos to this height first, with ffmpeg")
    parser.add_argument("--limit", type=int, help="use only this many videos")
    parser.add_argument("--clips", action="store_true", help="also time the whole job, with and without --size 256")
    parser.add_argument("--truth", type=Path, help="true times, with the video in the first column")
    parser.add_argument("--repeats", type=int, default=3, help="report the fastest of this many runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
        files = list(prepare(options.videos, Path(folder), options.height, options.limit))
        if truth := options.truth:
            header, *rows = truth.read_text(encoding="utf-8").splitlines(keepends=True)
            kept = [row for row in rows if row.partition("\t")[0] in {path.stem for path in files}]
            (truth := Path(scratch, "truth.tsv")).write_text("".join([header, *kept]), encoding="utf-8")
        job = partial(cut, folder, truth)
        ways = {"bare decode": lambda: run("-c", DECODE, *files)[0], "finding the cuts": partial(job, "--no-clips")}
        if options.truth:
            ways["with exact decoding"] = partial(job, "--no-clips", program=("-c", EXACT))
            ways["blind baseline"] = partial(job, "--no-clips", "--decoder", "proportional")
        if options.clips:
            ways |= {"with clips": job, "with clips, --size 256": partial(job, "--size", 256)}
        ways["--help"] = lambda: run("-m", "sslsdata", "--help")[0]
        runs = [{name: way() for name, way in ways.items()} for _ in range(options.repeats)]
    best = {name: min((each[name] for each in runs), key=lambda figures: figures["CPU s"]) for name in ways}
    print(f"{len(files)} videos")
    for name, figures in best.items():
        figures = {"decodes": figures["CPU s"] / best["bare decode"]["CPU s"]} | figures
        print(f"{name:24}", *(f"{value:8.3f} {unit}" for unit, value in figures.items()))


if __name__ == "__main__":
    main()
