"""A compact DiffAct (Liu et al., ICCV 2023). docs/signbd.md says where it is simplified.

A decoder learns to recover the labels from a noised copy, given an encoder's view of the video: the condition. To
score, it starts from noise alone. Time runs from 0, the clean labels, to 1.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sslsdata.models.architecture import Architecture
from sslsdata.models.baselines import ASFormerBlock, step_distances
from sslsdata.models.batch import Batch, Labels
from sslsdata.models.layers import CLASSES, Prediction, output_head, sinusoids, weighted_mean, with_chances

_SAMPLING_STEPS = 8
# Clean labels are this for boundary, and its negative for inner.
_SIGNAL = 0.5
_DECODER_LAYERS = 8
_CONDITION_LAYERS = 3
_CHANGE_WEIGHT = 0.2
_NEAR_A_CHANGE = 0.3


class Denoiser(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.width = width = architecture.width
        self.project = nn.Linear(1, width)
        self.time = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        self.blocks = nn.ModuleList(ASFormerBlock(architecture, layer) for layer in range(architecture.layers))
        self.head = output_head(width, edge_head=architecture.edge_head)

    def forward(self, noised: Tensor, times: Tensor, condition: Tensor, mask: Tensor, distances: Tensor) -> Tensor:
        """Logits for the clean labels. `times` has a row for each piece."""
        steps = self.project(noised.clamp(-_SIGNAL, _SIGNAL)[..., None] / _SIGNAL)
        steps = steps + self.time(sinusoids(times, self.width, slowest=1, fastest=100))
        for block in self.blocks:
            steps = block(steps, mask, distances, condition, 1.0)
        return self.head(steps)


class DiffAct(nn.Module):
    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        width, layers = architecture.width, architecture.layers
        self.project = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(ASFormerBlock(architecture, layer) for layer in range(layers))
        self.head = output_head(width, edge_head=architecture.edge_head)
        self.condition_layers = range(layers)[::-2][:_CONDITION_LAYERS]
        # The decoder runs many times, so it is the smaller.
        smaller = replace(architecture, width=max(width // 2, 2), layers=min(layers, _DECODER_LAYERS))
        self.condition = nn.Linear(len(self.condition_layers) * width, smaller.width)
        self.denoiser = Denoiser(smaller)

    def forward(self, batch: Batch) -> Prediction:
        mask, labels, distances = batch.mask, batch.labels, step_distances(batch.mask)
        steps, hidden = self.project(batch.steps), []
        for block in self.blocks:
            steps = block(steps, mask, distances, None, 1.0)
            hidden.append(steps)
        condition = self.condition(torch.cat([hidden[layer] for layer in self.condition_layers], dim=-1))
        if not labels:
            return Prediction([self.head(steps), self._sample(condition, mask, distances)])
        changes = soft_changes(labels, mask)
        times = torch.rand(len(mask), 1, device=mask.device)
        clean, share = _SIGNAL * (2 * labels.classes - 1) * (labels.weights > 0), signal_share(times)
        noised = share.sqrt() * clean + (1 - share).sqrt() * torch.randn_like(clean)
        shown = condition * condition_mask(labels, changes, mask)[..., None]
        logits = self.denoiser(noised, times, shown, mask, distances)
        return Prediction([self.head(steps), logits], {"change": change_loss(logits, changes, labels.weights)})

    def _sample(self, condition: Tensor, mask: Tensor, distances: Tensor) -> Tensor:
        # Seeded, and drawn step by step, so that a piece gets the same noise in any batch and on any device.
        drawn = np.random.default_rng(0).standard_normal((mask.shape[1], _SAMPLING_STEPS), np.float32)
        noises = torch.from_numpy(drawn).to(mask.device).T
        times = torch.linspace(1, 0, _SAMPLING_STEPS + 1, device=mask.device)[:-1]
        noised = noises[0].expand(mask.shape)
        estimates: list[Tensor] = []
        for step, time in enumerate(times):
            if step:
                clean = _SIGNAL * (2 * estimates[-1][..., CLASSES].softmax(-1)[..., 1] - 1)
                noised = ddim_step(noised, clean, times[step - 1], time, noises[step])
            estimates.append(self.denoiser(noised, time.expand(len(mask), 1), condition, mask, distances))
        # The last estimate is one draw, and sure of itself. The decoders need to know where there is doubt.
        logits = torch.stack(estimates)
        return with_chances(logits.mean(0), logits[..., CLASSES].softmax(-1).mean(0))


def signal_share(times: Tensor) -> Tensor:
    """The cosine schedule: how much of the noised labels' variance is signal."""
    return (times * math.pi / 2).cos().square()


def ddim_step(noised: Tensor, clean: Tensor, time: Tensor, next_time: Tensor, noise: Tensor) -> Tensor:
    """The labels at an earlier time, given an estimate of the clean ones. This is DDIM with eta = 1."""
    share, next_share = signal_share(time), signal_share(next_time)
    old_noise = (noised - share.sqrt() * clean) / (1 - share).sqrt()
    renewed = (1 - share / next_share) / (1 - share)
    mixed = (1 - renewed).clamp(min=0).sqrt() * old_noise + renewed.sqrt() * noise
    return next_share.sqrt() * clean + (1 - next_share).sqrt() * mixed


def soft_changes(labels: Labels, mask: Tensor) -> Tensor:
    """For each step, 1 if its class differs from that of the step before, blurred by a Gaussian of one step."""
    changes = (labels.segments.diff(dim=1, prepend=labels.segments[:, :1]) * mask).float()
    bell = (-torch.arange(-3, 4, device=mask.device).square() / 2).exp()
    return functional.conv1d(changes[:, None], bell[None, None], padding="same")[:, 0].clamp(max=1)


def condition_mask(labels: Labels, changes: Tensor, mask: Tensor) -> Tensor:
    """Where the decoder sees the condition. Each piece hides nothing, all, the changes of class, or one segment.

    The last three teach where segments tend to lie, that their edges are vague, and what neighbours say of them.
    """
    pieces, segments = torch.arange(len(mask), device=mask.device), labels.segments
    counts = (segments * mask).amax(1, keepdim=True) + 1
    hidden_segment = (torch.rand(counts.shape, device=mask.device) * counts).long()
    choices = torch.stack([mask, torch.zeros_like(mask), changes < _NEAR_A_CHANGE, segments != hidden_segment])
    return choices[torch.randint_like(pieces, len(choices)), pieces]


def change_loss(logits: Tensor, changes: Tensor, weights: Tensor) -> Tensor:
    """The boundary alignment loss: neighbouring steps should disagree where the true class changes, and only there."""
    chances = logits[..., CLASSES].log_softmax(-1)
    before, after = chances[:, :-1], chances[:, 1:]
    agree, disagree = (before + after).logsumexp(-1), (before + after.flip(-1)).logsumexp(-1)
    return _CHANGE_WEIGHT * weighted_mean(-agree.lerp(disagree, changes[:, 1:]), weights[:, 1:])
