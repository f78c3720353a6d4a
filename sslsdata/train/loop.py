"""The loop that trains any network, an epoch at a time, in this process or in one for each GPU."""

import math
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from sslsdata.errors import SslsdataError
from sslsdata.messages import say, track
from sslsdata.options import Options
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers, count_gpus
from sslsdata.store.files import replacing

CURVES, STATE = "curves.csv", "state.pt"
_WARM_UP = 0.03
# The other processes wait while the first scores the dev split.
_LONGEST_WAIT = timedelta(hours=2)

Drawn = TypeVar("Drawn")
# It takes a device.
Training = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """Training ends with whichever limit comes first: `epochs`, `steps` or `cpu_minutes`."""

    learning_rate: float
    seed: int
    optimiser: type[torch.optim.Adam] | type[torch.optim.AdamW] = torch.optim.Adam
    weight_decay: float = 0.0
    max_gradient_norm: float = 5.0
    schedule: str = "cosine"
    epochs: float = math.inf
    steps: float = math.inf
    cpu_minutes: float | None = None

    @classmethod
    def of(cls, options: Options, **others: Any) -> Self:
        """Take the options that have the names of these fields."""
        names = {field.name for field in fields(cls)}
        return cls(**{name: value for name, value in vars(options).items() if name in names}, **others)


class Loop:
    """An optimiser, and how far it has come. Losses call `forward`, which shares gradients between the processes."""

    def __init__(self, network: nn.Module, config: TrainingConfig, *, has_idle_parts: bool = False) -> None:
        self._network, self._config = network, config
        rate, decay = config.learning_rate, config.weight_decay
        self.optimiser = config.optimiser(network.parameters(), rate, weight_decay=decay, fused=True)
        self.epochs, self.steps, self.cpu_seconds = 0, 0, 0.0
        self.curves: list[dict[str, float]] = []
        is_shared = distributed.is_available() and distributed.is_initialized()
        self._rank, self.processes = (distributed.get_rank(), distributed.get_world_size()) if is_shared else (0, 1)
        self.forward = DistributedDataParallel(network, find_unused_parameters=has_idle_parts) if is_shared else network

    def epochs_of(self, train_epoch: Callable[[], dict[str, float]]) -> Iterator[dict[str, float]]:
        """Train until a limit is reached. Only the first process gets each epoch's losses, to judge and save it."""
        while self.progress() < 1:
            losses = train_epoch()
            if self._rank == 0:
                yield losses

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
        """Return the mean of each loss, as NAME_loss. The epoch ends early when a limit is reached.

        All randomness is seeded by the epoch's number, so a resumed run goes on as an unbroken one would.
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
        return {f"{name}_loss": total / counts[name] for name, total in totals.items()}

    def save(self, folder: Path, row: dict[str, float], **extra: Any) -> None:
        """Add an epoch's row to `curves` and their file, and write the state, with the `extra` values in it."""
        self.curves.append(row)
        with replacing(folder / CURVES) as temporary:
            pd.DataFrame(self.curves).to_csv(temporary, index=False, float_format="%.6g")
        done = self.epochs, self.cpu_seconds
        own = {"network": self._network.state_dict(), "optimiser": self.optimiser.state_dict(), "done": done}
        with replacing(folder / STATE) as temporary:
            torch.save({"trainer": own, "curves": self.curves, **extra}, temporary)

    def resume(self, state: dict[str, Any]) -> None:
        """Go on from what `save` wrote, as `load_state` returns it. An empty state changes nothing."""
        if own := state.get("trainer"):
            self._network.load_state_dict(own["network"])
            self.optimiser.load_state_dict(own["optimiser"])
            (self.epochs, self.cpu_seconds), self.curves = own["done"], state["curves"]
            self.steps = int(self.curves[-1].get("steps", 0))
            if self._rank == 0:
                say(f"Resuming after epoch {self.epochs}.", err=True)

    def _step(self, losses: dict[str, Tensor], progress: float) -> None:
        self.optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        # Gradients are shared by now, so all processes stop together.
        norm = nn.utils.clip_grad_norm_(self._network.parameters(), self._config.max_gradient_norm, foreach=True)
        if not norm.isfinite():
            raise SslsdataError(f"The loss turned NaN in epoch {self.epochs + 1}. Try a lower learning_rate.")
        if self._config.schedule == "cosine":
            share = min(0.1 + progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
            self.optimiser.param_groups[0]["lr"] = share * self._config.learning_rate
        self.optimiser.step()

    def _as_first_process(self, value: float) -> float:
        if self.processes == 1:
            return value
        shared = torch.tensor(value, device=next(self._network.parameters()).device)
        distributed.broadcast(shared, 0)
        return shared.item()


def load_state(path: Path) -> dict[str, Any]:
    """Return what `Loop.save` wrote, or nothing if the file is absent or damaged. torch checks no checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {} if archive.testzip() else torch.load(path, map_location="cpu", weights_only=True)
    except (FileNotFoundError, zipfile.BadZipFile):
        return {}


def batches_by_length(
    drawn: np.ndarray, lengths: np.ndarray, size: int, random: np.random.Generator, sorted_batches: int
) -> list[np.ndarray]:
    """Divide the `drawn` indices into batches in random order. So many at a time are sorted, to spare padding."""
    batches = []
    for bucket in np.split(drawn, range(size * sorted_batches, len(drawn), size * sorted_batches)):
        batches += np.split(bucket[np.argsort(lengths[bucket], kind="stable")], range(size, len(bucket), size))
    return [batches[at] for at in random.permutation(len(batches))]


def train_together(training: Training, *, gpus: int | None, processes: int) -> None:
    """Run `training` in one process for each GPU, or without GPUs in so many `processes`."""
    gpus = count_gpus(gpus)
    if (processes := gpus or processes) == 1:
        return training("cuda:0" if gpus else "cpu")
    with TemporaryDirectory() as scratch:
        body = partial(_train_with_others, training, Path(scratch, "rendezvous"), processes)
        workers = Workers(None if gpus else processes, gpus)
        for rank, result in run_tasks(body, range(processes), workers, together=True):
            if isinstance(result, Failure):
                raise SslsdataError(f"Training process {rank} failed: {result.reason}. Run again to resume.")


def _train_with_others(training: Training, rendezvous: Path, processes: int, rank: int, device: Device) -> None:
    torch.set_num_threads(device.threads)
    if device.name != "cpu":
        torch.cuda.set_device(device.name)
    distributed.init_process_group(
        # PyTorch for Windows has no NCCL.
        "nccl" if device.name != "cpu" and distributed.is_nccl_available() else "gloo",
        # Not a file:// address, in which torch does not decode spaces.
        store=distributed.FileStore(str(rendezvous), processes),
        timeout=_LONGEST_WAIT,
        world_size=processes,
        rank=rank,
    )
    training(device.name)
    distributed.barrier()
    distributed.destroy_process_group()
