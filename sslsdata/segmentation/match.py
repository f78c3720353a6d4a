"""Evidence that depends on the sentence. It is kept as vectors, since a table of sentences by steps is quadratic."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Match:
    """A sentence explains a step as a mixture of its tokens, each with the likelihood `exp(step @ token)`.

    Sentence `i` owns the rows of `tokens` and `mixtures` from `token_offsets[i]` to `token_offsets[i + 1]`.
    The first column of `mixtures` holds anywhere in the sentence. Then come one for each zone after its start, and
    one for each zone before its end: zone `z` is from `zones[z]` to `zones[z + 1]` steps away from the edge.
    `baselines` has, for each step and mixture, the log likelihood under an average sentence of the corpus.
    `expected_frames` is how long each sentence should last, judging by its words.
    """

    steps: np.ndarray
    tokens: np.ndarray
    mixtures: np.ndarray
    token_offsets: np.ndarray
    zones: np.ndarray
    baselines: np.ndarray
    expected_frames: np.ndarray
    weight: float = 1.0
    order_weight: float = 1.0

    def of_sentences(self, sentences: np.ndarray) -> "Match":
        """For these sentences alone, in this order."""
        starts, ends = self.token_offsets[sentences], self.token_offsets[sentences + 1]
        rows = np.concatenate([np.arange(start, end) for start, end in zip(starts, ends, strict=True)])
        return replace(
            self,
            tokens=self.tokens[rows],
            mixtures=self.mixtures[rows],
            token_offsets=np.append(0, np.cumsum(ends - starts)),
            expected_frames=self.expected_frames[sentences],
        )

    def scores(
        self, sentence: int, first: int, last: int, *, sure_steps: float = np.inf
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weighted log likelihood ratios, against signing of any other sentence, between two positions.

        They say that each step shows this sentence (`last - first` values), that it starts at each position and
        that it ends there (`last - first + 1` values each). An edge scores what the steps beside it gain from being
        explained by the sentence's first or last words, rather than by any of them. Only steps within `sure_steps`
        of the edge count, since those beyond may show the next sentence.
        """
        owned = slice(self.token_offsets[sentence], self.token_offsets[sentence + 1])
        reach, zones = int(self.zones[-1]), len(self.zones) - 1
        low, high = max(first - reach, 0), min(last + reach, len(self.steps))
        likelihoods = self.mixtures[owned].T @ np.exp(self.tokens[owned] @ self.steps[low:high].T)
        ratios = np.zeros((len(likelihoods), last - first + 2 * reach + 1))
        ratios[:, low - first + reach + 1 : high - first + reach + 1] = np.log(likelihoods) - self.baselines[low:high].T
        gains = np.cumsum(ratios[1:] - ratios[0], axis=1)

        def total(mixture: int, offset: int) -> np.ndarray:
            return gains[mixture, reach + offset : reach + offset + last - first + 1]

        start, end = np.zeros((2, last - first + 1))
        for zone, (near, far) in enumerate(zip(self.zones[:-1], self.zones[1:], strict=True)):
            share = min(max((sure_steps - near) / (far - near), 0.0), 1.0)
            start += share * (total(zone, far) - total(zone, near))
            end += share * (total(zones + zone, -near) - total(zones + zone, -far))
        inside = ratios[0, reach + 1 : reach + 1 + last - first]
        return self.weight * inside, self.order_weight * start, self.order_weight * end
