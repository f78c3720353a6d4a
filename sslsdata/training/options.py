"""The settings of `train`, which are also the keys of a pipeline file's `[train]` table."""

import math
import tomllib
from dataclasses import dataclass
from pathlib import Path

from sslsdata.errors import UsageError
from sslsdata.models.architecture import FEED_FORWARDS, MODELS
from sslsdata.segmentation.labels import LabelScheme
from sslsdata.store.options import from_table

SCHEDULES = ("constant", "cosine")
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
        if self.label_scheme is not None:
            LabelScheme.parse(self.label_scheme)

    @property
    def scheme(self) -> LabelScheme:
        return LabelScheme.parse(self.label_scheme) if self.label_scheme else LabelScheme()

    @property
    def reads_text(self) -> bool:
        return self.text and (self.match_head or self.model == "signbd")


def read_train_table(path: Path) -> TrainOptions:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("train")
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path} as TOML: {error}") from None
    if not isinstance(table, dict):
        raise UsageError(f"{path} has no [train] table.")
    return from_table(TrainOptions, table, f"{path} [train]")
