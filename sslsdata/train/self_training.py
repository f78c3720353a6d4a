"""`train --no-labels`: aligns, learns from the confident pairs, and aligns again."""

import csv
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from sslsdata.alignment.calibration import Calibration
from sslsdata.alignment.placement import require_room
from sslsdata.alignment.prior import Prior, default_prior
from sslsdata.corpus.footage.leaks import pieces_to_train_on
from sslsdata.errors import BadFileError, UsageError
from sslsdata.features.embeddings import embed_texts
from sslsdata.messages import Outcome, counted
from sslsdata.models.checkpoints import FORMAT_VERSION, Checkpoint, EvidenceWeights, load_checkpoint
from sslsdata.records import Piece, Span, count_sentences, to_seconds
from sslsdata.runner.workers import Workers, count_gpus
from sslsdata.scorers.cuts import evidence_to_train_from
from sslsdata.scorers.motion import DIGEST
from sslsdata.store.corrections import corrected_spans
from sslsdata.store.files import remove_partials, replacing
from sslsdata.store.keys import key_of
from sslsdata.store.pieces import corpus_key
from sslsdata.store.rejected import read_rejected
from sslsdata.store.workspace import Workspace
from sslsdata.train.examples import Example, Inputs
from sslsdata.train.labelling import Unlabelled
from sslsdata.train.loop import write_curves
from sslsdata.train.options import TrainOptions
from sslsdata.train.run import (
    Metric,
    RunFiles,
    adopt_checkpoint,
    dev_metric,
    discard_damaged,
    labelled_examples,
    save_checkpoint,
    settle_options,
    workspace_inputs,
)
from sslsdata.train.trainer import Trainer, new_network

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


_HELD_OUT_SHARE = 0.1
_HELD_OUT_SENTENCES = (100, 800)


def train_without_labels(workspace: Workspace, options: TrainOptions) -> Outcome:
    every, left_out = pieces_to_train_on(workspace)
    options, start = settle_options(workspace, options)
    if start and not start.network.match:
        raise UsageError(f"{options.init} has no match head, which --no-labels learns with. Train without --init.")
    corrected = corrected_spans(workspace, every)
    known = {piece.piece_id: _known_spans(piece, corrected[piece.piece_id], options) for piece in every}
    broken = {row.video for row in read_rejected(workspace).get("extract-features", ())}
    pieces = [piece.without_labels() for piece in every if _can_teach(piece) and piece.video not in broken]
    if not pieces:
        raise UsageError("The corpus has no captioned video to learn from. `sslsdata status` says what was left out.")
    inputs = workspace_inputs(workspace, pieces, options, start)
    assert inputs.text_model
    texts = (text for piece in pieces for text in piece.texts)
    embedded = embed_texts(workspace, inputs.text_model, texts, gpus=options.gpus)
    pieces, others, evidence_keys = evidence_to_train_from(workspace, pieces, Workers())
    if not pieces:
        raise UsageError(
            "None of the videos can be read, and --no-labels starts from their motion. "
            "If they have moved, run `sslsdata build-benchmark` with their new place."
        )
    train, held_out = _hold_out(pieces, known)

    settings = replace(options, init=start.digest if start else None)
    learnt_from = [
        ([view.key for view in inputs.views[piece.piece_id]], sorted(known[piece.piece_id].items())) for piece in pieces
    ]
    key = key_of(
        "self",
        FORMAT_VERSION,
        DIGEST,
        settings,
        inputs.text_model,
        corpus_key(pieces),
        learnt_from,
        *evidence_keys,
    )
    run = SelfTraining(
        folder=workspace.root / "checkpoints" / f"{options.model}-no-labels-{key[:12]}",
        corpus=Unlabelled(train, held_out, known, inputs, others, default_prior()),
        options=options,
        start=start,
    )
    discard_damaged(workspace, run)
    was_done = run.result.exists()
    self_train(run)
    # A silent checkpoint leaves the cuts to the built-in scorer, which does no harm where there is no other.
    learnt_little = load_checkpoint(run.result).is_silent and bool(workspace.record.checkpoint)
    metric_for = partial(_metric, workspace, run, every)
    places = adopt_checkpoint(workspace, run, options, learnt_little=learnt_little, metric_for=metric_for)
    return embedded + Outcome((*left_out, *_describe(run), *places), computed={"checkpoints": int(not was_done)})


