"""The loop that trains any network, an epoch at a time, in this process or in one for each GPU."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from sslsdata.errors import SslsdataError
from sslsdata.messages import track
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers, count_gpus

_WARM_UP = 0.03


def cosine_share(progress: float) -> float:
    """The share of the full rate at this share of the run: it warms up, and then falls to zero."""
    return min(0.1 + progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)


_MAX_GRADIENT_NORM = 5.0

Drawn = TypeVar("Drawn")


class DivergedError(SslsdataError):
    """The loss or its gradient is no longer a number."""


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """Training ends with whichever limit comes first: `epochs`, `steps` or `cpu_minutes`."""

    learning_rate: float
    weight_decay: float
    schedule: str
    seed: int
    epochs: float = math.inf
    steps: float = math.inf
    cpu_minutes: float | None = None


class Loop:
    """An optimiser, and how far it has come. Losses call `forward`, which shares gradients between the processes."""

    def __init__(self, network: nn.Module, config: TrainingConfig, *, has_idle_parts: bool = False) -> None:
        self._network, self._config = network, config
        self.optimiser = torch.optim.Adam(
            network.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True
        )
        self.epochs, self.steps, self.cpu_seconds = 0, 0, 0.0
        is_shared = distributed.is_available() and distributed.is_initialized()
        self._rank, self.processes = (distributed.get_rank(), distributed.get_world_size()) if is_shared else (0, 1)
        self.forward = DistributedDataParallel(network, find_unused_parameters=has_idle_parts) if is_shared else network

    @property
    def is_finished(self) -> bool:
        return self.progress() >= 1

    def progress(self, share_of_epoch: float = 0.0) -> float:
        limits = self._config
        return max(
            (self.epochs + share_of_epoch) / limits.epochs,
            self.steps / limits.steps,
            self.cpu_seconds / (60 * (limits.cpu_minutes or math.inf)),
        )

    def run_epoch(
        self,
        draw_batches: Callable[[np.random.Generator], Sequence[Drawn]],
        losses_of: Callable[[Drawn, np.random.Generator], dict[str, Tensor]],
    ) -> dict[str, float]:
        """The mean of each loss. The epoch ends early when a limit is reached.

        All chance is seeded by the epoch's number, so a resumed run goes on as an unbroken one would.
        """
        self._network.train()
        random = np.random.default_rng([self._config.seed, self.epochs])
        batches = draw_batches(random)
        random = random.spawn(self.processes)[self._rank]
        torch.manual_seed(int(random.integers(2**32)))
        # Every process must take as many steps, so the last round may repeat batches.
        rounds, totals, counts = -(-len(batches) // self.processes), Counter[str](), Counter[str]()
        for done in track(range(rounds), f"Epoch {self.epochs + 1}", rounds) if self._rank == 0 else range(rounds):
            if (progress := self.progress(done / rounds)) >= 1:
                break
            began = time.process_time()
            losses = losses_of(batches[(done * self.processes + self._rank) % len(batches)], random)
            self._step(losses, progress)
            totals.update({name: loss.item() for name, loss in losses.items()})
            counts.update(losses.keys())
            self.cpu_seconds += self._as_first_process(time.process_time() - began)
            self.steps += 1
        self.epochs += 1
        return {name: total / counts[name] for name, total in totals.items()}

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self._network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "done": (self.epochs, self.cpu_seconds),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.epochs, self.cpu_seconds = state["done"]

    def _step(self, losses: dict[str, Tensor], progress: float) -> None:
        self.optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        # Gradients are shared by now, so all processes stop together.
        if not nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM, foreach=True).isfinite():
            raise DivergedError(f"The loss turned NaN in epoch {self.epochs + 1}. Try a lower learning_rate.")
        if self._config.schedule == "cosine":
            self.optimiser.param_groups[0]["lr"] = cosine_share(progress) * self._config.learning_rate
        self.optimiser.step()

    def _as_first_process(self, value: float) -> float:
        if self.processes == 1:
            return value
        shared = torch.tensor(value, device=next(self._network.parameters()).device)
        distributed.broadcast(shared, 0)
        return shared.item()


# The other processes wait while the first judges the dev split.
_LONGEST_WAIT = timedelta(hours=2)

# It takes a device, and whether it is the first process, which alone writes files.
Training = Callable[[str, bool], None]


def train_together(training: Training, *, gpus: int | None, processes: int) -> None:
    """`processes` counts only without GPUs."""
    gpus = count_gpus(gpus)
    if (processes := gpus or processes) == 1:
        return training("cuda:0" if gpus else "cpu", True)
    with TemporaryDirectory() as meeting_place:
        body = partial(_train_with_others, training, Path(meeting_place, "rendezvous"), processes)
        workers = Workers(None if gpus else processes, gpus)
        for rank, result in run_tasks(body, range(processes), workers, together=True):
            if isinstance(result, Failure):
                raise SslsdataError(f"Training process {rank} failed: {result.reason}. Run again to resume.")


def _train_with_others(training: Training, rendezvous: Path, processes: int, rank: int, device: Device) -> None:
    torch.set_num_threads(device.threads)
    if device.name != "cpu":
        torch.cuda.set_device(device.name)
    distributed.init_process_group(
        "gloo" if device.name == "cpu" else "nccl",
        init_method=rendezvous.as_uri(),
        timeout=_LONGEST_WAIT,
        world_size=processes,
        rank=rank,
    )
    training(device.name, rank == 0)
    distributed.barrier()
    distributed.destroy_process_group()
