"""The user's tables and lists about videos: --splits, --provenance and --exclude."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from sslsdata.corpus.captions.tables import (
    Columns,
    NoHeaderError,
    Row,
    intact,
    note_unmatched,
    read_sheets,
    read_table,
    unguarded,
)
from sslsdata.corpus.captions.text import note, standard_tag
from sslsdata.corpus.captions.times import iso_dates
from sslsdata.corpus.folder.downloads import ids_in_name, may_be_youtube_id, platform_id
from sslsdata.corpus.folder.files import VideoNames, is_video
from sslsdata.corpus.footage.fingerprints import Fingerprints, footage_key
from sslsdata.corpus.footage.overlaps import Footage, uncropped
from sslsdata.corpus.footage.splits import SPLIT_SPELLINGS
from sslsdata.corpus.options import BuildOptions, ChoiceOptions, ReadingOptions
from sslsdata.errors import BadFileError, UsageError, blaming
from sslsdata.messages import some_of
from sslsdata.records import DIGEST_ID_LENGTH, Piece, Span, normal_text, sign_language_code
from sslsdata.runner.workers import Workers
from sslsdata.store.cache import Cache
from sslsdata.store.files import read_json, write_text
from sslsdata.store.keys import digest_of, key_of
from sslsdata.store.pieces import Recording, read_pieces, read_recordings
from sslsdata.store.rejected import surviving_rejected
from sslsdata.store.workspace import Workspace, moved

ID_HEADINGS = ("source_id", "video_id", "youtube_id", "yid")
URL_HEADINGS = ("url", "webpage_url", "video_url", "source_url", "link")
# The surest first. Titles repeat, and a plain `id` may only number the rows.
VIDEO_HEADINGS = (
    *("video", "video_name", "video_file", "filename", "file", "path"),
    *(*ID_HEADINGS, "name", *URL_HEADINGS, "title", "id"),
)


def as_recording(piece: Piece) -> Recording:
    """A piece as it is now. One from before there were recordings has ids that are made from its name."""
    return Recording(
        id=piece.recording or piece.piece_id,
        piece_id=piece.piece_id,
        names=(piece.video,),
        ids=tuple(clip.name for clip in piece.clips if clip.name != piece.video),
        digest=next(iter(piece.digests), ""),
        frames=piece.frames,
        captions=key_of("captions", piece.texts),
        footage=footage_key(piece),
        origin=piece.origin,
        split=piece.split,
    )


def has_lost_whole_view(known: Iterable[Recording], pieces: Sequence[Piece]) -> bool:
    """Whether a file that was seen uncropped has gone, so that only whole views of cropped pieces can find it again."""
    present = {digest for piece in pieces for digest in piece.digests}
    lost = (each for each in known if each.digest not in present)
    return any(each.footage == key_of("footage", [(each.digest, Span(0, each.frames), None)]) for each in lost)


class Videos:
    """Finds videos by an id, URL or name that they have or had, as people write it.

    Each is given with the key under which it is to be found. `known` are those of earlier runs, which may be away.
    """

    def __init__(self, videos: Iterable[tuple[str, Recording]], root: Path, known: Sequence[Recording] = ()) -> None:
        self._videos, self._root, self._known = list(videos), root, known

    @classmethod
    def of(cls, workspace: Workspace, pieces: Iterable[Piece]) -> "Videos":
        """A workspace's pieces, under the names of their videos."""
        known = {each.id: each for each in read_recordings(workspace)}
        videos = ((piece.video, known.get(piece.recording or "") or as_recording(piece)) for piece in pieces)
        return cls(videos, corpus_options(workspace).root)

    @cached_property
    def _by_id(self) -> list[dict[str | None, set[str]]]:
        present = (
            (name, key)
            for key, each in self._videos
            for name in filter(None, (each.origin.source_id, each.origin.url, each.digest[:DIGEST_ID_LENGTH]))
        )
        return [_index(present), _index((name, key) for key, each in self._videos for name in each.ids)]

    @cached_property
    def _by_id_in_name(self) -> dict[str | None, set[str]]:
        return _index((part, key) for key, each in self._videos for name in each.names for part in ids_in_name(name))

    @cached_property
    def _by_name(self) -> list[tuple[VideoNames, Mapping[str, set[str]]]]:
        present = _index((each.names[-1], key) for key, each in self._videos)
        former = _index((name, key) for key, each in self._videos for name in each.names[:-1])
        return [(VideoNames(keys, self._root), keys) for keys in (present, former)]

    def named(self, cell: str) -> list[str]:
        """The likeliest meaning. Several files may have one id, but a name must be that of one."""
        for index in self._by_id:
            if found := index.get(cell) or index.get(platform_id(cell)):
                return sorted(found)
        _, found = min(self.with_name(cell), key=lambda each: each[0], default=(0, set()))
        if len(found) > 1:
            raise BadFileError(f"{cell} fits several videos: {some_of(sorted(found))}. Add the subfolder")
        return sorted(found or self._by_id_in_name.get(platform_id(cell) or cell, set()))

    def all_named(self, cell: str) -> set[str]:
        """Every meaning, for a list from which none may slip."""
        by_name = self.with_name(cell)
        closest = min((distance for distance, _ in by_name), default=0)
        found = self.with_id(cell).union(*(keys for distance, keys in by_name if distance == closest))
        return found or self._by_id_in_name.get(platform_id(cell) or cell, set())

    def may_come(self, cells: Iterable[str]) -> bool:
        """Whether these may name videos that are away, or that are yet to be added one by one."""
        known = Videos(((each.id, each) for each in self._known), self._root)
        return self._root.is_file() or any(map(known.all_named, cells))

    def with_id(self, cell: str) -> set[str]:
        """By any id that they have or had, and by a YouTube id anywhere in their names."""
        name = platform_id(cell) or cell
        indexes = [*self._by_id, self._by_id_in_name] if may_be_youtube_id(name) else self._by_id
        return {key for index in indexes for each in (cell, name) for key in index.get(each, ())}

    def with_name(self, cell: str) -> list[tuple[int, set[str]]]:
        """By their present names and by their former ones, with how closely those fit."""
        return [
            (match.distance, {key for name in match.videos for key in keys[name]})
            for names, keys in self._by_name
            if (match := names.match(cell.replace("\\", "/"), any_folder=True))
        ]


