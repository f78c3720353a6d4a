"""The tables of the SignBD paper: the runs that they need, and how each is scored and laid out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from sslsdata.alignment import metrics
from sslsdata.alignment.segopt import segopt
from sslsdata.corpus.footage.leaks import pieces_to_train_on
from sslsdata.features.embeddings import PAPER_TEXT_MODEL
from sslsdata.messages import Outcome, counted, markdown_table, say
from sslsdata.models.checkpoints import Checkpoint, load_checkpoint
from sslsdata.records import PLACEMENTS, SPLITS, Piece, Span
from sslsdata.research.options import PaperOptions, TranslatorOptions
from sslsdata.research.probe import TITLES, TOO_FEW, are_too_few, score_shuffled, score_translations
from sslsdata.research.translator import Job, Utterance, even_edges, plain_words, train_translator, utterance_of
from sslsdata.runner.workers import own_device
from sslsdata.store.cache import Cache
from sslsdata.store.features import current_features
from sslsdata.store.keys import key_of
from sslsdata.store.workspace import Workspace
from sslsdata.train.examples import Example, Inputs, open_inputs
from sslsdata.train.options import TrainOptions
from sslsdata.train.run import Run, complete, embed_examples, examples_key, labelled_examples, plan_run
from sslsdata.train.tuning import align_examples, judge, judge_blind, observe_examples, timed

ALIGNER = "align"
_COLUMNS = {
    "f1_10": ("F1@10", ".1f"),
    "f1_25": ("F1@25", ".1f"),
    "f1_50": ("F1@50", ".1f"),
    "ser": ("SER", ".3f"),
    "pair_accuracy_50": ("pair@50", ".1f"),
    "pair_accuracy_75": ("pair@75", ".1f"),
}
RUN_SENTENCES = 4
_TITLE = "Table 7: translating single sentences and runs of four (test split)"


Figures = Mapping[str, float]


@dataclass(frozen=True)
class Experiment:
    """`decoder` names the SegOpt variant of the main columns. The aligner's pair accuracies follow them."""

    name: str
    options: TrainOptions
    decoder: str


@dataclass(frozen=True)
class Table:
    title: str
    split: str
    rows: Sequence[Experiment]


def paper_tables(base: TrainOptions, paper: PaperOptions) -> list[Table]:
    """Rows with equal options share one run. All keep the recipe's budget and optimiser."""
    sweep_model, placement = paper.sweep_model, paper.placement
    signbd = replace(
        base, model="signbd", layers=None, feed_forward="dual", label_scheme="vba:0.2", init=None, out=None
    )
    signbd = replace(signbd, text=True, edge_head=False, match_head=False)
    sweep = replace(signbd, model=sweep_model, cpu_minutes=paper.sweep_minutes or base.cpu_minutes)
    counted, uncounted = _decoder(placement, uses_count=True), _decoder(placement, uses_count=False)

    def rows(
        start: TrainOptions, changes: Mapping[str, Mapping[str, object]], decoder: str = counted
    ) -> list[Experiment]:
        return [Experiment(name, replace(start, **change), decoder) for name, change in changes.items()]  # type: ignore[arg-type]

    names = {
        "MS-TCN": "ms-tcn",
        "MS-TCN++": "ms-tcn++",
        "ASFormer + MLP": "asformer-mlp",
        "ASFormer + Conv": "asformer-conv",
        "FACT": "fact",
        "DiffAct": "diffact",
    }
    heads = {"edge_head": True, "match_head": True}
    models = rows(signbd, {name: {"model": model} for name, model in names.items()} | {"SignBD": {}})
    models += rows(signbd, {"SignBD + extra heads": heads, "TCN + extra heads": heads | {"model": "tcn"}})
    decoders = [Experiment("without SegOpt", signbd, uncounted)]
    decoders += [Experiment(f"with SegOpt, {each}", signbd, _decoder(each, uses_count=True)) for each in PLACEMENTS]
    layers = {"MLP": {"feed_forward": "mlp"}, "dilated": {"feed_forward": "dilated"}, "dual dilated": {}}
    schemes = ("sba", "fba:5", "fba:10", "fba:20", "vba:0.2")
    betas = ("vba:0.025", "vba:0.05", "vba:0.1", "vba:0.2", "vba:0.3")
    return [
        Table("Tables 2 and 3: models", "dev", models),
        Table("Tables 2 and 3: models", "test", models),
        Table("Table 4: SegOpt", "test", decoders),
        Table("Table 5: text", "test", rows(signbd, {"without text": {"text": False}, "with text": {}})),
        Table("Figure 6: dual dilation, without SegOpt", "test", rows(signbd, layers, uncounted)),
        Table(f"Table 6: labels, with {sweep_model}", "test", rows(sweep, {s: {"label_scheme": s} for s in schemes})),
        Table(f"Figure 7: beta, with {sweep_model}", "test", rows(sweep, {b: {"label_scheme": b} for b in betas})),
    ]


