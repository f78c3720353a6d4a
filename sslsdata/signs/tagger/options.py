"""The settings of `train --model sign-tagger`, which are also the keys of the `[train]` table of its --config."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sslsdata.errors import UsageError

_RANGES = {
    "width": (4, 4096),
    "layers": (1, 24),
    "epochs": (1, math.inf),
    "cpu_minutes": (0.001, math.inf),
    "batch_size": (1, 4096),
    "learning_rate": (0, 1),
    "seed": (0, 2**32 - 1),
}


@dataclass(frozen=True, kw_only=True)
class TaggerOptions:
    model: Literal["sign-tagger"] = "sign-tagger"
    signs: Path | None = None
    tier: str | None = None
    width: int = 64
    layers: int = 2
    epochs: int = 4
    cpu_minutes: float | None = None
    batch_size: int = 16
    learning_rate: float = 3e-3
    seed: int = 0
    gpus: int | None = None
    out: str | None = None

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise UsageError(f"{name} is {value}. It must be from {least} to {most}.")
        if self.width % 4:
            raise UsageError(f"width is {self.width}. It must be a multiple of 4, the number of attention heads.")
