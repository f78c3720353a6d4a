"""Trains a network on examples, an epoch at a time, in one process or as one of several."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from sslsdata.errors import SslsdataError, UsageError
from sslsdata.models.architecture import LAYERS, Architecture
from sslsdata.models.batch import Batch, Text
from sslsdata.models.checkpoints import Checkpoint
from sslsdata.models.matching import BANK_TOKENS
from sslsdata.models.network import Network
from sslsdata.models.schedule import cosine_share
from sslsdata.progress import track
from sslsdata.records import to_frames
from sslsdata.segmentation.prior import Prior
from sslsdata.training.examples import Crop, Example, crops_of
from sslsdata.training.inputs import Inputs
from sslsdata.training.losses import all_losses
from sslsdata.training.options import TrainOptions
from sslsdata.training.targets import Targets, load_batch, shuffled_batches

_CROPS_FOR_STATISTICS = 48
_MAX_GRADIENT_NORM = 5.0
_WINDOW_PERCENTILE = 95


class DivergedError(SslsdataError):
    """The loss or its gradient is no longer a number."""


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


class Trainer:
    """A network with its optimiser. The examples may differ from one epoch to the next."""

    def __init__(self, network: Network, inputs: Inputs, options: TrainOptions, *, device: str = "cpu") -> None:
        self.network, self.options = network.to(device), options
        self.inputs = inputs if network.architecture.text_dimensions else replace(inputs, embeddings=None)
        self.optimiser = torch.optim.Adam(
            network.parameters(), options.learning_rate, weight_decay=options.weight_decay, fused=True
        )
        self.epochs, self.cpu_seconds = 0, 0.0
        is_shared = distributed.is_available() and distributed.is_initialized()
        self._rank, self._processes = (distributed.get_rank(), distributed.get_world_size()) if is_shared else (0, 1)
        self._forward = DistributedDataParallel(network) if is_shared else network

    @property
    def is_finished(self) -> bool:
        return self._progress(0.0) >= 1

    def train_epoch(self, examples: Sequence[Example]) -> dict[str, float]:
        """The mean of each loss. The epoch ends early when `cpu_minutes` are spent.

        All chance is seeded by the epoch's number, so a resumed run goes on as an unbroken one would.
        """
        options, network = self.options, self.network.train()
        random = np.random.default_rng([options.seed, self.epochs])
        batches = shuffled_batches(_crops(examples, options), options.batch_size, random)
        random = random.spawn(self._processes)[self._rank]
        torch.manual_seed(int(random.integers(2**32)))
        # Every process must take as many steps, so the last round may repeat batches.
        rounds, done, totals = -(-len(batches) // self._processes), 0, Counter[str]()
        for _ in track(range(rounds), f"Epoch {self.epochs + 1}", rounds) if self._rank == 0 else range(rounds):
            if (progress := self._progress(done / rounds)) >= 1:
                break
            began = time.process_time()
            crops = batches[(done * self._processes + self._rank) % len(batches)]
            loaded = load_batch(crops, self.inputs, options, network.architecture.stride, network.device, random=random)
            totals.update(self._step(*loaded, progress))
            self.cpu_seconds += self._as_first_process(time.process_time() - began)
            done += 1
        self.epochs += 1
        return {name: total / done for name, total in totals.items()}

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

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "done": (self.epochs, self.cpu_seconds),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.epochs, self.cpu_seconds = state["done"]

    def _step(self, batch: Batch, targets: Targets, progress: float) -> dict[str, float]:
        losses = all_losses(self.network, self._forward(batch), batch, targets)
        self.optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        # Gradients are shared by now, so all processes stop together.
        if not torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM, foreach=True).isfinite():
            raise DivergedError(f"The loss turned NaN in epoch {self.epochs + 1}. Try a lower learning_rate.")
        if self.options.schedule == "cosine":
            self.optimiser.param_groups[0]["lr"] = cosine_share(progress) * self.options.learning_rate
        self.optimiser.step()
        return {name: loss.item() for name, loss in losses.items()}

    def _progress(self, share_of_epoch: float) -> float:
        budget_seconds = 60 * (self.options.cpu_minutes or math.inf)
        return max((self.epochs + share_of_epoch) / self.options.epochs, self.cpu_seconds / budget_seconds)

    def _as_first_process(self, value: float) -> float:
        if self._processes == 1:
            return value
        shared = torch.tensor(value, device=self.network.device)
        distributed.broadcast(shared, 0)
        return shared.item()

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
