"""The line that turns a model's own probabilities into the share of pairs that are right."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# No confidence says more than ten thousand to one, and a single such pair must not decide a fit.
_MARGIN = 1e-4
# How far slope and level are expected to lie from those that change nothing. This keeps a small sample modest.
_PRIOR_SPREADS = np.array([0.5, 1.5])
# A flat or falling line would lose the order of the pairs.
_LEAST_SLOPE = 0.1


@dataclass(frozen=True)
class Calibration:
    """A rising line on log-odds, fitted to `answers` pairs. None of them lay below `floor`, so there it only lowers."""

    slope: float = 1.0
    bias: float = 0.0
    floor: float = 0.0
    answers: int = 0

    def apply(self, raw: Any) -> Any:
        """Return the calibrated probability, or an array of them."""
        fitted = 1 / (1 + np.exp(-self.slope * log_odds(raw) - self.bias))
        fitted = np.where(raw >= self.floor, fitted, np.minimum(fitted, raw))
        return fitted if fitted.ndim else float(fitted)


def log_odds(probability: float | np.ndarray) -> np.ndarray:
    """Squeezed and not clipped, so that pairs keep their order."""
    return np.log((probability + _MARGIN) / (1 - probability + _MARGIN))


def fit_calibration(probabilities: ArrayLike, rightness: ArrayLike, floor: float = 0.0) -> Calibration:
    """Fit by logistic regression. `rightness` is from 0 to 1 for each pair."""
    from scipy.optimize import minimize
    from scipy.special import expit

    odds, targets = log_odds(np.asarray(probabilities, float)), np.asarray(rightness, float)
    centre = odds.mean() if len(odds) else 0.0
    terms, unchanged = np.stack([odds - centre, np.ones_like(odds)], axis=1), np.array([1.0, centre])

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        scores, strayed = terms @ line, (line - unchanged) / _PRIOR_SPREADS
        value = np.sum(np.logaddexp(0, scores) - targets * scores) + strayed @ strayed / 2
        return value, terms.T @ (expit(scores) - targets) + strayed / _PRIOR_SPREADS

    slope, level = minimize(loss, unchanged, jac=True, bounds=[(_LEAST_SLOPE, None), (None, None)]).x
    return Calibration(float(slope), float(level - slope * centre), floor, len(odds))
