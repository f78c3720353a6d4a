"""The fitted parameters of the built-in scorer and of the default prior. scripts/fit_builtin.py writes them."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from sslsdata.segmentation.motion import Weights
from sslsdata.segmentation.prior import Prior


@dataclass(frozen=True)
class Accuracy:
    """Cross-validated on real signing. Pair accuracies are in percent, at IoU 0.5.

    The baseline never sees a picture: proportional spans without cues, and the cues as given with them.
    """

    videos: int
    sentences: int
    mean_iou: float
    pair_accuracy: float
    baseline_mean_iou: float
    baseline_pair_accuracy: float


def builtin_prior() -> Prior:
    return Prior.from_dict(_fitted()["prior"])


def builtin_weights() -> Weights:
    return Weights(**{name: tuple(values) for name, values in _fitted()["weights"].items()})


def builtin_digest() -> str:
    """Changes whenever the fitted parameters do, for cache keys."""
    parameters = [_fitted()["prior"], _fitted()["weights"]]
    return hashlib.sha256(json.dumps(parameters, sort_keys=True).encode()).hexdigest()


def measured_accuracy() -> dict[str, Accuracy]:
    """The figures `without_cues` and `with_cues`."""
    return {setting: Accuracy(**figures) for setting, figures in _fitted()["accuracy"].items()}


@cache
def _fitted() -> dict[str, Any]:
    return json.loads(files("sslsdata.segmentation").joinpath("builtin.json").read_text(encoding="utf-8"))
