"""Atomic writes, which give a file its final name only once it is whole, and locks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec

from sslsdata.errors import UsageError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` if the block ends well.

    A file that is not `durable` is whole after a kill, but perhaps not after a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # Two workers may do one task, when the first was wrongly thought dead.
    partial = path.with_name(f"{path.name}.{uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def read_json(path: str | Path, type: Any) -> Any:
    """None if the file is absent or damaged."""
    try:
        # A run reads several for each video, and making a Path takes as long as the reading.
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return msgspec.json.decode(file.read(), type=type)
    except (FileNotFoundError, ValueError):
        return None


@contextmanager
def locking(path: Path, refusal: str) -> Iterator[None]:
    """The system frees the lock when the process ends, however it ends."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path, blocking=False).acquire()
    except Timeout:
        raise UsageError(refusal) from None
    with lock:
        yield


def remove_partials(folder: Path) -> None:
    """Clears what a killed run left half written. Call it only while holding the workspace's lock."""
    for path in folder.glob(f"*.{'[0-9a-f]' * 8}{PARTIAL_SUFFIX}"):
        path.unlink()
