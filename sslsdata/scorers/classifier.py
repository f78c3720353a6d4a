"""Spots words with the last layer of a sign classifier, on the features that its other layers gave."""

import pickle
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

import numpy as np

from sslsdata.corpus.captions.text import read_text
from sslsdata.errors import BadFileError, UsageError, blaming
from sslsdata.messages import Outcome, counted
from sslsdata.records import FeatureSpec, Piece
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Device, Failure, Workers
from sslsdata.scorers.spottings import FILE, Spotting, write_spottings
from sslsdata.store.cache import Cache
from sslsdata.store.features import FeatureStore
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry

_NUMBERED = re.compile(r"(\d+(?:\.\d*)?(?:[eE]\+?\d)?\d?)[\s,;]+(\S.*)")


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it holds a {module}.{name}, which is never loaded because it can run code")


def read_vocabulary(path: Path, classes: int) -> list[str]:
    """BSL-1K's pickle, WLASL's numbered lines, or a word on each line. WLASL's smaller models use its first words."""
    with blaming(f"--vocabulary {path}"):
        words = _pickled(path) if path.suffix.lower() in (".pkl", ".pickle") else _listed(path, classes)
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


_LEAST_PROBABILITY = 0.5
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Classifier:
    """`weight` has a row for each of `words`."""

    words: list[str]
    weight: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, weights: Path, vocabulary: Path) -> "Classifier":
        from sslsdata.features.i3d import load_classifier

        weight, bias = load_classifier(weights)
        return cls(read_vocabulary(vocabulary, len(bias)), weight, bias)

    def spot(self, features: np.ndarray, spec: FeatureSpec) -> list[Spotting]:
        found = []
        for first in range(0, len(features), _BLOCK_ROWS):
            logits = features[first : first + _BLOCK_ROWS].astype(np.float32) @ self.weight.T + self.bias
            chances = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
            for row in np.flatnonzero(chances >= _LEAST_PROBABILITY).tolist():
                frame = round(spec.offset + (first + row) * spec.stride)
                found.append(Spotting(frame, self.words[logits[row].argmax()], round(float(chances[row]), 4)))
        return found


def spot_words(classifier: Classifier, store: FeatureStore, pieces: Sequence[Piece], workers: Workers) -> Outcome:
    """For each piece that has features. Only those that were not spotted before take work."""
    cache, words = Cache(store.workspace, "spottings"), key_of("words", classifier.words)
    entries = store.entries(pieces)
    keys = {name: key_of("spottings", words, entry.key) for name, entry in entries.items()}
    missing = [(keys[name], entry) for name, entry in entries.items() if cache.read(keys[name]) is None]
    finished = run_tasks(partial(_spot, classifier, store.spec, cache), missing, workers, "Spotting words")
    failures = [result.reason for _, result in finished if isinstance(result, Failure)]
    found = {name: [Spotting(*row) for row in cache.read(key) or ()] for name, key in keys.items()}
    write_spottings(store.workspace, pieces, found)
    total, place = counted(sum(map(len, found.values())), "spotting"), store.workspace.shown(FILE)
    lines = (f"{total} in {place}, which `sslsdata segment-corpus` will use.", *failures[:1])
    return Outcome(lines, len(failures), {"spottings": len(missing) - len(failures)})


def _spot(classifier: Classifier, spec: FeatureSpec, cache: Cache, task: tuple[str, Entry], device: Device) -> None:
    key, entry = task
    cache.write(key, classifier.spot(entry.read(), spec))
