"""One worker body, on any back end."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

from sslsdata.errors import SslsdataError
from sslsdata.runner.attempt import R, T, attempt
from sslsdata.runner.processes import run_in_processes
from sslsdata.runner.workers import Failure, Seat, Workers, assign_seats


def run_tasks(body: Callable[[T, Seat], R], tasks: Sequence[T], workers: Workers) -> Iterator[tuple[T, R | Failure]]:
    """Each task with its result, in order of completion. Tasks start in the order given.

    `body` is a function of an importable module, or a `functools.partial` of one. It may run twice for one task,
    if a worker dies. A bad file or an unexpected exception fails that task alone. Any other SslsdataError, or a full
    disk, stops the workers and is raised here.
    """
    if not tasks:
        return
    with closing(_answers(body, tasks, workers)) as answers:
        for task, answer in answers:
            if isinstance(answer, SslsdataError):
                raise answer
            yield task, answer


def _answers(
    body: Callable[[T, Seat], R], tasks: Sequence[T], workers: Workers
) -> Generator[tuple[T, Any], None, None]:
    seats = assign_seats(workers, tasks=len(tasks))
    if len(seats) > 1:
        return run_in_processes(body, tasks, seats)
    return ((task, attempt(body, task, seats[0])) for task in tasks)
