"""The models that the paper compares with, and a light TCN. None reads text.

MS-TCN: Abu Farha and Gall, CVPR 2019. MS-TCN++: Li et al., TPAMI 2020. ASFormer: Yi et al., BMVC 2021.
FACT: Lu and Elhamifar, CVPR 2024. DiffAct: Liu et al., ICCV 2023. docs/research.md says how these two are simplified.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional

from sslsdata.models.architecture import Architecture
from sslsdata.models.layers import (
    CLASSES,
    SMOOTHNESS,
    Batch,
    DilatedConvolution,
    DilatedStack,
    DualDilatedConvolution,
    Labels,
    Pointwise,
    Prediction,
    attend,
    cross_entropy,
    output_head,
    positional_encoding,
    sinusoids,
    smoothness,
    weighted_mean,
)

REFINEMENTS = 3

# FACT. The class, after inner and boundary, of a token that stands for no segment.
UNUSED = CLASSES.stop
_TOKENS = 60
_UPDATES = 2
_CLASS_WEIGHT_IN_MATCHING = 0.2
_TOKEN_SHARE = 0.1

# DiffAct.
_SAMPLING_STEPS = 8
# Clean labels are this for boundary, and its negative for inner.
_SIGNAL = 0.5
_DECODER_LAYERS = 8
_CONDITION_LAYERS = 3
_CHANGE_WEIGHT = 0.2
_NEAR_A_CHANGE = 0.3


class TCN(nn.Module):
    """One short stage of MS-TCN."""

    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        self.stack = tcn_stage(architecture, inputs)
        self.head = output_head(architecture)

    def forward(self, batch: Batch) -> Prediction:
        return Prediction([self.head(self.stack(batch.steps, batch.mask))])


class DualDilatedStack(nn.Module):
    """The first stage of MS-TCN++, which has one layer more than its others."""

    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        width, layers = architecture.width, architecture.layers + 1
        self.project = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(DualDilatedConvolution(width, layer, layers) for layer in range(layers))
        self.dropout = nn.Dropout(architecture.dropout)

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        steps = self.project(steps)
        for layer in self.layers:
            steps = steps + self.dropout(layer(steps, mask).relu())
        return steps


class MultiStageTCN(nn.Module):
    """MS-TCN and MS-TCN++: one stage that predicts, and three that refine the stage before."""

    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        first = (DualDilatedStack if architecture.model == "ms-tcn++" else tcn_stage)(architecture, inputs)
        self.stages = nn.ModuleList([first, *(tcn_stage(architecture, CLASSES.stop) for _ in range(REFINEMENTS))])
        self.heads = nn.ModuleList(output_head(architecture) for _ in self.stages)

    def forward(self, batch: Batch) -> Prediction:
        outputs: list[Tensor] = []
        for stage, head in zip(self.stages, self.heads, strict=True):
            outputs.append(head(stage(outputs[-1][..., CLASSES].softmax(-1) if outputs else batch.steps, batch.mask)))
        return Prediction(outputs)


class ASFormerBlock(nn.Module):
    """A feed-forward part, then attention within a window as wide as its dilation.

    In a refining stage the values come from the stage before.
    """

    def __init__(self, architecture: Architecture, layer: int) -> None:
        super().__init__()
        width, self.window = architecture.width, 2**layer
        is_mlp = architecture.model == "asformer-mlp"
        self.feed_forward = Pointwise(width, width) if is_mlp else DilatedConvolution(width, self.window)
        self.queries_and_keys = nn.Linear(width, 2 * (width // 2))
        self.values = nn.Linear(width, width // 2)
        self.widen = nn.Sequential(nn.ReLU(), nn.Linear(width // 2, width))
        self.out = nn.Sequential(nn.Linear(width, width), nn.Dropout(architecture.dropout))

    def forward(self, steps: Tensor, mask: Tensor, earlier: Tensor | None = None, weight: float = 1.0) -> Tensor:
        local = self.feed_forward(steps, mask).relu()
        normalised = _normalise_over_time(local, mask)
        queries, keys = self.queries_and_keys(normalised).chunk(2, dim=-1)
        values = self.values(normalised if earlier is None else earlier)
        times = torch.arange(mask.shape[1], device=mask.device)
        # Padding reads itself, so that no row is empty.
        allowed = (mask[:, None] & ((times[:, None] - times).abs() <= self.window // 2)) | (times[:, None] == times)
        read = attend(queries, keys, values, allowed)
        return steps + self.out(local + weight * self.widen(read))


class ASFormer(nn.Module):
    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        sizes = [inputs] + [CLASSES.stop] * REFINEMENTS
        self.projections = nn.ModuleList(nn.Linear(size, architecture.width) for size in sizes)
        self.stages = nn.ModuleList(
            nn.ModuleList(ASFormerBlock(architecture, layer) for layer in range(architecture.layers)) for _ in sizes
        )
        self.heads = nn.ModuleList(output_head(architecture) for _ in self.stages)

    def forward(self, batch: Batch) -> Prediction:
        outputs: list[Tensor] = []
        earlier = None
        for stage, (project, head) in enumerate(zip(self.projections, self.heads, strict=True)):
            steps = project(outputs[-1][..., CLASSES].softmax(-1) if outputs else batch.steps)
            for block in self.stages[stage].children():
                steps = block(steps, batch.mask, earlier, math.exp(-3 * max(stage - 1, 0)))
            outputs.append(head(steps))
            earlier = steps
        return Prediction(outputs)


def tcn_stage(architecture: Architecture, inputs: int) -> DilatedStack:
    return DilatedStack(inputs, architecture.width, architecture.layers, architecture.dropout)


def _normalise_over_time(steps: Tensor, mask: Tensor) -> Tensor:
    shares = (mask / mask.sum(1, keepdim=True))[:, None]
    # Padding is no part of the variance, so dividing by that would make it grow without bound.
    centred = (steps - shares @ steps) * mask[..., None]
    return centred * (shares @ centred.square() + 1e-5).rsqrt()


@dataclass(frozen=True)
class TokenOutputs:
    """What a block's tokens say, as logits: their classes, and the attention each way as pieces by steps by tokens."""

    classes: Tensor
    tokens_read: Tensor
    steps_read: Tensor


