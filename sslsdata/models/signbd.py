"""The SignBD network (section 4.2 of the paper), and the match head that any network can have beside it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sslsdata.models.architecture import Architecture
from sslsdata.models.layers import (
    Batch,
    DilatedConvolution,
    DilatedStack,
    DualDilatedConvolution,
    Pointwise,
    Prediction,
    Text,
    Words,
    attend,
    mask_of,
    output_head,
    padded,
    positional_encoding,
    sinusoids,
)

# The match head has a mixture of tokens for each of these distances from a sentence's start, and from its end.
ZONE_FRAMES = (0, 8, 16, 28, 44, 64)
BANK_TOKENS = 4096
_STEM_REACH_FRAMES = 12
_SHARPNESS = 10.0
# An untrained token lasts softplus(0) times this, which is 5 frames.
_FRAMES_PER_TOKEN = 7.2
_PLACE_CENTRES = (0, 1, 2, 3, 5, 7, 10, 14, 20, 30)
_STEPS_PER_BLOCK = 1024
_TEXT_DROPOUT = 0.2


class DualDilatedAttention(nn.Module):
    """Eq. 1-3, with a residual connection around each of the two parts."""

    def __init__(self, architecture: Architecture, layer: int) -> None:
        super().__init__()
        width = architecture.width
        self.feed_forward: nn.Module
        if architecture.feed_forward == "dual":
            self.feed_forward = DualDilatedConvolution(width, layer, architecture.layers)
        elif architecture.feed_forward == "dilated":
            self.feed_forward = DilatedConvolution(width, 2**layer)
        else:
            self.feed_forward = Pointwise(width, width)
        self.norm = nn.LayerNorm(width)
        self.attention_inputs = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.dropout = nn.Dropout(architecture.dropout)

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        steps = steps + self.dropout(self.feed_forward(self.norm(steps), mask).relu())
        queries, keys, values = self.attention_inputs(steps).chunk(3, dim=-1)
        return steps + attend(queries, keys, values, mask[:, None])


class GatedCrossAttention(nn.Module):
    """Eq. 4. Steps query the tokens, so that the result has a row for each step."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.queries = nn.Linear(width, width)
        self.keys_and_values = nn.Linear(width, 2 * width)
        self.alpha = nn.Parameter(torch.zeros(()))

    def forward(
        self, steps: Tensor, tokens: Tensor, token_mask: Tensor, step_places: Tensor, token_places: Tensor
    ) -> Tensor:
        keys, values = self.keys_and_values(tokens).chunk(2, dim=-1)
        # With places added after the projections, attention starts out near the diagonal.
        read = attend(self.queries(steps) + step_places, keys + token_places, values, token_mask[:, None])
        gate = self.alpha.tanh()
        return gate * read + (1 - gate) * steps


class TextDecoder(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.width = width = architecture.width
        self.project = nn.Sequential(nn.Linear(architecture.text_dimensions, width), nn.Dropout(architecture.dropout))
        self.sentence_index = nn.Linear(width, width)
        self.layers = nn.ModuleList(GatedCrossAttention(width) for _ in range(architecture.layers))
        self.head = output_head(architecture)

    def forward(self, steps: Tensor, mask: Tensor, text: Text) -> Tensor:
        sentences = mask_of(text.counts, steps.device).nonzero()[:, 0]
        pieces, indices = mask_of(text.sentences, steps.device).nonzero()[sentences].T
        places = self.sentence_index(sinusoids(indices, self.width, slowest=0.02, fastest=3))
        token_mask = mask_of(pieces.bincount().tolist(), steps.device)
        tokens = padded(self.project(text.vectors) + places, token_mask)
        step_places, token_places = positional_encoding(mask, self.width), positional_encoding(token_mask, self.width)
        for layer in self.layers:
            steps = layer(steps, tokens, token_mask, step_places, token_places)
        return self.head(steps)


class SignBD(nn.Module):
    """Dual dilated attention over the video, and then gated cross-attention to the text."""

    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, architecture.width)
        self.layers = nn.ModuleList(DualDilatedAttention(architecture, layer) for layer in range(architecture.layers))
        self.norm = nn.LayerNorm(architecture.width)
        self.head = output_head(architecture)
        self.decoder = TextDecoder(architecture) if architecture.attends_to_text else None

    def forward(self, batch: Batch) -> Prediction:
        """Return the encoder's output, which is the visual-only mode, and where there is text the decoder's."""
        steps = self.project(batch.steps)
        for layer in self.layers:
            steps = layer(steps, batch.mask)
        steps = self.norm(steps)
        if self.decoder and batch.text:
            return Prediction([self.head(steps), self.decoder(steps, batch.mask, batch.text)])
        return Prediction([self.head(steps)])


