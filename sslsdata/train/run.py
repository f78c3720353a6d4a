"""A whole run: epochs that survive a kill, the best of them by dev pair accuracy, and its files."""

import csv
import io
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from sslsdata.alignment.prior import Prior
from sslsdata.models.checkpoints import Checkpoint, checkpoint_bytes, load_checkpoint
from sslsdata.runner.workers import own_device
from sslsdata.store.checksums import Checksums, is_sound_checkpoint, looks_whole
from sslsdata.store.files import remove_partials, replacing, write_text
from sslsdata.store.workspace import Workspace
from sslsdata.train.examples import Example, Inputs
from sslsdata.train.loop import DivergedError, train_together
from sslsdata.train.options import TrainOptions
from sslsdata.train.trainer import Trainer, new_network
from sslsdata.train.tuning import observe_examples, rough_weights, tune


@dataclass(frozen=True, kw_only=True)
class RunFiles:
    """`folder` belongs to one set of examples and options, so whatever is in it can be gone on from."""

    folder: Path

    @property
    def result(self) -> Path:
        return self.folder / "model.safetensors"

    @property
    def best_so_far(self) -> Path:
        return self.folder / "best-so-far.safetensors"

    @property
    def curves(self) -> Path:
        return self.folder / "curves.csv"

    @property
    def state(self) -> Path:
        return self.folder / "state.pt"


@dataclass(frozen=True)
class Run(RunFiles):
    train: Sequence[Example]
    dev: Sequence[Example]
    inputs: Inputs
    prior: Prior
    options: TrainOptions


def write_curves(path: Path, rows: Sequence[dict[str, float]]) -> None:
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([rows[0], *([f"{v:.6g}" for v in row.values()] for row in rows)])
    write_text(path, table.getvalue())


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(checkpoint_bytes(checkpoint))


def complete(run: Run) -> None:
    """Does whatever is left of the run, and writes `run.result`."""
    if run.result.exists():
        return
    remove_partials(run.folder)
    train_together(partial(_train, run), gpus=run.options.gpus, processes=run.options.processes)
    best = load_checkpoint(run.best_so_far)
    best.network.to(own_device(run.options.gpus))
    save_checkpoint(tune(best, run.dev, observe_examples(best, run.dev, run.inputs)), run.result)
    run.state.unlink()
    run.best_so_far.unlink()


def _train(run: Run, device: str, is_first: bool) -> None:
    options = run.options
    network = load_checkpoint(options.init).network if options.init else new_network(run.train, run.inputs, options)
    trainer, curves = Trainer(network, run.inputs, options, device=device), []
    if run.state.exists():
        state = torch.load(run.state, map_location="cpu", weights_only=True)
        trainer.load_state_dict(state["trainer"])
        curves = state["curves"]
        if is_first:
            print(f"Resuming after epoch {trainer.epochs}.", file=sys.stderr)
    while not trainer.is_finished:
        try:
            losses = trainer.train_epoch(run.train)
        except DivergedError as error:
            kept = f"The last good checkpoint is {run.best_so_far}." if run.best_so_far.exists() else ""
            raise DivergedError(f"{error} {kept}".strip()) from None
        if is_first:
            _close_epoch(run, trainer, losses, curves)


def _close_epoch(run: Run, trainer: Trainer, losses: dict[str, float], curves: list[dict[str, float]]) -> None:
    checkpoint = trainer.checkpoint(run.train, run.prior)
    observed = observe_examples(checkpoint, run.dev, run.inputs)
    weights, dev = rough_weights(run.dev, observed, run.prior)
    row = {
        "epoch": trainer.epochs,
        "cpu_seconds": trainer.cpu_seconds,
        **{f"{name}_loss": loss for name, loss in losses.items()},
        "dev_pair_50": dev.pair_accuracy_50,
        "dev_pair_75": dev.pair_accuracy_75,
        "dev_mean_iou": dev.mean_iou,
    }
    if all(_merit(row) > _merit(earlier) for earlier in curves):
        save_checkpoint(replace(checkpoint, weights=weights), run.best_so_far)
    curves.append(row)
    write_curves(run.curves, curves)
    with replacing(run.state) as temporary:
        torch.save({"trainer": trainer.state_dict(), "curves": curves}, temporary)
    print(
        f"Epoch {trainer.epochs}: loss {sum(losses.values()):.3f}, "
        f"dev pair@50 {dev.pair_accuracy_50:.1f}, pair@75 {dev.pair_accuracy_75:.1f}",
        file=sys.stderr,
    )


def _merit(row: dict[str, float]) -> tuple[float, float]:
    return row["dev_pair_50"] + row["dev_pair_75"], row["dev_mean_iou"]


def discard_damaged(workspace: Workspace, run: RunFiles) -> None:
    if not is_sound_checkpoint(workspace, run.result):
        with Checksums(workspace, "checkpoints") as checksums:
            checksums.remove(checksums.name_of(run.result))
    if run.state.exists() and not (is_whole_archive(run.state) and looks_whole(run.best_so_far)):
        run.state.unlink()


def is_whole_archive(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile:
        return False
