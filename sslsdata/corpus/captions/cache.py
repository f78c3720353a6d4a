"""Keeps what captions and info.json say between runs, since parsing them takes longer than all else in an idle run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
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

_cache: ContextVar[Cache | None] = ContextVar("captions_cache", default=None)


@contextmanager
def remembering(store: Cache | None) -> Iterator[None]:
    token = _cache.set(store)
    try:
        yield
    finally:
        _cache.reset(token)


def remembered(read: Callable[..., Result]) -> Callable[..., Result]:
    """Within `remembering`, a file is parsed once for its size, its dates and the settings. A failure is never kept."""
    kind = GenericAlias(tuple, (read.__annotations__["return"], list[tuple[str, str]]))

    @wraps(read)
    def recall(path: Path, **settings: object) -> Result:
        if not (store := _cache.get()) or not (state := Stamp.of(path)):
            return read(path, **settings)
        key = key_of(read.__name__, code_key(), state, settings)
        if not (stored := replace(store, type=kind).read(key)):
            with taking_notes() as notes:
                stored = read(path, **settings), notes
            store.write(key, stored)
        for assumption, file in stored[1]:
            note(assumption, file)
        return stored[0]

    return recall


@cache
def code_key() -> str:
    """Return a key that changes with the readers' code, so that no release meets the sentences of another."""
    return key_of("code", [digest_of(path) for path in sorted(Path(__file__).parents[1].rglob("*.py"))])
