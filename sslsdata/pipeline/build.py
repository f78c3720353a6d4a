"""`build-benchmark`, and the corpus that `segment-corpus` reads for itself."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.corpora.corpus import Corpus
from sslsdata.corpora.options import BuildOptions
from sslsdata.errors import UsageError
from sslsdata.evidence.motion import builtin_scores
from sslsdata.outcome import Outcome
from sslsdata.runner.workers import Workers
from sslsdata.stages.ingest.stage import STAGE, build_corpus, describe_corpus
from sslsdata.store.features import imported_features
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import read_rejected
from sslsdata.store.workspace import Workspace


def build_benchmark(workspace: Workspace, options: BuildOptions, workers: Workers) -> Outcome:
    options = options.following(workspace.record.corpus)
    # Scoring takes little longer than the fingerprints alone, and spares the cut its decoding.
    built = build_corpus(workspace, options, workers, look=partial(builtin_scores, workspace, workers=workers))
    workspace.remember(benchmark=options)
    corpus = Corpus(tuple(read_pieces(workspace)), tuple(read_rejected(workspace).get(STAGE, ())))
    lines = [*describe_corpus(corpus, options), f"Pieces:    {workspace.shown('pieces.parquet')}"]
    if store := imported_features(workspace):
        store.make_current()
        lines.append(f"Features:  {workspace.shown(store.folder)}")
    if corpus.rejected:
        lines.append(f"Rejected:  {workspace.shown('rejected.parquet')}")
    return built + Outcome(tuple(lines))


def corpus_to_cut(workspace: Workspace, videos: Path | None, given: Mapping[str, Any]) -> BuildOptions:
    """The corpus as last read if no videos are named, and else a fresh reading. `given` options replace its own.

    A benchmark stays the base of a fresh reading, since its labels must not turn into cues.
    """
    benchmark = workspace.record.benchmark
    if videos is None:
        base = workspace.record.corpus
        if base is None:
            raise UsageError(
                f"The workspace {workspace.shown()} has no corpus yet. Name a folder of videos, or a video."
            )
        if not base.root.exists():
            command = f"build-benchmark {base.corpus} NEW_PLACE" if benchmark else "segment-corpus NEW_PLACE"
            raise UsageError(f"The corpus is no longer at {base.root}. If it has moved, run `sslsdata {command}`.")
    else:
        base = BuildOptions(corpus="folder", root=videos).absolute()
        if benchmark and benchmark.root != base.root:
            raise UsageError(
                f"The workspace {workspace.shown()} holds another corpus ({benchmark.corpus}, from {benchmark.root}). "
                "Name a new workspace with -w. If the corpus has moved, run `sslsdata build-benchmark` again."
            )
        base = benchmark or base
    if given.get("speech") is False:
        base = replace(base, speech_model=None)
    base = replace(base, splits=None if base.splits_table else base.splits, exclude=(), provenance=None)
    options = replace(base, **given).following(workspace.record.corpus)
    return options if options.captions == base.captions else replace(options, labelled=False)
