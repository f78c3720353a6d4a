"""Giving each worker the next task when it falls idle, replacing those that die, and retiring failed GPUs.

Processes and Ray share this.
"""

import sys
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Protocol

from sslsdata.errors import Cause, GpuError, SslsdataError
from sslsdata.runner.attempt import T
from sslsdata.runner.workers import Device, Failure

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
    hire: Callable[[Device], Worker], devices: Sequence[Device], tasks: Sequence[T], *, together: bool = False
) -> Generator[tuple[T, Any], None, None]:
    """Each task, once, with its answer from `attempt`, in order of completion.

    Seats beyond the number of tasks are spares. With `together`, the tasks need each other, so none is tried again.
    """
    crew, unanswered = _Crew(hire, devices, tasks, together), len(tasks)
    try:
        for _ in devices[: len(tasks)]:
            crew.fill(crew.spares.popleft())
        while unanswered:
            if answered := crew.step():
                unanswered -= 1
                yield answered
    finally:
        for worker in crew.busy:
            worker.interrupt()
        for worker in crew.busy:
            worker.close()


class _Crew:
    """Tasks go by their number, and None stands for a worker's start."""

    def __init__(
        self, hire: Callable[[Device], Worker], devices: Sequence[Device], tasks: Sequence, together: bool
    ) -> None:
        self._hire, self._tasks, self._together = hire, tasks, together
        self.spares = deque(devices)
        # With each device, the tasks on which its workers have died since it last gave an answer.
        self.busy: dict[Worker, tuple[Device, list[int]]] = {}
        self._waiting = deque(range(len(tasks)))
        self._idle: list[Worker] = []
        self._busy: dict[Future, tuple[Worker, int | None]] = {}
        self._deaths: Counter[int | None] = Counter()

    def fill(self, device: Device, died_on: Sequence[int] = ()) -> None:
        self.busy[worker := self._hire(device)] = device, list(died_on)
        self._busy[worker.start()] = worker, None

    def step(self) -> tuple[Any, Any] | None:
        """Waits for one worker, and gives the task that this settled, if any, with its answer."""
        future = wait(self._busy, return_when=FIRST_COMPLETED).done.pop()
        worker, number = self._busy.pop(future)
        try:
            answer = worker.answer(future)
        except WorkerDied as death:
            answer = self._replace(worker, number, death)
            is_settled = answer is not None
        else:
            self._deaths[None] = 0
            if is_settled := not isinstance(answer, GpuError):
                self._idle.append(worker)
                if number is not None:
                    self.busy[worker][1].clear()
            else:
                self._retire(self._dismiss(worker)[0], answer)
        if number is not None and not is_settled:
            # Last, so that a task that brings down every GPU does so only when the others are done.
            self._waiting.append(number)
        while self._idle and self._waiting:
            worker, following = self._idle.pop(), self._waiting.popleft()
            self._busy[worker.ask(self._tasks[following])] = worker, following
        return (self._tasks[number], answer) if number is not None and is_settled else None

    def _replace(self, worker: Worker, number: int | None, death: WorkerDied) -> Failure | None:
        """Gives the task's failure, once it has been the death of too many."""
        device, died_on = self._dismiss(worker)
        self._deaths[number] += 1
        if self._deaths[None] >= MAX_DEATHS * (len(self.busy) + 1):
            raise SslsdataError(f"The workers die as they start: {death}") from None
        if number is not None:
            if self._together:
                return Failure(f"its worker died ({death})", code=Cause.WORKER_DIED)
            died_on.append(number)
        # A broken GPU may crash its process. Only another GPU can show whether the tasks were the cause.
        if device.name != "cpu" and len(died_on) >= MAX_DEATHS and (self.busy or self.spares):
            self._deaths.subtract(died_on)
            self._retire(device, GpuError(f"its worker died {MAX_DEATHS} times in a row ({death})"))
        else:
            self.fill(device, died_on)
        if number is None or self._deaths[number] < MAX_DEATHS:
            return None
        return Failure(
            f"its worker died {MAX_DEATHS} times ({death}); if memory ran out, use fewer workers",
            code=Cause.WORKER_DIED,
        )

    def _retire(self, device: Device, fault: GpuError) -> None:
        if self._together or not (self.busy or self.spares):
            raise fault
        print(f"Going on without the GPU {device.name}: {fault.args[0]}.", file=sys.stderr, flush=True)
        if self.spares:
            self.fill(self.spares.popleft())

    def _dismiss(self, worker: Worker) -> tuple[Device, list[int]]:
        worker.interrupt()
        worker.close()
        return self.busy.pop(worker)
