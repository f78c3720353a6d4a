"""Who does the work: how many workers there are, and the device and threads that each one gets."""

import os
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from sslsdata.errors import UsageError

CGROUP_CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")
LOCAL_RAY = "local"


@dataclass(frozen=True)
class Workers:
    """Where tasks run: on the Ray cluster at `ray`, else one worker on each of `gpus` GPUs, else in `processes`.

    `processes=None` means one for each usable core, and `gpus=None` all the GPUs that there are, which may be none.
    """

    processes: int | None = None
    gpus: int | None = 0
    ray: str | None = None


@dataclass(frozen=True)
class Seat:
    """What one worker may use: a torch device name, and a number of CPU threads."""

    device: str
    threads: int


@dataclass(frozen=True)
class Failure:
    """The result of a task that could not be done. An unexpected error has a `traceback`."""

    reason: str
    traceback: str | None = None


def usable_cores() -> int:
    """The cores that this process may use. A container sees all of its host's, whatever its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # No control group, or the quota is "max".
        quota, period = map(int, CGROUP_CPU_LIMIT.read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


def count_gpus(requested: int | None) -> int:
    """The number of this machine's GPUs to use. None asks for all that there are, which may be 0."""
    if requested == 0:
        return 0
    present = 0
    if find_spec("torch"):
        import torch

        present = torch.cuda.device_count()
    if requested is None:
        return present
    if not 0 <= requested <= present:
        raise UsageError(
            f"--gpus {requested} was asked for, but PyTorch finds {present} here. "
            "Leave --gpus out to use the GPUs that there are, or else the CPU."
        )
    return requested


def assign_seats(workers: Workers, *, tasks: int) -> list[Seat]:
    """One seat for each worker of this machine, and never more than there are tasks. The cores are shared out."""
    cores = usable_cores()
    if gpus := count_gpus(None) if workers.gpus is None else workers.gpus:
        devices = [f"cuda:{number}" for number in range(min(gpus, tasks))]
    else:
        devices = ["cpu"] * min(workers.processes or cores, tasks)
    threads = cores // len(devices)
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        threads = min(threads, int(limit))
    return [Seat(device, max(1, threads)) for device in devices]