def score_decoders(checkpoint: Checkpoint, examples: Sequence[Example], inputs: Inputs) -> dict[str, Figures]:
    observed = observe_examples(checkpoint, examples, inputs)
    scores = {ALIGNER: judge(examples, align_examples(examples, observed, checkpoint.weights, checkpoint.prior))}
    for placement, uses_count in product(PLACEMENTS, (True, False)):
        comparisons = []
        for example, evidence in zip(examples, observed, strict=True):
            texts, truth, scheme = example.piece.texts, example.timed_text, checkpoint.label_scheme
            spans = segopt(evidence, len(texts) if uses_count else None, placement=placement, scheme=scheme)
            # Too few or too many segments still count for F1 and SER, but give no pairs.
            predicted = list(map(timed, texts if len(spans) == len(texts) else [""] * len(spans), spans))
            comparisons.append(metrics.Comparison(predicted, list(map(timed, truth.texts, truth.spans))))
        scores[_decoder(placement, uses_count=uses_count)] = metrics.score(comparisons)
    return {decoder: figures_of(each) for decoder, each in scores.items()}


def figures_of(scores: metrics.Scores) -> Figures:
    return {name: getattr(scores, name) for name in _COLUMNS}


def markdown(table: Table, blind: Figures, scores_of: Callable[[TrainOptions], Mapping[str, Figures]]) -> list[str]:
    def cells(name: str, figures: Figures, aligned: Figures | None) -> list[str]:
        pairs = [f"{aligned[f'pair_accuracy_{percent}']:.1f}" if aligned else "" for percent in (50, 75)]
        return [name, *(format(figures[column], style) for column, (_, style) in _COLUMNS.items()), *pairs]

    header = ["", *(title for title, _ in _COLUMNS.values()), "aligner pair@50", "aligner pair@75"]
    body = [cells("blind", blind, None)]
    body += [
        cells(row.name, scores_of(row.options)[row.decoder], scores_of(row.options)[ALIGNER]) for row in table.rows
    ]
    return [f"{table.title} ({table.split} split)", "", *markdown_table(header, body), ""]


def _decoder(placement: str, *, uses_count: bool) -> str:
    return f"{'segopt' if uses_count else 'threshold'}-{placement}"


