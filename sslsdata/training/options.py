"""The settings of `train`, which are also the keys of a pipeline file's `[train]` table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sslsdata.errors import UsageError
from sslsdata.models.architecture import FEED_FORWARDS, MODELS
from sslsdata.segmentation.labels import LabelScheme

SCHEDULES = ("constant", "cosine")
# Rounds alternate with alignment, so they need a light model that learns in a few passes.
_WITHOUT_LABELS = {
    "model": "tcn",
    "stride": 4,
    "epochs": 5,
    "learning_rate": 3e-3,
    "schedule": "cosine",
    "weight_decay": 1e-5,
    "window_seconds": 60.0,
}
# The least and the most that each number may be.
_RANGES = {
    "width": (2, 4096),
    "layers": (1, 24),
    "stride": (1, 100),
    "dropout": (0, 0.9),
    "epochs": (1, math.inf),
    "cpu_minutes": (0.001, math.inf),
    "batch_size": (1, math.inf),
    "learning_rate": (0, math.inf),
    "weight_decay": (0, math.inf),
    "time_scaling": (0, 0.9),
    "window_seconds": (1, 600),
    "seed": (0, 2**32 - 1),
    "gpus": (0, math.inf),
    "processes": (1, 1024),
}


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """The defaults are the paper's, with both extra heads added. docs/training.md explains each."""

    model: str = "signbd"
    no_labels: bool = False
    mix_labels: bool = False
    width: int = 64
    layers: int | None = None
    stride: int | None = None
    feed_forward: str = "dual"
    dropout: float = 0.1
    text: bool = True
    edge_head: bool = True
    match_head: bool = True
    label_scheme: str | None = None
    epochs: int = 60
    cpu_minutes: float | None = None
    batch_size: int = 6
    learning_rate: float = 5e-4
    schedule: str = "constant"
    weight_decay: float = 1e-4
    time_scaling: float = 0.2
    window_seconds: float = 120.0
    seed: int = 0
    gpus: int | None = None
    processes: int = 1
    init: str | None = None
    out: str | None = None

    def __post_init__(self) -> None:
        for name, allowed in (("model", MODELS), ("feed_forward", FEED_FORWARDS), ("schedule", SCHEDULES)):
            if getattr(self, name) not in allowed:
                raise UsageError(f"{name} is {getattr(self, name)!r}. Use one of: {', '.join(allowed)}.")
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
                raise UsageError(f"{name} is {value}. It must be {bounds}.")
        if self.mix_labels and not self.no_labels:
            raise UsageError("--mix-labels adds labelled pieces to --no-labels. Give both, or neither.")
        if self.no_labels and not (self.text and self.match_head):
            raise UsageError("--no-labels learns by matching frames to sentences, so it needs text and the match head.")
        if self.no_labels and max(self.processes, self.gpus or 0) > 1:
            raise UsageError("--no-labels trains in one process on one device, and aligns on all cores by itself.")
        if self.label_scheme is not None:
            LabelScheme.parse(self.label_scheme)

    @property
    def scheme(self) -> LabelScheme:
        return LabelScheme.parse(self.label_scheme) if self.label_scheme else LabelScheme()

    @property
    def reads_text(self) -> bool:
        return self.text and (self.match_head or self.model == "signbd")


def with_defaults(table: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as a user gave them, with the defaults of training without labels where that is asked for."""
    given = {name.replace("-", "_"): value for name, value in table.items()}
    return _WITHOUT_LABELS | given if given.get("no_labels") is True else given