def _index(entries: Iterable[tuple[Any, str]]) -> dict[Any, set[str]]:
    index = defaultdict(set)
    for name, key in entries:
        index[name].add(key)
    return index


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
    "sign_language": ("sign_language", "signed_language"),
    "language": ("language", "spoken_language", "text_language"),
}
# No platform's ids are so short.
_ROW_NUMBER = re.compile(r"\d{1,5}(?:\.0)?")


class Grouping(NamedTuple):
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
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    rows = _rows("--provenance", path, _ORIGIN, videos, options)
    dates = iso_dates((unguarded(row["date"]) for _, row in rows), path.name)
    for video, row in rows:
        cells: dict[str, str | None] = {name: normal_text(unguarded(row[name])) for name in _ORIGIN if row[name]}
        cells |= {"date": dates[unguarded(row["date"])]} if row["date"] else {}
        cells |= {"channel_id": None} if row["channel"] else {}
        if _ROW_NUMBER.fullmatch(row["source_id"]) or _has_file_name_for_id(row, videos):
            del cells["source_id"]
        if in_url := platform_id(cells.get("source_id") or row["url"]):
            cells["source_id"] = in_url
        # A column `language` may well name the language that is signed.
        if (signed := sign_language_code(row["sign_language"] or row["language"])) or row["sign_language"]:
            if not signed:
                raise UsageError(
                    f"--provenance {path}, line {row.line}: {row['sign_language']!r} is not the ISO 639-3 code of a "
                    "sign language. Give one such as ase (American), bfi (British) or gsg (German)."
                )
            cells["sign_language"] = signed
        if cells.pop("language", None) and not sign_language_code(row["language"]):
            cells["language"] = standard_tag(row["language"])
        if clash := next((name for name, cell in cells.items() if found[video].get(name, cell) != cell), None):
            raise UsageError(f"--provenance {path}, line {row.line}: an earlier row gives {video} another {clash}.")
        found[video] |= cells
    return [replace(piece, origin=replace(piece.origin, **found.get(piece.video, {}))) for piece in pieces]


def _has_file_name_for_id(row: Row, videos: Videos) -> bool:
    """A column `id` or `video_id` often holds no more than the file's name, which a release must not give."""
    name = row["source_id"]
    is_backed = row["by source_id"] or name in row["url"] or name.isdigit() or may_be_youtube_id(name)
    return not is_backed and bool(videos.with_name(name))


