"""The comparisons of the SignBD paper: which runs they need, how each is scored, and how they are printed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from sslsdata.models.checkpoints import Checkpoint
from sslsdata.outcome import markdown_table
from sslsdata.records import PLACEMENTS
from sslsdata.segmentation import metrics
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.segopt import segopt
from sslsdata.training.examples import Example
from sslsdata.training.inputs import Inputs
from sslsdata.training.options import TrainOptions
from sslsdata.training.paper.options import PaperOptions
from sslsdata.training.tuning import align_examples, judge, observe_examples, timed

ALIGNER = "align"
_COLUMNS = {
    "f1_10": ("F1@10", ".1f"),
    "f1_25": ("F1@25", ".1f"),
    "f1_50": ("F1@50", ".1f"),
    "ser": ("SER", ".3f"),
    "pair_accuracy_50": ("pair@50", ".1f"),
    "pair_accuracy_75": ("pair@75", ".1f"),
}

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
    for placement in PLACEMENTS:
        for uses_count in (True, False):
            scores[_decoder(placement, uses_count=uses_count)] = metrics.score(
                [
                    _compare_segopt(checkpoint, example, evidence, placement, uses_count=uses_count)
                    for example, evidence in zip(examples, observed, strict=True)
                ]
            )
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


def _compare_segopt(
    checkpoint: Checkpoint, example: Example, evidence: Evidence, placement: str, *, uses_count: bool
) -> metrics.Comparison:
    texts, truth = example.piece.texts, example.timed_text
    spans = segopt(evidence, len(texts) if uses_count else None, placement=placement, scheme=checkpoint.label_scheme)
    # Too few or too many segments still count for F1 and SER, but give no pairs.
    paired = texts if len(spans) == len(texts) else [""] * len(spans)
    return metrics.Comparison(list(map(timed, paired, spans)), list(map(timed, truth.texts, truth.spans)))
