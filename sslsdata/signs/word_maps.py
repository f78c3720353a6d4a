"""A pair's sign tokens against the words of its sentence, like Figure 3 of the SAGE supplement."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from transformers import AutoTokenizer

from sslsdata.errors import UsageError
from sslsdata.models.checkpoints import Checkpoint, load_checkpoint
from sslsdata.models.scoring import observe
from sslsdata.records import FRAMES_PER_SECOND, Pair, Piece
from sslsdata.signs.pictures import shown_edges
from sslsdata.signs.storage import Segments
from sslsdata.signs.tags import segment_means
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.features import FeatureStore
from sslsdata.store.workspace import Workspace

_CONTEXT_FRAMES = FRAMES_PER_SECOND


def word_maps(
    workspace: Workspace, source: str, examples: Sequence[tuple[Pair, Piece, Segments]]
) -> dict[str, dict[str, Any]]:
    """By pair id, the `words`, and for each a row of `similarities` to the tokens. Empty without a match head."""
    checkpoint = load_checkpoint(source)
    if not checkpoint.network.match or not checkpoint.text_model or not checkpoint.weights.match:
        return {}
    try:
        tokenizer = AutoTokenizer.from_pretrained(checkpoint.text_model)
    except (OSError, ValueError) as error:
        raise UsageError(f"the tokenizer of {checkpoint.text_model} cannot be loaded ({error})") from error
    store, embeddings = FeatureStore(workspace, checkpoint.features), EmbeddingStore(workspace, checkpoint.text_model)
    stored, maps = store.index(), {}
    for pair, piece, segments in examples:
        if not (entry := stored.get(store.key(piece))) or embeddings.missing([pair.text]):
            continue
        vectors, parts = embeddings.read(pair.text), tokenizer(pair.text, split_special_tokens=True)
        owners = np.array([-1 if word is None else word for word in parts.word_ids()])
        # A text beyond the encoder's limit was embedded in parts, with further markers between them.
        if len(owners) != len(vectors):
            continue
        words = {word: pair.text[slice(*parts.word_to_chars(word))] for word in np.unique(owners[owners >= 0]).tolist()}
        words = {word: text for word, text in words.items() if any(letter.isalnum() for letter in text)}
        similarities = _similarities(
            checkpoint, entry.mapped(), shown_edges(segments) - piece.offset, pair.text, vectors
        )
        rows = [[round(value, 2) for value in similarities[owners == word].max(axis=0).tolist()] for word in words]
        maps[pair.id] = {"words": list(words.values()), "similarities": rows} if words else None
    return {name: found for name, found in maps.items() if found}


def _similarities(
    checkpoint: Checkpoint, rows: np.ndarray, edges: np.ndarray, text: str, vectors: np.ndarray
) -> np.ndarray:
    """Parts of words by segments: the dot product of the part's vector with the segment's mean, in the shared space."""
    spec = checkpoint.features
    first_row = max(int(edges[0]) - _CONTEXT_FRAMES, 0) // spec.stride
    near = np.array(rows[first_row : spec.rows(int(edges[-1]) + _CONTEXT_FRAMES)])
    evidence = observe(checkpoint, near, len(near) * spec.stride, [text], [vectors])
    assert evidence.match
    steps = (np.arange(edges[0], edges[-1]) - first_row * spec.stride) // evidence.stride
    return evidence.match.tokens @ segment_means(evidence.match.steps[steps], edges - edges[0]).T
