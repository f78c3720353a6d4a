"""Keeps what captions and info.json say between runs, since parsing them takes longer than all else in an idle run."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import msgspec

from sslsdata.corpus.captions.text import note, taking_notes
from sslsdata.store.cache import Cache

Settings = ParamSpec("Settings")
Result = TypeVar("Result")
Reader = Callable[Concatenate[Path, Settings], Result]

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


def remembered(kind: type[Result]) -> Callable[[Reader[Settings, Result]], Reader[Settings, Result]]:
    """Within `remembering`, a file is parsed once for its content and the settings. A failure is never kept."""

    def wrap(read: Reader[Settings, Result]) -> Reader[Settings, Result]:
        @wraps(read)
        def recall(path: Path, /, *arguments: Settings.args, **settings: Settings.kwargs) -> Result:
            store, call = _cache.get(), (read.__name__, getattr(kind, "__struct_fields__", None), arguments, settings)
            if not store or not (key := _key(path, call)):
                return read(path, *arguments, **settings)
            if stored := store.read(key):
                result, assumed = msgspec.convert(stored["result"], kind), stored["notes"]
            else:
                with taking_notes() as notes:
                    result, assumed = read(path, *arguments, **settings), notes.entries()
                if key == _key(path, call):
                    store.write(key, {"result": result, "notes": assumed})
            for assumption, file in assumed:
                note(assumption, file)
            return result

        return recall

    return wrap


def _key(path: Path, call: object) -> str | None:
    """None for a file that cannot be read. The path counts, since messages and notes name it."""
    try:
        state = path.stat()
        dates = f"{state.st_size} {state.st_mtime_ns} {state.st_ctime_ns}".encode()
        content = dates if state.st_size > _MOST_BYTES_HASHED else path.read_bytes()
    except OSError:
        return None
    return hashlib.sha256(content + ascii((_rules(), str(path), call)).encode()).hexdigest()[:32]


@cache
def _rules() -> str:
    """Changes with this package's code, so that no release meets the sentences of another."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()
