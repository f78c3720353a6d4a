"""`train --no-labels`: aligns, learns from the confident pairs, and aligns again."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, partial

import msgspec
import numpy as np
import pandas as pd

from sslsdata.alignment.calibration import Calibration
from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.placement import require_room
from sslsdata.alignment.prior import Prior
from sslsdata.corpus.footage.leaks import pieces_to_train_on
from sslsdata.errors import BadFileError, UsageError
from sslsdata.messages import Outcome, counted, say
from sslsdata.models.checkpoints import CHECKPOINT_FILE, Checkpoint, EvidenceWeights, load_checkpoint
from sslsdata.models.scoring import observe, weigh
from sslsdata.records import Piece, Span, count_sentences
from sslsdata.runner.workers import Workers, own_device
from sslsdata.scorers.cuts import evidence_to_train_from
from sslsdata.scorers.motion import DIGEST
from sslsdata.store.corrections import corrected_spans
from sslsdata.store.keys import key_of
from sslsdata.store.pieces import corpus_key
from sslsdata.store.rejected import read_rejected
from sslsdata.store.workspace import Workspace
from sslsdata.train.examples import Example, Inputs
from sslsdata.train.loop import CURVES, STATE, load_state
from sslsdata.train.options import TrainOptions
from sslsdata.train.pseudo_labels import Unlabelled
from sslsdata.train.regression import first_alignment
from sslsdata.train.run import (
    Metric,
    Run,
    adopt_checkpoint,
    dev_metric,
    inputs_of,
    labelled_examples,
    prepare_run,
    save_checkpoint,
)
from sslsdata.train.trainer import Trainer, new_network

# With no truth to tune them on, these are fixed. The model's pauses are left out: they are wherever its teacher put
# no sentence, which includes signing without captions.
_WEIGHTS = EvidenceWeights(edge=0.5, pause=0.0, match=0.3, order=0.4)
_SILENT = EvidenceWeights(edge=0.0, pause=0.0, match=0.0, order=0.0)
_CALIBRATION = Calibration(slope=0.8, bias=-0.2)
_LEAST_GAIN = 1.0
# On a few minutes of video, a model that gains less mostly repeats its first alignment, faults included.
_LEAST_TOTAL_GAIN = 150.0
_PATIENCE = 2
# A round goes over a small corpus several times, so that it takes enough steps to learn something.
_SENTENCES_PER_ROUND = 12_000
_MAX_PASSES = 6
_HELD_OUT_SHARE = 0.1
_HELD_OUT_SENTENCES = (100, 800)


def train_without_labels(workspace: Workspace, options: TrainOptions) -> Outcome:
    """Self-train from the evidence that the workspace has, or finish doing so, and adopt the result if it is a gain."""
    every, notes = pieces_to_train_on(workspace)
    corrected = corrected_spans(workspace, every)
    known = {piece.piece_id: _known_spans(piece, corrected[piece.piece_id], options) for piece in every}
    broken = {row.video for row in read_rejected(workspace).get("extract-features", ())}
    pieces = [piece.without_labels() for piece in every if _can_teach(piece) and piece.video not in broken]
    if not pieces:
        raise UsageError("The corpus has no captioned video to learn from. `sslsdata status` says what was left out.")
    run = prepare_run(workspace, pieces, options)
    pieces, others, evidence_keys = evidence_to_train_from(workspace, pieces, Workers())
    if not pieces:
        raise UsageError(
            "None of the videos can be read, and --no-labels starts from their motion. "
            "If they have moved, run `sslsdata segment-corpus VIDEOS` with their new place."
        )
    corpus = Unlabelled(*_hold_out(pieces, known), known, others)
    views = [(run.inputs.view_keys(each), sorted(known[each.piece_id].items())) for each in pieces]
    recipe = CHECKPOINT_FILE.version, DIGEST, run.options, run.inputs.text_model
    run = replace(run, key=key_of("self", *recipe, corpus_key(pieces), views, *evidence_keys))
    verb = "Trained" if run.complete(partial(_self_train, run, corpus)) else "Had already trained"
    lines = [f"{verb} {run.options.model} without labels on {counted(len(corpus.train), 'piece')}."]
    with suppress(OSError, KeyError, ValueError):  # Lost curves are no reason to train again.
        gain, held = pd.read_csv(run.folder / CURVES)["held_out_gain"].max(), len(corpus.held_out)
        lines += [f"The best gain on {counted(held, 'held-out piece')} was {gain:.2f} nats a sentence."] * bool(held)
    if is_silent := load_checkpoint(run.result).is_silent:
        lack = f"it takes a gain of {_least_gain(corpus):.2f}" if corpus.held_out else "no video could be held out"
        lines.append(f"It learnt little, and cannot be trusted: {lack}. More videos may change that.")
    return Outcome((*notes, *lines)) + adopt_checkpoint(run, is_silent, partial(_metric, run, corpus, every))


def _self_train(run: Run, corpus: Unlabelled) -> Checkpoint:
    """Return the round with the best gain on held-out videos. A checkpoint of --init makes the first alignment."""
    options, inputs, device = run.options, run.inputs, own_device(run.options.gpus)
    model, state = run.start, load_state(run.folder / STATE)
    if state:
        latest = {"prior": msgspec.convert(state["prior"], Prior), "window_frames": state["window_frames"]}
        model = replace(load_checkpoint(run.best_so_far), **latest)
    stride = model.network.architecture.stride if model else options.stride or inputs.spec.stride
    first = cache(partial(first_alignment, corpus, inputs, stride))
    trainer = Trainer(model.network if model else new_network(first()[0], inputs, options), inputs, options, device)
    trainer.resume(state)
    passes = min(-(-_SENTENCES_PER_ROUND // count_sentences(corpus.train)), _MAX_PASSES)
    gains = [row["held_out_gain"] for row in trainer.curves]
    while trainer.progress() < 1 and (not gains or len(gains) - np.argmax(gains) <= _PATIENCE):
        # A model that cannot yet tell sentences apart would only make the alignment worse.
        if model and (not gains or gains[-1] >= _least_gain(corpus)):
            examples, prior = corpus.label(partial(_score, model, inputs), model.prior)
        else:
            examples, prior = first()
        losses = trainer.train_epoch(examples * passes)
        model = replace(trainer.checkpoint(examples, prior), weights=_WEIGHTS, adds_to_builtin=True)
        gain = _gain(model, inputs, corpus, corpus.held_out)
        if all(gain > earlier for earlier in gains):
            save_checkpoint(model, run.best_so_far)
        gains.append(gain)
        row = {"round": trainer.epochs, "held_out_gain": gain, **losses}
        trainer.save(run.folder, row, prior=asdict(prior), window_frames=model.window_frames)
        say(f"Round {trainer.epochs}: gain on held-out videos {gain:.2f}", err=True)
    return _calibrated(load_checkpoint(run.best_so_far, device), max(gains), inputs, corpus)


def _score(model: Checkpoint, inputs: Inputs, piece: Piece, texts: Sequence[str] = ()) -> Evidence:
    tokens = inputs.sentence_tokens(texts or piece.texts)
    return weigh(observe(model, piece, inputs.features(piece), tokens), model.weights)


def _gain(model: Checkpoint, inputs: Inputs, corpus: Unlabelled, pieces: Sequence[Piece]) -> float:
    """Return how much better the captions fit in their real order than shuffled, in nats for each sentence.

    A model that knows only signers or topics gains nothing.
    """
    real = partial(_score, model, inputs)

    def shuffled(piece: Piece) -> Evidence:
        # Each sentence takes the words of its neighbour in a random cycle, so that none keeps its own.
        cycle = np.random.default_rng(0).permutation(len(piece.sentences))
        texts = [piece.sentences[at].text for at in np.roll(cycle, 1)[np.argsort(cycle)]]
        return replace(real(piece), content=real(piece, texts).content)

    lead = corpus.log_likelihood(pieces, real, model.prior) - corpus.log_likelihood(pieces, shuffled, model.prior)
    return lead / max(count_sentences(pieces), 1)


def _least_gain(corpus: Unlabelled) -> float:
    return max(_LEAST_GAIN, _LEAST_TOTAL_GAIN / max(count_sentences(corpus.held_out), 1))


def _calibrated(model: Checkpoint, held_out_gain: float, inputs: Inputs, corpus: Unlabelled) -> Checkpoint:
    """A model gains more on the videos that it has overfitted, so its log-odds shrink by that ratio."""
    if held_out_gain < _least_gain(corpus):
        return replace(model, weights=_SILENT)
    seen = corpus.train[:: max(count_sentences(corpus.train) // count_sentences(corpus.held_out), 1)]
    ratio = held_out_gain / max(_gain(model, inputs, corpus, seen), held_out_gain)
    calibration = replace(_CALIBRATION, slope=ratio * _CALIBRATION.slope)
    return replace(model, prior=replace(model.prior, calibration=calibration))


def _metric(run: Run, corpus: Unlabelled, every: Sequence[Piece], in_use: Checkpoint) -> Metric:
    """Labels are read only to compare with a model that has learnt from labels."""
    if not in_use.adds_to_builtin:
        with suppress(UsageError):
            return dev_metric(run, labelled_examples(run.workspace, every, "dev"))
    if not in_use.network.match:
        raise UsageError("The dev split has no labels, and without a match head it has no gain to measure.")
    pieces = corpus.held_out
    return "gain on held-out videos", lambda model: _gain(model, inputs_of(run, model, pieces), corpus, pieces)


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
