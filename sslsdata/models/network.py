"""Any of the models behind one interface."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from sslsdata.models.architecture import Architecture
from sslsdata.models.baselines import FACT, TCN, ASFormer, DiffAct, MultiStageTCN
from sslsdata.models.layers import Batch, Prediction, Standardise, Text, Words
from sslsdata.models.signbd import MatchHead, SignBD

_TRUNKS = {
    "signbd": SignBD,
    "tcn": TCN,
    "ms-tcn": MultiStageTCN,
    "ms-tcn++": MultiStageTCN,
    "asformer-mlp": ASFormer,
    "asformer-conv": ASFormer,
    "fact": FACT,
    "diffact": DiffAct,
}


class Network(nn.Module):
    """Standardises a `Batch`, and runs the model that the architecture names.

    `trained_on` has a line for each corpus that the weights have learnt from, the earliest first. `seen` has
    the start of the digest of each file of their train splits.
    """

    rates: Tensor
    trained_on: tuple[str, ...] = ()
    seen: tuple[str, ...] = ()

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.standard_steps = Standardise(architecture.feature_dimensions)
        self.standard_tokens = Standardise(architecture.text_dimensions)
        sizes = architecture.feature_dimensions, architecture.text_dimensions, architecture.width, architecture.stride
        self.match = MatchHead(*sizes, architecture.dropout) if architecture.match_head else None
        inputs = architecture.width if self.match else architecture.feature_dimensions
        self.trunk = _TRUNKS[architecture.model](architecture, inputs)
        # The shares of training steps that are boundary, start, end and pause: the priors of the four outputs.
        self.register_buffer("rates", torch.full((4,), 0.5))

    @property
    def device(self) -> torch.device:
        return self.rates.device

    def forward(self, batch: Batch) -> Prediction:
        batch = replace(batch, steps=self.standard_steps(batch.steps), text=batch.text and self._standard(batch.text))
        vectors = None
        if self.match:
            vectors = self.match.steps(batch.steps, batch.mask)
            # These vectors learn from every word, and not only from the edges, so the trunk reads them too.
            batch = replace(batch, steps=vectors * self.architecture.width**0.5)
        prediction = self.trunk(batch)
        words = self.match.words(batch.text) if self.match and batch.text else None
        return replace(prediction, step_vectors=vectors, words=words)

    def words(self, sentences: Sequence[np.ndarray]) -> Words:
        """Run the match head on each sentence's (tokens, dimensions)."""
        assert self.match
        return self.match.words(self._standard(Text.of([sentences], self.device)))

    def _standard(self, text: Text) -> Text:
        return replace(text, vectors=self.standard_tokens(text.vectors))
