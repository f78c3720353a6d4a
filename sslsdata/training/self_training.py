"""Training without labels: align, learn from the surer pairs, and align again.

Held-out videos judge each round without any truth. The gain is how much better the model explains their captions
in the real order than shuffled, in nats for each sentence. A model that knows only signers or topics gains nothing.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch

from sslsdata.errors import SslsdataError
from sslsdata.models.checkpoints import Checkpoint, Weights, load_checkpoint
from sslsdata.models.scoring import score
from sslsdata.progress import track
from sslsdata.records import FRAMES_PER_SECOND, Piece, Span
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers, count_gpus
from sslsdata.segmentation.evidence import Evidence, combined
from sslsdata.segmentation.prior import Calibration, Prior
from sslsdata.store.files import remove_partials, replacing
from sslsdata.training.examples import Example
from sslsdata.training.inputs import Inputs
from sslsdata.training.loop import Trainer, new_network
from sslsdata.training.options import TrainOptions
from sslsdata.training.pseudo_labels import Task, align_task, example_from, explain_task, refit, surer_part
from sslsdata.training.run import RunFiles, save_checkpoint, write_curves

Result = TypeVar("Result")

# Below those that labels would choose, since the model has partly learnt its own errors.
# Its pauses are left out: they are where its teacher put no sentence, which includes signing without captions.
_WEIGHTS = Weights(edge=0.5, pause=0.0, match=0.3, order=0.4)
_CALIBRATION = Calibration(slope=0.8, bias=-0.2)
_SILENT = Weights(edge=0.0, pause=0.0, match=0.0, order=0.0)
_FIRST_MISMATCH = 0.03
LEAST_GAIN = 1.0
_LEAST_TOTAL_GAIN = 50.0
_PATIENCE = 4
# A round with few sure pairs goes over them several times, so that it takes enough steps to learn something.
_SENTENCES_PER_ROUND = 5000
_MAX_REPEATS = 4
_FRAMES_HELD_AT_ONCE = 20 * 3600 * FRAMES_PER_SECOND
_SENTENCES_WORTH_WORKERS = 1000


@dataclass(frozen=True)
class SelfTraining(RunFiles):
    """Pieces have no labels. `known` has the spans that a person gave, by `piece_id` and position.

    `builtin` gives the built-in scorer's evidence, to which the model's is added. `start` is a checkpoint whose
    alignment the first round learns from; without one, that is the built-in scorer's.
    """

    train: Sequence[Piece]
    held_out: Sequence[Piece]
    known: Mapping[str, Mapping[int, Span]]
    inputs: Inputs
    builtin: Callable[[Piece], Evidence]
    prior: Prior
    options: TrainOptions
    start: Checkpoint | None


def self_train(run: SelfTraining) -> None:
    """Does whatever is left of the run, and writes `run.result`."""
    if run.result.exists():
        return
    remove_partials(run.folder)
    device = "cuda:0" if count_gpus(run.options.gpus) else "cpu"
    trainer, teacher, curves = _resume(run, device)
    while not (trainer and (trainer.is_finished or _has_stalled(curves))):
        examples, prior = _label(run, teacher, device)
        surer = [part for part in map(surer_part, examples) if part.placed] or examples
        if not trainer:
            network = run.start.network if run.start else new_network(surer, run.inputs, run.options)
            trainer = Trainer(network, run.inputs, run.options, device=device)
        taught = sum(len(example.placed) for example in surer)
        losses = trainer.train_epoch(surer * min(-(-_SENTENCES_PER_ROUND // max(taught, 1)), _MAX_REPEATS))
        teacher = replace(trainer.checkpoint(surer, prior), weights=_WEIGHTS, adds_to_builtin=True)
        row = {"round": trainer.epochs, "taught": taught, "held_out_gain": _gain(run, teacher, device)}
        _close_round(run, trainer, teacher, curves, row | {f"{name}_loss": loss for name, loss in losses.items()})
    best, gain = load_checkpoint(run.best_so_far), max(row["held_out_gain"] for row in curves)
    if gain >= LEAST_GAIN and gain * _count_sentences(run.held_out) >= _LEAST_TOTAL_GAIN:
        save_checkpoint(replace(best, prior=replace(best.prior, calibration=_CALIBRATION)), run.result)
    else:
        save_checkpoint(replace(best, weights=_SILENT), run.result)
    run.state.unlink()
    run.best_so_far.unlink()


def _resume(run: SelfTraining, device: str) -> tuple[Trainer | None, Checkpoint | None, list[dict[str, float]]]:
    if not run.state.exists():
        return None, run.start, []
    state, best = torch.load(run.state, map_location="cpu", weights_only=True), load_checkpoint(run.best_so_far)
    trainer = Trainer(best.network, run.inputs, run.options, device=device)
    trainer.load_state_dict(state["trainer"])
    print(f"Resuming after round {trainer.epochs}.", file=sys.stderr)
    teacher = replace(best, prior=Prior.from_dict(state["prior"]), window_frames=state["window_frames"])
    return trainer, teacher, state["curves"]


def _close_round(
    run: SelfTraining, trainer: Trainer, model: Checkpoint, curves: list[dict[str, float]], row: dict[str, float]
) -> None:
    if all(row["held_out_gain"] > earlier["held_out_gain"] for earlier in curves):
        save_checkpoint(model, run.best_so_far)
    curves.append(row)
    write_curves(run.curves, curves)
    state: dict[str, Any] = {"trainer": trainer.state_dict(), "curves": curves}
    with replacing(run.state) as temporary:
        torch.save(state | {"prior": asdict(model.prior), "window_frames": model.window_frames}, temporary)
    print(
        f"Round {row['round']}: learnt from {row['taught']:,} sentences, held-out gain {row['held_out_gain']:.2f}",
        file=sys.stderr,
    )


def _has_stalled(curves: Sequence[Mapping[str, float]]) -> bool:
    return len(curves) - 1 - int(np.argmax([row["held_out_gain"] for row in curves])) >= _PATIENCE


def _label(run: SelfTraining, teacher: Checkpoint | None, device: str) -> tuple[list[Example], Prior]:
    first = replace(run.prior, unsigned=_FIRST_MISMATCH, uncaptioned=_FIRST_MISMATCH)
    prior = replace(teacher.prior if teacher else first, calibration=Calibration())

    def pose(piece: Piece) -> Task:
        evidence = _evidence(run, teacher, piece, device) if teacher else run.builtin(piece)
        return Task(piece, run.known[piece.piece_id], evidence, prior)

    alignments = _for_each(align_task, run.train, pose, "Aligning")
    examples = [
        example_from(piece, run.known[piece.piece_id], alignment)
        for piece, alignment in zip(run.train, alignments, strict=True)
    ]
    refitted = refit(run.prior, examples, alignments)
    # Without evidence of which sentence is which, the counts of mismatch only repeat the prior.
    return examples, refitted if teacher else replace(refitted, unsigned=prior.unsigned, uncaptioned=prior.uncaptioned)


def _gain(run: SelfTraining, model: Checkpoint, device: str) -> float:
    def pose(piece: Piece, *, shuffled: bool) -> Task:
        evidence = _evidence(run, model, piece, device)
        if shuffled and evidence.match:
            order = np.random.default_rng(run.options.seed).permutation(len(piece.sentences))
            # Each sentence takes the words of the next in a random cycle, so that none keeps its own.
            evidence = replace(evidence, match=evidence.match.with_words_of(np.roll(order, 1)[np.argsort(order)]))
        return Task(piece, {}, evidence, model.prior)

    real, shuffled = (
        sum(_for_each(explain_task, run.held_out, partial(pose, shuffled=each), "Judging")) for each in (False, True)
    )
    return (real - shuffled) / max(_count_sentences(run.held_out), 1)


def _evidence(run: SelfTraining, model: Checkpoint, piece: Piece, device: str) -> Evidence:
    texts, cues = [sentence.text for sentence in piece.sentences], [sentence.cue for sentence in piece.sentences]
    tokens = run.inputs.sentence_tokens(texts)
    evidence = score(model, run.inputs.features(piece), piece.frames, texts, tokens, cues=cues, device=device)
    return combined(evidence, run.builtin(piece))


def _for_each(
    body: Callable[[Task, Seat], Result], pieces: Sequence[Piece], pose: Callable[[Piece], Task], description: str
) -> list[Result]:
    """The network scores here, and workers align. Only some hours of evidence are held at a time."""
    workers = Workers(None if _count_sentences(pieces) >= _SENTENCES_WORTH_WORKERS else 1)
    finished = (pair for part in _parts(pieces) for pair in run_tasks(body, list(map(pose, part)), workers))
    results = {}
    for task, result in track(finished, description, len(pieces)):
        if isinstance(result, Failure):
            raise SslsdataError(f"{task.piece.piece_id} could not be aligned: {result.reason}")
        results[task.piece.piece_id] = result
    return [results[piece.piece_id] for piece in pieces]


def _parts(pieces: Sequence[Piece]) -> Iterator[list[Piece]]:
    part_of = np.cumsum([piece.frames for piece in pieces]) // _FRAMES_HELD_AT_ONCE
    for part in np.unique(part_of):
        yield [pieces[position] for position in np.flatnonzero(part_of == part)]


def _count_sentences(pieces: Sequence[Piece]) -> int:
    return sum(len(piece.sentences) for piece in pieces)
