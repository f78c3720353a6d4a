"""Trains a network that finds sentences, and makes a checkpoint of it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from sslsdata.errors import UsageError
from sslsdata.models.architecture import LAYERS, Architecture
from sslsdata.models.batch import Batch, Text
from sslsdata.models.checkpoints import Checkpoint
from sslsdata.models.matching import BANK_TOKENS
from sslsdata.models.network import Network
from sslsdata.records import to_frames
from sslsdata.segmentation.prior import Prior
from sslsdata.training.examples import Crop, Example, crops_of
from sslsdata.training.inputs import Inputs
from sslsdata.training.loop import Loop, Regimen
from sslsdata.training.losses import all_losses
from sslsdata.training.options import TrainOptions
from sslsdata.training.targets import Targets, load_batch, shuffled_batches

_CROPS_FOR_STATISTICS = 48
_WINDOW_PERCENTILE = 95


def new_network(examples: Sequence[Example], inputs: Inputs, options: TrainOptions) -> Network:
    """A seeded, untrained network that is scaled to these features and token vectors."""
    stride = options.stride or inputs.spec.stride
    batch, _ = _sample(_crops(examples, options), inputs, options, stride)
    text = batch.text if options.reads_text else None
    torch.manual_seed(options.seed)
    network = Network(
        Architecture(
            model=options.model,
            feature_dimensions=inputs.spec.dimensions,
            text_dimensions=text.vectors.shape[1] if text else 0,
            stride=stride,
            width=options.width,
            layers=options.layers or LAYERS[options.model],
            feed_forward=options.feed_forward,
            dropout=options.dropout,
            edge_head=options.edge_head,
            match_head=options.match_head and text is not None,
        )
    )
    network.standard_steps.fit(batch.steps[batch.mask])
    if text:
        network.standard_tokens.fit(text.vectors)
    return network


class Trainer(Loop):
    """The examples may differ from one epoch to the next."""

    def __init__(self, network: Network, inputs: Inputs, options: TrainOptions, *, device: str = "cpu") -> None:
        self.network, self.options = network.to(device), options
        self.inputs = inputs if network.architecture.text_dimensions else replace(inputs, embeddings=None)
        regimen = Regimen(
            learning_rate=options.learning_rate,
            weight_decay=options.weight_decay,
            schedule=options.schedule,
            seed=options.seed,
            epochs=options.epochs,
            cpu_minutes=options.cpu_minutes,
        )
        super().__init__(network, regimen)

    def train_epoch(self, examples: Sequence[Example]) -> dict[str, float]:
        crops = _crops(examples, self.options)
        return self.run_epoch(lambda random: shuffled_batches(crops, self.options.batch_size, random), self._losses)

    @torch.no_grad()
    def checkpoint(self, examples: Sequence[Example], prior: Prior) -> Checkpoint:
        """The network as it now is, ready to score. It is not copied, so further training changes it."""
        network, crops = self.network.eval(), _crops(examples, self.options)
        _, targets = _sample(crops, replace(self.inputs, embeddings=None), self.options, network.architecture.stride)
        shown = torch.cat([targets.classes[..., None], targets.edges], dim=-1) * targets.weights[..., None]
        network.rates.copy_(shown.sum((0, 1)) / targets.weights.sum().clamp(min=1e-6))
        if network.match:
            network.match.remember(network.words(Text.of([self._bank_sentences(crops)], network.device)))
        return Checkpoint(
            network=network,
            features=self.inputs.spec,
            text_model=self.inputs.text_model,
            label_scheme=self.options.scheme(),
            prior=prior,
            window_frames=math.ceil(np.percentile([crop.frames.length for crop in crops], _WINDOW_PERCENTILE)),
        )

    def _losses(self, crops: Sequence[Crop], random: np.random.Generator) -> dict[str, Tensor]:
        stride, device = self.network.architecture.stride, self.network.device
        batch, targets = load_batch(crops, self.inputs, self.options, stride, device, random=random)
        return all_losses(self.network, self.forward(batch), batch, targets)

    def _bank_sentences(self, crops: Sequence[Crop]) -> list[np.ndarray]:
        texts = [text for crop in crops for text in crop.texts]
        sentences, tokens = [], 0
        for index in np.random.default_rng(self.options.seed).permutation(len(texts)):
            sentences += self.inputs.sentence_tokens([texts[index]])
            if (tokens := tokens + len(sentences[-1])) >= BANK_TOKENS:
                break
        return sentences


def _crops(examples: Sequence[Example], options: TrainOptions) -> list[Crop]:
    crops = [crop for example in examples for crop in crops_of(example, to_frames(options.window_seconds))]
    if not crops:
        raise UsageError(f"No sentence fits into window_seconds = {options.window_seconds:g}. Raise it.")
    return crops


def _sample(crops: Sequence[Crop], inputs: Inputs, options: TrainOptions, stride: int) -> tuple[Batch, Targets]:
    chosen = crops[:: -(-len(crops) // _CROPS_FOR_STATISTICS)]
    return load_batch(chosen, inputs, options, stride, torch.device("cpu"))
