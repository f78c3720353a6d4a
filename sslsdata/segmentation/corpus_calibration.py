"""The last step of a confidence: from the aligner's to the one that a reviewed sample of this corpus bears out."""

import math
from dataclasses import dataclass

import numpy as np

# No confidence says more than a thousand to one, and a single such pair must not decide a fit.
_MARGIN = 1e-3


@dataclass(frozen=True)
class CorpusCalibration:
    """A rising line on log-odds, fitted to `answers` pairs. None of them lay below `floor`, so there it only lowers."""

    slope: float
    bias: float
    floor: float
    answers: int

    def apply(self, raw: float) -> float:
        fitted = 1 / (1 + math.exp(-self.slope * log_odds(raw) - self.bias))
        return fitted if raw >= self.floor else min(fitted, raw)


def log_odds(confidence: float | np.ndarray) -> np.ndarray:
    """Squeezed and not clipped, so that pairs keep their order."""
    return np.log((confidence + _MARGIN) / (1 - confidence + _MARGIN))
