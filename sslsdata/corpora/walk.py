"""Going through a user's folders."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

OUTPUT_MARKERS = ("workspace.json", ".sslsdata-export")
_CLUTTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")

Entry = os.DirEntry[str]


def walk(
    top: Path,
    *,
    enter: Callable[[Entry], bool] = lambda folder: True,
    scan: Callable[[Path], Iterable[Entry]] = os.scandir,
    on_error: Callable[[Path, OSError], None] = lambda folder, error: None,
) -> Iterator[Entry]:
    """The files and folders below `top`, nearest first, without hidden ones and this tool's outputs.

    Links are followed last, so that a folder keeps its own name, and none leads above `top` or into a folder twice.
    """
    seen = set(top.resolve().parents)
    if (top / OUTPUT_MARKERS[0]).exists():
        seen.add(top.resolve() / "clips")
    waiting, links = deque([top]), deque[Path]()
    while waiting or links:
        folder = (waiting or links).popleft()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(scan(folder), key=lambda entry: entry.name)
        except OSError as error:
            on_error(folder, error)
            continue
        if folder != top and any(entry.name in OUTPUT_MARKERS for entry in entries):
            continue
        for entry in entries:
            if not entry.name.startswith((".", "~$")) and entry.name not in _CLUTTER:
                if is_folder(entry) and enter(entry):
                    (links if entry.is_symlink() else waiting).append(Path(entry))
                yield entry


def is_folder(entry: Entry) -> bool:
    """False for a link that cannot be followed, which is then reported when it is read as a file."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
