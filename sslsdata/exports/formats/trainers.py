"""What the trainers' formats share: streamed pickles, and the settings to lay over a configuration."""

import gzip
import json
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sslsdata.exports.contents import Contents
from sslsdata.records import SPLITS

# The trainers run on Python 3.7, which knows no later protocol.
_PROTOCOL = 4


@dataclass(frozen=True)
class _Streamed:
    """Unpickles as a plain list or dict."""

    kind: type
    items: Iterator[Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return (list, (), None, self.items) if self.kind is list else (dict, (), None, None, self.items)


def write_pickle(path: Path, kind: type[list] | type[dict], items: Iterator[Any]) -> None:
    # Features hardly compress, so a higher level only costs time.
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as file:
        pickler = pickle.Pickler(file, _PROTOCOL)
        pickler.fast = True  # Without this, the pickler keeps every object that it has seen.
        pickler.dump(_Streamed(kind, items))


def write_settings(contents: Contents, trainer: str, sections: Mapping[str, Mapping[str, object]]) -> None:
    """A value of None stands for a split that the export lacks."""
    lines = [f"# Put these into the configuration of {trainer}, in place of its own values."]
    for section, settings in sections.items():
        lines.append(f"{section}:")
        for name, value in settings.items():
            missing = "  # This export has no such split. The trainer needs one, so name another export's."
            # JSON's strings and numbers are also YAML's.
            lines.append(f"  {name}: {json.dumps(value, ensure_ascii=False)}{missing * (value is None)}")
    (contents.folder / "settings.yaml").write_text("\n".join(lines) + "\n", encoding="utf-8")


def split_files(contents: Contents, pattern: str) -> dict[str, str | None]:
    """By split, the name in which `{}` is the split's."""
    present = {item.pair.split for item in contents.items}
    return {split: pattern.format(split) if split in present else None for split in SPLITS}


def array_sizes(contents: Contents) -> tuple[int, int]:
    """The rows of the longest array, and the dimensions of all."""
    assert contents.arrays
    places = (contents.arrays.places[item.pair.id] for item in contents.items)
    longest = max(len(range(entry.rows)[rows]) for entry, rows in places)
    return longest, contents.arrays.read(contents.items[0].pair).shape[1]
