"""The worker's side: one try at one task, which is the same on every back end, and the program of a worker process.

Workers are fresh interpreters: a forked one would inherit video readers and CUDA state, and hang.
"""

import errno
import os
import pickle
import re
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from queue import SimpleQueue
from typing import IO, TypeVar

from sslsdata.errors import BadFileError, GpuError, SslsdataError
from sslsdata.runner.workers import Device, Failure

T = TypeVar("T")
R = TypeVar("R")

# Most of torch's errors about a GPU are plain RuntimeErrors, which only their words tell apart.
_GPU_WORDS = re.compile(r"CUDA|cuDNN|CUDNN|CUBLAS|NVIDIA|NVML|NCCL|\bHIP\b|unable to find an engine")


class WorkerDied(Exception):
    """A worker ended without an answer."""


def attempt(body: Callable[[T, Device], R], task: T, device: Device) -> R | Failure | SslsdataError:
    """Return the body's result, a Failure of this task alone, a GpuError, or an error that must stop the whole run.

    Errors are returned, so that they cross between processes like any result.
    """
    try:
        return body(task, device)
    except Exception as error:
        if full := _full_disk(error):
            return SslsdataError(
                f"The disk is full ({full}). Free some space and run the same command again; finished work is kept."
            )
        if isinstance(error, BadFileError):
            return Failure(str(error), code=error.code)
        if isinstance(error, SslsdataError):
            return error
        if device.name != "cpu" and (fault := gpu_fault(error)):
            return fault
        return Failure(f"unexpected {type(error).__name__}: {error}", traceback.format_exc())


def gpu_fault(error: Exception) -> GpuError | None:
    if isinstance(error, RuntimeError) and _GPU_WORDS.search(str(error)):
        return GpuError(str(error).partition("\n")[0].partition(". ")[0].rstrip("."))
    return None


def _full_disk(error: BaseException | None) -> OSError | None:
    """Looks through the causes too, since a writer may have blamed its input."""
    while error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return error
        error = error.__cause__ or error.__context__
    return None


def send(pipe: IO[bytes], message: object) -> None:
    # Pickled twice, so that the listener can take a message in without importing what it names.
    pickle.dump(pickle.dumps(message), pipe)
    pipe.flush()


def _listen(questions: IO[bytes], inbox: SimpleQueue[bytes]) -> None:
    """The input ends when the parent does, even by kill -9. An orphan must not go on writing to the workspace."""
    try:
        while True:
            inbox.put(pickle.load(questions))
    finally:
        os._exit(0)


def _serve() -> None:
    """Read a body and then tasks from the standard input, and write an answer for each."""
    # What a library prints must not land among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # On Windows, loading numpy or scipy hangs while a thread waits on the standard input (numpy issue 24290).
    questions = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # Windows sends Ctrl-C to the workers too, whatever their session.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Unwinding lets the body remove its half-written files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(questions, inbox), daemon=True).start()
    try:
        body, device = pickle.loads(inbox.get())
        send(answers, None)
        while True:
            send(answers, attempt(body, pickle.loads(inbox.get()), device))
    except (SystemExit, BrokenPipeError):
        os._exit(1)  # Without the interpreter's clean-up, which takes a second once torch is loaded.


if __name__ == "__main__":
    _serve()
