"""`paper-tables`: the tables on finding sentences, and then the one on translating them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from sslsdata.commands import Step
from sslsdata.commands.run import read_train_options
from sslsdata.commands.train import Arguments
from sslsdata.errors import UsageError
from sslsdata.messages import Outcome
from sslsdata.research.options import PaperOptions, TranslatorOptions
from sslsdata.store.workspace import Workspace
from sslsdata.train.options import RecipeOptions, TrainOptions

OPTIONS = (RecipeOptions, PaperOptions)
ARGUMENTS = Arguments
HELP = """\
It trains 20 models, all with the same settings and budget, and two translators. Finished runs are not done again."""


def prepare(given: Mapping[str, Any]) -> Step:
    config = Arguments.of(given).config
    if not isinstance(recipe := read_train_options(config, RecipeOptions.among(given)), TrainOptions):
        raise UsageError(f"{config} trains the sign tagger, which is no model of the paper.")
    return Step(partial(print_tables, recipe=recipe, paper=PaperOptions.of(given)))


def print_tables(workspace: Workspace, recipe: TrainOptions, paper: PaperOptions) -> Outcome:
    from sslsdata.research.paper_tables import compare_long_inputs, make_tables

    translator = TranslatorOptions(
        steps=paper.translator_steps or TranslatorOptions.steps,
        cpu_minutes=recipe.cpu_minutes,
        seed=recipe.seed,
        gpus=recipe.gpus,
    )
    return make_tables(workspace, recipe, paper) + compare_long_inputs(workspace, translator)
