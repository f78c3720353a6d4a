"""The main job: reads the corpus, makes what the scorer needs, cuts, and writes the report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sslsdata.corpora.options import REMEMBERED, BuildOptions
from sslsdata.errors import UsageError
from sslsdata.evidence.options import NO_CHECKPOINT
from sslsdata.evidence.table import scorers_for
from sslsdata.outcome import Outcome
from sslsdata.pipeline.build import corpus_to_cut
from sslsdata.pipeline.prepare import prepare_inputs
from sslsdata.pipeline.summary import summarise_pairs
from sslsdata.records import Piece
from sslsdata.report.write import write_report
from sslsdata.runner.workers import Workers
from sslsdata.stages.ingest.stage import build_corpus
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.stages.segment.stage import score_motion, segment_pieces
from sslsdata.store.checkpoints import is_damaged_checkpoint
from sslsdata.store.pairs import has_current_pairs, has_pairs
from sslsdata.store.parquet import DamagedTableError
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import LATER_STAGES, surviving_rejected, write_rejected
from sslsdata.store.workspace import Workspace


def cut_corpus(
    workspace: Workspace, videos: Path | None, reading: Mapping[str, Any], options: SegmentOptions, workers: Workers
) -> Outcome:
    """`segment-corpus` as users call it. `reading` has the `ReadingOptions` that they gave."""
    before, corpus = workspace.record.corpus, corpus_to_cut(workspace, videos, reading)
    given = {*corpus.as_typed(), *reading, *REMEMBERED}
    dropped = [typed for name, typed in (before.as_typed() if before else {}).items() if name not in given]
    note = f"The corpus was last read with {' '.join(dropped)}. If that was left out by mistake, give it again."
    return Outcome((note,) if dropped else ()) + segment_corpus(workspace, corpus, options, workers)


def segment_corpus(workspace: Workspace, corpus: BuildOptions, options: SegmentOptions, workers: Workers) -> Outcome:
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

    outcome = build_corpus(workspace, corpus, workers, look=score if options.needs_evidence else None) + Outcome(notes)
    _forget_old_failures(workspace)
    scorers = scorers_for(workspace, options) if options.needs_evidence else ()
    outcome += prepare_inputs(workspace, scorers, workers)
    if source:
        workspace.remember(checkpoint=source)
    outcome += segment_pieces(workspace, options, scorers, workers, scored=len(scored))
    workspace.remember(cut=replace(options, relearn=False))
    write_report(workspace)
    return outcome + Outcome(summarise_pairs(workspace, outcome.computed))


def _forget_old_failures(workspace: Workspace) -> None:
    """Those of later commands were about the corpus as it was. `status` still says what is missing."""
    stages = [stage for stage in LATER_STAGES if stage in surviving_rejected(workspace)]
    if stages and has_pairs(workspace):
        with suppress(DamagedTableError):
            for stage in () if has_current_pairs(workspace, read_pieces(workspace)) else stages:
                write_rejected(workspace, stage, [])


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
