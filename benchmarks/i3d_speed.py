"""I3D on the CPU: both modes against a plain windowed network with the same weights, decoding included."""

import time
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import torch
from i3d_inputs import first_frames, parser_with_inputs, plain_windows, tuned, weights_file
from i3d_plain import plain_i3d
from torch.utils.flop_counter import FlopCounterMode

from sslsdata.features.i3d import load_tensors
from sslsdata.runner.workers import Workers, assign_devices

WINDOWS = 6
DENSE_FRAMES = 320
MATRIX_SIDE = 2048


def operations_per_frame(tensors):
    """The published network's convolutions over one window, shared among its 16 frames. Dense does 2% more."""
    with FlopCounterMode(display=False) as counter:
        plain_i3d({name: each.to("meta") for name, each in tensors.items()}, torch.empty(1, 16, 224, 224, 3).to("meta"))
    return counter.get_total_flops() / 16


def timed(work, clock):
    start = clock()
    result = work()
    return clock() - start, result


def matrix_product_rate(clock):
    """Operations a second in float32: the better of torch's and NumPy's libraries, since either may be the slower."""
    left, right = torch.rand(2, MATRIX_SIDE, MATRIX_SIDE)
    products = [partial(torch.mm, left, right)] * 3 + [partial(np.matmul, left.numpy(), right.numpy())] * 3
    return 2 * MATRIX_SIDE**3 / min(timed(product, clock)[0] for product in products)


def main(arguments, weights):
    (device,) = assign_devices(Workers(processes=1), tasks=1)
    if arguments.cpu_time and device.threads > 1:
        raise SystemExit("--cpu-time needs OMP_NUM_THREADS=1")
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    tensors = load_tensors(weights)

    def plain(stride):
        return partial(plain_windows, tensors, stride=stride, device="cpu", threads=device.threads)

    def ours(mode):
        return partial(tuned(weights, mode, 4).features, threads=device.threads)

    rivals = {
        "plain windows, stride 1": (plain(1), WINDOWS),
        "plain windows, stride 4": (plain(4), 4 * WINDOWS),
        "windows, stride 4": (ours("windows"), 4 * WINDOWS),
        "dense, stride 4": (ours("dense"), DENSE_FRAMES),
    }
    clips = {frames: first_frames(arguments.videos, frames) for frames in (1, WINDOWS, 4 * WINDOWS, DENSE_FRAMES)}
    rates, results, peak = dict.fromkeys(rivals, 0.0), {}, 0.0
    # The rivals take turns and each keeps its best round, so that a busy moment favours none of them.
    for _ in range(arguments.rounds):
        for name, (extract, frames) in rivals.items():
            extract(clips[1])  # Loads the network.
            seconds, results[name] = timed(partial(extract, clips[frames]), clock)
            rates[name] = max(rates[name], frames / seconds)
        peak = max(peak, matrix_product_rate(clock))

    per_frame = operations_per_frame(tensors)
    print(
        f"{device.threads} thread(s), {'CPU time' if arguments.cpu_time else 'wall clock'}, torch {torch.__version__}"
    )
    print(f"{per_frame / 1e9:.2f} GFLOP a frame; matrix products at {peak / 1e9:.0f} GFLOP/s\n")
    print("| method | frames a second |\n| --- | --- |")
    for name, rate in rates.items():
        print(f"| {name} | {rate:.2f} |")
    plain_1, plain_4, windows, dense = rates.values()
    expected = results["plain windows, stride 4"]
    error = np.abs(results["windows, stride 4"] - expected).max() / np.abs(expected).max()
    print(f"\nWindows run {windows / plain_4:.2f} times as fast as plain ones, and differ by at most {error:.0e}.")
    print(f"Dense runs {dense / plain_1:.1f} times as fast as plain stride 1, and {dense / plain_4:.1f} as stride 4.")
    print(f"It reaches {dense * per_frame / peak:.0%} of the matrix-product rate.")


if __name__ == "__main__":
    parser = parser_with_inputs(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine: count one thread's CPU time")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        main(arguments, weights_file(arguments, scratch))
