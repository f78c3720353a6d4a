"""Time both modes of I3D against a plain network with the same weights, decoding included, and compare their results.

    python benchmarks/i3d.py VIDEOS [--weights FILE] [--device cuda:0] [--minutes 1 10]

The CPU is timed on one thread, in CPU time. A GPU needs 10 minutes of video, and is also compared with the CPU and run
with too little memory. --minutes gives the peak memory after each of these lengths. It exits with 1 if results differ.
"""

import argparse
import resource
import runpy
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import torch
from i3d_plain import plain_i3d

from sslsdata.features.backbone import PLAIN, ExtractOptions, choose_backbone
from sslsdata.features.i3d import load_tensors, window_features
from sslsdata.features.inference import PREPROCESSING, open_device
from sslsdata.records import Clip, File, Span, clips_within, count_frames, to_frames
from sslsdata.runner.workers import usable_cores
from sslsdata.video.timeline import load_timeline

REFERENCE = Path(__file__).resolve().parents[1] / "tools/i3d_reference.py"
# Half precision keeps about three digits, and the GPU does not round its resized frames to bytes.
TOLERANCE = {"cpu": 1e-4, "cuda": 1e-2}
LITTLE_MEMORY_BYTES = 400e6


def first_frames(folder, frames):
    """The folder's videos, played one after another for so many frames."""
    clips = [
        Clip(path.stem, Span(0, load_timeline(path).frames), File(path, "")) for path in sorted(folder.glob("*.mp4"))
    ]
    if count_frames(clips) < frames:
        raise SystemExit(f"{folder} holds fewer than {frames} frames of .mp4 video")
    return clips_within(clips, Span(0, frames))


def plain_windows(tensors, clips, *, stride, device, threads):
    """The baseline, in float32. It gets its frames as the tuned network does, so only the networks differ."""
    network = SimpleNamespace(whole=lambda windows: plain_i3d(tensors, windows.float()))
    blocks = open_device(device, threads).frames(clips, PREPROCESSING["kinetics"], PLAIN)
    return window_features(
        network, blocks, frames=count_frames(clips), stride=stride, at_once=1 if device == "cpu" else 16
    )


def main(videos, weights, device, minutes):
    is_cpu = device == "cpu"
    where = {"device": device, "threads": 1 if is_cpu else usable_cores()}
    clock, short, long = (time.process_time, 24, 320) if is_cpu else (time.perf_counter, 1024, 15_000)
    dense, windows = (
        choose_backbone(ExtractOptions(weights=str(weights), preprocessing="kinetics", mode=mode)).features
        for mode in ("dense", "windows")
    )
    for length in minutes:
        dense(first_frames(videos, to_frames(60 * length)), **where)
        print(
            f"Peak memory after {length:g} minutes: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB"
        )

    plain = partial(plain_windows, {name: tensor.to(device) for name, tensor in load_tensors(weights).items()})
    print("| method | frames a second |\n| --- | --- |")
    for name, extract, frames in (
        ("plain windows, stride 1", partial(plain, stride=1), short // 4),
        ("plain windows, stride 4", partial(plain, stride=4), short),
        ("windows, stride 4", windows, short),
        ("dense, stride 4", dense, long),
    ):
        clips = first_frames(videos, frames)
        extract(first_frames(videos, 1 if is_cpu else short), **where)  # Loads the network and chooses its kernels.
        start = clock()
        extract(clips, **where)
        print(f"| {name} | {frames / (clock() - start):,.2f} |", flush=True)

    clips = first_frames(videos, 8 if is_cpu else 256)
    results = {"windows against plain windows": (windows(clips, **where), plain(clips, stride=4, **where))}
    if not is_cpu:
        results["dense against the CPU"] = dense(clips, **where), (on_cpu := dense(clips, threads=usable_cores()))
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(LITTLE_MEMORY_BYTES / torch.cuda.mem_get_info()[1])
        results["dense in 400 MB against the CPU"] = dense(clips, **where), on_cpu
    errors = {name: np.abs(found - wanted).max() / np.abs(wanted).max() for name, (found, wanted) in results.items()}
    for name, error in errors.items():
        print(f"{name}: they differ by {error:.0e} of the largest value")
    return int(max(errors.values()) > TOLERANCE[torch.device(device).type])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", type=Path, help="a folder of .mp4 files")
    parser.add_argument("--weights", type=Path, help="an I3D checkpoint (default: the seeded reference weights)")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--minutes", type=float, nargs="*", default=())
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if not (weights := arguments.weights):
            torch.save(runpy.run_path(REFERENCE)["state_dict"](), weights := Path(scratch, "i3d.pt"))
        raise SystemExit(main(arguments.videos, weights, arguments.device, arguments.minutes))
