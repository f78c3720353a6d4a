"""A training run: checks its inputs, trains with labels, and decides whether the workspace adopts the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sslsdata.alignment.calibration import Calibration
from sslsdata.alignment.evidence import added
from sslsdata.alignment.prior import Prior, default_prior, fit_prior
from sslsdata.corpus.footage.leaks import pieces_to_train_on
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.features.embeddings import text_model_of
from sslsdata.features.extract import ensure_features
from sslsdata.messages import Outcome, counted, say, shell_words
from sslsdata.models.checkpoints import CHECKPOINT_FILE, FILE_IN_FOLDER, Checkpoint, checkpoint_bytes, load_checkpoint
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
from sslsdata.train.loop import CURVES, STATE, load_state, train_together
from sslsdata.train.options import TrainOptions
from sslsdata.train.trainer import Trainer, new_network
from sslsdata.train.tuning import judge, judge_blind, observe_examples, place, rough_weights, tune

# On fewer, the 95% interval of an accuracy is more than 20 points to each side.
LEAST_DEV_SENTENCES = 20

# Its name, and a function that scores any checkpoint on the same held-out pieces. Higher is better.
Metric = tuple[str, Callable[[Checkpoint], float]]


@dataclass(frozen=True)
class Run:
    """`start` is the checkpoint of --init. `key` is a hash of the data and the options, and names the run's folder."""

    workspace: Workspace
    options: TrainOptions
    start: Checkpoint | None
    inputs: Inputs
    key: str = ""

    @property
    def folder(self) -> Path:
        kind = "-no-labels" if self.options.no_labels else ""
        return self.workspace.root / "checkpoints" / f"{self.options.model}{kind}-{self.key[:12]}"

    @property
    def result(self) -> Path:
        return self.folder / FILE_IN_FOLDER

    @property
    def best_so_far(self) -> Path:
        return self.folder / "best-so-far.safetensors"

    def complete(self, train: Callable[[], Checkpoint]) -> bool:
        """Unless there is a sound `result`, call `train`, which resumes, and save that. Return whether it did."""
        if is_sound_checkpoint(self.workspace, self.result):
            return False
        if not looks_whole(self.best_so_far):
            (self.folder / STATE).unlink(missing_ok=True)
        remove_partials(self.folder)
        try:
            save_checkpoint(train(), self.result)
        except SslsdataError as error:
            if self.best_so_far.exists():
                raise SslsdataError(f"{error} The last good checkpoint is {self.best_so_far}.") from None
            raise
        with Checksums(self.workspace, "checkpoints") as checksums:
            checksums.note(checksums.name_of(self.result))
        (self.folder / STATE).unlink()
        self.best_so_far.unlink()
        return True


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(checkpoint_bytes(checkpoint))


def prepare_run(workspace: Workspace, pieces: Sequence[Piece], options: TrainOptions) -> Run:
    """Return a run on these pieces, with what the options leave open filled in. It has no key yet."""
    count_gpus(options.gpus)
    CHECKPOINT_FILE.require_free(options.out)
    if not options.init:
        with open_table(workspace.root / "pieces.parquet") as table:
            options = replace(options, label_scheme=options.label_scheme or metadata_of(table)["label_scheme"])
        reads_text = options.text and (options.match_head or options.model == "signbd")
        text_model = text_model_of(workspace) if reads_text else None
        return Run(workspace, options, None, open_inputs(current_features(workspace), pieces, text_model, options.gpus))
    start = load_checkpoint(options.init)
    if options.no_labels and not start.network.match:
        raise UsageError(f"{options.init} has no match head, which --no-labels learns with. Train without --init.")
    ensure_features(workspace, start.features, pieces, Workers(gpus=options.gpus))
    if not (store := FeatureStore(workspace, start.features)).index():
        raise UsageError(
            f"{options.init} was trained on other features than the workspace's: "
            f"{describe_features(start.features)}. Import those, or train without --init."
        )
    scheme = options.label_scheme or str(start.label_scheme)
    # With its digest in place of its path, the run's key is the same wherever the file lies.
    options = replace(options, init=start.digest, model=start.network.architecture.model, label_scheme=scheme)
    return Run(workspace, options, start, open_inputs(store, pieces, start.text_model, options.gpus))


