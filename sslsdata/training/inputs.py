"""Reads features and token vectors from the workspace as they are needed, so that no corpus is held in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from sslsdata.errors import UsageError
from sslsdata.outcome import counted
from sslsdata.records import FeatureSpec, Piece
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.features import FeatureStore
from sslsdata.store.shards import Entry


@dataclass(frozen=True)
class Inputs:
    """`views` has, by `piece_id`, the plain features and then any cropped or flipped ones."""

    spec: FeatureSpec
    views: Mapping[str, Sequence[Entry]]
    embeddings: EmbeddingStore | None

    @property
    def text_model(self) -> str | None:
        return self.embeddings.model if self.embeddings else None

    def features(self, piece: Piece, *, random: np.random.Generator | None = None) -> np.ndarray:
        """The plain view, or with `random` any. It is mapped rather than read, so a minute of an hour is cheap."""
        views = self.views[piece.piece_id]
        return views[int(random.integers(len(views))) if random else 0].mapped()

    def sentence_tokens(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [self.embeddings.read(text) for text in texts] if self.embeddings else []


def open_inputs(store: FeatureStore, pieces: Sequence[Piece], text_model: str | None) -> Inputs:
    """Refuses pieces whose features are missing or stale."""
    index, views = store.index(thorough=True), {}
    for piece in pieces:
        keys = takewhile(index.__contains__, (store.key(piece, view) for view in count()))
        views[piece.piece_id] = [index[key] for key in keys]
    if stale := [piece_id for piece_id, entries in views.items() if not entries]:
        raise UsageError(
            f"The features of {counted(len(stale), 'piece')} are missing or stale, or damaged, such as {stale[0]}. "
            "Run `sslsdata extract-features`, or `sslsdata build-benchmark --features DIR` if they were imported."
        )
    return Inputs(store.spec, views, EmbeddingStore(store.workspace, text_model) if text_model else None)
