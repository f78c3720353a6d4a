"""The built-in source, which needs no training: motion and rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sslsdata.duplicates.fingerprint import FRAMES_PER_STEP, Fingerprinter
from sslsdata.errors import BadFileError
from sslsdata.evidence.options import EvidenceOptions
from sslsdata.evidence.poses import pose_scorer
from sslsdata.evidence.stored import Scores
from sslsdata.poses.scoring import MOTION_WEIGHT
from sslsdata.records import Clip, FeatureSpec, Piece
from sslsdata.runner.workers import Seat, Workers
from sslsdata.segmentation import motion
from sslsdata.segmentation.builtin import builtin_digest, builtin_prior, builtin_weights
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.labels import LabelScheme
from sslsdata.segmentation.sources import Source, summed
from sslsdata.store.features import imported_features
from sslsdata.store.fingerprints import Fingerprints, footage_key
from sslsdata.store.keys import key_of, pictures_of
from sslsdata.store.shards import Entry
from sslsdata.store.sources import holding_still
from sslsdata.store.workspace import Workspace
from sslsdata.video.read import read_frames


@dataclass(frozen=True)
class BuiltinScorer:
    """Motion and rest in the video, or change in the imported features of a piece that has no video.

    It leaves each video's fingerprint in `fingerprints`, since it decodes the pictures anyway.
    """

    features: FeatureSpec | None
    fingerprints: Fingerprints | None = None
    weight: float = motion.DEFAULT_WEIGHT
    name: str = "built-in scorer"
    text_model: None = None
    uses_gpu: bool = False

    @cached_property
    def digest(self) -> str:
        return builtin_digest()

    @property
    def label_scheme(self) -> LabelScheme:
        return LabelScheme()

    def as_source(self, evidence: Evidence) -> Source:
        return Source(self.name, evidence, self.weight, builtin_prior())

    def key(self, piece: Piece, features: Entry | None) -> str:
        source = ["rough", pictures_of(piece)] if piece.has_video else features and features.key
        return key_of("builtin", self.digest, source)

    def score(self, piece: Piece, features: Entry | None, seat: Seat) -> Evidence:
        if not piece.has_video:
            if not features or not self.features:
                raise BadFileError("there is neither a video nor features")
            return motion.feature_evidence(features.read(), self.features, piece.frames)
        taker = Fingerprinter()
        with holding_still(clip.video.path for clip in piece.clips if clip.video):
            measures = motion.measure_motion(taker.watch(small_pictures(piece.clips, seat.threads)))
        if self.fingerprints:
            self.fingerprints.write(footage_key(piece), taker.result())
        return motion.motion_evidence(measures, piece.frames, builtin_weights())


def small_pictures(clips: Sequence[Clip], threads: int) -> Iterator[np.ndarray]:
    assert motion.FRAME_STEP == FRAMES_PER_STEP, "fingerprints are taken from these pictures"
    size, every = motion.frame_size, motion.FRAME_STEP
    return read_frames(clips, size=size, pixel_format=motion.PIXEL_FORMAT, every=every, threads=threads, rough=True)


def builtin_scorer(workspace: Workspace) -> BuiltinScorer:
    store = imported_features(workspace)
    return BuiltinScorer(store.spec if store else None, Fingerprints(workspace))


def motion_scorer(workspace: Workspace, options: EvidenceOptions) -> BuiltinScorer:
    scorer = builtin_scorer(workspace)
    return replace(scorer, weight=MOTION_WEIGHT) if pose_scorer(workspace, options) else scorer


def builtin_scores(
    workspace: Workspace, pieces: Sequence[Piece], workers: Workers
) -> tuple[list[Piece], Callable[[Piece], Evidence]]:
    """The pieces that the built-in scorer can score, and a function that gives the weighted evidence of each."""
    scores = Scores(workspace, (builtin_scorer(workspace),))
    subjects = {subject.piece.piece_id: subject for subject in scores.subjects(pieces)}
    failures = scores.compute(list(subjects.values()), workers)

    def read(piece: Piece) -> Evidence:
        return summed(scores.sources(subjects[piece.piece_id], Seat("cpu", 1)), {})

    return [piece for piece in pieces if not failures.get(piece.piece_id)], read
