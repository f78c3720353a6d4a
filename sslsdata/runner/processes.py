"""The back end for one machine: each worker is a process."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, cast

from sslsdata.runner import child
from sslsdata.runner.attempt import R, T
from sslsdata.runner.schedule import WorkerDied
from sslsdata.runner.workers import Seat

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
SECONDS_TO_TIDY_UP = 2


class ProcessWorker:
    def __init__(self, body: Callable[[T, Seat], R], seat: Seat) -> None:
        self._job = body, seat
        self._messenger = ThreadPoolExecutor(1)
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