def table_digests(options: ReadingOptions) -> dict[str, str]:
    tables = {"--splits": options.splits_table, "--provenance": options.provenance}
    return {flag: digest_of(path) for flag, path in tables.items() if path and path.is_file()}


def require_tables_as_read(workspace: Workspace, *flags: str) -> None:
    """For a command that cannot read the corpus again to see what an edit of these tables has changed."""
    held = workspace.record.tables
    for flag, digest in table_digests(corpus_options(workspace)).items():
        if flag in flags and held is not None and held.get(flag) != digest:
            raise UsageError(f"The table of {flag} has changed. Run {workspace.command('segment-corpus')} first.")


def _rows(flag: str, path: Path, columns: Columns, videos: Videos, options: ChoiceOptions) -> list[tuple[str, Row]]:
    """Each row with each video that it names."""
    naming = {f"by {heading}": (heading,) for heading in VIDEO_HEADINGS}
    try:
        rows = read_table(path, required={"video": VIDEO_HEADINGS}, optional={**columns, **naming}, **options.decoding)
        cells = _naming_cells(rows, list(naming), videos)
        named = {cell: videos.named(intact(cell)) for cell in dict.fromkeys(cells) if cell}
    except BadFileError as error:
        remedy = f"If the table has moved, give `{flag} NEW_PLACE`. " * (not path.exists())
        raise UsageError(f"{flag} {path}: {error}. {remedy}To do without it, give `{flag} none`.") from None
    if not rows:
        return []
    if not any(named.values()) and not videos.may_come(named):
        raise UsageError(f"{flag} {path} names none of the videos" + "".join(f", but {cell}" for cell in [*named][:1]))
    if rows[0].cells.keys().isdisjoint(columns):
        wanted = ", ".join(spellings[0] for spellings in columns.values())
        raise UsageError(f"{flag} {path} has none of these columns: {wanted}.")
    note_unmatched([cell for cell, found in named.items() if not found], path)
    return [(video, row) for row, cell in zip(rows, cells, strict=True) for video in named.get(cell, ())]


def _naming_cells(rows: Sequence[Row], columns: Sequence[str], videos: Videos) -> list[str]:
    """Each row's cell in the first column that names any video, or else its URL. Ids may be what the table gives."""
    filled = [(column, row[column]) for column in columns for row in rows if row[column]]
    best = next((column for column, cell in filled if videos.named(intact(cell))), filled[0][0] if filled else "")
    fallbacks = [f"by {heading}" for heading in (*URL_HEADINGS, *ID_HEADINGS)]
    return [next((row[column] for column in (best, *fallbacks) if row[column]), "") for row in rows]


EXCLUSIONS_FILE = "exclusions.json"
# A line of yt-dlp's --download-archive.
_ARCHIVE_LINE = re.compile(r"[a-z0-9:]+ ([\w-]{6,})")
# Format 2 stored this reason too.
_COPY_REASON = "a copy of a video that --exclude {} has"


@dataclass(frozen=True)
class Exclusion:
    """A list's `lines`, each with all the names that it may stand for, or a workspace's `ids` and `footage`.

    `root` is where the excluding workspace lay when `path` was read. `found` has the digests of the files that it has
    excluded so far. They stay out until a line is removed, even if their original can no longer be compared.
    """

    path: str
    root: str = ""
    lines: tuple[tuple[str, ...], ...] = ()
    ids: frozenset[str] = frozenset()
    footage: frozenset[str] = frozenset()
    found: frozenset[str] = frozenset()


def ids_of(recording: Recording) -> Iterator[str]:
    """What makes a video of another workspace this one, whatever its frames. Its name may hold an id."""
    yield from (recording.digest, *recording.encodings)
    yield from (f"name {each}" for each in ids_in_name(recording.names[-1]))
    if recording.origin.source_id:
        yield f"id {recording.origin.source_id}"


def ids_sought(recording: Recording) -> Iterator[str]:
    """Two names say nothing, since any folder may have its own `video1`."""
    yield from (recording.digest, *recording.encodings)
    yield from (f"id {each}" for each in (*ids_in_name(recording.names[-1]), *recording.ids))
    if source_id := recording.origin.source_id:
        yield from (f"id {source_id}", f"name {source_id}")


