"""GPUs that are full, faulty or unusable. The errors are torch's own words, raised by stand-ins."""

from functools import partial

import pytest

from sslsdata.errors import SslsdataError, UsageError
from sslsdata.runner import workers as workers_module
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, WorkerOptions, Workers, assign_devices
from tests.runner.bodies import on_gpus
from tests.runner.fake_gpus import pretend_gpus

FULL = "CUDA out of memory. Tried to allocate 20.00 MiB. GPU 0 has a total capacity of 10.75 GiB"
FAULTS = [
    FULL,
    "CUDA error: uncorrectable ECC error encountered\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1",
    "cuDNN error: CUDNN_STATUS_NOT_INITIALIZED",
    "GET was unable to find an engine to execute this computation",
]


@pytest.mark.parametrize("fault", [*FAULTS, "crash"])
def test_a_failing_gpu_is_retired_and_no_task_is_blamed(fault, tmp_path, capfd):
    results = list(run_tasks(partial(on_gpus, {"cuda:1": fault}, tmp_path), range(50), Workers(gpus=2)))
    assert sorted(results) == [(task, "cuda:0") for task in range(50)]
    assert capfd.readouterr().err.count("Going on without the GPU cuda:1") == 1


def test_a_single_task_moves_to_a_gpu_that_works(tmp_path):
    body = partial(on_gpus, {"cuda:0": FULL, "cuda:1": FULL}, tmp_path)
    assert list(run_tasks(body, ["only"], Workers(gpus=3))) == [("only", "cuda:2")]


@pytest.mark.parametrize("gpus", [1, 2])
def test_the_run_stops_when_no_gpu_is_left(gpus, tmp_path):
    results = run_tasks(partial(on_gpus, {"cuda:0": FULL, "cuda:1": FULL}, tmp_path), range(9), Workers(gpus=gpus))
    with pytest.raises(SslsdataError, match=r"(?s)out of memory.*--gpus 0"):
        next(results)


def test_tasks_that_wait_for_each_other_stop_with_the_first_gpu(tmp_path):
    body = partial(on_gpus, {"cuda:1": FULL, "never": FULL}, tmp_path)
    with pytest.raises(SslsdataError, match="out of memory"):
        list(run_tasks(body, range(2), Workers(gpus=2), together=True))


def test_a_bug_on_a_gpu_fails_its_task_alone(tmp_path):
    results = dict(run_tasks(partial(on_gpus, {"cuda:0": "shapes differ"}, tmp_path), range(2), Workers(gpus=1)))
    assert [type(result) for result in results.values()] == [Failure] * 2


@pytest.mark.parametrize(
    ("machine", "devices"),
    [
        ({"capabilities": []}, ["cpu"] * 3),
        ({"capabilities": [(8, 6), (12, 0)]}, ["cuda:0", "cuda:1"]),
        ({"capabilities": [(8, 6), (8, 6)], "driver_works": False}, ["cpu"] * 3),
        ({"capabilities": [(8, 6), (6, 1)]}, ["cuda:0"]),
    ],
    ids=["none", "two", "old driver", "old card"],
)
def test_by_default_a_command_uses_the_gpus_that_torch_can_use(machine, devices, monkeypatch):
    pretend_gpus(monkeypatch, **machine)
    assert [device.name for device in assign_devices(WorkerOptions(workers=3).chosen(), tasks=10)] == devices


@pytest.mark.parametrize(("driver_works", "cause"), [(True, "finds 2"), (False, "can use 0 of the 2.*driver")])
def test_asking_for_more_gpus_than_work_is_a_wrong_call(driver_works, cause, monkeypatch):
    pretend_gpus(monkeypatch, [(8, 6)] * 2, driver_works=driver_works)
    with pytest.raises(UsageError, match=f"--gpus 4 .* {cause}"):
        WorkerOptions(gpus=4).chosen()


def test_workers_limits_the_cores_that_feed_the_gpus(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(workers_module, "usable_cores", lambda: 64)
    assert assign_devices(Workers(processes=6, gpus=2), tasks=9) == [Device("cuda:0", 3), Device("cuda:1", 3)]
