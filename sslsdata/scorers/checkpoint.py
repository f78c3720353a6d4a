"""A trained model as a source of evidence."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from sslsdata.alignment.evidence import Evidence, Source
from sslsdata.alignment.labels import LabelScheme
from sslsdata.alignment.prior import Prior
from sslsdata.errors import BadFileError
from sslsdata.records import FeatureSpec, Piece
from sslsdata.runner.workers import Device
from sslsdata.scorers.scorer import NO_CHECKPOINT, EvidenceOptions
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace

if TYPE_CHECKING:
    from sslsdata.models.checkpoints import Checkpoint


@dataclass(frozen=True)
class ModelScorer:
    """A trained checkpoint. With no `embeddings` it looks at the video alone."""

    source: str
    digest: str
    features: FeatureSpec
    embeddings: EmbeddingStore | None
    text_model: str | None
    prior: Prior
    label_scheme: LabelScheme
    adds_to_builtin: bool
    name: str = "checkpoint"
    uses_gpu: bool = True

    def as_source(self, evidence: Evidence) -> Source:
        return Source(self.name, evidence, prior=self.prior, must_suit=True, stands_alone=not self.adds_to_builtin)

    def key(self, piece: Piece, features: Entry | None) -> str:
        captions = [(sentence.text, sentence.cue) for sentence in piece.sentences] if self.embeddings else None
        return key_of("model", self.digest, features and features.key, captions)

    def score(self, piece: Piece, features: Entry | None, device: Device) -> Evidence:
        import torch

        from sslsdata.models.scoring import score

        if not features:
            raise BadFileError("its features could not be extracted")
        torch.set_num_threads(device.threads)
        sentences = piece.sentences if self.embeddings else ()
        texts = [sentence.text for sentence in sentences]
        tokens = list(map(self.embeddings.read, texts)) if self.embeddings else []
        cues = [sentence.cue for sentence in sentences]
        checkpoint = _checkpoint(self.source, self.digest)
        return score(checkpoint, features.read(), piece.frames, texts, tokens, cues=cues, device=device.name)


def checkpoint_scorer(workspace: Workspace, options: EvidenceOptions) -> ModelScorer | None:
    """None also for a checkpoint that learnt too little to be trusted at all."""
    if not options.checkpoint or options.checkpoint == NO_CHECKPOINT:
        return None
    from sslsdata.models.checkpoints import load_checkpoint

    checkpoint = load_checkpoint(options.checkpoint)
    if checkpoint.is_silent:
        return None
    text_model = None if options.visual_only else checkpoint.text_model
    return ModelScorer(
        source=options.checkpoint,
        digest=checkpoint.digest,
        features=checkpoint.features,
        embeddings=EmbeddingStore(workspace, text_model) if text_model else None,
        text_model=text_model,
        prior=checkpoint.prior,
        label_scheme=checkpoint.label_scheme,
        adds_to_builtin=checkpoint.adds_to_builtin,
    )


@cache
def _checkpoint(source: str, digest: str) -> "Checkpoint":
    """The digest is part of the cache's key, since training may replace the file."""
    from sslsdata.models.checkpoints import load_checkpoint

    return load_checkpoint(source)
