"""Time the writing of clips in bare decodes, and give their size and quality, beside x264's preset `veryfast`.

    python benchmarks/write_clips.py VIDEO... [--size 256]

Each video is cut whole, into clips of five seconds, on one thread. PSNR is of the brightness, against the source as it
is decoded exactly and scaled with a bicubic kernel. speed.py times the whole job.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import av
import numpy as np

from sslsdata.records import Clip, File, Span
from sslsdata.video.cut import cut_clips
from sslsdata.video.timeline import load_timeline
from sslsdata.video.write import X264_OPTIONS

CLIP_FRAMES = 125
ENCODERS = {"sslsdata": {}, "veryfast, CRF 20": {"preset": "veryfast", "crf": "20", "x264-params": "cpu-independent=1"}}


def decoded(*paths):
    for path in paths:
        with av.open(str(path)) as container:
            container.streams.video[0].codec_context.thread_count = 1
            yield from container.decode(video=0)


def cpu_seconds(work, *arguments, **options):
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def squared_errors(video, clips):
    """One for each frame. It raises if the clips do not hold as many frames as the video."""
    for source, frame in zip(decoded(video), decoded(*clips), strict=True):
        source = source.reformat(frame.width, frame.height, "yuv420p", interpolation="BICUBIC")
        wanted, found = (each.to_ndarray()[: frame.height].astype(np.float32) for each in (source, frame))
        yield np.mean((wanted - found) ** 2)


def measure(video, size):
    """The CPU seconds, the bytes and the frames' squared errors."""
    frames = load_timeline(video).frames
    with TemporaryDirectory() as folder:
        cuts = [
            (Span(at, min(at + CLIP_FRAMES, frames)), Path(folder, f"{at}.mp4")) for at in range(0, frames, CLIP_FRAMES)
        ]
        seconds = cpu_seconds(cut_clips, [Clip("", Span(0, frames), File(video, ""))], cuts, size=size)
        clips = [path for _, path in cuts]
        return seconds, sum(clip.stat().st_size for clip in clips), list(squared_errors(video, clips))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--size", type=int, help="the clips' shorter side")
    options = parser.parse_args()
    bare = cpu_seconds(lambda: sum(1 for _ in decoded(*options.videos)))
    print("| encoder | bare decodes | MB | PSNR, dB | in the worst frame |\n| --- | --- | --- | --- | --- |")
    for name, settings in ENCODERS.items():
        with patch.dict(X264_OPTIONS, settings):
            seconds, sizes, errors = zip(*(measure(video, options.size) for video in options.videos), strict=True)
        errors = np.concatenate(errors)
        mean, worst = 10 * np.log10(255**2 / np.array([errors.mean(), errors.max()]))
        print(f"| {name} | {sum(seconds) / bare:.2f} | {sum(sizes) / 1e6:.2f} | {mean:.1f} | {worst:.1f} |", flush=True)


if __name__ == "__main__":
    main()
