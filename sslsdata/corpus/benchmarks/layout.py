"""What the public corpora share: finding their tables and videos from any level of their folders, and their rows."""

import itertools
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from sslsdata.corpus.captions.tables import FORMULA_ERRORS, Row
from sslsdata.corpus.contents import Measure
from sslsdata.corpus.folder.files import is_video
from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.records import Clip, Rejection, Sentence, Span
from sslsdata.video.folder import Entry, walk

_FRAME_FILE = re.compile(r"\d{3}(_keypoints)?\.(png|jpe?g|json)$")
_FRAME_FILES_THAT_END_A_LISTING = 8
NO_TIMES = Span(0, 0)


@dataclass(frozen=True)
class Layout:
    """A corpus as its makers distribute it. `top_folders`, `inner_folders` and `closed_folders` are patterns.

    `top_folders` lie directly in the corpus's own folder, and `inner_folders` anywhere within it.
    `closed_folders` hold one recording's frames each, and are never entered.
    """

    title: str
    expected_tables: str
    expected_videos: str
    top_folders: str
    inner_folders: str
    closed_folders: str = "openpose_output"

    def files(self, root: Path, pattern: str) -> list[Path]:
        """The files whose whole name fits the pattern, nearest first."""
        return self._search(root, lambda entry: re.fullmatch(pattern, entry.name, re.IGNORECASE) and entry.is_file())

    def tables(self, root: Path, stems: Mapping[str, str]) -> dict[str, Path]:
        """A file for each official stem that is there. A copy may have more to its name, or another suffix."""
        paths = self.files(root, rf"({'|'.join(map(re.escape, stems.values()))}).*\.(csv|tsv|txt)")
        return {
            key: _only_copy(copies, stem)
            for key, stem in stems.items()
            if (copies := [path for path in paths if path.name.lower().startswith(stem.lower())])
        }

    def recordings(self, root: Path, names: Collection[str], measure: Measure) -> Mapping[str, Clip | BadFileError]:
        """Each name's whole recording, or the reason why it cannot be used."""

        def is_recording(entry: Entry) -> object:
            if entry.name in names and entry.is_dir():
                return re.fullmatch(self.closed_folders, entry.name)
            return entry.name.rpartition(".")[0] in names and is_video(entry.name)

        # PHOENIX's tables name a subfolder `1`, which only some copies have.
        paths = reversed(self._search(root, is_recording))
        videos = {path.stem: path / "1" if (path / "1").is_dir() else path for path in paths}
        recordings = measure({name: videos.get(name) for name in names})
        if not videos and recordings and not any(isinstance(recording, Clip) for recording in recordings.values()):
            name, reason = next(iter(recordings.items()))
            raise UsageError(
                f"Found the tables of {self.title} but no recording to go with them ({name}: {reason}). "
                f"Looked in {root} and below it for {self.expected_videos}. "
                "Give a ROOT above both tables and videos, or --features DIR, or count the tables alone with --dry-run"
            )
        return recordings

    def not_found(self, root: Path) -> UsageError:
        return UsageError(
            f"{root} does not hold {self.title}: looked in it and below it for {self.expected_tables}. "
            "Give the folder that holds the corpus as ROOT"
        )

    def refuse_official_splits(self, splits: str | None, unit: str) -> None:
        if splits == "official":
            raise UsageError(
                f"The official splits of {self.title} are by sentence: one {unit} has sentences in train, dev and "
                "test, so a piece belongs to none. Leave --splits out. Exports use each sentence's official split"
            )

    def _search(self, root: Path, is_wanted: Callable[[Entry], object]) -> list[Path]:
        """Looks below the root, and then climbs out of it for as long as the layout names its folder."""
        if not root.exists():
            raise UsageError(f"{root} does not exist. Give the folder that holds {self.title} as ROOT")
        # Not resolved, since a link to a disk full of videos is to be climbed out of where it stands.
        levels = [Path(os.path.normpath(root.absolute() if root.is_dir() else root.absolute().parent))]
        while re.fullmatch(self.inner_folders, levels[-1].name):
            levels.append(levels[-1].parent)
        for level in [levels[-1].parent] if re.fullmatch(self.top_folders, levels[-1].name) else levels:
            below = walk(
                level, enter=lambda each: not re.fullmatch(self.closed_folders, each.name), scan=_unless_frames
            )
            if found := [Path(entry) for entry in below if is_wanted(entry)]:
                return found
        return []


def _only_copy(paths: list[Path], stem: str) -> Path:
    first, *others = [path for path in paths if path.stem.lower() == stem.lower()] or paths
    for other in others:
        if other.read_bytes() != first.read_bytes():
            raise UsageError(f"{first} and {other} are different copies of one table. Move one of them away")
    return first


def _unless_frames(folder: Path) -> list[Entry]:
    """A folder's entries, or none for a folder of frames, of which a corpus has millions."""
    with os.scandir(folder) as entries:
        first = list(itertools.islice(entries, _FRAME_FILES_THAT_END_A_LISTING))
        frames = sum(bool(_FRAME_FILE.search(entry.name)) for entry in first)
        return [] if frames == _FRAME_FILES_THAT_END_A_LISTING else [*first, *entries]


@dataclass(frozen=True, slots=True)
class Annotation:
    """A row of a table. `recording` names its video, `place` its table and line, and `fault` why it cannot be used.

    `span` is on the clock of the recording, and the last two flags say that a row is missing next to it.
    """

    id: str
    recording: str
    text: str
    place: str
    official_split: str | None
    span: Span = NO_TIMES
    signer: str | None = None
    gloss: str | None = None
    fault: str | None = None
    missing_before: bool = False
    missing_after: bool = False

    def with_times(self, row: Row) -> Self:
        try:
            return replace(self, span=Span.from_seconds(row.seconds("start"), row.seconds("end")))
        except BadFileError as error:
            return replace(self, fault=self.fault or str(error))

    def without(self, column: str, cell: str) -> Self:
        """With the fault that this cell has lost its name."""
        cause = "Spreadsheets destroy cells that start with '-', so take the table from the download again"
        return replace(self, fault=f"{column} is {cell!r}, which is not a name of this corpus. {cause}")

    def sentence(self, index: int, label: Span | None) -> Sentence:
        own = Sentence(self.text, index, self.id, label=label)
        return replace(own, official_split=self.official_split, signer=self.signer, gloss=self.gloss)

    def rejection(self, reason: str, *, failed: bool = False, code: Cause = Cause.BAD_ROW) -> Rejection:
        return Rejection(self.recording, self.text, f"{reason} ({self.place})", failed, code)


def restored_name(cell: str) -> str:
    """A name without the mark that a spreadsheet puts before a leading "-". Empty where it lost the name."""
    return "" if cell.startswith(FORMULA_ERRORS) else cell.lstrip("='")


def usable(rows: Sequence[Annotation], rejected: list[Rejection]) -> list[Annotation]:
    """The sound rows, once each. The others are added to `rejected`."""
    if not rows:
        raise UsageError("The corpus's tables have a header and no rows. Take them from the download again")
    sound: dict[str, Annotation] = {}
    for row in rows:
        if not row.text:
            rejected.append(row.rejection("the row has no sentence"))
        elif row.fault or row.text.startswith(FORMULA_ERRORS):
            rejected.append(row.rejection(row.fault or "a spreadsheet took the sentence for a formula", failed=True))
        elif (first := sound.setdefault(row.id, row)) is not row:
            differs = replace(row, place=first.place) != first
            reason = f"{first.place} has the same name and other content" if differs else f"it repeats {first.place}"
            rejected.append(row.rejection(reason, failed=differs))
    return list(sound.values())
