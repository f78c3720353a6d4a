"""Runs a training in this process, or in one process for each GPU."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import distributed

from sslsdata.errors import SslsdataError
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers, count_gpus

# The other processes wait while the first judges the dev split.
_LONGEST_WAIT = timedelta(hours=2)

# It takes a device, and whether it is the first process, which alone writes files.
Training = Callable[[str, bool], None]


def train_together(training: Training, *, gpus: int | None, processes: int) -> None:
    """`processes` counts only without GPUs."""
    gpus = count_gpus(gpus)
    if (processes := gpus or processes) == 1:
        return training("cuda:0" if gpus else "cpu", True)
    with TemporaryDirectory() as meeting_place:
        body = partial(_train_with_others, training, Path(meeting_place, "rendezvous"), processes)
        workers = Workers(None if gpus else processes, gpus)
        for rank, result in run_tasks(body, range(processes), workers, together=True):
            if isinstance(result, Failure):
                raise SslsdataError(f"Training process {rank} failed: {result.reason}. Run again to resume.")


def _train_with_others(training: Training, rendezvous: Path, processes: int, rank: int, seat: Seat) -> None:
    torch.set_num_threads(seat.threads)
    if seat.device != "cpu":
        torch.cuda.set_device(seat.device)
    distributed.init_process_group(
        "gloo" if seat.device == "cpu" else "nccl",
        init_method=rendezvous.as_uri(),
        timeout=_LONGEST_WAIT,
        world_size=processes,
        rank=rank,
    )
    training(seat.device, rank == 0)
    distributed.barrier()
    distributed.destroy_process_group()
