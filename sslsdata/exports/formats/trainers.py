"""The inputs of five translators, each with `settings.yaml` to lay over its configuration."""

import csv
import gzip
import json
import pickle
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sslsdata.errors import UsageError
from sslsdata.exports.contents import Contents, storable
from sslsdata.exports.selection import Item
from sslsdata.records import SPLITS

# Some trainers run on Python 3.7, which knows no later protocol.
_PROTOCOL = 4
# In lower case, the cells that pandas reads as missing, quoted or not.
_MISSING_TO_PANDAS = frozenset(
    {"none", "null", "na", "<na>", "n/a", "#n/a", "#n/a n/a", "#na", "nan", "-nan"}
    | {"1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"}
)
# fairseq's model has this width written into it.
_FAIRSEQ_DIMENSIONS = 1024


def write_multimodalhugs(contents: Contents) -> None:
    """GerrySant/multimodalhugs: `SPLIT.tsv`, and a file for each pair. A start and end of 0 stand for all of it."""

    def row(item: Item, split: str, number: int) -> dict[str, object]:
        pair, folder = item.pair, f"signals/{split}"
        name = _save_array(contents, item, split)[0] if contents.arrays else contents.place(item, folder, number)
        return {
            "signal": contents.destination / name,
            "signal_start": 0,
            "signal_end": 0,
            "encoder_prompt": pair.sign_language and f"__{pair.sign_language}__",
            "decoder_prompt": pair.language and f"__{pair.language.partition('-')[0]}__",
            "output": _cell(pair.text),
        }

    for split, items in contents.by_split():
        _write_tsv(contents, split, (row(item, split, at) for at, item in enumerate(items)))
    tables = _split_files(contents, "{}.tsv", absolute=True)
    data = {f"{split.replace('dev', 'validation')}_metadata_file": path for split, path in tables.items()}
    _write_settings(contents, "GerrySant/multimodalhugs", {"data": data})


def write_unisign(contents: Contents) -> None:
    """ZechengLi19/Uni-Sign: `labels.SPLIT`, a pickled dict by name, and the clips in `rgb_format/SPLIT/`.

    It is laid out for `--dataset OpenASL`, whose loader adds the split to the folders of both clips and poses.
    """

    def entry(item: Item, split: str) -> tuple[str, dict[str, object]]:
        name, gloss = Path(contents.place(item, f"rgb_format/{split}")).name, (item.sentence.gloss or "").split()
        return item.pair.id, {"name": item.pair.id, "video_path": name, "text": item.pair.text, "gloss": gloss}

    for split, items in contents.by_split():
        _write_pickle(contents.folder / f"labels.{split}", dict, (entry(i, split) for i in items))
    paths = {f"{split}_label_paths": path for split, path in _split_files(contents, "labels.{}", absolute=True).items()}
    paths |= {"rgb_dirs": f"{contents.destination}/rgb_format", "pose_dirs": f"{contents.destination}/pose_format/{{}}"}
    _write_settings(contents, "ZechengLi19/Uni-Sign", {name: {"OpenASL": path} for name, path in paths.items()})


def write_signjoey(contents: Contents) -> None:
    """neccam/slt: `SPLIT.pkl.gz`, a list of dicts whose `sign` is a tensor of rows by dimensions."""
    import torch

    def sample(item: Item) -> dict[str, object]:
        assert contents.arrays
        sign, about = torch.from_numpy(contents.arrays.read(item.pair)), {"name": item.pair.id, "text": item.pair.text}
        return about | {"signer": item.sentence.signer or "", "gloss": item.sentence.gloss or "", "sign": sign}

    for split, items in contents.by_split():
        _write_pickle(contents.folder / f"{split}.pkl.gz", list, map(sample, items))
    longest, dimensions = _array_sizes(contents)
    data = {
        "data_path": str(contents.destination),
        **_split_files(contents, "{}.pkl.gz"),
        "feature_size": dimensions,
        # It drops training pairs with more rows or words than this.
        "max_sent_length": max(400, longest, *(len(item.pair.text.split()) for item in contents.items)),
    }
    # It would learn that a pair without glosses has no signs.
    training = {"recognition_loss_weight": float(all(item.sentence.gloss for item in contents.items))}
    _write_settings(contents, "neccam/slt", {"data": data, "training": training})


