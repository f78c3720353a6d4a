"""GFSLT-VLP: `labels.SPLIT`, a pickled dict by name, and each pair's pictures in `frames/SPLIT/ID/`."""

from typing import Any

from sslsdata.export.contents import Contents, Item, with_progress
from sslsdata.export.formats.pickles import write_pickle


def write(contents: Contents) -> None:
    for split, items in contents.by_split():
        (contents.folder / "frames" / split).mkdir(parents=True)
        entries = (_place(item, split, contents) for item in with_progress(items, split))
        write_pickle(contents.folder / f"labels.{split}", dict, entries)


def _place(item: Item, split: str, contents: Contents) -> tuple[str, dict[str, Any]]:
    name = f"{split}/{item.pair.id}"
    folder = contents.media[item.pair.id].rename(contents.folder / "frames" / name)
    paths = sorted(f"{name}/{picture.name}" for picture in folder.iterdir())
    gloss = item.sentence.gloss or ""
    return name, {"name": name, "gloss": gloss, "text": item.pair.text, "length": len(paths), "imgs_path": paths}
