"""`run`: carries out pipeline files, whose tables are the commands and whose keys are their options."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.commands import Step, load_command
from sslsdata.corpus.ingest import build_corpus, corpus_to_cut
from sslsdata.corpus.options import BuildOptions, ReadingOptions
from sslsdata.errors import UsageError, blaming
from sslsdata.messages import Outcome, say
from sslsdata.options import NONE, Options, by_name, declared, option, require_known
from sslsdata.research.options import TaggerOptions, train_options
from sslsdata.runner.workers import WorkerOptions, count_gpus
from sslsdata.store.workspace import Workspace
from sslsdata.train.options import TrainOptions

# A pipeline's steps run in this order.
_STEPS = (
    *("build-benchmark", "extract-features", "embed-captions", "train", "segment-corpus", "evaluate"),
    *("tokenize-signs", "export", "probe-translation"),
)

Tables = dict[str, dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Arguments(Options):
    pipeline: Path = option(MISSING, argument=True, metavar="PIPELINE.toml")
    root: Path | None = option(None, argument=True)
    features: Path | None = option(None, "Import these features, and skip extraction.")


OPTIONS = (WorkerOptions,)
ARGUMENTS = Arguments
HELP = "ROOT is the corpus, if it is not where the file says. A second run does only what has changed."


def prepare(given: Mapping[str, Any]) -> Step:
    arguments = Arguments.of(given)
    places = {name: path for name, path in arguments.paths().items() if name != "pipeline"}
    steps = plan_pipeline(arguments.pipeline, places, WorkerOptions.among(given))
    return Step(partial(_run_steps, steps), creates="build-benchmark" in steps)


def _run_steps(steps: Mapping[str, Step], workspace: Workspace) -> Outcome:
    total = Outcome()
    for name, step in steps.items():
        # Files that fail in one step do not stop the next.
        outcome = step.work(workspace)
        say(workspace.complete_commands("\n".join([f"== {name}", *outcome.lines, ""])))
        total += outcome
    return replace(total, lines=())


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
    workers = WorkerOptions.of(machine).chosen()
    reading = ReadingOptions.among(tables.get("segment-corpus", {}))
    if reading and next(iter(tables)) not in ("build-benchmark", "segment-corpus"):
        steps["reading the corpus"] = Step(
            lambda workspace: build_corpus(workspace, corpus_to_cut(workspace, None, reading), workers)
        )
    for name, given in tables.items():
        with blaming(f"{path}, [{name}]"):
            steps[name] = _plan(name, given, machine)
    return steps


def read_pipeline(path: Path, **overrides: Mapping[str, Any]) -> Tables:
    """Checks the whole file, so that a slip in its last table does not show only after a day's work."""
    with blaming(str(path)):
        document, tables = _read_toml(path), {}
        require_known(document, list(_STEPS))
    for step in _STEPS:
        if (table := document.get(step, document.get(step.replace("-", "_")))) is not None:
            with blaming(f"{path}, [{step}]"):
                if not isinstance(table, dict):
                    raise UsageError(f"it is {table!r}, but must be a table.")
                classes = load_command(step).OPTIONS
                tables[step] = {**by_name(table, *classes), **overrides.get(step, {})}
                for make in [train_options] if step == "train" else [cls.of for cls in classes]:
                    make(tables[step])
    if not tables:
        raise UsageError(f"{path} names no stage. Give it a table such as [build-benchmark] or [train].")
    return tables


def read_train_options(path: Path | None, given: Mapping[str, Any]) -> TrainOptions | TaggerOptions:
    """The `[train]` table of a pipeline file, if one is named, under the options of the command line."""
    if (table := read_pipeline(path, train=given).get("train") if path else given) is None:
        raise UsageError(f"{path} has no [train] table.")
    return train_options(table)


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
    """What the cut says of the corpus holds for the stages before it too, so that none sees an excluded video."""
    build, cut = tables["build-benchmark"], tables.get("segment-corpus", {})
    for each in (each for each in declared(ReadingOptions) if each.name in cut):
        value = cut.pop(each.name)
        if each.adds:
            build[each.name] = [*each.checked(build.get(each.name, ())), *each.checked(value)]
        elif each.name == "captions" and build.get("labelled"):
            cut[each.name] = value  # They are cues to cut by, where the benchmark's are labels to learn from.
        elif build.setdefault(each.name, value) != value:
            raise UsageError(
                f"its {each.spelling} is not that of [build-benchmark]. A corpus has one, so leave one out."
            )
    BuildOptions.following(None, build | ReadingOptions.among(cut))


def _plan(name: str, given: Mapping[str, Any], machine: Mapping[str, Any]) -> Step:
    command = load_command(name)
    for key, value in given.items():
        is_path = any(each.name == key and each.kind is Path for cls in command.OPTIONS for each in declared(cls))
        for path in (value if isinstance(value, list) else [value]) if is_path and key != "out" else ():
            if str(path) != NONE and not Path(path).expanduser().exists():
                raise UsageError(f"{key} is {str(path)!r}, which does not exist.")
    if name == "train":
        if "gpus" in machine and not (machine["gpus"] and "ray" in machine):
            # Training without labels uses one GPU, however many made the features.
            given = {**given, "gpus": min(machine["gpus"], 1) if given.get("no_labels") else machine["gpus"]}
        count_gpus(given.get("gpus", 0))
        return command.prepare(given)
    if name == "probe-translation" and "ray" in machine:
        machine = {key: value for key, value in machine.items() if key != "gpus"}  # Those are the cluster's.
    return command.prepare({**given, **machine})
