"""`train` with labels: carries out a run, and offers its checkpoint to the workspace."""

from collections.abc import Iterable

from sslsdata.models.checkpoints import load_checkpoint
from sslsdata.outcome import Outcome, counted
from sslsdata.stages.embed.stage import embed_texts
from sslsdata.store.workspace import Workspace
from sslsdata.training.adoption import adopt_checkpoint, dev_yardstick
from sslsdata.training.damage import discard_damaged
from sslsdata.training.examples import Example
from sslsdata.training.options import TrainOptions
from sslsdata.training.plan import plan_run
from sslsdata.training.run import Run, complete
from sslsdata.training.tuning import align_examples, judge, judge_blind, observe_examples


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
