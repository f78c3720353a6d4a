"""Scores of sentences by time, in three forms: a table of similarities, spotted words, and a trained model's tokens.

Each computes only the stretch that it is asked for, so a long video costs linear time and memory.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sslsdata.alignment.labels import runs_of
from sslsdata.records import Span

Scores = tuple[np.ndarray, np.ndarray, np.ndarray]


class Content(Protocol):
    @property
    def stride(self) -> float:
        """Frames in each step."""

    @property
    def steps(self) -> int: ...

    def scores(self, sentence: int, first: int, last: int, duration_steps: float) -> Scores:
        """Return log likelihood ratios for a sentence that is expected to last `duration_steps`.

        They say that each step from `first` up to `last` shows it (`last - first` values), that it starts at each
        position, and that it ends there (`last - first + 1` values each).
        """


_FINEST_STRIDE_FRAMES = 4
_SENTENCES_FOR_SCALE = 200
# A video with more time than this for each sentence has pauses.
_LONGEST_USUAL_SPAN_FRAMES = 250
_SPANS_FOR_MEAN, _SPANS_FOR_VARIANCE = 15, 40
_LEAST_NOISE_SHARE = 0.25
# The best sentence at a place leads the next by some spreads of the noise. A span that scores less than this share of
# that lead speaks against its sentence, and scores with a lead above 1 count for more by this power of it.
_BREAK_EVEN, _LEAD_POWER = 0.75, 1.5


@dataclass(frozen=True)
class Similarity:
    """`table` is sentences by steps. With `vectors` it is dimensions by steps, and a row is `vectors[i] @ table`.

    A step speaks for a sentence by as much as its score exceeds `level`.
    """

    stride: float
    table: np.ndarray
    vectors: np.ndarray | None = None
    level: float = 0.0

    @classmethod
    def standardised(cls, frames: int, table: np.ndarray, vectors: np.ndarray | None = None) -> Self:
        """Turn scores of any scale into about the log likelihood ratio that a step shows a sentence."""
        size = max(1, int(_FINEST_STRIDE_FRAMES * table.shape[1] / frames))
        stride, table = size * frames / table.shape[1], _means(table, size)
        if vectors is None and table.min() >= 0 and 0 < (usual := np.median(table.flat[::7])) < table.mean() / 2:
            # Probabilities, or the like, say as much by their small values as by their large ones.
            np.log(table + usual / 100, out=table)
        rows = table if vectors is None else (vectors := vectors.astype(np.float32))
        if len(rows) > 1:
            rows -= rows.mean(axis=0)
        span_steps = max(1, min(table.shape[1] // max(len(rows), 2), int(_LONGEST_USUAL_SPAN_FRAMES / stride)))
        firsts = np.arange(0, table.shape[1], span_steps)
        sizes, sample = np.diff(firsts, append=table.shape[1]), slice(None, None, -(-len(rows) // _SENTENCES_FOR_SCALE))

        def nearby(values: np.ndarray, spans: int) -> np.ndarray:
            return _window_sums(np.add.reduceat(values, firsts, axis=1), spans) / _window_sums(sizes[None], spans)

        # A sentence fits the whole of its topic a little, so each is centred on its scores nearby.
        table -= nearby(table, _SPANS_FOR_MEAN).repeat(sizes, axis=1)
        if vectors is None and (peak := max(table.max(), -table.min())):
            # One that scores high in many places nearby says less by each.
            variances = nearby(np.square(np.divide(table, peak, out=table)), _SPANS_FOR_VARIANCE)
            table /= (variances + variances.mean() / 2).repeat(sizes, axis=1)
        sums = np.add.reduceat(table[sample] if vectors is None else table, firsts, axis=1)
        sums = np.sort(sums if vectors is None else vectors[sample] @ sums, axis=0).astype(float)
        # The best sentence at each place is likely the right one, which is no part of the noise.
        noise = np.sqrt(sums[: max(len(sums) - 1, 1)].var(axis=0).mean())
        noise = max(noise, _LEAST_NOISE_SHARE * sums.std()) or 1
        lead = np.sort(np.ptp(sums[-2:], axis=0))[-len(rows) - 1 :].mean() / noise  # The other places are pauses.
        # Among a few sentences, one leads far by chance.
        table *= (factor := max(lead * (1 - 3 / (len(sums) + 1)), 1) ** _LEAD_POWER) / noise
        return cls(stride, table, vectors, factor * _BREAK_EVEN * lead / span_steps)

    @property
    def steps(self) -> int:
        return self.table.shape[1]

    def scores(self, sentence: int, first: int, last: int, duration_steps: float) -> Scores:
        part, edges = self.table[:, first:last], np.zeros(last - first + 1)
        return (part[sentence] if self.vectors is None else self.vectors[sentence] @ part) - self.level, edges, edges


def _window_sums(rows: np.ndarray, size: int) -> np.ndarray:
    """Return the sum of the `size` columns around each. Near an end the window moves inwards."""
    totals, size = np.pad(np.cumsum(rows, axis=1, dtype=float), ((0, 0), (1, 0))), min(size, rows.shape[1])
    lows = np.clip(np.arange(rows.shape[1]) - size // 2, 0, rows.shape[1] - size)
    return (totals[:, lows + size] - totals[:, lows]).astype(np.float32)


def _means(table: np.ndarray, size: int) -> np.ndarray:
    """Return a new array with the mean of every `size` columns. Columns that are left over are dropped."""
    whole = table.shape[1] // size * size
    means = table[:, :whole:size].astype(np.float32)
    for offset in range(1, size):
        means += table[:, offset:whole:size]
    return np.divide(means, size, out=means)


# Signs roughly follow the order of the words. One lies within about this share of the sentence from its word's place.
_PLACE_SPREAD = 0.22
_TYPICAL_SENTENCE_FRAMES = 150


@dataclass(frozen=True)
class Words:
    """Where the words of each sentence may be signed.

    `ratios` says how much likelier a word is at a step than at others, so it averages about 1. It is stored only
    where it is high, at the sorted `cells`, which count `word * steps + step`. Sentence `i` owns the entries of
    `words`, `written` and `places` from `offsets[i]` to `offsets[i + 1]`. A place runs from 0 to 1 through it.
    """

    stride: float
    steps: int
    cells: np.ndarray
    ratios: np.ndarray
    offsets: np.ndarray
    words: np.ndarray
    written: np.ndarray
    places: np.ndarray

    @classmethod
    def of(
        cls,
        stride: float,
        steps: int,
        cells: np.ndarray,
        ratios: np.ndarray,
        found: Sequence[Mapping[int, tuple[str, float]]],
    ) -> Self:
        """`found` has each sentence's words, as they are written and with their places. Ratios of one cell add up."""
        cells, same = np.unique(cells, return_inverse=True)
        return cls(
            stride=stride,
            steps=steps,
            cells=cells,
            ratios=np.bincount(same, ratios).astype(np.float32),
            offsets=np.cumsum([0, *map(len, found)]),
            words=np.array([word for each in found for word in each], int),
            written=np.array([written for each in found for written, _ in each.values()], str),
            places=np.array([place for each in found for _, place in each.values()]),
        )

    def found_in(self, sentence: int, span: Span) -> Iterator[tuple[str, Span, float]]:
        """Yield the sentence's words that are likelier than not to be signed in the span, with where and how likely."""
        owned = slice(self.offsets[sentence], self.offsets[sentence + 1])
        first, last = int(span.start / self.stride), math.ceil(span.end / self.stride)
        for written, curve in zip(
            self.written[owned].tolist(), self.curves(self.words[owned], first, last), strict=True
        ):
            run = next((run for run in runs_of(curve > curve.max() / 4) if run.end > curve.argmax()), None)
            if run and (odds := float(curve[run.start : run.end].sum()) / len(curve)) > 1:
                frames = Span(round((first + run.start) * self.stride), round((first + run.end) * self.stride))
                yield written, frames.intersection(span) or span, odds / (1 + odds)

    def curves(self, words: np.ndarray, first: int, last: int) -> np.ndarray:
        """Return the ratios as words by steps. The steps may lie outside the video."""
        curves = np.zeros((len(words), last - first), np.float32)
        bounds = np.searchsorted(self.cells, words[:, None] * self.steps + np.clip([first, last], 0, self.steps))
        for curve, word, (low, high) in zip(curves, words.tolist(), bounds.tolist(), strict=True):
            curve[self.cells[low:high] - (word * self.steps + first)] = self.ratios[low:high]
        return curves

    @cached_property
    def _chance_gains(self) -> np.ndarray:
        """For each word, what a sentence gains from it at a place where it is not signed."""
        size = max(1, min(round(_TYPICAL_SENTENCE_FRAMES / self.stride), self.steps))
        parts, (words, steps) = -(-self.steps // size), np.divmod(self.cells, self.steps)
        cells, same = np.unique(words * parts + steps // size, return_inverse=True)
        gains = np.log1p(np.bincount(same, self.ratios) / size)
        return np.bincount(cells // parts, gains, minlength=self.words.max(initial=0) + 1) / parts

    def scores(self, sentence: int, first: int, last: int, duration_steps: float) -> Scores:
        """A word is as likely to be found as not, so it gains the log of 1 plus its mean ratio where it should be.

        Half of that is for lying within the sentence, and half for lying where the order of the words puts it.
        """
        owned, count = slice(self.offsets[sentence], self.offsets[sentence + 1]), last - first + 1
        reach = int(2 * duration_steps) + 8
        curves = self.curves(self.words[owned], first - reach, last + reach + 1)
        totals, rows = np.cumsum(curves, axis=1), np.arange(len(curves))
        windows = sliding_window_view(totals, count, axis=1)

        def mean_ratios(centres: np.ndarray, half_widths: np.ndarray) -> np.ndarray:
            lows = reach - 1 + np.rint(centres - half_widths).astype(int)
            widths = np.maximum(np.rint(2 * half_widths), 1).astype(int)
            return (windows[rows, lows + widths] - windows[rows, lows]) / widths[:, None].astype(np.float32)

        def edge(offsets: np.ndarray) -> np.ndarray:
            centres = offsets * duration_steps
            spreads = np.full(len(rows), _PLACE_SPREAD * duration_steps + 2)
            ratios = (mean_ratios(centres, spreads / 2) + mean_ratios(centres, 1.5 * spreads)) / 2
            return (1 - np.abs(offsets)) @ (np.log1p(ratios) - by_chance[:, None]) / 2

        by_chance, places = self._chance_gains[self.words[owned]], self.places[owned]
        nearby = mean_ratios(np.full(len(rows), 0.5), np.full(len(rows), duration_steps / 2)) + 1e-6
        gains = (curves[:, reach : reach + count] * np.log1p(nearby) / nearby).sum(axis=0) - by_chance.sum()
        return gains[:-1] / duration_steps / 2, edge(places), edge(places - 1)


# Nine in ten sentences last longer than this share of what is expected.
_CERTAIN_SHARE = 0.7


@dataclass(frozen=True)
class Match:
    """A sentence explains a step as a mixture of its tokens, each with the likelihood `exp(step @ token)`.

    Sentence `i` owns the rows of `tokens` and `mixtures` from `token_offsets[i]` to `token_offsets[i + 1]`.
    The first column of `mixtures` holds anywhere in the sentence. Then come one for each zone after its start, and
    one for each zone before its end: zone `z` is from `zones[z]` to `zones[z + 1]` steps away from the edge.
    `baselines` has, for each step and mixture, the log likelihood under an average sentence of the corpus.
    """

    stride: float
    step_vectors: np.ndarray
    tokens: np.ndarray
    mixtures: np.ndarray
    token_offsets: np.ndarray
    zones: np.ndarray
    baselines: np.ndarray
    weight: float = 1.0
    order_weight: float = 1.0

    @property
    def steps(self) -> int:
        return len(self.step_vectors)

    def scores(self, sentence: int, first: int, last: int, duration_steps: float) -> Scores:
        """An edge scores what the steps beside it gain from the sentence's first or last words, against any of them.

        Steps far from the edge do not count, since they may show the next sentence.
        """
        owned = slice(self.token_offsets[sentence], self.token_offsets[sentence + 1])
        reach, zones = int(self.zones[-1]), len(self.zones) - 1
        low, high = max(first - reach, 0), min(last + reach, self.steps)
        likelihoods = self.mixtures[owned].T @ np.exp(self.tokens[owned] @ self.step_vectors[low:high].T)
        ratios = np.zeros((len(likelihoods), last - first + 2 * reach + 1))
        ratios[:, low - first + reach + 1 : high - first + reach + 1] = np.log(likelihoods) - self.baselines[low:high].T
        gains = np.cumsum(ratios[1:] - ratios[0], axis=1)

        def total(mixture: int, offset: int) -> np.ndarray:
            return gains[mixture, reach + offset : reach + offset + last - first + 1]

        start, end = np.zeros((2, last - first + 1))
        for zone, (near, far) in enumerate(zip(self.zones[:-1], self.zones[1:], strict=True)):
            share = min(max((_CERTAIN_SHARE * duration_steps - near) / (far - near), 0.0), 1.0)
            start += share * (total(zone, far) - total(zone, near))
            end += share * (total(zones + zone, -near) - total(zones + zone, -far))
        inside = ratios[0, reach + 1 : reach + 1 + last - first]
        return self.weight * inside, self.order_weight * start, self.order_weight * end
