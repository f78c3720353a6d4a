"""Cuts for every piece: recalled where they are stored, and else scored and decoded."""

from collections.abc import Mapping, Sequence

from sslsdata.evidence.stored import Scores
from sslsdata.progress import track
from sslsdata.records import Piece, Span
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Workers
from sslsdata.segmentation.trust import Trust
from sslsdata.speech.transcripts import Transcripts
from sslsdata.stages.segment.cuts import Cuts, CutTask, Cutter, refusal
from sslsdata.stages.segment.learning import aligning_workers, learn_trust, stored_trust
from sslsdata.stages.segment.options import SegmentOptions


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
    transcripts = Transcripts.asked_for(scores.workspace, scores.workspace.record.corpus)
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
    seats = aligning_workers([task.subject for task in missing], workers) if scores.scorers else Workers(1)
    finished = track(run_tasks(cutter, missing, seats), "Finding the cuts", len(missing))
    fresh = {task.subject.piece.piece_id: result for task, result in finished}
    computed = {"scores": list(scored.values()).count(None), "cuts": sum(isinstance(r, Cuts) for r in fresh.values())}
    return results | fresh, computed, cutter.method
