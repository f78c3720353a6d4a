"""One try at one task, which is the same on every back end."""

import errno
import traceback
from collections.abc import Callable
from typing import TypeVar

from sslsdata.errors import BadFileError, SslsdataError
from sslsdata.runner.workers import Failure, Seat

T = TypeVar("T")
R = TypeVar("R")


def attempt(body: Callable[[T, Seat], R], task: T, seat: Seat) -> R | Failure | SslsdataError:
    """The body's result, a Failure of this task alone, or the error that must stop the whole run.

    Errors are returned, so that they cross between processes like any result.
    """
    try:
        return body(task, seat)
    except Exception as error:
        if full := _full_disk(error):
            return SslsdataError(
                f"The disk is full ({full}). Free some space and run the same command again; finished work is kept."
            )
        if isinstance(error, BadFileError):
            return Failure(str(error))
        if isinstance(error, SslsdataError):
            return error
        return Failure(f"unexpected {type(error).__name__}: {error}", traceback.format_exc())


def _full_disk(error: BaseException | None) -> OSError | None:
    """Looks through the causes too, since a writer may have blamed its input."""
    while error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return error
        error = error.__cause__ or error.__context__
    return None
