"""Each pair's features or sign tokens, read from the workspace's shards one pair at a time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from sslsdata.records import Pair, Piece
from sslsdata.segmentation.rows import rows_within
from sslsdata.signs.storage import require_current_source, tokens_folder
from sslsdata.store.features import IMPORTED, current_features, describe_features
from sslsdata.store.shards import Entry, read_index
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True)
class Arrays:
    """`places` has, by pair id, a stored array and the pair's rows in it. `remedy` is for pairs that it lacks."""

    places: Mapping[str, tuple[Entry, slice]]
    description: str
    remedy: str

    def read(self, pair: Pair) -> np.ndarray:
        """Rows by dimensions, as float32."""
        entry, rows = self.places[pair.id]
        return np.array(entry.mapped()[rows], np.float32, order="C")


def pair_features(
    workspace: Workspace, pairs: Iterable[Pair], pieces: Iterable[Piece], *, thorough: bool = False
) -> Arrays:
    """A `thorough` check reads all shards first."""
    store = current_features(workspace)
    by_id = {piece.piece_id: piece for piece in pieces}
    stored = store.entries(by_id.values(), thorough=thorough)
    places = {}
    for pair in pairs:
        if entry := stored.get(pair.piece_id):
            places[pair.id] = entry, rows_within(pair.span_in(by_id[pair.piece_id]), store.spec, entry.rows)
    return Arrays(
        places, describe_features(store.spec), f"it has no features, or damaged ones. {feature_remedy(workspace)}"
    )


def feature_remedy(workspace: Workspace) -> str:
    """Each cut reads the corpus, and so imports its features again."""
    is_imported = current_features(workspace).spec.backbone == IMPORTED
    return f"Run `sslsdata {'segment-corpus' if is_imported else 'extract-features'}`"


def pair_tokens(workspace: Workspace, *, thorough: bool = False) -> Arrays:
    """Refuses tokens that are stale."""
    source, spec = require_current_source(workspace), current_features(workspace).spec
    index = read_index(workspace, tokens_folder(workspace), thorough=thorough)
    places = {name: (entry, slice(None)) for name, entry in index.items()}
    description = f"sign tokens, each the mean over one segment of {describe_features(spec)}. Tags are from {source}"
    return Arrays(places, description, "it has no tokens, or damaged ones. Run `sslsdata tokenize-signs`")
