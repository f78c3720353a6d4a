"""What the public corpora share: finding their tables and videos from any level of their folders, and their rows."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslsdata.corpus.captions.tables import FORMULA_ERRORS
from sslsdata.corpus.contents import Measure
from sslsdata.errors import BadFileError, Cause, UsageError
from sslsdata.records import Clip, Rejection, Sentence, Span
from sslsdata.video.folder import Entry, walk
from sslsdata.video.timeline import VIDEO_SUFFIXES

MAX_FOLDERS = 50_000
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_FRAME_FILE = re.compile(r"\d{3}(_keypoints)?\.(png|jpe?g|json)$")
_FRAME_FILES_THAT_END_A_LISTING = 8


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


def find_files(root: Path, layout: Layout, pattern: str) -> list[Path]:
    """The files whose whole name fits the pattern, nearest first."""
    fits = re.compile(pattern, re.IGNORECASE).fullmatch
    for level in _levels(root, layout):
        if found := [Path(entry) for entry in _walk(level, layout) if fits(entry.name) and entry.is_file()]:
            return found
    return []


def find_tables(root: Path, layout: Layout, stems: Mapping[str, str]) -> dict[str, Path]:
    """One file for each of the official stems that is there. A copy may have more to its name, or another suffix."""
    starts = "|".join(map(re.escape, stems.values()))
    copies = defaultdict(list)
    for path in find_files(root, layout, rf"({starts}).*({'|'.join(map(re.escape, _TABLE_SUFFIXES))})"):
        copies[next(key for key, stem in stems.items() if path.name.lower().startswith(stem.lower()))].append(path)
    return {key: _only_copy(copies[key], stem) for key, stem in stems.items() if key in copies}


def no_tables(root: Path, layout: Layout) -> UsageError:
    return UsageError(
        f"{root} does not hold {layout.title}: looked in it and below it for {layout.expected_tables}. "
        "Give the folder that holds the corpus as ROOT"
    )


def measure_recordings(
    root: Path, layout: Layout, names: Collection[str], measure: Measure
) -> Mapping[str, Clip | BadFileError]:
    """Each name's whole recording, or the reason why it cannot be used."""
    videos = _find_videos(root, layout, set(names))
    recordings = measure({name: videos.get(name) for name in names})
    if not videos and recordings and not any(isinstance(recording, Clip) for recording in recordings.values()):
        name, reason = next(iter(recordings.items()))
        raise UsageError(
            f"Found the tables of {layout.title} but no recording to go with them ({name}: {reason}). "
            f"Looked in {root} and below it for {layout.expected_videos}. "
            "Give a ROOT above both tables and videos, or --features DIR, or count the tables alone with --dry-run"
        )
    return recordings


def _only_copy(paths: list[Path], stem: str) -> Path:
    first, *others = [path for path in paths if path.stem.lower() == stem.lower()] or paths
    for other in others:
        if other.read_bytes() != first.read_bytes():
            raise UsageError(f"{first} and {other} are different copies of one table. Move one of them away")
    return first


