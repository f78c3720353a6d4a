"""Prints accuracy with bootstrap intervals. Recordings are resampled, since their sentences are not independent."""

from collections.abc import Sequence

import numpy as np

from sslsdata.segmentation.metrics import Comparison, score

Results = list[tuple[str, Comparison]]


def print_table(setting: str, rows: dict[str, Results], resamples: int) -> None:
    """Each figure with its 95% interval. All rows share their resamples of recordings, so gains are paired."""
    recordings = sorted({recording for recording, _ in rows["baseline"]})
    draws = [recordings, *np.random.default_rng(0).choice(recordings, (resamples, len(recordings))).tolist()]
    figures = {name: np.array([_figures(results, draw) for draw in draws]) for name, results in rows.items()}
    print(f"\n| {setting} | mean IoU | gain | right, % | surer half right, % | mean confidence, % |")
    print("| --- " * 6 + "|")
    for name, values in figures.items():
        columns = [values[:, 0], values[:, 0] - figures["baseline"][:, 0], *values.T[1:]]
        cells = [_interval(column, digits) for column, digits in zip(columns, (3, 3, 0, 0, 0), strict=True)]
        print(f"| {name} | {' | '.join(cells)} |")


def _figures(results: Results, recordings: Sequence[str]) -> np.ndarray:
    scores = score([comparison for drawn in recordings for recording, comparison in results if recording == drawn])
    figures = [scores.mean_iou, scores.pair_accuracy_50, scores.precision_of_surer_half, scores.mean_confidence]
    return np.array(figures, dtype=float)


def _interval(values: np.ndarray, digits: int) -> str:
    """The first value is the figure itself, and the others are its resamples."""
    if np.isnan(values[0]) or not values.any():
        return ""
    if len(values) == 1:
        return f"{values[0]:.{digits}f}"
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return f"{values[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
