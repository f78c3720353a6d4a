"""The learning rate over a run."""

import math

_WARM_UP = 0.03


def cosine_share(progress: float) -> float:
    """The share of the full rate at this share of the run: it warms up, and then falls to zero."""
    return min(0.1 + progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
