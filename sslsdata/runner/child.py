"""The program of a worker process. It reads a body and then tasks from its input, and writes an answer for each.

Workers are fresh interpreters: a forked one would inherit video readers and CUDA state, and hang.
"""

import os
import pickle
import signal
import sys
import threading
from queue import SimpleQueue
from typing import IO

from sslsdata.runner.attempt import attempt


def send(pipe: IO[bytes], message: object) -> None:
    # Pickled twice, so that the listener can take a message in without importing what it names.
    pickle.dump(pickle.dumps(message), pipe)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    return pickle.load(pipe)


def _listen(questions: IO[bytes], inbox: SimpleQueue[bytes]) -> None:
    """The input ends when the parent does, even by kill -9. An orphan must not go on writing to the workspace."""
    try:
        while True:
            inbox.put(receive(questions))
    finally:
        os._exit(0)


def _serve() -> None:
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
