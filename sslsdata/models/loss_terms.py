"""The terms of the paper's loss, which the models' own losses use too."""

from torch import Tensor

SMOOTHNESS = 0.15


def cross_entropy(logits: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
    """Eq. 5."""
    return weighted_mean(-logits.log_softmax(-1).gather(-1, classes[..., None])[..., 0], weights)


def smoothness(logits: Tensor, mask: Tensor) -> Tensor:
    """Eq. 6."""
    return weighted_mean(logits.softmax(-1).diff(dim=1).square().sum(-1), mask[:, 1:])


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)
