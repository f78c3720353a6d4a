"""`run`: carries out a pipeline file. Paths count from the current folder."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.corpora.options import BuildOptions, ReadingOptions
from sslsdata.errors import UsageError
from sslsdata.export.stage import export_pairs
from sslsdata.options import Options
from sslsdata.outcome import Outcome
from sslsdata.pipeline.build import build_benchmark
from sslsdata.pipeline.evaluate import evaluate
from sslsdata.pipeline.files import STEPS, Tables, blaming, read_pipeline, train_options
from sslsdata.pipeline.segment import cut_corpus
from sslsdata.pipeline.tokenize import tokenize_signs
from sslsdata.pipeline.train import train
from sslsdata.runner.options import WorkerOptions
from sslsdata.runner.workers import count_gpus
from sslsdata.stages.embed.stage import embed_captions
from sslsdata.stages.extract.stage import extract_features
from sslsdata.store.workspace import Workspace

Step = Callable[[Workspace], Outcome]

# Each takes a workspace and its options, and then workers if STEPS gives it options for them.
_FUNCTIONS: dict[str, Callable[..., Outcome]] = {
    "build-benchmark": build_benchmark,
    "extract-features": extract_features,
    "embed-captions": embed_captions,
    "evaluate": evaluate,
    "tokenize-signs": tokenize_signs,
    "export": export_pairs,
}


def plan_pipeline(path: Path, places: Mapping[str, Path], machine: Mapping[str, Any]) -> dict[str, Step]:
    """The steps by name, with all checked that can be before they run.

    The command line wins over the file: it says where the corpus lies, and which `WorkerOptions` the machine allows.
    """
    tables, steps = read_pipeline(path), {}
    if "build-benchmark" in tables:
        tables["build-benchmark"] |= places
        with blaming(f"{path}, [segment-corpus]"):
            _share_reading(tables)
    elif places:
        raise UsageError("ROOT and --features are for a pipeline that has a [build-benchmark] table.")
    if "features" in places:
        tables.pop("extract-features", None)
    WorkerOptions.of(machine).chosen()
    for name, given in tables.items():
        with blaming(f"{path}, [{name}]"):
            steps[name] = _plan(name, given, machine)
    return steps


def _share_reading(tables: Tables) -> None:
    """Features are made before the cut. With another crop than the cut's, each run would make them all again."""
    build, reading = tables["build-benchmark"], ReadingOptions.among(tables.get("segment-corpus", {}))
    if "crop" in reading and build.setdefault("crop", reading["crop"]) != reading["crop"]:
        raise UsageError("its crop is not that of [build-benchmark]. A corpus has one crop, so leave one of them out.")
    BuildOptions.of(build | reading)


def _plan(name: str, given: Mapping[str, Any], machine: Mapping[str, Any]) -> Step:
    if name == "train":
        training = train_options(given)
        if "gpus" in machine and "ray" not in machine:
            most = 1 if given.get("no_labels") else machine["gpus"]
            training = replace(training, gpus=min(machine["gpus"], most))
        count_gpus(training.gpus or 0)
        return partial(train, options=_with_inputs(training))
    options, *others = (_with_inputs(cls.of({**given, **machine})) for cls in STEPS[name])
    if not others:
        return partial(_FUNCTIONS[name], options=options)
    workers = WorkerOptions.of({**given, **machine}).chosen()
    workers = workers if WorkerOptions in STEPS[name] else replace(workers, gpus=0)
    if name == "segment-corpus":
        return partial(cut_corpus, videos=None, reading=ReadingOptions.among(given), options=options, workers=workers)
    return partial(_FUNCTIONS[name], options=options, workers=workers)


def _with_inputs(options: Options) -> Any:
    for name, path in options.paths().items():
        if name != "out" and not path.exists():
            raise UsageError(f"{name} is {str(path)!r}, which does not exist.")
    return options
