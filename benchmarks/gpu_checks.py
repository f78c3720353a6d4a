"""Everything about I3D that only a GPU can show: parity with the CPU, speed, utilisation, and a real lack of memory."""

import subprocess
import time
from functools import partial
from itertools import repeat
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
import torch
from i3d_inputs import first_frames, parser_with_inputs, plain_windows, tuned, weights_file

from sslsdata.features.device import open_device
from sslsdata.features.i3d import dense_features, load_tensors
from sslsdata.features.i3d_network import I3D
from sslsdata.features.preprocessing import CROP_PIXELS
from sslsdata.runner.workers import usable_cores

GPU = "cuda:0"
PARITY_FRAMES = 64
# Half precision keeps about three digits, and the GPU does not round its resized pictures to bytes.
PARITY_TOLERANCE = 1e-2
LONG_FRAMES = 15_000
WINDOWED_FRAMES = 1024
BLOCKS_WITHOUT_DECODING = 100
CRAMPED_BYTES = 400e6


def difference(actual, expected):
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def parity_check(name, actual, expected):
    error = difference(actual, expected)
    return name, f"{error:.0e}", error <= PARITY_TOLERANCE, f"{PARITY_TOLERANCE:.0e}"


def speed_and_utilisation(work, frames):
    """`work` ends by copying its result from the GPU, so it needs no synchronising."""
    work()  # cuDNN chooses its kernels.
    gpu = f"--id=GPU-{torch.cuda.get_device_properties(GPU).uuid}"
    query = ["nvidia-smi", gpu, "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"]
    with subprocess.Popen(query, stdout=subprocess.PIPE, text=True) as monitor:
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
        monitor.terminate()
        samples = [int(line) for line in monitor.stdout if line.strip().isdecimal()]
    return frames / seconds, f"{mean(samples):.0f}%" if samples else "not reported"


def measure_speeds(videos, weights, threads):
    device, tensors = open_device(GPU, threads), load_tensors(weights)
    network = I3D(tensors, stride=4, device=GPU, dtype=device.dtype)
    block = torch.rand(device.block_frames, CROP_PIXELS, CROP_PIXELS, 3, device=GPU, dtype=device.dtype)
    frames_in_blocks = BLOCKS_WITHOUT_DECODING * len(block)
    tensors = {name: tensor.to(GPU) for name, tensor in tensors.items()}
    long, short = first_frames(videos, LONG_FRAMES), first_frames(videos, WINDOWED_FRAMES)

    def network_alone():
        return dense_features(network, repeat(block, BLOCKS_WITHOUT_DECODING), frames=frames_in_blocks, stride=4)

    plain = partial(plain_windows, tensors, short, device=GPU, threads=threads, at_once=16)
    on_gpu = {"device": GPU, "threads": threads}
    rivals = {
        "plain windows, stride 1": (partial(plain, stride=1), WINDOWED_FRAMES),
        "plain windows, stride 4": (partial(plain, stride=4), WINDOWED_FRAMES),
        "windows, stride 4": (partial(tuned(weights, "windows", 4).features, short, **on_gpu), WINDOWED_FRAMES),
        "dense, stride 4": (partial(tuned(weights, "dense", 4).features, long, **on_gpu), LONG_FRAMES),
        "dense, stride 4, without decoding": (network_alone, frames_in_blocks),
    }
    print("| method | frames a second | GPU utilisation |\n| --- | --- | --- |")
    for name, (work, frames) in rivals.items():
        rate, utilisation = speed_and_utilisation(work, frames)
        print(f"| {name} | {rate:,.0f} | {utilisation} |", flush=True)


def check_parity(videos, weights, threads):
    clips = first_frames(videos, PARITY_FRAMES)
    for mode in ("dense", "windows"):
        extract = partial(tuned(weights, mode, 4).features, clips, threads=threads)
        expected = extract()
        for gpu in range(torch.cuda.device_count()):
            yield parity_check(f"{mode} on GPU {gpu} against the CPU", extract(device=f"cuda:{gpu}"), expected)
    torch.cuda.set_device(GPU)


def check_cramped_memory(videos, weights, threads):
    clips, device = first_frames(videos, WINDOWED_FRAMES), open_device(GPU, threads)
    extract = partial(tuned(weights, "dense", 4).features, clips, device=GPU, threads=threads)
    expected, roomy_block = extract(), device.block_frames
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(CRAMPED_BYTES / torch.cuda.get_device_properties(GPU).total_memory, 0)
    yield parity_check("dense in 400 MB against dense in all the memory", extract(), expected)
    yield "block in 400 MB", f"{device.block_frames} frames", device.block_frames < roomy_block, f"under {roomy_block}"


def report(checks):
    """Prints (name, value, is_met, tolerance) rows, and exits with 1 if the GPU computes something else."""
    print("\n| check | measured | allowed | passed |\n| --- | --- | --- | --- |")
    for name, value, is_met, tolerance in checks:
        print(f"| {name} | {value} | {tolerance} | {'yes' if is_met else 'NO'} |")
    raise SystemExit(0 if all(is_met for _, _, is_met, _ in checks) else 1)


if __name__ == "__main__":
    arguments = parser_with_inputs(__doc__).parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU here.")
    print(f"{torch.cuda.get_device_name(GPU)}, {usable_cores()} cores, torch {torch.__version__}\n")
    with TemporaryDirectory() as scratch:
        inputs = arguments.videos, weights_file(arguments, scratch), usable_cores()
        measure_speeds(*inputs)
        report([*check_parity(*inputs), *check_cramped_memory(*inputs)])
