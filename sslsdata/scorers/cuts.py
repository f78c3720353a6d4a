"""Cuts every piece: gathers its evidence, weighs it by what the corpus shows, and runs the decoder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import msgspec
import numpy as np

from sslsdata.alignment.confidence import NO_SIGNER, Cut, Speech, best_timing, cut_video, is_still, timeline_of
from sslsdata.alignment.evidence import Evidence, summed
from sslsdata.alignment.placement import Placement, outside_reason, proportional_spans, require_room
from sslsdata.alignment.segopt import segopt
from sslsdata.alignment.timing import Likelihoods, TimingModel, TimingPrior
from sslsdata.alignment.weights import TRIAL_SENTENCES, Trial, Trust, learn_weights
from sslsdata.corpus.footage.lists import Videos
from sslsdata.corpus.ingest import import_plain_poses
from sslsdata.corpus.options import BuildOptions
from sslsdata.corpus.speech import Transcripts
from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.features.extract import can_extract, extract_features
from sslsdata.features.tracking import QUICK_POSES
from sslsdata.messages import Outcome
from sslsdata.options import DECODING, option
from sslsdata.records import FROM_SPEECH, PLACEMENTS, FeatureSpec, Piece, Span, count_sentences
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.scorers.checkpoint import checkpoint_scorer
from sslsdata.scorers.motion import builtin_scorer
from sslsdata.scorers.poses import find_poses, pose_scorer
from sslsdata.scorers.scorer import EvidenceOptions, Scores, Subject
from sslsdata.scorers.scores import array_scorers
from sslsdata.scorers.speech import heard_in
from sslsdata.scorers.spotter import spotter
from sslsdata.scorers.spottings import spotting_scorer
from sslsdata.store.cache import Cache
from sslsdata.store.features import IMPORTED, POSE, FeatureStore
from sslsdata.store.files import read_json, write_text
from sslsdata.store.keys import key_of
from sslsdata.store.workspace import Workspace
from sslsdata.video.cut import FrameSize, check_size, parse_size

# Beside the built-in scorer. Each gives the scorers that the options ask for.
SOURCES = (pose_scorer, spotter, spotting_scorer, array_scorers, checkpoint_scorer)

# Raise this when a decoder changes its results, so that workspaces cut again.
_DECODERS_VERSION = 3
_TRUST_FILE = "trust.json"
# Weights are learnt on this many sentences, and the timing faults on these bounds of videos and this many sentences.
_WEIGHT_SENTENCES = 600
_TIMING_VIDEOS, _TIMING_SENTENCES = (12, 300), 5000
_SENTENCES_WORTH_WORKERS = 300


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
    ignore_cue_times_of: tuple[str, ...] = option(
        (), "The same for one video.", metavar="VIDEO", keyed=False, remembered=True, adds=True, heading=DECODING
    )
    relearn: bool = option(False, "Learn the weights of the evidence again.", keyed=False, heading=DECODING)
    min_confidence: float | None = option(
        None, "Reject pairs of a lower confidence.", least=0, most=1, metavar="P", keyed=False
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

    @property
    def needs_evidence(self) -> bool:
        return self.decoder in ("align", "segopt")

    @property
    def clip_size(self) -> FrameSize | None:
        return parse_size(self.size) if self.size else None


def gather_scorers(
    workspace: Workspace, options: EvidenceOptions, pieces: Sequence[Piece], workers: Workers
) -> tuple[Scores, Outcome]:
    """Return the scorers that the options ask for, after making the features and embeddings that they read."""
    added = [scorer for source in SOURCES for scorer in source(workspace, options, pieces, workers)]
    scorers = (builtin_scorer(workspace), *added)
    outcome = sum((scorer.notes for scorer in scorers), Outcome())
    for spec in dict.fromkeys(scorer.features for scorer in scorers if scorer.features):
        outcome += _prepare_features(workspace, spec, pieces, workers)
    for model in {scorer.text_model for scorer in scorers if scorer.text_model}:
        from sslsdata.features.embeddings import embed_texts

        outcome += embed_texts(workspace, model, (text for piece in pieces for text in piece.texts), gpus=workers.gpus)
    return Scores(workspace, scorers), outcome


def _prepare_features(workspace: Workspace, wanted: FeatureSpec, pieces: Sequence[Piece], workers: Workers) -> Outcome:
    imported, store = workspace.record.imported, FeatureStore(workspace, wanted)
    if imported == wanted:
        return Outcome()
    if wanted == QUICK_POSES:
        found = find_poses(workspace, pieces, workers)
        # Poses must not take the place of the features that were made for training.
        if not workspace.record.features:
            workspace.remember(features=store.spec)
        return Outcome(computed={"features": list(found.values()).count(None)})
    if imported and imported.backbone == POSE and wanted.backbone == IMPORTED and import_plain_poses(store, pieces):
        return Outcome()
    if imported and (wanted.backbone == IMPORTED or not can_extract(wanted.backbone, pieces)):
        differences = "; ".join(
            f"{field.name} {getattr(imported, field.name)} against {getattr(wanted, field.name)}"
            for field in fields(wanted)
            if getattr(imported, field.name) != getattr(wanted, field.name)
        )
        raise UsageError(
            f"The workspace's features are not those that the checkpoint was trained on: {differences}. "
            "Import matching ones with `sslsdata build-benchmark --features DIR`, or run `sslsdata train` on these."
        )
    # With all of them stored, the weights that made them need not be at hand.
    return Outcome() if len(store.entries(pieces)) == len(pieces) else extract_features(workspace, wanted, workers)


@dataclass(frozen=True)
class CutTask:
    """`fixed` holds corrected spans by position. `transcript` is the key of the video's speech, if any was heard."""

    subject: Subject
    fixed: Mapping[int, Span]
    transcript: str | None = None


