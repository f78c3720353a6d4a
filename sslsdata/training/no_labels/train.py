"""`train --no-labels`: chooses the videos, makes what the first alignment needs, and says what was learnt."""

import csv
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sslsdata.corrections.log import corrected_spans
from sslsdata.errors import BadFileError, UsageError
from sslsdata.evidence.motion import builtin_scores
from sslsdata.models.checkpoints import FORMAT_VERSION, Checkpoint, load_checkpoint
from sslsdata.outcome import Outcome, counted
from sslsdata.records import Piece, Span, count_sentences, to_seconds
from sslsdata.runner.workers import Workers
from sslsdata.segmentation.builtin import builtin_digest, builtin_prior
from sslsdata.segmentation.placement import require_room
from sslsdata.stages.embed.stage import embed_texts
from sslsdata.store.keys import key_of
from sslsdata.store.pieces import corpus_key, read_pieces
from sslsdata.store.rejected import read_rejected
from sslsdata.store.workspace import Workspace
from sslsdata.training.adoption import Yardstick, adopt_checkpoint, dev_yardstick
from sslsdata.training.damage import discard_damaged
from sslsdata.training.examples import Example
from sslsdata.training.inputs import Inputs
from sslsdata.training.no_labels.labelling import Unlabelled
from sslsdata.training.no_labels.rounds import LEAST_GAIN, SelfTraining, self_train
from sslsdata.training.options import TrainOptions
from sslsdata.training.plan import labelled_examples, settle_options, workspace_inputs

_HELD_OUT_SHARE = 0.1
_HELD_OUT_SENTENCES = (100, 800)


def train_without_labels(workspace: Workspace, options: TrainOptions) -> Outcome:
    every = read_pieces(workspace)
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
    pieces, builtin = builtin_scores(workspace, pieces, Workers())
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
    key = key_of("self", FORMAT_VERSION, builtin_digest(), settings, inputs.text_model, corpus_key(pieces), learnt_from)
    run = SelfTraining(
        folder=workspace.root / "checkpoints" / f"{options.model}-no-labels-{key[:12]}",
        corpus=Unlabelled(train, held_out, known, inputs, builtin, builtin_prior()),
        options=options,
        start=start,
    )
    discard_damaged(workspace, run)
    was_done = run.result.exists()
    self_train(run)
    # A silent checkpoint leaves the cuts to the built-in scorer, which does no harm where there is no other.
    learnt_little = load_checkpoint(run.result).is_silent and bool(workspace.record.checkpoint)
    yardstick_for = partial(_yardstick, workspace, run, every)
    places = adopt_checkpoint(workspace, run, options, learnt_little=learnt_little, yardstick_for=yardstick_for)
    return embedded + Outcome((*_describe(run), *places), computed={"checkpoints": int(not was_done)})


def _yardstick(workspace: Workspace, run: SelfTraining, every: Sequence[Piece], in_use: Checkpoint) -> Yardstick:
    """Labels are read only to compare with a model that has learnt from labels."""
    if not in_use.adds_to_builtin:
        with suppress(UsageError):
            return dev_yardstick(workspace, labelled_examples(workspace, every, "dev"))
    if not in_use.network.match:
        raise UsageError("The dev split has no labels, and without a match head it has no gain to measure.")

    def gain(checkpoint: Checkpoint, inputs: Inputs) -> float:
        corpus = replace(run.corpus, inputs=inputs)
        return corpus.gain_of(checkpoint, corpus.held_out, str(checkpoint.network.device))

    return Yardstick("gain on held-out videos", run.corpus.held_out, gain)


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
