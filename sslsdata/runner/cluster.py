"""The back end for a Ray cluster: each worker is an actor. The nodes share a file system and have sslsdata installed.

Actors rather than Ray's tasks, since a worker must keep its network loaded, and keep the GPU that it is loaded on.
"""

import logging
import os
import shutil
import site
from atexit import register
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from sslsdata.errors import UsageError
from sslsdata.runner.attempt import WorkerDied, attempt
from sslsdata.runner.workers import LOCAL_RAY, Device, Workers, count_gpus

NO_STATISTICS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "off"}
# Despite its name, the first of these keeps Ray on the loopback address on Linux too.
THIS_MACHINE_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "AWS_EC2_METADATA_DISABLED": "true"}
QUIET_START = {"RAY_BACKEND_LOG_LEVEL": "warning"}
QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


def connect(address: str) -> None:
    """Join the cluster, or start the local one. It stays for the later stages, and Ray ends it when we exit."""
    is_local = address == LOCAL_RAY
    # Ray reads these when it is imported.
    with _environment(NO_STATISTICS | (THIS_MACHINE_ONLY | QUIET_START if is_local else {})):
        import ray

        if ray.is_initialized():
            return
        if is_local:
            # Packages installed with `pip --user` are found through the home folder.
            with _environment({"PYTHONUSERBASE": site.getuserbase(), "HOME": _private_home()}):
                ray.init(LOCAL_RAY, include_dashboard=False, _node_ip_address="127.0.0.1", **QUIET)
            return
        try:
            ray.init(address, **QUIET)
        except (OSError, RuntimeError, ValueError) as error:
            raise UsageError(
                f"Cannot join the Ray cluster at {address!r}: {error}\n"
                "Run this on one of its nodes, with --ray auto or --ray HOST:PORT, or start one with --ray local."
            ) from error


def cluster_devices(workers: Workers, *, tasks: int) -> list[Device]:
    import ray

    if workers.ray == LOCAL_RAY:  # Ray counts GPUs that a CPU build of torch cannot use.
        workers = replace(workers, gpus=count_gpus(workers.gpus))
    return devices_on([node["Resources"] for node in ray.nodes() if node["Alive"]], workers, tasks=tasks)


def devices_on(nodes: Sequence[Mapping[str, float]], workers: Workers, *, tasks: int) -> list[Device]:
    """Return a device for each GPU, or else for each core. Ray shows a worker its own GPU alone, as number 0."""
    present = int(sum(node.get("GPU", 0) for node in nodes))
    gpus = present if workers.gpus is None else workers.gpus
    if gpus > present:
        raise UsageError(
            f"--gpus {gpus} was asked for, but the Ray cluster has {present}. "
            "Leave --gpus out to use the GPUs that there are, or else the CPUs."
        )
    if gpus:
        # Any device may land on any node, so each asks only for what the leanest node can give.
        threads = min(int(node.get("CPU", 0) // node["GPU"]) for node in nodes if node.get("GPU"))
        return [Device("cuda:0", threads)] * min(gpus, tasks)
    cores = int(sum(node.get("CPU", 0) for node in nodes))
    return [Device("cpu", 1)] * min(workers.processes or max(1, cores), tasks)


class RayWorker:
    def __init__(self, address: str, device: Device) -> None:
        import ray

        actor_class = ray.remote(num_cpus=device.threads, num_gpus=int(device.name != "cpu"))(_Actor)
        self._actor: Any = actor_class.remote(str(Path.home()) if address == LOCAL_RAY else None)

    def ask(self, message: object) -> Any:
        import ray

        try:
            return ray.get(self._actor.answer.remote(message))
        except ray.exceptions.RayError as error:
            raise WorkerDied(str(error).strip().splitlines()[-1]) from None

    def interrupt(self) -> None:
        import ray

        ray.kill(self._actor)

    def close(self) -> None:
        """Ray clears up after a killed actor."""


class _Actor:
    def __init__(self, home: str | None) -> None:
        self._job: Any = None
        if home:  # The local cluster runs in a private home, but the user's models are cached in the real one.
            os.environ["HOME"] = home

    def answer(self, message: object) -> object:
        if not self._job:
            self._job = message
            return None
        body, device = self._job
        return attempt(body, message, replace(device, threads=max(1, device.threads)))


def _private_home() -> str:
    """Unless it finds this file at home, Ray probes cloud providers' metadata addresses, even with statistics off."""
    home = mkdtemp(prefix="sslsdata-ray-")
    register(shutil.rmtree, home, ignore_errors=True)
    (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
    return home


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
