"""embed-captions: token vectors for every sentence of the corpus that has none yet."""

from collections.abc import Iterable
from pathlib import Path

from sslsdata.models.architecture import DEFAULT_TEXT_MODEL
from sslsdata.outcome import Outcome, counted
from sslsdata.progress import track
from sslsdata.runner.workers import own_device
from sslsdata.stages.embed.options import EmbedOptions
from sslsdata.store.embeddings import SENTENCES_PER_SHARD, EmbeddingStore
from sslsdata.store.files import remove_partials
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace


def embed_captions(workspace: Workspace, options: EmbedOptions) -> Outcome:
    """With no name, the model is the one that the workspace last used, or else multilingual BERT."""
    pieces = read_pieces(workspace)
    model = options.model or workspace.record.text_model or DEFAULT_TEXT_MODEL
    if (folder := Path(model).expanduser()).is_dir():
        model = str(folder.resolve())
    EmbeddingStore(workspace, model).drop_damaged()
    outcome = embed_texts(workspace, model, (text for piece in pieces for text in piece.texts), gpus=options.gpus)
    workspace.remember(text_model=model)
    return outcome


def embed_texts(workspace: Workspace, model: str, texts: Iterable[str], *, gpus: int | None) -> Outcome:
    """Sentences are stored in the order given, so that those of one piece are read together."""
    store, distinct = EmbeddingStore(workspace, model), list(dict.fromkeys(texts))
    if missing := store.missing(distinct):
        from sslsdata.models.text import TextEncoder

        remove_partials(store.folder)
        encoder, firsts = TextEncoder(model, device=own_device(gpus)), range(0, len(missing), SENTENCES_PER_SHARD)
        for first in track(firsts, "Embedding captions (shards)", len(firsts)):
            shard = missing[first : first + SENTENCES_PER_SHARD]
            store.write(shard, encoder.encode(shard))
    line = (
        f"Embedded {counted(len(missing), 'sentence')} with {model}; {len(distinct) - len(missing):,} were up to date."
    )
    return Outcome((line,), computed={"embeddings": len(missing)})
