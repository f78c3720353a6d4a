"""Prints accuracy with bootstrap intervals. Recordings are resampled, since their sentences are not independent."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from sslsdata.alignment.metrics import Comparison, iou, match_sentences

Results = list[tuple[str, Comparison]]


def print_table(setting: str, rows: dict[str, Results], resamples: int) -> None:
    """Each figure with its 95% interval. All rows share their resamples of recordings, so gains are paired."""
    recordings = sorted({recording for recording, _ in rows["baseline"]})
    draws = [recordings, *np.random.default_rng(0).choice(recordings, (resamples, len(recordings))).tolist()]
    pairs = {name: _by_recording(results) for name, results in rows.items()}
    figures = {name: np.array([_figures(own, draw) for draw in draws]) for name, own in pairs.items()}
    print(f"\n| {setting} | mean IoU | gain | right, % | surer half right, % | mean confidence, % |")
    print("| --- " * 6 + "|")
    for name, values in figures.items():
        columns = [values[:, 0], values[:, 0] - figures["baseline"][:, 0], *values.T[1:]]
        cells = [_interval(column, digits) for column, digits in zip(columns, (3, 3, 0, 0, 0), strict=True)]
        print(f"| {name} | {' | '.join(cells)} |")


def _by_recording(results: Results) -> dict[str, np.ndarray]:
    """A row for each true sentence: the IoU of its pair, and that pair's confidence if there is one."""
    rows = defaultdict(list)
    for recording, comparison in results:
        pairs = {row: comparison.predicted[position] for position, row in match_sentences(comparison).items()}
        for row, true in enumerate(comparison.truth):
            rows[recording].append((iou(pairs[row], true), pairs[row].confidence) if row in pairs else (0, None))
    return {recording: np.array(own, dtype=float) for recording, own in rows.items()}


def _figures(pairs: Mapping[str, np.ndarray], recordings: Sequence[str]) -> np.ndarray:
    ious, confidences = np.concatenate([pairs[recording] for recording in recordings]).T
    rated = np.flatnonzero(~np.isnan(confidences))
    surer = rated[np.argsort(-confidences[rated], kind="stable")][: (len(rated) + 1) // 2]
    trust = (np.mean(ious[surer] >= 0.5), confidences[rated].mean()) if len(rated) else (np.nan, np.nan)
    return np.array([ious.mean(), 100 * np.mean(ious >= 0.5), *np.multiply(100, trust)])


def _interval(values: np.ndarray, digits: int) -> str:
    """The first value is the figure itself, and the others are its resamples."""
    if np.isnan(values[0]) or not values.any():
        return ""
    if len(values) == 1:
        return f"{values[0]:.{digits}f}"
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return f"{values[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
