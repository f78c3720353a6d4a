"""A training run: checks its inputs, trains with labels, and decides whether the workspace adopts the result."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sslsdata.alignment.calibration import Calibration
from sslsdata.alignment.evidence import added
from sslsdata.alignment.prior import Prior, default_prior, fit_prior
from sslsdata.corpus.footage.leaks import pieces_to_train_on
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.features.backbone import BACKBONES
from sslsdata.features.embeddings import embed_texts, text_model_of
from sslsdata.features.extract import can_extract, extract_features
from sslsdata.messages import Outcome, counted, say, shell_words
from sslsdata.models.checkpoints import (
    CHECKPOINT_FILE,
    FORMAT_VERSION,
    Checkpoint,
    checkpoint_bytes,
    find_checkpoint,
    load_checkpoint,
)
from sslsdata.models.scoring import weigh
from sslsdata.records import Piece
from sslsdata.runner.workers import Workers, count_gpus, own_device
from sslsdata.scorers.cuts import evidence_to_train_from
from sslsdata.store.checksums import Checksums, is_damaged_checkpoint, is_sound_checkpoint, looks_whole
from sslsdata.store.corrections import corrected_spans
from sslsdata.store.features import FeatureStore, current_features, describe_features
from sslsdata.store.files import remove_partials, replacing
from sslsdata.store.keys import key_of
from sslsdata.store.parquet import metadata_of, open_table
from sslsdata.store.workspace import Workspace
from sslsdata.train.examples import Example, Inputs, open_inputs
from sslsdata.train.loop import (
    DivergedError,
    load_state,
    train_together,
)
from sslsdata.train.options import TrainOptions
from sslsdata.train.trainer import Trainer, new_network
from sslsdata.train.tuning import align_examples, judge, judge_blind, observe_examples, place, rough_weights, tune

# On fewer, the 95% interval of an accuracy is more than 20 points to each side.
LEAST_DEV_SENTENCES = 20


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


def train_with_labels(workspace: Workspace, options: TrainOptions) -> Outcome:
    """Train on the train split, or finish doing so, and adopt the checkpoint if dev shows that it is a gain."""
    pieces, notes = pieces_to_train_on(workspace)
    run = plan_run(workspace, pieces, options)
    embedded = embed_examples(workspace, run, [*run.train, *run.dev])
    is_new = complete(workspace, run)
    checkpoint = load_checkpoint(run.result)
    observed = observe_examples(checkpoint, run.dev, run.inputs)
    dev = judge(run.dev, align_examples(run.dev, observed, checkpoint.weights, checkpoint.prior))
    blind = judge_blind(run.dev)
    lines = [
        f"{'Trained' if is_new else 'Had already trained'} {run.options.model} on {counted(len(run.train), 'piece')}."
    ]
    if is_refused := dev.sentences < LEAST_DEV_SENTENCES:
        lines.append(
            f"It cannot be judged: the dev split has {counted(dev.sentences, 'labelled sentence')}, "
            f"and that takes {LEAST_DEV_SENTENCES}. {_how_to_label(pieces, run.dev, 'dev')}"
        )
    else:
        lines.append(
            f"On dev ({counted(dev.sentences, 'sentence')}), which chose the epoch and the weights: "
            f"pair@50 {dev.pair_accuracy_50:.1f} (blind {blind.pair_accuracy_50:.1f}), "
            f"pair@75 {dev.pair_accuracy_75:.1f} (blind {blind.pair_accuracy_75:.1f})."
        )
        if is_refused := dev.mean_iou <= blind.mean_iou:
            lines.append("That is no better than the blind baseline, so it probably needs more labelled video.")
    lines += adopt_checkpoint(
        workspace, run, run.options, learnt_little=is_refused, metric_for=lambda _: dev_metric(workspace, run.dev)
    )
    return embedded + Outcome((*notes, *lines), computed={"checkpoints": int(is_new)})


def plan_run(workspace: Workspace, pieces: Sequence[Piece], options: TrainOptions) -> Run:
    """Check that the workspace can be trained on, before anything slow begins, and return the run."""
    train, dev = labelled_examples(workspace, pieces, "train"), labelled_examples(workspace, pieces, "dev")
    options, start = settle_options(workspace, options)
    inputs = workspace_inputs(workspace, [example.piece for example in train + dev], options, start)
    # A model can tell when a caption is unsigned, so it need not be as wary of that as the built-in scorer.
    unfitted = replace(default_prior(), unsigned=Prior.unsigned, uncaptioned=Prior.uncaptioned)
    base = replace(start.prior if start else unfitted, calibration=Calibration())
    prior = fit_prior([example.timed_text for example in train if all(example.spans)], base)
    settings = replace(options, init=start.digest if start else None)
    key = key_of(
        "train", FORMAT_VERSION, settings, inputs.text_model, examples_key(train, inputs), examples_key(dev, inputs)
    )
    return Run(
        train, dev, inputs, prior, options, folder=workspace.root / "checkpoints" / f"{options.model}-{key[:12]}"
    )


def examples_key(examples: Sequence[Example], inputs: Inputs) -> str:
    views = [[view.key for view in inputs.views[example.piece.piece_id]] for example in examples]
    return key_of("examples", views, [(example.piece.sentences, example.spans) for example in examples])


def labelled_examples(workspace: Workspace, pieces: Sequence[Piece], split: str) -> list[Example]:
    """Return the pieces of a split that have a label or a reviewed pair. Give all the pieces of the corpus."""
    corrected = corrected_spans(workspace, pieces)
    examples = [Example.from_labels(piece, corrected[piece.piece_id]) for piece in pieces]
    if not (examples := [example for example in examples if example.placed]):
        raise UsageError(
            f"The corpus has no labels, only captions. Run {workspace.command('train --no-labels')}. "
            "If the captions' times are the true times of the signing, give `build-benchmark` --labelled instead."
        )
    if chosen := [example for example in examples if example.piece.split == split]:
        return chosen
    raise UsageError(
        f"The {split} split is empty: all {counted(sum(len(each.placed) for each in examples), 'sentence')} with "
        f"labels or reviewed times are in other splits. {_how_to_label(pieces, [], split)}"
    )


def _how_to_label(pieces: Sequence[Piece], labelled: Sequence[Example], split: str) -> str:
    """Return advice that names only videos of the split with sentences that nobody has labelled or reviewed."""
    done = {each.piece.piece_id for each in labelled if len(each.placed) == len(each.spans)}
    if others := [piece.video for piece in pieces if piece.split == split and piece.piece_id not in done]:
        return f"Review pairs of videos in {split}, such as {others[0]}. --no-labels needs none of those."
    return f"Add recordings, or move some to {split} with --splits."


def settle_options(workspace: Workspace, options: TrainOptions) -> tuple[TrainOptions, Checkpoint | None]:
    """Return the options with what they leave open filled in, and the checkpoint to start from."""
    count_gpus(options.gpus)
    if options.out:
        _require_free(Path(options.out).expanduser())
    if not options.init:
        with open_table(workspace.root / "pieces.parquet") as table:
            return replace(options, label_scheme=options.label_scheme or metadata_of(table)["label_scheme"]), None
    path = find_checkpoint(options.init).resolve()
    start = load_checkpoint(path)
    scheme = options.label_scheme or str(start.label_scheme)
    return replace(options, init=str(path), model=start.network.architecture.model, label_scheme=scheme), start


def workspace_inputs(
    workspace: Workspace, pieces: Sequence[Piece], options: TrainOptions, start: Checkpoint | None
) -> Inputs:
    """Open the current features, or those that `start` reads, and the embeddings, which may not be made yet."""
    if not start:
        text_model = text_model_of(workspace) if options.reads_text else None
        return open_inputs(current_features(workspace), pieces, text_model)
    if start.features != workspace.record.features:
        if start.features.backbone not in BACKBONES or not can_extract(start.features.backbone, pieces):
            raise UsageError(
                f"{options.init} was trained on other features than the workspace's: "
                f"{describe_features(start.features)}. Import those, or train without --init."
            )
        extract_features(workspace, start.features, Workers(gpus=options.gpus), make_current=False)
    return open_inputs(FeatureStore(workspace, start.features), pieces, start.text_model)


def _require_free(out: Path) -> None:
    if out.exists() and CHECKPOINT_FILE.describe(out) is None:
        kind = "a folder" if out.is_dir() else "a file that is not a checkpoint"
        raise UsageError(f"--out {out} is {kind}. Name a new file, such as {out.parent / 'my-model.safetensors'}.")
    if blocking := next((parent for parent in out.parents if parent.is_file()), None):
        raise UsageError(f"--out {out} cannot be written, because {blocking} is a file.")


def embed_examples(workspace: Workspace, run: Run, examples: Iterable[Example]) -> Outcome:
    texts = (text for example in examples for text in example.piece.texts)
    model = run.inputs.text_model
    return embed_texts(workspace, model, texts, gpus=run.options.gpus) if model else Outcome()


def complete(workspace: Workspace, run: Run) -> bool:
    """Do whatever is left of the run, and write `run.result`. Return whether anything was left."""
    discard_damaged(workspace, run)
    if run.result.exists():
        return False
    remove_partials(run.folder)
    train_together(partial(_train, run), gpus=run.options.gpus, processes=run.options.processes)
    best = load_checkpoint(run.best_so_far)
    best.network.to(own_device(run.options.gpus))
    save_checkpoint(tune(best, run.dev, observe_examples(best, run.dev, run.inputs)), run.result)
    run.state.unlink()
    run.best_so_far.unlink()
    return True


def _train(run: Run, device: str, is_first: bool) -> None:
    options = run.options
    network = load_checkpoint(options.init).network if options.init else new_network(run.train, run.inputs, options)
    trainer = Trainer(network, run.inputs, options, device=device)
    trainer.resume(load_state(run.state))
    while not trainer.is_finished:
        try:
            losses = trainer.train_epoch(run.train)
        except DivergedError as error:
            kept = f"The last good checkpoint is {run.best_so_far}." if run.best_so_far.exists() else ""
            raise DivergedError(f"{error} {kept}".strip()) from None
        if is_first:
            _close_epoch(run, trainer, losses)


def _close_epoch(run: Run, trainer: Trainer, losses: dict[str, float]) -> None:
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
    if all(_dev_score(row) > _dev_score(earlier) for earlier in trainer.curves):
        save_checkpoint(replace(checkpoint, weights=weights), run.best_so_far)
    trainer.save(run.folder, row)
    on_dev = f"dev pair@50 {dev.pair_accuracy_50:.1f}, pair@75 {dev.pair_accuracy_75:.1f}"
    say(f"Epoch {trainer.epochs}: loss {sum(losses.values()):.3f}, {on_dev}", err=True)


def _dev_score(row: dict[str, float]) -> tuple[float, float]:
    return row["dev_pair_50"] + row["dev_pair_75"], row["dev_mean_iou"]


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(checkpoint_bytes(checkpoint))


def discard_damaged(workspace: Workspace, run: RunFiles) -> None:
    """Remove a run's result or state if it is damaged, so that it is trained again."""
    if not is_sound_checkpoint(workspace, run.result):
        with Checksums(workspace, "checkpoints") as checksums:
            checksums.remove(checksums.name_of(run.result))
    if run.state.exists() and not (load_state(run.state) and looks_whole(run.best_so_far)):
        run.state.unlink()


