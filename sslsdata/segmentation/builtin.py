"""The fitted parameters of the built-in scorer and of the default prior. scripts/fit_builtin.py writes them."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from sslsdata.segmentation.motion import MotionWeights
from sslsdata.segmentation.prior import Calibration, Prior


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


@cache
def builtin_prior() -> Prior:
    return Prior.from_dict(_fitted()["prior"])


@cache
def unconfirmed_calibration() -> Calibration:
    """From the aligner's chances to the share that is right, for cues that nothing bears out."""
    return Calibration(**_fitted()["unconfirmed"])


def builtin_weights() -> MotionWeights:
    return MotionWeights(**{name: tuple(values) for name, values in _fitted()["weights"].items()})


def builtin_digest() -> str:
    """Changes whenever the fitted parameters do, for cache keys."""
    parameters = [_fitted()["prior"], _fitted()["weights"], _fitted()["unconfirmed"]]
    return hashlib.sha256(json.dumps(parameters, sort_keys=True).encode()).hexdigest()


def measured_accuracy() -> dict[str, Accuracy]:
    """On How2Sign excerpts `without_cues` and `with_cues`, on `phoenix` clips, and on How2Sign's `speech_times`."""
    return {setting: Accuracy(**figures) for setting, figures in _fitted()["accuracy"].items()}


def describe_accuracy() -> str:
    """For the closing message and the report."""
    figures = {
        name: (f"{each.pair_accuracy:.0f}%", f"{each.baseline_pair_accuracy:.0f}%")
        for name, each in measured_accuracy().items()
    }
    return (
        "The built-in scorer sees only motion and rest. It can confirm and repair cues that follow the signing. "
        "Without cues it is no better than a blind split: on real videos of a minute or less it got {} of How2Sign "
        "clips right (blind: {}) and {} of PHOENIX clips (blind: {}), and long videos fare far worse. "
        "With the times of the speech it got {} on those How2Sign videos (cutting at the cues: {}), and {} on "
        "How2Sign's tables, where many run at a wrong rate (the cues: {}). "
        "A trained model is the way to better: see `sslsdata train --help`."
    ).format(*(each for name in ("without_cues", "phoenix", "with_cues", "speech_times") for each in figures[name]))


@cache
def _fitted() -> dict[str, Any]:
    return json.loads(files("sslsdata.segmentation").joinpath("builtin.json").read_text(encoding="utf-8"))
