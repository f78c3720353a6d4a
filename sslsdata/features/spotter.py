"""The spotter's encoder: a small network that turns the hands around each step into a vector for the sign there.

It runs in numpy. scripts/train_spotter.py trains it on isolated signs, and shares `hand_features` with it.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from sslsdata.errors import UsageError
from sslsdata.features.backbone import Backbone, ExtractOptions
from sslsdata.features.landmarks import USUAL_STRIDE
from sslsdata.features.pose import hands_of
from sslsdata.records import FeatureSpec
from sslsdata.store.features import SPOTTER
from sslsdata.store.keys import digest_of

# asl.md, beside it, has its credit and its terms.
SHIPPED = Path(__file__).with_name("asl.npz")
PALM = [0, 5, 9, 13, 17]
BLOCKS = ("block0", "block1", "block2")
_PARENTS = [0, 1, 2, 3, 0, 5, 6, 7, 0, 9, 10, 11, 0, 13, 14, 15, 0, 17, 18, 19]
_TIP_PAIRS = np.array(list(itertools.combinations([4, 8, 12, 16, 20], 2))).T
# A vector depends on this many steps to each side.
_REACH = 2 + len(BLOCKS)
_STEPS_AT_ONCE = 1024
# The mean output in training counts as this many steps of a video, or clips of a dictionary.
_PRIOR_COUNT = 30
# In heights of the nose above the shoulders: how far a sign reaches below its top, and a second's rise from rest.
_SIGN_HEIGHT, _RISE = 0.9, 1.9
_SHORTEST_SIGN_SECONDS = 0.3


@dataclass(frozen=True)
class Encoder:
    """`arrays` has each layer's weight and bias, a row of `vectors` for each of the `words`, and the `mean` output."""

    arrays: Mapping[str, np.ndarray]
    digest: str = ""

    def encode(self, hands: np.ndarray) -> np.ndarray:
        """Return a unit vector for each step of `hands`, which come at 12.5 steps a second."""
        parts = []
        for first in range(0, len(hands), _STEPS_AT_ONCE):
            low = max(first - _REACH, 0)
            vectors = self._forward(hand_features(hands[low : first + _STEPS_AT_ONCE + _REACH]))
            parts.append(unit(vectors[first - low :][:_STEPS_AT_ONCE]))
        return np.concatenate(parts)

    def centred(self, vectors: np.ndarray, sample: np.ndarray) -> np.ndarray:
        """Return unit vectors about the mean of `sample`, which takes out the look of a signer and a studio."""
        return unit(vectors - (sample.sum(axis=0) + _PRIOR_COUNT * self.arrays["mean"]) / (len(sample) + _PRIOR_COUNT))

    def _forward(self, features: np.ndarray) -> np.ndarray:
        def layer(name: str, values: np.ndarray) -> np.ndarray:
            outputs = values.reshape(-1, values.shape[-1]) @ self.arrays[f"{name}.weight"].T
            return (outputs + self.arrays[f"{name}.bias"]).reshape(*values.shape[:-1], -1)

        def norm(values: np.ndarray) -> np.ndarray:
            return values / np.sqrt(np.square(values).mean(axis=-1, keepdims=True) + 1e-5)

        def window(values: np.ndarray) -> np.ndarray:
            padded = np.pad(values, [(1, 1)] + [(0, 0)] * (values.ndim - 1))
            return np.concatenate([padded[:-2], values, padded[2:]], axis=-1)

        state = layer("hand0", features).clip(0)
        state += layer("hand1", norm(state)).clip(0)
        state += layer("hand2", window(norm(state))).clip(0)
        # Their maximum and mean do not depend on which hand is which.
        state = layer("both", norm(np.concatenate([state.max(axis=1), state.mean(axis=1)], axis=-1)))
        for name in BLOCKS:
            state += layer(name, window(norm(state))).clip(0)
        return layer("out", norm(state))


