"""WebDataset: `SPLIT-NNNNNN.tar`, with `ID.mp4`, `ID.npy`, `ID.txt` and `ID.json` side by side."""

import json
import random
import tarfile
from itertools import chain, islice

from sslsdata.export.contents import Contents, Item, with_progress
from sslsdata.store.shards import SHARD_BYTES, add_member, npy_bytes

# Readers share out whole shards, so even small samples must give enough of them.
SAMPLES_PER_SHARD = 1000


def write(contents: Contents) -> None:
    for split, items in contents.by_split():
        if split == "train":
            # A reader shuffles only within its buffer, which one long video would fill.
            random.Random(0).shuffle(items)
        remaining = with_progress(items, split)
        for number, first in enumerate(remaining):
            with tarfile.open(contents.folder / f"{split}-{number:06d}.tar", "w") as tar:
                for item in islice(chain([first], remaining), SAMPLES_PER_SHARD):
                    _add_sample(tar, item, contents)
                    if tar.offset >= SHARD_BYTES:
                        break


def _add_sample(tar: tarfile.TarFile, item: Item, contents: Contents) -> None:
    pair, metadata = item.pair, item.metadata()
    if clip := contents.media.get(pair.id):
        add_member(tar, f"{pair.id}.mp4", clip.read_bytes())
        if clip.is_relative_to(contents.folder):
            clip.unlink()
    if contents.arrays:
        add_member(tar, f"{pair.id}.npy", npy_bytes(contents.arrays.read(pair)))
    if contents.signs:
        edges = contents.signs[pair.id].edges
        metadata["sign_edges"] = (edges - edges[0]).tolist()
    add_member(tar, f"{pair.id}.txt", pair.text.encode())
    add_member(tar, f"{pair.id}.json", json.dumps(metadata).encode())
