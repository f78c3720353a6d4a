"""The options of `train --model sign-tagger`, from the command line and a file."""

import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from sslsdata.captions.tables import read_text
from sslsdata.errors import BadFileError, UsageError
from sslsdata.store.options import from_table
from sslsdata.training.tagger_options import TaggerOptions


def read_tagger_options(config: Path | None, given: Mapping[str, Any]) -> TaggerOptions:
    if foreign := sorted(given.keys() - {field.name for field in fields(TaggerOptions)}):
        raise UsageError(f"--{foreign[0].replace('_', '-')} does not apply to the sign tagger.")
    try:
        table = tomllib.loads(read_text(config)).get("train") if config else {}
    except (BadFileError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{config} cannot be read as TOML: {error}") from None
    if not isinstance(table, dict):
        raise UsageError(f"{config} has no [train] table.")
    return from_table(TaggerOptions, {**table, **given}, "train")