@dataclass(frozen=True)
class Cutter:
    scores: Scores
    options: SegmentOptions
    trust: Trust
    transcripts: Transcripts | None

    def __call__(self, task: CutTask, device: Device) -> Cut:
        piece = task.subject.piece
        if self.options.decoder == "align" and piece.sentences:
            sources = self.scores.sources(task.subject, device)
            cues = piece.without_cues().cues if task.transcript and piece.caption_kind == FROM_SPEECH else piece.cues
            cut = cut_video(sources, piece.texts, cues, self.trust, fixed=task.fixed, speech=self.speech(piece))
        else:
            cut = self._at_the_cues_as_given(task.subject, device)
        for position, span in task.fixed.items():
            cut.placements[position] = Placement(span, 1.0)
        self._cache.write(self._key(task), cut)
        return cut

    def recall(self, task: CutTask) -> Cut | None:
        return self._cache.read(self._key(task))

    def speech(self, piece: Piece) -> Speech:
        is_heard = self.transcripts and self.transcripts.key(piece)
        return heard_in(piece, self.transcripts.words(piece)) if self.transcripts and is_heard else Speech()

    @property
    def method(self) -> str:
        """A key of all that decides the confidences, but for the corpus and its corrections."""
        scorers = [(scorer.digest, scorer.text_model) for scorer in self.scores.scorers]
        switches = self.options.ignore_cue_times, self.options.visual_only, self.transcripts is not None
        return key_of("method", self._settings, scorers, switches)

    @property
    def _cache(self) -> Cache:
        return Cache(self.scores.workspace, "cuts", Cut)

    @cached_property
    def _settings(self) -> str:
        return key_of("settings", _DECODERS_VERSION, self.options, msgspec.to_builtins(self.trust, order="sorted"))

    def _key(self, task: CutTask) -> str:
        piece, scores = task.subject.piece, list(task.subject.keys.values())
        captions = [(each.text, each.cue and (each.cue.start, each.cue.end)) for each in piece.sentences]
        speech = task.transcript and (task.transcript, piece.caption_kind)
        return key_of("cuts", self._settings, scores, speech, piece.frames, captions, sorted(task.fixed.items()))

    def _at_the_cues_as_given(self, subject: Subject, device: Device) -> Cut:
        """The other decoders do not repair cues, so a sentence whose cue is outside the video is not in it."""
        piece, reasons = subject.piece, [outside_reason(cue, subject.piece.frames) for cue in subject.piece.cues]
        outside = {at: (Cause.OUTSIDE_VIDEO, reason) for at, reason in enumerate(reasons) if reason}
        inside = [at for at in range(len(piece.sentences)) if at not in outside]
        if piece.sentences and not inside:
            return Cut([None] * len(outside), outside)
        cut = self._decode(replace(piece, sentences=tuple(piece.sentences[at] for at in inside)), subject, device)
        if not piece.sentences:
            return cut
        placed = dict(zip(inside, cut.placements, strict=True))
        outside |= {inside[at]: reason for at, reason in cut.reasons.items()}
        return replace(cut, placements=[placed.get(at) for at in range(len(piece.sentences))], reasons=outside)

    def _decode(self, piece: Piece, subject: Subject, device: Device) -> Cut:
        if self.options.decoder == "proportional":
            return Cut([Placement(span) for span in proportional_spans(piece.texts, piece.frames)])
        if self.options.decoder == "cues":
            spans = [cue and cue.intersection(Span(0, piece.frames)) for cue in piece.cues]
            return _or_else(spans, (Cause.DECODER, "the caption has no times, which --decoder cues needs"))
        sources, weights, count = self.scores.sources(subject, device), self.trust.weights, len(piece.sentences)
        # SegOpt has a fixed threshold, which a model's curve would miss in a mean with the built-in ones.
        if any(not each.is_builtin and weights.get(each.name, 1) and each.evidence.boundary.any() for each in sources):
            weights = weights | {each.name: 0 for each in sources if each.is_builtin}
        evidence = summed(sources, weights)
        scheme = next((each.label_scheme for each in self.scores.scorers if each.label_scheme), None)
        wanted = count if count and self.options.adjust_count else None
        found = segopt(evidence, wanted, placement=self.options.placement, scheme=scheme)
        if count and len(found) != count:
            reason = f"SegOpt found {len(found)} segments for {count} sentences, so they cannot be paired"
            cut = _or_else([None] * count, (Cause.DECODER, reason))
        else:
            cut = _or_else([None if is_still(evidence, span) else span for span in found], NO_SIGNER)
        return replace(cut, timeline=timeline_of(evidence))


