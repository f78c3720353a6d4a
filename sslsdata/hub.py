"""Failures of the model hub's client, put into words."""

from collections.abc import Iterator
from contextlib import contextmanager

from sslsdata.errors import UsageError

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
