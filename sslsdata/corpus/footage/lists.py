"""The user's tables and lists about videos: --splits, --provenance and --exclude."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from sslsdata.corpus.captions.tables import Columns, NoHeaderError, Row, intact, read_table, unguarded
from sslsdata.corpus.captions.text import note, read_text
from sslsdata.corpus.captions.times import iso_dates
from sslsdata.corpus.folder.files import VideoNames
from sslsdata.corpus.folder.origins import ids_in_name, may_be_youtube_id, platform_id
from sslsdata.corpus.footage.fingerprints import borrow_fingerprints, footage_key
from sslsdata.corpus.footage.splits import SPLIT_SPELLINGS
from sslsdata.corpus.options import ChoiceOptions, ReadingOptions
from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import DIGEST_ID_LENGTH, Piece, normal_text
from sslsdata.runner.workers import Workers
from sslsdata.store.cache import Cache
from sslsdata.store.keys import key_of
from sslsdata.store.pieces import Recording, read_pieces
from sslsdata.store.workspace import Workspace

ID_HEADINGS = ("source_id", "video_id", "youtube_id", "yid")
URL_HEADINGS = ("url", "webpage_url", "video_url", "source_url", "link")
# The surest first. Titles repeat, and a plain `id` may only number the rows.
VIDEO_HEADINGS = (
    *("video", "video_name", "video_file", "filename", "file", "path"),
    *(*ID_HEADINGS, "name", *URL_HEADINGS, "title", "id"),
)


@dataclass(frozen=True)
class Aliases:
    """All that a video goes by. Its `names` are those that it has had, the latest last."""

    names: tuple[str, ...]
    ids: tuple[str | None, ...]


def aliases_of(known: Piece | Recording) -> Aliases:
    ids = known.origin.source_id, known.origin.url
    if isinstance(known, Recording):
        return Aliases(known.names, (*ids, known.digest[:DIGEST_ID_LENGTH]))
    return Aliases((known.video,), (*ids, known.public_id, *(clip.name for clip in known.clips)))


class Videos:
    """Finds videos by their id or URL, or by a name that they have or had, as people write it.

    Each is given with the key under which it is to be found.
    """

    def __init__(self, videos: Iterable[tuple[str, Aliases]], root: Path) -> None:
        self._by_id: dict[str | None, set[str]] = defaultdict(set)
        self._by_id_in_name: dict[str, set[str]] = defaultdict(set)
        present: dict[str, set[str]] = defaultdict(set)
        former: dict[str, set[str]] = defaultdict(set)
        for key, aliases in videos:
            for name in filter(None, aliases.ids):
                self._by_id[name].add(key)
            for name in aliases.names:
                (present if name == aliases.names[-1] else former)[name].add(key)
                for part in ids_in_name(name):
                    self._by_id_in_name[part].add(key)
        self._by_name: list[tuple[VideoNames, Mapping[str, set[str]]]] = [
            (VideoNames(keys, root), keys) for keys in (present, former)
        ]

    def named(self, cell: str) -> list[str]:
        """The likeliest meaning. Several files may have one id, but a name must be that of one."""
        if found := self._with_id(cell):
            return sorted(found)
        _, found = min(self._with_name(cell), key=lambda each: each[0], default=(0, set()))
        if len(found) > 1:
            raise BadFileError(f"{cell} fits several videos: {', '.join(sorted(found)[:5])}. Add the subfolder")
        return sorted(found or self._with_id_in_name(cell))

    def all_named(self, cell: str) -> set[str]:
        """Every meaning, for a list from which none may slip."""
        found = self._with_id(cell).union(*(keys for _, keys in self._with_name(cell)))
        return found or self._with_id_in_name(cell)

    def _with_id(self, cell: str) -> set[str]:
        return self._by_id.get(cell) or self._by_id.get(platform_id(cell), set())

    def _with_name(self, cell: str) -> list[tuple[int, set[str]]]:
        """By their present names and by their former ones, with how closely those fit."""
        return [
            (match.distance, {key for name in match.videos for key in keys[name]})
            for names, keys in self._by_name
            if (match := names.match(cell.replace("\\", "/"), any_folder=True))
        ]

    def _with_id_in_name(self, cell: str) -> set[str]:
        return self._by_id_in_name.get(platform_id(cell) or cell, set())


_GROUPING = {
    "split": ("split", "set", "subset", "partition"),
    "group": ("group", "signer", "signer_id", "speaker", "programme", "program", "series", "channel"),
}
_ORIGIN = {
    "source_id": (*ID_HEADINGS, "id"),
    "url": URL_HEADINGS,
    "channel": ("channel", "uploader"),
    "date": ("date", "upload_date"),
    "licence": ("licence", "license"),
}


@dataclass(frozen=True)
class Grouping:
    split: str | None = None
    group: str | None = None


def read_groupings(path: Path, videos: Videos, options: ChoiceOptions) -> dict[str, Grouping]:
    found: dict[str, Grouping] = {}
    splits_of_groups: dict[str, str] = {}
    for video, row in _rows("--splits", path, _GROUPING, videos, options):
        place = f"--splits {path}, line {row.line}"
        split, group = SPLIT_SPELLINGS.get(row["split"].lower()), normal_text(row["group"]).casefold() or None
        if row["split"] and not split:
            raise UsageError(f"{place}: the split is {row['split']!r}, but must be train, dev or test.")
        if found.setdefault(video, Grouping(split, group)) != Grouping(split, group):
            raise UsageError(f"{place}: an earlier row gives {video} another split or group.")
        if split and group and splits_of_groups.setdefault(group, split) != split:
            raise UsageError(
                f"{place}: the group {row['group']} is in both {splits_of_groups[group]} and {split}. "
                "If it may be, give that column another heading."
            )
    return found


def with_provenance(pieces: Sequence[Piece], path: Path, videos: Videos, options: ChoiceOptions) -> list[Piece]:
    """A cell that is filled takes the place of what info.json says."""
    found: dict[str, dict[str, str | None]] = defaultdict(dict)
    rows = _rows("--provenance", path, _ORIGIN, videos, options)
    dates = iso_dates((unguarded(row["date"]) for _, row in rows), path.name)
    for video, row in rows:
        cells: dict[str, str | None] = {name: normal_text(unguarded(row[name])) for name in _ORIGIN if row[name]}
        cells |= {"date": dates[unguarded(row["date"])]} if row["date"] else {}
        cells |= {"channel_id": None} if row["channel"] else {}
        if in_url := platform_id(row["source_id"] or row["url"]):
            cells["source_id"] = in_url
        if clash := next((name for name, cell in cells.items() if found[video].get(name, cell) != cell), None):
            raise UsageError(f"--provenance {path}, line {row.line}: an earlier row gives {video} another {clash}.")
        found[video] |= cells
    return [replace(piece, origin=replace(piece.origin, **found.get(piece.video, {}))) for piece in pieces]


def _rows(flag: str, path: Path, columns: Columns, videos: Videos, options: ChoiceOptions) -> list[tuple[str, Row]]:
    """Each row with each video that it names."""
    naming = {f"by {heading}": (heading,) for heading in VIDEO_HEADINGS}
    try:
        rows = read_table(path, required={"video": VIDEO_HEADINGS}, optional={**columns, **naming}, **options.decoding)
        column, named = _naming_column(rows, list(naming), videos)
    except BadFileError as error:
        remedy = f"If the table has moved, give `{flag} NEW_PLACE`. " * (not path.exists())
        raise UsageError(f"{flag} {path}: {error}. {remedy}To do without it, give `{flag} none`.") from None
    if not any(named.values()):
        raise UsageError(f"{flag} {path} names none of the videos" + "".join(f", but {cell}" for cell in [*named][:1]))
    if rows[0].cells.keys().isdisjoint(columns):
        wanted = ", ".join(spellings[0] for spellings in columns.values())
        raise UsageError(f"{flag} {path} has none of these columns: {wanted}.")
    if unknown := [cell for cell, found in named.items() if not found]:
        note(f"{len(unknown):,} of the videos in {path.name} are not in the corpus, such as", unknown[0])
    return [(video, row) for row in rows for video in named.get(row[column], ())]


def _naming_column(rows: Sequence[Row], columns: Sequence[str], videos: Videos) -> tuple[str, dict[str, list[str]]]:
    """The first column that names any video, with the videos of each cell. Ids may be what the table is to give."""
    tried = []
    for column in columns:
        cells = dict.fromkeys(filter(None, (row[column] for row in rows)))
        tried.append((column, {cell: videos.named(intact(cell)) for cell in cells}))
        if any(tried[-1][1].values()):
            return tried[-1]
    return max(tried, key=lambda each: bool(each[1]))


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
        cache, key = Cache(workspace, "exclusions"), key_of("exclusion", str(path))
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
