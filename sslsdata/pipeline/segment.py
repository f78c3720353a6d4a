"""The main job: reads the corpus, makes what the scorer needs, cuts, and writes the report."""

from dataclasses import replace
from pathlib import Path

from sslsdata.errors import UsageError
from sslsdata.evidence.motion import builtin_scorer
from sslsdata.evidence.scorer import Scorer
from sslsdata.outcome import Outcome
from sslsdata.pipeline.summary import summarise_pairs
from sslsdata.report.write import write_report
from sslsdata.runner.workers import Workers
from sslsdata.stages.ingest.options import BuildOptions
from sslsdata.stages.ingest.stage import build_corpus
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.stages.segment.stage import segment_pieces
from sslsdata.store.workspace import Workspace

NO_CHECKPOINT = "none"


def segment_corpus(workspace: Workspace, corpus: BuildOptions, options: SegmentOptions, workers: Workers) -> Outcome:
    source = checkpoint_to_use(workspace, options)
    _check(options, source)
    scorer: Scorer
    if source:
        from sslsdata.models.checkpoints import load_checkpoint
        from sslsdata.pipeline.checkpoint import prepare_scorer

        checkpoint = load_checkpoint(source)
        outcome = build_corpus(workspace, corpus, replace(workers, gpus=0))
        scorer, prepared = prepare_scorer(workspace, source, checkpoint, workers, visual_only=options.visual_only)
        workspace.remember("checkpoint", source)
        origin = "" if options.checkpoint else ", which the workspace remembers (--checkpoint none sets it aside)"
        outcome += Outcome((f"Using the checkpoint {source}{origin}.",)) + prepared
    else:
        workers = replace(workers, gpus=0)
        outcome = build_corpus(workspace, corpus, workers)
        scorer = builtin_scorer(workspace)
    outcome += segment_pieces(workspace, options, scorer, workers)
    workspace.remember("cut", replace(options, checkpoint=source or NO_CHECKPOINT))
    write_report(workspace)
    return outcome + Outcome(summarise_pairs(workspace, outcome.computed))


def segment_again(workspace: Workspace, workers: Workers, *, clips: bool | None = None) -> Outcome:
    """Repeats the last cut, to take in corrections or to add the clips."""
    corpus, options = workspace.recall("corpus", BuildOptions), workspace.recall("cut", SegmentOptions)
    if not corpus or not options:
        raise UsageError(f"The workspace {workspace.shown()} has no pairs yet. Run `sslsdata segment-corpus` first.")
    return segment_corpus(workspace, corpus, options if clips is None else replace(options, clips=clips), workers)


def checkpoint_to_use(workspace: Workspace, options: SegmentOptions) -> str | None:
    """An absolute path or a model hub id, or None for the built-in scorer and for decoders that use no scores."""
    source = options.checkpoint or workspace.recall("checkpoint", str)
    if not source or source == NO_CHECKPOINT or not options.needs_evidence:
        return None
    return str(Path(source).resolve()) if Path(source).exists() else source


def _check(options: SegmentOptions, source: str | None) -> None:
    if options.min_confidence is not None and not 0 <= options.min_confidence <= 1:
        raise UsageError(f"--min-confidence is {options.min_confidence:g}. Give a number from 0 to 1, such as 0.9.")
    if options.min_confidence and options.decoder != "align":
        raise UsageError(f"--decoder {options.decoder} gives no confidence, so --min-confidence needs --decoder align.")
    if options.checkpoint not in (None, NO_CHECKPOINT) and not options.needs_evidence:
        raise UsageError(f"--decoder {options.decoder} uses no scores, so it cannot use --checkpoint.")
    if options.visual_only and not source:
        raise UsageError("--visual-only needs a checkpoint. Give one with --checkpoint, or run `sslsdata train`.")
