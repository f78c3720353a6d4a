"""Word spottings as a source of evidence: each draws the sentences that hold its word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sslsdata.evidence.options import EvidenceOptions
from sslsdata.records import Piece
from sslsdata.runner.workers import Seat
from sslsdata.segmentation.evidence import Evidence, no_evidence
from sslsdata.segmentation.labels import LabelScheme
from sslsdata.segmentation.motion import FRAME_STEP
from sslsdata.segmentation.sources import Source
from sslsdata.spottings.storage import has_spottings, stored_spottings
from sslsdata.spottings.table import read_spottings
from sslsdata.spottings.words import Spotting, tie_to_sentences
from sslsdata.store.keys import key_of
from sslsdata.store.pieces import read_pieces
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace

# Raise this when spottings are weighed differently.
_VERSION = 1


@dataclass(frozen=True)
class SpottingScorer:
    """`spottings` are by `piece_id`. The `digest` names the spotter, so that more rows from it move no other clips."""

    spottings: Mapping[str, Sequence[Spotting]]
    digest: str
    name: str = "word spotter"
    features: None = None
    text_model: None = None
    uses_gpu: bool = False

    @property
    def label_scheme(self) -> LabelScheme:
        return LabelScheme()

    def key(self, piece: Piece, features: Entry | None) -> str:
        return key_of("spottings", _VERSION, piece.frames, piece.texts, sorted(self.spottings[piece.piece_id]))

    def score(self, piece: Piece, features: Entry | None, seat: Seat) -> Evidence:
        ties = tie_to_sentences(self.spottings[piece.piece_id], piece.texts) if piece.sentences else None
        return replace(no_evidence(piece.frames, FRAME_STEP), spottings=ties)

    def as_source(self, evidence: Evidence) -> Source:
        return Source(self.name, evidence, must_suit=True)


def spotting_scorer(workspace: Workspace, options: EvidenceOptions) -> SpottingScorer | None:
    if options.spottings:
        found = read_spottings(options.spottings, read_pieces(workspace))
        return SpottingScorer(found, key_of("table", _VERSION, options.spottings.name))
    if has_spottings(workspace):
        return SpottingScorer(stored_spottings(workspace, read_pieces(workspace)), key_of("stored", _VERSION))
    return None
