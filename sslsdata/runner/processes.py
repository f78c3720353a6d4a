"""The back end for one machine: a process for each seat, given the next task whenever it falls idle."""

import os
import pickle
import subprocess
import sys
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import IO, Any, cast

from sslsdata.runner import child
from sslsdata.runner.attempt import MAX_WORKER_DEATHS, R, T, deadly_task
from sslsdata.runner.workers import Seat

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
SECONDS_TO_TIDY_UP = 2


class _WorkerDied(Exception):
    pass


class _Worker:
    def __init__(self, body: Callable[[T, Seat], R], seat: Seat) -> None:
        self.seat = seat
        self._unsent: list[object] = [(body, seat)]
        self._process = subprocess.Popen(
            # -P keeps a stray `numpy.py` in the current folder out of the worker.
            [sys.executable, "-P", "-m", child.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={
                **os.environ,
                **dict.fromkeys(THREAD_LIMITS, str(seat.threads)),
                "PYTHONPATH": os.pathsep.join(sys.path),
            },
            # Ctrl-C then reaches only the parent, which ends its workers itself.
            start_new_session=True,
        )
        self._tasks = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)

    def ask(self, task: object) -> Any:
        self._unsent.append(task)
        try:
            while self._unsent:
                child.send(self._tasks, self._unsent.pop(0))
            answer = child.receive(self._answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            raise _WorkerDied(f"signal {-status}" if status < 0 else f"exit status {status}") from None
        return pickle.loads(answer)

    def interrupt(self) -> None:
        self._process.terminate()

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(SECONDS_TO_TIDY_UP)
        self._process.kill()
        self._process.wait()
        self._answers.close()
        with suppress(OSError):  # Closing flushes, and the reader is gone.
            self._tasks.close()


def run_in_processes(
    body: Callable[[T, Seat], R], tasks: Sequence[T], seats: Sequence[Seat]
) -> Generator[tuple[T, Any], None, None]:
    """Each task with its answer from `attempt`, in order of completion."""
    waiting = deque(range(len(tasks)))
    deaths: Counter[int] = Counter()
    running: dict[Future, tuple[_Worker, int]] = {}
    alive: set[_Worker] = set()

    def hire(seat: Seat) -> _Worker:
        alive.add(worker := _Worker(body, seat))
        return worker

    def feed(worker: _Worker) -> None:
        number = waiting.popleft()
        running[threads.submit(worker.ask, tasks[number])] = worker, number

    with ThreadPoolExecutor(len(seats)) as threads:
        try:
            for seat in seats:
                feed(hire(seat))
            while running:
                future = wait(running, return_when=FIRST_COMPLETED).done.pop()
                worker, number = running.pop(future)
                try:
                    answer = future.result()
                except _WorkerDied as death:
                    worker.close()
                    alive.remove(worker)
                    deaths[number] += 1
                    if deaths[number] < MAX_WORKER_DEATHS:
                        waiting.append(number)
                    else:
                        yield tasks[number], deadly_task(str(death))
                    if waiting:
                        feed(hire(worker.seat))
                    continue
                if waiting:
                    feed(worker)
                yield tasks[number], answer
        finally:
            for worker in alive:
                worker.interrupt()
            for worker in alive:
                worker.close()
