"""Who does the work: how many workers there are, and the device and threads that each one gets."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

from sslsdata.errors import Cause, UsageError
from sslsdata.messages import say
from sslsdata.options import MACHINES, Options, option

CGROUP_CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")
LOCAL_RAY = "local"
_say_once = cache(say)


@dataclass(frozen=True)
class Workers:
    """Where tasks run: on the Ray cluster at `ray`, else one worker on each of `gpus` GPUs, else in `processes`.

    `processes=None` means one for each usable core, and `gpus=None` all the GPUs that there are, which may be none.
    Workers on GPUs share `processes` cores between them.
    """

    processes: int | None = None
    gpus: int | None = 0
    ray: str | None = None


@dataclass(frozen=True)
class Device:
    """What one worker may use: a torch device name, and a number of CPU threads."""

    name: str
    threads: int


@dataclass(frozen=True)
class Failure:
    """The result of a task that could not be done. An unexpected error has a `traceback`."""

    reason: str
    traceback: str | None = None
    code: Cause = Cause.BAD_FILE


def usable_cores() -> int:
    """Return the cores that this process may use. A container sees all of its host's, whatever its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # No control group, or the quota is "max".
        quota, period = map(int, CGROUP_CPU_LIMIT.read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


def count_gpus(requested: int | None) -> int:
    """Return the number of this machine's GPUs to use. None asks for all that work, which may be 0."""
    if requested == 0:
        return 0
    present, usable = _gpus_of_torch()
    found = f"PyTorch finds {present} here"
    if usable < present:
        found = f"PyTorch can use {usable} of the {present} GPUs here: the driver or a card is too old for this build"
    if requested is None:
        if usable < present:
            _say_once(f"{found}.{'' if usable else ' The CPU does the work.'}", err=True)
        return usable
    if not 0 <= requested <= usable:
        raise UsageError(
            f"--gpus {requested} was asked for, but {found}. "
            "Leave --gpus out to use the GPUs that there are, or else the CPU."
        )
    return requested


def own_device(gpus: int | None) -> str:
    """For a network that runs in the command's own process. The `gpus` that a user asked for may be a cluster's."""
    return "cuda:0" if gpus != 0 and count_gpus(None) else "cpu"


def assign_devices(workers: Workers, *, tasks: int) -> list[Device]:
    """Return a device for each local worker, with the cores shared out. GPUs beyond the tasks are spares."""
    cores = usable_cores()
    if gpus := count_gpus(None) if workers.gpus is None else workers.gpus:
        devices, cores = [f"cuda:{number}" for number in range(gpus)], min(cores, workers.processes or cores)
    else:
        devices = ["cpu"] * min(workers.processes or cores, tasks)
    threads = cores // min(len(devices), tasks)
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        threads = min(threads, int(limit))
    return [Device(name, max(1, threads)) for name in devices]


def _gpus_of_torch() -> tuple[int, int]:
    """Return how many it counts, and how many of the first it can run on. CUDA puts the fastest first."""
    if not find_spec("torch"):
        return 0, 0
    from torch import cuda, version

    # The count comes from the management library, which answers even where the driver is too old to compute.
    present = cuda.device_count()
    if not present or not cuda.is_available():
        return present, 0
    if not version.cuda:  # ROCm names its architectures differently.
        return present, present
    oldest = min((divmod(int(number), 10) for number in re.findall(r"\d+", str(cuda.get_arch_list()))), default=(0, 0))
    return present, len(list(takewhile(lambda gpu: cuda.get_device_capability(gpu) >= oldest, range(present))))


@dataclass(frozen=True, kw_only=True)
class ProcessOptions(Options):
    workers: int | None = option(None, "Worker processes.  [default: one for each core]", least=1, heading=MACHINES)

    def chosen(self) -> Workers:
        return Workers(self.workers)


@dataclass(frozen=True, kw_only=True)
class WorkerOptions(ProcessOptions):
    gpus: int | None = option(
        None, "GPUs to use, one worker each.  [default: all there are]", least=0, heading=MACHINES
    )
    ray: str | None = option(None, "Run on this Ray cluster. 'local' starts one.", metavar="ADDRESS", heading=MACHINES)

    def chosen(self) -> Workers:
        """Too many GPUs are refused before any work, except on a cluster not yet joined."""
        if self.gpus and self.ray in (None, LOCAL_RAY):
            count_gpus(self.gpus)
        return Workers(self.workers, self.gpus, self.ray)
