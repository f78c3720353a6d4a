"""What a format is given to write. Features are read from the workspace one pair at a time."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sslsdata.alignment.labels import rows_within
from sslsdata.errors import BadFileError, UsageError
from sslsdata.exports.options import FORMATS, ExportOptions
from sslsdata.exports.selection import Item, Part, require_same_features
from sslsdata.messages import track
from sslsdata.records import FRAMES_PER_SECOND, PAIR_ORIGIN, SPLITS, Pair, Rejection, Span, grouped
from sslsdata.store.features import IMPORTED, current_features, describe_features
from sslsdata.store.shards import Entry, read_index
from sslsdata.store.signs import Segments, require_current_source, tokens_folder
from sslsdata.store.workspace import Workspace
from sslsdata.video.cut import FrameSize

_NOT_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# The columns that are not text.
_TYPES = dict.fromkeys(("start", "end", "confidence", "section_start", "video_length"), pa.float64())
_TYPES |= {"index": pa.int32(), "frames": pa.int32(), "corrected": pa.bool_()}
# The Hub takes 10,000 files in a folder. Folders have numbers, since a name such as `train-station` makes a split.
_FILES_PER_FOLDER = 5000


@dataclass(frozen=True)
class Arrays:
    """`places` has, by pair id, a stored array and the pair's rows in it."""

    places: Mapping[str, tuple[Entry, slice]]
    description: str

    def read(self, pair: Pair) -> np.ndarray:
        """Rows by dimensions, as float32."""
        entry, rows = self.places[pair.id]
        return np.array(entry.mapped()[rows], np.float32, order="C")


def read_arrays(parts: Sequence[Part], *, tokens: bool, thorough: bool = False) -> tuple[Arrays, list[Rejection]]:
    """The features or sign tokens of the parts' items. Those that have none are left out, and get a rejection.

    A `thorough` check reads all shards first.
    """
    require_same_features(parts)
    places, failed = dict[str, tuple[Entry, slice]](), list[Rejection]()
    description = features = describe_features(current_features(parts[0].workspace).spec)
    for part in (part for part in parts if part.items):
        workspace, store = part.workspace, current_features(part.workspace)
        if tokens:
            source = require_current_source(workspace)
            index = read_index(workspace, tokens_folder(workspace), thorough=thorough)
            own = {item.pair.id: (index[item.pair.id], slice(None)) for item in part.items if item.pair.id in index}
            description = f"sign tokens, each the mean over one segment of {features}. Tags are from {source}"
            lack = f"it has no tokens, or damaged ones. Run {workspace.command('tokenize-signs')}"
        else:
            stored = store.entries(part.pieces, thorough=thorough)
            own = {
                item.pair.id: (entry, rows_within(item.span, store.spec, entry.rows))
                for item in part.items
                if (entry := stored.get(item.piece.piece_id))
            }
            lack = f"it has no features, or damaged ones. {feature_remedy(workspace)}"
            if not own:
                raise UsageError(f"The features are damaged, or not of these videos. {feature_remedy(workspace)}.")
        places |= own
        failed += part.fail([None if item.pair.id in own else lack for item in part.items])
    return Arrays(places, description), failed


def feature_remedy(workspace: Workspace) -> str:
    """Each cut reads the corpus, and so imports its features again."""
    is_imported = current_features(workspace).spec.backbone == IMPORTED
    return f"Run {workspace.command('segment-corpus' if is_imported else 'extract-features')}"


def frame_count(span: Span, fps: float | None) -> int:
    return max(1, round(span.length * fps / FRAMES_PER_SECOND)) if fps else span.length


