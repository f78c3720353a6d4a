"""The inputs of five translators, each with `settings.yaml` to lay over its configuration."""

import csv
import gzip
import json
import pickle
from collections.abc import Callable, Iterator, Mapping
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
# x, y and z of the 178 points that pose-format's `reduce_holistic` keeps.
_REDUCED_POSE_DIMENSIONS = 534


def write_multimodalhugs(contents: Contents) -> None:
    """GerrySant/multimodalhugs: `SPLIT.tsv`, and a file for each pair. A start and end of 0 stand for all of it."""

    def prompt(language: str | None) -> str:
        return f"__{language.partition('-')[0]}__" if language else ""

    def row(item: Item, split: str, number: int) -> dict[str, object]:
        pair, folder = item.pair, f"signals/{split}"
        name = _save_array(contents, item, split)[0] if contents.arrays else contents.place(item, folder, number)
        return {
            "signal": contents.destination / name,
            "signal_start": 0,
            "signal_end": 0,
            "encoder_prompt": prompt(pair.sign_language),
            "decoder_prompt": prompt(pair.language),
            "output": _cell(pair.text),
        }

    _write_tables(contents, row)
    tables = _split_files(contents, "{}.tsv", absolute=True)
    data = {f"{split.replace('dev', 'validation')}_metadata_file": path for split, path in tables.items()}
    # Its example configurations drop the pairs of over 300 frames, and know no prompt but their own.
    settings: dict[str, Mapping[str, object]] = {"data": data | {"max_frames": None}}
    languages = {each for item in contents.items for each in (item.pair.sign_language, item.pair.language) if each}
    settings["processor"] = {"new_vocabulary": ",".join(sorted(set(map(prompt, languages)))) or None}
    if contents.arrays or contents.options.poses:
        settings["model"] = {"feat_dim": _array_sizes(contents)[1] if contents.arrays else _REDUCED_POSE_DIMENSIONS}
    _write_settings(contents, "GerrySant/multimodalhugs", settings)


def write_unisign(contents: Contents) -> None:
    """ZechengLi19/Uni-Sign: `labels.SPLIT`, a pickled dict by name, and the clips in `rgb_format/SPLIT/`.

    It is laid out for `--dataset OpenASL`, whose loader adds the split to the folders of both clips and poses.
    """

    def entry(item: Item, split: str) -> tuple[str, dict[str, object]]:
        name, gloss = Path(contents.place(item, f"rgb_format/{split}")).name, (item.sentence.gloss or "").split()
        return item.pair.id, {"name": item.pair.id, "video_path": name, "text": item.pair.text, "gloss": gloss}

    _write_pickles(contents, "labels.{}", dict, entry)
    paths = {f"{split}_label_paths": path for split, path in _split_files(contents, "labels.{}", absolute=True).items()}
    paths |= {"rgb_dirs": f"{contents.destination}/rgb_format", "pose_dirs": f"{contents.destination}/pose_format/{{}}"}
    _write_settings(contents, "ZechengLi19/Uni-Sign", {name: {"OpenASL": path} for name, path in paths.items()})


def write_signjoey(contents: Contents) -> None:
    """neccam/slt: `SPLIT.pkl.gz`, a list of dicts whose `sign` is a tensor of rows by dimensions."""
    import torch

    def sample(item: Item, split: str) -> dict[str, object]:
        assert contents.arrays
        sign, about = torch.from_numpy(contents.arrays.read(item.pair)), {"name": item.pair.id, "text": item.pair.text}
        return about | {"signer": item.sentence.signer or "", "gloss": item.sentence.gloss or "", "sign": sign}

    _write_pickles(contents, "{}.pkl.gz", list, sample)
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

    def row(item: Item, split: str, number: int) -> dict[str, object]:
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

    _write_tables(contents, row)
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
    """zhoubenjia/GFSLT-VLP: `labels.SPLIT`, a pickled dict by name, and each pair's frames in `frames/SPLIT/ID/`."""

    def entry(item: Item, split: str) -> tuple[str, dict[str, object]]:
        folder, name = contents.folder / contents.place(item, f"frames/{split}"), f"{split}/{item.pair.id}"
        paths, gloss = sorted(f"{name}/{frame.name}" for frame in folder.iterdir()), item.sentence.gloss or ""
        return name, {"name": name, "gloss": gloss, "text": item.pair.text, "length": len(paths), "imgs_path": paths}

    _write_pickles(contents, "labels.{}", dict, entry)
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


def _write_tables(contents: Contents, row_of: Callable[[Item, str, int], Mapping[str, object]]) -> None:
    """`SPLIT.tsv`, for the defaults of `pandas.read_csv`, which the loaders use."""
    for split, items in contents.by_split():
        with (contents.folder / f"{split}.tsv").open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file, delimiter="\t", lineterminator="\n")
            for number, item in enumerate(items):
                row = row_of(item, split, number)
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


def _write_pickles(contents: Contents, pattern: str, kind: type, entry_of: Callable[[Item, str], object]) -> None:
    """For each split, a list or a dict of its entries."""
    for split, items in contents.by_split():
        # Features hardly compress, so a higher level only costs time.
        with gzip.GzipFile(contents.folder / pattern.format(split), "wb", compresslevel=1, mtime=0) as file:
            pickler = pickle.Pickler(file, _PROTOCOL)
            pickler.fast = True  # Without this, the pickler keeps every object that it has seen.
            pickler.dump(_Streamed(kind, (entry_of(item, split) for item in items)))


def _write_settings(contents: Contents, trainer: str, sections: Mapping[str, Mapping[str, object]]) -> None:
    lines = [f"# Put these into the configuration of {trainer}, in place of its own values."]
    lines += [f"# The export lacks {split}, so name another's." for split in SPLITS if split not in contents.splits]
    for section, settings in sections.items():
        lines.append(f"{section}:")
        # JSON's values are also YAML's.
        lines += [f"  {name}: {json.dumps(value, ensure_ascii=False)}" for name, value in settings.items()]
    (contents.folder / "settings.yaml").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _split_files(contents: Contents, pattern: str, *, absolute: bool = False) -> dict[str, str | None]:
    """By split, the name in which `{}` is the split's, or None if the export lacks it."""
    top = f"{contents.destination}/" * absolute
    return {split: top + pattern.format(split) if split in contents.splits else None for split in SPLITS}


def _array_sizes(contents: Contents) -> tuple[int, int]:
    """The rows of the longest array, and the dimensions of all."""
    assert contents.arrays
    places = (contents.arrays.places[item.pair.id] for item in contents.items)
    longest = max(len(range(entry.rows)[rows]) for entry, rows in places)
    return longest, contents.arrays.read(contents.items[0].pair).shape[1]
