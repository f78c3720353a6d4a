"""The points that pose features are made from. They are stored once, whatever is made of them."""

import numpy as np

from sslsdata.backbones.backbone import Backbone
from sslsdata.backbones.frames import count_frames, displayed_size
from sslsdata.backbones.preprocessing import View
from sslsdata.poses.layout import DEPTH, POINTS
from sslsdata.poses.tracker import track
from sslsdata.records import Clip
from sslsdata.video.geometry import Size
from sslsdata.video.read import read_frames

# A signer's hand is then still about as large as the network's input, and larger pictures only cost time.
_MOST_PIXELS = 1280 * 720


def features(backbone: Backbone, clips: tuple[Clip, ...], view: View, device: str, threads: int) -> np.ndarray:
    spec, displayed = backbone.spec, displayed_size(clips)
    size = _reduced(*displayed)
    pictures = read_frames(clips, size=size, pixel_format="rgb24", every=spec.stride, threads=threads)
    landmarks = np.fromiter(track(pictures), (np.float32, (POINTS, 4)), spec.rows(count_frames(clips)))
    landmarks[..., :DEPTH] *= np.divide(displayed, size)
    return landmarks.reshape(len(landmarks), -1)


def _reduced(width: int, height: int) -> Size:
    scale = min(1.0, (_MOST_PIXELS / (width * height)) ** 0.5)
    return max(1, round(width * scale)), max(1, round(height * scale))
