"""One worker body, on any back end."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from sslsdata.error_log import current_log, keep_traceback
from sslsdata.errors import SslsdataError
from sslsdata.runner.attempt import R, T, attempt
from sslsdata.runner.cluster import RayWorker, cluster_seats, connect
from sslsdata.runner.processes import ProcessWorker
from sslsdata.runner.schedule import schedule
from sslsdata.runner.workers import Failure, Seat, Workers, assign_seats


def run_tasks(
    body: Callable[[T, Seat], R], tasks: Sequence[T], workers: Workers, *, together: bool = False
) -> Iterator[tuple[T, R | Failure]]:
    """Each task with its result, in order of completion. Tasks start in the order given.

    `body` is a function of an importable module, or a `functools.partial` of one. It may run twice for one task,
    if a worker dies or a GPU fails, unless the tasks wait for each other and so run `together`. A bad file or an
    unexpected exception fails that task alone. Any other SslsdataError, a full disk or the failure of the last GPU
    stops the workers and is raised here.
    """
    if not tasks:
        return
    with closing(_answers(body, tasks, workers, together)) as answers:
        for task, answer in answers:
            if isinstance(answer, SslsdataError):
                raise answer
            if isinstance(answer, Failure) and answer.traceback:
                answer = Failure(f"{answer.reason}. {keep_traceback(answer.traceback, current_log.get())}")
            yield task, answer


def _answers(
    body: Callable[[T, Seat], R], tasks: Sequence[T], workers: Workers, together: bool
) -> Generator[tuple[T, Any], None, None]:
    if workers.ray:
        connect(workers.ray)
        seats = cluster_seats(workers, tasks=len(tasks))
        return schedule(partial(RayWorker, workers.ray, body), seats, tasks, together=together)
    seats = assign_seats(workers, tasks=len(tasks))
    if len(seats) > 1:
        return schedule(partial(ProcessWorker, body), seats, tasks, together=together)
    return ((task, attempt(body, task, seats[0])) for task in tasks)
