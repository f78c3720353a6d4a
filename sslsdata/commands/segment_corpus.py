"""`segment-corpus`, the main job: reads the corpus, cuts it, and ends each sentence as a pair or a rejection."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.alignment.confidence import NO_SIGNER, UNSIGNED, CorpusCalibration
from sslsdata.alignment.metrics import describe_length_bias
from sslsdata.alignment.placement import Placement, is_outside
from sslsdata.commands import Step
from sslsdata.corpus.ingest import STAGE as READING
from sslsdata.corpus.ingest import build_corpus, corpus_to_cut, import_plain_poses
from sslsdata.corpus.options import REMEMBERED, BuildOptions, ReadingOptions
from sslsdata.errors import Cause, UsageError
from sslsdata.features.backbone import options_for
from sslsdata.features.extract import can_extract, extract_features
from sslsdata.messages import Outcome, counted
from sslsdata.options import Options, option
from sslsdata.records import FeatureSpec, Pair, Piece, Rejection, Span, to_seconds
from sslsdata.review.estimate import calibration_for
from sslsdata.review.report import write_report
from sslsdata.review.summary import summarise_pairs
from sslsdata.runner.workers import Failure, WorkerOptions, Workers
from sslsdata.scorers.checkpoint import ModelScorer
from sslsdata.scorers.cuts import Cuts, SegmentOptions, cut_all, scorers_for
from sslsdata.scorers.motion import builtin_scorer
from sslsdata.scorers.scorer import NO_CHECKPOINT, Scorer, Scores
from sslsdata.store.checksums import is_damaged_checkpoint
from sslsdata.store.clips import ClipFiles, clip_path, write_clips
from sslsdata.store.corrections import CROWDED_OUT, Transcript, corrected_spans, is_crowded_out, transcripts_of
from sslsdata.store.features import IMPORTED, POSE, FeatureStore, imported_features
from sslsdata.store.keys import pair_id
from sslsdata.store.pairs import (
    Provenance,
    has_current_pairs,
    has_pairs,
    read_pairs,
    read_provenance,
    write_pairs,
    write_timelines,
    write_verdicts,
    write_withheld,
)
from sslsdata.store.parquet import DamagedTableError
from sslsdata.store.pieces import corpus_key, read_pieces
from sslsdata.store.rejected import LATER_STAGES, read_rejected, reject_piece, surviving_rejected, write_rejected
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Arguments(Options):
    videos: Path | None = option(None, argument=True)


OPTIONS = (SegmentOptions, ReadingOptions, WorkerOptions)
ARGUMENTS = Arguments
HELP = """\
VIDEOS is a folder or one file. Without it, the workspace's corpus is read again as it was last time.
A second run does only what has changed."""


def prepare(given: Mapping[str, Any]) -> Step:
    videos, options, workers = Arguments.of(given).videos, SegmentOptions.of(given), WorkerOptions.of(given).chosen()
    work = partial(cut_corpus, videos=videos, reading=ReadingOptions.among(given), options=options, workers=workers)
    return Step(work, creates=videos is not None)


def cut_corpus(
    workspace: Workspace, videos: Path | None, reading: Mapping[str, Any], options: SegmentOptions, workers: Workers
) -> Outcome:
    """`segment-corpus` as users call it. `reading` has the `ReadingOptions` that they gave."""
    before, corpus = workspace.recall("corpus", BuildOptions), corpus_to_cut(workspace, videos, reading)
    given = {*corpus.as_typed(), *reading, *REMEMBERED}
    dropped = [typed for name, typed in (before.as_typed() if before else {}).items() if name not in given]
    note = f"The corpus was last read with {' '.join(dropped)}. If that was left out by mistake, give it again."
    return Outcome((note,) if dropped else ()) + segment_corpus(workspace, corpus, options, workers)


def segment_corpus(
    workspace: Workspace, corpus: BuildOptions, options: SegmentOptions, workers: Workers, *, is_current: bool = False
) -> Outcome:
    """If the last cut `is_current` but for corrections, the corpus is not read again, nor are unmoved clips checked."""
    source = checkpoint_to_use(workspace, options)
    if options.visual_only and not source:
        raise UsageError("--visual-only needs a checkpoint. Give one with --checkpoint, or run `sslsdata train`.")
    notes: tuple[str, ...] = ()
    if source:
        from sslsdata.models.checkpoints import load_checkpoint

        if is_damaged_checkpoint(workspace, source):
            raise UsageError(
                f"{source} is damaged. Repeat the `sslsdata train` that made it, or use --checkpoint none."
            )
        # Loaded first, so that a wrong name is refused before any work.
        origin = "" if options.checkpoint else ", which the workspace remembers (--checkpoint none sets it aside)"
        notes = (f"Using the checkpoint {source}{origin}.",)
        if load_checkpoint(source).is_silent:
            notes += ("The checkpoint learnt little, so the built-in scorer stands in.",)
    options = replace(options, checkpoint=source or NO_CHECKPOINT)
    scored: list[str] = []

    def score(pieces: Sequence[Piece]) -> None:
        scored.extend(score_motion(workspace, pieces, options, workers))

    look = score if options.needs_evidence else None
    if is_current:
        built = Outcome(failures=sum(row.failed for row in read_rejected(workspace).get(READING, ())))
    else:
        built = build_corpus(workspace, corpus, workers, look=look)
    outcome = built + Outcome(notes)
    _forget_old_failures(workspace)
    scorers = scorers_for(workspace, options) if options.needs_evidence else ()
    outcome += prepare_inputs(workspace, scorers, workers)
    if source:
        workspace.remember(checkpoint=source)
    outcome += segment_pieces(workspace, options, scorers, workers, scored=len(scored), is_current=is_current)
    workspace.remember(cut=replace(options, relearn=False))
    write_report(workspace, notes=None if is_current else built.lines)
    return outcome + Outcome(summarise_pairs(workspace, outcome.computed))


def _forget_old_failures(workspace: Workspace) -> None:
    """Those of later commands were about the corpus as it was. `status` still says what is missing."""
    stages = [stage for stage in LATER_STAGES if stage in surviving_rejected(workspace)]
    if stages and has_pairs(workspace):
        with suppress(DamagedTableError):
            for stage in () if has_current_pairs(workspace, read_pieces(workspace)) else stages:
                write_rejected(workspace, stage, [])


def segment_again(workspace: Workspace, workers: Workers, *, is_current: bool = False) -> Outcome:
    """Repeats the last cut, to take in corrections."""
    corpus, options = workspace.recall("corpus", BuildOptions), workspace.recall("cut", SegmentOptions)
    if not corpus or not options:
        raise UsageError(f"The workspace {workspace.shown()} has no pairs yet. Run `sslsdata segment-corpus` first.")
    return segment_corpus(workspace, corpus, options, workers, is_current=is_current)


def checkpoint_to_use(workspace: Workspace, options: SegmentOptions) -> str | None:
    """An absolute path or a model hub id, or None for the built-in scorer and for decoders that use no scores."""
    source = options.checkpoint or workspace.record.checkpoint
    if not source or source == NO_CHECKPOINT or not options.needs_evidence:
        return None
    return str(Path(source).resolve()) if Path(source).exists() else source


def prepare_inputs(workspace: Workspace, scorers: Sequence[Scorer], workers: Workers) -> Outcome:
    outcome = Outcome()
    for scorer in scorers:
        if scorer.features:
            outcome += _prepare_features(workspace, scorer.features, workers)
        if scorer.text_model:
            from sslsdata.features.embeddings import embed_texts

            texts = (text for piece in read_pieces(workspace) for text in piece.texts)
            outcome += embed_texts(workspace, scorer.text_model, texts, gpus=workers.gpus)
    return outcome


def _prepare_features(workspace: Workspace, wanted: FeatureSpec, workers: Workers) -> Outcome:
    imported = imported_features(workspace)
    if imported and imported.spec == wanted:
        return Outcome()
    store, pieces = FeatureStore(workspace, wanted), read_pieces(workspace)
    has_poses = imported and imported.spec.backbone == POSE
    if has_poses and wanted.backbone == IMPORTED and import_plain_poses(store, pieces):
        return Outcome()
    if imported and (wanted.backbone == IMPORTED or not can_extract(wanted.backbone, pieces)):
        differences = "; ".join(
            f"{field.name} {getattr(imported.spec, field.name)} against {getattr(wanted, field.name)}"
            for field in fields(wanted)
            if getattr(imported.spec, field.name) != getattr(wanted, field.name)
        )
        raise UsageError(
            f"The workspace's features are not those that the checkpoint was trained on: {differences}. "
            "Import matching ones with `sslsdata build-benchmark --features DIR`, or run `sslsdata train` on these."
        )
    # With all of them stored, the weights that made them need not be at hand.
    if store.index().keys() >= {store.key(piece) for piece in pieces}:
        return Outcome()
    # A cut with --poses must not put poses in the place of the features that were made for training.
    make_current = wanted.backbone != POSE or not workspace.record.features
    return extract_features(workspace, options_for(wanted), workers, make_current=make_current)


STAGE = "segment-corpus"


def score_motion(workspace: Workspace, pieces: Sequence[Piece], options: SegmentOptions, workers: Workers) -> list[str]:
    """Runs the built-in scorer ahead of the cut, for its fingerprints. Gives the pieces that it scored."""
    scores = Scores(workspace, (builtin_scorer(workspace),))
    pieces = [piece.without_labels() for piece in pieces]
    return [name for name, failure in scores.compute(scores.subjects(pieces), workers).items() if not failure]


def segment_pieces(
    workspace: Workspace,
    options: SegmentOptions,
    scorers: tuple[Scorer, ...],
    workers: Workers,
    *,
    scored: int = 0,
    is_current: bool = False,
) -> Outcome:
    """`scored` counts the pieces that `score_motion` has scored in this run."""
    pieces = [piece.without_labels() for piece in read_pieces(workspace)]
    if options.decoder == "cues" and pieces and not any(each.cue for piece in pieces for each in piece.sentences):
        raise UsageError("--decoder cues needs captions with times, and these have none. Leave --decoder out.")
    corrections = corrected_spans(workspace, pieces)
    scores = Scores(workspace, scorers)
    cuts, computed, method = cut_all(scores, options, pieces, corrections, workers)
    # Any other scorer has counted those too.
    computed["scores"] += scored * (len(scorers) == 1)
    # Stored cuts stay raw, so a calibration moves no span and is never applied to its own result.
    raw = {name: result for name, result in cuts.items() if isinstance(result, Cuts)}
    calibration = calibration_for(workspace, pieces, method)
    done = {name: _calibrated(result, corrections[name], calibration) for name, result in raw.items()}
    withheld: dict[str, dict[int, Placement]] = defaultdict(dict)
    transcripts = transcripts_of(pieces)
    earlier = {(pair.piece_id, pair.index): pair for pair in read_pairs(workspace)} if is_current else {}
    pairs: list[Pair] = []
    rejected: list[Rejection] = []
    for piece in pieces:
        if isinstance(result := cuts[piece.piece_id], Failure):
            rejected += reject_piece(piece, result.reason, result.code)
            continue
        name = piece.piece_id
        rows = _pair_up(piece, transcripts[piece.video], done[name], corrections[name], options, earlier)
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
    computed["clips"], failures = write_clips(workspace, by_id, fresh, options.clip_size, replace(workers, gpus=0))
    rejected += [
        Rejection(pair.video, pair.text, failures[pair.piece_id]) for pair in pairs if pair.piece_id in failures
    ]
    pairs = [pair for pair in pairs if pair.piece_id not in failures]

    write_timelines(workspace, {name: result.timeline for name, result in done.items()})
    write_withheld(workspace, withheld)
    verdicts = {name: result.verdict for name, result in done.items() if result.verdict}
    write_verdicts(workspace, ((piece, verdicts[piece.piece_id]) for piece in pieces if piece.piece_id in verdicts))
    # In this order, a kill between the two cannot hide a rejection that was taken back.
    key = read_provenance(workspace).corpus_key if is_current else corpus_key(pieces)
    provenance = _provenance(key, options, scorers, done.values())
    write_pairs(workspace, pairs, replace(provenance, method=method, calibration=calibration))
    write_rejected(workspace, STAGE, rejected)
    with ClipFiles(workspace) as files:
        spare = files.set_aside({pair.clip for pair in pairs if pair.clip})
    kept = f"Set aside {counted(spare, 'clip')}, kept for when they are wanted again. `sslsdata clean` frees the space."
    is_cut_anew = options.decoder != "cues" and any(piece.released for piece in pieces)
    anew = "The release's sentences were cut anew. For its own times, add --decoder cues."
    return Outcome((kept,) * bool(spare) + (anew,) * is_cut_anew, sum(row.failed for row in rejected), computed)


def _calibrated(cuts: Cuts, corrections: Mapping[int, Span | None], calibration: CorpusCalibration | None) -> Cuts:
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
    cuts: Cuts,
    corrections: Mapping[int, Span | None],
    options: SegmentOptions,
    earlier: Mapping[tuple[str, int], Pair],
) -> list[Pair | Rejection]:
    """Ids and the names of clips are hashes, so they are taken from the `earlier` pairs where they hold."""
    captions = [(each.index, each.text) for each in piece.sentences] or [(at, "") for at in range(len(cuts.placements))]
    rows: list[Pair | Rejection] = []
    size, shared = options.clip_size, piece.for_pairs()
    for position, ((index, text), placement) in enumerate(zip(captions, cuts.placements, strict=True)):
        if position in corrections and corrections[position] is None:
            rows.append(Rejection(piece.video, text, "rejected in review", failed=False, code=Cause.IN_REVIEW))
        elif placement is None:
            reason = cuts.reasons[position]
            if reason == UNSIGNED and any(corrections.values()) and is_crowded_out(piece, position, corrections):
                reason = CROWDED_OUT
            code = {UNSIGNED: Cause.UNSIGNED, NO_SIGNER: Cause.NO_SIGNER, CROWDED_OUT: Cause.CROWDED_OUT}.get(
                reason, Cause.OUTSIDE_VIDEO if is_outside(reason) else Cause.DECODER
            )
            rows.append(Rejection(piece.video, text, reason, options.decoder == "cues" or is_outside(reason), code))
        elif (confidence := placement.confidence) is not None and confidence < (options.min_confidence or 0):
            reason = (
                f"confidence {int(1000 * confidence) / 1000:.3f} is below --min-confidence {options.min_confidence:g}"
            )
            rows.append(Rejection(piece.video, text, reason, failed=False, code=Cause.LOW_CONFIDENCE))
        else:
            start, end = to_seconds(piece.offset + placement.span.start), to_seconds(piece.offset + placement.span.end)
            is_corrected, old = position in corrections, earlier.get((piece.piece_id, index))
            if piece.released and options.decoder == "cues" and not is_corrected:
                confidence = piece.released[position].confidence
            if old and (old.text, old.start, old.end) == (text, start, end):
                if (old.confidence, old.corrected, old.raw_confidence) == (confidence, is_corrected, None):
                    rows.append(old)
                    continue
                name, clip = old.id, old.clip
            else:
                name = (
                    transcript.ids_by_piece[piece.piece_id][position]
                    if piece.sentences
                    else pair_id(piece.identity, "", index)
                )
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
                    **shared,
                )
            )
    return rows


def _provenance(corpus: str, options: SegmentOptions, scorers: Sequence[Scorer], cuts: Iterable[Cuts]) -> Provenance:
    name, digest = " and ".join(f"the {scorer.name}" for scorer in scorers) or "no scorer", None
    for scorer in scorers:
        if isinstance(scorer, ModelScorer):
            name, digest = f"the checkpoint {scorer.source.rpartition('/')[2]}", scorer.digest
    placed = [placement for each in cuts for placement in each.placements if placement]
    is_kept = [(each.confidence or 0) >= (options.min_confidence or 0) for each in placed]
    bias = describe_length_bias([to_seconds(each.span.length) for each in placed], is_kept)
    return Provenance(corpus, options.decoder, name, digest, options.min_confidence, bias)
