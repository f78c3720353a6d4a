"""The landmarks that were found in a workspace's videos. They lie among the features, as a kind of their own."""

from collections.abc import Sequence

from sslsdata.poses.layout import USUAL_STRIDE, landmarks_spec
from sslsdata.records import Piece
from sslsdata.store.features import FeatureStore
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace


def landmark_stores(workspace: Workspace, stride: int = USUAL_STRIDE) -> list[FeatureStore]:
    """Those that hold every row of features at this stride, the finest first. New landmarks go to the last."""
    return [FeatureStore(workspace, landmarks_spec(each)) for each in (1, USUAL_STRIDE) if stride % each == 0]


def stored_landmarks(
    workspace: Workspace, pieces: Sequence[Piece], stride: int = USUAL_STRIDE, *, thorough: bool = False
) -> dict[str, tuple[Entry, int]]:
    """By `piece_id`, the finest that there are, with their own stride."""
    found: dict[str, tuple[Entry, int]] = {}
    for store in landmark_stores(workspace, stride):
        index = store.index(thorough=thorough)
        for piece in pieces:
            if entry := index.get(store.key(piece)):
                found.setdefault(piece.piece_id, (entry, store.spec.stride))
    return found
