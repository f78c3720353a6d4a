"""Trains the sign tagger on random windows, and keeps the epoch and thresholds that are best on other pieces."""

import copy
import math
import time
from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sslsdata.errors import SslsdataError
from sslsdata.models.schedule import cosine_share
from sslsdata.progress import track
from sslsdata.records import FeatureSpec
from sslsdata.signs.tagger.examples import TaggedPiece, judge
from sslsdata.signs.tagger.network import Tagger, TaggerNetwork, Thresholds, chances, tags_from_chances, window_of
from sslsdata.signs.tagger.options import TaggerOptions
from sslsdata.signs.tags import OUTSIDE, UNKNOWN, first_begins

# A few minutes of glosses would otherwise give too few steps to learn from.
LEAST_STEPS_PER_EPOCH = 50
# A begin tag that is a frame off is nearly right.
_BEGIN_SHAPE = (0.15, 0.6, 1.0, 0.6, 0.15)
_THRESHOLDS = [Thresholds(*values) for values in product((0.2, 0.3, 0.4, 0.5, 0.6), (0.2, 0.5))]
_WINDOWS_FOR_STATISTICS = 256
_WEIGHT_DECAY = 0.05


def fit_tagger(
    train: Sequence[TaggedPiece], dev: Sequence[TaggedPiece], spec: FeatureSpec, options: TaggerOptions, device: str
) -> Tagger:
    torch.manual_seed(options.seed)
    network = TaggerNetwork(spec, width=options.width, layers=options.layers)
    windows = _Windows(train, network, np.random.default_rng(options.seed))
    network.fit_scales(windows.draw(_WINDOWS_FOR_STATISTICS)[0])
    optimiser = torch.optim.AdamW(network.to(device).parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    steps = max(windows.per_epoch // options.batch_size, LEAST_STEPS_PER_EPOCH)
    deadline_seconds, began = 60 * (options.cpu_minutes or math.inf), time.process_time()
    best, best_f1, progress = network, -1.0, 0.0
    for step in track(range(options.epochs * steps), "Training the tagger", options.epochs * steps):
        optimiser.param_groups[0]["lr"] = cosine_share(progress) * options.learning_rate
        _step(network, optimiser, *(tensor.to(device) for tensor in windows.draw(options.batch_size)))
        progress = max((step + 1) / (options.epochs * steps), (time.process_time() - began) / deadline_seconds)
        if (step + 1) % steps == 0 or progress >= 1:
            f1, _ = _best_thresholds(network, dev, [Thresholds()])
            if f1 >= best_f1:
                best, best_f1 = copy.deepcopy(network), f1
        if progress >= 1:
            break
    return Tagger(best.eval(), _best_thresholds(best, dev, _THRESHOLDS)[1])


class _Windows:
    """Draws windows around frames whose tags are known, each frame as likely as any other."""

    def __init__(self, examples: Sequence[TaggedPiece], network: TaggerNetwork, random: np.random.Generator) -> None:
        self._stretches = [(example, span) for example in examples for span in example.stretches]
        self._ends = np.cumsum([span.length for _, span in self._stretches])
        self._rows, self._stride, self._random = network.window_rows, network.features.stride, random
        self.per_epoch = int(self._ends[-1]) // (self._rows * self._stride)

    def draw(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """The rows, and for each frame its two targets and whether they are known."""
        rows, targets, known = [], [], []
        for position in self._random.integers(self._ends[-1], size=count):
            place = self._ends.searchsorted(position, "right")
            example, span = self._stretches[place]
            first = (span.end - (self._ends[place] - position)) // self._stride - self._rows // 2
            rows.append(window_of(example.features.mapped(), first, self._rows))
            frames = np.arange(first * self._stride, (first + self._rows) * self._stride)
            is_in_piece = (frames >= 0) & (frames < len(example.tags))
            tags = np.where(is_in_piece, example.tags.take(frames, mode="clip"), UNKNOWN)
            begins = np.convolve(first_begins(tags), _BEGIN_SHAPE, "same").clip(max=1)
            targets.append(np.stack([begins, tags != OUTSIDE], axis=1).astype(np.float32))
            known.append(tags != UNKNOWN)
        return torch.from_numpy(np.stack(rows)), torch.from_numpy(np.stack(targets)), torch.from_numpy(np.stack(known))


def _step(
    network: TaggerNetwork, optimiser: torch.optim.Optimizer, rows: Tensor, targets: Tensor, known: Tensor
) -> None:
    optimiser.zero_grad()
    functional.binary_cross_entropy_with_logits(network(rows)[known], targets[known]).backward()
    if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True).isfinite():
        raise SslsdataError("The tagger's loss turned NaN. Try a lower learning_rate.")
    optimiser.step()


def _best_thresholds(
    network: TaggerNetwork, examples: Sequence[TaggedPiece], candidates: Sequence[Thresholds]
) -> tuple[float, Thresholds]:
    found = [chances(network, example.features.mapped()) for example in examples]
    scored = [(judge(examples, (tags_from_chances(own, each) for own in found)), each) for each in candidates]
    return max(scored, key=lambda entry: entry[0])
