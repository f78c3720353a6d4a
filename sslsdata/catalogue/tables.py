"""The user's tables about videos: --splits and --provenance."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslsdata.captions.dates import iso_dates
from sslsdata.captions.notes import note
from sslsdata.captions.spreadsheets import intact, unguarded
from sslsdata.captions.tables import Columns, Row, read_table
from sslsdata.catalogue.lookup import ID_HEADINGS, URL_HEADINGS, VIDEO_HEADINGS, Videos
from sslsdata.corpora.folder.options import ChoiceOptions
from sslsdata.corpora.folder.origins import platform_id
from sslsdata.corpora.splits import SPLIT_SPELLINGS
from sslsdata.errors import BadFileError, UsageError
from sslsdata.records import Piece, normal_text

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
