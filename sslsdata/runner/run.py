"""Runs one worker body over tasks: in this process, in worker processes, or on a Ray cluster."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import IO, Any, cast

from sslsdata.errors import SslsdataError, current_log, keep_traceback
from sslsdata.runner import child
from sslsdata.runner.attempt import R, T, attempt
from sslsdata.runner.cluster import RayWorker, cluster_devices, connect
from sslsdata.runner.schedule import WorkerDied, schedule
from sslsdata.runner.workers import Device, Failure, Workers, assign_devices

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
SECONDS_TO_TIDY_UP = 2


class ProcessWorker:
    def __init__(self, body: Callable[[T, Device], R], device: Device) -> None:
        self._job = body, device
        self._messenger = ThreadPoolExecutor(1)
        self._process = subprocess.Popen(
            # -P keeps a stray `numpy.py` in the current folder out of the worker.
            [sys.executable, "-P", "-m", child.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={
                **os.environ,
                **dict.fromkeys(THREAD_LIMITS, str(device.threads)),
                "PYTHONPATH": os.pathsep.join(sys.path),
            },
            # Ctrl-C then reaches only the parent, which ends its workers itself.
            start_new_session=True,
        )
        self._questions = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)

    def start(self) -> Future:
        return self.ask(self._job)

    def ask(self, task: object) -> Future:
        return self._messenger.submit(self._exchange, task)

    def answer(self, future: Future) -> Any:
        return pickle.loads(future.result())

    def interrupt(self) -> None:
        self._process.terminate()

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(SECONDS_TO_TIDY_UP)
        self._process.kill()
        self._process.wait()
        self._messenger.shutdown()
        self._answers.close()
        with suppress(OSError):  # Closing flushes, and the reader is gone.
            self._questions.close()

    def _exchange(self, message: object) -> bytes:
        try:
            child.send(self._questions, message)
            return child.receive(self._answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            raise WorkerDied(f"signal {-status}" if status < 0 else f"exit status {status}") from None


def run_tasks(
    body: Callable[[T, Device], R], tasks: Sequence[T], workers: Workers, *, together: bool = False
) -> Iterator[tuple[T, R | Failure]]:
    """Each task with its result, in order of completion. Tasks start in the order given.

    `body` is a function of an importable module, or a `functools.partial` of one. It may run twice for one task,
    if a worker dies or a GPU fails, unless the tasks wait for each other and so run `together`. A bad file or an
    unexpected exception fails that task alone. Any other SslsdataError, a full disk or the failure of the last GPU
    stops the workers and is raised here.
    """
    if not tasks:
        return
    with closing(_answers(body, tasks, workers, together)) as answers:
        for task, answer in answers:
            if isinstance(answer, SslsdataError):
                raise answer
            if isinstance(answer, Failure) and answer.traceback:
                answer = Failure(f"{answer.reason}. {keep_traceback(answer.traceback, current_log.get())}")
            yield task, answer


def _answers(
    body: Callable[[T, Device], R], tasks: Sequence[T], workers: Workers, together: bool
) -> Generator[tuple[T, Any], None, None]:
    if workers.ray:
        connect(workers.ray)
        devices = cluster_devices(workers, tasks=len(tasks))
        return schedule(partial(RayWorker, workers.ray, body), devices, tasks, together=together)
    devices = assign_devices(workers, tasks=len(tasks))
    if len(devices) > 1:
        return schedule(partial(ProcessWorker, body), devices, tasks, together=together)
    return ((task, attempt(body, task, devices[0])) for task in tasks)
