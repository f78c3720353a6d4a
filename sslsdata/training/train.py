"""`train`, after the embeddings that it needs."""

from collections.abc import Iterable

from sslsdata.outcome import Outcome
from sslsdata.stages.embed.stage import embed_texts
from sslsdata.store.workspace import Workspace
from sslsdata.training.examples import Example
from sslsdata.training.inputs import Inputs
from sslsdata.training.no_labels.train import train_without_labels
from sslsdata.training.options import TrainOptions
from sslsdata.training.plan import plan_run
from sslsdata.training.supervised import train_network


def train_model(workspace: Workspace, options: TrainOptions) -> Outcome:
    if options.no_labels:
        return train_without_labels(workspace, options)
    run = plan_run(workspace, options)
    return embed_examples(workspace, run.inputs, [*run.train, *run.dev]) + train_network(workspace, run)


def embed_examples(workspace: Workspace, inputs: Inputs, examples: Iterable[Example]) -> Outcome:
    if not inputs.text_model:
        return Outcome()
    texts = (sentence.text for example in examples for sentence in example.piece.sentences)
    return embed_texts(workspace, inputs.text_model, texts)
