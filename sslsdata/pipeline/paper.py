"""`paper-tables`: the tables on finding sentences, and then the one on translating them."""

from sslsdata.outcome import Outcome
from sslsdata.store.workspace import Workspace
from sslsdata.training.options import TrainOptions
from sslsdata.training.paper.options import PaperOptions
from sslsdata.training.paper.runs import make_tables
from sslsdata.translation.long_inputs import compare_long_inputs
from sslsdata.translation.options import TranslatorOptions


def print_tables(workspace: Workspace, recipe: TrainOptions, paper: PaperOptions) -> Outcome:
    translator = TranslatorOptions(
        steps=paper.translator_steps or TranslatorOptions.steps,
        cpu_minutes=recipe.cpu_minutes,
        seed=recipe.seed,
        gpus=recipe.gpus,
    )
    return make_tables(workspace, recipe, paper) + compare_long_inputs(workspace, translator)