class MatchHead(nn.Module):
    """Scores which sentence a step shows, from a second of video and the sentence's own tokens.

    It sees no positions, so its scores hold at any length. `alignment.content.Match` turns its vectors into scores.
    """

    bank_vectors: Tensor
    bank_mixtures: Tensor

    def __init__(self, feature_dimensions: int, text_dimensions: int, width: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.zones = np.unique(np.ceil(np.array(ZONE_FRAMES) / stride).astype(int))
        mixtures = 2 * len(self.zones) - 1
        # The dilations add up to the reach.
        layers = max(1, int(np.log2(_STEM_REACH_FRAMES / stride + 1)))
        self.stem = DilatedStack(feature_dimensions, width, layers, dropout)
        self.step_vectors = nn.Linear(width, width)
        hidden = 4 * width
        self.read = nn.Sequential(nn.Linear(text_dimensions, hidden), nn.GELU(), nn.Dropout(_TEXT_DROPOUT))
        self.token_vectors = nn.Linear(hidden, width)
        self.salience = nn.Linear(hidden, mixtures)
        self.order = nn.Linear(2 * len(_PLACE_CENTRES), mixtures, bias=False)
        self.duration = nn.Linear(hidden, 1)
        nn.init.zeros_(self.order.weight)
        # Tokens of sentences from the training corpus, which stand for "any other sentence".
        self.register_buffer("bank_vectors", torch.zeros(BANK_TOKENS, width))
        self.register_buffer("bank_mixtures", torch.full((BANK_TOKENS, mixtures), 1 / BANK_TOKENS))

    def steps(self, steps: Tensor, mask: Tensor) -> Tensor:
        """Return unit vectors of (batch, steps, width)."""
        return functional.normalize(self.step_vectors(self.stem(steps, mask)), dim=-1)

    def words(self, text: Text) -> Words:
        hidden, mask = self.read(text.vectors), mask_of(text.counts, text.vectors.device)
        sentences, after_start = mask.nonzero().T
        before_end = mask.sum(1)[sentences] - 1 - after_start
        # Scaled so that the order of words is learnt as fast as their meaning, though it has few weights.
        order = 30 * self.order(torch.cat([_nearness(after_start), _nearness(before_end)], dim=-1))
        mixtures = padded(self.salience(hidden) + order, mask, fill=-torch.inf).softmax(1)[mask]
        frames = padded(_FRAMES_PER_TOKEN * functional.softplus(self.duration(hidden)), mask).sum((1, 2))
        vectors = _SHARPNESS * functional.normalize(self.token_vectors(hidden), dim=-1)
        return Words(vectors, mixtures, frames + 1)

    def fill_bank(self, words: Words) -> None:
        """Fill the bank from these sentences, of which the last may be cut short."""
        count = min(len(words.vectors), BANK_TOKENS)
        self.bank_vectors[:count] = words.vectors[:count]
        self.bank_mixtures.zero_()[:count] = words.mixtures[:count] / words.mixtures[:count].sum(0)

    def baselines(self, step_vectors: Tensor) -> Tensor:
        """Return (steps, mixtures): the log likelihood of each step under an average sentence of the corpus."""
        blocks = step_vectors.split(_STEPS_PER_BLOCK)
        return torch.cat([((block @ self.bank_vectors.T).exp() @ self.bank_mixtures).log() for block in blocks])


def _nearness(tokens_away: Tensor) -> Tensor:
    centres = torch.tensor(_PLACE_CENTRES, device=tokens_away.device).log1p()
    return (-8 * (tokens_away.clamp(max=_PLACE_CENTRES[-1]).log1p()[:, None] - centres).square()).softmax(-1)
