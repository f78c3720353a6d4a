"""`run`: carries out a pipeline file. Paths count from the current folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sslsdata.corpora.options import BuildOptions, ReadingOptions
from sslsdata.errors import UsageError
from sslsdata.options import declared
from sslsdata.pipeline.commands import COMMANDS, Step
from sslsdata.pipeline.files import Tables, blaming, read_pipeline, train_options
from sslsdata.runner.options import WorkerOptions
from sslsdata.runner.workers import count_gpus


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
    row, arguments = COMMANDS[name], dict[str, Any]()
    for key, value in given.items():
        is_path = any(each.name == key and each.kind is Path for cls in row.options for each in declared(cls))
        if is_path and key != "out" and not Path(value).expanduser().exists():
            raise UsageError(f"{key} is {str(value)!r}, which does not exist.")
    if name == "train":
        if "gpus" in machine and "ray" not in machine:
            # Training without labels uses one GPU, however many made the features.
            given = {**given, "gpus": min(machine["gpus"], 1) if given.get("no_labels") else machine["gpus"]}
        count_gpus(given.get("gpus", 0))
        arguments = {"options": train_options(given)}
    elif name == "segment-corpus":
        arguments = {"videos": None, "reading": ReadingOptions.among(given)}
    return row.prepare({**given, **machine}, **arguments)