def train_with_labels(workspace: Workspace, options: TrainOptions) -> Outcome:
    """Train on the train split, or finish doing so, and adopt the checkpoint if dev shows that it is a gain."""
    pieces, notes = pieces_to_train_on(workspace)
    train, dev = (labelled_examples(workspace, pieces, split) for split in ("train", "dev"))
    run = plan_run(workspace, train, dev, options)
    is_new = run.complete(partial(fit, run, train, dev))
    checkpoint = load_checkpoint(run.result)
    observed = observe_examples(checkpoint, dev, run.inputs)
    own, blind = judge(dev, place(dev, observed, checkpoint.weights, checkpoint.prior)), judge_blind(dev)
    lines = [f"{'Trained' if is_new else 'Had already trained'} {run.options.model} on {counted(len(train), 'piece')}."]
    if is_refused := own.sentences < LEAST_DEV_SENTENCES:
        lines.append(
            f"It cannot be judged: the dev split has {counted(own.sentences, 'labelled sentence')}, "
            f"and that takes {LEAST_DEV_SENTENCES}. {_how_to_label(pieces, dev, 'dev')}"
        )
    else:
        lines.append(
            f"On dev ({counted(own.sentences, 'sentence')}), which chose the epoch and the weights: "
            f"pair@50 {own.pair_accuracy_50:.1f} (blind {blind.pair_accuracy_50:.1f}), "
            f"pair@75 {own.pair_accuracy_75:.1f} (blind {blind.pair_accuracy_75:.1f})."
        )
        if is_refused := own.mean_iou <= blind.mean_iou:
            lines.append("That is no better than the blind baseline, so it probably needs more labelled video.")
    return Outcome((*notes, *lines)) + adopt_checkpoint(run, is_refused, lambda _: dev_metric(run, dev))


def plan_run(workspace: Workspace, train: Sequence[Example], dev: Sequence[Example], options: TrainOptions) -> Run:
    run = prepare_run(workspace, [example.piece for example in (*train, *dev)], options)
    data = examples_key(train, run.inputs), examples_key(dev, run.inputs)
    return replace(run, key=key_of("train", CHECKPOINT_FILE.version, run.options, run.inputs.text_model, *data))


def examples_key(examples: Sequence[Example], inputs: Inputs) -> str:
    views = [inputs.view_keys(example.piece) for example in examples]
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


def fit(run: Run, train: Sequence[Example], dev: Sequence[Example]) -> Checkpoint:
    """Return the epoch that is best on dev, with its evidence weights and its calibration tuned there."""
    train_together(partial(_train, run, train, dev), gpus=run.options.gpus, processes=run.options.processes)
    best = load_checkpoint(run.best_so_far, own_device(run.options.gpus))
    return tune(best, dev, observe_examples(best, dev, run.inputs))


def _train(run: Run, train: Sequence[Example], dev: Sequence[Example], device: str) -> None:
    # A model can tell when a caption is unsigned, so it need not be as wary of that as the built-in scorer.
    unfitted = replace(default_prior(), unsigned=Prior.unsigned, uncaptioned=Prior.uncaptioned)
    base = replace(run.start.prior if run.start else unfitted, calibration=Calibration())
    prior = fit_prior([example.timed_text for example in train if all(example.spans)], base)
    network = run.start.network if run.start else new_network(train, run.inputs, run.options)
    trainer = Trainer(network, run.inputs, run.options, device=device)
    trainer.resume(load_state(run.folder / STATE))
    for losses in trainer.epochs_of(partial(trainer.train_epoch, train)):
        checkpoint = trainer.checkpoint(train, prior)
        weights, scores = rough_weights(dev, observe_examples(checkpoint, dev, run.inputs), prior)
        row = {"epoch": trainer.epochs, "cpu_seconds": trainer.cpu_seconds, **losses}
        row |= {"dev_pair_50": scores.pair_accuracy_50, "dev_pair_75": scores.pair_accuracy_75}
        row["dev_mean_iou"] = scores.mean_iou
        if all(_dev_score(row) > _dev_score(earlier) for earlier in trainer.curves):
            save_checkpoint(replace(checkpoint, weights=weights), run.best_so_far)
        trainer.save(run.folder, row)
        on_dev = f"dev pair@50 {scores.pair_accuracy_50:.1f}, pair@75 {scores.pair_accuracy_75:.1f}"
        say(f"Epoch {trainer.epochs}: loss {sum(losses.values()):.3f}, {on_dev}", err=True)


