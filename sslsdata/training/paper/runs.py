"""`paper-tables`: trains and scores every run that the tables need, and skips those that are done."""

import sys

from sslsdata.models.checkpoints import load_checkpoint
from sslsdata.outcome import Outcome, counted
from sslsdata.runner.workers import count_gpus
from sslsdata.store.cache import Cache
from sslsdata.store.features import current_features
from sslsdata.store.keys import key_of
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace
from sslsdata.training.damage import discard_damaged
from sslsdata.training.examples import Example
from sslsdata.training.inputs import open_inputs
from sslsdata.training.options import TrainOptions
from sslsdata.training.paper.options import PaperOptions
from sslsdata.training.paper.tables import Figures, figures_of, markdown, paper_tables, score_decoders
from sslsdata.training.plan import examples_key, labelled_examples, plan_run
from sslsdata.training.run import Run, complete
from sslsdata.training.supervised import embed_examples
from sslsdata.training.tuning import judge_blind


def make_tables(workspace: Workspace, base: TrainOptions, paper: PaperOptions) -> Outcome:
    """The workspace's own checkpoint and pairs stay as they are."""
    pieces = read_pieces(workspace)
    held_out = {split: labelled_examples(workspace, pieces, split) for split in ("dev", "test")}
    open_inputs(current_features(workspace), [example.piece for example in held_out["test"]], None)
    tables = paper_tables(base, paper)
    names = {row.options: row.name for table in reversed(tables) for row in reversed(table.rows)}
    wanted = list(dict.fromkeys(row.options for table in tables for row in table.rows))
    scores: dict[str, dict[TrainOptions, dict[str, Figures]]] = {split: {} for split in held_out}
    trained = 0
    for number, options in enumerate(wanted, 1):
        run = plan_run(workspace, options)
        embed_examples(workspace, run, [*run.train, *run.dev, *held_out["test"]])
        discard_damaged(workspace, run)
        if not run.result.exists():
            print(f"Run {number} of {len(wanted)}: {names[options]}, in {run.folder.name}", file=sys.stderr)
            complete(run)
            trained += 1
        for split, examples in held_out.items():
            scores[split][options] = _scores(workspace, run, examples)
    blind = {split: figures_of(judge_blind(examples)) for split, examples in held_out.items()}
    lines = [line for table in tables for line in markdown(table, blind[table.split], scores[table.split].__getitem__)]
    lines.append(f"{counted(len(wanted), 'run')}, of which {len(wanted) - trained} were already done.\n")
    return Outcome(tuple(lines), computed={"checkpoints": trained})


def _scores(workspace: Workspace, run: Run, examples: list[Example]) -> dict[str, Figures]:
    checkpoint = load_checkpoint(run.result)
    inputs = open_inputs(current_features(workspace), [example.piece for example in examples], checkpoint.text_model)
    cache, key = Cache(workspace, "tables"), key_of("tables", checkpoint.digest, examples_key(examples, inputs))
    if (scores := cache.read(key)) is None:
        checkpoint.network.to("cuda:0" if count_gpus(run.options.gpus) else "cpu")
        scores = score_decoders(checkpoint, examples, inputs)
        cache.write(key, scores)
    return scores
