"""The options of `paper-tables`, beside those that it shares with `train`."""

from dataclasses import dataclass

from sslsdata.models.architecture import MODELS
from sslsdata.options import Options, option
from sslsdata.records import PLACEMENTS


@dataclass(frozen=True, kw_only=True)
class PaperOptions(Options):
    placement: str = option(
        "uncertainty",
        "Where SegOpt cuts within a run of boundary frames. The default is the paper's Eq. 8.",
        choices=PLACEMENTS,
    )
    sweep_model: str = option("signbd", "For the label schemes.", choices=MODELS)
    sweep_minutes: float | None = option(None, "CPU time for each label scheme.  [default: as the others]", least=0.001)
    translator_steps: int | None = option(None, "For each model of Table 7.  [default: as probe-translation]", least=1)
