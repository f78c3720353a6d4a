"""A compact FACT (Lu and Elhamifar, CVPR 2024). docs/signbd.md says where it is simplified.

A convolutional branch describes the steps, and a set of learnt tokens describes the segments: the runs of inner or of
boundary steps. Each block lets the two read each other.
"""

from dataclasses import dataclass

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from sslsdata.models.architecture import Architecture
from sslsdata.models.baselines import tcn_stage
from sslsdata.models.batch import Batch, Labels
from sslsdata.models.layers import (
    CLASSES,
    SMOOTHNESS,
    Prediction,
    cross_entropy,
    output_head,
    places,
    smoothness,
    weighted_mean,
    with_chances,
)

# The class, after inner and boundary, of a token that stands for no segment.
UNUSED = CLASSES.stop
_TOKENS = 60
_UPDATES = 2
_CLASS_WEIGHT_IN_MATCHING = 0.2
_TOKEN_SHARE = 0.1


@dataclass(frozen=True)
class TokenView:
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
        self.head = output_head(architecture.width, edge_head=architecture.edge_head)

    def forward(self, steps: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The new steps, and their logits."""
        steps = self.norm(self.stack(steps, mask))
        return steps, self.head(steps)


class FACT(nn.Module):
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
        step_places = places(mask, identities.shape[1])
        steps, logits = self.first(batch.steps, mask)
        tokens, stages, views = identities.new_zeros(len(mask), *identities.shape), [logits], []
        for token_branch, from_tokens, step_branch in zip(
            self.token_branches, self.from_tokens, self.step_branches, strict=True
        ):
            tokens, classes, tokens_read = token_branch(tokens, identities, steps, step_places, mask)
            steps, steps_read = from_tokens(steps, step_places, tokens, identities)
            steps, logits = step_branch(steps, mask)
            stages.append(logits)
            views.append(TokenView(classes, tokens_read.mT, steps_read))
        if batch.labels:
            return Prediction(stages, token_losses(views, batch.labels, mask))
        return Prediction([*stages, blend(stages[-1], views[-1])])


def blend(logits: Tensor, view: TokenView) -> Tensor:
    """Mixes each step's chances with those of the token in use that it attends to most."""
    in_use = view.classes.argmax(-1) != UNUSED
    chosen = view.steps_read.masked_fill(~in_use[:, None], -torch.inf).argmax(-1)
    of_tokens = view.classes[..., CLASSES].softmax(-1).take_along_dim(chosen[..., None], dim=1)
    share = _TOKEN_SHARE * in_use.any(1)[:, None, None]
    return with_chances(logits, share * of_tokens + (1 - share) * logits[..., CLASSES].softmax(-1))


@torch.no_grad()
def match_tokens(view: TokenView, labels: Labels) -> Tensor:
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
        merit = (iou + _CLASS_WEIGHT_IN_MATCHING * agreement).nan_to_num()
        pairs = torch.zeros_like(merit)
        pairs[linear_sum_assignment(merit.cpu().numpy(), maximize=True)] = 1
        matched[piece, known] = members @ pairs.T * weights[known, None]
    return matched


def token_losses(views: list[TokenView], labels: Labels, mask: Tensor) -> dict[str, Tensor]:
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
