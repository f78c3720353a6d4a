"""The signer's body, hands and face. The rows are made from stored landmarks, so that no picture is read twice."""

import numpy as np

from sslsdata.backbones.backbone import Backbone
from sslsdata.backbones.options import ExtractOptions
from sslsdata.backbones.preprocessing import PLAIN, View
from sslsdata.poses.features import pose_spec, varied

# A crop would leave no mark on normalised points, so a view's shift stretches and slants them, by up to this much.
_VARIATION = 0.1


def choose(options: ExtractOptions) -> Backbone:
    return Backbone(pose_spec(options.stride))


def seen_in(view: View, rows: np.ndarray) -> np.ndarray:
    if view == PLAIN:
        return rows
    return varied(rows, stretch=_VARIATION * view.down, slant=_VARIATION * view.right, mirrored=view.flipped)
