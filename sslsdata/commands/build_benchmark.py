"""`build-benchmark`: reads a corpus into pieces, with splits and boundary labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from sslsdata.commands import Step
from sslsdata.corpus.contents import Corpus
from sslsdata.corpus.ingest import STAGE, build_corpus, corpus_to_read, describe_corpus, read_corpus
from sslsdata.corpus.options import BuildOptions
from sslsdata.messages import Outcome
from sslsdata.options import NONE, Options, describe_remembered, option
from sslsdata.runner.workers import ProcessOptions, WorkerOptions, Workers
from sslsdata.scorers.motion import score_motion
from sslsdata.store.features import FeatureStore
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import read_rejected
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Arguments(Options):
    dry_run: bool = option(False, "Count pieces and sentences, and write nothing.")


OPTIONS = (BuildOptions, WorkerOptions)
ARGUMENTS = Arguments
HELP = """\
ROOT is the corpus as its makers distribute it, or for `folder` your own videos. It defaults to the current folder."""


def prepare(given: Mapping[str, Any]) -> Step:
    options = BuildOptions.following(None, given)
    if Arguments.of(given).dry_run:
        return Step(lambda workspace: _count(options, ProcessOptions.of(given).chosen()), locks=False)
    return Step(partial(build_benchmark, given=given, workers=WorkerOptions.of(given).chosen()), creates=True)


def _count(options: BuildOptions, workers: Workers) -> Outcome:
    corpus = read_corpus(None, options, (), workers)
    return Outcome((*corpus.notes, *describe_corpus(corpus, options), "This was a dry run: nothing was written."))


def build_benchmark(workspace: Workspace, given: Mapping[str, Any], workers: Workers) -> Outcome:
    # A cut may have been given other captions since, which are cues and must not become labels.
    if (last := workspace.recall("benchmark", BuildOptions)) and last.corpus == given["corpus"] == "folder":
        given = {"captions": last.captions or NONE, "labelled": last.labelled, **given}
    options = corpus_to_read(workspace, given)
    # Scoring takes little longer than the fingerprints alone, and spares the cut its decoding.
    built = build_corpus(workspace, options, workers, look=partial(score_motion, workspace, workers=workers))
    workspace.remember(benchmark=options)
    corpus = Corpus(tuple(read_pieces(workspace)), tuple(read_rejected(workspace).get(STAGE, ())))
    lines = [*describe_corpus(corpus, options), f"Pieces:    {workspace.shown('pieces.parquet')}"]
    if spec := workspace.record.imported:
        workspace.remember(features=spec)
        lines.append(f"Features:  {workspace.shown(FeatureStore(workspace, spec).folder)}")
    if corpus.rejected:
        lines.append(f"Rejected:  {workspace.shown('rejected.parquet')}")
    next_step = f"Next, cut it with {workspace.command('segment-corpus')}."
    return Outcome(describe_remembered(options)) + built + Outcome(tuple(lines), next_step=next_step)