@cache
def load_encoder(path: Path = SHIPPED) -> Encoder:
    try:
        with np.load(path) as stored:
            arrays = {name: each.astype(np.float32) if name != "words" else each for name, each in stored.items()}
        if arrays.keys() >= {"words", "vectors", "mean", "out.weight"}:
            return Encoder(arrays, digest_of(path))
    except (OSError, ValueError, TypeError, EOFError, BadZipFile):
        pass
    raise UsageError(f"{path} is not a spotter that scripts/train_spotter.py wrote.")


def hand_features(hands: np.ndarray) -> np.ndarray:
    """Describe each hand at each step: its shape, place and velocity, and where the other hand is.

    `hands` is steps by (left, right) by 21 points by (x, y), with NaN for no hand. The origin is between the
    shoulders, and the nose is at y = -1. The result is steps by 2 by features, and is all zeros for no hand.
    The left hand is mirrored, so a left-handed signer gives the same two rows in the other order.
    """
    mirror = np.array([[-1, 1], [1, 1]], np.float32)
    points = hands * mirror[:, None]
    palm = points[:, :, PALM].mean(axis=2)
    bones = points[:, :, 1:] - points[:, :, _PARENTS]
    lengths = np.hypot(bones[..., :1], bones[..., 1:])
    size = 2.5 * lengths.mean(axis=2) + 1e-3
    shape = (points - palm[:, :, None]) / size[:, :, None]
    spans = shape[:, :, _TIP_PAIRS[0]] - shape[:, :, _TIP_PAIRS[1]]
    to_other = palm[:, ::-1] * mirror[0] - palm
    parts = [
        shape,
        bones / (lengths + 0.1 * size[:, :, None]),
        np.hypot(spans[..., 0], spans[..., 1]),
        palm,
        np.tanh(4 * np.diff(palm, axis=0, prepend=palm[:1])),
        np.tanh(4 * np.diff(palm, axis=0, append=palm[-1:])),
        np.tanh(to_other),
        np.exp(-2 * np.square(to_other).sum(axis=2)),
        np.log(3 * size),
        np.isfinite(palm[..., 0]),
    ]
    features = np.concatenate([part.reshape(len(hands), 2, -1) for part in parts], axis=2, dtype=np.float32)
    return np.nan_to_num(features, copy=False)


def signing_part(hands: np.ndarray, *, rate: float) -> slice:
    """Return the steps of an isolated sign without the rise from rest and the fall. `rate` is in steps a second."""
    heights = np.nan_to_num(np.fmin(*hands[:, :, PALM, 1].mean(axis=2).T), nan=9)
    rise = -rate * np.gradient(np.minimum(heights, 3)) if len(hands) > 1 else np.zeros(1)
    is_high = heights < np.quantile(heights[heights < 9], 0.15) + _SIGN_HEIGHT
    firsts, lasts = np.flatnonzero(is_high & (rise < _RISE)), np.flatnonzero(is_high & (rise > -_RISE))
    is_found = len(firsts) and len(lasts) and lasts[-1] - firsts[0] >= _SHORTEST_SIGN_SECONDS * rate
    return slice(firsts[0], lasts[-1] + 1) if is_found else slice(0, len(hands))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def choose(options: ExtractOptions) -> Backbone:
    if options.stride % USUAL_STRIDE:
        raise UsageError(
            f"--backbone spotter reads every second frame, so --stride must be even, not {options.stride}."
        )
    encoder, offset = load_encoder(), (options.stride - USUAL_STRIDE) / 2
    return Backbone(FeatureSpec(SPOTTER, len(encoder.arrays["mean"]), options.stride, offset, weights=encoder.digest))


def spotter_features(pose_rows: np.ndarray, stride: int) -> np.ndarray:
    """Return the mean vector of every `stride` frames, from pose features at the usual stride."""
    vectors = load_encoder().encode(hands_of(pose_rows))
    firsts = np.arange(0, len(vectors), stride // USUAL_STRIDE)
    return np.add.reduceat(vectors, firsts) / np.diff(firsts, append=len(vectors))[:, None].astype(np.float32)
