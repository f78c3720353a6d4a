"""Training without labels: align, learn with the surer pairs weighing more, and align again."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from sslsdata.models.checkpoints import Checkpoint, EvidenceWeights, load_checkpoint
from sslsdata.records import count_sentences
from sslsdata.runner.workers import count_gpus
from sslsdata.segmentation.prior import Calibration, Prior
from sslsdata.store.files import remove_partials, replacing
from sslsdata.training.no_labels.labelling import Unlabelled
from sslsdata.training.options import TrainOptions
from sslsdata.training.run import RunFiles, save_checkpoint, write_curves
from sslsdata.training.trainer import Trainer, new_network

# With no truth to tune them on, these are fixed. The model's pauses are left out: they are wherever its teacher put
# no sentence, which includes signing without captions.
_WEIGHTS = EvidenceWeights(edge=0.5, pause=0.0, match=0.3, order=0.4)
_SILENT = EvidenceWeights(edge=0.0, pause=0.0, match=0.0, order=0.0)
_CALIBRATION = Calibration(slope=0.8, bias=-0.2)
LEAST_GAIN = 1.0
_LEAST_TOTAL_GAIN = 50.0
_PATIENCE = 2
# A round goes over a small corpus several times, so that it takes enough steps to learn something.
_SENTENCES_PER_ROUND = 12_000
_MAX_PASSES = 6

Curves = list[dict[str, float]]


@dataclass(frozen=True)
class SelfTraining(RunFiles):
    """`start` is a checkpoint to go on from, which also makes the first alignment."""

    corpus: Unlabelled
    options: TrainOptions
    start: Checkpoint | None


def self_train(run: SelfTraining) -> None:
    """Does whatever is left of the run, and writes `run.result`: the round with the best gain on held-out videos."""
    if run.result.exists():
        return
    remove_partials(run.folder)
    corpus, options = run.corpus, run.options
    device = "cuda:0" if count_gpus(options.gpus) else "cpu"
    stride = run.start.network.architecture.stride if run.start else options.stride or corpus.inputs.spec.stride
    label_roughly = cache(partial(corpus.label_roughly, stride))
    passes = min(-(-_SENTENCES_PER_ROUND // count_sentences(corpus.train)), _MAX_PASSES)
    trainer, model, curves = _resume(run, device)
    while not (trainer and (trainer.is_finished or _has_stalled(curves))):
        # A model that cannot yet tell sentences apart would only make the alignment worse.
        is_teacher = not curves or _is_enough(curves[-1]["held_out_gain"], corpus)
        labelling = corpus.label_with(model, device) if model and is_teacher else label_roughly()
        examples = [example for example in labelling.examples if example.placed]
        if not trainer:
            network = run.start.network if run.start else new_network(examples, corpus.inputs, options)
            trainer = Trainer(network, corpus.inputs, options, device=device)
        losses = trainer.train_epoch(examples * passes)
        model = replace(trainer.checkpoint(examples, labelling.prior), weights=_WEIGHTS, adds_to_builtin=True)
        row = {"round": trainer.epochs, "held_out_gain": corpus.gain_of(model, corpus.held_out, device)}
        _close_round(run, trainer, model, curves, row | {f"{name}_loss": loss for name, loss in losses.items()})
    best = load_checkpoint(run.best_so_far)
    save_checkpoint(_trusted_as_earned(best, max(row["held_out_gain"] for row in curves), corpus, device), run.result)
    run.state.unlink()
    run.best_so_far.unlink()


def _trusted_as_earned(model: Checkpoint, held_out_gain: float, corpus: Unlabelled, device: str) -> Checkpoint:
    """A model gains more on the videos that it has learnt by heart, so its log-odds shrink by that ratio."""
    if not _is_enough(held_out_gain, corpus):
        return replace(model, weights=_SILENT)
    seen = corpus.train[:: max(count_sentences(corpus.train) // count_sentences(corpus.held_out), 1)]
    earned = held_out_gain / max(corpus.gain_of(model, seen, device), held_out_gain)
    return replace(
        model, prior=replace(model.prior, calibration=replace(_CALIBRATION, slope=earned * _CALIBRATION.slope))
    )


def _is_enough(gain: float, corpus: Unlabelled) -> bool:
    return gain >= LEAST_GAIN and gain * count_sentences(corpus.held_out) >= _LEAST_TOTAL_GAIN


def _has_stalled(curves: Sequence[Mapping[str, float]]) -> bool:
    return len(curves) - 1 - int(np.argmax([row["held_out_gain"] for row in curves])) >= _PATIENCE


def _resume(run: SelfTraining, device: str) -> tuple[Trainer | None, Checkpoint | None, Curves]:
    if not run.state.exists():
        return None, run.start, []
    state, best = torch.load(run.state, map_location="cpu", weights_only=True), load_checkpoint(run.best_so_far)
    trainer = Trainer(best.network, run.corpus.inputs, run.options, device=device)
    trainer.load_state_dict(state["trainer"])
    print(f"Resuming after round {trainer.epochs}.", file=sys.stderr)
    latest = replace(best, prior=Prior.from_dict(state["prior"]), window_frames=state["window_frames"])
    return trainer, latest, state["curves"]


def _close_round(run: SelfTraining, trainer: Trainer, model: Checkpoint, curves: Curves, row: dict[str, float]) -> None:
    if all(row["held_out_gain"] > earlier["held_out_gain"] for earlier in curves):
        save_checkpoint(model, run.best_so_far)
    curves.append(row)
    write_curves(run.curves, curves)
    state: dict[str, Any] = {"trainer": trainer.state_dict(), "curves": curves}
    with replacing(run.state) as temporary:
        torch.save(state | {"prior": asdict(model.prior), "window_frames": model.window_frames}, temporary)
    print(f"Round {row['round']}: gain on held-out videos {row['held_out_gain']:.2f}", file=sys.stderr)