def stored_exclusions(workspace: Workspace) -> dict[Path, Exclusion]:
    """As they were last read. They have a file of their own, so that they outlast workspace.json and cache/."""
    stored = read_json(workspace.root / EXCLUSIONS_FILE, list[Exclusion]) or ()
    return {Path(moved(each.path, Path(each.root), workspace.root)): each for each in stored}


def corpus_options(workspace: Workspace) -> BuildOptions:
    """Those that the workspace remembers, or just its exclusions once workspace.json has been deleted."""
    held = workspace.recall("corpus", BuildOptions)
    return held or BuildOptions(corpus="folder", exclude=tuple(stored_exclusions(workspace)))


def without_moved_lists(workspace: Workspace, options: ReadingOptions, before: Sequence[Path]) -> tuple[Path, ...]:
    """A list that has gone is replaced by a new one that has its name and all its lines."""
    stored, new = stored_exclusions(workspace), {path.name: path for path in options.exclude if path not in before}

    def has_moved(old: Path) -> bool:
        if old.exists() or not (path := new.get(old.name)) or not path.exists():
            return False
        return path.is_dir() or set(stored.get(old, Exclusion("")).lines) <= set(_from_list(path, options).lines)

    return tuple(path for path in options.exclude if not has_moved(path))


def store_exclusions(workspace: Workspace, exclusions: Sequence[Exclusion]) -> None:
    here = [replace(each, root=str(workspace.root)) for each in exclusions]
    write_text(workspace.root / EXCLUSIONS_FILE, msgspec.json.encode(here, order="sorted").decode())


def read_exclusions(
    workspace: Workspace | None, options: ReadingOptions, workers: Workers | None = None, *, strict: bool = False
) -> list[Exclusion]:
    """One that has gone is taken as it was last read, unless `strict`. `workers` take the missing fingerprints."""
    found, stored = [], stored_exclusions(workspace) if workspace else {}
    for path in options.exclude:
        last = stored.get(path) or (_from_format_2(workspace, path) if workspace else Exclusion(""))
        if path.exists():
            now = _from_workspace(workspace, path, workers) if path.is_dir() else _from_list(path, options)
            # A video that the other workspace has lost stays excluded.
            kept = replace(now, ids=now.ids | last.ids, footage=now.footage | last.footage, found=last.found)
            removed = [cell for line in set(last.lines) - set(now.lines) for cell in line]
            known = read_recordings(workspace) if workspace and removed else []
            is_withdrawn = any(map(Videos(((each.id, each) for each in known), Path()).all_named, removed))
            found.append(now if is_withdrawn else kept)
        elif last.path and not strict:
            note("Excluded as last read, and nothing is exported until it is back", path)
            found.append(replace(last, path=str(path)))
        else:
            raise UsageError(
                f"--exclude {path} does not exist, so there is no telling what it excludes. Put it back, or give "
                "`segment-corpus` its new place with --exclude. `--exclude none` withdraws all exclusions."
            )
    return found


def _from_format_2(workspace: Workspace, path: Path) -> Exclusion:
    """That format kept the last reading in cache/, and the copies that it found only among the rejected."""
    rows = (row for stage in surviving_rejected(workspace).values() for row in stage)
    names = {row.video for row in rows if row.reason == _COPY_REASON.format(path.name)}
    found = frozenset(each.digest for each in read_recordings(workspace) if each.names[-1] in names)
    if not (old := Cache(workspace, "exclusions").read(key_of("exclusion", str(path)))):
        return Exclusion("", found=found)
    lines = () if path.exists() else tuple((name,) for name in old["names"])
    return Exclusion(str(path), "", lines, frozenset(old["marks"]), frozenset(old["footage"]), found)


class Excluded(NamedTuple):
    """By `footage_key`, why it is excluded. The frames of the `sources` are so wherever they appear.

    The others are copies, which may hold other footage too. `unmatched` are the lines that name nothing.
    """

    reasons: dict[str, str]
    sources: set[str]
    unmatched: list[str]


