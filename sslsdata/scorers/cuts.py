"""Cuts every piece: gathers its evidence, weighs it by what the corpus shows, and runs the decoder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import msgspec
import numpy as np

from sslsdata.alignment.confidence import NO_SIGNER, Judgement, Verdict, is_still, judge
from sslsdata.alignment.evidence import Evidence, summed
from sslsdata.alignment.placement import Placement, outside_reason, proportional_spans, require_room
from sslsdata.alignment.timing import Faults
from sslsdata.alignment.trust import Findings, Trust, examine
from sslsdata.corpus.options import BuildOptions
from sslsdata.corpus.speech import Transcripts
from sslsdata.errors import BadFileError, UsageError
from sslsdata.messages import track
from sslsdata.options import DECODING, option
from sslsdata.records import PLACEMENTS, Piece, Span, count_sentences
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.scorers.checkpoint import checkpoint_scorer
from sslsdata.scorers.motion import BuiltinScorer, builtin_scorer, describe_accuracy, unconfirmed_calibration
from sslsdata.scorers.poses import MOTION_WEIGHT, PoseScorer, describe_pose_accuracy, pose_scorer
from sslsdata.scorers.scorer import NO_CHECKPOINT, EvidenceOptions, Scorer, Scores, Subject
from sslsdata.scorers.speech import TIMING_VERSION, judge_with_speech
from sslsdata.scorers.spottings import spotting_scorer
from sslsdata.store.cache import Cache
from sslsdata.store.files import write_text
from sslsdata.store.keys import key_of
from sslsdata.store.workspace import Workspace
from sslsdata.video.cut import PictureSize, check_size, parse_size


@dataclass(frozen=True, kw_only=True)
class SegmentOptions(EvidenceOptions):
    decoder: str = option(
        "align",
        "The aligner, the paper's SegOpt, the blind baseline, or the cue times as they are.",
        choices=("align", "segopt", "proportional", "cues"),
        heading=DECODING,
    )
    placement: str = option(
        "uncertainty", "segopt: where to cut within a run of boundary frames.", choices=PLACEMENTS, heading=DECODING
    )
    adjust_count: bool = option(True, "segopt: insert and remove boundaries.", heading=DECODING)
    ignore_cue_times: bool = option(False, "Cut as if the captions had no times.", keyed=False, heading=DECODING)
    relearn: bool = option(
        False, "Learn again from the corpus how far to trust the evidence.", keyed=False, heading=DECODING
    )
    min_confidence: float | None = option(
        None, "Reject pairs that are less sure than this.", least=0, most=1, metavar="P", keyed=False
    )
    clips: bool = option(True, "Write a clip for each pair, or give the times only.", keyed=False)
    size: str | None = option(
        None, "Scale clips to exactly WxH, or to this shorter side. Small is quicker.", metavar="WxH|SIDE", keyed=False
    )

    def check(self) -> None:
        check_size(self.size, no_clips=not self.clips)
        if self.min_confidence and self.decoder != "align":
            raise UsageError(
                f"--decoder {self.decoder} gives no confidence, so --min-confidence needs --decoder align."
            )
        if self.ignore_cue_times and self.decoder == "cues":
            raise UsageError("--decoder cues cuts at the times that --ignore-cue-times sets aside. Choose one.")
        if self.checkpoint not in (None, NO_CHECKPOINT) and not self.needs_evidence:
            raise UsageError(f"--decoder {self.decoder} uses no scores, so it cannot use --checkpoint.")
        if self.poses and not self.needs_evidence:
            raise UsageError(f"--decoder {self.decoder} uses no scores, so it cannot use --poses.")

    @property
    def needs_evidence(self) -> bool:
        return self.decoder in ("align", "segopt")

    @property
    def clip_size(self) -> PictureSize | None:
        return parse_size(self.size) if self.size else None


def motion_scorer(workspace: Workspace, options: EvidenceOptions) -> BuiltinScorer:
    scorer = builtin_scorer(workspace)
    return replace(scorer, weight=MOTION_WEIGHT) if pose_scorer(workspace, options) else scorer


# Those that may not suit a video come last. Each is tested beside those before it.
SOURCES: tuple[Callable[[Workspace, EvidenceOptions], Scorer | None], ...] = (
    motion_scorer,
    pose_scorer,
    spotting_scorer,
    checkpoint_scorer,
)


def scorers_for(workspace: Workspace, options: EvidenceOptions) -> tuple[Scorer, ...]:
    return tuple(scorer for source in SOURCES if (scorer := source(workspace, options)))


def describe_accuracy_of(scorers: str) -> str:
    """What was measured on real video for a cut without a checkpoint. `scorers` is as a provenance names them."""
    return describe_pose_accuracy() if PoseScorer.name in scorers else describe_accuracy()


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

    def __call__(self, task: CutTask, device: Device) -> Cuts:
        piece = task.subject.piece
        if self.options.decoder == "align" and piece.sentences:
            found = self._judge(task, device)
            cuts = Cuts(found.placements, found.reasons, _timeline(found.evidence), found.verdict)
        else:
            cuts = self._without_a_clock(task.subject, device)
        for position, span in task.fixed.items():
            cuts.placements[position] = Placement(span, 1.0)
        Cache(self.scores.workspace, "cuts").write(self._key(task), msgspec.to_builtins(cuts, str_keys=True))
        return cuts

    def _judge(self, task: CutTask, device: Device) -> Judgement:
        piece, sources = task.subject.piece, self.scores.sources(task.subject, device)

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

    def _without_a_clock(self, subject: Subject, device: Device) -> Cuts:
        """The other decoders take cues as they are, so a sentence whose cue is outside the video is not in it."""
        piece = subject.piece
        outside = {at: reason for at, cue in enumerate(piece.cues) if (reason := outside_reason(cue, piece.frames))}
        inside = [at for at in range(len(piece.sentences)) if at not in outside]
        if piece.sentences and not inside:
            return Cuts([None] * len(outside), outside)
        cuts = self._decode(replace(piece, sentences=tuple(piece.sentences[at] for at in inside)), subject, device)
        if not piece.sentences:
            return cuts
        placed = dict(zip(inside, cuts.placements, strict=True))
        reasons = outside | {inside[at]: reason for at, reason in cuts.reasons.items()}
        return replace(cuts, placements=[placed.get(at) for at in range(len(piece.sentences))], reasons=reasons)

    def _decode(self, piece: Piece, subject: Subject, device: Device) -> Cuts:
        if self.options.decoder == "proportional":
            return Cuts([Placement(span) for span in proportional_spans(piece.texts, piece.frames)])
        if self.options.decoder == "cues":
            spans = [cue and cue.intersection(Span(0, piece.frames)) for cue in piece.cues]
            return _or_else(spans, "the caption has no times, which --decoder cues needs")
        # SegOpt needs scipy, which is slow to import.
        from sslsdata.alignment.segopt import segopt

        evidence, count = summed(self.scores.sources(subject, device), {}), len(piece.sentences)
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


_FILE = "trust.json"
# Settings are tried on a quarter of the videos, within these bounds. Clocks are cheaper to weigh, and need more.
_SETTINGS_VIDEOS = (12, 150)
_CLOCK_VIDEOS = (12, 300)
_CLOCK_SENTENCES = 5000
_SENTENCES_WORTH_WORKERS = 300


@dataclass(frozen=True)
class _Learnt:
    trust: Trust
    piece_ids: list[str]


@dataclass(frozen=True)
class _Trial:
    subject: Subject
    settings: bool
    clocks: bool


def stored_trust(scores: Scores, options: SegmentOptions, subjects: Sequence[Subject]) -> Trust | None:
    """None if nothing was learnt with these scorers, or if the corpus has doubled since, by more than one video."""
    if not (learnt := _read(scores).get(_key(scores, options))):
        return None
    added = {subject.piece.piece_id for subject in subjects if subject.piece.sentences} - set(learnt.piece_ids)
    return learnt.trust if len(added) < max(len(learnt.piece_ids), 2) else None


def learn_trust(scores: Scores, options: SegmentOptions, subjects: Sequence[Subject], workers: Workers) -> Trust:
    """`subjects` have been scored."""
    usable = [each for each in subjects if each.piece.sentences]
    usable.sort(key=lambda each: key_of("sample", each.piece.texts))
    settings = int(np.clip(len(usable) // 4, *_SETTINGS_VIDEOS))
    cued = [each for each in usable if any(each.piece.cues)]
    within_budget = np.sum(np.cumsum([len(each.piece.sentences) for each in cued]) <= _CLOCK_SENTENCES)
    clocks = {each.piece.piece_id for each in cued[: int(np.clip(within_budget, *_CLOCK_VIDEOS))] if len(cued) > 1}
    trials = [_Trial(each, rank < settings, each.piece.piece_id in clocks) for rank, each in enumerate(usable)]
    trials = [trial for trial in trials if trial.settings or trial.clocks]
    finished = run_tasks(partial(_examine, scores), trials, aligning_workers([t.subject for t in trials], workers))
    found = {trial.subject.piece.piece_id: result for trial, result in track(finished, "Learning trust", len(trials))}
    trust = Trust.learn([result for _, result in sorted(found.items()) if not isinstance(result, Failure)])
    if usable:
        learnt = _read(scores) | {_key(scores, options): _Learnt(trust, [each.piece.piece_id for each in usable])}
        write_text(scores.workspace.root / _FILE, msgspec.json.format(msgspec.json.encode(learnt)).decode())
    return trust


def aligning_workers(subjects: Sequence[Subject], workers: Workers) -> Workers:
    """Aligning needs no GPU, and a little of it takes less time than starting workers."""
    is_little = count_sentences(subject.piece for subject in subjects) < _SENTENCES_WORTH_WORKERS
    return Workers(1) if is_little else replace(workers, gpus=0)


def _examine(scores: Scores, trial: _Trial, device: Device) -> Findings:
    piece, sources = trial.subject.piece, scores.sources(trial.subject, device)
    return examine(sources, piece.texts, piece.cues, settings=trial.settings, clocks=trial.clocks)


def _key(scores: Scores, options: SegmentOptions) -> str:
    return key_of("trust", [(scorer.digest, scorer.text_model) for scorer in scores.scorers], options.ignore_cue_times)


def _read(scores: Scores) -> dict[str, _Learnt]:
    """A file that is missing or damaged is learnt again."""
    try:
        return msgspec.json.decode((scores.workspace.root / _FILE).read_bytes(), type=dict[str, _Learnt])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


def cut_all(
    scores: Scores,
    options: SegmentOptions,
    pieces: Sequence[Piece],
    corrections: Mapping[str, Mapping[int, Span | None]],
    workers: Workers,
) -> tuple[dict[str, Cuts | Failure], dict[str, int], str]:
    """By `piece_id`, with the numbers of pieces that had to be scored and cut, and the key of the method."""
    pieces = [piece.without_cues() if options.ignore_cue_times else piece for piece in pieces]
    results: dict[str, Cuts | Failure] = {
        piece.piece_id: Failure(reason) for piece in pieces if (reason := refusal(piece, options))
    }
    subjects = scores.subjects([piece for piece in pieces if piece.piece_id not in results])
    trust, scored = stored_trust(scores, options, subjects) if options.decoder == "align" else Trust(), {}
    if not trust or (options.relearn and options.decoder == "align"):
        scored = scores.compute(subjects, workers)
        readable = [subject for subject in subjects if not scored.get(subject.piece.piece_id)]
        trust = learn_trust(scores, options, readable, workers)
    transcripts = Transcripts.asked_for(scores.workspace, scores.workspace.recall("corpus", BuildOptions))
    cutter, missing = Cutter(scores, options, trust, transcripts), []
    for subject in sorted(subjects, key=lambda subject: -subject.piece.frames):
        name = subject.piece.piece_id
        fixed = {position: span for position, span in corrections[name].items() if span}
        task = CutTask(subject, fixed, transcripts.key(subject.piece) if transcripts else None)
        if known := scored.get(name) or cutter.recall(task):
            results[name] = known
        else:
            missing.append(task)
    scored |= scores.compute([task.subject for task in missing], workers)
    results |= {name: failure for name, failure in scored.items() if failure}
    missing = [task for task in missing if task.subject.piece.piece_id not in results]
    devices = aligning_workers([task.subject for task in missing], workers) if scores.scorers else Workers(1)
    finished = track(run_tasks(cutter, missing, devices), "Finding the cuts", len(missing))
    fresh = {task.subject.piece.piece_id: result for task, result in finished}
    computed = {"scores": list(scored.values()).count(None), "cuts": sum(isinstance(r, Cuts) for r in fresh.values())}
    return results | fresh, computed, cutter.method
