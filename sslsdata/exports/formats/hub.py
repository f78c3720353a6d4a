"""Formats for general readers, such as Hugging Face's: WebDataset, a folder of videos and a folder of poses."""

import json
import random
from contextlib import ExitStack
from typing import Any

from sslsdata.exports.contents import Contents, with_progress, write_table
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
            for number, item in enumerate(with_progress(items, split))
        ]
        write_table(contents.folder / split / "metadata.parquet", rows)


def write_pose(contents: Contents) -> None:
    """`SPLIT/metadata.jsonl`, and a `.pose` file for each pair beside it."""
    for split, items in contents.by_split():
        names = [contents.place(item, split).removeprefix(f"{split}/") for item in items]
        rows = ({"file_name": name} | contents.metadata(item) for name, item in zip(names, items, strict=True))
        (contents.folder / split / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_webdataset(contents: Contents) -> None:
    """`SPLIT-NNNNNN.tar`, with `ID.mp4`, `ID.npy`, `ID.txt` and `ID.json` side by side."""
    from webdataset import ShardWriter  # It imports torch.

    # `datasets` takes a field's type from a few samples. If they have null there, it refuses any later value.
    kinds = {
        name: type(value)
        for item in contents.items
        for name, value in contents.metadata(item).items()
        if value is not None
    }
    blanks = {name: _BLANKS.get(kind) for name, kind in kinds.items()}
    for split, items in contents.by_split():
        if split == "train":
            # A reader shuffles only within its buffer, which one long video would fill.
            random.Random(0).shuffle(items)
        # The writer would take a path for a URL. With a time of zero, equal samples give equal tars.
        with (
            ExitStack() as file,
            ShardWriter(
                f"{split}-%06d.tar",
                min(SAMPLES_PER_SHARD, max(1, len(items) // FEWEST_SHARDS)),
                SHARD_BYTES,
                verbose=0,
                mtime=0,
                opener=lambda name: file.enter_context((contents.folder / name).open("wb")),
                post=lambda name: file.close(),
            ) as shards,
        ):
            for item in with_progress(items, split):
                shards.write(_sample(item, contents, blanks))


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
