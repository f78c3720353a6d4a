"""Formats for general readers, such as Hugging Face's: WebDataset, a folder of videos and a folder of poses."""

import json
import random
from itertools import chain, islice
from pathlib import Path
from typing import Any

from sslsdata.exports.contents import Contents, write_table
from sslsdata.exports.selection import Item
from sslsdata.store.shards import SHARD_BYTES

# Readers share out whole shards, so even small samples must give enough of them.
SAMPLES_PER_SHARD = 1000
FEWEST_SHARDS = 16
_BLANKS = {str: "", float: -1.0}


def write_videofolder(contents: Contents) -> None:
    """`SPLIT/metadata.parquet`, and the clips below it."""
    for split, items in contents.by_split():
        rows = [
            {"file_name": contents.place(item, split, number).removeprefix(f"{split}/")} | contents.metadata(item)
            for number, item in enumerate(items)
        ]
        write_table(contents.folder / split / "metadata.parquet", rows)


def write_pose(contents: Contents) -> None:
    """`SPLIT/metadata.jsonl`, and a `.pose` file for each pair beside it."""
    for split, items in contents.by_split():
        rows = [{"file_name": Path(contents.place(item, split)).name} | contents.metadata(item) for item in items]
        (contents.folder / split / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_webdataset(contents: Contents) -> None:
    """`SPLIT-NNNNNN.tar`, with `ID.mp4`, `ID.npy`, `ID.txt` and `ID.json` side by side."""
    from webdataset import TarWriter  # It imports torch.

    # `datasets` takes a field's type from a few samples. If they have null there, it refuses any later value.
    fields = (field for item in contents.items for field in contents.metadata(item).items())
    blanks = {name: _BLANKS.get(type(value)) for name, value in fields if value is not None}
    # A reader shuffles only within its buffer, which one long video would fill.
    random.Random(0).shuffle(contents.splits.get("train", []))
    for split, items in contents.by_split():
        most = min(SAMPLES_PER_SHARD, max(1, len(contents.splits[split]) // FEWEST_SHARDS))
        for number, first in enumerate(items):
            path = contents.folder / f"{split}-{number:06d}.tar"
            # With a time of zero, equal samples give equal tars.
            with path.open("wb") as file, TarWriter(file, mtime=0) as tar:
                for item in chain([first], islice(items, most - 1)):
                    tar.write(_sample(item, contents, blanks))
                    if file.tell() >= SHARD_BYTES:
                        break


def _sample(item: Item, contents: Contents, blanks: dict[str, Any]) -> dict[str, Any]:
    pair = item.pair
    metadata = {name: blanks.get(name) if value is None else value for name, value in contents.metadata(item).items()}
    sample: dict[str, Any] = {"__key__": pair.id, "txt": pair.text, "json": metadata}
    if clip := contents.media.get(pair.id):
        sample["mp4"] = clip.read_bytes()
        if clip.is_relative_to(contents.folder):
            clip.unlink()
    if contents.arrays:
        sample["npy"] = contents.arrays.read(pair)
    if contents.signs:
        edges = contents.signs[pair.id].edges
        sample["json"]["sign_edges"] = (edges - edges[0]).tolist()
    return sample
