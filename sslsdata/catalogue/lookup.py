"""Which videos a cell of the user's table or list means."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sslsdata.corpora.folder.files import VideoNames
from sslsdata.corpora.folder.origins import ids_in_name, platform_id
from sslsdata.errors import BadFileError
from sslsdata.records import DIGEST_ID_LENGTH, Piece
from sslsdata.store.recordings import Recording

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