def excluded_footage(
    exclusion: Exclusion, recordings: Sequence[Recording], footage: Footage, root: Path, others: Sequence[Recording]
) -> Excluded:
    """The `recordings`, present or not, are excluded with all their copies.

    Namesakes among the `others`, which are of other workspaces, are not meant.
    """
    own, foreign = (Videos(((each.footage, each) for each in group), root) for group in (recordings, others))
    named, unmatched, every = set(exclusion.footage), [], [*recordings, *others]
    for line in exclusion.lines:
        # A small number beside a video's name only counts the rows.
        words = [cell for cell in line if not _ROW_NUMBER.fullmatch(cell)]
        keys = set().union(*map(own.all_named, words)) or set().union(*map(own.all_named, line))
        keys = keys.union(*map(foreign.with_id, words) if keys else map(foreign.all_named, line))
        named |= keys
        unmatched += [] if keys or any(cell.lower() in VIDEO_HEADINGS for cell in line) else [line[0]]
    named |= {each.footage for each in every if exclusion.ids and exclusion.ids & {*ids_sought(each)}}
    earlier = {each.footage for each in every if exclusion.found & {each.digest, *each.encodings}}
    frames, sources = footage.coverage(), set[str]()

    def is_shown(key: str) -> bool:
        return key in sources or frames.reaches(key, footage.span_of(key))

    for key in (*sorted(named), *sorted(earlier)):
        if key in named or not is_shown(key):
            frames.mark(key, footage.span_of(key))
            sources.add(key)
    # A compilation puts unrelated videos into one family.
    families, name = set(map(footage.family.get, named | earlier)), Path(exclusion.path).name
    copies = [key for key, family in footage.family.items() if family in families and is_shown(key)]
    reasons = dict.fromkeys(copies, _COPY_REASON.format(name)) | dict.fromkeys(named, f"excluded by --exclude {name}")
    return Excluded(reasons, sources, unmatched)


def _from_workspace(workspace: Workspace | None, path: Path, workers: Workers | None) -> Exclusion:
    other = Workspace.at(path)
    if other == workspace or not other.exists:
        what = "this workspace itself" if other == workspace else "a folder, but no workspace"
        raise UsageError(f"--exclude {other.shown()} is {what}. Give a file of ids or another workspace.")
    pieces = read_pieces(other)
    pieces += uncropped(pieces)
    recordings = [*map(as_recording, pieces), *(each for each in read_recordings(other) if each.split)]
    keys = frozenset(each.footage for each in recordings)
    if workspace:
        (store := Fingerprints(workspace)).borrow(other, keys)
        if workers:
            store.take(pieces, workers)
            for piece in [piece for piece in pieces if not store.has_coarse(footage_key(piece))][:1]:
                note("Some frames could not be read, so only ids and identical files are excluded for", piece.video)
    ids = {name for each in recordings for name in ids_of(each)} | {name for each in pieces for name in each.digests}
    return Exclusion(str(other.root), ids=frozenset(ids), footage=keys)


def _from_list(path: Path, options: ReadingOptions) -> Exclusion:
    lines: Iterable[Iterable[str]]
    with blaming(f"--exclude {path}"):
        try:
            rows = read_table(
                path, required={"video": ()}, optional=dict.fromkeys(VIDEO_HEADINGS, ()), **options.decoding
            )
            lines = (row.cells.values() for row in rows)
        except NoHeaderError:
            lines = map(_cells_of, "\n".join(read_sheets(path, **options.decoding).values()).splitlines())
        names = dict.fromkeys(tuple(dict.fromkeys(map(intact, filter(None, cells)))) for cells in lines)
    if not any(names):
        raise UsageError(
            f"--exclude {path} lists no video. Give one id, URL or name on each line. "
            "`--exclude none` withdraws all exclusions."
        )
    return Exclusion(str(path), lines=tuple(filter(None, names)))


def _cells_of(line: str) -> Iterator[str]:
    """Names have spaces and commas of their own, so the whole line counts, and so do its parts."""
    yield (line := re.sub(r"(?:^|\s)#\s.*", "", line).strip())
    yield from (cell.strip(" \"'") for cell in re.split(r"[,;\t|]|^\[(?=[\"'])|(?<=[\"'])\]$", line))
    yield from (word for word in re.split(r"[\s,;\"'\[\]]", line) if may_be_youtube_id(word) or "://" in word)
    # What follows a file's extension, or a # that is no number, is a remark.
    yield from (line[: gap.start()] for gap in re.finditer(r"[\s:#]", line) if is_video(line[: gap.start()]))
    yield re.split(r"\s#(?!\d)", line)[0].strip()
    if archived := _ARCHIVE_LINE.fullmatch(line):
        yield archived[1]
