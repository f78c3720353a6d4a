"""Pipeline files, whose tables are the commands and whose keys are their options."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sslsdata.errors import UsageError
from sslsdata.options import by_name, require_known
from sslsdata.pipeline.commands import COMMANDS
from sslsdata.signs.tagger.options import SIGN_TAGGER, TaggerOptions
from sslsdata.training.options import TrainOptions

_STEPS = {name: row.options for name, row in COMMANDS.items() if row.in_pipelines}

Tables = dict[str, dict[str, Any]]


def read_pipeline(path: Path) -> Tables:
    """Checks the whole file, so that a slip in its last table does not show only after a day's work."""
    tables = _read_tables(path)
    if not tables:
        raise UsageError(f"{path} names no stage. Give it a table such as [build-benchmark] or [train].")
    _check(path, tables)
    return tables


def read_train_options(path: Path | None, given: Mapping[str, Any]) -> TrainOptions | TaggerOptions:
    """The `[train]` table of a pipeline file, if one is named, under the options of the command line."""
    if not path:
        return train_options(given)
    tables = _read_tables(path)
    if "train" not in tables:
        raise UsageError(f"{path} has no [train] table.")
    merged = {**tables.pop("train"), **given}
    _check(path, tables)
    return train_options(merged)


def train_options(given: Mapping[str, Any]) -> TrainOptions | TaggerOptions:
    is_tagger = given.get("model") == SIGN_TAGGER
    cls = TaggerOptions if is_tagger else TrainOptions
    if foreign := sorted(given.keys() - cls.among(given).keys()):
        problem = "does not apply to the sign tagger" if is_tagger else f"is for --model {SIGN_TAGGER}"
        raise UsageError(f"--{foreign[0].replace('_', '-')} {problem}.")
    return cls.of(given)


@contextmanager
def blaming(place: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def _read_tables(path: Path) -> Tables:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not in UTF-8, as TOML must be. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. If that is a path with backslashes, put it in 'single quotes'."
        ) from None
    with blaming(str(path)):
        require_known(document, list(_STEPS))
    tables = {}
    for step, classes in _STEPS.items():
        if (table := document.get(step, document.get(step.replace("-", "_")))) is not None:
            with blaming(f"{path}, [{step}]"):
                if not isinstance(table, dict):
                    raise UsageError(f"it is {table!r}, but must be a table.")
                tables[step] = by_name(table, *classes)
    return tables


def _check(path: Path, tables: Tables) -> None:
    for step, given in tables.items():
        with blaming(f"{path}, [{step}]"):
            for make in [train_options] if step == "train" else [cls.of for cls in _STEPS[step]]:
                make(given)
