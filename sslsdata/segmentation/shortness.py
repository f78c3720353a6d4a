"""A short sentence is missed by a smaller error, so a filter on confidence can leave a data set with few of them."""

from collections.abc import Sequence

import numpy as np

_SHORT_SECONDS = 4
_FEWEST_DROPPED = 3
# Short clips are kept at less than this share of the rate of the others.
_NOTABLE_RATIO = 2 / 3


def describe_length_bias(seconds: Sequence[float], is_kept: Sequence[bool]) -> str:
    """A sentence for the user if the filter mostly removes short clips, and else nothing."""
    is_short, kept = np.array(seconds) < _SHORT_SECONDS, np.array(is_kept, dtype=bool)
    short, long = kept[is_short], kept[~is_short]
    if (~short).sum() < _FEWEST_DROPPED or not long.any() or short.mean() >= _NOTABLE_RATIO * long.mean():
        return ""
    return (
        f"The confidence filter mostly removes short sentences: it keeps {short.sum():,} of {len(short):,} clips "
        f"under {_SHORT_SECONDS} s, and {long.sum():,} of {len(long):,} longer ones"
    )
