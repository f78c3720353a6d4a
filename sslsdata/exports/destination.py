"""The folder of an export. Its marker lists the files that we wrote, and no other file is ever replaced.

A new export is built in a hidden folder inside it, so the last one stays whole until the new one is.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from operator import methodcaller
from pathlib import Path

from sslsdata.errors import UsageError
from sslsdata.messages import counted, some_of
from sslsdata.store.files import locking, remove_partials, write_text
from sslsdata.store.keys import digest_of

MARKER = ".sslsdata-export"
CARD = "README.md"
_UNFINISHED = ".sslsdata-unfinished"
_LOCK = ".sslsdata-lock"
_INCOMPLETE_CARD = "# This export is incomplete\n\nIt was stopped before its end. Run `sslsdata export` again.\n"

# By path below the folder, the digests that a file of ours may have: two while an export replaces another.
Listing = Mapping[str, Sequence[str]]
# What an export holds, which only its like may replace: the `request` for people to read, and a key of the `corpus`.
Selection = Mapping[str, str]


@contextmanager
def building(out: Path, selection: Selection, *, overwrite: bool) -> Iterator[Path]:
    """An empty folder to write to. If the block ends well, its files replace those of the last export in `out`."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. An export is a folder: name a new one.")
    was_there = out.exists()
    with locking(out / _LOCK, f"{out} is in use by another export. Name another folder."):
        try:
            yield from _building(out, selection, overwrite=overwrite)
        finally:
            with suppress(OSError):  # Windows removes the lock itself, and a folder with files stays.
                (out / _LOCK).unlink()
                if not was_there:
                    out.rmdir()


def _building(out: Path, selection: Selection, *, overwrite: bool) -> Iterator[Path]:
    ours, held = _read_marker(out)
    # This comes first, so that hours of work are not refused at their end.
    _require_unedited(out, ours)
    if held != selection and not overwrite and any((out / name).exists() for name in ours):
        is_alike = held.get("request") == selection["request"]
        what = "an export of another corpus" if is_alike else f"another export ({held.get('request', 'not recorded')})"
        raise UsageError(f"{out} holds {what}, which this one would erase. Name a new folder, or add --overwrite.")
    if not ours:
        _write_marker(out, selection, {}, complete=False)
    unfinished = out / _UNFINISHED
    shutil.rmtree(unfinished, ignore_errors=True)
    remove_partials(out)
    unfinished.mkdir()
    try:
        yield unfinished
        files = sorted(filter(Path.is_file, unfinished.rglob("*")))
        new = {path.relative_to(unfinished).as_posix(): [digest_of(path)] for path in files}
        _require_unedited(out, ours)
        _require_room(out, ours, new)
        _swap(out, selection, ours, new)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
        if {path.name for path in out.iterdir()} - {_LOCK} == {MARKER}:
            (out / MARKER).unlink()


def _read_marker(out: Path) -> tuple[Listing, Selection]:
    if not (out / MARKER).is_file():
        if any(path.name != _LOCK for path in out.iterdir()):
            raise UsageError(f"{out} holds files that sslsdata did not export. Name a new or empty folder.")
        return {}, {}
    try:
        marker = json.loads((out / MARKER).read_bytes())
        return dict(marker["files"]), dict(marker.get("selection", {}))
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{out / MARKER} is damaged, so the files there may be yours. Name a new folder.") from None


def _write_marker(out: Path, selection: Selection, files: Listing, *, complete: bool) -> None:
    write_text(out / MARKER, json.dumps({"complete": complete, "selection": selection, "files": files}))


def _require_unedited(out: Path, ours: Listing) -> None:
    if edited := [name for name in ours if (out / name).exists() and digest_of(out / name) not in ours[name]]:
        hint = " `sslsdata import-corrections` takes edited ELAN files back." * any(n.endswith(".eaf") for n in edited)
        raise UsageError(
            f"{out} has {counted(len(edited), 'file')} edited since the last export ({some_of(edited)}), "
            f"which a new one would replace. Name a new folder, or move them away.{hint}"
        )


def _require_room(out: Path, ours: Listing, new: Listing) -> None:
    folders = {parent.as_posix() for name in new for parent in Path(name).parents}
    in_the_way = [name for name in new if os.path.lexists(out / name)]
    in_the_way += [name for name in folders if (out / name).is_file()]
    if theirs := [name for name in in_the_way if name not in ours]:
        raise UsageError(
            f"The export would replace {counted(len(theirs), 'file')} in {out} that sslsdata did not write "
            f"({some_of(theirs)}). Name a new folder, or move them away."
        )


def _swap(out: Path, selection: Selection, ours: Listing, new: Listing) -> None:
    either = {name: [*ours.get(name, ()), *new.get(name, ())] for name in {*ours, *new}}
    either[CARD].append(hashlib.sha256(_INCOMPLETE_CARD.encode()).hexdigest())
    _write_marker(out, selection, either, complete=False)
    (out / CARD).write_bytes(_INCOMPLETE_CARD.encode())
    # Tables lie above the files that they list. They go first and come last, so none lists a file that is absent.
    depth = methodcaller("count", "/")
    for name in sorted(ours.keys() - {CARD}, key=depth):
        (out / name).unlink(missing_ok=True)
    for folder in sorted({parent for name in ours for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # It holds a file of the user's.
            (out / folder).rmdir()
    for name in [*sorted(new.keys() - {CARD}, key=depth, reverse=True), CARD]:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / _UNFINISHED / name).replace(out / name)
    _write_marker(out, selection, new, complete=True)
