"""--exclude: the videos of a list or of another workspace."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from sslsdata.captions.notes import note
from sslsdata.captions.spreadsheets import intact
from sslsdata.captions.tables import NoHeaderError, read_table
from sslsdata.captions.text import read_text
from sslsdata.catalogue.lookup import VIDEO_HEADINGS
from sslsdata.corpora.folder.origins import ids_in_name, may_be_youtube_id
from sslsdata.corpora.options import ReadingOptions
from sslsdata.errors import BadFileError, UsageError
from sslsdata.evidence.fingerprints import borrow_fingerprints
from sslsdata.records import Piece
from sslsdata.runner.workers import Workers
from sslsdata.store.cache import Cache
from sslsdata.store.fingerprints import footage_key
from sslsdata.store.keys import key_of
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace

# A line of yt-dlp's --download-archive.
_ARCHIVE_LINE = re.compile(r"[a-z0-9:]+ ([\w-]{6,})")


@dataclass(frozen=True)
class Exclusion:
    """`names` are ids, URLs and names from a list. `marks` and `footage` describe a workspace's videos."""

    source: str
    names: frozenset[str] = frozenset()
    marks: frozenset[str] = frozenset()
    footage: frozenset[str] = frozenset()


def marks_of(piece: Piece) -> Iterator[str]:
    """What makes a video of another workspace this one, whatever its pictures. Its name may hold an id."""
    yield from piece.digests
    yield from (f"name {each}" for each in ids_in_name(piece.video))
    if piece.origin.source_id:
        yield f"id {piece.origin.source_id}"


def marks_sought(piece: Piece) -> Iterator[str]:
    """Two names say nothing, since any folder may have its own `video1`."""
    yield from piece.digests
    yield from (f"id {each}" for each in ids_in_name(piece.video))
    if source_id := piece.origin.source_id:
        yield from (f"id {source_id}", f"name {source_id}")


def read_exclusions(workspace: Workspace | None, options: ReadingOptions, workers: Workers | None) -> list[Exclusion]:
    """One that has gone is taken as it was last read. `workers` take the fingerprints that are missing."""
    found = []
    for path in map(Path, options.exclude):
        cache, key = workspace and Cache(workspace, "exclusions"), key_of("exclusion", str(path))
        stored = cache.read(key) if cache else None
        if not path.exists():
            if not stored:
                raise UsageError(
                    f"--exclude {path} does not exist. Give a file of ids or a workspace. "
                    "`--exclude none` forgets the earlier ones."
                )
            note("Excluded as last read, since it has gone", path)
            found.append(msgspec.convert(stored, Exclusion))
            continue
        other = Workspace.at(path) if path.is_dir() else None
        found.append(_from_workspace(workspace, other, workers) if other else _from_list(path, options))
        if cache and (fresh := msgspec.to_builtins(found[-1], order="sorted")) != stored:
            with suppress(OSError):  # Readers may lack the right to write.
                cache.write(key, fresh)
    return found


def _from_workspace(workspace: Workspace | None, other: Workspace, workers: Workers | None) -> Exclusion:
    if other == workspace or not other.exists:
        what = "this workspace itself" if other == workspace else "a folder, but no workspace"
        raise UsageError(f"--exclude {other.shown()} is {what}. Give a file of ids or another workspace.")
    pieces = read_pieces(other)
    if workspace and workers and (unseen := borrow_fingerprints(workspace, other, pieces, workers)):
        note("Some pictures could not be read, so only ids and identical files are excluded for", unseen[0].video)
    marks = frozenset(mark for piece in pieces for mark in marks_of(piece))
    return Exclusion(other.root.name, marks=marks, footage=frozenset(map(footage_key, pieces)))


def _from_list(path: Path, options: ReadingOptions) -> Exclusion:
    try:
        try:
            columns = dict.fromkeys(VIDEO_HEADINGS, ())
            rows = read_table(path, required={"video": VIDEO_HEADINGS}, optional=columns, **options.decoding)
            cells = [cell for row in rows for cell in row.cells.values()]
        except NoHeaderError:
            cells = [cell for line in read_text(path, **options.decoding).split("\n") for cell in _cells_of(line)]
        names = frozenset(map(intact, filter(None, cells)))
    except BadFileError as error:
        raise UsageError(f"--exclude {path}: {error}.") from None
    if not names:
        raise UsageError(f"--exclude {path} lists no video. Give one id, URL or name on each line.")
    return Exclusion(path.name, names=names)


def _cells_of(line: str) -> Iterator[str]:
    """Names have spaces and commas of their own, so the whole line counts, and so do its parts."""
    yield (line := re.sub(r"(?:^|\s)#\s.*", "", line).strip())
    yield from (cell.strip(" \"'") for cell in re.split(r"[,;\t|]|^\[(?=[\"'])|(?<=[\"'])\]$", line))
    yield from (word for word in re.split(r"[\s,;\"'\[\]]", line) if may_be_youtube_id(word) or "://" in word)
    if archived := _ARCHIVE_LINE.fullmatch(line):
        yield archived[1]