def _or_else(spans: Sequence[Span | None], reason: tuple[Cause, str]) -> Cut:
    placements = [Placement(span) if span else None for span in spans]
    return Cut(placements, {at: reason for at, span in enumerate(spans) if not span})


def cut_all(
    scores: Scores,
    options: SegmentOptions,
    pieces: Sequence[Piece],
    corrections: Mapping[str, Mapping[int, Span | None]],
    workers: Workers,
) -> tuple[dict[str, Cut | Failure], Cutter, Outcome]:
    """Return each piece's cut by `piece_id`, what made the cuts, and a summary of the evidence and the work."""
    pieces, outcome = _with_usable_cues(scores.workspace, options, pieces)
    results: dict[str, Cut | Failure] = {each.piece_id: why for each in pieces if (why := _refusal(each, options))}
    subjects = scores.subjects([piece for piece in pieces if piece.piece_id not in results])
    cutter, scored = _cutter(scores, options, subjects, workers)
    missing = []
    for subject in sorted(subjects, key=lambda subject: -subject.piece.frames):
        name, transcripts = subject.piece.piece_id, cutter.transcripts
        fixed = {position: span for position, span in corrections[name].items() if span}
        task = CutTask(subject, fixed, transcripts.key(subject.piece) if transcripts else None)
        if known := scored.get(name) or cutter.recall(task):
            results[name] = known
        else:
            missing.append(task)
    scored |= scores.compute([task.subject for task in missing], workers)
    results |= {name: failure for name, failure in scored.items() if failure}
    missing = [task for task in missing if task.subject.piece.piece_id not in results]
    devices = _aligning_workers([task.subject for task in missing], workers) if scores.scorers else Workers(1)
    fresh = {task.subject.piece.piece_id: cut for task, cut in run_tasks(cutter, missing, devices, "Finding the cuts")}
    computed = {"scores": list(scored.values()).count(None), "cuts": sum(isinstance(r, Cut) for r in fresh.values())}
    return results | fresh, cutter, outcome + Outcome(_describe_weights(cutter), computed=computed)


