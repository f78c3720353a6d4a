"""Keeps what captions and info.json say between runs, since parsing them takes longer than all else in an idle run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, wraps
from pathlib import Path
from types import GenericAlias
from typing import TypeVar

from sslsdata.corpus.captions.text import note, taking_notes
from sslsdata.store.cache import Cache
from sslsdata.store.keys import digest_of, key_of
from sslsdata.store.sources import Stamp

Result = TypeVar("Result")

# A larger file is known by its size and dates, since even its digest would take too long.
_MOST_BYTES_HASHED = 50_000


_cache: ContextVar[Cache | None] = ContextVar("captions_cache", default=None)


@contextmanager
def remembering(store: Cache | None) -> Iterator[None]:
    token = _cache.set(store)
    try:
        yield
    finally:
        _cache.reset(token)


def remembered(read: Callable[..., Result]) -> Callable[..., Result]:
    """Within `remembering`, a file is parsed once for its content and the settings. A failure is never kept."""
    kind = GenericAlias(tuple, (read.__annotations__["return"], list[tuple[str, str]]))

    @wraps(read)
    def recall(path: Path, **settings: object) -> Result:
        if not (store := _cache.get()) or not (state := _state(path)):
            return read(path, **settings)
        # The path counts, since messages and notes name it.
        key = key_of(read.__name__, _code(), str(path), state, settings)
        if not (stored := replace(store, type=kind).read(key)):
            with taking_notes() as notes:
                stored = read(path, **settings), notes
            if _state(path) == state:
                store.write(key, stored)
        for assumption, file in stored[1]:
            note(assumption, file)
        return stored[0]

    return recall


def _state(path: Path) -> object:
    with suppress(OSError):  # The reader names the cause.
        return digest_of(path) if path.stat().st_size <= _MOST_BYTES_HASHED else Stamp.of(path)
    return None


@cache
def _code() -> str:
    """Changes with the readers' code, so that no release meets the sentences of another."""
    return key_of("code", [digest_of(path) for path in sorted(Path(__file__).parents[1].rglob("*.py"))])
