"""Made-up videos whose true spans are known, and evidence about them."""

import numpy as np

from sslsdata.alignment.evidence import no_evidence
from sslsdata.alignment.prior import Prior, text_lengths
from sslsdata.records import Span

PRIOR = Prior()
STRIDE = 4


def recording(seed, count, *, pause_frames=10, lead_in=20):
    """Texts, true spans and length, with durations as the prior expects them."""
    random = np.random.default_rng(seed)
    texts = ["x" * length for length in random.integers(20, 120, count)]
    lengths = text_lengths(texts)
    noise = PRIOR.durations.spreads(lengths) * random.standard_t(5, count).clip(-4, 4)
    spans, reached = [], lead_in
    for frames in PRIOR.durations.expected_frames(lengths) * np.exp(noise):
        spans.append(Span(reached, reached + int(frames)))
        reached = spans[-1].end + int(random.exponential(pause_frames))
    return texts, spans, reached + 20


def faint_edges(spans, frames, *, strength=2.0):
    """Noise in which each true start stands out by `strength` times its spread."""
    evidence = no_evidence(frames, STRIDE)
    evidence.start[:] = np.random.default_rng(frames).normal(-0.5, 1, evidence.steps + 1)
    evidence.start[[round(span.start / STRIDE) for span in spans]] += strength
    return evidence


def scaled(span, rate):
    return Span(round(rate * span.start), round(rate * span.end))


def similarity(spans, frames, *, strength, stride=STRIDE):
    """Sentences by steps of noise, in which each sentence's own span stands out by `strength` times its spread."""
    table = np.random.default_rng(frames).normal(size=(len(spans), -(-frames // stride)))
    for row, span in zip(table, spans, strict=True):
        row[span.start // stride : span.end // stride] += strength
    return table
