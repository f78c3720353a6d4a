"""The features of a workspace: one folder of shards for each kind, so that two kinds are never mixed."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from sslsdata.errors import UsageError
from sslsdata.records import FeatureSpec, Piece
from sslsdata.store import shards
from sslsdata.store.keys import key_of, pictures_of, safe_name
from sslsdata.store.workspace import Workspace

IMPORTED = "imported"


@dataclass(frozen=True)
class FeatureStore:
    """View 0 of a piece is the plain one. Higher views are cropped and flipped at random, for training."""

    workspace: Workspace
    spec: FeatureSpec

    @property
    def folder(self) -> Path:
        parts = (self.spec.backbone, self.spec.mode, f"stride{self.spec.stride}", key_of("spec", self.spec)[:8])
        return self.workspace.root / "features" / "-".join(filter(None, parts))

    def key(self, piece: Piece, view: int = 0) -> str:
        is_imported = self.spec.backbone == IMPORTED
        source = [(clip.features, clip.span) for clip in piece.clips] if is_imported else pictures_of(piece)
        return f"{safe_name(piece.piece_id)}-{key_of('features', self.spec, source, view)[:16]}"

    def index(self) -> dict[str, shards.Entry]:
        """The committed samples by key. This reads every shard's index, so keep the result."""
        return shards.read_index(self.folder)

    def write(self, features: Iterable[tuple[Piece, int, np.ndarray]]) -> None:
        """Stores each piece's view, as it arrives."""
        shards.write_shards(self.folder, (self._sample(*item) for item in features))

    def prune(self, pieces: Sequence[Piece]) -> None:
        """Drops samples that newer ones replace. Those of absent pieces stay: a video may be left out for one run."""
        by_id = {piece.piece_id: piece for piece in pieces}

        def is_wanted(entry: shards.Entry) -> bool:
            piece = by_id.get(entry.metadata["piece_id"])
            return piece is None or entry.key == self.key(piece, entry.metadata["view"])

        shards.prune(self.folder, is_wanted)

    def make_current(self) -> None:
        self.workspace.remember(features=self.spec)

    def _sample(self, piece: Piece, view: int, array: np.ndarray) -> shards.Sample:
        metadata = {"piece_id": piece.piece_id, "view": view, "frames": piece.frames, "spec": asdict(self.spec)}
        return shards.Sample(self.key(piece, view), array, metadata)


def current_features(workspace: Workspace) -> FeatureStore:
    """The features that were last made or imported."""
    spec = workspace.record.features
    if spec is None:
        raise UsageError(
            f"The workspace {workspace.shown()} has no features. Run `sslsdata extract-features`, "
            "or import your own with `sslsdata build-benchmark --features DIR`."
        )
    return FeatureStore(workspace, spec)


def imported_features(workspace: Workspace) -> FeatureStore | None:
    """The features that came with the corpus, if any did."""
    spec = workspace.record.imported
    return FeatureStore(workspace, spec) if spec else None


def describe_features(spec: FeatureSpec) -> str:
    kind = ", ".join(filter(None, (spec.backbone, spec.mode, spec.preprocessing)))
    step = "frame" if spec.stride == 1 else f"{spec.stride} frames"
    return f"features ({kind}) of {spec.dimensions} dimensions, one row for every {step} at 25 fps"
