"""The built-in source, which needs no training: motion and rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from sslsdata.errors import BadFileError
from sslsdata.evidence.scorer import Scorer
from sslsdata.evidence.stored import evidence_of
from sslsdata.progress import track
from sslsdata.records import FeatureSpec, Piece
from sslsdata.runner.run import run_tasks
from sslsdata.runner.workers import Failure, Seat, Workers
from sslsdata.segmentation import motion
from sslsdata.segmentation.builtin import builtin_digest, builtin_prior, builtin_weights
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.labels import LabelScheme
from sslsdata.segmentation.prior import Prior
from sslsdata.store.features import imported_features
from sslsdata.store.keys import key_of, pictures_of
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace
from sslsdata.video.read import read_frames


@dataclass(frozen=True)
class BuiltinScorer:
    """Motion and rest in the video, or change in the imported features of a piece that has no video."""

    features: FeatureSpec | None
    adds_to: None = None

    @property
    def label_scheme(self) -> LabelScheme:
        return LabelScheme()

    @property
    def prior(self) -> Prior:
        return builtin_prior()

    def key(self, piece: Piece, features: Entry | None) -> str:
        return key_of("builtin", builtin_digest(), pictures_of(piece) if piece.has_video else features and features.key)

    def score(self, piece: Piece, features: Entry | None, seat: Seat) -> Evidence:
        if not piece.has_video:
            if not features or not self.features:
                raise BadFileError("there is neither a video nor features")
            return motion.feature_evidence(features.read(), self.features, piece.frames)
        pictures = read_frames(
            piece.clips,
            size=motion.frame_size,
            pixel_format=motion.PIXEL_FORMAT,
            every=motion.FRAME_STEP,
            threads=seat.threads,
        )
        return motion.motion_evidence(motion.measure_motion(pictures), piece.frames, builtin_weights())


def builtin_scorer(workspace: Workspace) -> BuiltinScorer:
    store = imported_features(workspace)
    return BuiltinScorer(store.spec if store else None)


def builtin_scores(
    workspace: Workspace, pieces: Sequence[Piece], workers: Workers
) -> tuple[list[Piece], Callable[[Piece], Evidence]]:
    """The pieces that the built-in scorer can score, and a function that gives the evidence of each."""
    scorer, store = builtin_scorer(workspace), imported_features(workspace)
    stored = store.index() if store else {}
    features = {piece.piece_id: stored.get(store.key(piece)) if store else None for piece in pieces}
    tasks = [(piece, features[piece.piece_id]) for piece in pieces]
    results = track(run_tasks(partial(_score, workspace, scorer), tasks, workers), "Scoring motion", len(tasks))
    failed = {piece.piece_id for (piece, _), result in results if isinstance(result, Failure)}

    def read(piece: Piece) -> Evidence:
        return evidence_of(workspace, scorer, piece, features[piece.piece_id], Seat("cpu", 1))[0]

    return [piece for piece in pieces if piece.piece_id not in failed], read


def _score(workspace: Workspace, scorer: Scorer, task: tuple[Piece, Entry | None], seat: Seat) -> None:
    evidence_of(workspace, scorer, *task, seat)
