"""The folder of an export. Its marker lists the files that we wrote, and no other file is ever replaced.

A new export is built in a hidden folder inside it, so the last one stays whole until the new one is.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from sslsdata.errors import UsageError
from sslsdata.messages import counted
from sslsdata.store.files import remove_partials, write_text
from sslsdata.store.keys import digest_of

MARKER = ".sslsdata-export"
CARD = "README.md"
_UNFINISHED = ".sslsdata-unfinished"
_LOCK = ".sslsdata-lock"
_INCOMPLETE_CARD = "# This export is incomplete\n\nIt was stopped before its end. Run `sslsdata export` again.\n"
_NAMES_SHOWN = 3

# By path below the folder, the digests that a file of ours may have: two while an export replaces another.
Listing = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Selection:
    """What an export holds: `request` is for people to read, and `corpus` is a key. Only its like may replace it."""

    request: str
    corpus: str


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    """Makes the folder, and removes it again if nothing was written."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. An export is a folder: name a new one.")
    was_there = out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / _LOCK, blocking=False).acquire()
    except Timeout:
        raise UsageError(f"{out} is in use by another export. Name another folder.") from None
    try:
        with lock:
            try:
                yield
            finally:
                with suppress(OSError):  # Windows removes it with the lock.
                    (out / _LOCK).unlink()
    finally:
        if not was_there and not any(out.iterdir()):
            out.rmdir()


@contextmanager
def building(out: Path, selection: Selection, *, overwrite: bool) -> Iterator[Path]:
    """An empty folder to write to. If the block ends well, its files replace those of the last export in `out`."""
    with _locked(out):
        yield from _building(out, selection, overwrite=overwrite)


def _building(out: Path, selection: Selection, *, overwrite: bool) -> Iterator[Path]:
    ours, held = _read_marker(out)
    # This comes first, so that hours of work are not refused at their end.
    checked = {name: _version(out / name) for name in ours}
    _require_unedited(out, ours, list(ours))
    if held != selection and not overwrite and any((out / name).exists() for name in ours):
        raise UsageError(
            f"{out} holds {_describe(held, selection)}, which this one would erase. "
            "Name a new folder, or add --overwrite."
        )
    if not ours:
        _write_marker(out, selection, {}, complete=False)
    unfinished = out / _UNFINISHED
    shutil.rmtree(unfinished, ignore_errors=True)
    remove_partials(out)
    unfinished.mkdir()
    try:
        yield unfinished
        new = {name: [digest_of(unfinished / name)] for name in _files(unfinished)}
        _require_unedited(out, ours, [name for name in ours if _version(out / name) != checked[name]])
        _require_room(out, ours, new)
        _swap(out, selection, ours, new)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
        if {path.name for path in out.iterdir()} - {_LOCK} == {MARKER}:
            (out / MARKER).unlink()


def _describe(held: Selection | None, wanted: Selection) -> str:
    if held is None:
        return "an export that does not record its selection"
    return "an export of another corpus" if held.request == wanted.request else f"another export ({held.request})"


def _read_marker(out: Path) -> tuple[Listing, Selection | None]:
    if not (out / MARKER).is_file():
        if any(path.name != _LOCK for path in out.iterdir()):
            raise UsageError(f"{out} holds files that sslsdata did not export. Name a new or empty folder.")
        return {}, None
    try:
        marker = json.loads((out / MARKER).read_bytes())
        return dict(marker["files"]), Selection(**marker["selection"]) if "selection" in marker else None
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{out / MARKER} is damaged, so the files there may be yours. Name a new folder.") from None


def _write_marker(out: Path, selection: Selection, files: Listing, *, complete: bool) -> None:
    write_text(out / MARKER, json.dumps({"complete": complete, "selection": asdict(selection), "files": files}))


def _version(path: Path) -> tuple[int, int] | None:
    return ((status := path.stat()).st_mtime_ns, status.st_size) if path.exists() else None


def _require_unedited(out: Path, ours: Listing, names: Sequence[str]) -> None:
    if edited := [name for name in names if (out / name).exists() and digest_of(out / name) not in ours[name]]:
        hint = " `sslsdata import-corrections` takes edited ELAN files back." * any(n.endswith(".eaf") for n in edited)
        raise UsageError(
            f"{out} has {counted(len(edited), 'file')} edited since the last export ({_some(edited)}), "
            f"which a new one would replace. Name a new folder, or move them away.{hint}"
        )


def _require_room(out: Path, ours: Listing, new: Listing) -> None:
    folders = {parent.as_posix() for name in new for parent in Path(name).parents}
    in_the_way = [name for name in new if os.path.lexists(out / name)]
    in_the_way += [name for name in folders if (out / name).is_file()]
    if theirs := [name for name in in_the_way if name not in ours]:
        raise UsageError(
            f"The export would replace {counted(len(theirs), 'file')} in {out} that sslsdata did not write "
            f"({_some(theirs)}). Name a new folder, or move them away."
        )


def _swap(out: Path, selection: Selection, ours: Listing, new: Listing) -> None:
    either = {name: [*ours.get(name, ()), *new.get(name, ())] for name in {*ours, *new}}
    either[CARD].append(hashlib.sha256(_INCOMPLETE_CARD.encode()).hexdigest())
    _write_marker(out, selection, either, complete=False)
    (out / CARD).write_bytes(_INCOMPLETE_CARD.encode())
    # Tables lie above the files that they list. They go first and come last, so none lists a file that is absent.
    for name in sorted(ours.keys() - {CARD}, key=_depth):
        (out / name).unlink(missing_ok=True)
    for folder in sorted({parent for name in ours for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # It holds a file of the user's.
            (out / folder).rmdir()
    for name in [*sorted(new.keys() - {CARD}, key=_depth, reverse=True), CARD]:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / _UNFINISHED / name).replace(out / name)
    _write_marker(out, selection, new, complete=True)


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _depth(name: str) -> int:
    return name.count("/")


def _some(names: Sequence[str]) -> str:
    return ", ".join(sorted(names)[:_NAMES_SHOWN]) + (" and more" if len(names) > _NAMES_SHOWN else "")
