"""What a source of evidence offers. Each is small, so that it can be sent to workers."""

from typing import Protocol

from sslsdata.records import FeatureSpec, Piece
from sslsdata.runner.workers import Seat
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.labels import LabelScheme
from sslsdata.segmentation.prior import Prior
from sslsdata.store.shards import Entry


class Scorer(Protocol):
    """`features` is the piece's stored sample of the kind that the scorer names, if there is one.

    A scorer that `adds_to` another gives only its own part of the evidence.
    """

    @property
    def features(self) -> FeatureSpec | None: ...
    @property
    def prior(self) -> Prior: ...
    @property
    def label_scheme(self) -> LabelScheme: ...
    @property
    def adds_to(self) -> "Scorer | None": ...
    def key(self, piece: Piece, features: Entry | None) -> str: ...
    def score(self, piece: Piece, features: Entry | None, seat: Seat) -> Evidence: ...
