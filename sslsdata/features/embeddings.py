"""Token vectors of captions, from a pretrained text encoder such as BERT. Each sentence is encoded alone."""

from collections.abc import Iterable, Sequence

import numpy as np

from sslsdata.errors import from_the_hub
from sslsdata.messages import Outcome, counted, track
from sslsdata.runner.workers import own_device
from sslsdata.store.embeddings import SENTENCES_PER_SHARD, EmbeddingStore, embedded_models
from sslsdata.store.files import remove_partials
from sslsdata.store.workspace import Workspace

DEFAULT_TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PAPER_TEXT_MODEL = "google-bert/bert-base-multilingual-cased"
_BATCH_SIZE = 64


def text_model_of(workspace: Workspace) -> str:
    """Return the model that the user chose, or else the default, unless only the paper's has stored vectors."""
    usual = [DEFAULT_TEXT_MODEL, PAPER_TEXT_MODEL]
    stored = embedded_models(workspace)
    return workspace.record.text_model or next((model for model in usual if model in stored), DEFAULT_TEXT_MODEL)


def embed_texts(workspace: Workspace, model: str, texts: Iterable[str], *, gpus: int | None) -> Outcome:
    """Store the vectors of the texts that have none, in the order given, so that one piece's are read together."""
    store = EmbeddingStore(workspace, model)
    if not (missing := store.missing(texts)):
        return Outcome(computed={"embeddings": 0})
    remove_partials(store.folder)
    encoder, firsts = TextEncoder(model, device=own_device(gpus)), range(0, len(missing), SENTENCES_PER_SHARD)
    for first in track(firsts, "Embedding captions (shards)", len(firsts)):
        shard = missing[first : first + SENTENCES_PER_SHARD]
        store.write(shard, encoder.encode(shard))
    return Outcome(
        (f"Embedded {counted(len(missing), 'sentence')} with {model}.",), computed={"embeddings": len(missing)}
    )


class TextEncoder:
    def __init__(self, name: str, *, device: str = "cpu") -> None:
        import torch
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import logging

        # Otherwise every load lists the unused pretraining heads.
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        with from_the_hub(
            f"Cannot load the text model {name!r}. Give a model hub id or a folder that transformers saved."
        ):
            self.tokenizer = AutoTokenizer.from_pretrained(name)
            model = AutoModel.from_pretrained(name, dtype=torch.float32)
        self.model = model.to(device).eval().requires_grad_(False)
        self.max_tokens = min(self.tokenizer.model_max_length, self.model.config.max_position_embeddings)

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return float16 of (tokens, dimensions) for each text, with the start and end markers.

        A text beyond the model's length limit is encoded in consecutive parts, so no word is lost.
        """
        parts = self.tokenizer(
            list(texts),
            truncation=True,
            max_length=self.max_tokens,
            return_overflowing_tokens=True,
            split_special_tokens=True,
        )
        token_ids, vectors = parts["input_ids"], {}
        by_length = np.argsort(list(map(len, token_ids)), kind="stable")
        for batch in np.split(by_length, range(_BATCH_SIZE, len(by_length), _BATCH_SIZE)):
            inputs = self.tokenizer.pad(
                {"input_ids": [token_ids[part] for part in batch]}, padding_side="right", return_tensors="pt"
            )
            states = self.model(**inputs.to(self.model.device)).last_hidden_state.half().cpu().numpy()
            vectors.update({part: states[row, : len(token_ids[part])] for row, part in enumerate(batch)})
        parts_of_text: list[list[np.ndarray]] = [[] for _ in texts]
        for part, text in enumerate(parts["overflow_to_sample_mapping"]):
            parts_of_text[text].append(vectors[part])
        return [np.concatenate(text_parts) for text_parts in parts_of_text]
