"""The sign tagger: a Transformer over rows of features, which tags every frame that a row covers."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.signal import find_peaks
from torch import Tensor, nn
from torch.nn import functional

from sslsdata.models.files import NetworkFile
from sslsdata.models.layers import DilatedStack, Standardise
from sslsdata.records import FeatureSpec
from sslsdata.research.sign_tags import BEGIN, INSIDE, OUTSIDE

TAGGER_FILE = NetworkFile("sign tagger", "sslsdata-sign-tagger", 1, "sslsdata train --model sign-tagger")
WINDOW_FRAMES = 128
HEADS = 4
_WINDOWS_PER_BATCH = 32
_SHORTEST_SIGN_FRAMES = 3
_CHANGE_SIDES_ROWS = (1, 2, 4, 6, 9, 14)


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.queries_keys_values = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, steps: Tensor, bias: Tensor) -> Tensor:
        queries, keys, values = self.queries_keys_values(steps).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(queries, keys, values, attn_mask=bias)
        steps = steps + self.out(attended.transpose(1, 2).flatten(2))
        return steps + self.feed_forward(steps)


class TaggerNetwork(nn.Module):
    """Convolutions tell before from after, and attention prefers near rows, so no row needs to know its place."""

    def __init__(self, features: FeatureSpec, *, width: int, layers: int) -> None:
        super().__init__()
        self.features, self.width = features, width
        self.standardise = Standardise(features.dimensions)
        # How much a change in each dimension counts, so that one in the background can be ignored.
        self.gains = nn.Parameter(torch.ones(features.dimensions))
        self.standardise_changes = Standardise(len(_CHANGE_SIDES_ROWS))
        self.stem = DilatedStack(features.dimensions + len(_CHANGE_SIDES_ROWS), width, [1, 2], dropout=0.0)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(layers))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * features.stride))

    @property
    def window_rows(self) -> int:
        return self.features.rows(WINDOW_FRAMES)

    def fit_scales(self, rows: Tensor) -> None:
        self.standardise.fit(rows.flatten(0, 1))
        self.standardise_changes.fit(_changes(self.standardise(rows)).flatten(0, 1))

    def forward(self, rows: Tensor) -> Tensor:
        """From windows by rows by dimensions, two logits for each frame: a sign begins, and it is within a sign."""
        places = torch.arange(rows.shape[1], device=rows.device) * self.features.stride
        slopes = 0.5 ** torch.arange(1, HEADS + 1, device=rows.device)
        bias = -slopes[None, :, None, None] * (places[:, None] - places).abs()
        rows = self.standardise(rows)
        changes = self.standardise_changes(_changes(rows * self.gains / self.gains.square().mean().sqrt()))
        # These few inputs should weigh as much as all the others.
        changes = changes * (rows.shape[2] / len(_CHANGE_SIDES_ROWS)) ** 0.5
        steps = self.stem(torch.cat([rows, changes], dim=-1), rows.new_ones(rows.shape[:2]))
        for layer in self.layers:
            steps = layer(steps, bias)
        return self.head(steps).reshape(len(rows), -1, 2)


def _changes(rows: Tensor) -> Tensor:
    """At several scales, how far the rows before each one are from those after. Layers are slow to learn distances."""
    reach, count = max(_CHANGE_SIDES_ROWS), rows.shape[1]
    sums = rows[:, torch.arange(-reach - 1, count + reach).clamp(0, count - 1)].cumsum(1)

    def until(offset: int) -> Tensor:
        return sums[:, reach + offset :][:, :count]

    return torch.stack([(until(side) + until(-side) - 2 * until(0)).norm(dim=-1) for side in _CHANGE_SIDES_ROWS], -1)


@dataclass(frozen=True)
class Thresholds:
    """The least chance for a peak to be a begin tag, and for a frame to be inside."""

    begin: float = 0.4
    inside: float = 0.5


@dataclass(frozen=True)
class Tagger:
    """`digest` is empty until it is saved."""

    network: TaggerNetwork
    thresholds: Thresholds
    digest: str = ""

    def tags(self, rows: np.ndarray, frames: int) -> np.ndarray:
        return tags_from_chances(chances(self.network, rows)[:frames], self.thresholds)


def window_of(rows: np.ndarray, first: int, count: int) -> np.ndarray:
    """Beyond the video's ends, its first and last rows are held."""
    return rows[np.arange(first, first + count).clip(0, len(rows) - 1)].astype(np.float32)


@torch.inference_mode()
def chances(network: TaggerNetwork, rows: np.ndarray) -> np.ndarray:
    """The two chances of each frame. A video of any length is read in overlapping windows."""
    size, stride = network.window_rows, network.features.stride
    margin = size // 8
    firsts, kept = range(-margin, len(rows) - margin, size - 2 * margin), []
    for batch in range(0, len(firsts), _WINDOWS_PER_BATCH):
        windows = np.stack([window_of(rows, first, size) for first in firsts[batch : batch + _WINDOWS_PER_BATCH]])
        logits = network(torch.from_numpy(windows).to(network.standardise.mean.device))
        kept.append(logits[:, margin * stride : (size - margin) * stride].flatten(0, 1).sigmoid().cpu())
    return torch.cat(kept).numpy()[: len(rows) * stride]


def tags_from_chances(frame_chances: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    begin, inside = frame_chances.T
    peaks, _ = find_peaks(np.pad(begin, 1), height=thresholds.begin, distance=_SHORTEST_SIGN_FRAMES)
    tags = np.where(inside >= thresholds.inside, INSIDE, OUTSIDE).astype(np.int8)
    tags[peaks - 1] = BEGIN
    return tags


def tagger_bytes(tagger: Tagger) -> bytes:
    network = tagger.network
    description = {
        "features": asdict(network.features),
        "size": {"width": network.width, "layers": len(network.layers)},
        "thresholds": asdict(tagger.thresholds),
    }
    return TAGGER_FILE.to_bytes(network, description)


def load_tagger(path: Path) -> Tagger:
    def build(description: dict[str, Any], digest: str) -> Tagger:
        network = TaggerNetwork(FeatureSpec(**description["features"]), **description["size"])
        return Tagger(network, Thresholds(**description["thresholds"]), digest)

    return TAGGER_FILE.load(path, build)
