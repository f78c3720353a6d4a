"""`train`: chooses the kind of training. None is imported before, since each loads torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.commands import Step
from sslsdata.commands.run import read_train_options
from sslsdata.messages import Outcome
from sslsdata.options import Options, option
from sslsdata.research.options import TaggerOptions
from sslsdata.store.workspace import Workspace
from sslsdata.train.options import TrainOptions


@dataclass(frozen=True, kw_only=True)
class Arguments(Options):
    config: Path | None = option(None, "Take settings from this file's [train] table.", metavar="PIPELINE.toml")


OPTIONS = (TrainOptions, TaggerOptions)
ARGUMENTS = Arguments
HELP = """\
If nobody has marked sentence boundaries in your videos, use --no-labels: see docs/training.md.
--model sign-tagger trains the tagger of `tokenize-signs`, with defaults of its own: see docs/research.md.
A run that was stopped goes on when the same command is given again."""


def prepare(given: Mapping[str, Any]) -> Step:
    own = {name: value for name, value in given.items() if name != "config"}
    return Step(partial(train_model, options=read_train_options(Arguments.of(given).config, own)))


def train_model(workspace: Workspace, options: TrainOptions | TaggerOptions) -> Outcome:
    from sslsdata.research.tagger import train_tagger
    from sslsdata.train.run import train_with_labels
    from sslsdata.train.self_training import train_without_labels

    if isinstance(options, TaggerOptions):
        return train_tagger(workspace, options)
    return (train_without_labels if options.no_labels else train_with_labels)(workspace, options)
