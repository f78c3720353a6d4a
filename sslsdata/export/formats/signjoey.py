"""SignJoey (neccam/slt): `SPLIT.pkl.gz`, a list of dicts whose `sign` is a tensor of rows by dimensions."""

import torch

from sslsdata.export.contents import Contents, with_progress
from sslsdata.export.formats.pickles import write_pickle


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
