"""The errors that users see, and the log of unexpected ones. Each message names the cause and the remedy."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path


class SslsdataError(Exception):
    """The run cannot go on. Exit status 1."""


class UsageError(SslsdataError):
    """The call is wrong: an option, a path or the order of commands. Exit status 2."""


class BadFileError(SslsdataError):
    """One input cannot be used. The message becomes a row of rejected.parquet, and the other inputs go on."""


class GpuError(SslsdataError):
    """A GPU is full or faulty. No input is to blame, and another GPU may do the work."""

    def __str__(self) -> str:
        return (
            f"The GPU failed: {self.args[0]}.\nEnd the other programs that use it, choose another with "
            "CUDA_VISIBLE_DEVICES, or use the CPU with --gpus 0. Finished work is kept."
        )


LOG_NAME = "sslsdata-errors.log"
# The log of the workspace that is locked, for the runner, which knows of no workspace.
current_log: ContextVar[Path | None] = ContextVar("current_log", default=None)


def keep_traceback(traceback: str, log: Path | None) -> str:
    """Gives the words that say where it went. Without a log that can be written, that is standard error."""
    if log:
        with suppress(OSError), log.open("a", encoding="utf-8", errors="backslashreplace") as file:
            print(f"== {datetime.now():%Y-%m-%d %H:%M:%S}", traceback, sep="\n", file=file, flush=True)
            return f"The traceback is in {log}"
    print(traceback, file=sys.stderr)
    return "The traceback went to standard error"


RETRY = "If a download broke off, run the same command again."


@contextmanager
def from_the_hub(failure: str) -> Iterator[None]:
    """The client lets through the errors of its HTTP and transfer libraries, which share no base class."""
    try:
        yield
    except ModuleNotFoundError:
        raise
    except Exception as error:
        raise UsageError(f"{failure} {RETRY}\n{error}") from error
