"""The user's tables about videos: --splits and --provenance."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslsdata.captions.notes import note
from sslsdata.captions.spreadsheets import unguarded
from sslsdata.captions.tables import Columns, Row, read_table
from sslsdata.corpora.folder.files import VideoNames
from sslsdata.corpora.folder.origins import iso_date, platform_id
from sslsdata.corpora.splits import SPLIT_SPELLINGS
from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import Piece, normal_text
from sslsdata.store.recordings import Recording

_IDS = ("source_id", "video_id", "youtube_id", "yid", "id")
_VIDEO = {"video": ("video", "video_name", "video_file", "filename", "file", "path", *_IDS, "name", "url")}
_GROUPING = {
    "split": ("split", "set", "subset", "partition"),
    "group": ("group", "signer", "signer_id", "speaker", "programme", "program", "series", "channel"),
}
_ORIGIN = {
    "source_id": _IDS,
    "url": ("url", "webpage_url", "source_url", "link"),
    "channel": ("channel", "uploader"),
    "date": ("date", "upload_date"),
    "licence": ("licence", "license"),
}


@dataclass(frozen=True)
class Grouping:
    split: str | None = None
    group: str | None = None


class Videos:
    """Finds videos by their name as people write it, by a name that they had before, or by their id or URL."""

    def __init__(self, pieces: Sequence[Piece], known: Sequence[Recording], root: Path) -> None:
        self._by_id: dict[str | None, set[str]] = defaultdict(set)
        self._by_former_name: dict[str, set[str]] = defaultdict(set)
        by_digest = defaultdict(list)
        for piece in pieces:
            by_digest[piece.digests[:1]].append(piece.video)
            for name in (piece.origin.source_id, piece.origin.url, *(clip.name for clip in piece.clips)):
                self._by_id[name].add(piece.video)
        for old in known:
            for name in old.names:
                self._by_former_name[name].update(by_digest.get((old.digest,), ()))
        self._names = VideoNames((piece.video for piece in pieces), root)
        self._former_names = VideoNames(self._by_former_name, root)

    def named(self, cell: str) -> list[str]:
        if found := self._by_id.get(cell) or self._by_id.get(platform_id(cell) or ""):
            return sorted(found)
        name = cell.replace("\\", "/")
        if match := self._names.match(name, any_folder=True):
            if len(match.videos) > 1:
                raise BadFileError(f"{cell} fits several videos: {', '.join(match.videos[:5])}. Add the subfolder")
            return list(match.videos)
        former = self._former_names.match(name, any_folder=True)
        return sorted(self._by_former_name[former.videos[0]]) if former and len(former.videos) == 1 else []


def read_groupings(path: Path, videos: Videos) -> dict[str, Grouping]:
    found: dict[str, Grouping] = {}
    splits_of_groups: dict[str, str] = {}
    for video, row in _rows("--splits", path, _GROUPING, videos):
        place = f"--splits {path}, line {row.line}"
        split, group = SPLIT_SPELLINGS.get(row["split"].lower()), normal_text(row["group"]).casefold() or None
        if row["split"] and not split:
            raise UsageError(f"{place}: the split is {row['split']!r}, but must be train, dev or test.")
        if found.setdefault(video, Grouping(split, group)) != Grouping(split, group):
            raise UsageError(f"{place}: an earlier row gives {video} another split or group.")
        if split and group and splits_of_groups.setdefault(group, split) != split:
            raise UsageError(f"{place}: the group {row['group']} is in both {splits_of_groups[group]} and {split}.")
    return found


def with_provenance(pieces: Sequence[Piece], path: Path, videos: Videos) -> list[Piece]:
    """A cell that is filled takes the place of what info.json says."""
    found: dict[str, dict[str, str | None]] = defaultdict(dict)
    for video, row in _rows("--provenance", path, _ORIGIN, videos):
        cells: dict[str, str | None] = {name: normal_text(unguarded(row[name])) for name in _ORIGIN if row[name]}
        cells |= {"date": iso_date(row["date"])} if row["date"] else {}
        cells |= {"channel_id": None} if row["channel"] else {}
        if in_url := platform_id(row["source_id"] or row["url"]):
            cells["source_id"] = in_url
        if clash := next((name for name, cell in cells.items() if found[video].get(name, cell) != cell), None):
            raise UsageError(f"--provenance {path}, line {row.line}: an earlier row gives {video} another {clash}.")
        found[video] |= cells
    return [replace(piece, origin=replace(piece.origin, **found.get(piece.video, {}))) for piece in pieces]


def _rows(flag: str, path: Path, columns: Columns, videos: Videos) -> Iterator[tuple[str, Row]]:
    """Each row with each video that it names."""
    try:
        rows = [row for row in read_table(path, required=_VIDEO, optional=columns) if row["video"]]
        named = {cell: videos.named(unguarded(cell)) for cell in dict.fromkeys(row["video"] for row in rows)}
    except BadFileError as error:
        raise UsageError(f"{flag} {path}: {error}. To do without the table, give `{flag} none`.") from None
    if not any(named.values()):
        raise UsageError(
            f"{flag} {path} names none of the videos" + "".join(f", but {row['video']}" for row in rows[:1])
        )
    if len(rows[0].cells) == 1:
        wanted = ", ".join(spellings[0] for spellings in columns.values())
        raise UsageError(f"{flag} {path} has none of these columns: {wanted}.")
    if unknown := [cell for cell, found in named.items() if not found]:
        note(f"{len(unknown):,} of the videos in {path.name} are not in the corpus, such as", unknown[0])
    return ((video, row) for row in rows for video in named[row["video"]])
