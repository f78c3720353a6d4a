"""Stores the token vectors of the sentences that have none yet."""

from collections.abc import Iterable

from sslsdata.messages import Outcome, counted, track
from sslsdata.runner.workers import own_device
from sslsdata.store.embeddings import SENTENCES_PER_SHARD, EmbeddingStore
from sslsdata.store.files import remove_partials
from sslsdata.store.workspace import Workspace


def embed_texts(workspace: Workspace, model: str, texts: Iterable[str], *, gpus: int | None) -> Outcome:
    """Sentences are stored in the order given, so that those of one piece are read together."""
    store, distinct = EmbeddingStore(workspace, model), list(dict.fromkeys(texts))
    if missing := store.missing(distinct):
        from sslsdata.features.text_model import TextEncoder

        remove_partials(store.folder)
        encoder, firsts = TextEncoder(model, device=own_device(gpus)), range(0, len(missing), SENTENCES_PER_SHARD)
        for first in track(firsts, "Embedding captions (shards)", len(firsts)):
            shard = missing[first : first + SENTENCES_PER_SHARD]
            store.write(shard, encoder.encode(shard))
    line = (
        f"Embedded {counted(len(missing), 'sentence')} with {model}; {len(distinct) - len(missing):,} were up to date."
    )
    return Outcome((line,), computed={"embeddings": len(missing)})
