"""The tables of the SignBD paper: the runs that they need, and how each is scored and laid out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from sslsdata.alignment.placement import Placement
from sslsdata.alignment.segopt import segopt
from sslsdata.corpus.footage.leaks import pieces_to_train_on
from sslsdata.features.embeddings import PAPER_TEXT_MODEL
from sslsdata.messages import Outcome, counted, markdown_table, say
from sslsdata.models.checkpoints import Checkpoint, load_checkpoint
from sslsdata.records import PLACEMENTS, SPLITS, Piece, Span
from sslsdata.research.options import PaperOptions, TranslatorOptions
from sslsdata.research.probe import TITLES, TOO_FEW, are_too_few, score_shuffled, score_translations
from sslsdata.research.translator import Trained, Utterance, even_edges, plain_words, utterance_of, with_capped_steps
from sslsdata.runner.workers import own_device
from sslsdata.store.cache import Cache
from sslsdata.store.features import current_features
from sslsdata.store.keys import key_of
from sslsdata.store.workspace import Workspace
from sslsdata.train.examples import Example, Inputs, open_inputs
from sslsdata.train.options import TrainOptions
from sslsdata.train.run import Run, examples_key, fit, inputs_of, labelled_examples, plan_run
from sslsdata.train.tuning import judge, judge_blind, observe_examples, place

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
_BASELINES = {
    "MS-TCN": "ms-tcn",
    "MS-TCN++": "ms-tcn++",
    "ASFormer + MLP": "asformer-mlp",
    "ASFormer + Conv": "asformer-conv",
    "FACT": "fact",
    "DiffAct": "diffact",
}

Figures = Mapping[str, float]
# A name, the run, and the SegOpt variant of the main columns. The aligner's pair accuracies follow those.
Row = tuple[str, TrainOptions, str]


def _tables(base: TrainOptions, paper: PaperOptions) -> list[tuple[str, str, list[Row]]]:
    """Return each table's title, split and rows. Rows with equal options share one run, on the recipe's budget."""
    signbd = replace(base, model="signbd", layers=None, feed_forward="dual", label_scheme="vba:0.2", init=None)
    signbd = replace(signbd, text=True, edge_head=False, match_head=False, no_labels=False, mix_labels=False, out=None)
    threshold, heads = f"threshold-{paper.placement}", {"edge_head": True, "match_head": True}

    def row(name: str, decoder: str = f"segopt-{paper.placement}", /, **changes: Any) -> Row:
        return name, replace(signbd, **changes), decoder

    def sweep(*schemes: str) -> list[Row]:
        minutes = paper.sweep_minutes or base.cpu_minutes
        return [row(each, label_scheme=each, model=paper.sweep_model, cpu_minutes=minutes) for each in schemes]

    models = [*(row(name, model=model) for name, model in _BASELINES.items()), row("SignBD")]
    models += [row("SignBD + extra heads", **heads), row("TCN + extra heads", model="tcn", **heads)]
    decoders = [row("without SegOpt", threshold), *(row(f"with SegOpt, {at}", f"segopt-{at}") for at in PLACEMENTS)]
    kinds = {"MLP": "mlp", "dilated": "dilated", "dual dilated": "dual"}
    layers = [row(name, threshold, feed_forward=kind) for name, kind in kinds.items()]
    betas = sweep("vba:0.025", "vba:0.05", "vba:0.1", "vba:0.2", "vba:0.3")
    return [
        ("Tables 2 and 3: models", "dev", models),
        ("Tables 2 and 3: models", "test", models),
        ("Table 4: SegOpt", "test", decoders),
        ("Table 5: text", "test", [row("without text", text=False), row("with text")]),
        ("Figure 6: dual dilation, without SegOpt", "test", layers),
        (f"Table 6: labels, with {paper.sweep_model}", "test", sweep("sba", "fba:5", "fba:10", "fba:20", "vba:0.2")),
        (f"Figure 7: beta, with {paper.sweep_model}", "test", betas),
    ]


def make_tables(workspace: Workspace, base: TrainOptions, paper: PaperOptions) -> Outcome:
    """Train and score the runs that the tables need. The workspace's own checkpoint and pairs stay as they are."""
    pieces, notes = pieces_to_train_on(workspace)
    workspace.remember(text_model=workspace.record.text_model or PAPER_TEXT_MODEL)
    examples = {split: labelled_examples(workspace, pieces, split) for split in SPLITS}
    # Missing features are refused before any training.
    open_inputs(current_features(workspace), [example.piece for example in examples["test"]], None)
    tables, scores, trained = _tables(base, paper), dict[tuple[str, TrainOptions], dict[str, Figures]](), 0
    names = {options: name for _, _, rows in reversed(tables) for name, options, _ in reversed(rows)}
    for number, options in enumerate(dict.fromkeys(row[1] for _, _, rows in tables for row in rows), 1):
        run = plan_run(workspace, examples["train"], examples["dev"], options)
        say(f"Run {number} of {len(names)}: {names[options]}, in {run.folder.name}", err=True)
        trained += run.complete(partial(fit, run, examples["train"], examples["dev"]))
        scores |= {(split, options): _scores(run, examples[split]) for split in ("dev", "test")}
    header = ["", *(title for title, _ in _COLUMNS.values()), "aligner pair@50", "aligner pair@75"]
    lines = list(notes)
    for title, split, rows in tables:
        body = [["blind", *_cells(vars(judge_blind(examples[split]))), "", ""]]
        for name, options, decoder in rows:
            body.append([name, *_cells(scores[split, options][decoder]), *_cells(scores[split, options][ALIGNER])[-2:]])
        lines += [f"{title} ({split} split)", "", *markdown_table(header, body), ""]
    lines.append(f"{counted(len(names), 'run')}, of which {len(names) - trained} were already done.\n")
    return Outcome(tuple(lines))


