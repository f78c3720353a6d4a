"""The peak memory of dense I3D on a short and a long video, each in a process of its own. Linux only."""

import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from i3d_inputs import first_frames, parser_with_inputs, tuned, weights_file

from sslsdata.records import to_frames
from sslsdata.runner.workers import Workers, assign_devices


def peak_megabytes(backbone, clips):
    (device,) = assign_devices(Workers(processes=1), tasks=1)
    features = backbone.features(clips, threads=device.threads)
    # getrusage would report the parent's peak, which a new process inherits.
    kilobytes = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return kilobytes * 1024 / 1e6, features.nbytes / 1e6


def main(arguments, weights):
    backbone, peaks = tuned(weights, "dense", 4), []
    print("| minutes of video | peak memory, MB | of which features, MB |\n| --- | --- | --- |")
    for minutes in arguments.minutes:
        clips = first_frames(arguments.videos, to_frames(60 * minutes))
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            peak, features = process.submit(peak_megabytes, backbone, clips).result()
        print(f"| {minutes:g} | {peak:.0f} | {features:.0f} |", flush=True)
        peaks.append(peak)
    print(f"\nPeak memory grows by {peaks[1] / peaks[0] - 1:.0%}.")


if __name__ == "__main__":
    parser = parser_with_inputs(__doc__)
    parser.add_argument("--minutes", type=float, nargs=2, default=(1, 10), metavar=("SHORT", "LONG"))
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        main(arguments, weights_file(arguments, scratch))