def evidence_to_train_from(
    workspace: Workspace, pieces: Sequence[Piece], workers: Workers
) -> tuple[list[Piece], Callable[[Piece], Evidence], list[str]]:
    """Return what the workspace's cut has to go by, but for its checkpoint.

    That is the pieces that can be scored, with the cues that their cut would use, a function that gives the weighted
    evidence of each, and keys of whatever was added to the built-in scorer.
    """
    options = SegmentOptions.following(workspace.recall("cut", SegmentOptions), {"checkpoint": "none"})
    pieces = _with_usable_cues(workspace, options, pieces)[0]
    scores = gather_scorers(workspace, options, pieces, workers)[0]
    subjects = {subject.piece.piece_id: subject for subject in scores.subjects(pieces)}
    failures = scores.compute(list(subjects.values()), workers)
    usable = [piece for piece in pieces if not failures.get(piece.piece_id)]
    # Motion alone says too little for its weight to matter, as with SegOpt.
    cutter, _ = _cutter(scores, replace(options, decoder="segopt"), [subjects[one.piece_id] for one in usable], workers)

    def evidence(piece: Piece) -> Evidence:
        return summed(scores.sources(subjects[piece.piece_id]), cutter.trust.weights)

    def timed(piece: Piece) -> Piece:
        speech = cutter.speech(piece)
        if not speech.cues or not best_timing(evidence(piece), piece.cues, speech, {}, cutter.trust)[1]:
            return piece
        return replace(
            piece, sentences=tuple(replace(one, cue=cue) for one, cue in zip(piece.sentences, speech.cues, strict=True))
        )

    keys = [key for subject in subjects.values() for key in list(subject.keys.values())[1:]]
    keys += [key_of("weights", sorted(cutter.trust.weights.items()))] if cutter.trust.weights else []
    return list(map(timed, usable)), evidence, keys


def _with_usable_cues(
    workspace: Workspace, options: SegmentOptions, pieces: Sequence[Piece]
) -> tuple[list[Piece], Outcome]:
    videos = Videos.of(workspace, pieces) if options.ignore_cue_times_of and options.decoder != "cues" else None
    named = {name: videos.all_named(name) for name in options.ignore_cue_times_of} if videos else {}
    ignored = set().union(*named.values())
    lines = tuple(
        f"--ignore-cue-times-of {name} has no effect: no video has that name." for name in named if not named[name]
    )
    return [
        each.without_cues() if options.ignore_cue_times or each.video in ignored else each for each in pieces
    ], Outcome(lines)


def _refusal(piece: Piece, options: SegmentOptions) -> Failure | None:
    """Return why the piece cannot be cut, as far as can be told before it is scored."""
    if not piece.sentences and not options.needs_evidence:
        return Failure(f"it has no captions, which --decoder {options.decoder} needs", code=Cause.DECODER)
    if options.decoder == "cues":
        lack = Failure("its captions have no times, which --decoder cues needs", code=Cause.DECODER)
        return None if any(piece.cues) else lack
    try:
        require_room(piece.texts, piece.frames, piece.cues)
    except BadFileError as error:
        return Failure(str(error), code=error.code)
    return None


def _describe_weights(cutter: Cutter) -> tuple[str, ...]:
    scorers, weights = cutter.scores.scorers, cutter.trust.weights
    if len(scorers) < 2 or not weights:
        return ()
    used = ", ".join(f"{scorer.name} {weights.get(scorer.name, 1):.2f}" for scorer in scorers)
    useless = [scorer for scorer in scorers if weights.get(scorer.name) == 0]
    lines = (f"Set aside, since it explains no video: the {each.name}. {each.doubt}".strip() for each in useless)
    return f"Weights that the evidence earned: {used}.", *lines