def _metric(workspace: Workspace, run: SelfTraining, every: Sequence[Piece], in_use: Checkpoint) -> Metric:
    """Labels are read only to compare with a model that has learnt from labels."""
    if not in_use.adds_to_builtin:
        with suppress(UsageError):
            return dev_metric(workspace, labelled_examples(workspace, every, "dev"))
    if not in_use.network.match:
        raise UsageError("The dev split has no labels, and without a match head it has no gain to measure.")

    def gain(checkpoint: Checkpoint, inputs: Inputs) -> float:
        corpus = replace(run.corpus, inputs=inputs)
        return corpus.gain_of(checkpoint, corpus.held_out, str(checkpoint.network.device))

    return Metric("gain on held-out videos", run.corpus.held_out, gain)


def _known_spans(piece: Piece, corrected: Mapping[int, Span | None], options: TrainOptions) -> dict[int, Span]:
    is_mixed_in = options.mix_labels and piece.split == "train"
    return dict(Example.from_labels(piece if is_mixed_in else piece.without_labels(), corrected).placed)


def _can_teach(piece: Piece) -> bool:
    """A benchmark's test split stays unseen, so that its scores mean the same as after training with labels."""
    try:
        require_room(piece.texts, piece.frames, piece.cues)
    except BadFileError:
        return False
    return bool(piece.sentences) and not (piece.split == "test" and piece.is_labelled)


def _hold_out(pieces: Sequence[Piece], known: Mapping[str, Mapping[int, Span]]) -> tuple[list[Piece], list[Piece]]:
    """Whole videos, the dev split first and those with known spans last, until they hold enough sentences."""
    total, (least, most) = count_sentences(pieces), _HELD_OUT_SENTENCES
    wanted = min(max(_HELD_OUT_SHARE * total, least), most, total / 3)
    ranked = sorted(pieces, key=lambda piece: (bool(known[piece.piece_id]), piece.split != "dev", key_of(piece.video)))
    held, count = set(), 0
    for piece in ranked:
        if piece.video != ranked[-1].video and (count < 0.9 * wanted or piece.video in held):
            held.add(piece.video)
            count += len(piece.sentences)
    return [piece for piece in pieces if piece.video not in held], [piece for piece in pieces if piece.video in held]


def _gains(run: SelfTraining) -> list[float]:
    """Empty if the curves are lost, which is no reason to train again."""
    try:
        with run.curves.open(encoding="utf-8", newline="") as file:
            return [float(row["held_out_gain"]) for row in csv.DictReader(file)]
    except (FileNotFoundError, KeyError, TypeError, ValueError, csv.Error):
        return []


def _describe(run: SelfTraining) -> list[str]:
    gains = _gains(run)
    hours = to_seconds(sum(piece.frames for piece in run.corpus.train)) / 3600
    lines = [
        f"Trained {run.options.model} without labels on {counted(len(run.corpus.train), 'piece')} ({hours:.1f} h)."
    ]
    if not run.corpus.held_out:
        lines.append("With only one video, none could be held out to judge it.")
    elif gains:
        lines.append(
            f"The best gain on {counted(len(run.corpus.held_out), 'held-out piece')} "
            f"was {max(gains):.2f} nats a sentence, in {counted(len(gains), 'round')}."
        )
    if load_checkpoint(run.result).is_silent:
        lines += [
            f"It learnt little: trusting it takes a gain of {LEAST_GAIN:g} or more over enough held-out sentences.",
            "The checkpoint therefore cuts exactly as the built-in scorer does. More hours of video may change that.",
        ]
    return lines
