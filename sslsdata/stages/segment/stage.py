"""Turns the workspace's pieces into pairs.parquet and clips. Every sentence ends as a pair or as a rejection."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sslsdata.corrections.log import corrected_spans
from sslsdata.errors import UsageError
from sslsdata.evidence.checkpoint import ModelScorer
from sslsdata.evidence.scorer import Scorer
from sslsdata.outcome import Outcome
from sslsdata.progress import track
from sslsdata.records import Pair, Piece, Rejection, Span, to_seconds
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Workers
from sslsdata.stages.segment.clips import clip_path, remove_other_clips, write_clips
from sslsdata.stages.segment.cuts import Cuts, CutTask, Cutter
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.features import FeatureStore
from sslsdata.store.keys import pair_id, sentence_ids
from sslsdata.store.pairs import Provenance, write_pairs, write_timelines
from sslsdata.store.pieces import corpus_key, read_pieces
from sslsdata.store.rejected import reject_piece, write_rejected
from sslsdata.store.workspace import Workspace

STAGE = "segment-corpus"


def segment_pieces(workspace: Workspace, options: SegmentOptions, scorer: Scorer, workers: Workers) -> Outcome:
    pieces = [piece.without_labels() for piece in read_pieces(workspace)]
    if options.decoder == "cues" and pieces and not any(each.cue for piece in pieces for each in piece.sentences):
        raise UsageError("--decoder cues needs captions with times, and these have none. Leave --decoder out.")
    corrections = corrected_spans(workspace, pieces)
    cuts, computed = _cut_all(Cutter(workspace, options, scorer), pieces, corrections, workers)
    ids = sentence_ids(pieces)
    pairs: list[Pair] = []
    rejected: list[Rejection] = []
    for piece in pieces:
        if isinstance(result := cuts[piece.piece_id], Failure):
            rejected += reject_piece(piece, result.reason)
            continue
        for row in _pair_up(piece, ids[piece.piece_id], result, corrections[piece.piece_id], options):
            pairs.append(row) if isinstance(row, Pair) else rejected.append(row)

    by_id = {piece.piece_id: piece for piece in pieces}
    computed["clips"], failures = write_clips(workspace, by_id, pairs, replace(workers, gpus=0))
    rejected += [
        Rejection(pair.video, pair.text, failures[pair.piece_id]) for pair in pairs if pair.piece_id in failures
    ]
    pairs = [pair for pair in pairs if pair.piece_id not in failures]

    write_timelines(workspace, {name: result.timeline for name, result in cuts.items() if isinstance(result, Cuts)})
    write_rejected(workspace, STAGE, rejected)
    write_pairs(workspace, pairs, _provenance(pieces, options, scorer))
    # A run that gave nothing was more likely a wrong call than a wish to lose the clips.
    if options.clips and pairs:
        remove_other_clips(workspace, {pair.clip for pair in pairs if pair.clip})
    return Outcome(failures=sum(row.failed for row in rejected), computed=computed)


def _cut_all(
    cutter: Cutter, pieces: Sequence[Piece], corrections: Mapping[str, Mapping[int, Span | None]], workers: Workers
) -> tuple[dict[str, Cuts | Failure], dict[str, int]]:
    store = cutter.scorer.features and FeatureStore(cutter.workspace, cutter.scorer.features)
    stored = store.index() if store else {}
    results: dict[str, Cuts | Failure] = {}
    missing = []
    for piece in pieces:
        fixed = {position: span for position, span in corrections[piece.piece_id].items() if span}
        task = CutTask(piece, stored.get(store.key(piece)) if store else None, fixed)
        if known := cutter.recall(task):
            results[piece.piece_id] = known
        else:
            missing.append(task)
    missing.sort(key=lambda task: -task.piece.frames)
    finished = run_tasks(cutter, missing, workers if cutter.options.needs_evidence else Workers(1))
    fresh = {task.piece.piece_id: result for task, result in track(finished, "Finding the cuts", len(missing))}
    done = [result for result in fresh.values() if isinstance(result, Cuts)]
    return results | fresh, {"scores": sum(result.was_scored for result in done), "cuts": len(done)}


def _pair_up(
    piece: Piece, ids: Sequence[str], cuts: Cuts, corrections: Mapping[int, Span | None], options: SegmentOptions
) -> list[Pair | Rejection]:
    named = [(name, sentence.index, sentence.text) for name, sentence in zip(ids, piece.sentences, strict=True)]
    if not named:
        named = [(pair_id(piece.video, "", index), index, "") for index in range(len(cuts.placements))]
    rows: list[Pair | Rejection] = []
    for position, ((name, index, text), placement) in enumerate(zip(named, cuts.placements, strict=True)):
        if position in corrections and corrections[position] is None:
            rows.append(Rejection(piece.video, text, "rejected in review", failed=False))
        elif placement is None:
            rows.append(Rejection(piece.video, text, cuts.reason, failed=options.decoder == "cues"))
        elif (confidence := placement.confidence) is not None and confidence < (options.min_confidence or 0):
            reason = f"confidence {confidence:.3f} is below --min-confidence {options.min_confidence:g}"
            rows.append(Rejection(piece.video, text, reason, failed=False))
        else:
            in_video = placement.span.shifted(piece.offset)
            rows.append(
                Pair(
                    id=name,
                    video=piece.video,
                    index=index,
                    text=text,
                    start=to_seconds(in_video.start),
                    end=to_seconds(in_video.end),
                    confidence=confidence,
                    clip=clip_path(piece, index, placement.span) if options.clips and piece.has_video else None,
                    piece_id=piece.piece_id,
                    split=piece.split,
                    corrected=position in corrections,
                )
            )
    return rows


def _provenance(pieces: Sequence[Piece], options: SegmentOptions, scorer: Scorer) -> Provenance:
    name, digest = "the built-in scorer" if options.needs_evidence else "no scorer", None
    if isinstance(scorer, ModelScorer):
        name, digest = f"the checkpoint {scorer.source.rpartition('/')[2]}", scorer.digest
    return Provenance(corpus_key(pieces), options.decoder, name, digest, options.min_confidence)
