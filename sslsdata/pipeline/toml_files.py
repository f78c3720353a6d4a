"""Reads the TOML of `run` and of `train --config`."""

import tomllib
from pathlib import Path
from typing import Any

from sslsdata.captions.tables import read_text
from sslsdata.errors import BadFileError, UsageError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except BadFileError as error:
        raise UsageError(str(error)) from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. If that is a path with backslashes, put it in 'single quotes'."
        ) from None


def read_train_table(path: Path | None) -> dict[str, Any]:
    """Empty where no file is named."""
    table = read_toml(path).get("train") if path else {}
    if not isinstance(table, dict):
        raise UsageError(f"{path} has no [train] table.")
    return table
