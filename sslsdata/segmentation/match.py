"""Evidence that depends on the sentence. It is kept as vectors, since a table of sentences by steps is quadratic."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Match:
    """Sentence `i` owns the rows of `tokens` from `token_offsets[i]` to `token_offsets[i + 1]`."""

    steps: np.ndarray
    tokens: np.ndarray
    token_offsets: np.ndarray
    baseline: np.ndarray
    weight: float

    def scores(self, sentence: int, first: int, last: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weighted log likelihood ratios, against signing of any other sentence, between two positions.

        They say that each step shows this sentence (`last - first` values), that it starts at each position and
        that it ends there (`last - first + 1` values each).
        """
        tokens = self.tokens[self.token_offsets[sentence] : self.token_offsets[sentence + 1]]
        inside = np.log(np.exp(self.steps[first:last] @ tokens.T).mean(axis=1)) - self.baseline[first:last]
        silent = np.zeros(last - first + 1)
        return self.weight * inside, silent, silent
