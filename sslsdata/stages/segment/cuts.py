"""One piece's cuts, from whichever decoder was asked for. This is the body that workers run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
import numpy as np

from sslsdata.errors import BadFileError
from sslsdata.evidence.stored import Scores, Subject
from sslsdata.records import Piece, Span
from sslsdata.runner.workers import Seat
from sslsdata.segmentation.builtin import unconfirmed_calibration
from sslsdata.segmentation.clock.faults import Faults
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.judgement import NO_SIGNER, Judgement, is_still, judge
from sslsdata.segmentation.placement import Placement, outside_reason, require_room
from sslsdata.segmentation.proportional import proportional_spans
from sslsdata.segmentation.sources import summed
from sslsdata.segmentation.trust import Trust
from sslsdata.segmentation.verdict import Verdict
from sslsdata.speech.cues import TIMING_VERSION, judge_with_speech
from sslsdata.speech.transcripts import Transcripts
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.cache import Cache
from sslsdata.store.keys import key_of

# Raise this when a decoder changes its results, so that workspaces cut again.
_DECODERS_VERSION = 2
_TIMELINE_POINTS = 600


@dataclass(frozen=True)
class CutTask:
    """`fixed` holds corrected spans by position. `transcript` is the key of the video's speech, if any was heard."""

    subject: Subject
    fixed: Mapping[int, Span]
    transcript: str | None = None


@dataclass(frozen=True)
class Cuts:
    """A placement for each sentence, or for each segment of a piece without captions.

    None is a sentence left out for one of `reasons`, by position. `timeline` is the chance of a boundary in percent,
    for the report. Only the aligner gives a `verdict`.
    """

    placements: list[Placement | None]
    reasons: dict[int, str] = field(default_factory=dict)
    timeline: list[int] = field(default_factory=list)
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Cutter:
    scores: Scores
    options: SegmentOptions
    trust: Trust
    transcripts: Transcripts | None = None

    def recall(self, task: CutTask) -> Cuts | None:
        stored = Cache(self.scores.workspace, "cuts").read(self._key(task))
        return stored and msgspec.convert(stored, Cuts, str_keys=True)

    def __call__(self, task: CutTask, seat: Seat) -> Cuts:
        piece = task.subject.piece
        if self.options.decoder == "align" and piece.sentences:
            found = self._judge(task, seat)
            cuts = Cuts(found.placements, found.reasons, _timeline(found.evidence), found.verdict)
        else:
            cuts = self._without_a_clock(task.subject, seat)
        for position, span in task.fixed.items():
            cuts.placements[position] = Placement(span, 1.0)
        Cache(self.scores.workspace, "cuts").write(self._key(task), msgspec.to_builtins(cuts, str_keys=True))
        return cuts

    def _judge(self, task: CutTask, seat: Seat) -> Judgement:
        piece, sources = task.subject.piece, self.scores.sources(task.subject, seat)

        def on(cues: Sequence[Span | None], faults: Faults) -> Judgement:
            trust = replace(self.trust, faults=faults)
            return judge(sources, piece.texts, cues, task.fixed, trust, unconfirmed_calibration())

        if self.transcripts and task.transcript:
            return judge_with_speech(on, piece, self.transcripts.words(piece), task.fixed, self.trust.faults)
        return on(piece.cues, self.trust.faults)

    @cached_property
    def _settings(self) -> str:
        return key_of("settings", _DECODERS_VERSION, self.options, msgspec.to_builtins(self.trust, order="sorted"))

    @property
    def method(self) -> str:
        """All that decides the confidences, but for the corpus and its corrections."""
        scorers = [(scorer.digest, scorer.text_model) for scorer in self.scores.scorers]
        switches = self.options.ignore_cue_times, self.options.visual_only, self.transcripts is not None
        return key_of("method", self._settings, scorers, switches)

    def _key(self, task: CutTask) -> str:
        piece, scores = task.subject.piece, list(task.subject.keys.values())
        captions = [(sentence.text, sentence.cue) for sentence in piece.sentences]
        scores += [key_of("timed", TIMING_VERSION, task.transcript, piece.caption_kind)] if task.transcript else []
        return key_of("cuts", self._settings, scores, piece.frames, captions, sorted(task.fixed.items()))

    def _without_a_clock(self, subject: Subject, seat: Seat) -> Cuts:
        """The other decoders take cues as they are, so a sentence whose cue is outside the video is not in it."""
        piece = subject.piece
        outside = {at: reason for at, cue in enumerate(piece.cues) if (reason := outside_reason(cue, piece.frames))}
        inside = [at for at in range(len(piece.sentences)) if at not in outside]
        if piece.sentences and not inside:
            return Cuts([None] * len(outside), outside)
        cuts = self._decode(replace(piece, sentences=tuple(piece.sentences[at] for at in inside)), subject, seat)
        if not piece.sentences:
            return cuts
        placed = dict(zip(inside, cuts.placements, strict=True))
        reasons = outside | {inside[at]: reason for at, reason in cuts.reasons.items()}
        return replace(cuts, placements=[placed.get(at) for at in range(len(piece.sentences))], reasons=reasons)

    def _decode(self, piece: Piece, subject: Subject, seat: Seat) -> Cuts:
        if self.options.decoder == "proportional":
            return Cuts([Placement(span) for span in proportional_spans(piece.texts, piece.frames)])
        if self.options.decoder == "cues":
            spans = [cue and cue.intersection(Span(0, piece.frames)) for cue in piece.cues]
            return _or_else(spans, "the caption has no times, which --decoder cues needs")
        # SegOpt needs scipy, which is slow to import.
        from sslsdata.segmentation.segopt import segopt

        evidence, count = summed(self.scores.sources(subject, seat), {}), len(piece.sentences)
        scheme, wanted = self.scores.scorers[-1].label_scheme, count if count and self.options.adjust_count else None
        found = segopt(evidence, wanted, placement=self.options.placement, scheme=scheme)
        if count and len(found) != count:
            reason = f"SegOpt found {len(found)} segments for {count} sentences, so they cannot be paired"
            cuts = _or_else([None] * count, reason)
        else:
            cuts = _or_else([None if is_still(evidence, span) else span for span in found], NO_SIGNER)
        return replace(cuts, timeline=_timeline(evidence))


def refusal(piece: Piece, options: SegmentOptions) -> str | None:
    """Why the piece cannot be cut, as far as can be told before it is scored."""
    decoder = options.decoder
    if not piece.sentences and not options.needs_evidence:
        return f"it has no captions, which --decoder {decoder} needs"
    if decoder == "cues":
        return None if any(piece.cues) else "its captions have no times, which --decoder cues needs"
    try:
        require_room(piece.texts, piece.frames, piece.cues)
    except BadFileError as error:
        return str(error)
    return None


def _or_else(spans: Sequence[Span | None], reason: str) -> Cuts:
    return Cuts(
        [Placement(span) if span else None for span in spans], {at: reason for at, span in enumerate(spans) if not span}
    )


def _timeline(evidence: Evidence) -> list[int]:
    """The greatest value in each part, so that narrow peaks still show. Long videos get a point a second."""
    points = min(evidence.steps, max(_TIMELINE_POINTS, evidence.frames // 25))
    peaks = np.maximum.reduceat(evidence.boundary, np.arange(points) * evidence.steps // points)
    return np.rint(100 * peaks).astype(int).tolist()
