"""The features of a workspace: one folder of shards for each kind, so that two kinds are never mixed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import starmap
from pathlib import Path

import numpy as np

from sslsdata.errors import UsageError
from sslsdata.records import FeatureSpec, Piece
from sslsdata.store import shards
from sslsdata.store.keys import frames_of, key_of, safe_name
from sslsdata.store.workspace import SPARE, Workspace

POSE = "pose"
SPOTTER = "spotter"
LANDMARKS = "landmarks"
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

    @property
    def spare_folder(self) -> Path:
        return self.workspace.root / SPARE / "features" / self.folder.name

    def key(self, piece: Piece, view: int = 0) -> str:
        is_imported = self.spec.backbone == IMPORTED
        source: object = [(clip.features, clip.span) for clip in piece.clips] if is_imported else frames_of(piece.clips)
        if self.spec.backbone in (POSE, LANDMARKS, SPOTTER):
            files = [clip.features for clip in piece.clips if clip.features and is_pose(clip.features.path)]
            source = [source, files]
        return f"{safe_name(piece.piece_id)}-{key_of('features', self.spec, source, view)[:16]}"

    def index(self, *, thorough: bool = False) -> dict[str, shards.Entry]:
        """The sound samples by key, spare ones too. This reads every shard's index, so keep the result."""
        spare, own = (
            shards.read_index(self.workspace, folder, thorough=thorough) for folder in (self.spare_folder, self.folder)
        )
        return spare | own

    def entries(self, pieces: Iterable[Piece], *, thorough: bool = False) -> dict[str, shards.Entry]:
        """By `piece_id`, the plain view of each piece that has one."""
        index = self.index(thorough=thorough)
        return {piece.piece_id: entry for piece in pieces if (entry := index.get(self.key(piece)))}

    def write(self, features: Iterable[tuple[Piece, int, np.ndarray]]) -> None:
        """Stores each piece's view, as it arrives."""

        def sample(piece: Piece, view: int, array: np.ndarray) -> shards.Sample:
            metadata = {"piece_id": piece.piece_id, "view": view, "frames": piece.frames, "spec": asdict(self.spec)}
            return shards.Sample(self.key(piece, view), array, metadata)

        shards.write_shards(self.folder, starmap(sample, features))

    def settle(self, pieces: Sequence[Piece]) -> None:
        """Sets aside the samples that newer ones replace, and brings back those that are wanted again.

        Those of absent pieces stay where they are, so that a drive that is away has no shard rewritten.
        """
        names, is_wanted = {piece.piece_id for piece in pieces}, self.wanted_by(pieces)
        shards.prune(self.workspace, self.spare_folder, lambda entry: not is_wanted(entry), rest_to=self.folder)
        shards.prune(
            self.workspace,
            self.folder,
            lambda entry: entry.metadata["piece_id"] not in names or is_wanted(entry),
            rest_to=self.spare_folder,
        )

    def drop_unwanted(self, pieces: Sequence[Piece]) -> None:
        self.settle(pieces)
        for folder in (self.spare_folder, self.folder):
            shards.prune(self.workspace, folder, self.wanted_by(pieces))

    def wanted_by(self, pieces: Sequence[Piece]) -> Callable[[shards.Entry], bool]:
        by_id = {piece.piece_id: piece for piece in pieces}
        return lambda entry: (
            (name := entry.metadata["piece_id"]) in by_id and entry.key == self.key(by_id[name], entry.metadata["view"])
        )


def current_features(workspace: Workspace) -> FeatureStore:
    """The features that were last made or imported."""
    if not (spec := workspace.record.features):
        raise UsageError(
            f"The workspace {workspace.shown()} has no features. Run {workspace.command('extract-features')}, "
            "or import your own with --features DIR."
        )
    return FeatureStore(workspace, spec)


def feature_stores(workspace: Workspace) -> list[FeatureStore]:
    """One for each kind that has samples."""
    folders = [*workspace.root.glob("features/*/"), *workspace.root.glob(f"{SPARE}/features/*/")]
    firsts = (next(iter(shards.read_index(workspace, folder).values()), None) for folder in folders)
    specs = {FeatureSpec(**entry.metadata["spec"]) for entry in firsts if entry}
    return [FeatureStore(workspace, spec) for spec in specs]


def describe_features(spec: FeatureSpec) -> str:
    kind = ", ".join(filter(None, (spec.backbone, spec.mode, spec.preprocessing)))
    step = "frame" if spec.stride == 1 else f"{spec.stride} frames"
    return f"features ({kind}) of {spec.dimensions} dimensions, one row for every {step} at 25 fps"


def is_pose(path: Path) -> bool:
    return path.suffix.lower() == ".pose"
