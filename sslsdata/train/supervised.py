"""`train` with labels: carries out a run, and adopts its checkpoint if it has learnt something."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sslsdata.alignment.aligner import align
from sslsdata.alignment.evidence import combined
from sslsdata.errors import SslsdataError, UsageError
from sslsdata.features.embeddings import embed_texts
from sslsdata.messages import Outcome, counted
from sslsdata.models.checkpoints import Checkpoint, load_checkpoint
from sslsdata.models.scoring import weigh
from sslsdata.records import Piece
from sslsdata.runner.workers import Workers, count_gpus
from sslsdata.scorers.motion import builtin_scores
from sslsdata.store.checksums import is_damaged_checkpoint, is_sound_checkpoint
from sslsdata.store.features import FeatureStore
from sslsdata.store.files import replacing
from sslsdata.store.workspace import Workspace
from sslsdata.train.examples import Example, Inputs, open_inputs
from sslsdata.train.options import TrainOptions
from sslsdata.train.plan import plan_run
from sslsdata.train.run import Run, RunFiles, complete, discard_damaged
from sslsdata.train.tuning import align_examples, judge, judge_blind, observe_examples


@dataclass(frozen=True)
class Yardstick:
    """Rates any checkpoint on the same held-out `pieces`, given its own inputs for them. Higher is better."""

    title: str
    pieces: Sequence[Piece]
    rate: Callable[[Checkpoint, Inputs], float]


def dev_yardstick(workspace: Workspace, dev: Sequence[Example]) -> Yardstick:
    pieces = [example.piece for example in dev]

    def rate(checkpoint: Checkpoint, inputs: Inputs) -> float:
        evidence = [weigh(each, checkpoint.weights) for each in observe_examples(checkpoint, dev, inputs)]
        if checkpoint.adds_to_builtin:
            scored, builtin = builtin_scores(workspace, pieces, Workers(gpus=0))
            if len(scored) < len(pieces):
                raise UsageError("Some videos of the dev split cannot be read.")
            evidence = [combined(own, builtin(piece)) for own, piece in zip(evidence, pieces, strict=True)]
        placements = [
            align(own, piece.texts, checkpoint.prior, cues=piece.cues).placements
            for own, piece in zip(evidence, pieces, strict=True)
        ]
        return judge(dev, placements).mean_iou

    return Yardstick("mean IoU on dev", pieces, rate)


def adopt_checkpoint(
    workspace: Workspace,
    run: RunFiles,
    options: TrainOptions,
    *,
    learnt_little: bool,
    yardstick_for: Callable[[Checkpoint], Yardstick],
) -> list[str]:
    """Gives the lines that say where the result is, and whether it is used. `yardstick_for` gets the one in use."""
    # This notes its checksum.
    is_sound_checkpoint(workspace, run.result)
    in_use, path = workspace.record.checkpoint, Path(options.out).expanduser().resolve() if options.out else run.result
    is_adopted, lines = not learnt_little, list[str]()
    if in_use and is_adopted:
        try:
            is_adopted, lines = _compare(workspace, load_checkpoint(run.result), in_use, yardstick_for, options.gpus)
        except SslsdataError as error:
            lines = [f"It takes the place of {in_use}, with which it could not be compared: {error}"]
    if not is_adopted and str(path) == in_use:
        path = run.result
    if path != run.result:
        with replacing(path) as partial:
            shutil.copyfile(run.result, partial)
    if is_adopted:
        workspace.remember(checkpoint=str(path))
    elif str(path) != in_use:
        lines.append(
            f"The workspace keeps {in_use or 'the built-in scorer'}. "
            "To use the new model all the same, name it with `sslsdata segment-corpus --checkpoint`."
        )
    return [*lines, f"Checkpoint:  {workspace.shown(path)}", f"Curves:      {workspace.shown(run.curves)}"]


def _compare(
    workspace: Workspace,
    new: Checkpoint,
    in_use: str,
    yardstick_for: Callable[[Checkpoint], Yardstick],
    gpus: int | None,
) -> tuple[bool, list[str]]:
    if is_damaged_checkpoint(workspace, in_use):
        raise UsageError("It is damaged.")
    old = load_checkpoint(in_use)
    if old.digest == new.digest or old.is_silent:
        return True, []
    yardstick = yardstick_for(old)

    def rate(checkpoint: Checkpoint) -> float:
        pieces, model = yardstick.pieces, checkpoint.text_model
        inputs = open_inputs(FeatureStore(workspace, checkpoint.features), pieces, model)
        if model:
            embed_texts(workspace, model, (text for piece in pieces for text in piece.texts), gpus=gpus)
        checkpoint.network.to("cuda:0" if count_gpus(gpus) else "cpu")
        return yardstick.rate(checkpoint, inputs)

    before, after = rate(old), rate(new)
    return after >= before, [f"Its {yardstick.title} is {after:.3f}, against {before:.3f} for the checkpoint in use."]


def train_with_labels(workspace: Workspace, options: TrainOptions) -> Outcome:
    run = plan_run(workspace, options)
    embedded = embed_examples(workspace, run, [*run.train, *run.dev])
    discard_damaged(workspace, run)
    was_done = run.result.exists()
    complete(run)
    checkpoint = load_checkpoint(run.result)
    observed = observe_examples(checkpoint, run.dev, run.inputs)
    dev = judge(run.dev, align_examples(run.dev, observed, checkpoint.weights, checkpoint.prior))
    blind = judge_blind(run.dev)
    learnt_little, yardstick = dev.mean_iou <= blind.mean_iou, dev_yardstick(workspace, run.dev)
    verb = "Had already trained" if was_done else "Trained"
    lines = (
        f"{verb} {run.options.model} on {counted(len(run.train), 'piece')}.",
        f"On dev ({counted(dev.sentences, 'sentence')}), which chose the epoch and the weights: "
        f"pair@50 {dev.pair_accuracy_50:.1f} (blind {blind.pair_accuracy_50:.1f}), "
        f"pair@75 {dev.pair_accuracy_75:.1f} (blind {blind.pair_accuracy_75:.1f}).",
        *["That is no better than the blind baseline, so it probably needs more labelled video."] * learnt_little,
        *adopt_checkpoint(workspace, run, run.options, learnt_little=learnt_little, yardstick_for=lambda _: yardstick),
    )
    return embedded + Outcome(lines, computed={"checkpoints": int(not was_done)})


def embed_examples(workspace: Workspace, run: Run, examples: Iterable[Example]) -> Outcome:
    texts = (text for example in examples for text in example.piece.texts)
    model = run.inputs.text_model
    return embed_texts(workspace, model, texts, gpus=run.options.gpus) if model else Outcome()
