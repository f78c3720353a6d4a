"""The main job: reads the corpus, makes what the scorer needs, cuts, and writes the report."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sslsdata.corpora.options import BuildOptions
from sslsdata.errors import UsageError
from sslsdata.evidence.motion import builtin_scorer
from sslsdata.evidence.scorer import Scorer
from sslsdata.outcome import Outcome
from sslsdata.pipeline.build import corpus_to_cut
from sslsdata.pipeline.summary import summarise_pairs
from sslsdata.report.write import write_report
from sslsdata.runner.workers import Workers
from sslsdata.stages.ingest.stage import build_corpus
from sslsdata.stages.segment.options import NO_CHECKPOINT, SegmentOptions
from sslsdata.stages.segment.stage import segment_pieces
from sslsdata.store.workspace import Workspace


def cut_corpus(
    workspace: Workspace, videos: Path | None, reading: Mapping[str, Any], options: SegmentOptions, workers: Workers
) -> Outcome:
    """`segment-corpus` as users call it. `reading` has the `ReadingOptions` that they gave."""
    return segment_corpus(workspace, corpus_to_cut(workspace, videos, reading), options, workers)


def segment_corpus(workspace: Workspace, corpus: BuildOptions, options: SegmentOptions, workers: Workers) -> Outcome:
    source = checkpoint_to_use(workspace, options)
    if options.visual_only and not source:
        raise UsageError("--visual-only needs a checkpoint. Give one with --checkpoint, or run `sslsdata train`.")
    scorer: Scorer
    if source:
        from sslsdata.models.checkpoints import load_checkpoint
        from sslsdata.pipeline.checkpoint import prepare_scorer

        checkpoint = load_checkpoint(source)
        outcome = build_corpus(workspace, corpus, replace(workers, gpus=0))
        scorer, prepared = prepare_scorer(workspace, source, checkpoint, workers, visual_only=options.visual_only)
        workspace.remember(checkpoint=source)
        origin = "" if options.checkpoint else ", which the workspace remembers (--checkpoint none sets it aside)"
        outcome += Outcome((f"Using the checkpoint {source}{origin}.",)) + prepared
    else:
        workers = replace(workers, gpus=0)
        outcome = build_corpus(workspace, corpus, workers)
        scorer = builtin_scorer(workspace)
    outcome += segment_pieces(workspace, options, scorer, workers)
    workspace.remember(cut=replace(options, checkpoint=source or NO_CHECKPOINT))
    write_report(workspace)
    return outcome + Outcome(summarise_pairs(workspace, outcome.computed))


def segment_again(workspace: Workspace, workers: Workers) -> Outcome:
    """Repeats the last cut, to take in corrections."""
    corpus, options = workspace.record.corpus, workspace.record.cut
    if not corpus or not options:
        raise UsageError(f"The workspace {workspace.shown()} has no pairs yet. Run `sslsdata segment-corpus` first.")
    return segment_corpus(workspace, corpus, options, workers)


def checkpoint_to_use(workspace: Workspace, options: SegmentOptions) -> str | None:
    """An absolute path or a model hub id, or None for the built-in scorer and for decoders that use no scores."""
    source = options.checkpoint or workspace.record.checkpoint
    if not source or source == NO_CHECKPOINT or not options.needs_evidence:
        return None
    return str(Path(source).resolve()) if Path(source).exists() else source
