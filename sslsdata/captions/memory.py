"""Keeps the sentences of caption files between runs, since finding them takes longer than all else in an idle run."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Protocol

import msgspec

from sslsdata.captions.cues import Cue
from sslsdata.captions.notes import note, taking_notes

Settings = ParamSpec("Settings")
Reader = Callable[Concatenate[Path, Settings], list[Cue]]


class Shelf(Protocol):
    """The workspace's cache, which this package may not import."""

    def read(self, key: str) -> Any: ...
    def write(self, key: str, value: object) -> None: ...


class _Reading(msgspec.Struct):
    cues: list[Cue]
    notes: list[tuple[str, str]]


_shelf: ContextVar[Shelf | None] = ContextVar("shelf", default=None)


@contextmanager
def remembering(shelf: Shelf | None) -> Iterator[None]:
    token = _shelf.set(shelf)
    try:
        yield
    finally:
        _shelf.reset(token)


def remembered(read: Reader[Settings]) -> Reader[Settings]:
    """Within `remembering`, a file is parsed once for its content and the settings. A failure is never kept."""

    @wraps(read)
    def recall(path: Path, /, *arguments: Settings.args, **settings: Settings.kwargs) -> list[Cue]:
        shelf = _shelf.get()
        if not shelf or not (key := _key(path, arguments, settings)):
            return read(path, *arguments, **settings)
        if stored := shelf.read(key):
            reading = msgspec.convert(stored, _Reading)
        else:
            with taking_notes() as notes:
                reading = _Reading(read(path, *arguments, **settings), notes.entries())
            if key == _key(path, arguments, settings):
                with suppress(OSError):  # Readers may lack the right to write.
                    shelf.write(key, msgspec.to_builtins(reading))
        for assumption, file in reading.notes:
            note(assumption, file)
        return reading.cues

    return recall


def _key(path: Path, *settings: object) -> str | None:
    """None for a file that cannot be read. The path counts, since messages and notes name it."""
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    except OSError:
        return None
    digest.update(ascii((_rules(), str(path), settings)).encode())
    return digest.hexdigest()[:32]


@cache
def _rules() -> str:
    """Changes with this package's code, so that no release meets the sentences of another."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()
