"""The one interface to all backbones: choose one by its options, and ask it for the features of some clips."""

from dataclasses import asdict, dataclass, replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from sslsdata.backbones.options import ExtractOptions
from sslsdata.backbones.preprocessing import PLAIN, WHOLE, View
from sslsdata.backbones.table import BACKBONES
from sslsdata.backbones.weights import last_seen, note_place
from sslsdata.errors import UsageError
from sslsdata.records import Clip, FeatureSpec, File


@dataclass(frozen=True)
class Backbone:
    """It holds no network, so it is cheap to send to a worker. Each worker loads the weights once."""

    spec: FeatureSpec
    weights: File | None = None

    @property
    def twin(self) -> FeatureSpec | None:
        """The kind that differs from this one only for tall pictures."""
        if not (name := self.spec.preprocessing):
            return None
        return replace(self.spec, preprocessing=name.removesuffix(WHOLE) if name.endswith(WHOLE) else name + WHOLE)

    def features(
        self, clips: tuple[Clip, ...], *, view: View = PLAIN, device: str = "cpu", threads: int = 1
    ) -> np.ndarray:
        """float32 rows on the clock that `spec` describes. The clips are one stream, so their joins leave no mark."""
        if self.weights and not self.weights.path.exists():
            raise UsageError(f"A worker cannot find {self.weights.path}. Give --weights a place that all can read.")
        return _module(self.spec.backbone).features(self, clips, view, device, threads)


def choose_backbone(options: ExtractOptions) -> Backbone:
    """Finds or downloads the weights, and checks them."""
    backbone: Backbone = _module(options.backbone).choose(options)
    if backbone.weights:
        note_place(backbone.weights)
    return backbone


def options_for(spec: FeatureSpec) -> ExtractOptions:
    """The options that give exactly these features, such as the ones that a checkpoint was trained on."""
    if spec.backbone not in BACKBONES:
        raise UsageError(
            f"The model was trained on {spec.backbone} features, which sslsdata cannot compute from video. "
            "Import features of the same kind with `sslsdata build-benchmark --features DIR`."
        )
    plain = spec.preprocessing and spec.preprocessing.removesuffix(WHOLE)
    known = asdict(spec) | {"preprocessing": plain, "tall": "centre" if plain == spec.preprocessing else "whole"}
    own: dict[str, Any] = {name: value for name, value in known.items() if name in BACKBONES[spec.backbone].options}
    if digest := own.pop("weights", None):
        flags = "".join(f" --{name} {value}" for name, value in own.items())
        own["weights"] = str(seen.path) if (seen := last_seen(digest)) else _module(spec.backbone).find_weights(spec)
        if not own["weights"]:
            raise UsageError(
                f"The model was trained on {spec.backbone} features from weights that are not at hand ({digest}). "
                f"Name them once, with `sslsdata extract-features --backbone {spec.backbone} --stride {spec.stride} "
                f"--weights PATH{flags}`, and then run this command again."
            )
    return ExtractOptions(backbone=spec.backbone, stride=spec.stride, **own)


def _module(name: str) -> ModuleType:
    return import_module(f"sslsdata.backbones.{name}")
