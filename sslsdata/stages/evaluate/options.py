"""The options of `evaluate`."""

from dataclasses import dataclass
from pathlib import Path

from sslsdata.corpora.folder.options import ChoiceOptions
from sslsdata.options import option
from sslsdata.records import SPLITS


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ChoiceOptions):
    truth: Path | None = option(None, "True times, in any form that --captions takes.  [default: the corpus's labels]")
    split: str | None = option(
        None,
        "The pieces to score.  [default: test for a checkpoint against labels, else all]",
        choices=(*SPLITS, "all"),
    )
    precision: float | None = option(
        None,
        "Name the threshold for this precision in percent. It takes a sample.",
        least=1,
        most=100,
        metavar="PERCENT",
    )
    json: bool = option(False, "Print JSON.")
