"""What a format is given to write. Features are read from the workspace one pair at a time."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sslsdata.alignment.labels import rows_within
from sslsdata.errors import BadFileError
from sslsdata.exports.selection import frames_of
from sslsdata.messages import track
from sslsdata.records import SPLITS, Pair, Piece, Sentence, Span
from sslsdata.store.corrections import Transcript
from sslsdata.store.features import IMPORTED, current_features, describe_features
from sslsdata.store.shards import Entry, read_index
from sslsdata.store.signs import Segments, require_current_source, tokens_folder
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True)
class Arrays:
    """`places` has, by pair id, a stored array and the pair's rows in it. `remedy` is for pairs that it lacks."""

    places: Mapping[str, tuple[Entry, slice]]
    description: str
    remedy: str

    def read(self, pair: Pair) -> np.ndarray:
        """Rows by dimensions, as float32."""
        entry, rows = self.places[pair.id]
        return np.array(entry.mapped()[rows], np.float32, order="C")


def pair_features(
    workspace: Workspace, pairs: Iterable[Pair], pieces: Iterable[Piece], *, thorough: bool = False
) -> Arrays:
    """A `thorough` check reads all shards first."""
    store = current_features(workspace)
    by_id = {piece.piece_id: piece for piece in pieces}
    stored = store.entries(by_id.values(), thorough=thorough)
    places = {}
    for pair in pairs:
        if entry := stored.get(pair.piece_id):
            places[pair.id] = entry, rows_within(pair.span_in(by_id[pair.piece_id]), store.spec, entry.rows)
    return Arrays(
        places, describe_features(store.spec), f"it has no features, or damaged ones. {feature_remedy(workspace)}"
    )


def feature_remedy(workspace: Workspace) -> str:
    """Each cut reads the corpus, and so imports its features again."""
    is_imported = current_features(workspace).spec.backbone == IMPORTED
    return f"Run `sslsdata {'segment-corpus' if is_imported else 'extract-features'}`"


def pair_tokens(workspace: Workspace, *, thorough: bool = False) -> Arrays:
    """Refuses tokens that are stale."""
    source, spec = require_current_source(workspace), current_features(workspace).spec
    index = read_index(workspace, tokens_folder(workspace), thorough=thorough)
    places = {name: (entry, slice(None)) for name, entry in index.items()}
    description = f"sign tokens, each the mean over one segment of {describe_features(spec)}. Tags are from {source}"
    return Arrays(places, description, "it has no tokens, or damaged ones. Run `sslsdata tokenize-signs`")


_NOT_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class Item:
    """A pair with its piece, and the caption that it came from, which is empty for an uncaptioned video."""

    pair: Pair
    piece: Piece
    sentence: Sentence

    @property
    def span(self) -> Span:
        return self.pair.span_in(self.piece)

    def metadata(self) -> dict[str, Any]:
        """The video is called `source`, since Hugging Face gives the name `video` to the clip."""
        pair, sentence = self.pair, self.sentence
        return {
            "id": pair.id,
            "text": pair.text,
            "source": pair.video,
            "index": pair.index,
            "start": pair.start,
            "end": pair.end,
            "frames": frames_of(pair),
            "confidence": pair.confidence,
            "corrected": pair.corrected,
            "sentence_id": sentence.id,
            "official_split": sentence.official_split,
            "signer": sentence.signer,
            "gloss": sentence.gloss,
            "caption_kind": pair.caption_kind,
            "duplicate_of": pair.duplicate_of,
            "source_id": pair.source_id,
            "url": pair.url,
            "channel": pair.channel,
            "date": pair.date,
            "licence": pair.licence,
        }


def items_of(pairs: Sequence[Pair], pieces: Sequence[Piece]) -> list[Item]:
    by_id = {piece.piece_id: piece for piece in pieces}
    sentences = {(piece.piece_id, sentence.index): sentence for piece in pieces for sentence in piece.sentences}
    return [
        Item(pair, by_id[pair.piece_id], sentences.get((pair.piece_id, pair.index)) or Sentence("", pair.index))
        for pair in pairs
    ]


@dataclass(frozen=True)
class Contents:
    """Files are written below `folder`, and end up below `destination`.

    `media` has, by pair id, the clip or the folder of pictures, and for whole videos the file by the video's name.
    """

    folder: Path
    destination: Path
    items: Sequence[Item]
    transcripts: Mapping[str, Transcript]
    media: Mapping[str, Path]
    arrays: Arrays | None = None
    signs: Mapping[str, Segments] | None = None

    def by_split(self) -> Iterator[tuple[str, list[Item]]]:
        for split in SPLITS:
            if items := [item for item in self.items if item.pair.split == split]:
                yield split, items

    def by_video(self) -> Iterator[tuple[str, list[Item]]]:
        """Each video's pairs in order of time."""
        videos = group_by_video(self.items)
        for video in track(videos, "Writing files", len(videos)):
            yield video, sorted(videos[video], key=lambda item: (item.pair.start, item.pair.end))


def write_metadata(contents: Contents) -> None:
    """For formats that have no place for it."""
    with (contents.folder / "metadata.jsonl").open("w", encoding="utf-8") as table:
        for item in contents.items:
            print(json.dumps(item.metadata() | {"split": item.pair.split}), file=table)


def group_by_video(items: Sequence[Item]) -> dict[str, list[Item]]:
    videos = defaultdict(list)
    for item in items:
        videos[item.pair.video].append(item)
    return videos


def file_for_video(folder: Path, video: str, suffix: str) -> Path:
    """A file of the video's own name, in the subfolders that the name has."""
    path = folder / f"{video}{suffix}"
    if not path.resolve().is_relative_to(folder):
        raise BadFileError(f"the name {video!r} leads out of the export's folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def with_progress(items: Sequence[Item], split: str) -> Iterator[Item]:
    return track(items, f"Writing {split}", len(items))


def storable(text: str) -> str:
    """Without the control characters that XML forbids and that cut a table's cell short."""
    return _NOT_TEXT.sub(" ", text.replace("\r\n", "\n").replace("\r", "\n"))
