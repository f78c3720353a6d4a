import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from sslsdata.errors import SslsdataError, UsageError
from sslsdata.runner import workers as workers_module
from sslsdata.runner.cluster import devices_on
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers, assign_devices, usable_cores
from tests.runner.bodies import act, describe_worker, standard_input, wait_until

TWO = Workers(processes=2)
on_each_back_end = pytest.mark.parametrize("workers", [Workers(processes=1), TWO], ids=["inline", "processes"])


@on_each_back_end
def test_a_failure_spares_the_other_tasks(workers, capfd):
    tasks = [("echo", 1), ("bad file", "no pictures"), ("bug", "key"), ("print", "noise")]
    results = dict(run_tasks(act, tasks, workers))
    assert [results[task] for task in tasks] == [
        1,
        Failure("no pictures"),
        Failure("unexpected KeyError: 'key'. The traceback went to standard error"),
        "noise",
    ]
    assert capfd.readouterr().err.count("Traceback") == 1


@on_each_back_end
def test_a_wrong_call_stops_the_run(workers):
    with pytest.raises(UsageError, match="no such weights"):
        list(run_tasks(act, [("echo", 1), ("wrong call", "no such weights")], workers))


@on_each_back_end
def test_a_full_disk_stops_the_run_even_when_blamed_on_the_input(workers):
    with pytest.raises(SslsdataError, match=r"disk is full.*a\.tar"):
        list(run_tasks(act, [("echo", 1), ("full disk", "a.tar")], workers))


def test_no_task_and_one_task_start_no_process(monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    assert list(run_tasks(act, [], TWO)) == []
    assert list(run_tasks(act, [("echo", 1)], TWO)) == [(("echo", 1), 1)]


def test_an_idle_worker_takes_every_waiting_task(tmp_path):
    last = str(tmp_path / "last")
    tasks = [("wait for", last), ("echo", 1), ("echo", 2), ("touch", last)]
    assert [result for _, result in run_tasks(act, tasks, TWO)] == [1, 2, last, last]


def test_a_dead_workers_task_is_done_again_and_a_deadly_task_fails_alone(tmp_path):
    once, always = ("die once", str(tmp_path / "once")), ("die", str(tmp_path / "always"))
    results = list(run_tasks(act, [once, always, ("echo", 1), ("echo", 2)], TWO))
    assert len(results) == 4
    results = dict(results)
    assert "died 3 times (signal 9)" in results.pop(always).reason
    assert results == {once: once[1], ("echo", 1): 1, ("echo", 2): 2}


def test_each_gpu_has_one_worker_with_its_share_of_the_cores(monkeypatch, tmp_path):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(workers_module, "usable_cores", lambda: 16)
    seen = {result for _, result in run_tasks(describe_worker, [(tmp_path, 4)] * 12, Workers(gpus=4))}
    assert sorted((device.name, device.threads, limit) for device, _, limit in seen) == [
        (f"cuda:{number}", 4, "4") for number in range(4)
    ]
    assert len({pid for _, pid, _ in seen} - {os.getpid()}) == 4


def test_few_tasks_get_more_threads_each(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(workers_module, "usable_cores", lambda: 8)
    assert assign_devices(Workers(), tasks=100) == [Device("cpu", 1)] * 8
    assert assign_devices(Workers(), tasks=2) == [Device("cpu", 4)] * 2
    assert assign_devices(Workers(gpus=2), tasks=1) == [Device("cuda:0", 8), Device("cuda:1", 8)]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert assign_devices(Workers(), tasks=2) == [Device("cpu", 3)] * 2


def test_a_cluster_has_a_seat_for_each_gpu_or_else_for_each_core():
    nodes = [{"CPU": 4.0}, {"CPU": 32.0, "GPU": 4.0}, {"CPU": 12.0, "GPU": 2.0}]
    assert devices_on(nodes, Workers(gpus=None), tasks=99) == [Device("cuda:0", 6)] * 6
    assert devices_on(nodes, Workers(gpus=2), tasks=99) == [Device("cuda:0", 6)] * 2
    assert devices_on(nodes, Workers(gpus=0), tasks=99) == [Device("cpu", 1)] * 48
    assert devices_on(nodes[:1], Workers(gpus=None), tasks=3) == [Device("cpu", 1)] * 3
    with pytest.raises(UsageError, match=r"--gpus 8 .* has 6"):
        devices_on(nodes, Workers(gpus=8), tasks=99)


def test_workers_that_cannot_start_stop_the_run(monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    with pytest.raises(SslsdataError, match="die as they start: exit status 1"):
        list(run_tasks(act, [("echo", 1), ("echo", 2)], TWO))


@pytest.mark.parametrize(("limit", "cores"), [("150000 100000", 2), ("max 100000", 64)])
def test_a_containers_quota_limits_the_cores(limit, cores, tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text(limit)
    monkeypatch.setattr(workers_module, "CGROUP_CPU_LIMIT", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert usable_cores() == cores


def test_no_thread_of_a_worker_waits_on_its_standard_input():
    """On Windows, numpy cannot be imported while one does."""
    assert dict(run_tasks(standard_input, [1, 2], TWO)) == {1: True, 2: True}


UNGUARDED_SCRIPT = """
import signal, sys
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Workers
from tests.runner.bodies import act
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    list(run_tasks(act, [("hang", sys.argv[1])] * 2, Workers(processes=2)))
except KeyboardInterrupt:
    pass
"""


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_quietly_with_their_parent(blow, tmp_path, pytestconfig):
    command = [sys.executable, "-c", UNGUARDED_SCRIPT, tmp_path]
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, stderr=subprocess.PIPE, process_group=0) as parent:
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        os.killpg(parent.pid, blow)
        wait_until(lambda: not any(is_running(int(path.name)) for path in tmp_path.iterdir()))
        assert parent.stderr.read() == b""