class Attention(nn.Module):
    """One head, which also gives its logits, since they are trained. Places count in queries and keys only."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.queries, self.keys = nn.Linear(width, width), nn.Linear(width, width)
        self.values = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.norm = nn.LayerNorm(width)

    def forward(
        self, readers: Tensor, reader_places: Tensor, read: Tensor, read_places: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        logits = self.queries(readers + reader_places) @ self.keys(read + read_places).mT / read.shape[-1] ** 0.5
        if mask is not None:
            # Finite, so that a weight of 0 cancels it in a loss.
            logits = logits.masked_fill(~mask[:, None], -1e4)
        return self.norm(readers + logits.softmax(-1) @ self.values(read)), logits


class TokenBranch(nn.Module):
    """The tokens read the steps, and then each other."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.from_steps, self.from_tokens = Attention(width, dropout), Attention(width, dropout)
        self.feed_forward = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, UNUSED + 1)

    def forward(
        self, tokens: Tensor, identities: Tensor, steps: Tensor, step_places: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The new tokens, the logits of their classes, and those of their attention to the steps."""
        tokens, attention = self.from_steps(tokens, identities, steps, step_places, mask)
        tokens, _ = self.from_tokens(tokens, identities, tokens, identities)
        tokens = self.norm(tokens + self.feed_forward(tokens))
        return tokens, self.head(tokens), attention


class StepBranch(nn.Module):
    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        self.stack, self.norm = tcn_stage(architecture, inputs), nn.LayerNorm(architecture.width)
        self.head = output_head(architecture)

    def forward(self, steps: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The new steps, and their logits."""
        steps = self.norm(self.stack(steps, mask))
        return steps, self.head(steps)


class FACT(nn.Module):
    """A convolutional branch describes the steps, and learnt tokens the runs of one class. Each reads the other."""

    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        width, dropout = architecture.width, architecture.dropout
        self.identities = nn.Parameter(torch.randn(_TOKENS, width))
        self.first = StepBranch(architecture, inputs)
        self.token_branches = nn.ModuleList(TokenBranch(width, dropout) for _ in range(_UPDATES))
        self.from_tokens = nn.ModuleList(Attention(width, dropout) for _ in range(_UPDATES))
        self.step_branches = nn.ModuleList(StepBranch(architecture, width) for _ in range(_UPDATES))

    def forward(self, batch: Batch) -> Prediction:
        mask, identities = batch.mask, self.identities
        # All segments of a class look alike, so tokens need places to tell them apart.
        step_places = positional_encoding(mask, identities.shape[1])
        steps, logits = self.first(batch.steps, mask)
        tokens, stages, views = identities.new_zeros(len(mask), *identities.shape), [logits], []
        for token_branch, from_tokens, step_branch in zip(
            self.token_branches, self.from_tokens, self.step_branches, strict=True
        ):
            tokens, classes, tokens_read = token_branch(tokens, identities, steps, step_places, mask)
            steps, steps_read = from_tokens(steps, step_places, tokens, identities)
            steps, logits = step_branch(steps, mask)
            stages.append(logits)
            views.append(TokenOutputs(classes, tokens_read.mT, steps_read))
        if batch.labels:
            return Prediction(stages, token_losses(views, batch.labels, mask))
        return Prediction([*stages, blend(stages[-1], views[-1])])


def with_probabilities(logits: Tensor, probabilities: Tensor) -> Tensor:
    """Return the logits, with those of the classes replaced so that they give these probabilities."""
    return torch.cat([probabilities.clamp(min=1e-12).log(), logits[..., CLASSES.stop :]], dim=-1)


def blend(logits: Tensor, view: TokenOutputs) -> Tensor:
    """Mixes each step's probabilities with those of the token in use that it attends to most."""
    in_use = view.classes.argmax(-1) != UNUSED
    chosen = view.steps_read.masked_fill(~in_use[:, None], -torch.inf).argmax(-1)
    of_tokens = view.classes[..., CLASSES].softmax(-1).take_along_dim(chosen[..., None], dim=1)
    share = _TOKEN_SHARE * in_use.any(1)[:, None, None]
    return with_probabilities(logits, share * of_tokens + (1 - share) * logits[..., CLASSES].softmax(-1))


@torch.no_grad()
def match_tokens(view: TokenOutputs, labels: Labels) -> Tensor:
    """Pieces by steps by tokens: the step's weight where the token is matched to its segment, and else 0.

    The matching is one to one, by soft IoU and class. Segments beyond the number of tokens get none.
    """
    matched = torch.zeros_like(view.steps_read)
    for piece, (segments, weights) in enumerate(zip(labels.segments, labels.weights, strict=True)):
        known = weights > 0
        members = (segments[known, None] == segments[known].unique()).float()
        attention, sizes = view.steps_read[piece, known].softmax(-1), members.sum(0)
        overlaps = attention.T @ members
        iou = overlaps / (attention.sum(0)[:, None] + sizes - overlaps)
        agreement = view.classes[piece].softmax(-1)[:, labels.classes[piece, known]] @ members / sizes
        # scipy refuses NaN, and a run that diverges is for the loop to report.
        quality = (iou + _CLASS_WEIGHT_IN_MATCHING * agreement).nan_to_num()
        pairs = torch.zeros_like(quality)
        pairs[linear_sum_assignment(quality.cpu().numpy(), maximize=True)] = 1
        matched[piece, known] = members @ pairs.T * weights[known, None]
    return matched


def token_losses(views: list[TokenOutputs], labels: Labels, mask: Tensor) -> dict[str, Tensor]:
    """In every block, a token must name the class of its segment, and the two must attend to each other."""
    matched = match_tokens(views[-1], labels)
    weights, a_step = matched.max(1)
    in_use = weights > 0
    classes = torch.where(in_use, labels.classes.gather(1, a_step), UNUSED)
    # Most tokens are unused. Together they count as much as one of the two classes.
    weights = torch.where(in_use, weights, weights.sum() / (2 * (~in_use).sum()).clamp(min=1))
    naming = [cross_entropy(view.classes, classes, weights) for view in views]
    attending = [
        weighted_mean(-view.tokens_read.log_softmax(1) - view.steps_read.log_softmax(2), matched)
        + SMOOTHNESS * smoothness(view.steps_read, mask)
        for view in views
    ]
    return {"token": torch.stack(naming).sum(), "attention": torch.stack(attending).sum()}


class Denoiser(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.width = width = architecture.width
        self.project = nn.Linear(1, width)
        self.time = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        self.blocks = nn.ModuleList(ASFormerBlock(architecture, layer) for layer in range(architecture.layers))
        self.head = output_head(architecture)

    def forward(self, noised: Tensor, times: Tensor, condition: Tensor, mask: Tensor) -> Tensor:
        """Logits for the clean labels. `times` has a row for each piece."""
        steps = self.project(noised.clamp(-_SIGNAL, _SIGNAL)[..., None] / _SIGNAL)
        steps = steps + self.time(sinusoids(times, self.width, slowest=1, fastest=100))
        for block in self.blocks:
            steps = block(steps, mask, condition)
        return self.head(steps)


class DiffAct(nn.Module):
    """A decoder learns to recover the labels from a noised copy, conditioned on an encoder of the video.

    To score, it starts from noise alone. Time runs from 0, the clean labels, to 1.
    """

    def __init__(self, architecture: Architecture, inputs: int) -> None:
        super().__init__()
        width, layers = architecture.width, architecture.layers
        self.project = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(ASFormerBlock(architecture, layer) for layer in range(layers))
        self.head = output_head(architecture)
        self.condition_layers = range(layers)[::-2][:_CONDITION_LAYERS]
        # The decoder runs many times, so it is the smaller.
        smaller = replace(architecture, width=max(width // 2, 2), layers=min(layers, _DECODER_LAYERS))
        self.condition = nn.Linear(len(self.condition_layers) * width, smaller.width)
        self.denoiser = Denoiser(smaller)

    def forward(self, batch: Batch) -> Prediction:
        mask, labels = batch.mask, batch.labels
        steps, hidden = self.project(batch.steps), []
        for block in self.blocks:
            hidden.append(steps := block(steps, mask))
        condition = self.condition(torch.cat([hidden[layer] for layer in self.condition_layers], dim=-1))
        if not labels:
            return Prediction([self.head(steps), self._sample(condition, mask)])
        changes = soft_changes(labels, mask)
        times = torch.rand(len(mask), 1, device=mask.device)
        clean, share = _SIGNAL * (2 * labels.classes - 1) * (labels.weights > 0), signal_share(times)
        noised = share.sqrt() * clean + (1 - share).sqrt() * torch.randn_like(clean)
        shown = condition * condition_mask(labels, changes, mask)[..., None]
        logits = self.denoiser(noised, times, shown, mask)
        return Prediction([self.head(steps), logits], {"change": change_loss(logits, changes, labels.weights)})

    def _sample(self, condition: Tensor, mask: Tensor) -> Tensor:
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
            estimates.append(self.denoiser(noised, time.expand(len(mask), 1), condition, mask))
        # The last estimate is one draw, and overconfident. The decoders need to know where there is doubt.
        logits = torch.stack(estimates)
        return with_probabilities(logits.mean(0), logits[..., CLASSES].softmax(-1).mean(0))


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
    probabilities = logits[..., CLASSES].log_softmax(-1)
    before, after = probabilities[:, :-1], probabilities[:, 1:]
    agree, disagree = (before + after).logsumexp(-1), (before + after.flip(-1)).logsumexp(-1)
    return _CHANGE_WEIGHT * weighted_mean(-agree.lerp(disagree, changes[:, 1:]), weights[:, 1:])
