"""The one interface to all backbones: choose one by its options, and ask it for the features of some clips."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from sslsdata.backbones import motion
from sslsdata.backbones.preprocessing import I3D_PREPROCESSING, PLAIN, View
from sslsdata.backbones.weights import PUBLISHED, fetch, identify, last_seen, note_place, published_name
from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import Clip, FeatureSpec, File

BackboneName = Literal["i3d", "dinov2", "motion"]
Mode = Literal["dense", "windows"]

DEFAULT_I3D = "kinetics"
DEFAULT_DINOV2 = "facebook/dinov2-small"


@dataclass(frozen=True)
class Backbone:
    """It holds no network, so it is cheap to send to a worker. Each worker loads the weights once."""

    spec: FeatureSpec
    weights: File | None = None

    def features(
        self, clips: tuple[Clip, ...], *, view: View = PLAIN, device: str = "cpu", threads: int = 1
    ) -> np.ndarray:
        """float32 rows on the clock that `spec` describes. The clips are one stream, so their joins leave no mark."""
        if self.weights is None:
            return motion.features(self.spec, clips, view)
        if not self.weights.path.exists():
            raise UsageError(f"A worker cannot find {self.weights.path}. Give --weights a place that all can read.")
        from sslsdata.backbones.device import open_device

        if self.spec.backbone == "i3d":
            from sslsdata.backbones.i3d import features
        else:
            from sslsdata.backbones.dinov2 import features

        opened, weights = open_device(device, threads), self.weights
        rows = opened.within_memory(lambda: features(self.spec, weights, clips, view, opened))
        if not np.isfinite(rows.sum()):
            raise BadFileError(f"the features are not finite: the weights are damaged, or overflow in {opened.dtype}")
        return rows


def choose_backbone(
    name: BackboneName,
    *,
    weights: str | None = None,
    preprocessing: str | None = None,
    mode: Mode | None = None,
    stride: int,
) -> Backbone:
    """Finds or downloads the weights, and checks them. None stands for an option's default."""
    _require_choice("--backbone", name, get_args(BackboneName))
    if stride < 1:
        raise UsageError(f"--stride is {stride}, but must be 1 or more.")
    if name == "i3d":
        return _choose_i3d(weights, preprocessing, mode or "dense", stride)
    unused = {"--preprocessing": preprocessing, "--mode": mode, "--weights": weights if name == "motion" else None}
    for option, value in unused.items():
        if value is not None:
            raise UsageError(f"{option} {value} does not apply to --backbone {name}. Leave it out.")
    if name == "motion":
        return Backbone(motion.describe(stride=stride))
    from sslsdata.backbones import dinov2

    model = dinov2.find_model(DEFAULT_DINOV2 if weights is None else weights)
    note_place(model)
    return Backbone(dinov2.describe(model, stride=stride), model)


def weights_for(spec: FeatureSpec) -> str | None:
    """The value of --weights that gives these features, if this machine has the weights or can download them."""
    if spec.weights is None:
        return None
    if found := last_seen(spec.weights):
        return str(found.path)
    if name := published_name(spec.weights):
        return name
    # These two have no digest to be known by until they are here.
    guess = {"imagenet": DEFAULT_DINOV2, "bsl1k": "bsl1k"}.get(str(spec.preprocessing))
    if guess:
        name_of_backbone: BackboneName = "i3d" if guess in PUBLISHED else "dinov2"
        if choose_backbone(name_of_backbone, weights=guess, stride=spec.stride).spec.weights == spec.weights:
            return guess
    options = f" --preprocessing {spec.preprocessing} --mode {spec.mode}" if spec.backbone == "i3d" else ""
    raise UsageError(
        f"The model was trained on {spec.backbone} features from weights that are not at hand ({spec.weights}). "
        f"Name them once, with `sslsdata extract-features --backbone {spec.backbone} --weights PATH{options} "
        f"--stride {spec.stride}`, and then run this command again."
    )


def _choose_i3d(weights: str | None, preprocessing: str | None, mode: str, stride: int) -> Backbone:
    _require_choice("--mode", mode, get_args(Mode))
    if preprocessing is not None:
        _require_choice("--preprocessing", preprocessing, tuple(I3D_PREPROCESSING))
    from sslsdata.backbones import i3d

    weights = DEFAULT_I3D if weights is None else weights
    if weights in PUBLISHED:
        preprocessing = _tie_preprocessing(weights, weights, preprocessing)
        file = fetch(weights, check=i3d.load_tensors)
    elif (path := Path(weights).expanduser()).is_file():
        file = identify(path)
        i3d.load_tensors(path)
        preprocessing = _tie_preprocessing(weights, published_name(file.digest), preprocessing)
    else:
        raise UsageError(
            f"--weights {weights!r} is not a file, nor one of {', '.join(PUBLISHED)}. "
            "For other weights, such as WLASL's, download the file and give its path, with --preprocessing."
        )
    note_place(file)
    return Backbone(i3d.describe(weights=file.digest, preprocessing=preprocessing, mode=mode, stride=stride), file)


def _tie_preprocessing(weights: str, known_as: str | None, asked: str | None) -> str:
    if known_as and asked and I3D_PREPROCESSING[asked] != I3D_PREPROCESSING[known_as]:
        raise UsageError(f"--preprocessing {asked} is wrong for the {known_as} weights. Leave it out.")
    if chosen := known_as or asked:
        return chosen
    raise UsageError(
        f"{weights} is not a checkpoint that sslsdata knows, and the wrong input would silently give poor features. "
        f"Say which input it was trained on, with --preprocessing {'|'.join(I3D_PREPROCESSING)}."
    )


def _require_choice(option: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise UsageError(f"{option} is {value!r}, but must be one of {', '.join(allowed)}.")
