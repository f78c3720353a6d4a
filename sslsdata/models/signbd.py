"""The SignBD network (section 4.2 of the paper): dual dilated attention, then gated cross-attention to the text."""

import torch
from torch import Tensor, nn

from sslsdata.models.architecture import Architecture
from sslsdata.models.batch import Batch, Text, mask_of, padded, ranks
from sslsdata.models.layers import (
    DilatedConvolution,
    DualDilatedConvolution,
    Pointwise,
    Prediction,
    attend,
    output_head,
    places,
    sinusoids,
)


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
        self.head = output_head(width, edge_head=architecture.edge_head)

    def forward(self, steps: Tensor, mask: Tensor, text: Text) -> Tensor:
        indices = text.per_token(ranks(text.sentences, steps.device))
        tokens = self.project(text.vectors) + self.sentence_index(
            sinusoids(indices, self.width, slowest=0.02, fastest=3)
        )
        token_mask = mask_of(text.tokens_per_piece, steps.device)
        tokens = padded(tokens, token_mask)
        step_places, token_places = places(mask, self.width), places(token_mask, self.width)
        for layer in self.layers:
            steps = layer(steps, tokens, token_mask, step_places, token_places)
        return self.head(steps)


class SignBD(nn.Module):
    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, architecture.width)
        self.layers = nn.ModuleList(DualDilatedAttention(architecture, layer) for layer in range(architecture.layers))
        self.norm = nn.LayerNorm(architecture.width)
        self.head = output_head(architecture.width, edge_head=architecture.edge_head)
        self.decoder = TextDecoder(architecture) if architecture.attends_to_text else None

    def forward(self, batch: Batch) -> Prediction:
        """The encoder's output, which is the visual-only mode, and where there is text the decoder's."""
        steps = self.project(batch.steps)
        for layer in self.layers:
            steps = layer(steps, batch.mask)
        steps = self.norm(steps)
        if self.decoder and batch.text:
            return Prediction([self.head(steps), self.decoder(steps, batch.mask, batch.text)])
        return Prediction([self.head(steps)])
