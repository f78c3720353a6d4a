"""Stores the features that came with a corpus."""

from collections.abc import Iterator, Sequence

import numpy as np

from sslsdata.corpora.imported import FeatureClock, imported_spec, read_imported, read_landmarks
from sslsdata.corpora.options import BuildOptions
from sslsdata.corpora.poses import has_landmarks, read_pose
from sslsdata.poses.features import POSE, pose_features, pose_spec
from sslsdata.poses.layout import USUAL_STRIDE
from sslsdata.progress import track
from sslsdata.records import Piece
from sslsdata.store.features import FeatureStore
from sslsdata.store.workspace import Workspace


def feature_clock(options: BuildOptions) -> FeatureClock:
    return FeatureClock(options.feature_rate, options.feature_stride, options.feature_window)


def import_features(workspace: Workspace, options: BuildOptions, pieces: Sequence[Piece], dimensions: int) -> int:
    """Gives the number of pieces that were not stored yet. The files of a corpus are all of one width."""
    clock = feature_clock(options)
    spec = imported_spec(clock, dimensions) if dimensions else None
    # A workspace keeps the kind that its models and tokens were made from.
    is_plain = workspace.record.imported == spec if options.plain_poses is None else options.plain_poses
    if pieces and not is_plain and has_landmarks(pieces[0].clips):
        spec = pose_spec(USUAL_STRIDE)
    workspace.remember(imported=spec)
    return _store(FeatureStore(workspace, spec), clock, pieces) if spec else 0


def import_plain_poses(store: FeatureStore, pieces: Sequence[Piece]) -> bool:
    """For a model that was trained on plain poses. False if the corpus's files do not give the store's kind."""
    options, file = store.workspace.record.corpus, pieces[0].clips[0].features
    assert options and file
    clock = feature_clock(options)
    if fits := imported_spec(clock, read_pose(file.path).shape[1]) == store.spec:
        _store(store, clock, pieces)
    return fits


def _store(store: FeatureStore, clock: FeatureClock, pieces: Sequence[Piece]) -> int:
    committed, spec = store.index(), store.spec
    missing = [piece for piece in pieces if store.key(piece) not in committed]

    def arrays() -> Iterator[tuple[Piece, int, np.ndarray]]:
        for piece in track(missing, "Importing features", len(missing)):
            if spec.backbone == POSE:
                yield piece, 0, pose_features(read_landmarks(piece.clips, spec.stride), spec.stride)
            else:
                yield piece, 0, read_imported(piece.clips, clock, spec)

    store.write(arrays())
    store.settle(pieces)
    return len(missing)
