"""Worker bodies for the tests. They live apart so that a worker can import them without pytest."""

import errno
import os
import signal
import time
from pathlib import Path

from sslsdata.errors import BadFileError, UsageError


def act(task, device):
    """Does what the task's first item says, to its second."""
    verb, subject = task
    if verb == "bad file":
        raise BadFileError(subject)
    if verb == "wrong call":
        raise UsageError(subject)
    if verb == "bug":
        return {}[subject]
    if verb == "full disk":
        raise BadFileError("cannot be cut") from OSError(errno.ENOSPC, "No space left on device", subject)
    if verb == "print":
        os.write(1, subject.encode())
    if verb == "die" or (verb == "die once" and not Path(subject).exists()):
        Path(subject).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if verb == "touch":
        Path(subject).touch()
    if verb == "wait for":
        wait_until(Path(subject).exists)
    if verb == "hang":
        (Path(subject) / str(os.getpid())).touch()
        time.sleep(600)
    return subject


def describe_worker(task, device):
    """Waits until so many workers have come to the folder, so that the first to start cannot take every task."""
    folder, workers = task
    (folder / str(os.getpid())).touch()
    wait_until(lambda: len(list(folder.iterdir())) >= workers)
    return device, os.getpid(), os.environ.get("OMP_NUM_THREADS")


def on_gpus(faults, folder, task, device):
    """`faults` has, by device, what goes wrong there. A sound GPU is slower: it waits until the others have failed."""
    fault = faults.get(device.name)
    if fault is None:
        wait_until(lambda: len(list(folder.iterdir())) >= sum(3 if each == "crash" else 1 for each in faults.values()))
        return device.name
    (folder / str(os.getpid())).touch()
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    raise RuntimeError(fault)


def standard_input(task, device):
    return os.path.samestat(os.fstat(0), Path(os.devnull).stat())


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)