@dataclass(frozen=True)
class Metric:
    """Scores any checkpoint on the same held-out `pieces`, given its own inputs for them. Higher is better."""

    title: str
    pieces: Sequence[Piece]
    score: Callable[[Checkpoint, Inputs], float]


def dev_metric(workspace: Workspace, dev: Sequence[Example]) -> Metric:
    """Return the mean IoU on these examples, as `segment-corpus` would cut them."""
    if sum(len(example.placed) for example in dev) < LEAST_DEV_SENTENCES:
        raise UsageError("The dev split has too few labels.")
    pieces = [example.piece for example in dev]

    def score(checkpoint: Checkpoint, inputs: Inputs) -> float:
        evidence = [weigh(each, checkpoint.weights) for each in observe_examples(checkpoint, dev, inputs)]
        if checkpoint.adds_to_builtin:
            scored, others, _ = evidence_to_train_from(workspace, pieces, Workers(gpus=0))
            if len(scored) < len(pieces):
                raise UsageError("Some videos of the dev split cannot be read.")
            evidence = [
                added([own, others(piece)], stride=own.stride) for own, piece in zip(evidence, pieces, strict=True)
            ]
        return judge(dev, place(dev, evidence, checkpoint.prior)).mean_iou

    return Metric("mean IoU on dev", pieces, score)


