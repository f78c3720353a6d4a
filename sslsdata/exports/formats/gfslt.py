"""GFSLT-VLP: `labels.SPLIT`, a pickled dict by name, and each pair's pictures in `frames/SPLIT/ID/`."""

from typing import Any

from sslsdata.exports.contents import Contents, Item, with_progress
from sslsdata.exports.formats.trainers import split_files, write_pickle, write_settings


def write(contents: Contents) -> None:
    for split, items in contents.by_split():
        (contents.folder / "frames" / split).mkdir(parents=True)
        entries = (_place(item, split, contents) for item in with_progress(items, split))
        write_pickle(contents.folder / f"labels.{split}", dict, entries)
    labels = split_files(contents, "labels.{}")
    data = {f"{split}_label_path": name and str(contents.destination / name) for split, name in labels.items()}
    # The loader joins paths as strings.
    write_settings(contents, "zhoubenjia/GFSLT-VLP", {"data": data | {"img_path": f"{contents.destination}/frames/"}})


def _place(item: Item, split: str, contents: Contents) -> tuple[str, dict[str, Any]]:
    name = f"{split}/{item.pair.id}"
    folder = contents.media[item.pair.id].rename(contents.folder / "frames" / name)
    paths = sorted(f"{name}/{picture.name}" for picture in folder.iterdir())
    gloss = item.sentence.gloss or ""
    return name, {"name": name, "gloss": gloss, "text": item.pair.text, "length": len(paths), "imgs_path": paths}
