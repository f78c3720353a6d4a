"""The two sources of evidence. Both are small, so that they can be sent to workers."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Protocol

from sslsdata.errors import BadFileError
from sslsdata.records import FeatureSpec, Piece
from sslsdata.runner.workers import Seat
from sslsdata.segmentation import motion
from sslsdata.segmentation.builtin import builtin_digest, builtin_prior, builtin_weights
from sslsdata.segmentation.evidence import Evidence
from sslsdata.segmentation.labels import LabelScheme
from sslsdata.segmentation.prior import Prior
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.keys import key_of, pictures_of
from sslsdata.store.shards import Entry
from sslsdata.video.read import read_frames

if TYPE_CHECKING:
    from sslsdata.models.checkpoints import Checkpoint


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


@dataclass(frozen=True)
class ModelScorer:
    """A trained checkpoint. With no `embeddings` it looks at the video alone."""

    source: str
    digest: str
    features: FeatureSpec
    embeddings: EmbeddingStore | None
    prior: Prior
    label_scheme: LabelScheme
    adds_to: BuiltinScorer | None

    def key(self, piece: Piece, features: Entry | None) -> str:
        captions = [(sentence.text, sentence.cue) for sentence in piece.sentences] if self.embeddings else None
        return key_of("model", self.digest, features and features.key, captions)

    def score(self, piece: Piece, features: Entry | None, seat: Seat) -> Evidence:
        import torch

        from sslsdata.models.scoring import score

        if not features:
            raise BadFileError("its features could not be extracted")
        torch.set_num_threads(seat.threads)
        sentences = piece.sentences if self.embeddings else ()
        texts = [sentence.text for sentence in sentences]
        tokens = list(map(self.embeddings.read, texts)) if self.embeddings else []
        cues = [sentence.cue for sentence in sentences]
        checkpoint = _checkpoint(self.source, self.digest)
        return score(checkpoint, features.read(), piece.frames, texts, tokens, cues=cues, device=seat.device)


@cache
def _checkpoint(source: str, digest: str) -> "Checkpoint":
    """The digest is part of the cache's key, since training may replace the file."""
    from sslsdata.models.checkpoints import load_checkpoint

    return load_checkpoint(source)
