"""Turns the workspace's pieces into pairs.parquet and clips. Every sentence ends as a pair or as a rejection."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sslsdata.corrections.crowding import CROWDED_OUT, is_crowded_out
from sslsdata.corrections.log import corrected_spans
from sslsdata.corrections.samples.calibration import calibration_for
from sslsdata.errors import UsageError
from sslsdata.evidence.checkpoint import ModelScorer
from sslsdata.evidence.motion import builtin_scorer
from sslsdata.evidence.scorer import Scorer
from sslsdata.evidence.stored import Scores
from sslsdata.outcome import Outcome, counted
from sslsdata.records import Pair, Piece, Rejection, Span, to_seconds
from sslsdata.runner.workers import Failure, Workers
from sslsdata.segmentation.corpus_calibration import CorpusCalibration
from sslsdata.segmentation.judgement import UNSIGNED
from sslsdata.segmentation.placement import Placement, is_outside
from sslsdata.segmentation.shortness import describe_length_bias
from sslsdata.stages.segment.clips import clip_path, write_clips
from sslsdata.stages.segment.cuts import Cuts
from sslsdata.stages.segment.cutting import cut_all
from sslsdata.stages.segment.forecast import forecast_run
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.clips import ClipFiles
from sslsdata.store.keys import pair_id, sentence_ids
from sslsdata.store.pairs import Provenance, write_pairs, write_timelines
from sslsdata.store.pieces import corpus_key, read_pieces
from sslsdata.store.rejected import IN_REVIEW, reject_piece, write_rejected
from sslsdata.store.verdicts import write_verdicts
from sslsdata.store.withheld import write_withheld
from sslsdata.store.workspace import Workspace

STAGE = "segment-corpus"


def score_motion(workspace: Workspace, pieces: Sequence[Piece], options: SegmentOptions, workers: Workers) -> list[str]:
    """Runs the built-in scorer ahead of the cut, for its fingerprints. Gives the pieces that it scored."""
    scores = Scores(workspace, (builtin_scorer(workspace),))
    pieces = [piece.without_labels() for piece in pieces]
    forecast_run(scores, pieces, options, workers)
    return [name for name, failure in scores.compute(scores.subjects(pieces), workers).items() if not failure]


def segment_pieces(
    workspace: Workspace, options: SegmentOptions, scorers: tuple[Scorer, ...], workers: Workers, *, scored: int = 0
) -> Outcome:
    """`scored` counts the pieces that `score_motion` has scored in this run."""
    pieces = [piece.without_labels() for piece in read_pieces(workspace)]
    if options.decoder == "cues" and pieces and not any(each.cue for piece in pieces for each in piece.sentences):
        raise UsageError("--decoder cues needs captions with times, and these have none. Leave --decoder out.")
    corrections = corrected_spans(workspace, pieces)
    scores = Scores(workspace, scorers)
    forecast_run(scores, pieces, options, workers)
    cuts, computed, method = cut_all(scores, options, pieces, corrections, workers)
    # Any other scorer has counted those too.
    computed["scores"] += scored * (len(scorers) == 1)
    # Stored cuts stay raw, so a calibration moves no span and is never applied to its own result.
    raw = {name: result for name, result in cuts.items() if isinstance(result, Cuts)}
    calibration = calibration_for(workspace, pieces, method)
    done = {name: _calibrated(result, corrections[name], calibration) for name, result in raw.items()}
    withheld: dict[str, dict[int, Placement]] = defaultdict(dict)
    ids = sentence_ids(pieces)
    pairs: list[Pair] = []
    rejected: list[Rejection] = []
    for piece in pieces:
        if isinstance(result := cuts[piece.piece_id], Failure):
            rejected += reject_piece(piece, result.reason)
            continue
        name = piece.piece_id
        for position, row in enumerate(_pair_up(piece, ids[name], done[name], corrections[name], options)):
            if isinstance(row, Pair):
                found = result.placements[position]
                pairs.append(replace(row, raw_confidence=found.confidence) if calibration and found else row)
                continue
            rejected.append(row)
            if placement := done[name].placements[position]:
                withheld[name][position] = placement

    by_id = {piece.piece_id: piece for piece in pieces}
    computed["clips"], failures = write_clips(workspace, by_id, pairs, options.clip_size, replace(workers, gpus=0))
    rejected += [
        Rejection(pair.video, pair.text, failures[pair.piece_id]) for pair in pairs if pair.piece_id in failures
    ]
    pairs = [pair for pair in pairs if pair.piece_id not in failures]

    write_timelines(workspace, {name: result.timeline for name, result in done.items()})
    write_withheld(workspace, withheld)
    verdicts = {name: result.verdict for name, result in done.items() if result.verdict}
    write_verdicts(workspace, ((piece, verdicts[piece.piece_id]) for piece in pieces if piece.piece_id in verdicts))
    # In this order, a kill between the two cannot hide a rejection that was taken back.
    provenance = _provenance(pieces, options, scorers, done.values())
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
    piece: Piece, ids: Sequence[str], cuts: Cuts, corrections: Mapping[int, Span | None], options: SegmentOptions
) -> list[Pair | Rejection]:
    named = [(name, sentence.index, sentence.text) for name, sentence in zip(ids, piece.sentences, strict=True)]
    if not named:
        named = [(pair_id(piece.identity, "", index), index, "") for index in range(len(cuts.placements))]
    rows: list[Pair | Rejection] = []
    size, shared = options.clip_size, piece.for_pairs()
    for position, ((name, index, text), placement) in enumerate(zip(named, cuts.placements, strict=True)):
        if position in corrections and corrections[position] is None:
            rows.append(Rejection(piece.video, text, IN_REVIEW, failed=False))
        elif placement is None:
            reason = cuts.reasons[position]
            if reason == UNSIGNED and any(corrections.values()) and is_crowded_out(piece, position, corrections):
                reason = CROWDED_OUT
            rows.append(Rejection(piece.video, text, reason, failed=options.decoder == "cues" or is_outside(reason)))
        elif (confidence := placement.confidence) is not None and confidence < (options.min_confidence or 0):
            reason = (
                f"confidence {int(1000 * confidence) / 1000:.3f} is below --min-confidence {options.min_confidence:g}"
            )
            rows.append(Rejection(piece.video, text, reason, failed=False))
        else:
            in_video, is_corrected = placement.span.shifted(piece.offset), position in corrections
            if piece.released and options.decoder == "cues" and not is_corrected:
                confidence = piece.released[position].confidence
            rows.append(
                Pair(
                    id=name,
                    index=index,
                    text=text,
                    start=to_seconds(in_video.start),
                    end=to_seconds(in_video.end),
                    confidence=confidence,
                    clip=clip_path(piece, index, placement.span, size) if options.clips and piece.has_video else None,
                    corrected=is_corrected,
                    **shared,
                )
            )
    return rows


def _provenance(
    pieces: Sequence[Piece], options: SegmentOptions, scorers: Sequence[Scorer], cuts: Iterable[Cuts]
) -> Provenance:
    name, digest = " and ".join(f"the {scorer.name}" for scorer in scorers) or "no scorer", None
    for scorer in scorers:
        if isinstance(scorer, ModelScorer):
            name, digest = f"the checkpoint {scorer.source.rpartition('/')[2]}", scorer.digest
    placed = [placement for each in cuts for placement in each.placements if placement]
    is_kept = [(each.confidence or 0) >= (options.min_confidence or 0) for each in placed]
    bias = describe_length_bias([to_seconds(each.span.length) for each in placed], is_kept)
    return Provenance(corpus_key(pieces), options.decoder, name, digest, options.min_confidence, bias)
