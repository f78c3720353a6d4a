"""A stored array as a memory map, so that hours of features are not read for the sake of one sentence."""

import numpy as np

from sslsdata.store.shards import Entry


def mapped(entry: Entry) -> np.ndarray:
    with entry.path.open("rb") as file:
        file.seek(entry.offset)
        np.lib.format.read_magic(file)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
        return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape, "F" if is_fortran else "C"))
