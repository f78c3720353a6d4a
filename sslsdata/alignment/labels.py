"""The boundary labels of the SignBD paper (section 4.1), and the way between spans, labels and feature rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Self

import numpy as np

from sslsdata.errors import UsageError
from sslsdata.records import FeatureSpec, Span


@dataclass(frozen=True)
class LabelScheme:
    """Which frames of a sentence count as boundary.

    `sba`: its last. `fba`: `size` frames at each end. `vba`: the share `size` at each end. The size is a fraction
    because floats round the wrong way: ceil(0.07 * 100) is 8.
    """

    kind: str = "vba"
    size: Fraction = Fraction(1, 5)

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, colon, written = text.strip().lower().partition(":")
        if kind == "sba" and not colon:
            return cls("sba", Fraction(0))
        if kind == "vba" and not colon:
            return cls()
        try:
            size = Fraction(written)
        except (ValueError, ZeroDivisionError):
            size = Fraction(0)
        if size > 0 and ((kind == "fba" and size.denominator == 1) or (kind == "vba" and size < Fraction(1, 2))):
            return cls(kind, size)
        raise UsageError(
            f"{text!r} is no label scheme. Use sba, fba:K with a whole number of frames (fba:10), "
            "or vba:BETA with a share between 0 and 0.5 (vba:0.2)."
        )

    def __str__(self) -> str:
        return "sba" if self.kind == "sba" else f"{self.kind}:{float(self.size):.12g}"

    def inner(self, span: Span) -> Span:
        """The frames of a sentence that are not boundary. There is always one."""
        if self.kind == "sba":
            return Span(span.start, max(span.end - 1, span.start + 1))
        margin = math.ceil(self.size * span.length if self.kind == "vba" else self.size)
        margin = min(margin, (span.length - 1) // 2)
        return Span(span.start + margin, span.end - margin)

    def margin(self, inner_frames: int) -> int:
        """The boundary frames at each end of the shortest sentence that has so many inner ones."""
        return math.ceil(inner_frames * self.size / (1 - 2 * self.size) if self.kind == "vba" else self.size)


def boundary_labels(spans: Sequence[Span], frames: int, scheme: LabelScheme) -> np.ndarray:
    """1 for each boundary frame and 0 for each inner one. Pauses, lead-in and tail are boundary."""
    labels = np.ones(frames, np.uint8)
    for span in spans:
        inner = scheme.inner(span)
        labels[max(inner.start, 0) : max(inner.end, 0)] = 0
    if scheme.kind == "sba":
        labels[:1] = 1
    return labels


def step_labels(spans: Sequence[Span], frames: int, scheme: LabelScheme, stride: int) -> np.ndarray:
    """Labels for steps of `stride` frames, by majority. No sentence loses its boundary or its inner part."""
    labels = boundary_labels(spans, frames, scheme)
    firsts = np.arange(0, frames, stride)
    steps = (2 * np.add.reduceat(labels, firsts, dtype=int) >= np.diff(firsts, append=frames)).astype(np.uint8)
    if stride > 1:
        whole = [span for span in spans if span.start >= 0 and span.end <= frames]
        steps[[(span.end - 1) // stride for span in whole]] = 1
        steps[[(span.start + span.end - 1) // 2 // stride for span in whole]] = 0
    return steps


def runs_of(flags: np.ndarray) -> list[Span]:
    """The stretches in which `flags` is true."""
    changes = np.flatnonzero(np.diff(flags.astype(bool), prepend=False, append=False))
    return [Span(int(start), int(end)) for start, end in changes.reshape(-1, 2)]


def widen(inners: Sequence[Span], frames: int, scheme: LabelScheme) -> list[Span]:
    """Give each inner run its margins back. Neighbours that would overlap share the frames between them."""
    margins = [scheme.margin(inner.length) for inner in inners]
    starts = [max(inner.start - margin, 0) for inner, margin in zip(inners, margins, strict=True)]
    ends = [min(inner.end + margin, frames) for inner, margin in zip(inners, margins, strict=True)]
    for left, right in pairwise(range(len(inners))):
        if ends[left] > starts[right]:
            gap = inners[right].start - inners[left].end
            ends[left] = starts[right] = inners[left].end + gap * margins[left] // (margins[left] + margins[right])
    return [Span(start, end) for start, end in zip(starts, ends, strict=True)]


def nearest_rows(span: Span, spec: FeatureSpec, rows: int) -> np.ndarray:
    """For each frame of the span, the row whose centre is nearest."""
    positions = (np.arange(span.start, span.end) - spec.offset) / spec.stride
    return np.floor(positions + 0.5).astype(int).clip(0, rows - 1)


def rows_within(span: Span, spec: FeatureSpec, rows: int) -> slice:
    """The rows centred in the span, so that neighbours share none. A span between two centres gets the nearer."""
    first, last = (
        min(max(math.ceil((edge - 0.5 - spec.offset) / spec.stride), 0), rows) for edge in (span.start, span.end)
    )
    if first < last:
        return slice(first, last)
    nearest = int(nearest_rows(span, spec, rows)[span.length // 2])
    return slice(nearest, nearest + 1)