def _find_videos(root: Path, layout: Layout, names: set[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for level in _levels(root, layout):
        for entry in _walk(level, layout):
            stem, _, suffix = entry.name.rpartition(".")
            if stem in names and f".{suffix.lower()}" in VIDEO_SUFFIXES:
                found.setdefault(stem, Path(entry))
            elif entry.name in names and re.fullmatch(layout.closed_folders, entry.name) and entry.is_dir():
                # PHOENIX's tables name a subfolder `1`, which only some copies have.
                found.setdefault(entry.name, Path(entry, "1") if Path(entry, "1").is_dir() else Path(entry))
        if found:
            break
    return found


def _levels(root: Path, layout: Layout) -> list[Path]:
    """Where to search, in turn. Only folders that the layout names are climbed out of."""
    if not root.exists():
        raise UsageError(f"{root} does not exist. Give the folder that holds {layout.title} as ROOT")
    # Not resolved, since a link to a disk full of videos is to be climbed out of where it stands.
    folder = Path(os.path.normpath(root.absolute()))
    levels = [folder if folder.is_dir() else folder.parent]
    while True:
        if re.fullmatch(layout.top_folders, levels[-1].name):
            return [levels[-1].parent]
        if not re.fullmatch(layout.inner_folders, levels[-1].name):
            return levels
        levels.append(levels[-1].parent)


def _walk(top: Path, layout: Layout) -> Iterator[Entry]:
    folders = itertools.count(2)

    def enter(folder: Entry) -> bool:
        is_open = not re.fullmatch(layout.closed_folders, folder.name)
        if is_open and next(folders) > MAX_FOLDERS:
            raise UsageError(f"{top} holds over {MAX_FOLDERS:,} folders. Give the folder of {layout.title} itself")
        return is_open

    return walk(top, enter=enter, scan=_unless_frames)


def _unless_frames(folder: Path) -> list[Entry]:
    """A folder's entries, or none for a folder of frames, of which a corpus has millions."""
    with os.scandir(folder) as entries:
        first = list(itertools.islice(entries, _FRAME_FILES_THAT_END_A_LISTING))
        frames = sum(bool(_FRAME_FILE.search(entry.name)) for entry in first)
        return [] if frames == _FRAME_FILES_THAT_END_A_LISTING else [*first, *entries]


@dataclass(frozen=True, slots=True)
class Annotation:
    """`recording` names the row's video. `place` is its table and line, and `fault` why it cannot be used."""

    id: str
    recording: str
    text: str
    place: str
    official_split: str | None
    span: Span | None = None
    signer: str | None = None
    gloss: str | None = None
    fault: str | None = None

    def sentence(self, index: int, label: Span | None) -> Sentence:
        return Sentence(
            self.text,
            index,
            id=self.id,
            label=label,
            official_split=self.official_split,
            signer=self.signer,
            gloss=self.gloss,
        )

    def rejection(self, reason: str, *, failed: bool, code: Cause = Cause.BAD_ROW) -> Rejection:
        return Rejection(self.recording, self.text, f"{reason} ({self.place})", failed, code)


def restored_name(cell: str) -> str:
    """A name without the mark that a spreadsheet puts before a leading "-". Empty where it lost the name."""
    return "" if cell.startswith(FORMULA_ERRORS) else cell.lstrip("='")


def lost_cell(column: str, cell: str) -> str:
    return (
        f"{column} is {cell!r}, which is not a name of this corpus. Spreadsheets destroy cells that start with '-' "
        "unless the column is imported as text, so take the table from the download again"
    )


def usable(annotations: Sequence[Annotation], rejected: list[Rejection]) -> list[Annotation]:
    """The sound rows, once each. The others are added to `rejected`."""
    if not annotations:
        raise UsageError("The corpus's tables have a header and no rows. Take them from the download again")
    sound: dict[str, Annotation] = {}
    for annotation in annotations:
        if not annotation.text:
            rejected.append(annotation.rejection("the row has no sentence", failed=False))
        elif annotation.fault:
            rejected.append(annotation.rejection(annotation.fault, failed=True))
        elif annotation.text.startswith(FORMULA_ERRORS):
            rejected.append(annotation.rejection("a spreadsheet took the sentence for a formula", failed=True))
        elif (first := sound.get(annotation.id)) is None:
            sound[annotation.id] = annotation
        elif replace(annotation, place=first.place) == first:
            rejected.append(annotation.rejection(f"the row repeats {first.place}", failed=False))
        else:
            rejected.append(annotation.rejection(f"{first.place} has the same name and other content", failed=True))
    return list(sound.values())


def by_recording(rows: Iterable[Annotation]) -> dict[str, list[Annotation]]:
    recordings = defaultdict(list)
    for row in rows:
        recordings[row.recording].append(row)
    return dict(sorted(recordings.items()))


def unlabelled_spans(rows: Sequence[Annotation], sound: Sequence[Annotation]) -> dict[str, list[Span]]:
    """By recording, where there is signing whose row has times but cannot be used."""
    sound_ids = {row.id for row in sound}
    dropped = by_recording(row for row in rows if row.id not in sound_ids)
    return defaultdict(list, {name: [row.span for row in lost if row.span] for name, lost in dropped.items()})


def refuse_official_splits(splits: str | None, title: str, recording: str) -> None:
    if splits == "official":
        raise UsageError(
            f"The official splits of {title} are by sentence: one {recording} has sentences in train, dev and test, "
            "so a piece belongs to none of them. Leave --splits out. Exports use each sentence's official split"
        )
