"""The options of `train --model sign-tagger`, from the command line and a file."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from sslsdata.errors import UsageError
from sslsdata.pipeline.toml_files import read_train_table
from sslsdata.signs.tagger.options import TaggerOptions
from sslsdata.store.options import from_table


def read_tagger_options(config: Path | None, given: Mapping[str, Any]) -> TaggerOptions:
    if foreign := sorted(given.keys() - {field.name for field in fields(TaggerOptions)}):
        raise UsageError(f"--{foreign[0].replace('_', '-')} does not apply to the sign tagger.")
    return from_table(TaggerOptions, {**read_train_table(config), **given}, "train")
