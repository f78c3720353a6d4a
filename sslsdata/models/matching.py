"""The match head: which sentence a step shows, judged from a second of video and the sentence's own tokens.

It sees neither where a step is in its video nor where a sentence is in its captions, so its scores hold at any length.
`segmentation.match.Match` says how its vectors become scores.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sslsdata.models.architecture import Architecture
from sslsdata.models.batch import Text, mask_of, owners, padded, ranks
from sslsdata.models.layers import DilatedStack

ZONE_FRAMES = (0, 8, 16, 28, 44, 64)
BANK_TOKENS = 4096
_STEM_REACH_FRAMES = 12
_SHARPNESS = 10.0
# An untrained token lasts softplus(0) times this, which is 5 frames.
_FRAMES_PER_TOKEN = 7.2
_PLACE_CENTRES = (0, 1, 2, 3, 5, 7, 10, 14, 20, 30)
_STEPS_PER_BLOCK = 1024
_TEXT_DROPOUT = 0.2


@dataclass(frozen=True)
class Words:
    """A vector and a row of mixture weights for each token, and the expected frames of each sentence."""

    vectors: Tensor
    mixtures: Tensor
    frames: Tensor


class MatchHead(nn.Module):
    bank_vectors: Tensor
    bank_mixtures: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, stride = architecture.width, architecture.stride
        self.zones = np.unique(np.ceil(np.array(ZONE_FRAMES) / stride).astype(int))
        mixtures = 2 * len(self.zones) - 1
        # The dilations add up to the reach.
        dilations = [2**layer for layer in range(max(1, int(np.log2(_STEM_REACH_FRAMES / stride + 1))))]
        self.stem = DilatedStack(architecture.feature_dimensions, width, dilations, architecture.dropout)
        self.step_vectors = nn.Linear(width, width)
        hidden = 4 * width
        self.read = nn.Sequential(nn.Linear(architecture.text_dimensions, hidden), nn.GELU(), nn.Dropout(_TEXT_DROPOUT))
        self.token_vectors = nn.Linear(hidden, width)
        self.salience = nn.Linear(hidden, mixtures)
        self.order = nn.Linear(2 * len(_PLACE_CENTRES), mixtures, bias=False)
        self.duration = nn.Linear(hidden, 1)
        nn.init.zeros_(self.order.weight)
        # Tokens of sentences from the training corpus, which stand for "any other sentence".
        self.register_buffer("bank_vectors", torch.zeros(BANK_TOKENS, width))
        self.register_buffer("bank_mixtures", torch.full((BANK_TOKENS, mixtures), 1 / BANK_TOKENS))

    def steps(self, steps: Tensor, mask: Tensor) -> Tensor:
        return functional.normalize(self.step_vectors(self.stem(steps, mask)), dim=-1)

    def words(self, text: Text) -> Words:
        hidden, device = self.read(text.vectors), text.vectors.device
        after_start = ranks(text.counts, device)
        before_end = text.per_token(torch.tensor(text.counts, device=device)) - 1 - after_start
        # Scaled so that the order of words is learnt as fast as their meaning, though it has few weights.
        order = 30 * self.order(torch.cat([_nearness(after_start), _nearness(before_end)], dim=-1))
        mask = mask_of(text.counts, device)
        mixtures = padded(self.salience(hidden) + order, mask, fill=-torch.inf).softmax(1)[mask]
        token_frames = _FRAMES_PER_TOKEN * functional.softplus(self.duration(hidden)[:, 0])
        frames = token_frames.new_zeros(len(text.counts)).index_add(0, owners(text.counts, device), token_frames)
        vectors = _SHARPNESS * functional.normalize(self.token_vectors(hidden), dim=-1)
        return Words(vectors, mixtures, frames + 1)

    def remember(self, words: Words) -> None:
        """Fills the bank from these sentences, of which the last may be cut short."""
        count = min(len(words.vectors), BANK_TOKENS)
        self.bank_vectors[:count] = words.vectors[:count]
        self.bank_mixtures.zero_()[:count] = words.mixtures[:count] / words.mixtures[:count].sum(0)

    def baselines(self, step_vectors: Tensor) -> Tensor:
        blocks = step_vectors.split(_STEPS_PER_BLOCK)
        return torch.cat([((block @ self.bank_vectors.T).exp() @ self.bank_mixtures).log() for block in blocks])


def _nearness(tokens_away: Tensor) -> Tensor:
    centres = torch.tensor(_PLACE_CENTRES, device=tokens_away.device).log1p()
    return (-8 * (tokens_away.clamp(max=_PLACE_CENTRES[-1]).log1p()[:, None] - centres).square()).softmax(-1)
