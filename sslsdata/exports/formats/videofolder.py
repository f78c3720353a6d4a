"""Hugging Face's videofolder: `SPLIT/metadata.parquet`, and the clips below it.

The table is Parquet because `datasets` guesses the types of JSON, and refuses splits for which it guesses differently.
"""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq

from sslsdata.exports.contents import Contents, with_progress

# The Hub takes 10,000 files in a folder. Folders have numbers, since a name such as `train-station` makes a split.
CLIPS_PER_FOLDER = 5000
_SCHEMA = pa.schema(
    dict.fromkeys(("file_name", "id", "text", "source"), pa.string())
    | {"index": pa.int32(), "start": pa.float64(), "end": pa.float64(), "frames": pa.int32()}
    | {"confidence": pa.float64(), "corrected": pa.bool_()}
    | dict.fromkeys(("sentence_id", "official_split", "signer", "gloss", "caption_kind"), pa.string())
    | dict.fromkeys(("duplicate_of", "source_id", "url", "channel", "date", "licence"), pa.string())
)


def write(contents: Contents) -> None:
    for split, items in contents.by_split():
        rows = []
        for number, item in enumerate(with_progress(items, split)):
            name = f"{number // CLIPS_PER_FOLDER:03d}/{item.pair.id}.mp4"
            clip, path = contents.media[item.pair.id], contents.folder / split / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if clip.is_relative_to(contents.folder):
                clip.rename(path)
            else:
                shutil.copyfile(clip, path)
            rows.append({"file_name": name} | item.metadata())
        pq.write_table(pa.Table.from_pylist(rows, _SCHEMA), contents.folder / split / "metadata.parquet")
