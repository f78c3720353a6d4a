"""Pipeline files, whose tables are the commands and whose keys are their options."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sslsdata.corpora.options import BuildOptions, ReadingOptions
from sslsdata.errors import UsageError
from sslsdata.options import by_name, declared, require_known
from sslsdata.pipeline.commands import COMMANDS, Step
from sslsdata.runner.options import WorkerOptions
from sslsdata.runner.workers import count_gpus
from sslsdata.signs.tagger.options import SIGN_TAGGER, TaggerOptions
from sslsdata.training.options import TrainOptions

_STEPS = {name: row.options for name, row in COMMANDS.items() if row.in_pipelines}

Tables = dict[str, dict[str, Any]]


def plan_pipeline(path: Path, places: Mapping[str, Path], machine: Mapping[str, Any]) -> dict[str, Step]:
    """The steps by name, with all checked that can be before they run.

    The command line wins over the file: it says where the corpus lies, and which `WorkerOptions` the machine allows.
    """
    tables, steps = read_pipeline(path), {}
    if "build-benchmark" in tables:
        tables["build-benchmark"] |= places
        with _blaming(f"{path}, [segment-corpus]"):
            _share_reading(tables)
    elif places:
        raise UsageError("ROOT and --features are for a pipeline that has a [build-benchmark] table.")
    if "features" in places:
        tables.pop("extract-features", None)
    WorkerOptions.of(machine).chosen()
    for name, given in tables.items():
        with _blaming(f"{path}, [{name}]"):
            steps[name] = _plan(name, given, machine)
    return steps


def read_pipeline(path: Path, **overrides: Mapping[str, Any]) -> Tables:
    """Checks the whole file, so that a slip in its last table does not show only after a day's work."""
    with _blaming(str(path)):
        document, tables = _read_toml(path), {}
        require_known(document, list(_STEPS))
    for step, classes in _STEPS.items():
        if (table := document.get(step, document.get(step.replace("-", "_")))) is not None:
            with _blaming(f"{path}, [{step}]"):
                if not isinstance(table, dict):
                    raise UsageError(f"it is {table!r}, but must be a table.")
                tables[step] = {**by_name(table, *classes), **overrides.get(step, {})}
                for make in [_train_options] if step == "train" else [cls.of for cls in classes]:
                    make(tables[step])
    if not tables:
        raise UsageError(f"{path} names no stage. Give it a table such as [build-benchmark] or [train].")
    return tables


def read_train_options(path: Path | None, given: Mapping[str, Any]) -> TrainOptions | TaggerOptions:
    """The `[train]` table of a pipeline file, if one is named, under the options of the command line."""
    if (table := read_pipeline(path, train=given).get("train") if path else given) is None:
        raise UsageError(f"{path} has no [train] table.")
    return _train_options(table)


def _train_options(given: Mapping[str, Any]) -> TrainOptions | TaggerOptions:
    is_tagger = given.get("model") == SIGN_TAGGER
    cls = TaggerOptions if is_tagger else TrainOptions
    if foreign := sorted(given.keys() - cls.among(given).keys()):
        problem = "does not apply to the sign tagger" if is_tagger else f"is for --model {SIGN_TAGGER}"
        raise UsageError(f"--{foreign[0].replace('_', '-')} {problem}.")
    return cls.of(given)


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        return tomllib.loads(data.decode(json.detect_encoding(data)))  # Windows' tools write byte-order marks.
    except OSError as error:
        raise UsageError(f"it cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError("it is not Unicode. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"it is not valid TOML: {error}. A path with backslashes needs 'single quotes'.") from None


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
        for path in (value if isinstance(value, list) else [value]) if is_path and key != "out" else ():
            if not Path(path).expanduser().exists():
                raise UsageError(f"{key} is {str(path)!r}, which does not exist.")
    if name == "train":
        if "gpus" in machine and not (machine["gpus"] and "ray" in machine):
            # Training without labels uses one GPU, however many made the features.
            given = {**given, "gpus": min(machine["gpus"], 1) if given.get("no_labels") else machine["gpus"]}
        count_gpus(given.get("gpus", 0))
        arguments = {"options": _train_options(given)}
    elif name == "segment-corpus":
        arguments = {"videos": None, "reading": ReadingOptions.among(given)}
    elif name == "probe-translation" and "ray" in machine:
        machine = {key: value for key, value in machine.items() if key != "gpus"}  # Those are the cluster's.
    return row.prepare({**given, **machine}, **arguments)