def make_tables(workspace: Workspace, base: TrainOptions, paper: PaperOptions) -> Outcome:
    """Train and score the runs that the tables need. The workspace's own checkpoint and pairs stay as they are."""
    pieces, notes = pieces_to_train_on(workspace)
    workspace.remember(text_model=workspace.record.text_model or PAPER_TEXT_MODEL)
    held_out = {split: labelled_examples(workspace, pieces, split) for split in ("dev", "test")}
    open_inputs(current_features(workspace), [example.piece for example in held_out["test"]], None)
    tables = paper_tables(base, paper)
    names = {row.options: row.name for table in reversed(tables) for row in reversed(table.rows)}
    wanted = list(dict.fromkeys(row.options for table in tables for row in table.rows))
    scores: dict[str, dict[TrainOptions, dict[str, Figures]]] = {split: {} for split in held_out}
    trained = 0
    for number, options in enumerate(wanted, 1):
        run = plan_run(workspace, pieces, options)
        embed_examples(workspace, run, [*run.train, *run.dev, *held_out["test"]])
        say(f"Run {number} of {len(wanted)}: {names[options]}, in {run.folder.name}", err=True)
        trained += complete(workspace, run)
        for split, examples in held_out.items():
            scores[split][options] = _scores(workspace, run, examples)
    blind = {split: figures_of(judge_blind(examples)) for split, examples in held_out.items()}
    lines = [line for table in tables for line in markdown(table, blind[table.split], scores[table.split].__getitem__)]
    lines.append(f"{counted(len(wanted), 'run')}, of which {len(wanted) - trained} were already done.\n")
    return Outcome((*notes, *lines), computed={"checkpoints": trained})


def _scores(workspace: Workspace, run: Run, examples: list[Example]) -> dict[str, Figures]:
    checkpoint = load_checkpoint(run.result)
    inputs = open_inputs(current_features(workspace), [example.piece for example in examples], checkpoint.text_model)
    checkpoint.network.to(own_device(run.options.gpus))
    key = key_of("tables", checkpoint.digest, examples_key(examples, inputs))
    return Cache(workspace, "tables").get(key, lambda: score_decoders(checkpoint, examples, inputs))


def compare_long_inputs(workspace: Workspace, options: TranslatorOptions) -> Outcome:
    """All rows hold the same sentences, at their true times.

    The splits are the workspace's, since a corpus's official ones part neighbouring sentences.
    """
    pieces, _ = pieces_to_train_on(workspace)
    singles, runs = (read_runs(workspace, pieces, size) for size in (1, RUN_SENTENCES))
    if not (runs["train"] and runs["test"]):
        return Outcome((f"{_TITLE} needs {RUN_SENTENCES} labelled sentences in a row, in train and in test.", ""))
    first = train_translator(Job(workspace, singles["train"], singles["dev"], options).with_capped_steps())
    second = train_translator(Job(workspace, runs["train"], runs["dev"], options).with_capped_steps())
    rows = []
    for name, model, test in (
        ("single sentences", first, singles["test"]),
        ("runs of four, the same model", first, runs["test"]),
        ("runs of four, trained again", second, runs["test"]),
    ):
        translations, references = model.translate(test), [each.text for each in test]
        scores = [
            *score_translations(translations, references).values(),
            score_shuffled(translations, references)["bleu"],
        ]
        rows.append([name, *(f"{score:.1f}" for score in scores)])
    are_few = are_too_few(len(singles["train"]), len(singles["test"]))
    lines = [_TITLE, "", *markdown_table(["", *TITLES.values(), "shuffled BLEU-4"], rows), "", *[TOO_FEW, ""] * are_few]
    return Outcome(tuple(lines), computed={"translators": first.is_new + second.is_new})


def read_runs(workspace: Workspace, pieces: Sequence[Piece], size: int) -> dict[str, list[Utterance]]:
    """By split, the sentences that fill a run, `size` at a time."""
    store, found = current_features(workspace), {split: list[Utterance]() for split in SPLITS}
    stored = store.entries(pieces)
    for piece in pieces:
        if not (features := stored.get(piece.piece_id)):
            continue
        for first in range(0, len(piece.sentences) - RUN_SENTENCES + 1, RUN_SENTENCES):
            run = piece.sentences[first : first + RUN_SENTENCES]
            labels = [each.label for each in run if each.label and plain_words(each.text)]
            for at in range(0, RUN_SENTENCES, size) if len(labels) == RUN_SENTENCES else ():
                span = Span(
                    min(each.start for each in labels[at : at + size]), max(each.end for each in labels[at : at + size])
                )
                text, name = " ".join(each.text for each in run[at : at + size]), f"{piece.piece_id}/{first + at}"
                found[piece.split].append(utterance_of(name, text, features, store.spec, even_edges(span, store.spec)))
    return found
