"""Checks that a workspace can be trained on, before anything slow begins, and says what the run will be."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sslsdata.alignment.prior import Calibration, Prior, fit_prior
from sslsdata.errors import UsageError
from sslsdata.models.architecture import DEFAULT_TEXT_MODEL
from sslsdata.models.checkpoints import CHECKPOINT_FILE, FORMAT_VERSION, Checkpoint, find_checkpoint, load_checkpoint
from sslsdata.records import Piece
from sslsdata.runner.workers import count_gpus
from sslsdata.scorers.motion import builtin_prior
from sslsdata.store.corrections import corrected_spans
from sslsdata.store.features import current_features
from sslsdata.store.keys import key_of
from sslsdata.store.parquet import metadata_of, open_table
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace
from sslsdata.train.examples import Example, Inputs, open_inputs
from sslsdata.train.options import TrainOptions
from sslsdata.train.run import Run


def plan_run(workspace: Workspace, options: TrainOptions) -> Run:
    pieces = read_pieces(workspace)
    train, dev = labelled_examples(workspace, pieces, "train"), labelled_examples(workspace, pieces, "dev")
    options, start = settle_options(workspace, options)
    inputs = workspace_inputs(workspace, [example.piece for example in train + dev], options, start)
    # A model can tell when a caption is unsigned, so it need not be as wary of that as the built-in scorer.
    unfitted = replace(builtin_prior(), unsigned=Prior.unsigned, uncaptioned=Prior.uncaptioned)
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
    """The pieces of a split that have a label or a corrected pair. Give all the pieces of the corpus."""
    corrected = corrected_spans(workspace, pieces)
    examples = [Example.from_labels(piece, corrected[piece.piece_id]) for piece in pieces]
    examples = [example for example in examples if example.placed]
    if not examples:
        raise UsageError(
            "The corpus has no labels, only captions. If their times are the true times of the signing, run "
            "`sslsdata build-benchmark folder VIDEOS --labelled`. Otherwise run `sslsdata train --no-labels`."
        )
    if chosen := [example for example in examples if example.piece.split == split]:
        return chosen
    raise UsageError(
        f"The {split} split is empty: none of the {len(examples):,} labelled pieces fell into it. A hash of its name "
        "sends about one recording in ten to dev and one to test, so add recordings and run "
        "`sslsdata build-benchmark` again."
    )


def settle_options(workspace: Workspace, options: TrainOptions) -> tuple[TrainOptions, Checkpoint | None]:
    """The options with what they leave open filled in, and the checkpoint to start from."""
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
    """The current features, and the embeddings of the text model to use. Those may not have been made yet."""
    store = current_features(workspace)
    if start and start.features != store.spec:
        raise UsageError(
            f"{options.init} was trained on other features ({start.features}) than the workspace's ({store.spec}). "
            "Make those with `sslsdata extract-features`, or train without --init."
        )
    text_model = (workspace.record.text_model or DEFAULT_TEXT_MODEL) if options.reads_text else None
    return open_inputs(store, pieces, start.text_model if start else text_model)


def _require_free(out: Path) -> None:
    if out.exists() and CHECKPOINT_FILE.describe(out) is None:
        kind = "a folder" if out.is_dir() else "a file that is not a checkpoint"
        raise UsageError(f"--out {out} is {kind}. Name a new file, such as {out.parent / 'my-model.safetensors'}.")
    if blocking := next((parent for parent in out.parents if parent.is_file()), None):
        raise UsageError(f"--out {out} cannot be written, because {blocking} is a file.")
