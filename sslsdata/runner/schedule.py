"""Giving each worker the next task when it falls idle, and replacing those that die. Processes and Ray share this."""

from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Protocol

from sslsdata.errors import SslsdataError
from sslsdata.runner.attempt import T
from sslsdata.runner.workers import Failure, Seat

MAX_DEATHS = 3


class WorkerDied(Exception):
    pass


class Worker(Protocol):
    def start(self) -> Future:
        """Done when the worker can take a task. On a busy cluster that may be never, so no task waits for it."""

    def ask(self, task: object) -> Future: ...

    def answer(self, future: Future) -> Any:
        """The result of one of this worker's futures, or WorkerDied."""

    def interrupt(self) -> None:
        """Tells the worker to end, without waiting."""

    def close(self) -> None: ...


def schedule(
    hire: Callable[[Seat], Worker], seats: Sequence[Seat], tasks: Sequence[T]
) -> Generator[tuple[T, Any], None, None]:
    """Each task, once, with its answer from `attempt`, in order of completion."""
    waiting, unanswered = deque(range(len(tasks))), len(tasks)
    seated: dict[Worker, Seat] = {}
    idle: list[Worker] = []
    # The number of each worker's task, or None while it starts.
    busy: dict[Future, tuple[Worker, int | None]] = {}
    deaths: Counter[int | None] = Counter()

    def fill(seat: Seat) -> None:
        seated[worker := hire(seat)] = seat
        busy[worker.start()] = worker, None

    try:
        for seat in seats:
            fill(seat)
        while unanswered:
            future = wait(busy, return_when=FIRST_COMPLETED).done.pop()
            worker, number = busy.pop(future)
            try:
                answer = worker.answer(future)
                idle.append(worker)
                deaths[None] = 0
            except WorkerDied as death:
                worker.interrupt()
                worker.close()
                seat = seated.pop(worker)
                deaths[number] += 1
                if deaths[None] >= MAX_DEATHS * len(seats):
                    raise SslsdataError(f"The workers die as they start: {death}") from None
                fill(seat)
                answer = Failure(f"its worker died {MAX_DEATHS} times ({death}); if memory ran out, use fewer workers")
                if number is not None and deaths[number] < MAX_DEATHS:
                    waiting.append(number)
                    number = None
            while idle and waiting:
                worker, next_number = idle.pop(), waiting.popleft()
                busy[worker.ask(tasks[next_number])] = worker, next_number
            if number is not None:
                unanswered -= 1
                yield tasks[number], answer
    finally:
        for worker in seated:
            worker.interrupt()
        for worker in seated:
            worker.close()
