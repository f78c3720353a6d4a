"""What a network reads: features pooled into steps, and the tokens of sentences, for several pieces at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sslsdata.records import FeatureSpec


def pool(features: np.ndarray, spec: FeatureSpec, edge_frames: np.ndarray) -> np.ndarray:
    """The mean of the features between each two neighbouring edges, which may fall inside a row."""
    edges = (edge_frames - spec.offset - 0.5) / spec.stride + 0.5
    whole = np.floor(edges).astype(int)
    # The first and last rows stand for whatever lies beyond them.
    rows = torch.from_numpy(features[np.arange(whole[0], whole[-1] + 1).clip(0, len(features) - 1)]).double()
    within = torch.from_numpy(whole - whole[0])
    totals = rows.cumsum(0)[within] - rows[within] * torch.from_numpy(1 - edges + whole)[:, None]
    return (np.diff(totals.numpy(), axis=0) / np.diff(edges)[:, None]).astype(np.float32)


@dataclass(frozen=True)
class Text:
    """Every token of every sentence, end to end. `counts` are tokens per sentence, and `sentences` per piece."""

    vectors: Tensor
    counts: list[int]
    sentences: list[int]

    @classmethod
    def of(cls, pieces: Sequence[Sequence[np.ndarray]], device: torch.device) -> Self:
        tokens = [sentence for piece in pieces for sentence in piece]
        vectors = torch.from_numpy(np.concatenate(tokens)).to(device).float()
        return cls(vectors, [len(sentence) for sentence in tokens], [len(piece) for piece in pieces])

    @property
    def tokens_per_piece(self) -> list[int]:
        return np.add.reduceat(self.counts, np.cumsum([0, *self.sentences[:-1]])).tolist()

    def per_token(self, per_sentence: Tensor) -> Tensor:
        return per_sentence[owners(self.counts, self.vectors.device)]


@dataclass(frozen=True)
class Labels:
    """The paper's class for each step, and a weight that is 0 in padding and where the class is unknown."""

    classes: Tensor
    weights: Tensor

    @property
    def segments(self) -> Tensor:
        """For each step, the number of the run of one class that it lies in."""
        return (self.classes.diff(dim=1, prepend=self.classes[:, :1]) != 0).cumsum(1)


@dataclass(frozen=True)
class Batch:
    """`steps` is pieces by steps by dimensions, and `mask` is true where it is not padding.

    Only a training batch has `labels`, for the models that have losses of their own.
    """

    steps: Tensor
    mask: Tensor
    text: Text | None
    labels: Labels | None = None

    @classmethod
    def of(cls, steps: Sequence[np.ndarray], tokens: Sequence[Sequence[np.ndarray]], device: torch.device) -> Self:
        """Either every piece has sentences or none has."""
        padded = pad_sequence([torch.from_numpy(piece) for piece in steps], batch_first=True).to(device)
        return cls(padded, mask_of(list(map(len, steps)), device), Text.of(tokens, device) if any(tokens) else None)


def mask_of(sizes: Sequence[int], device: torch.device) -> Tensor:
    return torch.arange(max(sizes), device=device) < torch.tensor(sizes, device=device)[:, None]


def owners(sizes: Sequence[int], device: torch.device) -> Tensor:
    """For groups that lie end to end, the group of each item."""
    return torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes)).to(device)


def ranks(sizes: Sequence[int], device: torch.device) -> Tensor:
    """For groups that lie end to end, the position of each item in its own."""
    return torch.from_numpy(np.concatenate([np.arange(size) for size in sizes])).to(device)


def padded(rows: Tensor, mask: Tensor, *, fill: float = 0.0) -> Tensor:
    """Groups that lie end to end, side by side where `mask` is true."""
    return rows.new_full((*mask.shape, rows.shape[-1]), fill).index_put((mask,), rows)