@dataclass(frozen=True)
class _Learnt:
    trust: Trust
    piece_ids: list[str]


def _cutter(
    scores: Scores, options: SegmentOptions, subjects: Sequence[Subject], workers: Workers
) -> tuple[Cutter, dict[str, Failure | None]]:
    """Also return the pieces that had to be scored.

    What was learnt holds until half of the videos or of their evidence is new, so that adding one moves no other.
    """
    path, trust, scored = scores.workspace.root / _TRUST_FILE, Trust(), {}
    # SegOpt needs weights only to tell several sources apart.
    if options.decoder == "align" or len(scores.scorers) > 1:
        learnt = {} if options.relearn else read_json(path, dict[str, _Learnt]) or {}
        key = key_of("trust", [(each.digest, each.text_model) for each in scores.scorers], options.ignore_cue_times)
        names = {
            "".join([each.piece.piece_id, *list(each.keys.values())[1:]]) for each in subjects if each.piece.sentences
        }
        kept = len(names.intersection(learnt[key].piece_ids)) if key in learnt else 0
        # A source that was set aside may have been mended.
        if kept and len(names) - kept < (max(kept, 2) if all(learnt[key].trust.weights.values()) else 1):
            trust = learnt[key].trust
        else:
            scored = scores.compute(subjects, workers)
            if usable := [each for each in subjects if each.piece.sentences and not scored.get(each.piece.piece_id)]:
                trust = _learn(scores, sorted(usable, key=lambda each: key_of("sample", each.piece.texts)), workers)
                learnt[key] = _Learnt(trust, sorted(names))
                write_text(path, msgspec.json.format(msgspec.json.encode(learnt)).decode())
    transcripts = Transcripts.asked_for(scores.workspace, scores.workspace.recall("corpus", BuildOptions))
    return Cutter(scores, options, trust, transcripts), scored


def _learn(scores: Scores, subjects: Sequence[Subject], workers: Workers) -> Trust:
    """Each source is tried on the first videos about which it says anything."""
    trials, seen = [], {scorer.name: 0 for scorer in scores.scorers}
    for subject in subjects:
        wanted = [each for each in scores.scorers if seen[each.name] < _WEIGHT_SENTENCES and each.covers(subject.piece)]
        if wanted:
            trials.append(Trial(scores.sources(subject), subject.piece.texts, subject.piece.cues))
            seen |= {each.name: seen[each.name] + min(len(subject.piece.texts), TRIAL_SENTENCES) for each in wanted}
    trust, cued = learn_weights(trials), [each for each in subjects if any(each.piece.cues)]
    if len(cued) < 2:
        return trust
    within_budget = np.sum(np.cumsum([len(each.piece.sentences) for each in cued]) <= _TIMING_SENTENCES)
    cued = cued[: int(np.clip(within_budget, *_TIMING_VIDEOS))]
    finished = run_tasks(
        partial(_weigh_timings, scores, trust), cued, _aligning_workers(cued, workers), "Checking cues"
    )
    found = {each.piece.piece_id: result for each, result in finished}
    return replace(trust, faults=TimingPrior.learn([r for _, r in sorted(found.items()) if not isinstance(r, Failure)]))


def _weigh_timings(scores: Scores, trust: Trust, subject: Subject, device: Device) -> Likelihoods:
    return TimingModel(summed(scores.sources(subject, device), trust.weights), subject.piece.cues, {}).likelihoods


def _aligning_workers(subjects: Sequence[Subject], workers: Workers) -> Workers:
    """Aligning needs no GPU, and a little of it takes less time than starting workers."""
    is_little = count_sentences(subject.piece for subject in subjects) < _SENTENCES_WORTH_WORKERS
    return Workers(1) if is_little else replace(workers, gpus=0)