def write_fairseq(contents: Contents) -> None:
    """imatge-upc/slt_how2sign_wicv2023: `SPLIT.tsv`, and an array for each pair, since it does not slice them."""
    longest, dimensions = _array_sizes(contents)
    if dimensions != _FAIRSEQ_DIMENSIONS:
        raise UsageError(
            f"The fairseq trainer reads only arrays of {_FAIRSEQ_DIMENSIONS} dimensions, and these have {dimensions}. "
            "Run `sslsdata extract-features --backbone i3d`, or export to signjoey or webdataset, which take any."
        )

    def row(item: Item, split: str) -> dict[str, object]:
        name, length = _save_array(contents, item, split)
        return {
            "id": item.pair.id,
            "signs_file": contents.destination / name,
            "signs_offset": 0,
            "signs_length": length,
            "signs_type": "i3d",  # The loader's word for any .npy of rows by dimensions.
            "signs_lang": item.pair.sign_language,
            "translation": _cell(item.pair.text),
            "translation_lang": item.pair.language,
            "glosses": _cell(item.sentence.gloss or ""),
            "topic": None,
            "signer_id": item.sentence.signer,
        }

    for split, items in contents.by_split():
        _write_tsv(contents, split, (row(item, split) for item in items))
    # The trainer silently drops each pair outside its limits, so those of its own configuration are widened.
    task = {
        "data": str(contents.destination),
        "feats_type": "i3d",
        "min_source_positions": 1,
        "max_source_positions": max(longest, 1024),
        # A text has at most a subword for each character, one for its start and an end marker.
        "max_target_positions": max(1024, *(len(item.pair.text) + 2 for item in contents.items)),
    }
    names = ("train_subset", "valid_subset", "gen_subset")
    subsets = dict(zip(names, _split_files(contents, "{}").values(), strict=True))
    dataset = subsets | {"max_tokens": max(longest, 16_000)}
    _write_settings(contents, "imatge-upc/slt_how2sign_wicv2023", {"task": task, "dataset": dataset})


def write_gfslt(contents: Contents) -> None:
    """zhoubenjia/GFSLT-VLP: `labels.SPLIT`, a pickled dict by name, and each pair's pictures in `frames/SPLIT/ID/`."""

    def entry(item: Item, split: str) -> tuple[str, dict[str, object]]:
        folder, name = contents.folder / contents.place(item, f"frames/{split}"), f"{split}/{item.pair.id}"
        paths, gloss = sorted(f"{name}/{picture.name}" for picture in folder.iterdir()), item.sentence.gloss or ""
        return name, {"name": name, "gloss": gloss, "text": item.pair.text, "length": len(paths), "imgs_path": paths}

    for split, items in contents.by_split():
        _write_pickle(contents.folder / f"labels.{split}", dict, (entry(i, split) for i in items))
    data = {f"{split}_label_path": path for split, path in _split_files(contents, "labels.{}", absolute=True).items()}
    # The loader joins paths as strings.
    _write_settings(contents, "zhoubenjia/GFSLT-VLP", {"data": data | {"img_path": f"{contents.destination}/frames/"}})


def _save_array(contents: Contents, item: Item, split: str) -> tuple[str, int]:
    """Gives its path in the export, and its number of rows."""
    assert contents.arrays
    name, array = f"features/{split}/{item.pair.id}.npy", contents.arrays.read(item.pair)
    (contents.folder / name).parent.mkdir(parents=True, exist_ok=True)
    np.save(contents.folder / name, array)
    return name, len(array)


def _write_tsv(contents: Contents, split: str, rows: Iterable[Mapping[str, object]]) -> None:
    """For the defaults of `pandas.read_csv`, which the loaders use."""
    with (contents.folder / f"{split}.tsv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        for number, row in enumerate(rows):
            table.writerows([row.values()] if number else [row.keys(), row.values()])


def _cell(text: str) -> str:
    """A space after the sentence `None` keeps it a sentence, and the trainer's tokenizer drops the space."""
    return storable(text) + " " * (text.lower() in _MISSING_TO_PANDAS)


@dataclass(frozen=True)
class _Streamed:
    """Unpickles as a plain list or dict."""

    kind: type
    items: Iterator[Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return (list, (), None, self.items) if self.kind is list else (dict, (), None, None, self.items)


def _write_pickle(path: Path, kind: type[list] | type[dict], items: Iterator[Any]) -> None:
    # Features hardly compress, so a higher level only costs time.
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as file:
        pickler = pickle.Pickler(file, _PROTOCOL)
        pickler.fast = True  # Without this, the pickler keeps every object that it has seen.
        pickler.dump(_Streamed(kind, items))


def _write_settings(contents: Contents, trainer: str, sections: Mapping[str, Mapping[str, object]]) -> None:
    """A value of None stands for a split that the export lacks."""
    lines = [f"# Put these into the configuration of {trainer}, in place of its own values."]
    for section, settings in sections.items():
        lines.append(f"{section}:")
        for name, value in settings.items():
            missing = "  # This export has no such split. The trainer needs one, so name another export's."
            # JSON's strings and numbers are also YAML's.
            lines.append(f"  {name}: {json.dumps(value, ensure_ascii=False)}{missing * (value is None)}")
    (contents.folder / "settings.yaml").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _split_files(contents: Contents, pattern: str, *, absolute: bool = False) -> dict[str, str | None]:
    """By split, the name in which `{}` is the split's."""
    top = f"{contents.destination}/" * absolute
    return {split: top + pattern.format(split) if split in contents.splits else None for split in SPLITS}


def _array_sizes(contents: Contents) -> tuple[int, int]:
    """The rows of the longest array, and the dimensions of all."""
    assert contents.arrays
    places = (contents.arrays.places[item.pair.id] for item in contents.items)
    longest = max(len(range(entry.rows)[rows]) for entry, rows in places)
    return longest, contents.arrays.read(contents.items[0].pair).shape[1]
