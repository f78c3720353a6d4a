"""fairseq (imatge-upc/slt_how2sign_wicv2023): `SPLIT.tsv`, and an array for each pair in `features/SPLIT/`.

Its loader does not slice arrays by `signs_offset`, and reads the table with the defaults of `pandas.read_csv`.
"""

import csv

import numpy as np

from sslsdata.errors import UsageError
from sslsdata.exports.contents import Contents, storable, with_progress
from sslsdata.exports.formats.trainers import array_sizes, split_files, write_settings

# The model has this width written into it.
DIMENSIONS = 1024
# The limits of the trainer's own configuration, which are raised where a pair needs more.
_USUAL_POSITIONS = 1024
_USUAL_BATCH_ROWS = 16_000
_COLUMNS = (
    *("id", "signs_file", "signs_offset", "signs_length", "signs_type", "signs_lang"),
    *("translation", "translation_lang", "glosses", "topic", "signer_id"),
)
# In lower case, the cells that pandas reads as missing, quoted or not.
_MISSING_TO_PANDAS = frozenset(
    {"none", "null", "na", "<na>", "n/a", "#n/a", "#n/a n/a", "#na", "nan", "-nan"}
    | {"1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"}
)


def write(contents: Contents) -> None:
    assert contents.arrays
    longest, dimensions = array_sizes(contents)
    if dimensions != DIMENSIONS:
        raise UsageError(
            f"The fairseq trainer reads only arrays of {DIMENSIONS} dimensions, and these have {dimensions}. "
            "Run `sslsdata extract-features --backbone i3d`, or export to signjoey or webdataset, which take any."
        )
    _write_settings(contents, longest)
    for split, items in contents.by_split():
        (contents.folder / "features" / split).mkdir(parents=True)
        with (contents.folder / f"{split}.tsv").open("w", encoding="utf-8", newline="") as file:
            table = csv.DictWriter(file, _COLUMNS, delimiter="\t", lineterminator="\n")
            table.writeheader()
            for item in with_progress(items, split):
                name, array = f"features/{split}/{item.pair.id}.npy", contents.arrays.read(item.pair)
                np.save(contents.folder / name, array)
                table.writerow(
                    {
                        "id": item.pair.id,
                        "signs_file": contents.destination / name,
                        "signs_offset": 0,
                        "signs_length": len(array),
                        "signs_type": "i3d",  # The loader's word for any .npy of rows by dimensions.
                        "translation": _cell(item.pair.text),
                        "glosses": _cell(item.sentence.gloss or ""),
                        "signer_id": item.sentence.signer,
                    }
                )


def _write_settings(contents: Contents, longest: int) -> None:
    """The trainer drops, without a word, each pair outside its limits. By default that is any of under 25 rows."""
    subsets = split_files(contents, "{}")
    # A text has at most a subword for each character, one for its start and an end marker.
    subwords = max(len(item.pair.text) for item in contents.items) + 2
    task = {
        "data": str(contents.destination),
        "feats_type": "i3d",
        "min_source_positions": 1,
        "max_source_positions": max(longest, _USUAL_POSITIONS),
        "max_target_positions": max(subwords, _USUAL_POSITIONS),
    }
    dataset = {
        "train_subset": subsets["train"],
        "valid_subset": subsets["dev"],
        "gen_subset": subsets["test"],
        "max_tokens": max(longest, _USUAL_BATCH_ROWS),
    }
    write_settings(contents, "imatge-upc/slt_how2sign_wicv2023", {"task": task, "dataset": dataset})


def _cell(text: str) -> str:
    """A space after the sentence `None` keeps it a sentence, and the trainer's tokenizer drops the space."""
    return storable(text) + " " * (text.lower() in _MISSING_TO_PANDAS)
