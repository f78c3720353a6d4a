"""A trained model as a source of evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, ClassVar

from sslsdata.alignment.evidence import Evidence, Source
from sslsdata.alignment.prior import Prior
from sslsdata.errors import BadFileError
from sslsdata.records import DIGEST_ID_LENGTH, Piece
from sslsdata.runner.workers import Device, Workers
from sslsdata.scorers.scorer import NO_CHECKPOINT, EvidenceOptions, Scorer
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace

if TYPE_CHECKING:
    from sslsdata.models.checkpoints import Checkpoint


@dataclass(frozen=True, kw_only=True)
class ModelScorer(Scorer):
    """The checkpoint at `source`. With no `embeddings` it looks at the video alone.

    `seen` has the `piece_id` of each piece that it was trained on.
    """

    source: str
    embeddings: EmbeddingStore | None
    prior: Prior
    trained_on: str
    seen: tuple[str, ...]
    uses_gpu: ClassVar[bool] = True

    def as_source(self, evidence: Evidence) -> Source:
        return Source(self.name, evidence, prior=self.prior)

    def key(self, piece: Piece, features: Entry | None) -> str:
        captions = [(sentence.text, sentence.cue) for sentence in piece.sentences] if self.embeddings else None
        return key_of("checkpoint", self.digest, features and features.key, captions)

    def score(self, piece: Piece, features: Entry | None, device: Device) -> Evidence:
        import torch

        from sslsdata.models.scoring import observe, weigh

        if not features:
            raise BadFileError("its features could not be extracted")
        torch.set_num_threads(device.threads)
        tokens = list(map(self.embeddings.read, piece.texts)) if self.embeddings else []
        checkpoint = _checkpoint(self.source, self.digest, device.name)
        return weigh(observe(checkpoint, piece, features.read(), tokens), checkpoint.weights)


def checkpoint_scorer(
    workspace: Workspace, options: EvidenceOptions, pieces: Sequence[Piece], workers: Workers
) -> list[Scorer]:
    """There is none for a checkpoint that learnt too little to count at all."""
    if not options.checkpoint or options.checkpoint == NO_CHECKPOINT:
        return []
    from sslsdata.models.checkpoints import load_checkpoint

    if (checkpoint := load_checkpoint(options.checkpoint)).is_silent:
        return []
    text_model = None if options.visual_only else checkpoint.text_model
    files = {each.piece_id: {digest[:DIGEST_ID_LENGTH] for digest in each.digests + each.encodings} for each in pieces}
    seen = set(checkpoint.network.seen)
    scorer = ModelScorer(
        name="checkpoint",
        digest=checkpoint.digest,
        features=checkpoint.features,
        text_model=text_model,
        label_scheme=checkpoint.label_scheme,
        doubt="Either it was trained on another kind of video, or the captions are not those of the videos.",
        source=options.checkpoint,
        embeddings=EmbeddingStore(workspace, text_model) if text_model else None,
        prior=checkpoint.prior,
        trained_on="; ".join(checkpoint.network.trained_on),
        seen=tuple(name for name, own in files.items() if own & seen),
    )
    return [scorer]


@cache
def _checkpoint(source: str, digest: str, device: str) -> "Checkpoint":
    """The digest is part of the cache's key, since training may replace the file."""
    from sslsdata.models.checkpoints import load_checkpoint

    return load_checkpoint(source, device)
