"""Gzipped pickles of a list or a dict that is never whole in memory."""

import gzip
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
