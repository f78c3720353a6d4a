"""Turns another model's arrays, of any scale and rate, into sources of evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sslsdata.alignment.content import Similarity
from sslsdata.alignment.evidence import Evidence, Source, boundary_evidence, content_evidence
from sslsdata.errors import UsageError

# Sums of larger values would overflow.
_LARGEST = 1e32
# A band of scores is wider than a few sentences, and holds more than a few different values.
_FEW_SENTENCES, _FEW_VALUES = 3, 10
_CELLS_SAMPLED = 10_000
# The arrays of each kind of source, with what their axes count.
KINDS: dict[str, dict[str, tuple[str, ...]]] = {
    "similarity": {"similarity": ("sentences", "steps")},
    "embeddings": {"video_embeddings": ("steps", "dimensions"), "text_embeddings": ("sentences", "dimensions")},
    "boundaries": {"boundaries": ("steps",)},
}


def checked_arrays(kind: str, given: Mapping[str, Any], sentences: int) -> dict[str, np.ndarray]:
    """Return the arrays of one of `KINDS`. Raises UsageError for a wrong shape, and for values that are not numbers."""
    arrays, sizes = {}, {"sentences": sentences}
    for name, axes in KINDS[kind].items():
        if name not in given:
            raise UsageError(f"{name} is missing: {' and '.join(KINDS[kind])} go together")
        try:
            array = arrays[name] = np.asarray(given[name])
        except (ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"{name} is not an array of numbers: {error}") from None
        if array.dtype.kind not in "biuf":
            raise UsageError(f"{name} must hold numbers, not {array.dtype}")
        wanted = " by ".join(f"{sizes[axis]} {axis}" if axis in sizes else axis for axis in axes)
        fits = array.ndim == len(axes) and all(
            sizes.setdefault(*each) == each[1] for each in zip(axes, array.shape, strict=True)
        )
        if not fits or not array.size:
            raise UsageError(f"{name} has the shape {array.shape}, but must be {wanted}, and not empty")
        if not np.isfinite(largest := np.abs([float(array.min()), float(array.max())]).max()):
            raise UsageError(f"{name} holds NaN or infinity, first at {np.argwhere(~np.isfinite(array))[0].tolist()}")
        if largest > _LARGEST:
            raise UsageError(f"{name} holds values beyond {_LARGEST:g}. Give cells that were not scored the value 0")
    return arrays


def array_evidence(kind: str, arrays: Mapping[str, np.ndarray], frames: int) -> Evidence:
    """Return the evidence of `checked_arrays`, whose steps divide `frames` evenly. Embeddings give cosines."""
    if kind == "boundaries":
        return boundary_evidence(frames, arrays[kind])
    if kind == "similarity":
        return content_evidence(frames, Similarity.standardised(frames, _unmasked(arrays[kind])))
    steps, texts = (
        each / (np.linalg.norm(each.astype(np.float32), axis=1, keepdims=True) + 1e-30) for each in arrays.values()
    )
    return content_evidence(frames, Similarity.standardised(frames, steps.T, texts))


def _unmasked(table: np.ndarray) -> np.ndarray:
    """Give the cells that a model did not score, which all hold one value, the median of their sentence.

    Left as they are, a band of scored cells would count as evidence.
    """
    values, counts = np.unique(np.random.default_rng(0).choice(table.ravel(), _CELLS_SAMPLED), return_counts=True)
    is_scored = table != (fill := values[counts.argmax()])
    runs = np.count_nonzero(is_scored[:, 1:] > is_scored[:, :-1]) + is_scored[:, 0].sum()
    few = _FEW_SENTENCES / len(table)
    # The value is a score if the others come in short runs or are alike too, or if it is high and marks few sentences.
    is_sparse = is_scored.sum() < runs * few * table.shape[1] or len(values) < _FEW_VALUES
    if is_sparse or (fill > values[0] and counts.max() < few * _CELLS_SAMPLED):
        return table
    table = table.astype(np.float32)
    for row, own in zip(table, is_scored, strict=True):
        if not own.all():
            row[~own] = np.median(row[own] if own.any() else values)
    return table


def array_source(name: str, evidence: Evidence) -> Source:
    """Scores that were only standardised may deserve a weight far from the first guess."""
    return Source(name, evidence, weight=1.1, weight_spread=0.5, luck=0.2 * bool(evidence.content))
