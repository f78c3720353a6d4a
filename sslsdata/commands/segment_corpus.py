"""`segment-corpus`, the main job: reads the corpus, cuts it, and ends each sentence as a pair or a rejection."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.alignment.calibration import Calibration
from sslsdata.alignment.confidence import Cut
from sslsdata.alignment.metrics import describe_length_bias
from sslsdata.alignment.placement import Placement
from sslsdata.commands import Step
from sslsdata.corpus.ingest import STAGE as READING
from sslsdata.corpus.ingest import build_corpus, corpus_to_cut
from sslsdata.corpus.options import BuildOptions, ReadingOptions
from sslsdata.errors import Cause, UsageError
from sslsdata.messages import Outcome, counted
from sslsdata.options import Options, describe_remembered, option
from sslsdata.records import Pair, Piece, Rejection, Sentence, Span, to_seconds
from sslsdata.review.estimate import calibration_for
from sslsdata.review.report import write_report
from sslsdata.review.summary import summarise_pairs
from sslsdata.runner.workers import Failure, WorkerOptions, Workers
from sslsdata.scorers.checkpoint import ModelScorer
from sslsdata.scorers.cuts import Cutter, SegmentOptions, cut_all, gather_scorers
from sslsdata.scorers.motion import score_motion
from sslsdata.scorers.poses import find_poses
from sslsdata.scorers.scorer import NO_CHECKPOINT, Scores
from sslsdata.scorers.spotter import check_spotters
from sslsdata.store.cache import Cache
from sslsdata.store.checksums import is_damaged_checkpoint
from sslsdata.store.clips import ClipFiles, clip_path, write_clips
from sslsdata.store.corrections import CROWDED_OUT, Transcript, corrected_spans, is_crowded_out, transcripts_of
from sslsdata.store.keys import pair_id
from sslsdata.store.pairs import (
    FoundWord,
    Provenance,
    has_current_pairs,
    has_pairs,
    read_pairs,
    read_provenance,
    write_pairs,
    write_verdicts,
    write_words,
)
from sslsdata.store.parquet import DamagedTableError
from sslsdata.store.pieces import corpus_key, read_pieces
from sslsdata.store.rejected import LATER_STAGES, read_rejected, reject_piece, surviving_rejected, write_rejected
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Arguments(Options):
    videos: Path | None = option(None, argument=True)


STAGE = "segment-corpus"
OPTIONS = (SegmentOptions, ReadingOptions, WorkerOptions)
ARGUMENTS = Arguments
HELP = """\
VIDEOS is a folder or one file. Without it, the workspace's corpus is read again as it was last time.
A second run does only what has changed."""


def prepare(given: Mapping[str, Any]) -> Step:
    videos, workers = Arguments.of(given).videos, WorkerOptions.of(given).chosen()
    options = SegmentOptions.following(None, given)
    check_spotters(options.spotter)
    for name in ("checkpoint", "poses", "spotter", "scores"):
        if not options.needs_evidence and getattr(options, name) not in (None, False, (), NO_CHECKPOINT):
            raise UsageError(f"--decoder {options.decoder} uses no scores, so it cannot use --{name}.")
    return Step(partial(cut_corpus, videos=videos, given=given, workers=workers), creates=videos is not None)


def cut_corpus(workspace: Workspace, videos: Path | None, given: Mapping[str, Any], workers: Workers) -> Outcome:
    """`segment-corpus` as users call it, with the options that they gave and those that are remembered."""
    corpus = corpus_to_cut(workspace, videos, ReadingOptions.among(given))
    # `train` sets the checkpoint too, so the workspace holds it apart from the last cut.
    before = replace(
        workspace.recall("cut", SegmentOptions) or SegmentOptions(), checkpoint=workspace.record.checkpoint
    )
    options = SegmentOptions.following(before, given)
    outcome = segment_corpus(workspace, corpus, options, workers)
    if options.checkpoint == NO_CHECKPOINT:
        workspace.remember(checkpoint=None)
        options = replace(options, checkpoint=None)
    return Outcome((*describe_remembered(corpus, options), *_without_effect(workspace, corpus, options))) + outcome


def _without_effect(workspace: Workspace, corpus: BuildOptions, options: SegmentOptions) -> Iterator[str]:
    typed, idle = options.as_typed() | corpus.as_typed(), {}
    if options.decoder != "segopt":
        idle = dict.fromkeys(("placement", "adjust_count"), "without --decoder segopt")
    if options.decoder != "align":
        names = ["spottings", *["speech"] * (not corpus.uncaptioned)]
        if not options.needs_evidence:
            names += ["checkpoint", "poses", "spotter", "scores", "relearn", "ignore_cue_times_of"]
        idle |= dict.fromkeys(names, f"with --decoder {options.decoder}")
    if options.decoder == "segopt":
        idle["spotter"] = "with --decoder segopt, but for turning on --poses"
        idle["scores"] = "with --decoder segopt, but for its boundaries"
    if options.ignore_cue_times and not any(any(piece.cues) for piece in read_pieces(workspace)):
        idle["ignore_cue_times"] = "on captions without times"
    return (f"{typed[name]} has no effect {reason}." for name, reason in idle.items() if name in typed)


def segment_corpus(
    workspace: Workspace, corpus: BuildOptions, options: SegmentOptions, workers: Workers, *, is_current: bool = False
) -> Outcome:
    """If the last cut `is_current` but for corrections, the corpus is not read again, nor are unmoved clips checked."""
    options = replace(options, checkpoint=options.checkpoint or workspace.record.checkpoint or NO_CHECKPOINT).absolute()
    outcome, scored = _check_checkpoint(workspace, options), []

    def look(pieces: Sequence[Piece]) -> None:
        """New videos are decoded for their fingerprints, so the same pass scores them."""
        if options.poses or options.spotter:
            find_poses(workspace, pieces, workers)
        scored.extend(score_motion(workspace, pieces, workers))

    if is_current:
        built = Outcome(failures=sum(row.failed for row in read_rejected(workspace).get(READING, ())))
    else:
        built = build_corpus(workspace, corpus, workers, look=look if options.needs_evidence else None)
    _forget_old_failures(workspace)
    pieces, scores = [piece.without_labels() for piece in read_pieces(workspace)], Scores(workspace, ())
    if options.needs_evidence:
        scores, gathered = gather_scorers(workspace, options, pieces, workers)
        outcome += gathered
        if options.checkpoint != NO_CHECKPOINT:
            workspace.remember(checkpoint=options.checkpoint)
    outcome = built + outcome + _cut_into_pairs(scores, pieces, options, workers, is_current=is_current)
    computed = {**outcome.computed, "scores": min(outcome.computed["scores"] + len(scored), len(pieces))}
    workspace.remember(cut=replace(options, relearn=False))
    write_report(workspace, notes=None if is_current else built.lines)
    return outcome + summarise_pairs(workspace, computed)


def _check_checkpoint(workspace: Workspace, options: SegmentOptions) -> Outcome:
    """It is loaded first, so that a wrong name is refused before any work."""
    if not (source := options.checkpoint) or source == NO_CHECKPOINT or not options.needs_evidence:
        if options.visual_only:
            raise UsageError("--visual-only needs a checkpoint. Give one with --checkpoint, or run `sslsdata train`.")
        return Outcome()
    from sslsdata.models.checkpoints import load_checkpoint

    if is_damaged_checkpoint(workspace, source):
        raise UsageError(f"{source} is damaged. Repeat the `sslsdata train` that made it, or use --checkpoint none.")
    return Outcome(("The checkpoint learnt little, so it has no effect.",) * load_checkpoint(source).is_silent)


def _forget_old_failures(workspace: Workspace) -> None:
    """Those of later commands were about the corpus as it was. `status` still says what is missing."""
    stages = [stage for stage in LATER_STAGES if stage in surviving_rejected(workspace)]
    if stages and has_pairs(workspace):
        with suppress(DamagedTableError):
            for stage in () if has_current_pairs(workspace) else stages:
                write_rejected(workspace, stage, [])


def segment_again(workspace: Workspace, workers: Workers, *, is_current: bool = False) -> Outcome:
    """Repeats the last cut, to take in corrections."""
    corpus, options = workspace.recall("corpus", BuildOptions), workspace.recall("cut", SegmentOptions)
    if not corpus or not options:
        raise UsageError(f"The workspace {workspace.shown()} has no pairs yet. Run `sslsdata segment-corpus` first.")
    return segment_corpus(workspace, corpus, options, workers, is_current=is_current)


def _cut_into_pairs(
    scores: Scores, pieces: Sequence[Piece], options: SegmentOptions, workers: Workers, *, is_current: bool
) -> Outcome:
    """Cut the pieces, and write the pairs, their clips and all that was left out."""
    workspace = scores.workspace
    if options.decoder == "cues" and pieces and not any(each.cue for piece in pieces for each in piece.sentences):
        raise UsageError("--decoder cues needs captions with times, and these have none. Leave --decoder out.")
    corrections = corrected_spans(workspace, pieces)
    cuts, cutter, outcome = cut_all(scores, options, pieces, corrections, workers)
    # Stored cuts stay raw, so a calibration moves no span and is never applied to its own result.
    raw = {name: result for name, result in cuts.items() if isinstance(result, Cut)}
    calibration = calibration_for(workspace, pieces, cutter.method)
    done = {name: _calibrated(result, corrections[name], calibration) for name, result in raw.items()}
    withheld: dict[str, dict[int, Placement]] = defaultdict(dict)
    transcripts = transcripts_of(pieces)
    earlier = {(pair.piece_id, pair.index): pair for pair in read_pairs(workspace)} if is_current else {}
    pairs: list[Pair] = []
    rejected: list[Rejection] = []
    words = []
    for piece in pieces:
        if isinstance(result := cuts[piece.piece_id], Failure):
            rejected += reject_piece(piece, result.reason, result.code)
            continue
        name = piece.piece_id
        rows = _pair_up(piece, transcripts[piece.video], done[name], corrections[name], options, earlier)
        words += [
            FoundWord(pair.id, pair.video, word, *piece.seconds_of(span), score)
            for position, word, span, score in result.words
            if isinstance(pair := rows[position], Pair)
        ]
        for position, row in enumerate(rows):
            if isinstance(row, Pair):
                found = result.placements[position]
                pairs.append(replace(row, raw_confidence=found.confidence) if calibration and found else row)
                continue
            rejected.append(row)
            if placement := done[name].placements[position]:
                withheld[name][position] = placement

    by_id = {piece.piece_id: piece for piece in pieces}
    written = {pair.clip for pair in earlier.values()}
    fresh = [pair for pair in pairs if pair.clip not in written]
    clips, failures = write_clips(workspace, by_id, fresh, options.clip_size, replace(workers, gpus=0))
    rejected += [
        Rejection(pair.video, pair.text, failures[pair.piece_id]) for pair in pairs if pair.piece_id in failures
    ]
    pairs = [pair for pair in pairs if pair.piece_id not in failures]

    Cache(workspace, "report").write("timelines", {name: result.timeline for name, result in done.items()})
    Cache(workspace, "report").write("withheld", withheld)
    write_words(workspace, words)
    verdicts = {name: result.verdict for name, result in done.items() if result.verdict}
    write_verdicts(workspace, ((piece, verdicts[piece.piece_id]) for piece in pieces if piece.piece_id in verdicts))
    # In this order, a kill between the two cannot hide a rejection that was taken back.
    key = read_provenance(workspace).corpus_key if is_current else corpus_key(pieces)
    write_pairs(workspace, pairs, replace(_provenance(key, cutter, done.values()), calibration=calibration))
    write_rejected(workspace, STAGE, rejected)
    with ClipFiles(workspace) as files:
        spare = files.set_aside({pair.clip for pair in pairs if pair.clip})
    kept = f"Set aside {counted(spare, 'clip')}, kept for when they are wanted again. `sslsdata clean` frees the space."
    is_cut_anew = options.decoder != "cues" and any(piece.released for piece in pieces)
    anew = "The release's sentences were cut anew. For its own times, add --decoder cues."
    lines = (kept,) * bool(spare) + (anew,) * is_cut_anew
    return outcome + Outcome(lines, sum(row.failed for row in rejected), {"clips": clips})


def _calibrated(cuts: Cut, corrections: Mapping[int, Span | None], calibration: Calibration | None) -> Cut:
    if not calibration:
        return cuts
    placements = [
        replace(each, confidence=calibration.apply(each.confidence))
        if each and each.confidence is not None and not corrections.get(position)
        else each
        for position, each in enumerate(cuts.placements)
    ]
    return replace(cuts, placements=placements)


def _pair_up(
    piece: Piece,
    transcript: Transcript,
    cuts: Cut,
    corrections: Mapping[int, Span | None],
    options: SegmentOptions,
    earlier: Mapping[tuple[str, int], Pair],
) -> list[Pair | Rejection]:
    """Ids and the names of clips are hashes, so they are taken from the `earlier` pairs where they hold."""
    sentences = piece.sentences or [Sentence("", at) for at in range(len(cuts.placements))]
    rows: list[Pair | Rejection] = []
    size = options.clip_size
    for position, (sentence, placement) in enumerate(zip(sentences, cuts.placements, strict=True)):
        index, text = sentence.index, sentence.text
        if position in corrections and corrections[position] is None:
            rows.append(Rejection(piece.video, text, "rejected in review", failed=False, code=Cause.IN_REVIEW))
        elif placement is None:
            code, reason = cuts.reasons[position]
            if code == Cause.UNSIGNED and any(corrections.values()) and is_crowded_out(piece, position, corrections):
                code, reason = Cause.CROWDED_OUT, CROWDED_OUT
            # A cue outside the video means that it was cut short, or that the captions are wrong.
            rows.append(
                Rejection(piece.video, text, reason, options.decoder == "cues" or code == Cause.OUTSIDE_VIDEO, code)
            )
        elif (confidence := placement.confidence) is not None and confidence < (options.min_confidence or 0):
            reason = (
                f"confidence {int(1000 * confidence) / 1000:.3f} is below --min-confidence {options.min_confidence:g}"
            )
            rows.append(Rejection(piece.video, text, reason, failed=False, code=Cause.LOW_CONFIDENCE))
        else:
            start, end = piece.seconds_of(placement.span)
            is_corrected, old = position in corrections, earlier.get((piece.piece_id, index))
            if piece.released and options.decoder == "cues" and not is_corrected:
                confidence = piece.released[position].confidence
            if old and (old.text, old.start, old.end) == (text, start, end):
                if (old.confidence, old.corrected, old.raw_confidence) == (confidence, is_corrected, None):
                    rows.append(old)
                    continue
                name, clip = old.id, old.clip
            else:
                ids = transcript.ids_by_piece[piece.piece_id]
                name = ids[position] if ids else pair_id(piece.identity, "", index)
                clip = clip_path(piece, index, placement.span, size) if options.clips and piece.has_video else None
            rows.append(
                Pair(
                    name,
                    index=index,
                    text=text,
                    start=start,
                    end=end,
                    confidence=confidence,
                    clip=clip,
                    corrected=is_corrected,
                    **piece.for_pairs(sentence),
                )
            )
    return rows


def _provenance(corpus: str, cutter: Cutter, cuts: Iterable[Cut]) -> Provenance:
    options = cutter.options
    used = [each for each in cutter.scores.scorers if cutter.trust.weights.get(each.name, 1) or not each.doubt]
    names = [*(scorer.name for scorer in used), *["speech"] * bool(cutter.transcripts and options.decoder == "align")]
    model = next((scorer for scorer in used if isinstance(scorer, ModelScorer)), None)
    placed = [placement for each in cuts for placement in each.placements if placement]
    is_kept = [(each.confidence or 0) >= (options.min_confidence or 0) for each in placed]
    return Provenance(
        corpus_key=corpus,
        decoder=options.decoder,
        scorer=", ".join(f"the {name}" for name in names) or "no scorer",
        checkpoint=model.digest if model else None,
        min_confidence=options.min_confidence,
        length_bias=describe_length_bias([to_seconds(each.span.length) for each in placed], is_kept),
        method=cutter.method,
        trained_on=model.trained_on if model else "",
        seen=model.seen if model else (),
    )
