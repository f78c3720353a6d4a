"""The words of a sign classifier, in the order of its outputs, as its makers list them."""

import pickle
import re
from pathlib import Path
from typing import NoReturn

from sslsdata.captions.text import read_text
from sslsdata.errors import BadFileError, UsageError

_NUMBERED = re.compile(r"(\d+(?:\.\d*)?(?:[eE]\+?\d)?\d?)[\s,;]+(\S.*)")


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it holds a {module}.{name}, which is never loaded because it can run code")


def read_vocabulary(path: Path, classes: int) -> list[str]:
    """BSL-1K's pickle, WLASL's numbered lines, or a word on each line. WLASL's smaller models use its first words."""
    try:
        words = _pickled(path) if path.suffix.lower() in (".pkl", ".pickle") else _listed(path, classes)
    except BadFileError as error:
        raise UsageError(f"--vocabulary {path}: {error}.") from None
    if len(words) != classes:
        raise UsageError(
            f"--vocabulary {path} has {len(words):,} words, but the weights tell {classes:,} signs apart. "
            "Give the list that was published with them."
        )
    return words


def _pickled(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            return [str(word) for word in _PlainData(file).load()["words"]]
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise BadFileError(f"it is not a pickled table with a list of 'words' ({error})") from None


def _listed(path: Path, classes: int) -> list[str]:
    lines = list(filter(None, map(str.strip, read_text(path).replace('"', "").split("\n"))))
    numbered = {int(float(found[1])): found[2] for line in lines if (found := _NUMBERED.fullmatch(line))}
    if 2 * len(numbered) <= len(lines):
        return lines
    if missing := set(range(len(numbered))) - set(numbered):
        raise BadFileError(f"its lines are numbered, but none has the number {min(missing)}")
    return [numbered[number] for number in range(min(classes, len(numbered)))]