def _cells(figures: Figures) -> list[str]:
    return [format(figures[column], style) for column, (_, style) in _COLUMNS.items()]


def _scores(run: Run, examples: Sequence[Example]) -> dict[str, Figures]:
    checkpoint = load_checkpoint(run.result, own_device(run.options.gpus))
    inputs = inputs_of(run, checkpoint, [example.piece for example in examples])
    key = key_of("tables", checkpoint.digest, examples_key(examples, inputs))
    return Cache(run.workspace, "tables").get(key, lambda: _score_decoders(checkpoint, examples, inputs))


def _score_decoders(checkpoint: Checkpoint, examples: Sequence[Example], inputs: Inputs) -> dict[str, Figures]:
    observed = observe_examples(checkpoint, examples, inputs)
    scores = {ALIGNER: judge(examples, place(examples, observed, checkpoint.weights, checkpoint.prior))}
    for placement, kind in product(PLACEMENTS, ("segopt", "threshold")):
        counts = [len(example.spans) if kind == "segopt" else None for example in examples]
        found = map(partial(segopt, placement=placement, scheme=checkpoint.label_scheme), observed, counts)
        scores[f"{kind}-{placement}"] = judge(examples, [list(map(Placement, spans)) for spans in found])
    return {decoder: {name: getattr(each, name) for name in _COLUMNS} for decoder, each in scores.items()}


def compare_long_inputs(workspace: Workspace, options: TranslatorOptions) -> Outcome:
    """All rows hold the same sentences, at their true times.

    The splits are the workspace's, since a corpus's official ones part neighbouring sentences.
    """
    pieces, _ = pieces_to_train_on(workspace)
    singles, runs = (read_runs(workspace, pieces, size) for size in (1, RUN_SENTENCES))
    if not (runs["train"] and runs["test"]):
        return Outcome((f"{_TITLE} needs {RUN_SENTENCES} labelled sentences in a row, in train and in test.", ""))
    first, second = (
        Trained(workspace, own["train"], own["dev"], with_capped_steps(options, len(own["train"])))
        for own in (singles, runs)
    )
    rows = []
    for name, model, test in (
        ("single sentences", first, singles["test"]),
        ("runs of four, the same model", first, runs["test"]),
        ("runs of four, trained again", second, runs["test"]),
    ):
        translations, references = model.translate(test), [each.text for each in test]
        scores, shuffled = score_translations(translations, references), score_shuffled(translations, references)
        rows.append([name, *(f"{score:.1f}" for score in (*scores.values(), shuffled["bleu"]))])
    are_few = are_too_few(len(singles["train"]), len(singles["test"]))
    lines = [_TITLE, "", *markdown_table(["", *TITLES.values(), "shuffled BLEU-4"], rows), "", *[TOO_FEW, ""] * are_few]
    return Outcome(tuple(lines))


def read_runs(workspace: Workspace, pieces: Sequence[Piece], size: int) -> dict[str, list[Utterance]]:
    """By split, the sentences that fill a run, `size` at a time."""
    store, found = current_features(workspace), {split: list[Utterance]() for split in SPLITS}
    stored = store.entries(pieces)
    for piece in (piece for piece in pieces if piece.piece_id in stored):
        for first in range(0, len(piece.sentences) - RUN_SENTENCES + 1, RUN_SENTENCES):
            run = piece.sentences[first : first + RUN_SENTENCES]
            labels = [each.label for each in run if each.label and plain_words(each.text)]
            for at in range(0, RUN_SENTENCES, size) if len(labels) == RUN_SENTENCES else ():
                own, text = labels[at : at + size], " ".join(each.text for each in run[at : at + size])
                edges = even_edges(Span(min(each.start for each in own), max(each.end for each in own)), store.spec)
                name = f"{piece.piece_id}/{first + at}"
                found[piece.split].append(utterance_of(name, text, stored[piece.piece_id], store.spec, edges))
    return found