def adopt_checkpoint(
    workspace: Workspace,
    run: RunFiles,
    options: TrainOptions,
    *,
    learnt_little: bool,
    metric_for: Callable[[Checkpoint], Metric],
) -> list[str]:
    """Make the result the workspace's checkpoint, unless it learnt little or is worse. Return the closing lines.

    `metric_for` takes the checkpoint in use, and returns the metric by which to compare the two.
    """
    # This notes its checksum.
    is_sound_checkpoint(workspace, run.result)
    in_use, path = workspace.record.checkpoint, Path(options.out).expanduser().resolve() if options.out else run.result
    is_adopted, lines = not learnt_little, list[str]()
    if in_use and is_adopted:
        try:
            is_adopted, lines = _compare(workspace, load_checkpoint(run.result), in_use, metric_for, options.gpus)
        except SslsdataError as error:
            lines = [f"It takes the place of {in_use}, with which it could not be compared: {error}"]
    if not is_adopted and str(path) == in_use:
        path = run.result
    if path != run.result:
        with replacing(path) as temporary:
            shutil.copyfile(run.result, temporary)
    lines += [f"Checkpoint:  {workspace.shown(path)}", f"Curves:      {workspace.shown(run.curves)}"]
    command = shell_words("sslsdata", "segment-corpus", "-w", workspace.shown())
    if is_adopted or str(path) == in_use:
        workspace.remember(checkpoint=str(path))
        return [*lines, f"Next:        {command}"]
    return [
        *lines,
        f"The workspace keeps {workspace.shown(in_use) if in_use else 'the built-in scorer'}. To try the new model:",
        f"  {command} --checkpoint {shell_words(workspace.shown(path))}",
    ]


def _compare(
    workspace: Workspace,
    new: Checkpoint,
    in_use: str,
    metric_for: Callable[[Checkpoint], Metric],
    gpus: int | None,
) -> tuple[bool, list[str]]:
    if is_damaged_checkpoint(workspace, in_use):
        raise UsageError("It is damaged.")
    old = load_checkpoint(in_use)
    if old.digest == new.digest or old.is_silent:
        return True, []
    metric = metric_for(old)

    def score(checkpoint: Checkpoint) -> float:
        pieces, model = metric.pieces, checkpoint.text_model
        inputs = open_inputs(FeatureStore(workspace, checkpoint.features), pieces, model)
        if model:
            embed_texts(workspace, model, (text for piece in pieces for text in piece.texts), gpus=gpus)
        checkpoint.network.to(own_device(gpus))
        return metric.score(checkpoint, inputs)

    before, after = score(old), score(new)
    return after >= before, [f"Its {metric.title} is {after:.3f}, against {before:.3f} for the checkpoint in use."]
