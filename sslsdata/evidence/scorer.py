"""What a source of evidence offers. Each is small, so that it can be sent to workers."""

from typing import Protocol

from sslsdata.records import FeatureSpec, Piece
from sslsdata.runner.workers import Seat
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.labels import LabelScheme
from sslsdata.segmentation.sources import Source
from sslsdata.store.shards import Entry


class Scorer(Protocol):
    """The `features` and the embeddings by `text_model` that it names are made before it scores.

    `name` is for people to read. `digest` changes with its parameters, and then trust in it is learnt anew. The methods
    are given the piece's stored features, if there are any.
    """

    @property
    def name(self) -> str: ...
    @property
    def digest(self) -> str: ...
    @property
    def features(self) -> FeatureSpec | None: ...
    @property
    def text_model(self) -> str | None: ...
    @property
    def uses_gpu(self) -> bool: ...
    @property
    def label_scheme(self) -> LabelScheme: ...
    def key(self, piece: Piece, features: Entry | None) -> str: ...
    def score(self, piece: Piece, features: Entry | None, seat: Seat) -> Evidence: ...
    def as_source(self, evidence: Evidence) -> Source: ...