@dataclass(frozen=True)
class Contents:
    """Files are written below `folder`, and end up below `destination`.

    `media` has, by pair id, the clip, pose file or folder of frames, and for whole videos the file by its name.
    """

    folder: Path
    destination: Path
    options: ExportOptions
    parts: Sequence[Part]
    media: Mapping[str, Path]
    size: FrameSize | None
    arrays: Arrays | None
    signs: Mapping[str, Segments]
    about_signs: str

    @cached_property
    def items(self) -> list[Item]:
        return [item for part in self.parts for item in part.items]

    @cached_property
    def sources(self) -> dict[str, str]:
        """By pair id, the name of its part, in a merged export."""
        return {item.pair.id: part.name for part in self.parts if self.options.add for item in part.items}

    @cached_property
    def splits(self) -> dict[str, list[Item]]:
        """Those that have any pair."""
        groups = grouped((item.pair.split, item) for item in self.items)
        return {split: groups[split] for split in SPLITS if split in groups}

    def by_split(self) -> Iterator[tuple[str, Iterator[Item]]]:
        """Each split's pairs, with their progress shown."""
        return ((split, track(items, f"Writing {split}", len(items))) for split, items in self.splits.items())

    def by_video(self) -> Iterator[tuple[str, list[Item]]]:
        """Each video's pairs in order of time."""
        videos = grouped((item.pair.video, item) for item in self.items)
        for video in track(videos, "Writing files", len(videos)):
            yield video, sorted(videos[video], key=lambda item: (item.pair.start, item.pair.end))

    def metadata(self, item: Item) -> dict[str, Any]:
        """`source` is the workspace in a merged export, and else the video. Hugging Face calls the clip `video`."""
        pair, sentence = item.pair, item.sentence
        return {
            "id": pair.id,
            "text": pair.text,
            "source": self.sources.get(pair.id, pair.video),
            "source_video": pair.video,
            **{name: getattr(pair, name) for name in ("index", "start", "end")},
            "frames": frame_count(item.span, self.options.fps),
            "confidence": pair.confidence,
            "corrected": pair.corrected,
            "sentence_id": sentence.id,
            **{name: getattr(sentence, name) for name in ("official_split", "signer", "gloss")},
            **{name: getattr(pair, name) for name in ("caption_kind", "duplicate_of", *PAIR_ORIGIN)},
            "section_start": item.piece.origin.section_start,
        }

    def place(self, item: Item, folder: str, number: int | None = None) -> str:
        """Puts the pair's file into a folder, or by its `number` into a subfolder. Gives its path in the export."""
        path, own = self.media[item.pair.id], "" if number is None else f"/{number // _FILES_PER_FOLDER:03d}"
        (target := self.folder / f"{folder}{own}").mkdir(parents=True, exist_ok=True)
        name = item.pair.id + path.suffix
        path.rename(target / name) if path.is_relative_to(self.folder) else shutil.copyfile(path, target / name)
        return f"{folder}{own}/{name}"


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """As Parquet, since `datasets` guesses the types of JSON, and refuses splits for which it guesses differently."""
    path.parent.mkdir(exist_ok=True)
    schema = pa.schema({name: _TYPES.get(name, pa.string()) for name in rows[0]})
    pq.write_table(pa.Table.from_pylist(rows, schema), path)


def write_metadata(contents: Contents) -> None:
    """For formats that have no place for it, or none that `datasets` can read, unless they have written their own."""
    kind = FORMATS[contents.options.format]
    for split, items in contents.splits.items() if kind.data_files.endswith(".parquet") else ():
        if not (path := contents.folder / kind.data_files.format(split)).exists():
            write_table(path, list(map(contents.metadata, items)))
    if not kind.holds_metadata:
        with (contents.folder / "metadata.jsonl").open("w", encoding="utf-8") as table:
            for item in contents.items:
                print(json.dumps(contents.metadata(item) | {"split": item.pair.split}), file=table)


def file_for_video(folder: Path, video: str, suffix: str) -> Path:
    """A file of the video's own name, in the subfolders that the name has."""
    path = folder / f"{video}{suffix}"
    if not path.resolve().is_relative_to(folder):
        raise BadFileError(f"the name {video!r} leads out of the export's folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def storable(text: str) -> str:
    """Without the control characters that XML forbids and that cut a table's cell short."""
    return _NOT_TEXT.sub(" ", text.replace("\r\n", "\n").replace("\r", "\n"))
