"""SignJoey (neccam/slt): `SPLIT.pkl.gz`, a list of dicts whose `sign` is a tensor of rows by dimensions."""

import torch

from sslsdata.exports.contents import Contents, with_progress
from sslsdata.exports.formats.trainers import array_sizes, split_files, write_pickle, write_settings

_USUAL_LENGTH = 400


def write(contents: Contents) -> None:
    assert contents.arrays
    for split, items in contents.by_split():
        samples = (
            {
                "name": item.pair.id,
                "signer": item.sentence.signer or "",
                "gloss": item.sentence.gloss or "",
                "text": item.pair.text,
                "sign": torch.from_numpy(contents.arrays.read(item.pair)),
            }
            for item in with_progress(items, split)
        )
        write_pickle(contents.folder / f"{split}.pkl.gz", list, samples)
    _write_settings(contents)


def _write_settings(contents: Contents) -> None:
    """The trainer drops training pairs with more rows or words than `max_sent_length`."""
    longest, dimensions = array_sizes(contents)
    data = {
        "data_path": str(contents.destination),
        **split_files(contents, "{}.pkl.gz"),
        "feature_size": dimensions,
        "max_sent_length": max(_USUAL_LENGTH, longest, *(len(item.pair.text.split()) for item in contents.items)),
    }
    # It would learn that a pair without glosses has no signs.
    training = {"recognition_loss_weight": float(all(item.sentence.gloss for item in contents.items))}
    write_settings(contents, "neccam/slt", {"data": data, "training": training})
