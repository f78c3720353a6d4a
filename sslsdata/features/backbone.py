"""The backbones, which turn video into features: their table, their options and their one interface.

Each is the module of its name, and is imported only when it is wanted. It offers:

    choose(options)                                   checks the weights, and returns a `Backbone`
    features(backbone, clips, view, device, threads)  the rows, unless they come `from_landmarks`
    find_weights(spec)                                if it takes --weights: those that can be downloaded, or None
"""

import random
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Self

import numpy as np

from sslsdata.errors import UsageError
from sslsdata.features.weights import last_seen, remember_path
from sslsdata.options import Options, option
from sslsdata.records import Clip, FeatureSpec, File

# In a FeatureSpec, this follows the name of a preprocessing that sees tall frames whole.
WHOLE = "+whole"


@dataclass(frozen=True)
class BackboneKind:
    """`options` are those of ExtractOptions that not every backbone takes."""

    options: tuple[str, ...] = ()
    from_landmarks: bool = False


BACKBONES = {
    "i3d": BackboneKind(("weights", "preprocessing", "mode", "tall", "vocabulary")),
    "dinov2": BackboneKind(("weights", "tall")),
    "pose": BackboneKind(from_landmarks=True),
    "spotter": BackboneKind(from_landmarks=True),
    "motion": BackboneKind(),
}


@dataclass(frozen=True, kw_only=True)
class ExtractOptions(Options):
    backbone: str = option(
        "i3d",
        "The network. spotter is trained on signs (WLASL, for academic use only), and needs no download or GPU.",
        choices=BACKBONES,
    )
    weights: str | None = option(
        None,
        "For i3d, kinetics (the default), bsl1k, bsl5k or a file. "
        "For dinov2, a model hub id (by default facebook/dinov2-small) or a folder.",
        metavar="NAME|PATH",
    )
    preprocessing: str | None = option(
        None, "The input that an unknown weights file wants.", choices=("kinetics", "bsl1k", "bsl5k", "wlasl")
    )
    mode: str | None = option(
        None,
        "dense (the default) runs the network once along time. "
        "windows gives the conventional features, each from 16 frames alone, and is slower.",
        choices=("dense", "windows"),
    )
    tall: str | None = option(
        None,
        "See the whole of a frame that is taller than wide.  [default: whole, unless the weights stretch frames]",
        choices=("whole",),
    )
    vocabulary: Path | None = option(
        None, "The word list of a sign classifier's weights. Its spottings are stored too.", metavar="FILE"
    )
    stride: int = option(4, "Frames from one feature to the next, at 25 frames a second.", least=1)
    views: int = option(0, "Also store this many randomly cropped and flipped views of the training split.", least=0)

    def check(self) -> None:
        if self.vocabulary and self.mode == "dense":
            raise UsageError(
                "--vocabulary needs --mode windows: the classifier knows only features of 16 frames alone."
            )
        if self.vocabulary and self.weights in (None, "kinetics"):
            raise UsageError("--vocabulary needs the weights of a sign classifier, such as --weights bsl1k.")


@dataclass(frozen=True)
class View:
    """An augmentation of a whole piece. The crop moves by -1 to 1 of its margin, so the signer stays in it."""

    right: float = 0
    down: float = 0
    flipped: bool = False

    @classmethod
    def random(cls, seed: str) -> Self:
        draws = random.Random(seed)
        return cls(draws.uniform(-1, 1), draws.uniform(-1, 1), draws.random() < 0.5)

    def crop(self, width: int, height: int, *, pixels: int, margin: int) -> tuple[slice, slice]:
        """Return the rows and the columns of a square near the frame's centre."""
        top = (height - pixels) // 2 + round(self.down * min(margin, (height - pixels) // 2))
        left = (width - pixels) // 2 + round(self.right * margin)
        return slice(top, top + pixels), slice(left, left + pixels)


PLAIN = View()


@dataclass(frozen=True)
class Backbone:
    """One kind of features, and its weights. It holds no network, so it is cheap to send to a worker."""

    spec: FeatureSpec
    weights: File | None = None

    def features(
        self, clips: tuple[Clip, ...], *, view: View = PLAIN, device: str = "cpu", threads: int = 1
    ) -> np.ndarray:
        """Return float32 of (ceil(frames / stride), dimensions) for the clips, which are read as one video."""
        if self.weights and not self.weights.path.exists():
            raise UsageError(f"A worker cannot find {self.weights.path}. Give --weights a place that all can read.")
        return _module(self.spec.backbone).features(self, clips, view, device, threads)


def choose_backbone(options: ExtractOptions) -> Backbone:
    """Return the backbone that the options ask for. Its weights are found or downloaded, and checked."""
    backbone: Backbone = _module(options.backbone).choose(options)
    if backbone.weights:
        remember_path(backbone.weights)
    return backbone


def backbone_for(spec: FeatureSpec) -> Backbone:
    """Return the backbone that gives exactly these features, such as those that a checkpoint was trained on."""
    kind = BACKBONES.get(spec.backbone)
    if kind and "weights" in kind.options:
        if weights := last_seen(str(spec.weights)) or _module(spec.backbone).find_weights(spec):
            return Backbone(spec, weights)
        flags = f" --mode {spec.mode} --preprocessing {str(spec.preprocessing).removesuffix(WHOLE)}" * bool(spec.mode)
        raise UsageError(
            f"The model was trained on {spec.backbone} features from weights that are not at hand ({spec.weights}). "
            f"Name them once, with `sslsdata extract-features --backbone {spec.backbone} --stride {spec.stride} "
            f"--weights PATH{flags}`, and then run this command again."
        )
    if kind and (chosen := choose_backbone(ExtractOptions(backbone=spec.backbone, stride=spec.stride))).spec == spec:
        return chosen
    raise UsageError(
        f"The model was trained on {spec.backbone} features of a kind that sslsdata cannot compute from video. "
        "Import features of the same kind with `sslsdata build-benchmark --features DIR`."
    )


def _module(name: str) -> ModuleType:
    return import_module(f"sslsdata.features.{name}")
