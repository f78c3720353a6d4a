"""The options of `train`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from sslsdata.alignment.labels import LabelScheme
from sslsdata.errors import UsageError
from sslsdata.models.architecture import FEED_FORWARDS, MODELS
from sslsdata.options import Options, option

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
# Stored runs have these in their keys. Without them, each would be trained again.
_ALWAYS_IN_KEY = {"no_labels": False, "mix_labels": False, "processes": 1} | dict.fromkeys(
    ("layers", "stride", "cpu_minutes", "init", "out", "gpus")
)


@dataclass(frozen=True, kw_only=True)
class RecipeOptions(Options):
    """Those that `paper-tables` takes too."""

    epochs: int = option(60, "Passes over the training split.", least=1)
    cpu_minutes: float | None = option(None, "Stop sooner, once training has used this much CPU time.", least=0.001)
    stride: int | None = option(None, "Pool the features into steps of this many frames.", least=1, most=100)
    seed: int = option(0, "The random seed.", least=0, most=2**32 - 1)
    gpus: int | None = option(None, "GPUs to use, one process each.  [default: all there are]", least=0, keyed=False)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(RecipeOptions):
    """The defaults are the paper's, with both extra heads added."""

    model: str = option("signbd", "The network.", choices=MODELS)
    no_labels: bool = option(False, "Learn from features and captions alone, with lighter defaults.")
    mix_labels: bool = option(False, "With --no-labels: also use the labels there are.")
    text: bool = option(True, "Without text, the model needs no captions.")
    edge_head: bool = option(True, "Learn sentence edges and pauses.")
    match_head: bool = option(True, "Match frames to sentences.")
    width: int = option(64, "Channels in each layer.", least=2, most=4096)
    layers: int | None = option(None, "Layers in each stack.  [default: the model's]", least=1, most=24)
    feed_forward: str = option("dual", "SignBD's convolution.", choices=FEED_FORWARDS)
    dropout: float = option(0.1, "The share of units dropped in training.", least=0, most=0.9)
    label_scheme: str | None = option(None, "sba, fba:K or vba:BETA.  [default: the corpus's]", metavar="SCHEME")
    batch_size: int = option(6, "Pieces in a batch, for each process.", least=1)
    learning_rate: float = option(5e-4, "For Adam.", least=0)
    weight_decay: float = option(1e-4, "For Adam.", least=0)
    schedule: str = option("constant", "cosine warms up, and then falls to zero.", choices=("constant", "cosine"))
    time_scaling: float = option(0.2, "Stretch each piece at random by up to this share.", least=0, most=0.9)
    window_seconds: float = option(120.0, "Cut longer pieces between sentences.", least=1, most=600)
    processes: int = option(1, "Without GPUs, train in this many processes.", least=1, most=1024, keyed=False)
    init: str | None = option(None, "Fine-tune this checkpoint: a path or a model hub id.", metavar="CHECKPOINT")
    out: str | None = option(None, "Also write the checkpoint to this file.", metavar="PATH", keyed=False)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        return super().of({**_WITHOUT_LABELS, **given} if given.get("no_labels") is True else given)

    def check(self) -> None:
        if self.mix_labels and not self.no_labels:
            raise UsageError("--mix-labels adds labelled pieces to --no-labels. Give both, or neither.")
        if self.no_labels and not (self.text and self.match_head):
            raise UsageError("--no-labels learns by matching frames to sentences, so it needs text and the match head.")
        if self.no_labels and max(self.processes, self.gpus or 0) > 1:
            raise UsageError("--no-labels trains in one process on one device, and aligns on all cores by itself.")
        self.scheme()

    def for_key(self) -> dict[str, Any]:
        return _ALWAYS_IN_KEY | super().for_key()

    def scheme(self) -> LabelScheme:
        return LabelScheme() if self.label_scheme is None else LabelScheme.parse(self.label_scheme)
