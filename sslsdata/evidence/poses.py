"""The signer's poses as a source of evidence. It needs no training and no torch."""

from dataclasses import dataclass

from sslsdata.corpora.poses import has_landmarks
from sslsdata.errors import BadFileError, UsageError
from sslsdata.evidence.options import EvidenceOptions
from sslsdata.poses import scoring
from sslsdata.records import FeatureSpec, Piece
from sslsdata.runner.workers import Seat
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.labels import LabelScheme
from sslsdata.segmentation.sources import Source
from sslsdata.store.keys import key_of
from sslsdata.store.pieces import read_pieces
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True)
class PoseScorer:
    features: FeatureSpec = scoring.FEATURES
    name: str = "pose scorer"
    text_model: None = None
    uses_gpu: bool = False

    @property
    def digest(self) -> str:
        return scoring.pose_digest()

    @property
    def label_scheme(self) -> LabelScheme:
        return LabelScheme()

    def as_source(self, evidence: Evidence) -> Source:
        return Source(self.name, evidence, scoring.DEFAULT_WEIGHT)

    def key(self, piece: Piece, features: Entry | None) -> str:
        return key_of("poses", scoring.pose_digest(), features and features.key)

    def score(self, piece: Piece, features: Entry | None, seat: Seat) -> Evidence:
        if not features:
            raise BadFileError("its poses could not be found")
        return scoring.pose_evidence(features.read(), piece.frames, scoring.pose_weights())


def pose_scorer(workspace: Workspace, options: EvidenceOptions) -> PoseScorer | None:
    """Imported poses cost nothing more, so they are used unasked."""
    if options.poses is False or not (options.poses or workspace.record.imported):
        return None
    pieces = read_pieces(workspace)
    if pieces and has_landmarks(pieces[0].clips):
        return PoseScorer()
    if options.poses and pieces and not any(piece.has_video for piece in pieces):
        raise UsageError("--poses needs video, or .pose files that name the shoulders, the wrists and both hands.")
    return PoseScorer() if options.poses else None
