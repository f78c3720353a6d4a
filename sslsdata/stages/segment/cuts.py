"""One piece's cuts, from whichever decoder was asked for. This is the body that workers run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.evidence.scorer import Scorer
from sslsdata.evidence.stored import evidence_of
from sslsdata.records import Piece, Span
from sslsdata.runner.workers import Seat
from sslsdata.segmentation.aligner import align
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.placement import Placement, require_room
from sslsdata.segmentation.proportional import proportional_spans
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.cache import Cache
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace

# Raise this when a decoder changes its results, so that workspaces cut again.
_DECODERS_VERSION = 1
_TIMELINE_POINTS = 600


@dataclass(frozen=True)
class CutTask:
    """`piece` has no labels. `fixed` holds corrected spans by position."""

    piece: Piece
    features: Entry | None
    fixed: Mapping[int, Span]


@dataclass(frozen=True)
class Cuts:
    """A placement for each sentence, or for each segment of a piece without captions.

    None is a sentence left out for `reason`. `timeline` is the chance of a boundary in percent, for the report.
    """

    placements: list[Placement | None]
    reason: str
    timeline: list[int]
    was_scored: bool = False


@dataclass(frozen=True)
class Cutter:
    workspace: Workspace
    options: SegmentOptions
    scorer: Scorer

    def recall(self, task: CutTask) -> Cuts | None:
        stored = Cache(self.workspace, "cuts").read(self._key(task))
        if stored is None:
            return None
        placements = [row and Placement(Span(row[0], row[1]), row[2]) for row in stored["placements"]]
        return Cuts(placements, stored["reason"], stored["timeline"])

    def __call__(self, task: CutTask, seat: Seat) -> Cuts:
        piece, evidence, was_scored = task.piece, None, False
        if self.options.decoder != "cues":
            require_room(piece.texts, piece.frames)
        if self.options.needs_evidence:
            evidence, was_scored = evidence_of(self.workspace, self.scorer, piece, task.features, seat)
        placements, reason = self._decode(task, evidence)
        for position, span in task.fixed.items():
            placements[position] = Placement(span, 1.0)
        timeline = _timeline(evidence) if evidence else []
        rows: list[Any] = [each and (each.span.start, each.span.end, each.confidence) for each in placements]
        Cache(self.workspace, "cuts").write(
            self._key(task), {"placements": rows, "reason": reason, "timeline": timeline}
        )
        return Cuts(placements, reason, timeline, was_scored)

    def _key(self, task: CutTask) -> str:
        options, piece = self.options, task.piece
        scorers = filter(None, (self.scorer, self.scorer.adds_to)) if options.needs_evidence else ()
        scores = [scorer.key(piece, task.features) for scorer in scorers]
        captions = [(sentence.text, sentence.cue) for sentence in piece.sentences]
        return key_of("cuts", _DECODERS_VERSION, options, scores, piece.frames, captions, sorted(task.fixed.items()))

    def _decode(self, task: CutTask, evidence: Evidence | None) -> tuple[list[Placement | None], str]:
        sentences = task.piece.sentences
        texts, cues = [sentence.text for sentence in sentences], [sentence.cue for sentence in sentences]
        if evidence is None:
            if not sentences:
                raise BadFileError(f"it has no captions, which --decoder {self.options.decoder} needs")
            if self.options.decoder == "proportional":
                return [Placement(span) for span in proportional_spans(texts, task.piece.frames)], ""
            if not any(cues):
                raise BadFileError("its captions have no times, which --decoder cues needs")
            return [
                Placement(cue) if cue else None for cue in cues
            ], "the caption has no times, which --decoder cues needs"
        if self.options.decoder == "align" and sentences:
            alignment = align(evidence, texts, self.scorer.prior, cues=cues, fixed=task.fixed)
            return alignment.placements, "unsigned: no signing was found for this caption"
        # SegOpt needs scipy, which is slow to import.
        from sslsdata.segmentation.segopt import segopt

        count = len(sentences) if sentences and self.options.adjust_count else None
        spans = segopt(evidence, count, placement=self.options.placement, scheme=self.scorer.label_scheme)
        if sentences and len(spans) != len(sentences):
            reason = f"SegOpt found {len(spans)} segments for {len(sentences)} sentences, so they cannot be paired"
            return [None] * len(sentences), reason
        return [Placement(span) for span in spans], ""


def _timeline(evidence: Evidence) -> list[int]:
    """The greatest value in each part, so that narrow peaks still show. Long videos get a point a second."""
    points = min(evidence.steps, max(_TIMELINE_POINTS, evidence.frames // 25))
    peaks = np.maximum.reduceat(evidence.boundary, np.arange(points) * evidence.steps // points)
    return np.rint(100 * peaks).astype(int).tolist()
