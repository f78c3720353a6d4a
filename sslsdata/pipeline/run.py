"""`run`: carries out a pipeline file, whose tables are the commands and whose keys are their options."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sslsdata.errors import UsageError
from sslsdata.export.stage import ExportOptions, export_pairs
from sslsdata.outcome import Outcome
from sslsdata.pipeline.build import build_benchmark, corpus_to_cut
from sslsdata.pipeline.segment import segment_corpus
from sslsdata.pipeline.tokenize import TokenizeOptions, tokenize_signs
from sslsdata.pipeline.toml_files import read_toml, read_train_table
from sslsdata.report.write import write_report
from sslsdata.runner.workers import Workers
from sslsdata.stages.embed.stage import embed_captions
from sslsdata.stages.evaluate.stage import EvaluateOptions, describe_evaluation, evaluate_pairs
from sslsdata.stages.extract.stage import ExtractOptions, extract_features
from sslsdata.stages.ingest.options import BuildOptions
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.options import from_table
from sslsdata.store.workspace import Workspace
from sslsdata.training.options import TrainOptions, with_defaults


@dataclass(frozen=True)
class EmbedOptions:
    model: str | None = None


@dataclass(frozen=True)
class Pipeline:
    """Stages run in this order, and one without a table is left out. Paths count from the current folder."""

    build_benchmark: BuildOptions | None = None
    extract_features: ExtractOptions | None = None
    embed_captions: EmbedOptions | None = None
    train: TrainOptions | None = None
    segment_corpus: SegmentOptions | None = None
    evaluate: EvaluateOptions | None = None
    tokenize_signs: TokenizeOptions | None = None
    export: ExportOptions | None = None


def read_pipeline(path: Path) -> Pipeline:
    """Checks the whole file, so that a slip in its last table does not show only after a day's work."""
    tables = read_toml(path)
    if isinstance(tables.get("train"), dict):
        tables["train"] = with_defaults(tables["train"])
    pipeline = from_table(Pipeline, tables, str(path))
    if pipeline == Pipeline():
        raise UsageError(f"{path} names no stage. Give it a table such as [build-benchmark] or [train].")
    return pipeline


def read_train_options(path: Path | None, given: Mapping[str, Any]) -> TrainOptions:
    """The `[train]` table of a pipeline file, if one is named, under the options of the command line."""
    if path:
        read_pipeline(path)  # A slip in any of its tables is an error.
    return from_table(TrainOptions, with_defaults({**read_train_table(path), **given}), "train")


def with_places(pipeline: Pipeline, *, root: Path | None, features: Path | None) -> Pipeline:
    """Where a corpus lies differs from user to user, so the command line may say it."""
    build = pipeline.build_benchmark
    if not build:
        if root or features:
            raise UsageError("ROOT and --features are for a pipeline that has a [build-benchmark] table.")
        return pipeline
    build = replace(build, root=root or build.root, features=features or build.features)
    return replace(pipeline, build_benchmark=build, extract_features=None if features else pipeline.extract_features)


def run_pipeline(workspace: Workspace, pipeline: Pipeline, workers: Workers) -> Iterator[tuple[str, Outcome]]:
    """Each stage's name and outcome, as it ends. Files that fail in one stage do not stop the next."""
    if pipeline.build_benchmark:
        yield "build-benchmark", build_benchmark(workspace, pipeline.build_benchmark, replace(workers, gpus=0))
    if pipeline.extract_features:
        yield "extract-features", extract_features(workspace, pipeline.extract_features, workers)
    if pipeline.embed_captions:
        yield "embed-captions", embed_captions(workspace, pipeline.embed_captions.model)
    if pipeline.train:
        from sslsdata.training.train import train_model

        gpus = pipeline.train.gpus if workers.gpus is None or workers.ray else workers.gpus
        yield "train", train_model(workspace, replace(pipeline.train, gpus=gpus))
    if pipeline.segment_corpus:
        corpus = corpus_to_cut(workspace, None, {})
        yield "segment-corpus", segment_corpus(workspace, corpus, pipeline.segment_corpus, workers)
    if pipeline.evaluate:
        evaluation = evaluate_pairs(workspace, pipeline.evaluate)
        write_report(workspace)
        yield "evaluate", Outcome(tuple(describe_evaluation(evaluation)))
    if pipeline.tokenize_signs:
        yield "tokenize-signs", tokenize_signs(workspace, pipeline.tokenize_signs, workers)
    if pipeline.export:
        yield "export", export_pairs(workspace, pipeline.export, replace(workers, gpus=0))
