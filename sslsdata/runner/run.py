"""Runs one worker body over tasks: in this process, in worker processes, or on a Ray cluster."""

import os
import pickle
import subprocess
import sys
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from typing import IO, Any, cast

from sslsdata.errors import Cause, GpuError, SslsdataError, current_log, keep_traceback
from sslsdata.messages import say, track
from sslsdata.runner.attempt import R, T, WorkerDied, attempt, send
from sslsdata.runner.cluster import RayWorker, cluster_devices, connect
from sslsdata.runner.workers import Device, Failure, Workers, assign_devices

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
SECONDS_TO_TIDY_UP = 2
MAX_DEATHS = 3


def run_tasks(
    body: Callable[[T, Device], R], tasks: Sequence[T], workers: Workers, title: str = "", *, together: bool = False
) -> Iterator[tuple[T, R | Failure]]:
    """Yield each task with its result, in order of completion. Tasks start as given. A `title` shows the progress.

    `body` is a function of an importable module, or a `functools.partial` of one. It may run twice for one task,
    if a worker dies or a GPU fails, unless the tasks wait for each other and so run `together`. A bad file or an
    unexpected exception fails that task alone. Any other SslsdataError, a full disk or the failure of the last GPU
    stops the workers and is raised here.
    """
    if not tasks:
        return
    if workers.ray:
        connect(workers.ray)
    devices = (cluster_devices if workers.ray else assign_devices)(workers, tasks=len(tasks))
    if workers.ray or len(devices) > 1:
        answers = _Pool(body, tasks, devices, workers.ray, together).answers()
    else:
        answers = ((task, attempt(body, task, devices[0])) for task in tasks)
    with closing(answers):
        for task, answer in track(answers, title, len(tasks) if title else 0):
            if isinstance(answer, SslsdataError):
                raise answer
            if isinstance(answer, Failure) and answer.traceback:
                answer = Failure(f"{answer.reason}. {keep_traceback(answer.traceback, current_log.get())}")
            yield task, answer


class ProcessWorker:
    """A fresh interpreter that runs `attempt.py`. `RayWorker` has the same methods."""

    def __init__(self, device: Device) -> None:
        limits = dict.fromkeys(THREAD_LIMITS, str(device.threads))
        self._process = subprocess.Popen(
            # -P keeps a stray `numpy.py` in the current folder out of the worker.
            [sys.executable, "-P", "-m", attempt.__module__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **limits, "PYTHONPATH": os.pathsep.join(sys.path)},
            # Ctrl-C then reaches only the parent, which ends its workers itself.
            start_new_session=True,
        )
        self._questions, self._answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)

    def ask(self, message: object) -> Any:
        """Wait for the answer, or raise WorkerDied. The first message is the body and the device, and then tasks."""
        try:
            send(self._questions, message)
            answer = pickle.load(self._answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            raise WorkerDied(f"signal {-status}" if status < 0 else f"exit status {status}") from None
        return pickle.loads(answer)

    def interrupt(self) -> None:
        """Tell the worker to end, without waiting."""
        self._process.terminate()

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(SECONDS_TO_TIDY_UP)
        self._process.kill()
        self._process.wait()
        self._answers.close()
        with suppress(OSError):  # Closing flushes, and the reader is gone.
            self._questions.close()


Worker = ProcessWorker | RayWorker


class _Pool:
    """Gives each idle worker the next task, replaces workers that die, and retires failed GPUs.

    Devices beyond the number of tasks are spares. Tasks go by their number, and None stands for a worker's start.
    """

    def __init__(self, body: Callable, tasks: Sequence, devices: list[Device], ray: str | None, together: bool) -> None:
        self._body, self._tasks, self._ray, self._together = body, tasks, ray, together
        self._threads = ThreadPoolExecutor(len(devices))
        self._spares = deque(devices)
        # With each device, the tasks on which its workers have died since it last gave an answer.
        self._workers: dict[Worker, tuple[Device, list[int]]] = {}
        self._waiting = deque(range(len(tasks)))
        self._idle: list[Worker] = []
        self._busy: dict[Future, tuple[Worker, int | None]] = {}
        self._deaths: Counter[int | None] = Counter()

    def answers(self) -> Generator[tuple[Any, Any], None, None]:
        """Yield each task, once, with its answer from `attempt`, in order of completion."""
        try:
            for _ in range(min(len(self._spares), len(self._tasks))):
                self._start(self._spares.popleft())
            for _ in self._tasks:
                while not (answered := self._step()):
                    pass
                yield answered
        finally:
            for worker in self._workers:
                worker.interrupt()
            for worker in self._workers:
                worker.close()
            self._threads.shutdown()

    def _start(self, device: Device, died_on: Sequence[int] = ()) -> None:
        """On a busy cluster the worker may never start, so no task waits for it."""
        worker = RayWorker(self._ray, device) if self._ray else ProcessWorker(device)
        self._workers[worker] = device, list(died_on)
        self._busy[self._threads.submit(worker.ask, (self._body, device))] = worker, None

    def _step(self) -> tuple[Any, Any] | None:
        """Wait for one worker, and return the task that this settled, if any, with its answer."""
        future = wait(self._busy, return_when=FIRST_COMPLETED).done.pop()
        worker, number = self._busy.pop(future)
        try:
            answer = future.result()
        except WorkerDied as death:
            answer = self._replace(worker, number, death)
            is_settled = answer is not None
        else:
            self._deaths[None] = 0
            if is_settled := not isinstance(answer, GpuError):
                self._idle.append(worker)
                if number is not None:
                    self._workers[worker][1].clear()
            else:
                self._retire(self._stop(worker)[0], answer)
        if number is not None and not is_settled:
            # Last, so that a task that brings down every GPU does so only when the others are done.
            self._waiting.append(number)
        while self._idle and self._waiting:
            worker, following = self._idle.pop(), self._waiting.popleft()
            self._busy[self._threads.submit(worker.ask, self._tasks[following])] = worker, following
        return (self._tasks[number], answer) if number is not None and is_settled else None

    def _replace(self, worker: Worker, number: int | None, death: WorkerDied) -> Failure | None:
        """Return the task's failure, once too many workers have died on it."""
        device, died_on = self._stop(worker)
        self._deaths[number] += 1
        if self._deaths[None] >= MAX_DEATHS * (len(self._workers) + 1):
            raise SslsdataError(f"The workers die as they start: {death}") from None
        if number is not None:
            if self._together:
                return Failure(f"its worker died ({death})", code=Cause.WORKER_DIED)
            died_on.append(number)
        # A broken GPU may crash its process. Only another GPU can show whether the tasks were the cause.
        if device.name != "cpu" and len(died_on) >= MAX_DEATHS and (self._workers or self._spares):
            self._deaths.subtract(died_on)
            self._retire(device, GpuError(f"its worker died {MAX_DEATHS} times in a row ({death})"))
        else:
            self._start(device, died_on)
        if number is None or self._deaths[number] < MAX_DEATHS:
            return None
        return Failure(
            f"its worker died {MAX_DEATHS} times ({death}); if memory ran out, use fewer workers",
            code=Cause.WORKER_DIED,
        )

    def _retire(self, device: Device, fault: GpuError) -> None:
        if self._together or not (self._workers or self._spares):
            raise fault
        say(f"Going on without the GPU {device.name}: {fault.args[0]}.", err=True)
        if self._spares:
            self._start(self._spares.popleft())

    def _stop(self, worker: Worker) -> tuple[Device, list[int]]:
        worker.interrupt()
        worker.close()
        return self._workers.pop(worker)
