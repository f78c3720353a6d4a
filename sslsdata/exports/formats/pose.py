"""pose-format: `SPLIT/metadata.jsonl`, and a `.pose` file for each pair beside it."""

import json

from sslsdata.exports.contents import Contents


def write(contents: Contents) -> None:
    for split, items in contents.by_split():
        (folder := contents.folder / split).mkdir()
        with (folder / "metadata.jsonl").open("w", encoding="utf-8") as table:
            for item in items:
                path = contents.media[item.pair.id].rename(folder / f"{item.pair.id}.pose")
                print(json.dumps({"file_name": path.name} | item.metadata()), file=table)
