"""Turns the aligner's output into examples and a prior to learn from. Workers run this, so it needs no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from sslsdata.alignment.aligner import Alignment, align, log_likelihood
from sslsdata.alignment.evidence import Evidence
from sslsdata.alignment.prior import Prior, fit_prior
from sslsdata.alignment.timing import LARGEST_LAG_FRAMES, Clocks, Faults, Likelihoods
from sslsdata.records import FRAMES_PER_SECOND, Piece, Span
from sslsdata.runner.workers import Device
from sslsdata.train.examples import Example

# A shorter gap is mostly the prior's guess. Taught as a pause, it would come back as evidence for itself.
_LEAST_PAUSE_FRAMES = FRAMES_PER_SECOND
# A caption that is judged unsigned is never learnt, and so stays unsigned. The upper limit stops that from spreading.
_MISMATCH_RANGE = (0.01, 0.05)


@dataclass(frozen=True)
class AlignTask:
    """`piece` has no labels. `known` holds the spans that a person gave, by position."""

    piece: Piece
    known: Mapping[int, Span]
    evidence: Evidence
    prior: Prior
    faults: Faults = field(default_factory=Faults)


def align_task(task: AlignTask, device: Device) -> Alignment:
    piece = task.piece
    return align(task.evidence, piece.texts, task.prior, cues=piece.cues, fixed=task.known, faults=task.faults)


def weigh_clocks_task(task: AlignTask, device: Device) -> Likelihoods:
    return Clocks(task.evidence, task.piece.cues, task.known).likelihoods


def explain_task(task: AlignTask, device: Device) -> float:
    return log_likelihood(
        task.evidence, task.piece.texts, task.prior, near=task.piece.cues, reach_frames=LARGEST_LAG_FRAMES
    )


def example_from(piece: Piece, known: Mapping[int, Span], alignment: Alignment) -> Example:
    """Every placed sentence, weighted by its confidence, with short gaps closed."""
    placed = {position: each.span for position, each in enumerate(alignment.placements) if each}
    spans = {-1: Span(0, 0)} | placed | {len(piece.sentences): Span(piece.frames, piece.frames)}
    for earlier, later in pairwise(spans):
        end, start = spans[earlier].end, spans[later].start
        may_move = [position in placed and position not in known for position in (earlier, later)]
        if start - end < _LEAST_PAUSE_FRAMES and any(may_move):
            edge = (start + end) // 2 if all(may_move) else start if may_move[0] else end
            spans[earlier], spans[later] = replace(spans[earlier], end=edge), replace(spans[later], start=edge)
    weights = [(each and each.confidence) or 0.0 for each in alignment.placements]
    return Example(piece, [spans.get(position) for position in range(len(weights))], weights)


def refit(base: Prior, examples: Sequence[Example], alignments: Sequence[Alignment]) -> Prior:
    """`base` with this corpus's pace, pauses and mismatch.

    The spread of durations stays, since spans that the prior itself chose would make it ever narrower.
    """
    fitted = fit_prior([example.timed_text for example in examples], base)
    sentences, (least, most) = sum(len(example.spans) for example in examples), _MISMATCH_RANGE
    return replace(
        fitted,
        durations=replace(base.durations, frames_at_reference=fitted.durations.frames_at_reference),
        unsigned=min(max(sum(each.unsigned for each in alignments) / sentences, least), most),
        uncaptioned=min(max(sum(each.uncaptioned for each in alignments) / sentences, least), most),
    )
