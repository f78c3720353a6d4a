"""Any of the models, behind the same inputs and with the same extra heads."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from sslsdata.models.architecture import Architecture
from sslsdata.models.baselines import TCN, ASFormer, MultiStageTCN
from sslsdata.models.batch import Batch, Text
from sslsdata.models.diffact import DiffAct
from sslsdata.models.fact import FACT
from sslsdata.models.layers import Standardise
from sslsdata.models.matching import MatchHead, Words
from sslsdata.models.signbd import SignBD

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


@dataclass(frozen=True)
class Outputs:
    """The model's `Prediction`, and the match head's view of the steps and text."""

    stages: list[Tensor]
    losses: dict[str, Tensor]
    step_vectors: Tensor | None
    words: Words | None


class Network(nn.Module):
    rates: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.standard_steps = Standardise(architecture.feature_dimensions)
        self.standard_tokens = Standardise(architecture.text_dimensions)
        self.match = MatchHead(architecture) if architecture.match_head else None
        inputs = architecture.width if self.match else architecture.feature_dimensions
        self.trunk = _TRUNKS[architecture.model](architecture, inputs)
        # The shares of training steps that are boundary, start, end and pause. They turn chances into likelihoods.
        self.register_buffer("rates", torch.full((4,), 0.5))

    @property
    def device(self) -> torch.device:
        return self.rates.device

    def forward(self, batch: Batch) -> Outputs:
        batch = replace(batch, steps=self.standard_steps(batch.steps), text=batch.text and self._standard(batch.text))
        vectors = None
        if self.match:
            vectors = self.match.steps(batch.steps, batch.mask)
            # These vectors learn from every word, and not only from the edges, so the trunk reads them too.
            batch = replace(batch, steps=vectors * self.architecture.width**0.5)
        prediction = self.trunk(batch)
        words = self.match.words(batch.text) if self.match and batch.text else None
        return Outputs(prediction.stages, prediction.losses, vectors, words)

    def words(self, text: Text) -> Words:
        assert self.match
        return self.match.words(self._standard(text))

    def _standard(self, text: Text) -> Text:
        return replace(text, vectors=self.standard_tokens(text.vectors))
