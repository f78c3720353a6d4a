"""What the readers had to assume about a file, gathered for the summary of the run."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Notes:
    def __init__(self) -> None:
        self._files: dict[str, dict[str, None]] = {}

    def add(self, assumption: str, file: str) -> None:
        self._files.setdefault(assumption, {})[printable(file)] = None

    def entries(self) -> list[tuple[str, str]]:
        return [(assumption, file) for assumption, files in self._files.items() for file in files]

    def lines(self) -> tuple[str, ...]:
        return tuple(f"{assumption}: {', '.join(files)}" for assumption, files in self._files.items())


_taking: ContextVar[Notes | None] = ContextVar("notes", default=None)


@contextmanager
def taking_notes() -> Iterator[Notes]:
    token = _taking.set(notes := Notes())
    try:
        yield notes
    finally:
        _taking.reset(token)


def note(assumption: str, file: object) -> None:
    if notes := _taking.get():
        notes.add(assumption, str(file))


def printable(text: str) -> str:
    """Bytes of a file name that are not UTF-8 are written as escapes, since Parquet cannot hold them."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
