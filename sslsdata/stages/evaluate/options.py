"""The options of `evaluate`."""

from dataclasses import dataclass
from pathlib import Path

from sslsdata.options import Options, option
from sslsdata.records import SPLITS


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(Options):
    truth: Path | None = option(None, "A table of video, start, end and text.  [default: the corpus's labels]")
    split: str | None = option(
        None,
        "The pieces to score.  [default: test for a checkpoint against labels, else all]",
        choices=(*SPLITS, "all"),
    )
    json: bool = option(False, "Print JSON.")