def _dev_score(row: dict[str, float]) -> tuple[float, float]:
    return row["dev_pair_50"] + row["dev_pair_75"], row["dev_mean_iou"]


def inputs_of(run: Run, checkpoint: Checkpoint, pieces: Sequence[Piece]) -> Inputs:
    """Open what another checkpoint reads, which need not be the run's own features and text model."""
    store = FeatureStore(run.workspace, checkpoint.features)
    return open_inputs(store, pieces, checkpoint.text_model, run.options.gpus)


def dev_metric(run: Run, dev: Sequence[Example]) -> Metric:
    """Return the mean IoU on these examples, as `segment-corpus` would cut them."""
    if sum(len(example.placed) for example in dev) < LEAST_DEV_SENTENCES:
        raise UsageError("The dev split has too few labels.")
    pieces = [example.piece for example in dev]

    def score(checkpoint: Checkpoint) -> float:
        observed = observe_examples(checkpoint, dev, inputs_of(run, checkpoint, pieces))
        evidence = [weigh(each, checkpoint.weights) for each in observed]
        if checkpoint.adds_to_builtin:
            scored, others, _ = evidence_to_train_from(run.workspace, pieces, Workers(gpus=0))
            if len(scored) < len(pieces):
                raise UsageError("Some videos of the dev split cannot be read.")
            evidence = [added([own, others(at)], stride=own.stride) for own, at in zip(evidence, pieces, strict=True)]
        return judge(dev, place(dev, evidence, None, checkpoint.prior)).mean_iou

    return "mean IoU on dev", score


def adopt_checkpoint(run: Run, is_refused: bool, metric_for: Callable[[Checkpoint], Metric]) -> Outcome:
    """Make the result the workspace's checkpoint, unless it is refused or worse. Return the closing lines.

    `metric_for` takes the checkpoint in use, and returns the metric by which to compare the two.
    """
    workspace, device, lines = run.workspace, own_device(run.options.gpus), []
    in_use, new = workspace.record.checkpoint, load_checkpoint(run.result, device)
    if in_use and not is_refused:
        try:
            if is_damaged_checkpoint(workspace, in_use):
                raise UsageError("It is damaged.")
            if (old := load_checkpoint(in_use, device)).digest != new.digest and not old.is_silent:
                title, score = metric_for(old)
                is_refused = (after := score(new)) < (before := score(old))
                lines.append(f"Its {title} is {after:.3f}, against {before:.3f} for the checkpoint in use.")
        except SslsdataError as error:
            lines.append(f"It takes the place of {in_use}, with which it could not be compared: {error}")
    path = Path(run.options.out).expanduser().resolve() if run.options.out else run.result
    if is_refused and str(path) == in_use:
        path = run.result
    if path != run.result:
        with replacing(path) as temporary:
            temporary.write_bytes(run.result.read_bytes())
    lines += [f"Checkpoint:  {workspace.shown(path)}", f"Curves:      {workspace.shown(run.folder / CURVES)}"]
    if not is_refused or str(path) == in_use:
        workspace.remember(checkpoint=str(path))
        return Outcome(tuple(lines), next_step=f"Next, cut with it: {workspace.command('segment-corpus')}")
    command = workspace.command(f"segment-corpus --checkpoint {shell_words(workspace.shown(path))}")
    trial = "" if new.is_silent else f" To try it all the same: {command}"
    return Outcome(tuple(lines), next_step=f"The workspace does not use this checkpoint.{trial}")
